"""Array types, and the sizes that preallocated state is built for."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Singles = NDArray[np.float32]
Integers = NDArray[np.int64]

LANES = 16
MAX_JOINTS = LANES
MAX_SIGNALS = LANES
MAX_STATE = 32
MAX_HIDDEN = 32
MAX_OUTPUTS = 32


def numbered(stem: str, count: int) -> list[str]:
    """The names of a vector's columns in a table: q1, q2 and so on."""
    return [f"{stem}{index + 1}" for index in range(count)]
