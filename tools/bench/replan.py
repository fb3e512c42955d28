"""The `replan` benchmark: an update and a new plan; and from a push to that plan being followed."""

import tempfile
from importlib.util import find_spec

import numpy as np
from msgspec.structs import replace

from nudgelab.bridge import Rig, RunError
from nudgelab.bridge.recording.layout import StoredCommand
from nudgelab.bridge.recording.reader import Recording
from nudgelab.policies.corrections import CorrectionLearner, Task
from nudgelab.policies.corrections.simulation import TASKS
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.settings import Settings, Simulation
from nudgelab.tools.bench.measure import Measurement, pacing_name, time_calls
from nudgelab.tools.corrections import LiveCorrections

UPDATES = {4: 30, 20: 15, 100: 3}  # by the number of waypoints
WEIGHTS = {"table": 0.5, "cup": 0.3, "laptop": 1.5}
SAME_COST = 1.01
PUSH_EVERY, PUSH_FOR = 0.4, 0.1  # s

_TASK = TASKS["two"][0]


def race_replans(waypoints: int, updates: int) -> tuple[Array, Array, Array]:
    """Our times, the peer's, and our cost over its. Both start each time from our last plan."""
    learning = replace(_TASK.learning, interval=_TASK.learning.period, prompt=False)
    learner = CorrectionLearner(replace(_TASK, waypoints=waypoints, learning=learning), "all-at-once")
    learner.set_weights(WEIGHTS)
    learner.plan()
    peer, arm, optimiser = None, learner.envelope.arm, learner.cell[0].optimiser
    if find_spec("pinocchio") and find_spec("scipy"):
        from nudgelab.tools.bench.peer_replan import PeerPlanner

        peer = PeerPlanner(learner)
    random, ours, theirs, ratios = np.random.default_rng(0), [], [], []
    for time in np.linspace(0.5, 3.0, updates):
        path, begins = optimiser.path[:waypoints, : arm.joints].copy(), float(optimiser.begins)
        arm.update(path[0], path[0])
        torque = random.normal(0, [10, 10, 10, 1, 1, 1]) @ arm.jacobian
        row = np.concatenate([[time, learning.period], path[0], torque])[None]
        ours += list(time_calls(lambda: learner.absorb(row), 1, paced=False))  # noqa: B023
        if peer:
            theirs += list(time_calls(lambda: peer.replan(path, begins, time), 1, paced=False))  # noqa: B023
            ratios.append(peer.cost(optimiser.path[1 : waypoints - 1, : arm.joints].ravel())[0] / peer.best)
    return np.array(ours), np.array(theirs), np.array(ratios)


def push_to_plan(task: Task, seconds: float) -> Array:
    """In ticks, from the first tick of each contact to the first that follows a new plan."""
    task = replace(task, duration=seconds + 3)
    starts = np.arange(0.5, seconds + 0.5, PUSH_EVERY)
    t, lifts = np.ravel([starts, starts + PUSH_FOR], "F"), np.resize([-12, 0, 12, 0], 2 * len(starts))
    with tempfile.TemporaryDirectory() as folder:
        with Rig(Settings(simulation=Simulation(start=task.start)), out=folder) as rig:
            live = LiveCorrections(rig, task)
            live.learner.set_weights(WEIGHTS)
            rig.simulation.push({"t": t, "fx": 0 * t, "fy": 0 * t, "fz": lifts}, with_trajectory=True)
            live.start()
            live.attend(seconds + 1)
        recording = Recording(folder)
        touches = [event["tick"] for event in recording.events() if event["event"] == "touched"]
        plans = [
            item.tick
            for item in recording.history()
            if isinstance(item, StoredCommand) and item.kind == "replan"
        ]
    after = np.append(plans, np.inf)[np.searchsorted(plans, touches)] - touches
    ticks: Array = after[np.isfinite(after)]
    return ticks


def replan(seconds: float) -> list[Measurement]:
    measurements = []
    for waypoints, updates in UPDATES.items():
        ours, theirs, ratios = race_replans(waypoints, updates)
        if (ratios > SAME_COST).any():
            raise RunError(f"With {waypoints} waypoints, our plan costs {ratios.max():.3f} times the peer's.")
        peers = {"SLSQP, Pinocchio": theirs} if len(theirs) else {}
        measurements.append(
            Measurement("replan", f"{waypoints} waypoints", "warm-started", ours, peers, "30 times")
        )
    ticks = push_to_plan(_TASK, min(max(seconds, 2), 500))
    return [
        *measurements,
        Measurement(
            "push to plan",
            "through ZeroMQ",
            pacing_name(True),
            1000 * ticks,
            {},
            "5 ticks",
            interface="ZeroMQ",
        ),
    ]
