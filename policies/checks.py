"""The checks of what every learner and experiment is given: names and a seed."""

from collections.abc import Collection

import numpy as np

from nudgelab.rt_core.errors import InputError, suggestion


def known_name(name: str, known: Collection[str], what: str) -> str:
    if not (isinstance(name, str) and name in known):
        raise InputError(f'There is no {what} "{name}". {suggestion(str(name), known)}')
    return name


def checked_seed(seed: int) -> int:
    if not (isinstance(seed, int | np.integer) and seed >= 0):
        raise InputError(f"The seed must be a whole number that is not negative, not {seed!r}.")
    return int(seed)
