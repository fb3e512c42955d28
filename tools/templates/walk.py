"""A simulated person walks with the simulated ankle, and answers after each trial."""

import time
from pathlib import Path

from nudgelab.bridge import Rig
from nudgelab.tools.preferences import LivePreferences

HERE, STRIDE = Path(__file__).parent, 1.1


def liking(felt: dict[str, float]) -> float:
    return -abs(felt["peak_torque"] - 14 * felt["speed"]) / 8 - abs(felt["peak_time"] - 50) / 8


out = Path("runs", time.strftime("walk-%Y%m%d-%H%M%S"))
with (
    Rig(HERE / "ankle.toml", out=out, fast=True) as rig,
    LivePreferences(rig, save=out / "model.npz") as live,
):
    rig.simulation.wear([0.5], frequency=1 / STRIDE)
    before = None
    for speed in [1.0] * 10 + [1.5] * 10:
        rig.assistance.set_context(speed=speed)
        action = live.trial()
        while not live.has_felt(cycles=2):
            rig.assistance.heel_strike()  # on a real rig, from a foot switch
            rig.sleep(STRIDE).raise_if_stopped()
        now = liking(action | {"speed": speed})
        verdict = (
            None
            if before is None
            else "same"
            if abs(now - before) < 0.1
            else "better"
            if now > before
            else "worse"
        )
        print(live.answer(verdict), verdict)
        before = now
    best = live.model.best({"speed": 1.25})
    print(f"Best at a speed never tried: {best}, give or take {best.spread}")
