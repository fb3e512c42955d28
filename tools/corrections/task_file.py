"""Reading a task file."""

from pathlib import Path

from msgspec.structs import replace

from nudgelab.bridge.rig_file import anchored_robot, beside
from nudgelab.bridge.toml_file import load_toml
from nudgelab.policies.corrections.task import Own, Task


def load_task(path: str | Path) -> Task:
    """Paths in the file count from its folder."""
    task, folder = load_toml(Path(path), Task), Path(path).resolve().parent
    features = tuple(
        replace(feature, function=beside(folder, feature.function)) if isinstance(feature, Own) else feature
        for feature in task.features
    )
    return replace(task, features=features, robot=anchored_robot(task.robot, folder))
