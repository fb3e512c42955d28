"""An interface that learns beside a running rig, from its stream."""

import math
import threading
from contextlib import suppress
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from nudgelab.bridge import InputError, Rig, RunError
from nudgelab.bridge.interactions import Samples, is_attending, state_columns
from nudgelab.policies.limit import Interface
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.status import Mode

BACKLOG = 100_000  # states that may wait while the learner trains
PATIENCE = 30.0  # s
JOIN_TRIES = 500


class LiveLimit:
    """Use it in a `with` block inside the rig's. From `begin` to `end` it signals and learns."""

    def __init__(self, rig: Rig, interface: Interface) -> None:
        space = interface.space
        if not space.columns or space.actions != len(space.state):
            raise InputError(
                "On a rig, the Space must name its state's columns, and an action is their change."
            )
        self._rig, self.interface = rig, interface
        self._changed, self._closing = threading.Condition(), threading.Event()
        self._rows: list[list[float]] = []
        self._hidden: Array | None = None
        self._next, self._end, self._heard = math.inf, math.inf, -math.inf
        self._steps, self._failure = 0, ""
        states = rig.stream("state", until=self._closing, backlog=BACKLOG)
        self._thread = threading.Thread(target=self._listen, args=[states], name="limit", daemon=True)
        self._thread.start()
        for _ in range(JOIN_TRIES):
            rig.sleep(0)  # makes a fast rig publish, too
            with self._changed:
                if self._changed.wait_for(lambda: self._heard > -math.inf, 0.01):
                    return
        self.close()
        raise RunError("The rig's stream does not arrive.")

    def begin(self, hidden: ArrayLike) -> None:
        space = self.interface.space
        ((checked,),) = space.checked(hidden=np.reshape(hidden, (1, -1)))
        low, high = np.transpose(space.hidden)
        if len(faults := np.flatnonzero(abs(checked - checked.clip(low, high)) > 1e-9)):
            first = faults[0]
            raise InputError(
                f"Hidden value {first + 1} is {checked[first]:g}, outside {low[first]:g} to {high[first]:g}."
            )
        with self._changed:
            if self._hidden is not None:
                raise InputError("End the last interaction first.")
            reply = self._rig.set_policy(self.interface.onnx(), checked)
            if tuple(reply["state"]) != space.columns or reply["unshown"]:
                self._rig.set_policy(None)
                raise InputError(
                    f"No output shows signal {reply['unshown'][0]}. Add one to the rig file's [[outputs]]."
                    if reply["unshown"]
                    else f"The rig file's [policy] state is not the learner's: {', '.join(space.columns)}."
                )
            self._next, self._end = self._rig.begin_interaction(checked), math.inf
            self._hidden, self._rows, self._steps, self._failure = checked, [], 0, ""

    def end(self) -> int:
        """Switch the signals off and finish learning. Returns how many steps the interaction gave."""
        with self._changed:
            if self._hidden is None:
                raise InputError("No interaction has begun.")
            self._end = self._rig.end_interaction()
            self._rig.set_policy(None)
            if not self._changed.wait_for(lambda: self._heard >= self._end, PATIENCE):
                self._failure = "The rig's stream has stopped."
            self._hidden = None
            if self._failure:
                raise RunError(self._failure)
            self.interface.end_interaction()
            return self._steps

    def close(self) -> None:
        """An interaction that is still open is ended, and its signals go off."""
        if self._hidden is not None:
            with suppress(RunError, InputError):  # the rig has ended or stopped, and they are off
                self.end()
        self._closing.set()
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _listen(self, states: Any) -> None:
        with suppress(RunError):  # the rig has ended, which its next request reports
            for _, state in states:
                with self._changed:
                    if self._hidden is not None and not self._failure:
                        try:
                            self._take(state, self._hidden)
                        except (InputError, RunError) as error:
                            self._failure = str(error)
                    self._heard = state["t"]
                    self._changed.notify_all()

    def _take(self, state: dict[str, Any], hidden: Array) -> None:
        space, size = self.interface.space, len(self.interface.space.state)
        plan_t = math.nan if state["plan_t"] is None else state["plan_t"]
        usable = is_attending(Mode[state["mode"].upper()], plan_t) and len(state["shown"]) == space.signals
        shown = state["shown"] if usable else [None] * space.signals
        if state["t"] >= self._next:
            self._rows.append([state["t"], *map(state_columns(state).__getitem__, space.columns), *shown])
        while self._next + space.period <= min(state["t"], self._end) + 1e-9:
            rows = np.array(self._rows, float)
            step = Samples(rows[:, 0], rows[:, 1 : 1 + size], rows[:, 1 + size :]).step(
                self._next, space.period
            )
            self._next += space.period
            self._rows = self._rows[max(int((rows[:, 0] <= self._next + 1e-9).sum()) - 1, 0) :]
            self._steps += step is not None
            changed = step is not None and self.interface.observe(*step, hidden)
            # A fast run must not depend on when this thread gets to run, so there it waits for `begin`.
            if changed and not self._rig.info["fast"] and self._end == math.inf:
                self._rig.set_policy(self.interface.onnx(), hidden)
