"""Runs a Python driver: read, hand the state to the compiled tick, write its command."""

import math
import os
import select
import signal
import socket
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from nudgelab.bridge.claims import claim_robot
from nudgelab.bridge.robots import hosting
from nudgelab.bridge.robots.passes import own_imports
from nudgelab.rt_core.drivers.franka.protocol import EXTERNAL_CONTROLLER, RobotMode
from nudgelab.rt_core.drivers.franka.setup import on_loopback
from nudgelab.rt_core.drivers.interface import Driver, RobotError, RobotState, Traits, UserStopError
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.plugins import load_object
from nudgelab.rt_core.realtime import PRIORITY, claim_realtime

CORE_TIMEOUT = 0.02  # s without a command, after which a real robot is stopped
OLDEST_STATE = 0.05  # s
HANG_TIME = 0.2  # s
LONGEST_CATCH_UP = 0.1  # s
LONGEST_REASON = 2000  # characters


def in_words(error: Exception) -> str:
    if isinstance(error, RobotError | InputError):
        return str(error)[:LONGEST_REASON]
    place = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{Path(place.filename).name}, line {place.lineno}"
    return f"The driver raised {type(error).__name__} ({where}): {error}"[:LONGEST_REASON]


def _declared(driver: Driver) -> Traits:
    name = type(driver).__name__
    if missing := [trait for trait in Traits.__struct_fields__ if not hasattr(driver, trait)]:
        raise InputError(f"The driver {name} must declare {', '.join(missing)}.")
    try:
        return msgspec.convert(driver, Traits, from_attributes=True)
    except msgspec.ValidationError as error:
        raise InputError(f"The driver {name} declares something unknown: {error}.") from None


