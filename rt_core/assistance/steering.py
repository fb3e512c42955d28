"""Setting up a rig's assistance, and the checked commands that steer it."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from nudgelab.rt_core.arrays import LANES, Array
from nudgelab.rt_core.assembly import padded
from nudgelab.rt_core.assistance.assistant import CYCLE_TIME, GIVEN, Drive
from nudgelab.rt_core.assistance.avoidance import rated_table
from nudgelab.rt_core.assistance.belief import MOST_POINTS, ROOM, Summary
from nudgelab.rt_core.assistance.covariance import TERMS, by_coordinate, set_terms
from nudgelab.rt_core.assistance.entries import connect
from nudgelab.rt_core.assistance.search import MOST_CANDIDATES, MOST_RATED
from nudgelab.rt_core.commands import Kind
from nudgelab.rt_core.compiled.records import aligned_zeros, as_floats
from nudgelab.rt_core.control.limits import DRIVE_SHARE
from nudgelab.rt_core.envelope import Envelope
from nudgelab.rt_core.errors import InputError, suggestion
from nudgelab.rt_core.machine import Command, Machine
from nudgelab.rt_core.row import STATE_FIELDS, columns
from nudgelab.rt_core.settings import Assistance

SETTINGS = {
    "ankle": {"peak_torque": (0.0, 1e3, math.nan), "peak_time": (25.0, 85.0, 50.0)},
    "elbow": {"torque": (0.0, 1e3, math.nan), "onset": (0.0, 60.0, 10.0), "rise": (5.0, 80.0, 30.0)},
    "arm": {"stiffness": (0.2, 1.0, 1.0), "speed": (0.2, 1.0, 1.0)},
    "signal": {"intensity": (0.0, 1.0, math.nan)},
}
"""Each drive's actions: the lowest, the highest, and what holds where it is not learned."""


def measured_contexts(joints: int) -> dict[str, int]:
    """Those that the loop finds by itself, each with its source."""
    return columns(joints, (), STATE_FIELDS) | {"cycle_time": CYCLE_TIME}


def _check_ranges(assistance: Assistance) -> None:
    known = SETTINGS[assistance.drive]
    for name, (low, high, *_) in (*assistance.actions.items(), *assistance.contexts.items()):
        if not low < high:
            raise InputError(f"[assistance] {name} needs a low end below its high end.")
    for name, (low, high, *step) in assistance.actions.items():
        if step and step[0] > assistance.largest_step * (high - low) + 1e-9:
            raise InputError(
                f"[assistance] {name} could never change: its step is above largest_step of its range."
            )
        if name not in known:
            raise InputError(
                f'[assistance] "{assistance.drive}" has no action "{name}". {suggestion(name, known)}'
            )
        if low < known[name][0] or high > known[name][1]:
            raise InputError(f"[assistance] {name} must lie within {known[name][0]:g} to {known[name][1]:g}.")
    if missing := [
        name for name, (*_, usual) in known.items() if math.isnan(usual) and name not in assistance.actions
    ]:
        raise InputError(f'[assistance] "{assistance.drive}" needs the action {missing[0]}.')


def _check_joint(assistance: Assistance, envelope: Envelope) -> None:
    """The guards would cut more torque than this, and the person would not get what was asked."""
    arm, joint = envelope.arm, assistance.joint - 1
    if joint >= arm.joints:
        raise InputError(f"[assistance] joint is {joint + 1}, but the {arm.name} has {arm.joints}.")
    motion = assistance.motion
    if (
        not motion
        or abs(motion[1] - motion[0]) < 0.05
        or min(motion) < arm.lower[joint]
        or max(motion) > arm.upper[joint]
    ):
        raise InputError(
            "[assistance] needs motion = [from, to]: two positions of the joint, in the direction that it is "
            f"helped in, within {arm.lower[joint]:g} to {arm.upper[joint]:g}."
        )
    arm.update(envelope.home, 0 * envelope.home)
    by_force = DRIVE_SHARE * envelope.safety.hand_force * float(np.linalg.norm(arm.jacobian[:3, joint]))
    name = next(iter(SETTINGS[assistance.drive]))
    if (highest := assistance.actions[name][1]) > min(by_force, envelope.torque[joint]):
        raise InputError(
            f"[assistance] {name} reaches {highest:g} N m, but [safety] hand_force allows "
            f"{by_force:.3g} at the cuff, and the joint {envelope.torque[joint]:g}."
        )


