"""A file's lines, a block at a time, so that memory does not grow with the file."""

import os
import re
from typing import BinaryIO, Self

from nudgelab.rt_core.errors import InputError

MAX_LINE_BYTES = 1_000_000
BLOCK_BYTES = 1 << 17
SPARE_BYTES = 8  # after a block's last line, since the kernel reads eight at once

_LINE_END = re.compile(rb"\r\n?|\n")


class Lines:
    """`block[at:end]` holds whole lines that are still unread. Whoever reads some there moves `at`."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._descriptor, self.name, self._offset = file.fileno(), name, 0
        self.size = os.fstat(self._descriptor).st_size
        self.block, self.at, self.end, self.block_bytes = b"", 0, 0, BLOCK_BYTES

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        if not self.remain() or not (line_end := _LINE_END.search(self.block, self.at)):
            raise StopIteration
        line, self.at = self.block[self.at : line_end.start()], line_end.end()
        # Escaping keeps two labels apart that differ only in a byte that is not UTF-8.
        return line.decode(errors="backslashreplace").removeprefix("\ufeff") + "\n"

    def remain(self) -> bool:
        if self.at == self.end:
            self._offset, self.at, self.end = self._offset + self.end, 0, 0
            if self._offset < self.size and not (self._fill(self.block_bytes) or self._fill(MAX_LINE_BYTES)):
                raise InputError(
                    f"{self.name} has a line longer than the limit of {MAX_LINE_BYTES / 1e6:.0f} MB. "
                    "A table is text, with a line for each row."
                )
        return self.at < self.end

    def _fill(self, count: int) -> bool:
        wanted = min(count + SPARE_BYTES, self.size - self._offset)
        block = os.pread(self._descriptor, wanted, self._offset)
        if len(block) < wanted:
            raise InputError(f"{self.name} changed while it was being read.")
        if self._offset + wanted == self.size:
            self.block, self.end = block + b"\n" + bytes(SPARE_BYTES), wanted + 1
        else:
            self.block, self.end = (
                block,
                block.rfind(b"\n", 0, count) + 1 or block.rfind(b"\r", 0, count - 1) + 1,
            )
        return self.end > 0
