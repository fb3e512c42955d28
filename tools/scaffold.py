"""`nudgelab init`."""

import shutil
from pathlib import Path

from nudgelab.rt_core.errors import InputError

_FILES = (
    "rig.toml",
    "devices.toml",
    "study.toml",
    "example.py",
    "law.py",
    "trajectory.csv",
    "mujoco_driver.py",
    "knee.urdf",
    "task.toml",
    "task-2017.toml",
    "ankle.toml",
    "ankle.urdf",
    "elbow.toml",
    "elbow.urdf",
    "walk.py",
    "teach.py",
)


def write_examples(folder: Path) -> None:
    if present := [name for name in _FILES if (folder / name).exists()]:
        raise InputError(
            f"{folder} already has {', '.join(present)}. Choose another folder; nothing was changed."
        )
    folder.mkdir(parents=True, exist_ok=True)
    for name in _FILES:
        shutil.copyfile(Path(__file__).parent / "templates" / name, folder / name)
    print(f"Wrote {', '.join(_FILES)} to {folder}. Try: python {folder / 'example.py'}")
