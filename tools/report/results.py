"""A study's journals as tidy rows."""

import csv
import io
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.files import replacing
from nudgelab.tools.study.file import Study
from nudgelab.tools.study.questionnaires import Questionnaire, scored_items
from nudgelab.tools.study.store import Entry, Journal, Store

Row = dict[str, Any]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass
class Results:
    """Each row has the participant, whether they are simulated, and its level of each factor."""

    study: Study
    changes: str
    erased: list[str]
    units: dict[str, str] = field(default_factory=dict)
    participants: list[Row] = field(default_factory=list)
    trials: list[Row] = field(default_factory=list)
    responses: list[Row] = field(default_factory=list)
    scores: list[Row] = field(default_factory=list)
    voided: list[Row] = field(default_factory=list)
    other_design: set[str] = field(default_factory=set)
    """Participants of a version with other factors than the last."""
    items: dict[str, list[list[float]]] = field(default_factory=dict)
    """For each scale, its items' values whenever it was answered."""


def load_results(folder: Path) -> Results:
    store = Store(folder)
    if not (versions := store.versions()):
        raise InputError(f"{folder} holds no study. Give the --out folder of `nudgelab study`.")
    studies = [store.study(number + 1) for number in range(len(versions))]
    changes = "\n\n".join(
        f"Version {number}:\n{each['changes']}" for number, each in enumerate(versions, 1) if each["changes"]
    )
    results = Results(studies[-1], changes, store.erased())
    for journal in store.journals():
        _add(results, journal, studies[journal.enrolment["version"] - 1])
    return results


def _add(results: Results, journal: Journal, study: Study) -> None:
    enrolment, last = journal.enrolment, journal.entries[-1]
    who = {"participant": journal.name, "simulated": enrolment["simulated"]}
    results.participants.append(
        who
        | {"status": journal.status, "reason": last.get("reason", "") * (last["entry"] == "ended")}
        | {"slot": enrolment["slot"] + 1, "version": enrolment["version"]}
    )

    for entry in (each for each in journal.entries if each["entry"] == "changed"):
        results.changes += f"\n\nDuring the visit of {journal.name}:\n{entry['changes']}"
    if study.factors != results.study.factors:
        results.other_design.add(journal.name)

    def where(entry: Entry) -> Row:
        return {**who, **entry["condition"], "block": entry["block"]}

    for entry in (
        each
        for each in journal.entries
        if each["entry"] in ("voided", "redone", "skipped") and each["kind"] != "instructions"
    ):
        place = {
            "step": entry["text"] if entry["kind"] == "questionnaire" else entry["kind"],
            "trial": entry["trial"],
        }
        results.voided.append(
            where(entry)
            | place
            | {"what": entry["entry"], "reason": entry["reason"]}
            | entry.get("measures", {})
        )
    for _, entry in sorted(journal.outcomes.items()):
        if entry["entry"] == "done" and entry["kind"] == "trial":
            results.units |= {name: entry["units"].get(name, "") for name in entry["measures"]}
            extras = dict(
                _flattened(
                    {
                        name: entry[name]
                        for name in ("robot", "hidden", "delivered", "comparison", "feedback", "weights")
                        if name in entry
                    }
                )
            )
            results.trials.append(
                where(entry)
                | {"trial": entry["trial"], "practice": entry["practice"]}
                | entry["measures"]
                | extras
            )
        elif entry["entry"] == "done" and entry["kind"] == "questionnaire":
            _add_answers(
                results,
                where(entry),
                entry,
                next(each for each in study.questionnaires if each.name == entry["text"]),
            )


def _flattened(values: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        parts = (
            enumerate(value, 1)
            if isinstance(value, list)
            else value.items()
            if isinstance(value, dict)
            else None
        )
        yield from [(name, value)] if parts is None else ((f"{name}_{key}", part) for key, part in parts)


def _add_answers(results: Results, where: Row, entry: Entry, questionnaire: Questionnaire) -> None:
    name = questionnaire.name
    for number, (item, value) in enumerate(zip(questionnaire.asked, entry["responses"], strict=True), 1):
        options = item.options or [", ".join(each.values()) for each in entry["blocks"]]
        said = options[value] if questionnaire.kind == "choice" else value
        if questionnaire.kind == "ranking":
            said = " > ".join(options[index] for index in value)
            for rank, index in enumerate(value * (not item.options), 1):
                results.scores.append(
                    where
                    | entry["blocks"][index]
                    | {"block": index + 1, "scale": f"{name}_{item.scale or number}_rank", "score": rank}
                )
        results.responses.append(
            where | {"questionnaire": name, "item": number, "text": item.text, "response": said}
        )
    for scale, values in scored_items(questionnaire, entry["responses"]).items():
        results.scores.append(where | {"scale": scale, "score": float(np.mean(values))})
        results.items.setdefault(scale, []).append(values)


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(cell, float) and math.isnan(cell):
        return None
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell


def write_table(path: Path, rows: list[Row], units: dict[str, str]) -> None:
    names, text = list(dict.fromkeys(name for row in rows for name in row)) or ["simulated"], io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_inert(f"{name} ({units[name]})" if units.get(name) else name) for name in names)
    writer.writerows([_inert(row.get(name)) for name in names] for row in rows)
    with replacing(path) as file:
        file.write(text.getvalue().encode("utf-8-sig"))
