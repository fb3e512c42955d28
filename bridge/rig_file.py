"""Reading a rig file, with errors that name the place and the way out."""

import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect
from msgspec.structs import replace

from nudgelab.rt_core.arm.catalogue import HOMES
from nudgelab.rt_core.errors import InputError, suggestion
from nudgelab.rt_core.files import read_text
from nudgelab.rt_core.settings import Robot, Settings, check_driver

MAX_RIG_BYTES = 1_000_000
_TOP = "the file"

Content = TypeVar("Content")


def load_rig(path: Path) -> Settings:
    """Paths in the file count from its folder."""
    settings = load_toml(path, Settings)
    try:
        check_driver(settings.robot.driver)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    return _anchored(settings, path.resolve().parent)


def load_toml(path: Path, kind: type[Content]) -> Content:
    try:
        content = tomllib.loads(read_text(path, MAX_RIG_BYTES))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path.name} is not valid TOML: {error}.") from None
    try:
        return convert_section(content, kind, _TOP)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None


def convert_section(content: dict[str, Any], kind: type[Content], name: str) -> Content:
    _check_names(content, inspect.type_info(kind), name)
    try:
        return msgspec.convert(content, kind)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).replace("`", "").partition(" - at $.")
        raise InputError(f"{re.sub(r'^([a-z]+)[.]', _bracketed, place) or name}: {problem}.") from None


def _bracketed(section: re.Match[str]) -> str:
    return f"[{section[1]}] "


def _check_names(content: Any, kind: inspect.Type, place: str) -> None:
    """Find unknown keys and words, for which msgspec would suggest nothing."""
    if isinstance(kind, inspect.LiteralType) and content not in kind.values:
        raise InputError(f'{place} cannot be "{content}". {suggestion(str(content), map(str, kind.values))}')
    if isinstance(kind, inspect.VarTupleType) and isinstance(content, list):
        for item in content:
            _check_names(item, kind.item_type, f"[{place}]")
    if not isinstance(content, dict):
        return
    if isinstance(kind, inspect.UnionType):
        options = {str(option.tag): option for option in kind.types if isinstance(option, inspect.StructType)}
        if len(options) == 1:
            (kind,) = options.values()
        elif options:
            _check_names(content.get("kind", ""), inspect.LiteralType(tuple(options)), f"{place} kind")
            kind = options[content["kind"]]
    if isinstance(kind, inspect.StructType):
        fields = {field.name: field.type for field in kind.fields}
        for key, value in content.items():
            if key in fields:
                _check_names(value, fields[key], f"[{key}]" if place == _TOP else f"{place} {key}")
            elif key != kind.tag_field:
                raise InputError(f'{place} has no key "{key}". {suggestion(key, fields)}')


def beside(folder: Path, plugin: str) -> str:
    source, _, name = plugin.rpartition(":")
    file = folder / (source if source.endswith(".py") else f"{source}.py")
    return f"{file}:{name}" if source.endswith(".py") or (source and file.exists()) else plugin


def anchored_robot(robot: Robot, folder: Path) -> Robot:
    if robot.model.lower() in HOMES:
        robot = replace(robot, model=robot.model.lower())
    elif Path(robot.model).suffix or (folder / robot.model).exists():
        robot = replace(robot, model=str(folder / robot.model))
    return replace(robot, driver=beside(folder, robot.driver))


def _anchored(settings: Settings, folder: Path) -> Settings:
    robot, control, network = anchored_robot(settings.robot, folder), settings.control, settings.network
    if control.law:
        control = replace(control, law=beside(folder, control.law))
    if network.keys:
        network = replace(network, keys=str(folder / network.keys))
    return replace(settings, robot=robot, control=control, network=network)
