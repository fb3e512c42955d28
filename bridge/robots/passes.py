"""The stored proof that a real robot has been through `nudgelab doctor --first-run`."""

import hashlib
import os
import re
import sys
import sysconfig
import time
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from nudgelab.rt_core.arm.catalogue import urdf_text
from nudgelab.rt_core.files import replacing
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


def own_imports(driver: str, modules: Iterable[str]) -> list[str]:
    """The files of those modules, but for nudgelab, Python's own and other installed packages."""
    package = driver.rpartition(":")[0].partition(".")[0]
    installed = re.compile(rf"/(site|dist)-packages/|^{re.escape(sysconfig.get_path('stdlib'))}/")
    files = {name: getattr(sys.modules[name], "__dict__", {}).get("__file__") for name in modules}
    return sorted(
        {
            os.path.abspath(file)  # noqa: PTH100 - much faster than Path.resolve, and a robot may be waiting
            for name, file in files.items()
            if isinstance(file, str)
            and (top := name.partition(".")[0]) != "nudgelab"
            and (top == package or not installed.search(file))
        }
    )


def digests(files: Iterable[str]) -> dict[str, str]:
    return {
        file: hashlib.sha256(Path(file).read_bytes()).hexdigest() if Path(file).is_file() else ""
        for file in files
    }


def has_pass(settings: Settings, imports: Iterable[str] = ()) -> bool:
    """`imports` are the files that the driver has imported now, all of which the first run must have seen."""
    if not (path := pass_path(settings)).is_file():
        return False
    seen: dict[str, str] = msgspec.json.decode(path.read_bytes()).get("imports", {})
    return digests([*seen, *imports]) == seen


def store_pass(settings: Settings, findings: dict[str, str], imports: Iterable[str] = ()) -> Path:
    content = {"format": FORMAT, "nudgelab": version("nudgelab"), "date": time.strftime("%Y-%m-%d")}
    details = {"imports": digests(imports), "findings": findings}
    with replacing(path := pass_path(settings)) as file:
        file.write(msgspec.json.format(msgspec.json.encode(content | _subject(settings) | details)))
    return path
