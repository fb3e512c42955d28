"""Curves through unevenly spaced samples."""

import numpy as np

from nudgelab.rt_core.arrays import Array


def monotone_cubic(t: Array, values: Array, at: Array) -> Array:
    """A curve with continuous slope that never overshoots its samples, and so keeps their limits.

    The slopes are Fritsch and Butland's, as in SciPy's PCHIP, whose import alone would take a
    quarter of the time allowed for starting.
    """
    if len(t) == 1:
        return np.repeat(values, len(at), axis=0)
    spans = np.diff(t)[:, None]
    secants = np.diff(values, axis=0) / spans
    before, after = secants[:-1], secants[1:]
    early, late = 2 * spans[1:] + spans[:-1], spans[1:] + 2 * spans[:-1]
    slopes = np.concatenate([secants[:1], np.zeros_like(before), secants[-1:]])
    same_way = before * after > 0
    np.divide(
        (early + late) * before * after, early * after + late * before, out=slopes[1:-1], where=same_way
    )

    piece = np.clip(np.searchsorted(t, at, side="right") - 1, 0, len(t) - 2)
    elapsed = (np.clip(at, t[0], t[-1]) - t[piece])[:, None]
    share, secant, first, last = elapsed / spans[piece], secants[piece], slopes[piece], slopes[piece + 1]
    curve: Array = values[piece] + elapsed * (
        first + share * (3 * secant - 2 * first - last + share * (first + last - 2 * secant))
    )
    return curve


def smoothed(values: Array, sigma: float) -> Array:
    """Gaussian smoothing over `sigma` rows that keeps both ends and stays within the values' range."""
    reach = min(round(4 * sigma), len(values) - 1)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    padded = np.pad(values, ((reach, reach), (0, 0)), mode="reflect", reflect_type="odd")
    return np.column_stack([np.convolve(column, weights / weights.sum(), "valid") for column in padded.T])


def thinned(t: Array, values: Array, spacing: float, largest_spread: float) -> tuple[Array, Array]:
    """Average samples that share a span of `spacing`, whose noise would otherwise count as speed.

    The two ends stay, and so do samples that spread too far to be one place.
    """
    starts = np.diff((t - t[0]) // spacing, prepend=-1) > 0
    firsts = np.flatnonzero(starts)
    spread = (np.maximum.reduceat(values, firsts) - np.minimum.reduceat(values, firsts)).max(axis=1)
    starts |= (spread > largest_spread)[np.cumsum(starts) - 1]
    starts[:2] = starts[-1] = True
    firsts = np.flatnonzero(starts)
    counts = np.diff(firsts, append=len(t))
    later = np.add.reduceat(t - np.repeat(t[firsts], counts), firsts) / counts
    return t[firsts] + later, np.add.reduceat(values, firsts) / counts[:, None]
