"""What a teacher says after a round of two movements, and the paper's rules for marks that conflict."""

from dataclasses import dataclass

import numpy as np

from nudgelab.policies.movements.demonstrations import Demonstration
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError, suggestion

SIDES = {"neither": (False, False), "first": (True, False), "second": (False, True), "both": (True, True)}
LIKED, MARKED = 100.0, 150.0  # the paper's rewards; their negatives are for not liked and for a correction
EXPLORATION = (0.25, 0.5, 1.0, 1.5, 2.0)  # times the usual spread; the paper does not give its five levels
SLOWEST, FASTEST = 0.25, 2.0


@dataclass(frozen=True)
class Feedback:
    """`preference`, `guidance` and `correction` are "first", "second", "both" or "neither"."""

    preference: str = "neither"
    guidance: str = "neither"
    correction: str = "neither"
    save: str = "neither"
    """The one to keep as the fallback."""
    load: bool = False
    """Go back to the fallback. Without one, this does nothing."""
    exploration: int | None = None
    """From 1 to 5. It stays until it is set again, as does the speed."""
    speed: float | None = None
    demonstration: Demonstration | None = None

    def __post_init__(self) -> None:
        for name in ("preference", "guidance", "correction", "save"):
            known = [side for side in SIDES if (name, side) != ("save", "both")]
            if getattr(self, name) not in known:
                raise InputError(
                    f'{name} cannot be "{getattr(self, name)}". {suggestion(str(getattr(self, name)), known)}'
                )
        if self.exploration not in (None, 1, 2, 3, 4, 5):
            raise InputError(f"exploration is a level from 1 to 5, not {self.exploration!r}.")
        if self.speed is not None and not (
            isinstance(self.speed, int | float) and SLOWEST <= self.speed <= FASTEST
        ):
            raise InputError(
                f"speed is from {SLOWEST:g} to {FASTEST:g} times the movement's own, not {self.speed!r}."
            )

    def given(self) -> dict[str, object]:
        """For a log. Of a demonstration, only whether there was one."""
        return vars(self) | {"demonstration": self.demonstration is not None}

    def rewards(self) -> Array:
        """Saving a movement makes it guidance, and guidance removes a correction."""
        guided = np.logical_or(SIDES[self.guidance], SIDES[self.save])
        return np.select(
            [guided, np.array(SIDES[self.correction]), np.array(SIDES[self.preference])],
            [MARKED, -MARKED, LIKED],
            -LIKED,
        )


def side_of(marks: object) -> str:
    """The word for a pair of truth values."""
    return next(side for side, pair in SIDES.items() if np.array_equal(pair, marks))  # type: ignore[arg-type]
