"""The statistics that SciPy lacks. Rows are participants."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, stats

from nudgelab.rt_core.arrays import Array

RESAMPLES = 2000
MOST_PERMUTED = 8  # participants
ROUNDING = 1e-7  # of the values; a smaller error term is no variation, and gives no test


class Effect(NamedTuple):
    factors: tuple[int, ...]
    """Within-subject factors count first."""
    f: float
    df: tuple[float, float]
    epsilon: float
    p: float
    """With Greenhouse and Geisser's correction."""
    partial_eta_squared: float


def cronbach_alpha(items: Array) -> float:
    count = items.shape[1]
    return float(count / (count - 1) * (1 - items.var(axis=0).sum() / items.sum(axis=1).var()))


def cliffs_delta(a: Array, b: Array, axis: int = -1) -> Any:
    return (
        2
        * stats.mannwhitneyu(a, b, axis=axis, method="asymptotic").statistic
        / (a.shape[axis] * b.shape[axis])
        - 1
    )


def interval(samples: Sequence[Array], statistic: Callable[..., Any] = np.mean) -> tuple[float, float]:
    """The percentile bootstrap's, at 95%."""
    if min(map(len, samples)) < 2:
        return np.nan, np.nan
    found = stats.bootstrap(
        samples, statistic, n_resamples=RESAMPLES, method="percentile", rng=np.random.default_rng(0)
    )
    return float(found.confidence_interval.low), float(found.confidence_interval.high)


def conover(values: Array) -> Iterator[tuple[int, int, float, float]]:
    """After Friedman's test: each pair of columns, with its t and uncorrected p (Conover, 1999).

    Where everyone ranks alike, t is infinite, and p is the sign test's.
    """
    (people, levels), ranks = values.shape, stats.rankdata(values, axis=1)
    sums, df = ranks.sum(axis=0), (people - 1) * (levels - 1)
    error = np.sqrt(2 * (people * (ranks * ranks).sum() - sums @ sums) / df)
    for a, b in itertools.combinations(range(levels), 2):
        t = float((sums[a] - sums[b]) / error)
        yield a, b, t, 2 * float(0.5**people if np.isinf(t) else stats.t.sf(abs(t), df))


def spearman(x: Array, y: Array) -> tuple[float, float]:
    """Rho and p, which is exact for the few participants that the t approximation would flatter."""
    exact = stats.PermutationMethod(np.inf) if len(x) <= MOST_PERMUTED else None
    rho, p = stats.pearsonr(stats.rankdata(x), stats.rankdata(y), method=exact)
    return float(rho), float(p)


def holm(p: Sequence[float]) -> Array:
    """An undefined test counts in the family, and stays undefined."""
    order, corrected = np.argsort(p), np.empty(len(p))
    corrected[order] = np.maximum.accumulate(np.take(p, order) * np.arange(len(p), 0, -1))
    return np.minimum(corrected, 1)


def trend(values: Array, covariate: Array) -> tuple[float, float, int] | None:
    """Its slope beside the effects of rows and columns, F, and the error's degrees of freedom."""
    y, x = (
        each - each.mean(axis=0) - each.mean(axis=1, keepdims=True) + each.mean()
        for each in (values, covariate)
    )
    df, spread = (len(y) - 1) * (y.shape[1] - 1) - 1, (x * x).sum()
    if df < 1 or spread <= ROUNDING**2 * (covariate * covariate).sum():
        return None
    slope = float((x * y).sum() / spread)
    if (error := ((y - slope * x) ** 2).sum()) <= ROUNDING**2 * (values * values).sum():
        return None
    return slope, float(slope**2 * spread * df / error), df


def _subsets(count: int) -> list[tuple[int, ...]]:
    return [each for size in range(count + 1) for each in itertools.combinations(range(count), size)]


def _contrasts(sizes: Sequence[int], chosen: tuple[int, ...]) -> Array:
    """Orthonormal, with a row for each cell of the crossed factors."""
    parts = (
        linalg.helmert(size).T if factor in chosen else np.full((size, 1), size**-0.5)
        for factor, size in enumerate(sizes)
    )
    product: Array = np.ones((1, 1))
    for part in parts:
        product = np.asarray(np.kron(product, part), float)
    return product


def anova(values: Array, within: Sequence[int], groups: Any, between: Sequence[int]) -> Iterator[Effect]:
    """Repeated measures with any between-subject factors, and sums of squares of type III.

    `values` has a column for each within-subject cell, and `groups` gives each row's between-subject cell.
    """
    terms = {chosen: _contrasts(between, chosen)[groups] for chosen in _subsets(len(between))}
    design = np.hstack(list(terms.values()))

    def residuals(columns: Array, scores: Array) -> Array:
        return np.asarray(scores - columns @ np.linalg.lstsq(columns, scores)[0])

    if (spare := len(values) - design.shape[1]) < 1 or np.linalg.matrix_rank(design) < design.shape[1]:
        return
    for inner in _subsets(len(within)):
        scores = values @ _contrasts(within, inner)
        products, size = (left := residuals(design, scores)).T @ left, scores.shape[1]
        if (error := np.trace(products)) <= ROUNDING**2 * (values * values).sum():
            continue
        epsilon = float(error**2 / (size * (products * products).sum()))
        for outer, term in terms.items():
            if inner or outer:
                others = np.hstack([design[:, :0], *(each for name, each in terms.items() if name != outer)])
                explained = max((residuals(others, scores) ** 2).sum() - error, 0.0)
                df = size * term.shape[1], size * spare
                f = float(explained / df[0] / (error / df[1]))
                p = float(stats.f.sf(f, epsilon * df[0], epsilon * df[1]))
                yield Effect(
                    inner + tuple(len(within) + each for each in outer),
                    f,
                    df,
                    epsilon,
                    p,
                    float(explained / (explained + error)),
                )
