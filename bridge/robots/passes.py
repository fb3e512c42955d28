"""The stored proof that a real robot has been through `nudgelab doctor --first-run`."""

import hashlib
import os
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from nudgelab.rt_core.arm.catalogue import urdf_text
from nudgelab.rt_core.plugins import source_file
from nudgelab.rt_core.settings import DRIVERS, Settings

FORMAT = 1


def _subject(settings: Settings) -> dict[str, Any]:
    """Everything that could turn a sign or a scale. A built-in model is known by name, across upgrades."""
    robot = settings.robot
    subject = {
        name: getattr(robot, name) for name in ("driver", "address", "hand", "invert_force", "options")
    }
    model = urdf_text(robot.model) if Path(robot.model).is_file() else robot.model
    source = b"" if robot.driver in DRIVERS else source_file(robot.driver).read_bytes()
    return subject | {
        "rate": settings.loop.rate,
        "files": hashlib.sha256(model.encode() + source).hexdigest(),
    }


def pass_path(settings: Settings) -> Path:
    home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    digest = hashlib.sha256(msgspec.json.encode(_subject(settings), order="sorted")).hexdigest()
    return home / "nudgelab" / "first-runs" / f"{digest[:16]}.json"


def has_pass(settings: Settings) -> bool:
    return pass_path(settings).is_file()


def store_pass(settings: Settings, findings: dict[str, str]) -> Path:
    path = pass_path(settings)
    path.parent.mkdir(parents=True, exist_ok=True)
    content = {"format": FORMAT, "nudgelab": version("nudgelab"), "date": time.strftime("%Y-%m-%d")}
    path.write_bytes(
        msgspec.json.format(msgspec.json.encode(content | _subject(settings) | {"findings": findings}))
    )
    return path
