"""Reading a recording, also one whose run was killed."""

import io
import json
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Attachment, Channel, Chunk, Message, Metadata
from mcap.stream_reader import CRCValidationError, breakup_chunk, get_chunk_data_stream
from mcap.writer import MCAP0_MAGIC
from zstandard import ZstdError

from nudgelab.bridge.recording import layout
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError, suggestion

_RECORD_HEAD = struct.Struct("<BQ")
_READ: dict[int, Any] = {Opcode.METADATA: Metadata, Opcode.CHUNK: Chunk, Opcode.ATTACHMENT: Attachment}


class Recording:
    """`columns` names the values of each tick; `rig`, `driver`, `urdf` and `build` say what made them."""

    def __init__(self, folder: str | Path) -> None:
        self.path = Path(folder) / layout.FILE_NAME if Path(folder).is_dir() else Path(folder)
        if not self.path.is_file():
            raise InputError(f"{folder} holds no recording.")
        self._events: list[dict[str, Any]] = []
        self.complete = False
        """Whether the file was closed properly; known once it has been read through."""
        first = next(self._records(), None)
        if not isinstance(first, Metadata) or first.name != layout.METADATA_NAME:
            raise InputError(f"{self.path} is not a nudgelab recording.")
        if first.metadata["format"] != str(layout.FORMAT):
            raise InputError(
                f"{self.path} has format {first.metadata['format']}, from a newer nudgelab. Upgrade."
            )
        self.rig: dict[str, Any] = json.loads(first.metadata["rig"])
        self.driver: dict[str, Any] = json.loads(first.metadata.get("driver", "{}"))
        self.build: dict[str, str] = json.loads(first.metadata["build"])
        self.urdf, self.columns = first.metadata["urdf"], first.metadata["columns"].split(",")
        # An MCAP message record, so that a chunk of nothing but ticks is read in one go.
        self._tick_record = np.dtype(
            [("opcode", "u1"), ("length", "<u8"), ("channel", "<u2"), ("times_and_cdr", "V24")]
            + [("values", "<f8", len(self.columns))]
        )

    def blocks(self) -> Iterator[Array]:
        """The ticks in order, as arrays of (rows, columns) of a few megabytes."""
        return (content for topic, content in self._contents() if topic == layout.TICKS)

    def table(self, *names: str, every: int = 1) -> dict[str, Array]:
        """Whole columns by name; by default, all. With `every`, only the ticks that it divides."""
        names = names or tuple(self.columns)
        if unknown := [name for name in names if name not in self.columns]:
            raise InputError(
                f'{self.path} has no column "{unknown[0]}". {suggestion(unknown[0], self.columns)}'
            )
        places = [self.columns.index(name) for name in names]
        tick = self.columns.index("tick")
        blocks = (block[block[:, tick] % every == 0] if every > 1 else block for block in self.blocks())
        values = np.concatenate([np.empty((0, len(names))), *(block[:, places] for block in blocks)])
        return dict(zip(names, values.T, strict=True))

    def events(self) -> list[dict[str, Any]]:
        if not self._events:
            events = self._in_order(layout.EVENTS)
            self._events = events if self.complete else []
            return events
        return self._events

    def policy(self, sha256: str) -> bytes:
        for record in self._records():
            if isinstance(record, Attachment) and record.name == f"{sha256}.onnx":
                return record.data
        raise InputError(f"{self.path} holds no policy {sha256}.")

    def readings(self) -> list[dict[str, Any]]:
        """What the boards reported, a hundred times a second each."""
        return self._in_order(layout.READINGS)

    def _in_order(self, wanted: str) -> list[dict[str, Any]]:
        messages = [json.loads(content) for topic, content in self._contents() if topic == wanted]
        return sorted(messages, key=lambda message: message["tick"])

    def history(self) -> Iterator[layout.StoredCommand | Array]:
        """Commands and blocks of ticks as they were written: each command before the ticks it affects."""
        for topic, content in self._contents():
            if topic in (layout.TICKS, layout.COMMANDS):
                yield (
                    content
                    if topic == layout.TICKS
                    else msgspec.json.decode(content, type=layout.StoredCommand)
                )

    def _records(self) -> Iterator[Metadata | Chunk | Attachment]:
        """Up to the last whole record. The indexes are skipped: parsing them takes longer than the data."""
        with self.path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if file.read(len(MCAP0_MAGIC)) != MCAP0_MAGIC:
                raise InputError(f"{self.path} is not an MCAP file.")
            while file.tell() + _RECORD_HEAD.size <= size:
                opcode, length = _RECORD_HEAD.unpack(file.read(_RECORD_HEAD.size))
                end, self.complete = file.tell() + length, opcode == Opcode.FOOTER
                if end > size:
                    return
                if kind := _READ.get(opcode):
                    try:
                        record = kind.read(ReadDataStream(io.BytesIO(file.read(length))))
                    except (McapError, ValueError, OverflowError, struct.error) as error:
                        raise InputError(f"{self.path} is damaged: {error}") from None
                    yield record
                file.seek(end)

    def _contents(self) -> Iterator[tuple[str, Any]]:
        topics: dict[int, str] = {}
        for record in self._records():
            if isinstance(record, Chunk):
                try:
                    yield from self._chunk_contents(record, topics)
                except (CRCValidationError, ZstdError) as error:
                    raise InputError(f"{self.path} is damaged: {error}") from None

    def _chunk_contents(self, chunk: Chunk, topics: dict[int, str]) -> Iterator[tuple[str, Any]]:
        if chunk.uncompressed_size % self._tick_record.itemsize == 0:
            stream, size = get_chunk_data_stream(chunk, validate_crc=True)
            records = np.frombuffer(stream.read(size), self._tick_record)
            channels = np.unique(records["channel"]).tolist()
            if (records["opcode"] == Opcode.MESSAGE).all() and [topics.get(id_) for id_ in channels] == [
                layout.TICKS
            ]:
                yield layout.TICKS, np.array(records["values"])
                return
        ticks = []
        for record in breakup_chunk(chunk, validate_crc=True):
            if isinstance(record, Channel):
                topics[record.id] = record.topic
            elif isinstance(record, Message) and topics[record.channel_id] == layout.TICKS:
                ticks.append(record.data[len(layout.CDR_HEADER) :])
            elif isinstance(record, Message):
                yield topics[record.channel_id], record.data
        if ticks:
            yield layout.TICKS, np.frombuffer(b"".join(ticks), "<f8").reshape(len(ticks), -1)
