"""What the tests of studies share."""

import json
import re
from contextlib import closing, contextmanager

import tomlkit

from nudgelab.tools.scaffold import write_study
from nudgelab.tools.study.activities import Activities
from nudgelab.tools.study.file import load_study
from nudgelab.tools.study.runner import Runner
from nudgelab.tools.study.store import Store, study_files
from support import eventually

BRISK = {"ready": 0.0, "reveal": 0.3}


def shortened(folder, name, **changes):
    """That paper's study, with one trial a block."""
    write_study(folder, name)
    path = folder / "study.toml"
    content = (
        tomlkit.parse(path.read_text()).unwrap() | {"trials": 1, "practice": 0, "phases": BRISK} | changes
    )
    path.write_text(tomlkit.dumps(content))
    if (task := folder / "task.toml").exists():
        task.write_text(re.sub(r"duration = .*", "duration = 4.0", task.read_text()))
    return path


@contextmanager
def running(path):
    study = load_study(path)
    with closing(Runner(Activities(study), study_files(path, study), Store(path.parent / "data"))) as runner:
        yield runner


def reply(runner, kind, value):
    screen = eventually(
        lambda: (each := runner.desk.screen)["kind"] == kind and "goal" not in each and each, 60
    )
    runner.desk.answer(screen["id"], value)
    return screen


def entries(folder, name="P001"):
    return list(map(json.loads, (folder / "participants" / name / "journal.jsonl").read_text().splitlines()))
