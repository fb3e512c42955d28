"""Measurements as flat rows and histograms, and the file that keeps them."""

import os
import platform
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from llvmlite.binding import get_host_cpu_name

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.files import read_text
from nudgelab.tools.bench.measure import OURS, Measurement
from nudgelab.tools.figures import SHORTEST_US

FORMAT, FILE_NAME, MOST_BYTES = 1, "bench.json", 10_000_000
PERCENTILES = {"": 50, "_p99": 99, "_p999": 99.9, "_max": 100}
BINS_A_DECADE = 20

Row = dict[str, Any]
Key = tuple[str, str, str]


class Series(msgspec.Struct):
    """Of one contestant in one measurement. Bin n starts at 10 ** (n / BINS_A_DECADE) microseconds."""

    key: Key
    who: str
    bins: dict[int, int]


class Results(msgspec.Struct):
    format: int
    setup: dict[str, str]
    rows: list[Row]
    histograms: list[Series]


class _Needed(msgspec.Struct):
    name: str
    size: str
    pacing: str
    ours_us: float
    ours_p99_us: float
    ours_peak_mb: float | None = None


def key_of(row: Row) -> Key:
    return row["name"], row["size"], row["pacing"]


def _statistics(prefix: str, measurement: Measurement, who: str | None) -> Row:
    times = measurement.ours if who == OURS else measurement.peers.get(who or "")
    row = {
        f"{prefix}{suffix}_us": None if times is None else round(float(np.percentile(times, level)), 3)
        for suffix, level in PERCENTILES.items()
    }
    peak = measurement.peak_mb.get(who or "")
    row[f"{prefix}_peak_mb"] = peak and round(peak, 1)
    return row | ({f"{prefix}_missed": measurement.missed.get(who or "")} if measurement.missed else {})


def _row(measurement: Measurement, peer: str | None) -> Row:
    row: Row = {name: getattr(measurement, name) for name in ("name", "size", "pacing", "interface")}
    row |= _statistics("ours", measurement, OURS) | {"peer": peer} | _statistics("peer", measurement, peer)
    for suffix in ("", "_p99"):
        ours = max(row[f"ours{suffix}_us"], SHORTEST_US)
        row[f"ratio{suffix}"] = round(row[f"peer{suffix}_us"] / ours, 2) if peer else None
    for process, sizes in measurement.memory_mb.items():
        row |= {
            f"{process}_mb": round(max(sizes), 1),
            f"{process}_grown_mb": round(sizes[-1] - sizes[len(sizes) // 2], 1),
        }
    if measurement.stops is not None:
        row["stops"] = ", ".join(measurement.stops)
    return row | {
        "floor": measurement.floor,
        "growth": measurement.growth and round(measurement.growth, 2),
        "headline": bool(measurement.target),
        "target": measurement.target,
    }


def _histogram(times: Array) -> dict[int, int]:
    bins = np.floor(BINS_A_DECADE * np.log10(np.maximum(times, SHORTEST_US))).astype(int)
    return dict(zip(*(each.tolist() for each in np.unique(bins, return_counts=True)), strict=True))


def gather(measurements: list[Measurement]) -> Results:
    setup = {
        "nudgelab": version("nudgelab"),
        "date": time.strftime("%Y-%m-%d %H:%M"),
        "processor": f"{get_host_cpu_name()}, {len(os.sched_getaffinity(0))} CPUs",
        "kernel": platform.release(),
        "Python": platform.python_version(),
        "Numba": version("numba"),
    }
    rows = [_row(each, peer) for each in measurements for peer in each.peers or (None,)]
    histograms = [
        Series((each.name, each.size, each.pacing), who, _histogram(times))
        for each in measurements
        for who, times in ({OURS: each.ours} | each.peers).items()
    ]
    return Results(FORMAT, setup, rows, histograms)


def load_results(path: Path) -> Results:
    """From a run's folder, its file, or what `--json` printed."""
    text = read_text(path / FILE_NAME if path.is_dir() else path, MOST_BYTES)
    try:
        found = msgspec.json.decode(text)
        if isinstance(found, dict) and found.get("format", FORMAT) != FORMAT:
            raise InputError(f"{path} has format {found['format']}, from a newer nudgelab. Upgrade.")
        content = msgspec.convert(found, Results | list[Row], str_keys=True)
        results = content if isinstance(content, Results) else Results(FORMAT, {}, content, [])
        msgspec.convert(results.rows, list[_Needed])
    except msgspec.MsgspecError as error:
        raise InputError(f"{path} holds no results of `nudgelab bench`: {error}.") from None
    return results
