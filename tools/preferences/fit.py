"""`nudgelab fit preferences`."""

import itertools
import json
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from nudgelab.bridge.progress import compile_progress
from nudgelab.policies.preferences import PreferenceModel
from nudgelab.policies.preferences.simulation import correlation
from nudgelab.policies.preferences.space import in_context
from nudgelab.policies.preferences.strategies import STRATEGIES
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError
from nudgelab.tools.figures import save
from nudgelab.tools.preferences.exposures import Exposures
from nudgelab.tools.preferences.landscapes import draw_landscapes
from nudgelab.tools.terminal import new_run_folder, print_rows, progress_bar

FOLDS, RUN = 5, 4  # exposures in a row that are held out together, so that some comparisons are wholly inside
MOST_CONTEXTS = 12

Rows = list[dict[str, Any]]


def _contexts(exposures: Exposures) -> Array:
    """Those in the table; of many, the ends and middle of each range."""
    tried = np.unique(exposures.values[:, len(exposures.actions) :], axis=0)
    if len(tried) <= MOST_CONTEXTS:
        return tried
    count = max(int(9 ** (1 / tried.shape[1]) + 1e-9), 2) if tried.shape[1] > 1 else 5
    return np.array(list(itertools.product(*np.linspace(tried.min(axis=0), tried.max(axis=0), count).T)))


def _held_out(exposures: Exposures, strategy: str) -> Rows:
    """A comparison is predicted without it and without the ratings of its two exposures."""
    rows, scores = np.arange(len(exposures.values)), []
    for fold in range(FOLDS):
        tested = (rows // RUN % FOLDS == fold) & ~np.isnan(exposures.comparisons)
        model = exposures.model(strategy, ~(tested | np.roll(tested, -1)))
        for row in np.flatnonzero(tested).tolist():
            chances = model.probabilities(exposures.point(row), exposures.point(row - 1))
            chance = chances[exposures.result(row)]
            scores.append([-math.log(max(chance, 1e-12)), chance == max(chances.values())])
    if not scores:
        return []
    surprise, accuracy = np.mean(scores, axis=0).tolist()
    return [{"strategy": strategy, "nll": surprise, "accuracy": accuracy, "comparisons": len(scores)}]


def _similarities(exposures: Exposures, contexts: list[dict[str, float]]) -> Rows:
    """Between landscapes that are each fitted on one context alone."""
    model = exposures.model("independent")
    places = [model.space.scaled(context, model.space.context_names) for context in contexts]
    fitted = [(place, model.posterior.mean(in_context(model.space.candidates, place))) for place in places]
    return [
        {"distance": float(np.linalg.norm(a - b)), "correlation": correlation(first, second)}
        for (a, first), (b, second) in itertools.combinations(
            [each for each in fitted if np.ptp(each[1]) > 1e-3], 2
        )
    ]


def _best(model: PreferenceModel, context: dict[str, float]) -> dict[str, float]:
    best = model.best(context)
    return context | {
        key: value
        for name, spread in best.spread.items()
        for key, value in ((name, best[name]), (f"{name}_spread", spread))
    }


def _read(exposures: Exposures, model: PreferenceModel) -> dict[str, Any]:
    bad = int((exposures.ratings <= model.unacceptable).sum())
    return {
        "exposures": len(exposures.values),
        "comparisons": int(np.isfinite(exposures.comparisons).sum()),
        "ratings": int(np.isfinite(exposures.ratings).sum()),
        "unacceptable": bad,
        "up_to_level": model.unacceptable if bad else None,
    }


def fit_preferences(
    people: list[Exposures], unused: list[str], strategy: str, out: Path | None, *, as_json: bool
) -> None:
    out = out or (None if as_json else new_run_folder("preferences"))
    if out and any(out.glob("model*.npz")):
        raise InputError(f"{out} already holds a model. Choose another folder.")
    found: dict[str, Rows] = {"read": [], "best": [], "held_out": [], "similarity": []}
    with compile_progress("the preference model"), progress_bar("Fitting", len(people)) as report:
        for number, exposures in enumerate(people, 1):
            model, who = (
                exposures.model(strategy),
                {"participant": exposures.person} if exposures.person else {},
            )
            places = [
                dict(zip(exposures.contexts, row, strict=True)) for row in _contexts(exposures).tolist()
            ]
            bests, similarities = [_best(model, place) for place in places], _similarities(exposures, places)
            scores = [
                row
                for each in (STRATEGIES if exposures.contexts else STRATEGIES[:2])
                for row in _held_out(exposures, each)
            ]
            for rows, new in zip(
                found.values(), ([_read(exposures, model)], bests, scores, similarities), strict=True
            ):
                rows += [who | row for row in new]
            if out:
                ending = f"-{number}-{re.sub(r'[^a-z0-9]+', '_', exposures.person)[:40]}" * bool(who)
                model.save(out / f"model{ending}.npz")
                save(draw_landscapes(model, exposures, bests, similarities), out / f"landscapes{ending}.png")
            report(number)
    if as_json:
        print(json.dumps([{"kind": kind} | row for kind, rows in found.items() for row in rows], indent=1))
        return
    print_rows("What was read", found["read"])
    if unused:
        print(f"Columns not used: {', '.join(unused)}. If one names the people, give it as --participant.")
    print_rows(f'The best action in each context, by "{strategy}"', found["best"])
    print_rows(
        "Held-out comparisons (nll: lower is better; three equal chances give 1.099)", found["held_out"]
    )
    print_rows(
        "Similarity of contexts, each fitted alone",
        sorted(found["similarity"], key=lambda row: tuple(row.values())),
    )
    print(f"The figures and models are in {out}.")
