"""Where an MCAP file's messages are, by its indexes, and their chunks unpacked on all cores."""

import io
import os
import struct
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

import numpy as np
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Attachment, Channel, Chunk, Metadata
from mcap.stream_reader import get_chunk_data_stream
from mcap.writer import MCAP0_MAGIC
from numpy.typing import NDArray
from zstandard import ZstdError

from nudgelab.rt_core.errors import InputError

Result = TypeVar("Result")
Offsets = NDArray[np.uint32]

RECORD_HEAD = struct.Struct("<BQ")  # opcode and length
MESSAGE_HEAD = np.dtype([("opcode", "u1"), ("length", "<u8"), ("channel", "<u2"), ("times", "V20")])
BATCH_BYTES = 2**21  # of the file, for one task
THREADS = min(len(os.sched_getaffinity(0)), 4)


class Place(NamedTuple):
    """Of a record's content in the file."""

    start: int
    length: int


class Packed(NamedTuple):
    place: Place
    offsets: dict[int, Offsets]
    """By channel: where each of its messages starts, once unpacked."""


class Unpacked(NamedTuple):
    content: bytes
    offsets: dict[int, Offsets]

    def rows(self, channel: int, skip: int, floats: int) -> NDArray[np.float64]:
        """Of messages that each hold that many floats after `skip` bytes."""
        if (offsets := self.offsets.get(channel)) is None:
            return np.empty((0, floats))
        first = MESSAGE_HEAD.itemsize + skip
        heads = self._everywhere(MESSAGE_HEAD)[offsets]
        wrong = (heads["opcode"] != Opcode.MESSAGE) | (heads["channel"] != channel)
        if (wrong | (heads["length"] != first + 8 * floats - RECORD_HEAD.size)).any():
            raise ValueError("an index points at no tick")
        return self._everywhere(np.dtype(("<f8", floats)), first)[offsets]

    def messages(self, channel: int) -> Iterator[bytes]:
        for offset in self.offsets[channel].tolist() if channel in self.offsets else ():
            end = offset + RECORD_HEAD.size + RECORD_HEAD.unpack_from(self.content, offset)[1]
            yield self.content[offset + MESSAGE_HEAD.itemsize : end]

    def _everywhere(self, kind: np.dtype[Any], skip: int = 0) -> NDArray[Any]:
        """An item that starts at each byte, so that one indexing gathers many."""
        return np.ndarray(len(self.content) - skip - kind.itemsize + 1, kind, self.content, skip, (1,))


def _parsed(kind: Any, content: bytes) -> Any:
    return kind.read(ReadDataStream(io.BytesIO(content)))


def _record(file: BinaryIO, kind: Any, place: Place) -> Any:
    return _parsed(kind, os.pread(file.fileno(), place.length, place.start))


def _unpack(file: BinaryIO, place: Place) -> bytes:
    stream, size = get_chunk_data_stream(_record(file, Chunk, place), validate_crc=True)
    return stream.read(size)


