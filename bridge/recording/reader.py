"""Reading a recording, also one whose run was killed."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from nudgelab.bridge.recording import layout
from nudgelab.bridge.recording.chunks import Contents, Unpacked
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError, suggestion


class Recording:
    """`columns` names the values of each tick; `rig`, `driver`, `urdf` and `build` say what made them."""

    def __init__(self, folder: str | Path) -> None:
        self.path = Path(folder) / layout.FILE_NAME if Path(folder).is_dir() else Path(folder)
        if not self.path.is_file():
            raise InputError(f"{folder} holds no recording.")
        self._contents = Contents(self.path)
        first = self._contents.opening()
        if first is None or first.name != layout.METADATA_NAME:
            raise InputError(f"{self.path} is not a nudgelab recording.")
        if first.metadata["format"] != str(layout.FORMAT):
            raise InputError(
                f"{self.path} has format {first.metadata['format']}, from a newer nudgelab. Upgrade."
            )
        self.rig: dict[str, Any] = json.loads(first.metadata["rig"])
        self.driver: dict[str, Any] = json.loads(first.metadata.get("driver", "{}"))
        self.build: dict[str, str] = json.loads(first.metadata["build"])
        self.urdf, self.columns = first.metadata["urdf"], first.metadata["columns"].split(",")

    @property
    def complete(self) -> bool:
        """Whether the file was closed properly."""
        return self._contents.is_complete()

    def blocks(self) -> Iterator[Array]:
        """The ticks in order, as arrays of (rows, columns) of a few megabytes."""
        (ticks,), chunks = self._contents.holding(layout.TICKS)
        return self._contents.unpacked(chunks, lambda batch: self._rows(batch, ticks))

    def table(self, *names: str, every: int = 1) -> dict[str, Array]:
        """Whole columns by name; by default, all. With `every`, only the ticks that it divides."""
        if unknown := [name for name in names if name not in self.columns]:
            raise InputError(
                f'{self.path} has no column "{unknown[0]}". {suggestion(unknown[0], self.columns)}'
            )
        places, tick = [self.columns.index(name) for name in names], self.columns.index("tick")
        (ticks,), chunks = self._contents.holding(layout.TICKS)

        def chosen(batch: list[Unpacked]) -> Array:
            rows = self._rows(batch, ticks)
            rows = rows[rows[:, tick] % every == 0] if every > 1 else rows
            return rows.take(places, axis=1) if names else rows

        names_given = names or self.columns
        # Only the pages that are filled take memory.
        values, count = np.empty((sum(len(chunk.offsets[ticks]) for chunk in chunks), len(names_given))), 0
        for rows in self._contents.unpacked(chunks, chosen):
            values[count : count + len(rows)], count = rows, count + len(rows)
        return dict(zip(names_given, values[:count].T, strict=True))

    def events(self) -> list[dict[str, Any]]:
        return sorted(self.messages(layout.EVENTS), key=lambda event: event["tick"])

    def readings(self) -> list[dict[str, Any]]:
        """What the boards reported, a hundred times a second each."""
        return sorted(self.messages(layout.READINGS), key=lambda readings: readings["tick"])

    def messages(self, topic: str) -> Iterator[dict[str, Any]]:
        """Events or readings, one at a time, as they were written."""
        (channel,), chunks = self._contents.holding(topic)
        for messages in self._contents.unpacked(
            chunks,
            lambda batch: [msgspec.json.decode(each) for chunk in batch for each in chunk.messages(channel)],
        ):
            yield from messages

    def policy(self, sha256: str) -> bytes:
        for attachment in self._contents.attachments():
            if attachment.name == f"{sha256}.onnx":
                return attachment.data
        raise InputError(f"{self.path} holds no policy {sha256}.")

    def history(self) -> Iterator[layout.StoredCommand | Array]:
        """Commands and blocks of ticks as they were written: each command before the ticks it affects."""
        (ticks, commands), chunks = self._contents.holding(layout.TICKS, layout.COMMANDS)

        def items(batch: list[Unpacked]) -> list[layout.StoredCommand | Array]:
            stored = (each for chunk in batch for each in chunk.messages(commands))
            decoded = [msgspec.json.decode(each, type=layout.StoredCommand) for each in stored]
            return [*decoded, self._rows(batch, ticks)]

        for each in self._contents.unpacked(chunks, items):
            yield from each

    def _rows(self, batch: list[Unpacked], ticks: int) -> Array:
        parts = [chunk.rows(ticks, len(layout.CDR_HEADER), len(self.columns)) for chunk in batch]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
