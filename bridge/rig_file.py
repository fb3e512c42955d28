"""Reading a rig file, and finding the files that it names."""

import os
from pathlib import Path

from msgspec.structs import replace

from nudgelab.bridge.toml_file import load_toml
from nudgelab.rt_core.arm.catalogue import HOMES
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.settings import Robot, Settings, check_driver


def load_rig(path: Path) -> Settings:
    """Paths in the file count from its folder."""
    settings = load_toml(path, Settings)
    try:
        check_driver(settings.robot.driver)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    return _anchored(settings, path.resolve().parent)


def path_from(folder: Path, path: str) -> Path:
    """As a file in `folder` names another."""
    return folder / os.path.expanduser(path)  # noqa: PTH111


def beside(folder: Path, plugin: str) -> str:
    source, _, name = plugin.rpartition(":")
    file = path_from(folder, source if source.endswith(".py") else f"{source}.py")
    return f"{file}:{name}" if source.endswith(".py") or (source and file.exists()) else plugin


def anchored_robot(robot: Robot, folder: Path) -> Robot:
    if robot.model.lower() in HOMES:
        robot = replace(robot, model=robot.model.lower())
    elif Path(robot.model).suffix or path_from(folder, robot.model).exists():
        robot = replace(robot, model=str(path_from(folder, robot.model)))
    return replace(robot, driver=beside(folder, robot.driver))


def _anchored(settings: Settings, folder: Path) -> Settings:
    robot, control, network = anchored_robot(settings.robot, folder), settings.control, settings.network
    if control.law:
        control = replace(control, law=beside(folder, control.law))
    if network.keys:
        network = replace(network, keys=str(path_from(folder, network.keys)))
    return replace(settings, robot=robot, control=control, network=network)
