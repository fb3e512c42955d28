"""Preferences across contexts: a simulated person walks with a simulated ankle, and compares each trial."""

from nudgelab.bridge import Rig
from nudgelab.tools.preferences import LivePreferences
from nudgelab.tools.scaffold import TEMPLATES
from nudgelab.tools.terminal import new_run_folder

RIG = TEMPLATES / "ankle.toml"  # `nudgelab init` writes a copy that you can change
STRIDE = 1.1  # s


def liking(felt: dict[str, float]) -> float:
    return -abs(felt["peak_torque"] - 14 * felt["speed"]) / 8 - abs(felt["peak_time"] - 50) / 8


def verdict(gain: float) -> str:
    return "same" if abs(gain) < 0.1 else "better" if gain > 0 else "worse"


out = new_run_folder("exoskeleton")
with Rig(RIG, out=out, fast=True) as rig, LivePreferences(rig, save=out / "model.npz") as live:
    rig.simulation.wear([0.5], frequency=1 / STRIDE)
    before = None
    for speed in [1.0] * 10 + [1.5] * 10:
        rig.assistance.set_context(speed=speed)
        action = live.trial()
        while not live.has_felt(cycles=2):
            rig.assistance.heel_strike()  # on a real rig, from a foot switch
            rig.sleep(STRIDE).raise_if_stopped()
        now = liking(action | {"speed": speed})
        comparison = None if before is None else verdict(now - before)
        print(live.answer(comparison), comparison or "")
        before = now
    best = live.model.best({"speed": 1.25})
torque, spread = best["peak_torque"], best.spread["peak_torque"]
print(f"At 1.25 m/s, which was never tried, the best peak is {torque:.0f} N m, give or take {spread:.0f}.")
