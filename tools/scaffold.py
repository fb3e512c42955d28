"""`nudgelab init`."""

import shlex
import shutil
from pathlib import Path

from nudgelab.rt_core.errors import InputError

TEMPLATES = Path(__file__).parent / "templates"
EXAMPLES = Path(__file__).parents[1] / "examples"
_STUDIES = TEMPLATES / "studies"
_BESIDE = {
    "limit": {"rig.toml": _STUDIES / "sound-rig.toml"},
    "corrections": {"rig.toml": TEMPLATES / "rig.toml", "task.toml": TEMPLATES / "task.toml"},
    "preferences": {"rig.toml": TEMPLATES / "elbow.toml", "elbow.urdf": TEMPLATES / "elbow.urdf"},
    "movements": {"rig.toml": _STUDIES / "golf-rig.toml"},
}


def _copy(folder: Path, sources: dict[str, Path]) -> None:
    if present := [name for name in sources if (folder / name).exists()]:
        more = f" and {len(present) - 1} more of these files" if present[1:] else ""
        raise InputError(
            f"{folder} already has {present[0]}{more}. Choose another folder; nothing was changed."
        )
    for name, source in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)


def _try(*words: object) -> str:
    return f"Try: {shlex.join(map(str, words))}"


def write_examples(folder: Path) -> str:
    files = {"study.toml": _STUDIES / "corrections.toml"}
    files |= {path.name: path for path in sorted(TEMPLATES.glob("*.*"))}
    files |= {f"examples/{path.name}": path for path in sorted(EXAMPLES.glob("[0-9]*"))}
    _copy(folder, files)
    return f"""Wrote to {folder}:
  examples/                    short numbered scripts, which run on simulated parts
  rig.toml, trajectory.csv     a simulated arm with two lights, and a path for it
  devices.toml                 a rig with one of each device, on an emulated Arduino
  study.toml, task*.toml       a study of learning from pushes, and tasks for that method
  ankle.*, elbow.*             simulated exoskeletons
  mujoco_driver.py, knee.urdf  drivers to copy for your own robot
{_try("python", folder / "examples" / "01_first_run.py")}"""


def write_study(folder: Path, name: str, rig: str | None = None) -> str:
    files = {"study.toml": _STUDIES / f"{name}.toml", **_BESIDE.get(name, {})}
    if rig:
        files["rig.toml"] = _STUDIES / rig
    _copy(folder, files)
    rehearse = _try(
        "nudgelab", "study", folder / "study.toml", "--rehearse", 4, "--out", folder / "rehearsal"
    )
    return f"Wrote {', '.join(files)} to {folder}. {rehearse}"
