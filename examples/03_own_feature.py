"""Your own feature: one push teaches the robot to keep away from a wall. The .toml file is the task."""

from pathlib import Path
from typing import Any

from nudgelab.bridge import Rig
from nudgelab.tools.corrections import LiveCorrections
from nudgelab.tools.terminal import new_run_folder


def near_wall(pose: Any) -> float:
    """A cost, from pose.position, pose.rotation and pose.q. It needs no gradient."""
    return max(0.0, pose.position[0] - 0.45)


def reach(live: LiveCorrections) -> float:
    """Make the motion once. Returns the hand's largest x."""
    live.start()
    farthest = 0.0
    while (state := live.attend(0.1)).busy:
        if state.plan_t is not None:  # it is None on the way to the start
            farthest = max(farthest, state.hand[0])
    return farthest


if __name__ == "__main__":  # nudgelab also loads this file, to find the feature
    with Rig(out=new_run_folder("own-feature"), fast=True) as rig:
        live = LiveCorrections(rig, Path(__file__).with_suffix(".toml"))
        before = reach(live)

        push = {"t": [2, 4], "fx": [-20, 0], "fy": [0, 0], "fz": [0, 0]}  # in place of a person
        rig.simulation.push(push, with_trajectory=True)
        for correction in live.follow():
            print(correction)

        after = reach(live)
    print(f"Left alone, the hand reached x = {before:.2f} m before the push, and {after:.2f} m after it.")
