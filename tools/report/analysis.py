"""The tests that a study's design calls for, with the participant as the unit."""

import itertools
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from nudgelab.rt_core.arrays import Array
from nudgelab.tools.report.results import Results, Row
from nudgelab.tools.report.statistics import (
    ROUNDING,
    anova,
    cliffs_delta,
    conover,
    cronbach_alpha,
    holm,
    interval,
    spearman,
    trend,
)
from nudgelab.tools.study.file import Condition, Factor, Study

FEWEST = 3  # participants, or of a group two


@dataclass(frozen=True)
class Measure:
    """The mean of each complete participant in each within-subject cell."""

    name: str
    unit: str
    rows: list[Row]
    people: list[str]
    within: list[Factor]
    cells: list[Condition]
    values: Array
    blocks: Array
    groups: list[Condition]
    missing: list[str]
    """Participants who finished, but lack a cell."""


def _measure(study: Study, name: str, unit: str, rows: list[Row], key: str, complete: list[str]) -> Measure:
    within = [
        factor for factor in study.factors if not factor.between and any(factor.name in row for row in rows)
    ]
    cells = study.crossed(between=False) if within else [{}]
    between, found, groups = [each.name for each in study.factors if each.between], defaultdict(list), {}
    for row in rows:
        found[row["participant"], *(row.get(factor.name) for factor in within)].append(
            (row[key], row["block"])
        )
        groups[row["participant"]] = {name: row.get(name, "") for name in between}
    people = [
        who
        for who in complete
        if all((who, *cell.values()) in found for cell in cells)
        and groups[who] in study.crossed(between=True)
    ]
    means = np.reshape(
        [np.mean(found[who, *cell.values()], axis=0) for who in people for cell in cells],
        (len(people), len(cells), 2),
    )
    kept = [row for row in rows if row["participant"] in people]
    return Measure(
        name,
        unit,
        kept,
        people,
        within,
        cells,
        means[..., 0],
        means[..., 1],
        [groups[who] for who in people],
        sorted(set(complete) - set(people)),
    )


def measures_of(results: Results) -> list[Measure]:
    complete = [row["participant"] for row in results.participants if row["status"] == "complete"]
    trials, scores = (
        [row for row in rows if not row.get("practice") and row["participant"] not in results.other_design]
        for rows in (results.trials, results.scores)
    )
    study = results.study
    return [
        _measure(study, name, unit, [row for row in trials if name in row], name, complete)
        for name, unit in results.units.items()
    ] + [
        _measure(study, scale, "", [row for row in scores if row["scale"] == scale], "score", complete)
        for scale in dict.fromkeys(row["scale"] for row in scores)
    ]


def by_level(measure: Measure, factor: Factor) -> list[Array]:
    """Each participant's mean over the other factors."""
    if factor.between:
        return [
            measure.values[[group[factor.name] == level for group in measure.groups]].mean(axis=1)
            for level in factor.levels
        ]
    return [
        measure.values[:, [cell[factor.name] == level for cell in measure.cells]].mean(axis=1)
        for level in factor.levels
    ]


def _row(effect: str, test: str, statistic: float, p: float, *, df: object = "", **more: object) -> Row:
    return {"effect": effect, "test": test, "statistic": float(statistic), "df": df, "p": float(p), **more}


def _size(name: str, value: float, bounds: tuple[float, float] = (np.nan, np.nan)) -> Row:
    return {"size_of": name, "size": float(value), "low": bounds[0], "high": bounds[1]}


def _with_holm(rows: list[Row]) -> list[Row]:
    return [row | {"p": float(p)} for row, p in zip(rows, holm([row["p"] for row in rows]), strict=True)]


def _paired(factor: Factor, samples: Sequence[Array]) -> Iterator[Row]:
    levels = factor.levels
    if len(samples) == 2:
        effect, gaps, t = f"{levels[0]} minus {levels[1]}", samples[0] - samples[1], stats.ttest_rel(*samples)
        if np.ptp(gaps) <= ROUNDING * abs(samples[0]).max():
            t = stats.ttest_rel([np.nan], [np.nan])
        yield _row(
            effect,
            "paired t",
            t.statistic,
            t.pvalue,
            df=len(gaps) - 1,
            **_size("mean difference", gaps.mean(), interval([gaps])),
        )
        if gaps.any():
            yield _row(effect, "Wilcoxon signed-rank", *stats.wilcoxon(gaps.round(12)))
        return
    yield _row(factor.name, "Friedman", *stats.friedmanchisquare(*samples), df=len(levels) - 1)
    yield from _with_holm(
        [
            _row(
                f"{levels[a]} minus {levels[b]}",
                "sign test, Holm" if np.isinf(t) else "Conover, Holm",
                np.nan if np.isinf(t) else t,
                p,
                **_size("mean difference", (gaps := samples[a] - samples[b]).mean(), interval([gaps])),
            )
            for a, b, t, p in conover(np.column_stack(samples))
        ]
    )


