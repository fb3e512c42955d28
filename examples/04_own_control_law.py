"""Your own control law, compiled into the loop, behind all safety limits. The .toml file is the rig."""

from pathlib import Path
from typing import Any

from nudgelab.bridge import Rig
from nudgelab.tools.terminal import new_run_folder


def law(state: Any, torque: Any) -> None:
    """The built-in joint impedance, helping the person with half of their own torque."""
    for joint in range(len(torque)):  # a loop, since a tick may not make arrays
        torque[joint] = state.tau_impedance[joint] + 0.5 * state.tau_human[joint]


def give(rig: Rig) -> float:
    """How far 10 N sideways moves the hand, in cm."""
    rest = rig.sleep(2).hand
    rig.simulation.push({"t": [0, 2], "fx": [0, 0], "fy": [10, 0], "fz": [0, 0]})  # in place of a person
    return 100 * float(rig.sleep(2).hand[1] - rest[1])


if __name__ == "__main__":  # nudgelab also loads this file, to find the law
    out = new_run_folder("own-control-law")
    with Rig(Path(__file__).with_suffix(".toml"), out=out, fast=True) as rig:
        helped = give(rig)
        rig.set_gains(impedance="joint")
        plain = give(rig)
    print(f"10 N moves the hand {helped:.1f} cm with this law, and {plain:.1f} cm with the built-in one.")
