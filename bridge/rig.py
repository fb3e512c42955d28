"""The rig, from a user's own Python."""

import logging
import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from nudgelab.bridge import messages
from nudgelab.bridge.assistance import Assistance
from nudgelab.bridge.connection import Connection
from nudgelab.bridge.endpoints import find_endpoints
from nudgelab.bridge.launcher import CoreProcess, Trial
from nudgelab.bridge.messages import finite_numbers
from nudgelab.bridge.rig_file import load_rig
from nudgelab.bridge.simulation import Simulation
from nudgelab.bridge.state import State
from nudgelab.bridge.tables import TableSource, load_table
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError, RunError, suggestion
from nudgelab.rt_core.paths.table import TRAJECTORY_COLUMNS
from nudgelab.rt_core.realtime import Granted
from nudgelab.rt_core.settings import Axis, BendSpace, Settings
from nudgelab.rt_core.signals.policy_file import import_onnx, policy_bytes

POLL_PERIOD = 0.01  # s
LONG_WAIT = 10.0  # s
FAST_SLICE = 20.0  # simulated seconds a request, so that Ctrl-C is heard

_log = logging.getLogger("nudgelab")


class Rig:
    """Starts the core process, commands it, and ends it on `close` or at the end of a `with` block.

    A method returns once the loop has taken its command. Bad input raises `InputError` and changes nothing.
    """

    def __init__(
        self,
        rig: str | Path | Settings | None = None,
        *,
        out: str | Path,
        fast: bool = False,
        command: bool = True,
        _trial: Trial | None = None,
    ) -> None:
        """Record into the folder `out`. Without `rig`, a simulated Panda. `command=False` only hosts."""
        settings = load_rig(Path(rig)) if isinstance(rig, str | Path) else rig or Settings()
        with ExitStack() as opened:
            self.core: CoreProcess | None = CoreProcess(
                settings, Path(out), fast=fast, meanwhile=import_onnx, trial=_trial
            )
            opened.callback(self.core.close)
            self._attach(Connection(self.core.endpoints, check_alive=self.core.check_alive), opened, command)

    @classmethod
    def connect(cls, where: str | Path, *, keys: str | Path | None = None, command: bool = False) -> Self:
        """Join a running rig, by its `out` folder or tcp:// address. Anyone who joins may watch and stop."""
        rig = cls.__new__(cls)
        rig.core = None
        with ExitStack() as opened:
            rig._attach(
                Connection(find_endpoints(where), None if keys is None else Path(keys)), opened, command
            )
        return rig

    def _attach(self, connection: Connection, opened: ExitStack, command: bool) -> None:
        opened.callback(connection.close)
        self._connection, self.info = connection, connection.ask(messages.Hello())
        if self.info["protocol"] != messages.PROTOCOL:
            raise RunError(
                f"The rig speaks protocol {self.info['protocol']}, and this client {messages.PROTOCOL}."
            )
        if command:
            import_onnx()
            connection.acquire()
            self.info = connection.ask(messages.Hello())
        elif self.info.get("idle"):
            raise InputError(messages.IDLE)
        self.granted = msgspec.convert(self.info["granted"], Granted)
        self.simulation = Simulation(connection)
        self.assistance = Assistance(connection)
        self._commands, self._waiting_since = command, self.state.t
        self._notices_shown = 0
        self.motions = 0
        """How many trajectories and moves this client has started."""
        self._opened = opened.pop_all()

    @property
    def state(self) -> State:
        return State.from_message(self._connection.ask(messages.Status())["state"])

    def stream(
        self, *topics: str, until: threading.Event | None = None, backlog: int = 1000
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        """Messages as they are published: "signals", "state" and "event", or those named."""
        return self._connection.subscribe(
            topics or ("signals", "state", "event"), until or threading.Event(), backlog
        )

    def follow(
        self, trajectory: TableSource, *, deformation: BendSpace | None = None, start_at: float | None = None
    ) -> float:
        """Travel to the trajectory's start and follow it. Returns how long the trajectory itself takes."""
        table = load_table(trajectory, TRAJECTORY_COLUMNS)
        start_at = None if start_at is None else finite_numbers(start_at, "start_at")[0]
        request = messages.Follow(tuple(table.columns), table.name, deformation, start_at)
        seconds = float(self._command_and_note(request, table.to_bytes())["seconds"])
        self.motions += 1
        return seconds

    def replan(self, points: ArrayLike, spacing: float) -> None:
        """Replace the rest of the running trajectory by rows of (its time, q), `spacing` seconds apart."""
        self._connection.command(messages.Replan(spacing), np.asarray(points, "<f8").tobytes())

    def pushes(self, since: int, wait: float = 0.0, *, until_contact: bool = False) -> tuple[Array, int]:
        """After `wait` seconds, rows of (plan_t, seconds, q, torque) from that tick on, and the next tick.

        With `until_contact` the rows start at a push, and come as soon as it does.
        """
        reply = self._connection.command(messages.Pushes(since, wait, until_contact))
        return np.array(reply["rows"], float).reshape(-1, 2 + 2 * self.info["joints"]), reply["next"]

    def note(self, name: str, **details: Any) -> None:
        """Put an event of your own into the recording."""
        self._connection.command(messages.Note(name, details))

    def setup(self) -> tuple[Settings, str]:
        """The rig's settings and its arm's URDF."""
        reply = self._connection.ask(messages.Setup())
        return msgspec.convert(reply["rig"], Settings), reply["urdf"]

    def move_to(self, q: ArrayLike) -> None:
        self._connection.command(messages.Move(finite_numbers(q, "q")))
        self.motions += 1

    def home(self) -> None:
        self._connection.command(messages.Move())
        self.motions += 1

    def guide(self, locked: Sequence[Axis] = ()) -> None:
        """Let a person move the arm, except along the base axes in `locked`: x, y, z, rx, ry, rz."""
        self._connection.command(messages.Guide(tuple(locked.split() if isinstance(locked, str) else locked)))  # type: ignore[arg-type]

    def hold(self, *, recover: bool = True) -> None:
        """Pause where the arm is. This also ends a stop, without moving, unless `recover` is false."""
        self._connection.command(messages.Hold(recover))

    def resume(self) -> None:
        """After `hold`, `guide` or a stop, go on with the unfinished trajectory, if there is one."""
        self._connection.command(messages.Resume())

    def stop(self) -> None:
        self._connection.ask(messages.Stop())

    def tare(self) -> None:
        """Measure the force bias again, as after a change of load. Nobody may touch the arm."""
        self._connection.command(messages.Tare())
        self.wait()

    def set_gains(self, **gains: Any) -> None:
        """Blend to new values of the rig file's `[control]` keys."""
        known = [
            name for name in messages.Gains.__struct_fields__ if name not in messages.Owned.__struct_fields__
        ]
        for name, value in gains.items():
            if name not in known:
                raise InputError(f'There is no gain "{name}". {suggestion(name, known)}')
            if name != "impedance":
                finite_numbers(value, name)
        self._connection.command(messages.Gains(**gains))

    def set_policy(self, policy: str | Path | bytes | None, hidden: ArrayLike = ()) -> dict[str, Any]:
        """Swap in an ONNX policy or a ready one by its name, or switch the signals off with None."""
        onnx = policy_bytes(Path(policy)) if isinstance(policy, str | Path) else policy
        return self._command_and_note(messages.Policy(finite_numbers(hidden, "hidden")), onnx)

    def set_hidden(self, hidden: ArrayLike) -> None:
        self._connection.command(messages.Hidden(finite_numbers(hidden, "hidden")))

    def begin_interaction(self, hidden: ArrayLike) -> float:
        """Set the hidden values, and record that the person's search begins. Returns the rig's time."""
        return float(
            self._connection.command(messages.BeginInteraction(finite_numbers(hidden, "hidden")))["t"]
        )

    def end_interaction(self) -> float:
        """Before the goal is revealed or the arm goes home."""
        return float(self._connection.command(messages.EndInteraction())["t"])

    def track(self, position: ArrayLike, orientation: ArrayLike = (1, 0, 0, 0)) -> None:
        """Say where the hand is, on a rig with no robot. Any client may."""
        pose = finite_numbers(position, "position"), finite_numbers(orientation, "orientation")
        self._connection.ask(messages.Track(*pose))  # type: ignore[arg-type]

    def wait_for_button(self, name: str, timeout: float = math.inf) -> bool:
        """Whether the button was pressed within `timeout` seconds from now."""
        state = self.state
        presses, end = state.devices.get("presses", {}), state.t + timeout
        if name not in presses:
            raise InputError(f'No button "{name}" is connected. {suggestion(name, presses)}')
        while state.devices["presses"][name] == presses[name] and state.t < end:
            state = self.sleep(POLL_PERIOD)
            state.raise_if_stopped()
        return bool(state.devices["presses"][name] > presses[name])

    def sleep(self, seconds: float) -> State:
        """Let `seconds` of the rig's time pass. A fast rig runs only in here and in `wait`."""
        return self._pass(seconds, until_idle=False)

    def wait(self, timeout: float | None = None) -> State:
        """Wait until the arm has arrived, or for `timeout`. Raises `StoppedError` if it stopped instead."""
        state = self._pass(math.inf if timeout is None else timeout, until_idle=True)
        state.raise_if_stopped()
        return state

    def close(self) -> None:
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: TracebackType | None) -> None:
        try:
            if isinstance(error, KeyboardInterrupt) and (self._commands or self.core):
                with suppress(RunError):
                    self._connection.ask(messages.Stop("interrupted"))
        finally:
            self.close()

    def _command_and_note(self, request: messages.Owned, data: bytes | None) -> dict[str, Any]:
        reply = self._connection.command(request, data)
        for note in reply.get("notes", ()):
            _log.warning("%s", note)
        return reply

    def _warn_of(self, state: State) -> None:
        for number, notice in state.devices.get("notices", ()):
            if number > self._notices_shown:
                self._notices_shown = number
                _log.warning("%s", notice)
        if state.mode != "wait":
            self._waiting_since = state.t
        elif state.t - self._waiting_since > LONG_WAIT:
            self._waiting_since = math.inf
            _log.warning("%s", state.explanation)

    def _pass(self, seconds: float, *, until_idle: bool) -> State:
        if not seconds >= 0:
            raise InputError(f"Cannot wait for {seconds} seconds.")
        end = time.monotonic() + seconds
        while True:
            if self.info["fast"] and self._commands:
                request = messages.Advance(min(seconds, FAST_SLICE), until_idle)
                state, seconds = (
                    State.from_message(self._connection.command(request)["state"]),
                    seconds - FAST_SLICE,
                )
            else:
                time.sleep(max(min(end - time.monotonic(), POLL_PERIOD), 0))
                state, seconds = self.state, end - time.monotonic()
            self._warn_of(state)
            if seconds <= 0 or (until_idle and not state.busy):
                return state
