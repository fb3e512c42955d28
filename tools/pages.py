"""Pages that need no other file, as the report and the benchmarks write them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path

from nudgelab.rt_core.files import replacing

HEADINGS = {"low": "95% from", "high": "to", "size_of": "effect size", "size": ""}


def _text(name: str, value: object) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if name == "p" and value < 0.001:
        return "< 0.001"
    return "" if math.isnan(value) else f"{value:.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def table(rows: Sequence[Mapping[str, object]], *left_out: str) -> str:
    names = [name for name in dict.fromkeys(name for row in rows for name in row) if name not in left_out]
    head = "".join(f"<th>{escape(HEADINGS.get(name, name.replace('_', ' ')))}</th>" for name in names)
    body = (
        "".join(f'<td dir="auto">{escape(_text(name, row.get(name)))}</td>' for name in names) for row in rows
    )
    return f"<table><tr>{head}</tr>{''.join(f'<tr>{row}</tr>' for row in body)}</table>" * bool(rows)


def write_page(path: Path, title: str, parts: Iterable[str]) -> None:
    head = f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>'
    with replacing(path) as file:
        file.write(
            f"{head}<style>{Path(__file__).with_suffix('.css').read_text()}</style>{''.join(parts)}</html>".encode()
        )
