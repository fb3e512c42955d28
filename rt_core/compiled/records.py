"""Preallocated state with named fields, shared between Python and kernels.

A record is one block of memory. Kernels take it by pointer, with no reference counting.
"""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Self, cast, get_args, get_origin, get_type_hints

import numpy as np

from nudgelab.rt_core.arrays import LANES, Array

Vector = Annotated[Array, np.float64, LANES]
"""One value per joint, or a twist or wrench (linear part first), padded with zeros."""
Matrix = Annotated[Array, np.float64, (LANES, LANES)]
HandRows = Annotated[Array, np.float64, (6, LANES)]
Point = Annotated[Array, np.float64, 3]

Cell = Sequence
"""An array of one record. Python hands that to a kernel 25 times faster than the record itself."""

_CACHE_LINE = 64


def _field_type(annotation: Any) -> np.dtype[Any]:
    if get_origin(annotation) is Annotated:
        _, element, shape = get_args(annotation)
        return np.dtype((_field_type(element), shape))
    plain: np.dtype[Any] = annotation.layout if issubclass(annotation, Record) else np.dtype(annotation)
    return plain


def aligned_zeros(shape: int | tuple[int, int], layout: Any = np.float64) -> Any:
    """Zeros that start on a cache line, with their pages already touched."""
    size = int(np.prod(shape)) * np.dtype(layout).itemsize
    memory = np.full(size + _CACHE_LINE, 0, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(layout).reshape(shape)


class Record:
    """Subclass with annotated fields; `cell()[0]` is zeroed memory with those attributes."""

    layout: ClassVar[np.dtype[Any]]

    def __init_subclass__(cls) -> None:
        hints = get_type_hints(cls, include_extras=True)
        fields = {name: _field_type(hint) for name, hint in hints.items() if name != "layout"}
        if hidden := [name for name in fields if hasattr(np.record, name)]:
            raise TypeError(f"{cls.__name__}: NumPy's own attributes would hide the fields {hidden}")
        # Whole cache lines come first, so that no vector load straddles two of them.
        ordered = sorted(fields.items(), key=lambda field: field[1].itemsize % _CACHE_LINE != 0)
        packed = np.dtype(ordered, align=True)
        padding = np.dtype((np.uint8, -packed.itemsize % _CACHE_LINE))
        cls.layout = np.dtype(
            (
                np.record,
                np.dtype(ordered + [("padding", padding)], align=True) if padding.itemsize else packed,
            )
        )

    @classmethod
    def cell(cls) -> "Cell[Self]":
        return cast("Cell[Self]", aligned_zeros(1, cls.layout))


def as_floats(cell: Cell[Record]) -> Array:
    """A record that holds only floats, as one vector."""
    return np.asarray(cell).view(np.float64)
