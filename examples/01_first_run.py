"""The main job: the arm follows a path, while a policy signals a hidden goal through two lights."""

from nudgelab.bridge import Rig
from nudgelab.tools.terminal import new_run_folder

GOAL = [0.5, 0.2]  # x and y in metres. The person is not told.
PATH = {"t": [0.0, 3.0], "x": [0.35, 0.5], "y": [-0.2, 0.2], "z": [0.5, 0.4]}

out = new_run_folder("first-run")
# With no rig file it is a simulated Panda. For your own, in real time: Rig("rig.toml", out=out).
with Rig(out=out, fast=True) as rig:
    rig.set_policy("lights", hidden=GOAL)  # a ready policy, or the path of an ONNX file
    rig.follow(PATH)
    while (state := rig.wait(timeout=1.0)).busy:
        print(f"{state.t:4.1f} s: the hand is at {state.hand.round(2)}, signalling {state.signal.round(2)}")

print(f"It arrived at {state.hand.round(2)}, signalling {state.signal.round(2)}. The recording is in {out}.")