class Steering:
    def __init__(self, machine: Machine, assistance: Assistance, envelope: Envelope, joints: int) -> None:
        _check_ranges(assistance)
        if assistance.drive != "signal" and not joints:
            raise InputError(f'[assistance] "{assistance.drive}" needs a robot.')
        self._machine, self._assistance, self._actions = machine, assistance, len(assistance.actions)
        self._low, high = np.transpose(
            [each[:2] for each in (*assistance.actions.values(), *assistance.contexts.values())]
        )
        self._span, self._size = high - self._low, len(high)
        assistant, known = machine.core.assistant, SETTINGS[assistance.drive]
        if assistance.worn:
            _check_joint(assistance, envelope)
            profile = assistant.profile
            profile.joint, (profile.start, profile.end) = assistance.joint - 1, assistance.motion or (0, 0)
        measured = measured_contexts(joints)
        self._given = [name for name in assistance.contexts if name not in measured]
        assistant.drive, assistant.coordinates = Drive[assistance.drive.upper()], self._size
        assistant.low, assistant.span = padded(self._low), padded(self._span, 1.0)
        assistant.roles = padded(tuple(list(known).index(name) for name in assistance.actions))
        assistant.settings = padded(
            tuple(assistance.actions.get(name, (usual,))[0] for name, (*_, usual) in known.items())
        )
        assistant.sources = padded(
            (GIVEN,) * self._actions + tuple(measured.get(name, GIVEN) for name in assistance.contexts)
        )
        assistant.felt[:], assistant.search.context[self._actions : self._size] = math.nan, math.nan
        assistant.search.actions, assistant.search.largest_step = self._actions, assistance.largest_step
        assistant.search.reach[:] = 1.0
        self._believes = False
        connect(assistant)

    def believe(
        self, points: int, lengths: Sequence[Sequence[float]], variances: Sequence[float], numbers: Array
    ) -> None:
        """`numbers` are the basis, the weights, the shrinkage and the candidates, the minimum first."""
        if not 1 <= len(lengths) == len(variances) <= TERMS or any(
            len(each) != self._size for each in lengths
        ):
            raise InputError(
                f"A belief has 1 to {TERMS} terms, each with a variance and {self._size} lengths."
            )
        if points > MOST_POINTS - ROOM or len(numbers) <= points * (self._size + 1 + points):
            raise InputError(
                f"A belief has up to {MOST_POINTS - ROOM} points, with all their numbers, and candidates."
            )
        basis, weights, shrinkage, rest = np.split(numbers, np.cumsum([self._size, 1, points]) * points)
        if len(rest) > MOST_CANDIDATES * self._actions:
            raise InputError(
                f"The loop takes {MOST_CANDIDATES - 1:,} admissible actions. Give the actions larger steps."
            )
        candidates = self._rows(rest, self._actions, self._actions, MOST_CANDIDATES, "candidates")
        table = by_coordinate(np.column_stack([basis.reshape(points, -1), weights]), ROOM)
        stride, cell = table.shape[1], Summary.cell()
        memory = aligned_zeros((len(table) + stride) * stride + len(rest) + LANES)
        memory[: table.size], memory[-LANES - len(rest) : -LANES] = table.ravel(), rest
        memory[table.size :][: points * stride].reshape(points, stride)[:, :points] = shrinkage.reshape(
            points, -1
        )
        summary = cell[0]
        set_terms(summary.prior, np.array(lengths), np.array(variances))
        summary.points, summary.stride, summary.candidates = points, stride, len(candidates)
        self._machine.submit(Command(Kind.BELIEF, values=as_floats(cell), payload=memory))
        self._believes = True

    def answer(self, numbers: Array) -> None:
        if not self._believes:
            raise InputError("Send a belief before its first answer.")
        rows = self._rows(numbers, 2 * self._size + 3, 2 * self._size, 1000, "comparisons")
        if (rows[:, -2:] < 0).any() or (rows[:, -2:] > 100).any() or (rows[:, -1] < 1e-6 * rows[:, -3]).any():
            raise InputError("A comparison's weight and band are from 0 to 100, and a tie needs a band.")
        self._machine.submit(Command(Kind.ANSWER, payload=numbers.copy()))

    def avoid(self, numbers: Array, reach: Sequence[float] = ()) -> None:
        if len(reach) not in (0, self._actions):
            raise InputError(f"The reach has {self._actions} values, one for each action.")
        rows = self._rows(numbers, self._size + 1, self._size + 1, 100_000, "rated points")
        self._machine.submit(Command(Kind.AVOID, 0, padded(tuple(reach), 1.0), rated_table(rows, MOST_RATED)))

    def withdraw(self) -> None:
        self._machine.submit(Command(Kind.WITHDRAW))
        self._believes = False

    def trial(self, action: Mapping[str, float] | None) -> None:
        if action is not None and not (self._believes and action.keys() >= self._assistance.actions.keys()):
            raise InputError(
                f"A trial needs a belief, and a value for {', '.join(self._assistance.actions)}."
            )
        values = (self._placed(action or {}, list(self._assistance.actions)) - self._low) / self._span
        self._machine.submit(Command(Kind.TRIAL, action is not None, np.nan_to_num(values)))

    def set_context(self, values: Mapping[str, float]) -> None:
        self._machine.submit(Command(Kind.CONTEXT, values=self._placed(values, self._given)))

    def heel_strike(self) -> None:
        if self._assistance.drive != "ankle":
            raise InputError("Only an ankle is told of its cycles; the other drives find their own.")
        self._machine.submit(Command(Kind.CYCLE))

    def _placed(self, values: Mapping[str, float], allowed: Sequence[str]) -> Array:
        ranges = self._assistance.actions | self._assistance.contexts
        for name, value in values.items():
            if name not in allowed:
                raise InputError(f'"{name}" cannot be set here. {suggestion(name, allowed)}')
            if not ranges[name][0] <= value <= ranges[name][1]:
                raise InputError(
                    f'"{name}" is {value:g}; it must be from {ranges[name][0]:g} to {ranges[name][1]:g}.'
                )
        return np.array([values.get(name, math.nan) for name in ranges])

    def _rows(self, numbers: Array, width: int, scaled: int, most: int, what: str) -> Array:
        if len(numbers) % width or len(numbers) > most * width:
            raise InputError(f"The {what} must be at most {most:,} rows of {width} values.")
        rows = numbers.reshape(-1, width)
        if (abs(rows[:, :scaled] - 0.5) > 0.5 + 1e-9).any():
            raise InputError(f"The coordinates of the {what} must be scaled to [0, 1].")
        return rows
