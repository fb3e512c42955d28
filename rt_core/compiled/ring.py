"""Lock-free rings with one writer and one reader. Item k lives in slot k modulo the capacity."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from nudgelab.rt_core.arrays import Integers
from nudgelab.rt_core.compiled.jit import kernel
from nudgelab.rt_core.compiled.memory import acquire, release

Counter = Annotated[Integers, np.int64, 8]
"""A count shared between threads, alone on its cache line."""


@kernel
def count(counter: Integers) -> int:
    return acquire(counter)


@kernel
def advance(counter: Integers) -> None:
    """Hand over one slot. Only the counter's one owner may call this."""
    release(counter, counter[0] + 1)


class RingReader:
    """Reads a ring whose writer never waits: what was overwritten unread is counted in `lost`."""

    def __init__(self, slots: NDArray[Any], written: Integers) -> None:
        self._layout = slots.dtype
        self._slots = slots.view(np.uint8).reshape(len(slots), -1)
        self._written = written
        self._next = 0
        self.lost = 0

    def drain(self) -> NDArray[Any]:
        """A copy of every item that is new and still whole."""
        end = count(self._written)
        items = self._copy(max(self._next, end - len(self._slots)), end)
        self.lost += end - self._next - len(items)
        self._next = end
        return items

    def since(self, start: int) -> NDArray[Any]:
        end = count(self._written)
        return self._copy(min(max(start, end - len(self._slots), 0), end), end)

    def newest(self) -> NDArray[Any]:
        """The last item written, as an array of one; empty before the first."""
        end = count(self._written)
        return self._copy(max(end - 1, 0), end)

    def _copy(self, start: int, end: int) -> NDArray[Any]:
        items = self._slots.take(np.arange(start, end) % len(self._slots), axis=0)
        # The writer may have come round during the copy, and may be inside one more slot.
        oldest_whole = count(self._written) + 1 - len(self._slots)
        return items[max(oldest_whole - start, 0) :].view(self._layout)[:, 0]
