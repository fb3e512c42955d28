"""Your own trajectory: the arm draws a level circle, a push bends it, and the recording shows how far."""

import numpy as np

from nudgelab.bridge import Rig
from nudgelab.bridge.recording.reader import Recording
from nudgelab.tools.terminal import new_run_folder

HEIGHT = 0.4  # m
t = np.linspace(0, 8, 200)
angle = 2 * np.pi * t / t[-1]
circle = {"t": t, "x": 0.45 - 0.1 * np.cos(angle), "y": 0.1 * np.sin(angle), "z": np.full_like(t, HEIGHT)}
push = {"t": [2, 3], "fx": [0, 0], "fy": [0, 0], "fz": [20, 0]}  # 20 N upwards for a second

out = new_run_folder("own-trajectory")
with Rig(out=out, fast=True) as rig:
    rig.simulation.push(push, with_trajectory=True)  # in place of a person
    rig.follow(circle)  # or a CSV file with those columns; for joint positions, {"t": t, "q": q}
    rig.wait()

ticks = Recording(out).table("plan_t", "hand_z")
rise = ticks["hand_z"][ticks["plan_t"] >= 0] - HEIGHT  # plan_t is NaN on the way to the start
print(f"The push lifted the hand by {100 * rise.max():.1f} cm. It ended {100 * abs(rise[-1]):.1f} cm off.")
print(f"For every tick as a table: nudgelab export {out} --csv circle.csv")
