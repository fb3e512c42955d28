"""`nudgelab bench`."""

import importlib
import json
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec
from rich import box
from rich.table import Table

from nudgelab.bridge.progress import compile_progress
from nudgelab.rt_core.errors import InputError, RunError, suggestion
from nudgelab.rt_core.files import replacing
from nudgelab.tools.bench import BENCHMARKS
from nudgelab.tools.bench.measure import Measurement
from nudgelab.tools.bench.page import write_bench_page
from nudgelab.tools.bench.results import FILE_NAME, Results, gather, key_of, load_results
from nudgelab.tools.bench.sheet import Sheet, one_run, side_by_side
from nudgelab.tools.terminal import console, new_run_folder

SHORTEST, LONGEST, LONGEST_SOAK = 0.1, 600.0, 86_400.0  # s
PAGE_NAME, THIS_RUN = "bench.html", "this run"


def run_benchmarks(
    names: Sequence[str], seconds: float, out: Path | None, compare: Sequence[Path], *, as_json: bool
) -> None:
    _check(names, seconds, compare)
    out = out or (None if as_json else new_run_folder("bench"))
    runs, failures = {str(path): load_results(path) for path in compare}, list[str]()
    if out:
        if (
            out.resolve() in [(path if path.is_dir() else path.parent).resolve() for path in compare]
            and (out / FILE_NAME).exists()
        ):
            raise InputError(
                f"--out would replace the results in {out} that are compared. Choose another folder."
            )
        out.mkdir(parents=True, exist_ok=True)
    if len(runs) < 2:
        before = {row["name"] for each in runs.values() for row in each.rows}
        chosen = names or [name for name in BENCHMARKS if name in before or not before]
        runs[THIS_RUN] = gather(
            [each for name in chosen for each in _measure(name, seconds, failures, asked=bool(names))]
        )
        if out:
            with replacing(out / FILE_NAME) as file:
                file.write(msgspec.json.encode(runs[THIS_RUN]))
    sheet = side_by_side(runs) if compare else one_run(runs[THIS_RUN])
    if as_json:
        print(json.dumps(_compared_rows(*runs.values()) if compare else runs[THIS_RUN].rows, indent=1))
    else:
        _print_sheet(sheet)
    if out:
        write_bench_page(out / PAGE_NAME, sheet, runs)
        print(f"Page with histograms: {out / PAGE_NAME}", file=sys.stderr if as_json else sys.stdout)
    if failures:
        raise RunError("\n".join(failures))


def _check(names: Sequence[str], seconds: float, compare: Sequence[Path]) -> None:
    if unknown := [name for name in names if name not in BENCHMARKS]:
        raise InputError(f'There is no benchmark "{unknown[0]}". {suggestion(unknown[0], BENCHMARKS)}')
    if not SHORTEST <= seconds <= (LONGEST_SOAK if set(names) == {"soak"} else LONGEST):
        raise InputError(
            f"--seconds must be from {SHORTEST} to {LONGEST:.0f}, or to {LONGEST_SOAK:,.0f} for soak alone."
        )
    if not len(set(compare)) == len(compare) <= (1 if names else 2):
        raise InputError(
            "--compare takes one earlier run to set beside this one, or two others and no benchmark."
        )


def _measure(name: str, seconds: float, failures: list[str], *, asked: bool) -> list[Measurement]:
    """One that fails must not cost the results of the others."""
    print(f"Measuring {name}...", file=sys.stderr, flush=True)
    module = importlib.import_module(f"{__package__}.{BENCHMARKS[name]}")
    try:
        with compile_progress(f"the {name} benchmark"):
            return list(getattr(module, name.replace("-", "_"))(seconds))
    except (InputError, RunError, OSError) as error:
        if asked or not isinstance(error, InputError):  # which says what is not installed
            failures.append(f"{name} failed: {error}")
        print(f"Left out {name}: {error}", file=sys.stderr)
        return []


def _compared_rows(first: Results, second: Results) -> list[dict[str, object]]:
    earlier = {key_of(row): row["ours_us"] for row in first.rows}
    later = {key_of(row): row["ours_us"] for row in second.rows}
    return [
        dict(zip(("name", "size", "pacing"), key, strict=True))
        | {"first_us": earlier[key], "second_us": later[key]}
        for key in earlier
        if key in later
    ]


def _print_sheet(sheet: Sheet) -> None:
    table = Table("benchmark", sheet.headings[0], box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in sheet.headings[1:]:
        table.add_column(heading, justify="right", no_wrap=True)
    for (name, size, pacing), lines in sheet.lines.items():
        for number, line in enumerate(lines):
            table.add_row(f"{name}: {size}, {pacing}" * (not number), *line)
    screen = console()
    screen.width = screen.width if screen.is_terminal else 200
    screen.print(table, *sheet.notes, sep="\n")
