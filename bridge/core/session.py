"""A running controller and what leaves it: the recording, events and the published stream."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numpy as np

from nudgelab.bridge.core.devices import Devices
from nudgelab.bridge.interactions import SAMPLE_RATE
from nudgelab.bridge.launcher import TRIAL_SPEED, Trial
from nudgelab.bridge.recording.writer import Recorder
from nudgelab.bridge.robots.robot import Robot
from nudgelab.bridge.state import BUSY_MODES, RowDescriber, describe_mode
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.compiled.records import as_floats
from nudgelab.rt_core.control.actuation import SafeState
from nudgelab.rt_core.controller import Controller
from nudgelab.rt_core.drivers.interface import RobotError
from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.rt_core.realtime import Granted
from nudgelab.rt_core.signals.channels import Display
from nudgelab.rt_core.signals.signaller import BESIDE_PERIOD
from nudgelab.rt_core.status import Cause, Mode

FAST_BLOCK = 2000  # ticks between two hand-overs to the recorder
IDLE_CHECK = 0.05  # s of a fast run between two looks at its mode
SETTLED_SPEED = 0.02  # rad/s
LONGEST_SETTLING = 1.0  # s
ENGAGE_TIME = 2.0  # s for a robot to begin or end taking commands
LOOK_PERIOD = 0.01  # s

Publish = Callable[[str, dict[str, Any]], None]


class Session:
    """With `fast`, nothing ticks but `advance`, so a run is the same every time."""

    def __init__(
        self,
        controller: Controller,
        recording: Path,
        publish: Publish,
        devices: Devices | None = None,
        robot: Robot | None = None,
        *,
        fast: bool,
    ) -> None:
        self.controller, self.fast, self._publish = controller, fast, publish
        self._machine, self._at = controller.machine, controller.columns
        self._describer = RowDescriber(
            controller.columns, controller.joints, controller.outputs, controller.settings.assistance
        )
        self._watched = [self._at[name] for name in ("mode", "cause", "contact", "unfinished")]
        self._previous = np.array([-1.0, 0.0, 0.0, 0.0])
        self._closing = threading.Event()
        self._beside = threading.Thread(target=self._run_policy_beside, name="policy", daemon=True)
        self.recorder = Recorder(recording, controller)
        self._machine.on_command = self.recorder.command
        self.granted, self.devices, self.robot, self.out = Granted(), devices, robot, recording.parent
        self.display = Display(controller.settings.outputs)
        self._interactions, self._interacting, self._tracked = 0, False, True
        self._trouble, self._trial = "", cast("Trial | None", None)
        if devices:
            devices.on_event, devices.on_readings = self.event, self._record_readings

    def start(self, trial: Trial | None = None, last_checks: Sequence[Callable[[], None]] = ()) -> None:
        """Returns once the force bias is known, and the arm takes commands."""
        self._trial = trial
        if trial == "limp":
            self.controller.stop()
        if not self.fast:
            self.granted = self._machine.start(self.controller.settings.loop)
            self._beside.start()
        if self.devices:
            self.devices.start()
        if self.robot and trial:
            speeds = TRIAL_SPEED[trial] * self.controller.envelope.joint_speed
            self.robot.link.trip_speed[: len(speeds)] = speeds
        try:
            for check in last_checks:
                check()
            if self.robot and trial != "watch":
                self._engage(self.robot)
        finally:
            if self.robot:
                self.robot.link.engaged = True
        self._pass(IDLE_CHECK)
        while self._mode() == Mode.STARTING:
            self._pass(self.controller.period)
        self.event("started", fast=self.fast, granted=self.granted, unix_time=time.time())

    def before_resuming(self) -> None:
        """Refuse while something still forbids it. A robot that had let go is recovered, and holds softly."""
        if self._trial in ("watch", "limp"):
            raise InputError("This is a stage of a first run, in which the arm may not move.")
        if self.devices:
            self.devices.before_resuming()
        if self.robot and not self.robot.link.in_control:
            try:
                self._engage(self.robot)
            except RunError as error:
                raise InputError(f"The arm stays stopped. {error}") from None
            if self._machine.overruled:  # by a stop during the recovery; the request is refused next
                self._release(self.robot)
                self.robot.link.releasing = False

    def _release(self, robot: Robot) -> None:
        robot.link.releasing = True
        self._within(ENGAGE_TIME, lambda: not robot.link.in_control)

    def _engage(self, robot: Robot) -> None:
        try:
            robot.engage()
        except RobotError as error:
            raise RunError(str(error)) from None
        if not self._within(ENGAGE_TIME, lambda: robot.link.in_control or robot.link.releasing):
            raise RunError(f"The robot did not take commands. {robot.trouble()}")

    def _within(self, seconds: float, done: Callable[[], bool]) -> bool:
        for _ in range(round(seconds / LOOK_PERIOD)):
            self._pass(LOOK_PERIOD)
            if done():
                return True
        return False

    def begin_interaction(self, hidden: Sequence[float]) -> float:
        if self._interacting:
            raise InputError("End the last interaction first.")
        self.controller.signaller.set_hidden(hidden)
        self._interactions, self._interacting = self._interactions + 1, True
        return self._mark("interaction_began", hidden=hidden)

    def end_interaction(self) -> float:
        if not self._interacting:
            raise InputError("No interaction has begun.")
        self._interacting, self._machine.last_command_tick = False, self._machine.ticks
        return self._mark("interaction_ended")

    def require_same_hidden(self, hidden: Sequence[float]) -> None:
        if self._interacting and self.controller.signaller.hidden not in ((), tuple(hidden)):
            raise InputError("The hidden values stay the same during an interaction. End it first.")

    def _mark(self, name: str, **details: Any) -> float:
        self.event(name, self._machine.last_command_tick, number=self._interactions, **details)
        return self._machine.last_command_tick * self.controller.period

    def state(self) -> dict[str, Any]:
        return self._described(self._newest())

    def publish_signals(self) -> None:
        if row := self._newest():  # there is none if the robot never started
            self._publish("signals", self._describer.signals(row))

    def event(self, name: str, tick: int | None = None, **details: Any) -> None:
        tick = self._machine.ticks if tick is None else tick
        event = {"tick": tick, "t": tick * self.controller.period, "event": name, **details}
        self.recorder.event(event)
        self._publish("event", event)

    def note(self, name: str, details: dict[str, Any], when_stored: Callable[[], None]) -> None:
        """`when_stored` is called once the note and the ticks before it are in the file, or cannot be."""
        if not self.fast:
            self.drain()
        self.event("note", note=name, details=details)
        self.recorder.flush(when_stored)

    @property
    def recording_failure(self) -> str:
        lost = self._machine.lost_rows
        return self.recorder.failure or (
            f"{lost} ticks were overwritten before they were stored" if lost else ""
        )

    def drain(self) -> None:
        """Hand the new ticks on. Under the machine's lock, so each is stored after its commands."""
        if self.devices:
            self.devices.check()
        if not self.controller.joints and (self._machine.core.tracker.fresh_for > 0) != self._tracked:
            self._tracked = not self._tracked
            if self._tracked:
                self.event("device_connected", device="tracker", explanation="The hand's pose is arriving.")
            else:
                self.event(
                    "device_lost", device="tracker", explanation="No pose arrives, so the signals are off."
                )
        if self.robot and (trouble := self.robot.trouble()) != self._trouble:
            self._trouble = trouble
            self.event("robot", explanation=trouble or "The robot takes commands again.")
        with self._machine.exclusive():
            self._store_new_ticks()
            if self.recording_failure and self._mode() != Mode.STOPPED:
                self.controller.stop(Cause.RECORDING_FAILED)
                self.event("recording_failed", reason=self.recording_failure)

    def advance(self, seconds: float, *, until_idle: bool = False) -> None:
        """Run a fast session. A policy beside the loop is evaluated on fixed ticks."""
        period, signaller = self.controller.period, self.controller.signaller
        stride = BESIDE_PERIOD if signaller.beside_loop else IDLE_CHECK if until_idle else FAST_BLOCK * period
        stride_ticks, stored = round(stride / period), self._machine.ticks
        end = self._machine.ticks + round(seconds / period)
        while (now := self._machine.ticks) < end and not self._closing.is_set():
            if now % stride_ticks == 0:
                signaller.refresh()
            self._machine.advance(min(stride_ticks - now % stride_ticks, end - now))
            if self._machine.ticks == now or (until_idle and self._mode() not in BUSY_MODES):
                break
            if now - stored >= FAST_BLOCK // 2:
                self._hand_over()
                stored = now
        self._hand_over()

    def close(self, cause: Cause) -> None:
        """Bring the arm to rest with its outputs off, then finish the recording."""
        try:
            self.controller.stop(cause)
            self._within(LONGEST_SETTLING, self._at_rest)
            if robot := self.robot:
                self.robot = None
                self._release(robot)
        except RunError as error:
            self.event("loop_stalled", reason=str(error))
        self._closing.set()
        if self._beside.is_alive():
            self._beside.join(ENGAGE_TIME)  # or its last signal could be applied and never recorded
        self._machine.quit()
        if self.devices:
            self.devices.close()
        self._store_new_ticks()
        self.publish_signals()
        self.recorder.close()

    def _at_rest(self) -> bool:
        actuation = self._machine.core.control.actuation
        if actuation.safe_state != SafeState.HOLD:
            return bool(actuation.effort == 0)
        return not np.abs(self.state()["dq"]).max(initial=0) > SETTLED_SPEED

    def _store_new_ticks(self) -> None:
        if len(rows := self._machine.drain()):
            self._report_changes(rows)
            self.recorder.ticks(rows)
            # A learner needs each hundredth of a second, also of a fast run or after a stall.
            every = round(1 / (SAMPLE_RATE * self.controller.period))
            if self._interacting and (self.fast or len(rows) > 3 * every):
                for row in rows[:-1][rows[:-1, self._at["tick"]] % every == 0].tolist():
                    self._publish("state", self._described(row))
            self._publish("state", self._described(rows[-1].tolist()))
        elif self.fast and self._machine.ticks:
            self._publish("state", self.state())

    def _described(self, row: list[float]) -> dict[str, Any]:
        state = self._describer.state(row) | {"devices": self.devices.describe() if self.devices else {}}
        working = self._tracked and all(state["devices"].get("connected", {}).values())
        shown = self.display.shown(
            state["outputs"], state["devices"].get("pressures", {}), len(state["signal"])
        )
        state["shown"] = [float(value) if working and not state["cause"] else math.nan for value in shown]
        if self.robot and state["cause"]:
            state["explanation"] = f"{state['explanation']} {self.robot.trouble()}".strip()
        return state

    def _record_readings(self, clock: float, content: dict[str, Any]) -> None:
        """On the loop's clock: the newest tick's time, less how much earlier the reading was."""
        row = self._newest()
        t = max(row[self._at["t"]] + clock - row[self._at["clock"]], 0.0)
        self.recorder.readings({"tick": round(t / self.controller.period), "t": t, **content})

    def _hand_over(self) -> None:
        self.recorder.catch_up()
        self.drain()
        self.publish_signals()

    def _pass(self, seconds: float) -> None:
        if self.fast:
            self.advance(seconds)
        else:
            time.sleep(seconds)

    def _newest(self) -> list[float]:
        row: list[float] = as_floats(self._machine.newest()).tolist()
        return row

    def _mode(self) -> float:
        return self._newest()[self._at["mode"]]

    def _report_changes(self, rows: Array) -> None:
        watched = np.vstack([self._previous, rows[:, self._watched]])
        self._previous = watched[-1]
        for index in np.flatnonzero((watched[1:] != watched[:-1]).any(axis=1)):
            before, (mode, cause, contact, unfinished) = watched[index], watched[index + 1]
            tick = int(rows[index, self._at["tick"]])
            if (mode, cause) != tuple(before[:2]):
                self.event("mode", tick, **describe_mode(mode, cause))
            if contact != before[2]:
                self.event("touched" if contact else "released", tick)
            if unfinished < before[3]:
                self.event("finished", tick)

    def _run_policy_beside(self) -> None:
        with suppress(RunError):  # a stalled loop is reported by whoever sends it the next request
            while not self._closing.wait(BESIDE_PERIOD):
                self.controller.signaller.refresh()
