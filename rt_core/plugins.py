"""Finding a user's own code by its name."""

import importlib
import importlib.util
import runpy
from pathlib import Path
from typing import Any

from nudgelab.rt_core.errors import InputError, suggestion


def load_object(name: str) -> Any:
    """`module:object`, or `path/to/file.py:object`."""
    source, _, attribute = name.rpartition(":")
    if not source:
        raise InputError(f'"{name}" should be written file.py:object or module:object, such as "law.py:law".')
    try:
        names = runpy.run_path(source) if source.endswith(".py") else vars(importlib.import_module(source))
    except InputError:
        raise
    except Exception as error:  # it is the user's code, so it can raise anything
        raise InputError(f"{source} could not be loaded: {type(error).__name__}: {error}") from None
    if attribute not in names:
        known = (each for each, value in names.items() if callable(value) and not each.startswith("_"))
        raise InputError(f'{source} defines no "{attribute}". {suggestion(attribute, known)}')
    return names[attribute]


def source_file(name: str) -> Path:
    source = name.rpartition(":")[0]
    module = None if source.endswith(".py") else importlib.util.find_spec(source)
    return Path(module.origin if module and module.origin else source)
