"""Runs the trials of trials.toml on the rig of rig.toml."""

import time
import tomllib
from pathlib import Path

from nudgelab.bridge import Rig
from nudgelab.policies.limit import train_limit

here = Path(__file__).parent
plan = tomllib.loads((here / "trials.toml").read_text())
policy = train_limit().onnx
out = here / "runs" / time.strftime("%Y%m%d-%H%M%S")

with Rig(here / "rig.toml", out=out) as rig:
    for trial in plan["trials"]:
        rig.set_policy(policy, hidden=trial["goal"])
        rig.follow(here / plan["trajectory"], deformation=trial["deformation"])
        state = rig.wait()
        print(
            f"Goal {trial['goal']}: the hand ended at {state.hand.round(3)}, showing {state.signal.round(2)}."
        )
print(f"Recorded in {out}.")
