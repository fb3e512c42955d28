"""A simulated person shows the simulated arm a movement, and then teaches it to end higher."""

from nudgelab.bridge import Rig
from nudgelab.policies.movements import Feedback, Movement
from nudgelab.tools.movements import LiveMovements, demonstrate
from nudgelab.tools.movements.figures import draw_preview
from nudgelab.tools.terminal import new_run_folder

out = new_run_folder("teach")
with Rig(out=out, fast=True) as rig:
    rig.simulation.push({"t": [0.5, 2.0], "fx": [0, 0], "fy": [8, 0], "fz": [0, 0]})  # in place of a hand
    live = LiveMovements(rig, Movement.fit([demonstrate(rig)]), save=out / "learner.npz")
    for _ in range(6):
        first, second = (live.play(which).hand[2] for which in ("first", "second"))
        feedback = Feedback(preference="first" if first > second else "second")
        preview = live.learner.preview(feedback)
        live.teach(feedback)
        print(f"They ended at {first:.3f} and {second:.3f} m.")
    draw_preview(preview, live.learner.arm).savefig(out / "preview.png")
print(f"The last round's change is drawn in {out / 'preview.png'}.")
