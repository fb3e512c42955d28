"""`nudgelab report`: the tables, and one page that needs no other file."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from typing import Any

from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.files import replacing
from nudgelab.tools.report.analysis import FEWEST, Measure, correlations, measures_of, reliabilities, tests_of
from nudgelab.tools.report.figures import draw_measure
from nudgelab.tools.report.results import Results, Row, load_results, write_table
from nudgelab.tools.report.statistics import interval
from nudgelab.tools.terminal import progress_bar

METHOD = (
    "The participant is the unit: trials are averaged first, and practice is left out. Dots are "
    "participants, and bars are 95% bootstrap intervals of the mean; bands over trials are standard errors. "
    "Tests are two-sided. Holm's correction covers one factor's pairs, and nothing corrects for the number "
    "of measures."
)


def _text(name: str, value: Any) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    return (
        ""
        if math.isnan(value)
        else "< 0.001"
        if name == "p" and value < 0.001
        else f"{value:.0f}"
        if abs(value) >= 1000
        else f"{value:.3g}"
    )


def _warning(text: str) -> str:
    return f'<p class="warning">{escape(text)}</p>'


def _table(rows: Sequence[Row], *left_out: str) -> str:
    names = [name for name in dict.fromkeys(name for row in rows for name in row) if name not in left_out]
    head = "".join(f"<th>{escape(name.replace('_', ' '))}</th>" for name in names)
    body = (
        "".join(f'<td dir="auto">{escape(_text(name, row.get(name)))}</td>' for name in names) for row in rows
    )
    return f"<table><tr>{head}</tr>{''.join(f'<tr>{row}</tr>' for row in body)}</table>" * bool(rows)


def _summary(results: Results, measure: Measure) -> Iterator[Row]:
    for group in results.study.crossed(between=True):
        for cell, values in zip(
            measure.cells, measure.values[[each == group for each in measure.groups]].T, strict=True
        ):
            if count := len(values):
                spread = {"sd": float(values.std(ddof=1)) if count > 1 else math.nan} | dict(
                    zip(("low", "high"), interval([values]), strict=True)
                )
                yield (
                    {"measure": measure.name, "unit": measure.unit}
                    | group
                    | cell
                    | {"n": count, "mean": float(values.mean())}
                    | spread
                )


def _opening(results: Results, simulated: bool) -> Iterator[str]:
    study, counts = results.study, Counter(row["status"] for row in results.participants)
    yield f"<h1>{escape(study.title)}</h1>"
    if simulated:
        yield _warning("Simulated. This is a rehearsal, and says nothing about real people.")
    elif any(row.get("robot") == "simulated" for row in results.trials):
        yield _warning("The arm was simulated in some or all trials.")
    design = "; ".join(
        f"{each.name} ({'between' if each.between else 'within'}): {', '.join(each.levels)}"
        for each in study.factors
    )
    people = ", ".join(
        f"{count} {status}" for status, count in (counts + Counter(erased=len(results.erased))).items()
    )
    yield f"<p>Participants: {people or 'none'}, of {study.participants} planned.</p>"
    yield f"<p>Factors: {escape(design) or 'none'}.</p><p>{escape(METHOD)}</p>"
    if results.changes:
        yield _warning("The study was changed after it had begun.") + f"<pre>{escape(results.changes)}</pre>"
    yield "<h2>Missing and voided data</h2>"
    if unfinished := [row for row in results.participants if row["status"] != "complete"]:
        yield "<p>These participants are in the tables of trials and answers, but in no test.</p>"
        yield _table(unfinished, "simulated")
    yield _table(results.voided, "simulated") or "<p>No trial or questionnaire was voided or skipped.</p>"


def write_report(folder: Path, out: Path | None) -> None:
    results, page = load_results(folder), out or folder / "report.html"
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError("--out names the page, such as report.html. The tables go into the study's folder.")
    simulated, measures = any(row["simulated"] for row in results.participants), measures_of(results)
    parts, means, tests = list(_opening(results, simulated)), [], []
    with progress_bar("Reporting", len(measures)) as report:
        for done, measure in enumerate(measures, 1):
            means += (summary := list(_summary(results, measure)))
            tests += (found := tests_of(results.study, measure))
            parts.append(f"<h2>{escape(measure.name.replace('_', ' '))}</h2>")
            if measure.missing:
                parts.append(
                    _warning(
                        f"Left out, lacking a condition of the last design: {', '.join(measure.missing)}."
                    )
                )
            parts += [
                draw_measure(results.study, measure, simulated=simulated) if measure.people else "",
                _table(summary, "measure", "unit"),
            ]
            parts.append(
                _table(found, "measure", "n")
                or f"<p>No test: it takes {FEWEST} participants, and values that vary.</p>"
            )
            report(done)
    alphas, related = reliabilities(results), correlations(measures)
    said = [row for row in results.responses if isinstance(row["response"], str) and row["response"]]
    for title, rows in (
        ("Reliability of the scales", alphas),
        ("Correlations", related),
        ("Answers in words", said),
    ):
        parts.append(f"<h2>{title}</h2>{_table(rows, 'simulated', 'item', 'block')}" * bool(rows))
    tables = {
        name: getattr(results, name) for name in ("participants", "trials", "responses", "scores", "voided")
    }
    for name, rows in (
        tables | {"means": means, "tests": tests, "reliability": alphas, "correlations": related}
    ).items():
        units = results.units if name in ("trials", "voided") else {}
        write_table(
            folder / "tables" / f"{name}.csv", [row | {"simulated": simulated} for row in rows], units
        )
    title = escape("Simulated: " * simulated + results.study.title)
    head = f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>'
    with replacing(page) as file:
        file.write(
            f"{head}<style>{Path(__file__).with_suffix('.css').read_text()}</style>{''.join(parts)}</html>".encode()
        )
    print(
        f"Wrote {page}, and the tables to {folder / 'tables'}."
        + " The participants are simulated." * simulated
    )
