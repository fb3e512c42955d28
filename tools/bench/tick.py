"""The `tick` benchmark: a Cartesian tick while a push bends the path, with policy, safety and record."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np

from nudgelab.rt_core.arrays import Array, numbered
from nudgelab.rt_core.controller import Controller
from nudgelab.rt_core.errors import RunError
from nudgelab.rt_core.paths.table import Table
from nudgelab.rt_core.settings import Settings
from nudgelab.rt_core.status import Mode
from nudgelab.tools.bench.calls import HEADLINE_NETWORK, HIDDEN, BoundSession, random_policy
from nudgelab.tools.bench.measure import (
    BACK_TO_BACK_CALLS,
    RATE,
    ROUNDS,
    Measurement,
    like_the_loop,
    pacing_name,
    time_calls,
)

PEER = "Pinocchio, NumPy, onnxruntime"
RISE_TIME = 0.3  # s: a sudden push would set off the brake, which the peer lacks
SAME_TORQUE = 1e-6  # N m


@dataclass
class Race:
    ours_us: Array
    peer_us: Array | None
    torque_difference: float


def following(seconds: float, settings: Settings) -> tuple[Controller, Array]:
    """A controller a second into a circle, about to be pushed by a force that keeps turning."""
    controller, t = Controller(settings), np.arange(0, seconds + 3, 0.02)
    controller.machine.advance(RATE // 2)
    circle = np.column_stack([t, 0.45 + 0.06 * np.cos(t), 0.06 * np.sin(t), np.full_like(t, 0.45)])
    points = controller.follow(Table("circle", ["t", "x", "y", "z"], circle)).points
    while controller.machine.newest()[0].mode != Mode.FOLLOW:
        controller.machine.advance(1)
    controller.machine.advance(RATE)
    controller.machine.drain()
    rising = 8 * np.minimum(t / RISE_TIME, 1)
    push = np.column_stack(
        [t, *(rising * each for each in (np.cos(2 * t) / 2, np.sin(2 * t), -np.cos(2 * t)))]
    )
    controller.rehearsal.push(Table("push", ["t", "fx", "fy", "fz"], push))
    return controller, points


def race_ticks(ticks: int, *, paced: bool) -> Race:
    """The peer gets the inputs that our tick met, a round later."""
    (controller, points), policy = following(ticks / RATE, Settings()), random_policy(HEADLINE_NETWORK)
    controller.signaller.set_policy(policy, HIDDEN)
    peer = None
    if find_spec("pinocchio") and find_spec("scipy"):
        from nudgelab.tools.bench.peer_tick import PeerTick

        peer = PeerTick(controller, points, BoundSession(policy), ticks)
        peer.session.input[2:] = HIDDEN

    ours, theirs, difference = [], [], 0.0
    for count in map(len, np.array_split(np.arange(ticks), max(ROUNDS, ticks // RATE))):
        controller.machine.advance(count, paced=paced)
        rows = controller.machine.drain()
        ours.append(rows[:, controller.columns["tick_us"]])
        if peer:
            q, dq, sensed, tau = (
                rows.take([controller.columns[name] for name in numbered(stem, 7)], axis=1)
                for stem in ("q", "dq", "tau_sensed", "tau")
            )
            inputs: Iterator[tuple[Array, ...]] = iter(list(zip(q, dq, sensed, strict=True)))
            theirs.append(time_calls(lambda: peer.tick(*next(inputs)), count, paced=paced))  # noqa: B023
            difference = max(difference, abs(peer.rows[peer.count - count : peer.count, 28:35] - tau).max())
    return Race(np.concatenate(ours), np.concatenate(theirs) if peer else None, difference)


def tick(seconds: float) -> list[Measurement]:
    races = {
        False: race_ticks(BACK_TO_BACK_CALLS, paced=False),
        True: like_the_loop(lambda: race_ticks(max(round(seconds * RATE), ROUNDS), paced=True)),
    }
    if (worst := max(race.torque_difference for race in races.values())) > SAME_TORQUE:
        raise RunError(
            f"The peer's torque differs from ours by {worst:.2g} N m, so the two ticks are not the same."
        )
    return [
        Measurement(
            "tick",
            "Panda",
            pacing_name(paced),
            race.ours_us,
            {} if race.peer_us is None else {PEER: race.peer_us},
            "15 times",
            interface="loop",
        )
        for paced, race in races.items()
    ]
