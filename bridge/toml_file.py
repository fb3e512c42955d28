"""The one loader of rig, task and study files, with errors that name the place and the way out."""

import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from nudgelab.rt_core.errors import InputError, suggestion
from nudgelab.rt_core.files import read_text
from nudgelab.rt_core.settings import NAME_PATTERN

MAX_TOML_BYTES = 1_000_000
_TOP = "the file"
_DEEP_KEY = re.compile(
    r"""^[ \t\[]*+(?:["']?[\w-]++["']?\.){100}""", re.MULTILINE
)  # tomllib's work grows with its square
_NOT_UTF8 = "\N{REPLACEMENT CHARACTER}"
_SLIPS = {
    "[\0\ufffd]": "Save it as UTF-8.",
    "[\xa0\u202f\u200b\u3000]": "It holds a special space, as copied from a page. Type the line again.",
    "[\u2018\u2019\u201c\u201d\u201e]": 'Use straight quotes: "text".',
    r'"[^"]*\\': "Write a path with /, or a backslash twice.",
    r"=\s*[-+]?\d+,\d|[=,\[]\s*-?\.\d": "Write numbers as 0.5 or 1000.",
    r"=\s*(True|False|TRUE|FALSE|yes|no)\b": "Write true or false.",
    r"=\s*[-+]?[\d.]+\s*[A-Za-z%°]": "Leave out the unit; units are SI.",
    r"=\s*[A-Za-z/.~]": "Text needs quotes.",
    r"^\s*\w+\s*:": "Write key = value.",
}
_PLAIN_WORDS = {
    f"str matching regex {NAME_PATTERN!r}": "a name in lower-case letters and digits, such as left_2",
    "Object missing required field": "it needs the key",
    "Expected array, got object": "Expected a list; write its heading in double brackets",
    "Expected object, got array": "Expected one table; write its heading in single brackets",
    "got str": "got text in quotes",
    " | null": "",
}

Content = TypeVar("Content")


def load_toml(path: Path, kind: type[Content]) -> Content:
    try:
        return convert_section(_parsed(read_text(path, MAX_TOML_BYTES), path.name), kind, _TOP)
    except _ContentError as error:
        raise InputError(f"{path.name}: {error}") from None


def convert_section(content: dict[str, Any], kind: type[Content], name: str) -> Content:
    schema = inspect.type_info(kind)
    _check_names(content, schema, name, schema)
    try:
        return msgspec.convert(content, kind)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).replace("`", "").partition(" - at ")
        for technical, plain in _PLAIN_WORDS.items():
            problem = problem.replace(technical, plain)
        raise _ContentError(f"{_as_written(place) or name}: {problem}.") from None


class _ContentError(InputError):
    """Its message does not name the file yet."""


def _parsed(text: str, name: str) -> dict[str, Any]:
    try:
        if _DEEP_KEY.search(text):
            raise RecursionError
        content = tomllib.loads(text)
        garbled = _NOT_UTF8 in str(content)
    except RecursionError:
        raise InputError(f"{name} nests its tables or lists too deeply.") from None
    except ValueError as error:
        raise InputError(f"{name} is not valid TOML: {error}.{_advice(text, str(error))}") from None
    if garbled:
        line = text.count("\n", 0, text.index(_NOT_UTF8)) + 1 if _NOT_UTF8 in text else 1
        raise InputError(f"{name}, line {line}: its letters are in another encoding. Save it as UTF-8.")
    return content


def _advice(text: str, problem: str) -> str:
    found = re.search(r"at line (\d+)", problem)
    line = text.rstrip("\n").split("\n")[: int(found[1]) if found else None][-1][:200]
    if "overwrite" in problem or "twice" in problem:
        return " Each key and [heading] may stand only once."
    return next((f" {advice}" for slip, advice in _SLIPS.items() if re.search(slip, line)), "")


def _as_written(place: str) -> str:
    """From msgspec's $.outputs[0].range[1], counting from one."""
    place = re.sub(r"\[(\d+)]", lambda index: f" number {int(index[1]) + 1}", place.rpartition("$")[2][1:])
    place = re.sub(r"^(\w+)( number \d+)(?=\.|$)", r"[[\1]]\2" if "." in place else r"\1\2", place)
    return re.sub(r"^(\w+)\.", r"[\1] ", place.removesuffix("[...]")).replace(".", " ")


def _structs(kind: inspect.Type) -> list[inspect.StructType]:
    """Those that a table of this kind may be."""
    if isinstance(kind, inspect.UnionType):
        return [struct for option in kind.types for struct in _structs(option)]
    return [kind] if isinstance(kind, inspect.StructType) else []


def _check_names(content: Any, kind: inspect.Type, place: str, schema: inspect.Type) -> None:
    """Find unknown keys and words, for which msgspec would suggest nothing."""
    if isinstance(kind, inspect.LiteralType) and content not in kind.values:
        word = str(content)[:80]
        raise _ContentError(f'{place} cannot be "{word}". {suggestion(word, map(str, kind.values))}')
    if isinstance(kind, inspect.VarTupleType) and isinstance(content, list):
        for item in content:
            _check_names(item, kind.item_type, f"[{place}]" if place.endswith("]") else place, schema)
    if not isinstance(content, dict) or not (structs := _structs(kind)):
        return
    if len(structs) > 1:
        kinds = tuple(str(struct.tag) for struct in structs)
        if "kind" not in content:
            raise _ContentError(f'{place} needs the key "kind", which is one of {", ".join(kinds)}.')
        _check_names(content["kind"], inspect.LiteralType(kinds), f"{place} kind", schema)
        structs = [structs[kinds.index(content["kind"])]]
    fields = _fields(structs[0])
    for key, value in content.items():
        if key in fields:
            inner = (
                f"{place} {key}" if place != _TOP else f"[{key}]" if isinstance(value, dict | list) else key
            )
            _check_names(value, fields[key], inner, schema)
        elif key != structs[0].tag_field:
            way_out = _other_home(key, schema) or suggestion(key[:80], fields)
            raise _ContentError(f'{place} has no key "{key[:80]}". {way_out}')


def _other_home(key: str, schema: inspect.Type) -> str:
    """A key that is added at the end of a file falls under its last heading."""
    top = _fields(schema)
    if key in top and not _structs(top[key]):
        return "It belongs at the top, above every heading."
    homes = [f"[{name}]" for name, kind in top.items() if key in _fields(kind)]
    return f"It belongs under {' or '.join(homes)}." if homes else ""


def _fields(kind: inspect.Type) -> dict[str, inspect.Type]:
    return {field.name: field.type for struct in _structs(kind) for field in struct.fields}