class Contents:
    """It needs no summary at the file's end, so it also reads one that is cut short or still growing."""

    def __init__(self, path: Path) -> None:
        self._path, self._settled = path, len(MCAP0_MAGIC)
        self._chunks: list[Packed] = []
        self._attachments: set[Place] = set()
        self._channels: dict[str, int] = {}
        self._complete = False

    def opening(self) -> Metadata | None:
        """The metadata that comes before all else."""
        with self._opened() as file:
            if file.read(len(MCAP0_MAGIC)) != MCAP0_MAGIC:
                raise InputError(f"{self._path} is not an MCAP file.")
            for opcode, place in _places(file, len(MCAP0_MAGIC)):
                if opcode != Opcode.HEADER:
                    return _record(file, Metadata, place) if opcode == Opcode.METADATA else None
        return None

    def is_complete(self) -> bool:
        self._survey()
        return self._complete

    def attachments(self) -> Iterator[Attachment]:
        self._survey()
        with self._opened() as file:
            yield from (_record(file, Attachment, place) for place in sorted(self._attachments))

    def holding(self, *topics: str) -> tuple[list[int], list[Packed]]:
        """Those topics' channels, and the chunks with any of their messages."""
        self._survey()
        channels = [self._channels.get(topic, -1) for topic in topics]
        return channels, [chunk for chunk in self._chunks if not chunk.offsets.keys().isdisjoint(channels)]

    def unpacked(self, chunks: Sequence[Packed], use: Callable[[list[Unpacked]], Result]) -> Iterator[Result]:
        """`use` gets a few megabytes at a time, in other threads. Its results come in order."""
        with self._opened() as file, ThreadPoolExecutor(THREADS) as threads:

            def work(batch: list[Packed]) -> Result:
                return use([Unpacked(_unpack(file, chunk.place), chunk.offsets) for chunk in batch])

            ahead: deque[Future[Result]] = deque()
            for batch in _batches(chunks):
                ahead.append(threads.submit(work, batch))
                if len(ahead) > THREADS:
                    yield ahead.popleft().result()
            yield from (each.result() for each in ahead)

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        try:
            with self._path.open("rb") as file:
                yield file
        except InputError:
            raise
        except (McapError, ZstdError, ValueError, IndexError, OverflowError, struct.error) as error:
            raise InputError(f"{self._path} is damaged: {error}") from None

    def _survey(self) -> None:
        """Note what has been written since the last time."""
        if self._complete:
            return
        if self._chunks and self._chunks[-1].place.start > self._settled:
            self._chunks.pop()
        with self._opened() as file:
            last: Packed | None = None
            for opcode, place in _places(file, self._settled):
                if opcode == Opcode.MESSAGE_INDEX and last:
                    index = file.read(place.length)
                    offsets = np.frombuffer(index, "<u8", offset=6)[1::2]  # each follows its time
                    last.offsets[int.from_bytes(index[:2], "little")] = np.sort(offsets.astype(np.uint32))
                    continue
                if last:
                    known = last.offsets and all(each in self._channels.values() for each in last.offsets)
                    self._chunks.append(last if known else self._walk(file, last.place))
                self._settled = place.start - RECORD_HEAD.size
                last = Packed(place, {}) if opcode == Opcode.CHUNK else None
                if opcode == Opcode.ATTACHMENT:
                    self._attachments.add(place)
                elif opcode == Opcode.DATA_END:
                    self._complete = True
                    return
            if last:  # some of its indexes may be missing
                self._chunks.append(self._walk(file, last.place))

    def _walk(self, file: BinaryIO, place: Place) -> Packed:
        """Record by record, for a chunk that declares channels or has no indexes."""
        content, at, found = _unpack(file, place), 0, defaultdict(list)
        while at < len(content):
            opcode, length = RECORD_HEAD.unpack_from(content, at)
            start = at + RECORD_HEAD.size
            if opcode == Opcode.MESSAGE:
                found[int.from_bytes(content[start : start + 2], "little")].append(at)
            elif opcode == Opcode.CHANNEL:
                channel = _parsed(Channel, content[start : start + length])
                self._channels[channel.topic] = channel.id
            at = start + length
        return Packed(place, {channel: np.array(each, np.uint32) for channel, each in found.items()})


def _places(file: BinaryIO, at: int) -> Iterator[tuple[int, Place]]:
    """Up to the last whole record, with the file at the start of each one's content."""
    size = os.fstat(file.fileno()).st_size
    while (start := at + RECORD_HEAD.size) <= size:
        file.seek(at)
        opcode, length = RECORD_HEAD.unpack(file.read(RECORD_HEAD.size))
        if (at := start + length) <= size:
            yield opcode, Place(start, length)


def _batches(chunks: Sequence[Packed]) -> Iterator[list[Packed]]:
    batch, size = [], 0
    for chunk in chunks:
        batch.append(chunk)
        if (size := size + chunk.place.length) >= BATCH_BYTES or chunk is chunks[-1]:
            yield batch
            batch, size = [], 0
