"""Finding out, for each joint, whether a push reads with the right sign."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from nudgelab.rt_core.arm.kinematics import LEVER
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError
from nudgelab.tools.doctor.trial import Stage, Ticks

WINDOW = 0.05  # s, over which torque and acceleration are averaged
LEAST_TRAVEL = 0.1  # rad
CLEAR_AGREEMENT = 0.4
LONGEST_WAIT = 90  # s
PRESS_WAIT = 20
PRESSES = (
    "Push the hand along the base's x axis (forwards)",
    "Push the hand along the base's y axis (to the robot's left)",
    "Push the hand straight up",
    "Twist the hand anticlockwise, as seen from the front (+x)",
    "Twist the hand anticlockwise, as seen from the robot's left (+y)",
    "Twist the hand anticlockwise, as seen from above",
)

Say = Callable[[str], None]


def _windows(values: Array, size: int) -> Array:
    return values[: len(values) // size * size].reshape(-1, size, values.shape[1])


def _rehearse(stage: Stage, t: Array, torques: Array) -> bool:
    """Whether the robot is a simulator that takes pushes, and so needs no person."""
    with suppress(InputError):
        stage.rig.simulation.push({"t": t, "tau": torques})
        return True
    return False


def _to_person(stage: Stage, say: Say) -> Say:
    no_push = np.zeros((2, stage.envelope.arm.joints))
    return (lambda _: None) if _rehearse(stage, np.array([0.0, 0.01]), no_push) else say


def _agreement(stage: Stage, ticks: Ticks, bias: Array) -> Array:
    """With no command, the push is what accelerates a joint and overcomes its friction."""
    size, arm = round(WINDOW * stage.settings.loop.rate), stage.envelope.arm
    q, dq = _windows(ticks["q"], size), _windows(ticks["dq"], size)
    sensed, expected = _windows(ticks["tau_sensed"], size).mean(axis=1) - bias, np.empty((len(q), arm.joints))
    speeds = dq.mean(axis=1)
    for row, speed in enumerate(speeds):
        arm.update(q[row, size // 2].copy(), speed)
        expected[row] = arm.mass_matrix @ (dq[row, -1] - dq[row, 0]) / WINDOW + arm.coriolis
    expected += 0.5 * stage.thresholds * np.sign(speeds)
    products = sensed * expected * (abs(speeds) > 0.02)
    moved = abs(speeds).sum(axis=0) * WINDOW > LEAST_TRAVEL
    felt = abs(sensed).max(axis=0, initial=0) > 0.3 * stage.thresholds
    agreement: Array = moved * felt * products.sum(axis=0) / (abs(products).sum(axis=0) + 1e-12)
    return agreement


def signs_by_moving(stage: Stage, bias: Array, say: Say) -> Array:
    """For an arm that yields. 1 is right, -1 wrong, and 0 unknown."""
    joints, begun = stage.envelope.arm.joints, stage.rig.state.t
    say = _to_person(stage, say)
    say("Move every joint slowly back and forth by hand.")
    signs, told, strength, t = np.zeros(joints), "", 0.35 * stage.thresholds, np.linspace(0, 1, 51)
    for _ in range(LONGEST_WAIT):
        _rehearse(stage, t, np.outer(np.cos(2 * np.pi * t), strength * (signs == 0)))
        ticks = stage.record(1.0)
        # As a person would, the simulated one pushes harder on what hardly moves.
        strength *= np.where(abs(ticks.since(ticks["t"][-1] - 1)["dq"]).max(axis=0) < 0.1, 1.2, 1.0)
        agreement = _agreement(stage, ticks.since(begun), bias)
        signs = np.sign(agreement) * (abs(agreement) >= CLEAR_AGREEMENT)
        if signs.all():
            break
        if (left := f"Still to move: joint {', '.join(map(str, np.flatnonzero(signs == 0) + 1))}.") != told:
            say(told := left)
    return signs


def signs_by_pressing(stage: Stage, bias: Array, say: Say) -> Array:
    """For an arm that stays stiff: each joint is tested by the press that loads it most."""
    arm, state, say = stage.envelope.arm, stage.rig.state, _to_person(stage, say)
    arm.update(state.q, np.zeros(arm.joints))
    levers = arm.jacobian * np.repeat([1.0, LEVER / 2], 3)[:, None]
    best, signs = abs(levers).argmax(axis=0), np.zeros(arm.joints)
    size = round(4 * WINDOW * stage.settings.loop.rate)
    for axis in np.unique(best):
        tested, begun = best == axis, stage.rig.state.t
        say(f"{PRESSES[axis]}, firmly, until told to let go.")
        press = levers[axis] * 2 * (stage.thresholds / abs(levers).max(axis=0))[tested].max()
        _rehearse(stage, np.array([0.0, 0.8]), np.array([press, 0 * press]))
        for _ in range(PRESS_WAIT):
            felt = _windows(stage.record(1.0).since(begun)["tau_sensed"], size).mean(axis=1) - bias
            levels = felt * np.sign(levers[axis]) / stage.thresholds
            strongest = levels[abs(levels[:, tested]).min(axis=1).argmax()]
            if (abs(strongest[tested]) > 1).all():
                signs[tested] = np.sign(strongest[tested])
                break
        say("Let go.")
        for _ in range(PRESS_WAIT):
            if (abs(stage.record(0.3)["tau_sensed"][-size:].mean(axis=0) - bias) < stage.thresholds).all():
                break
    return signs
