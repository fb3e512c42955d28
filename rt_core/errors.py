"""The errors that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input, refused before it changed anything."""


class RunError(RuntimeError):
    """A run or a check that could not be completed."""


class StoppedError(RunError):
    """The arm went to its safe state. `cause` names why."""

    def __init__(self, cause: str, explanation: str) -> None:
        super().__init__(f"The arm stopped and is in its safe state ({cause}). {explanation}")
        self.cause = cause


def suggestion(word: str, known: Iterable[str]) -> str:
    """The sentence that follows an unknown name: the nearest known one, or all of them."""
    names = list(known)
    nearest = get_close_matches(word.lower(), names, n=1)
    return f'Did you mean "{nearest[0]}"?' if nearest else f"Known: {', '.join(names)}."
