"""What the terminal's table and the page both show: lines of text, for one run or for two side by side."""

from collections import defaultdict
from typing import NamedTuple

from nudgelab.tools.bench.measure import OURS
from nudgelab.tools.bench.results import PERCENTILES, Key, Results, Row, key_of
from nudgelab.tools.figures import SHORTEST_US


class Sheet(NamedTuple):
    headings: list[str]
    lines: dict[Key, list[list[str]]]
    """Each measurement has a line for each contestant."""
    notes: list[str]


def duration(microseconds: float, form: str = "") -> str:
    value, unit = next(
        (microseconds / size, unit)
        for size, unit in ((1e6, "s"), (1e3, "ms"), (1, "µs"))
        if microseconds >= size or size == 1
    )
    return f"{value:{form or ('.0f' if value >= 100 else '.1f' if value >= 10 else '.2f')}} {unit}"


def _factor(value: float | None) -> str:
    return "" if value is None else f"{value:,.{2 if value < 2 else 1 if value < 100 else 0}f}"


def _megabytes(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f} MB"


def _line(row: Row, prefix: str, who: str) -> list[str]:
    missed = f", {row[f'{prefix}_missed']:.3%} missed" if f"{prefix}_missed" in row else ""
    times = [duration(row[f"{prefix}{suffix}_us"]) for suffix in PERCENTILES]
    return [who + missed, *times, _megabytes(row[f"{prefix}_peak_mb"])]


def one_run(results: Results) -> Sheet:
    lines, notes = defaultdict[Key, list[list[str]]](list), []
    for row in results.rows:
        if not (own := lines[key_of(row)]):
            own.append([*_line(row, "ours", OURS), _factor(row["growth"]), "", row["target"]])
        if row["peer"]:
            own.append(
                [*_line(row, "peer", row["peer"] + " (floor)" * row["floor"]), "", _factor(row["ratio"]), ""]
            )
        elif row["target"].endswith("times"):
            notes.append(f"No peer of {row['name']} ran at {row['size']}. `make peers` installs them.")
        if "stops" in row:
            notes.append(f"Stops in the soak: {row['stops'] or 'none'}.")
        processes = (name.removesuffix("_grown_mb") for name in row if name.endswith("_grown_mb"))
        notes += [
            f"In the soak, the {name} process reached {_megabytes(row[f'{name}_mb'])}, and changed by "
            f"{row[f'{name}_grown_mb']:+.1f} MB over the second half."
            for name in processes
        ]
    headings = ["who", "p50", "p99", "p99.9", "max", "memory", "growth", "ratio", "target"]
    return Sheet(headings, lines, list(dict.fromkeys(notes)))


def side_by_side(runs: dict[str, Results]) -> Sheet:
    """Our own figures in the measurements that both runs have."""
    (first_name, first), (second_name, second) = (
        (name, {key_of(row): row for row in each.rows}) for name, each in runs.items()
    )
    lines = {
        key: [
            [
                name,
                duration(row["ours_us"]),
                duration(row["ours_p99_us"]),
                _megabytes(row.get("ours_peak_mb")),
                factor,
            ]
            for name, row, factor in (
                (first_name, first[key], ""),
                (
                    second_name,
                    second[key],
                    _factor(
                        max(first[key]["ours_us"], SHORTEST_US) / max(second[key]["ours_us"], SHORTEST_US)
                    ),
                ),
            )
        ]
        for key in first
        if key in second
    }
    notes = [
        f"{count} measurements are only in {name}."
        for name, rows in ((first_name, first), (second_name, second))
        if (count := len(rows) - len(lines))
    ]
    return Sheet(["run", "p50", "p99", "memory", "times as fast"], lines, notes)
