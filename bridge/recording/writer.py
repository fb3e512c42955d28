"""Writing a recording from a thread of its own, so that a slow disk delays nothing else."""

import os
import platform
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import llvmlite.binding
import msgspec
import numpy as np
from mcap.writer import Writer

from nudgelab.bridge.recording import layout
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.compiled.jit import build_hash
from nudgelab.rt_core.controller import Controller
from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.rt_core.machine import Command

FLUSH_PERIOD = 0.1  # s
LONGEST_BACKLOG = 10_000  # waiting writes; past it the disk counts as failed

_OBJECT_SCHEMA = b'{"type": "object", "properties": {"tick": {"type": "integer"}}}'


def build_description() -> dict[str, str]:
    """What must match for a replay to be exact."""
    return {
        **{name: version(name) for name in ("nudgelab", "numba", "numpy", "onnxruntime")},
        "python": platform.python_version(),
        "kernels": build_hash("nudgelab.rt_core"),
        "cpu": llvmlite.binding.get_host_cpu_name(),
    }


class Recorder:
    def __init__(self, path: Path, controller: Controller) -> None:
        try:
            self._file = path.open("xb")
        except FileExistsError:
            raise InputError(f"{path.parent} already holds a recording. Choose another folder.") from None
        self.failure = ""
        self._period_ns, self._start_ns = controller.period * 1e9, time.time_ns()
        self._places, self._tick_place = list(controller.columns.values()), controller.columns["tick"]
        self._policies: set[str] = set()
        self._writer = Writer(self._file, chunk_size=4 * 2**20)
        try:
            self._write_head(controller)
        except OSError as error:
            with suppress(OSError):
                self._file.close()
            path.unlink()
            raise RunError(
                f"{path} cannot be written: {error}. Make room, or choose another folder."
            ) from None
        self._jobs: queue.Queue[tuple[Callable[[], None], Callable[[], None] | None] | None] = queue.Queue()
        self._thread = threading.Thread(target=self._work, name="recorder", daemon=True)
        self._thread.start()

    def ticks(self, rows: Array) -> None:
        self._enqueue(partial(self._write_ticks, rows))

    def command(self, tick: int, command: Command) -> None:
        stored = layout.StoredCommand(
            tick,
            command.kind.name.lower(),
            int(command.option),
            command.values.tobytes(),
            command.payload.tobytes(),
        )
        self._enqueue(partial(self._write_json, self._commands, tick, stored))

    def event(self, event: dict[str, Any]) -> None:
        self._enqueue(partial(self._write_json, self._events, event["tick"], event))

    def readings(self, readings: dict[str, Any]) -> None:
        self._enqueue(partial(self._write_json, self._readings, readings["tick"], readings))

    def policy(self, sha256: str, onnx: bytes) -> None:
        if sha256 not in self._policies:
            self._policies.add(sha256)
            now = time.time_ns()
            self._enqueue(
                partial(self._writer.add_attachment, now, now, f"{sha256}.onnx", "application/onnx", onnx)
            )

    def flush(self, then: Callable[[], None] | None = None) -> None:
        """Put all so far into the file. `then` is called after that, also if it has failed."""
        self._enqueue(self._writer.flush, then)

    def catch_up(self) -> None:
        self._jobs.join()

    def close(self) -> None:
        self._enqueue(self._finish)
        self._jobs.put(None)
        self._thread.join()
        with suppress(OSError):  # a failed write is already in `failure`
            self._file.close()

    def _write_head(self, controller: Controller) -> None:
        self._writer.start()
        self._writer.add_metadata(
            layout.METADATA_NAME,
            {
                "format": str(layout.FORMAT),
                "rig": msgspec.json.encode(controller.settings).decode(),
                "driver": msgspec.json.encode(controller.traits).decode(),
                "urdf": controller.envelope.arm.urdf,
                "build": msgspec.json.encode(build_description()).decode(),
                "columns": ",".join(controller.columns),
            },
        )
        fields = "".join(f"float64 {name}\n" for name in controller.columns).encode()
        self._ticks = self._channel(layout.TICKS, "cdr", "nudgelab/msg/Tick", "ros2msg", fields)
        self._commands = self._channel(
            layout.COMMANDS, "json", "nudgelab.Command", "jsonschema", _OBJECT_SCHEMA
        )
        self._events = self._channel(layout.EVENTS, "json", "nudgelab.Event", "jsonschema", _OBJECT_SCHEMA)
        self._readings = self._channel(
            layout.READINGS, "json", "nudgelab.Readings", "jsonschema", _OBJECT_SCHEMA
        )
        self._writer.flush()

    def _channel(self, topic: str, encoding: str, name: str, schema_encoding: str, schema: bytes) -> int:
        return self._writer.register_channel(
            topic, encoding, self._writer.register_schema(name, schema_encoding, schema)
        )

    def _enqueue(self, job: Callable[[], None], then: Callable[[], None] | None = None) -> None:
        if self._jobs.qsize() <= LONGEST_BACKLOG:
            self._jobs.put((job, then))
            return
        self.failure = self.failure or "the disk does not keep up"
        if then:
            then()

    def _work(self) -> None:
        flushed, broken = time.monotonic(), False
        while (entry := self._jobs.get()) is not None:
            job, then = entry
            try:
                if not broken:
                    job()
                    if time.monotonic() - flushed >= FLUSH_PERIOD:
                        flushed = time.monotonic()
                        self._writer.flush()
            except OSError as error:
                self.failure, broken = str(error), True
            if then:
                then()
            self._jobs.task_done()

    def _write_ticks(self, rows: Array) -> None:
        stamps = self._start_ns + (rows[:, self._tick_place] * self._period_ns).astype(np.int64)
        for stamp, row in zip(stamps.tolist(), rows.take(self._places, axis=1), strict=True):
            self._writer.add_message(self._ticks, stamp, layout.CDR_HEADER + row.tobytes(), stamp)

    def _write_json(self, channel: int, tick: int, content: object) -> None:
        stamp = self._start_ns + int(tick * self._period_ns)
        self._writer.add_message(channel, stamp, msgspec.json.encode(content), stamp)

    def _finish(self) -> None:
        self._writer.finish()
        self._file.flush()
        os.fsync(self._file.fileno())