class Host:
    def __init__(self, start: hosting.Start, notes: socket.socket, datagrams: socket.socket) -> None:
        self._our_modules = set(sys.modules)
        kind = load_object(start.driver)
        if not (isinstance(kind, type) and issubclass(kind, Driver)):
            raise InputError(f"{start.driver} is not a subclass of nudgelab.rt_core.drivers.Driver.")
        if missing := sorted(kind.__abstractmethods__):
            raise InputError(f"The driver {kind.__name__} must define {', '.join(missing)}.")
        if kind.simulated and start.settings.robot.address and not on_loopback(start.settings.robot):
            raise InputError(
                f"{kind.__name__} says that it is simulated, which turns off the checks of a real robot, "
                "but [robot] address is not on this PC. Set simulated = False."
            )
        # Before the constructor, since connecting could take the robot from the run that has it.
        self._claim = None if kind.simulated else claim_robot(start.settings.robot)
        self._driver: Driver = kind(start.settings)
        self._traits, self._start = _declared(self._driver), start
        self._notes, self._datagrams = notes, datagrams
        self._period, self._due, self._sent_at = 1 / start.settings.loop.rate, 0.0, 0.0
        self._state, self._commanding = RobotState(start.joints), False
        self._takes_pushes = self._traits.simulated and kind.push is not Driver.push
        self._outgoing = np.zeros((), hosting.state_layout(start.joints))
        self._outgoing["controller_mode"], self._outgoing["robot_mode"] = EXTERNAL_CONTROLLER, RobotMode.IDLE
        self._incoming = np.zeros((), hosting.command_layout(start.joints))
        self._number, self._robot_time, self._complained = 0, math.nan, False
        self._repeats, self._stopping, self._ending = 0, False, False

    def serve(self) -> None:
        """Until the core closes its sockets or dies."""
        settings = getattr(self._driver, "settings", self._start.settings)
        threading.Thread(target=self._watch_core, daemon=True).start()
        try:
            self._tell(hosting.Connected(settings, self._traits, self._takes_pushes, self._imports()))
            self._claim_cpu()
            with suppress(ConnectionError):
                while True:
                    self._send_state()
                    self._obey()
        finally:
            self._ending = True
            self._let_go("")
            self._driver.close()

    def _imports(self) -> list[str]:
        return own_imports(self._start.driver, sys.modules.keys() - self._our_modules)

    def _claim_cpu(self) -> None:
        """The loop's own, since the two take turns, and below it, so that a stuck driver cannot stall it."""
        if self._start.settings.loop.realtime and not self._start.fast:
            claim_realtime(self._start.settings.loop.cpu, PRIORITY - 1)

    def _tell(self, note: hosting.Note) -> None:
        self._notes.send(msgspec.json.encode(note))

    def _pace(self) -> None:
        now = time.monotonic()
        self._due = (self._due if now - self._due < LONGEST_CATCH_UP else now) + self._period
        time.sleep(max(self._due - now, 0))

    def _send_state(self) -> None:
        state, packet = self._state, self._outgoing
        if not (self._traits.paces_itself or self._start.fast):
            self._pace()
        try:
            self._driver.read(state)
            packet["q"], packet["dq"], packet["tau_J_d"] = state.q, state.dq, state.applied
            packet["tau_ext_hat_filtered"] = np.negative(state.torque)
            packet["control_command_success_rate"] = state.delivered
            cycles = self._cycles_since_last(state.time)
        except Exception as error:  # it is the user's code, so it can raise anything
            self._fail(error)
            time.sleep(self._period)
            cycles = 1
        self._send(cycles)

    def _cycles_since_last(self, robot_time: float) -> int:
        elapsed, self._robot_time = (robot_time - self._robot_time) / self._period, robot_time
        self._repeats = self._repeats + 1 if elapsed == 0 and self._commanding else 0
        if self._repeats * self._period > OLDEST_STATE:
            raise RobotError(f"The robot's state has not changed for {OLDEST_STATE:g} s. Check its link.")
        if not (math.isfinite(robot_time) or self._traits.paces_itself or self._traits.simulated):
            raise RobotError(
                "A driver that does not wait for each state must set state.time, to show its age."
            )
        return round(elapsed) if self._traits.paces_itself and 1 < elapsed < 1e6 else 1

    def _send(self, cycles: int) -> None:
        self._number += cycles
        self._outgoing["message_id"], self._sent_at = self._number, time.monotonic()
        self._datagrams.send(self._outgoing.data)

    def _obey(self) -> None:
        """Wait for the answer to the last state, or for a request."""
        timeout = CORE_TIMEOUT if self._commanding and not self._traits.simulated else None
        while self._incoming["message_id"] != self._number:
            ready = select.select([self._datagrams, self._notes], [], [], timeout)[0]
            if self._notes in ready:
                self._engage()
                return
            if not ready:
                self._let_go("No command came for 20 ms, so the driver stopped it. Run `nudgelab doctor`.")
                return
            if not self._datagrams.recv_into(self._incoming.data):
                raise ConnectionError
        if self._commanding and self._incoming["finished"]:
            self._let_go("The driver has stopped it. Resume to take control again.")
        elif timeout and time.monotonic() - self._sent_at > OLDEST_STATE:
            self._let_go("The driver's process stood still, so it dropped an old command and stopped it.")
        elif self._commanding:
            try:
                if self._takes_pushes:
                    self._driver.push(self._incoming["push"].copy())
                self._driver.write(self._incoming["tau_J_d"].copy())
            except Exception as error:
                self._fail(error)

    def _engage(self) -> None:
        if not self._notes.recv(hosting.LARGEST_NOTE):
            raise ConnectionError
        try:
            if not self._commanding:
                self._commanding = True
                self._driver.start()
            imports = self._imports()
        except Exception as error:
            self._fail(error)
            self._tell(hosting.Refused(in_words(error)))
            return
        self._claim_cpu()
        # What `start` took is no loss of state.
        self._outgoing["robot_mode"], self._robot_time = RobotMode.MOVE, math.nan
        self._tell(hosting.Engaged(imports))

    def _fail(self, error: Exception) -> None:
        stopped = isinstance(error, UserStopError)
        self._let_go(in_words(error), RobotMode.USER_STOPPED if stopped else RobotMode.IDLE)

    def _let_go(self, reason: str, mode: RobotMode = RobotMode.IDLE) -> None:
        """The core hears of it first, since stopping can take a while."""
        was_commanding, self._commanding = self._commanding, False
        self._outgoing["robot_mode"] = mode
        self._stopping = was_commanding
        with suppress(OSError):  # the core may be dead
            if reason and (was_commanding or not self._complained):
                self._tell(hosting.Trouble(reason))
            if was_commanding:
                self._tell(hosting.Stopping())
                self._send(1)
        self._complained = bool(reason)
        if was_commanding:
            failure = ""
            try:
                self._driver.stop()
            except Exception as error:
                failure = in_words(error)
            self._stopping = False
            with suppress(OSError):
                self._tell(hosting.Stopped(failure))

    def _watch_core(self) -> None:
        """A driver that hangs in `read` or `write` would never find out that the core has gone."""
        hang_up = select.poll()
        hang_up.register(self._notes, select.POLLRDHUP)
        hang_up.poll()
        time.sleep(HANG_TIME)
        if not (self._stopping or self._ending):
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
        time.sleep(hosting.STOP_TIMEOUT)
        os._exit(1)