def _unpaired(factor: Factor, samples: Sequence[Array]) -> Iterator[Row]:
    if min(map(len, samples)) < 2:
        return
    if many := len(samples) > 2:
        yield _row(factor.name, "Kruskal-Wallis", *stats.kruskal(*samples), df=len(samples) - 1)
    yield from _with_holm(
        [
            _row(
                f"{first} minus {second}",
                "Wilcoxon rank-sum" + ", Holm" * many,
                *stats.mannwhitneyu(a, b),
                **_size("Cliff's delta", cliffs_delta(a, b), interval([a, b], cliffs_delta)),
            )
            for (first, a), (second, b) in itertools.combinations(zip(factor.levels, samples, strict=True), 2)
        ]
    )


def _order(measure: Measure) -> Iterator[Row]:
    """A trend over the blocks, beside the participants and the conditions."""
    if found := trend(measure.values, measure.blocks):
        slope, f, df = found
        yield _row(
            "order", "ANOVA", f, stats.f.sf(f, 1, df), df=f"1, {df}", **_size("change per block", slope)
        )


def _tests(study: Study, measure: Measure) -> Iterator[Row]:
    between = [factor for factor in study.factors if factor.between]
    factors, cells = measure.within + between, study.crossed(between=True)
    sizes = [[len(factor.levels) for factor in kind] for kind in (measure.within, between)]
    for effect in anova(measure.values, sizes[0], [cells.index(group) for group in measure.groups], sizes[1]):
        name, df = (
            " by ".join(factors[index].name for index in effect.factors),
            ", ".join(f"{effect.epsilon * each:.3g}" for each in effect.df),
        )
        corrected = f", Greenhouse-Geisser {effect.epsilon:.2f}" * (effect.epsilon < 1 - 1e-9)
        yield _row(
            name,
            f"ANOVA{corrected}",
            effect.f,
            effect.p,
            df=df,
            **_size("partial eta squared", effect.partial_eta_squared),
        )
    if measure.within:
        yield from _order(measure)
    for factor in factors:
        samples = [each.round(10) for each in by_level(measure, factor)]  # so that equal means tie
        yield from (_unpaired if factor.between else _paired)(factor, samples)


def tests_of(study: Study, measure: Measure) -> list[Row]:
    """None with too few participants or no variation. What is undefined for these data is NaN."""
    if len(measure.people) < FEWEST or not np.ptp(measure.values):
        return []
    with warnings.catch_warnings(action="ignore"):
        return [{"measure": measure.name, "n": len(measure.people)} | row for row in _tests(study, measure)]


def reliabilities(results: Results) -> list[Row]:
    """A change of the study may have changed a scale's length; its latest counts."""
    scales = {
        name: np.array([row for row in rows if len(row) == len(rows[-1])])
        for name, rows in results.items.items()
    }
    return [
        {
            "scale": name,
            "items": items.shape[1],
            "responses": len(items),
            "Cronbach's alpha": cronbach_alpha(items),
        }
        for name, items in scales.items()
        if min(items.shape) > 1 and items.sum(axis=1).var()
    ]


def correlations(measures: Sequence[Measure]) -> list[Row]:
    """Of the main measure with each other one, over the participants' means."""
    means, rows = (
        [dict(zip(each.people, each.values.mean(axis=1).round(12), strict=True)) for each in measures],
        [],
    )
    for measure, other in zip(measures[1:], means[1:], strict=True):
        pairs = np.array([(value, other[who]) for who, value in means[0].items() if who in other])
        if len(pairs) >= FEWEST and np.ptp(pairs, axis=0).all():
            rho, p = spearman(*pairs.T)
            rows.append(
                {
                    "measure": measures[0].name,
                    "with": measure.name,
                    "n": len(pairs),
                    "Spearman's rho": rho,
                    "p": p,
                }
            )
    return rows
