"""The benchmarks' page: a sheet with a histogram beside each measurement. It needs no other file."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path

import numpy as np

from nudgelab.tools.bench.measure import OURS
from nudgelab.tools.bench.results import BINS_A_DECADE, Key, Results
from nudgelab.tools.bench.sheet import Sheet, duration
from nudgelab.tools.colours import BLUE, GREEN, ORANGE, PINK
from nudgelab.tools.pages import table, write_page
from nudgelab.tools.svg import LINE, Panel, picture

WIDTH, HEIGHT, MARGIN = 300, 34, 24  # pixels
COLOURS = (BLUE, ORANGE, GREEN, PINK)
LEGEND = (
    "Ratio is the peer's median over ours. Growth is our time over that at a tenth of the size. Memory is "
    "the peak of the largest process. Both axes of a histogram are logarithmic, so that one slow call shows."
)


def _histograms(series: Sequence[dict[int, int]]) -> str:
    powers = [each / BINS_A_DECADE for bins in series for each in bins]
    low, high = math.floor(min(powers)), math.floor(max(powers)) + 1
    panel = Panel(MARGIN, 0, WIDTH - 2 * MARGIN, HEIGHT, (low, high), (0, 1))
    marks = range(low, high + 1, 1 + (high - low) // 5)
    parts = [panel.baseline({power: [duration(10.0**power, "g")] for power in marks})]
    for bins, colour in zip(series, COLOURS, strict=False):
        for each, count in bins.items():
            edges, top = (
                np.add(each, [0, 1]) / BINS_A_DECADE,
                math.log1p(count) / math.log1p(max(bins.values())),
            )
            parts.append(panel.band(edges, [0, 0], [top, top], colour, 0.7))
    return picture(WIDTH, HEIGHT + LINE + 3, parts)


def _rows(key: Key, lines: list[list[str]], series: list[dict[int, int]]) -> Iterator[str]:
    span, (_, size, pacing) = f'rowspan="{len(lines)}"', map(escape, key)
    for number, ((who, *cells), colour) in enumerate(zip(lines, itertools.cycle(COLOURS))):
        yield "<tr>" + f"<td {span}>{size}<br><small>{pacing}</small></td>" * (not number)
        yield f'<td><span style="color: {colour}">■</span>&nbsp;{escape(who)}</td>'
        yield "".join(f'<td class="number">{escape(cell)}</td>' for cell in cells)
        if any(series) and not number:
            yield f"<td {span}>{_histograms(series)}</td>"
        yield "</tr>"


def write_bench_page(path: Path, sheet: Sheet, runs: dict[str, Results]) -> None:
    series = defaultdict[Key, list[dict[int, int]]](list)
    for run in runs.values():
        own = {each.key: each.bins for each in run.histograms if each.who == OURS}
        for key in sheet.lines:
            series[key].append(own.get(key, {}))
        for each in run.histograms if len(runs) == 1 else ():
            series[each.key] += [each.bins] * (each.who != OURS)
    setups = [{"run": name} | run.setup for name, run in runs.items()]
    parts = [
        "<h1>nudgelab bench</h1>",
        table(setups),
        *(f"<p>{escape(each)}</p>" for each in (LEGEND, *sheet.notes)),
    ]
    head = "".join(f'<th class="{"number" * bool(at)}">{each}</th>' for at, each in enumerate(sheet.headings))
    for name, keys in itertools.groupby(sheet.lines, lambda key: key[0]):
        parts.append(f'<h2>{escape(name)}</h2><table class="bench"><tr><th></th>{head}<th></th></tr>')
        parts += [part for key in keys for part in _rows(key, sheet.lines[key], series[key])]
        parts.append("</table>")
    write_page(path, "nudgelab bench", parts)
