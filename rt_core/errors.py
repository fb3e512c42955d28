"""The errors that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input, refused before it changed anything."""


class RunError(RuntimeError):
    """A run or a check that could not be completed."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """The sentence that follows an unknown name: the nearest known one, or all of them."""
    names = list(known)
    nearest = get_close_matches(word.lower(), names, n=1)
    return f'Did you mean "{nearest[0]}"?' if nearest else f"Known: {', '.join(names)}."
