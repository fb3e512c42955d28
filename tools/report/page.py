"""`nudgelab report`: the tables, and one page that needs no other file."""

import math
from collections import Counter
from collections.abc import Iterator
from html import escape
from pathlib import Path

from nudgelab.rt_core.errors import InputError
from nudgelab.tools.pages import table, write_page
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


def _warning(text: str) -> str:
    return f'<p class="warning">{escape(text)}</p>'


def _title(measure: Measure) -> str:
    return escape(measure.name.replace("_", " "))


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
        yield table(unfinished, "simulated")
    yield table(results.voided, "simulated") or "<p>No trial or questionnaire was voided or skipped.</p>"


def write_report(folder: Path, out: Path | None) -> None:
    results, page = load_results(folder), out or folder / "report.html"
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError("--out names the page, such as report.html. The tables go into the study's folder.")
    simulated, measures = any(row["simulated"] for row in results.participants), measures_of(results)
    links = (f'<a href="#m{number}">{_title(each)}</a>' for number, each in enumerate(measures, 1))
    parts, means, tests = (
        [*_opening(results, simulated), f"<h2>Measures</h2><p>{' · '.join(links)}</p>"],
        [],
        [],
    )
    with progress_bar("Reporting", len(measures)) as report:
        for done, measure in enumerate(measures, 1):
            means += (summary := list(_summary(results, measure)))
            tests += (found := tests_of(results.study, measure))
            parts.append(f'<h2 id="m{done}">{_title(measure)}</h2>')
            if measure.missing:
                parts.append(
                    _warning(
                        f"Left out, lacking a condition of the last design: {', '.join(measure.missing)}."
                    )
                )
            parts += [
                draw_measure(results.study, measure, simulated=simulated) if measure.people else "",
                table(summary, "measure", "unit"),
            ]
            parts.append(
                table(found, "measure", "n")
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
        parts.append(f"<h2>{title}</h2>{table(rows, 'simulated', 'item', 'block')}" * bool(rows))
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
    write_page(page, "Simulated: " * simulated + results.study.title, parts)
    print(
        f"Wrote {page}, and the tables to {folder / 'tables'}."
        + " The participants are simulated." * simulated
    )
