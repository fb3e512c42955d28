"""Small dense linear algebra on `Lanes` and on matrices whose rows are `Lanes`."""

import math

from nudgelab.rt_core.arrays import LANES, Array
from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.lanes import Lanes, filled, load, maximum, minimum, store_at, total, unit


@inline
def inner(a: Lanes, b: Lanes) -> float:
    return total(a * b)


@step
def dot(a: Array, b: Array, count: int) -> float:
    """Of two long vectors. In one of them, the rest of the last lane must be zero."""
    products = filled(0.0)
    for start in range(0, count, LANES):
        products += load(a, start) * load(b, start)
    return total(products)


@inline
def length(vector: Lanes) -> float:
    return math.sqrt(total(vector * vector))


@inline
def clip(vector: Lanes, low: Lanes | float, high: Lanes | float) -> Lanes:
    return minimum(maximum(vector, low), high)


@inline
def all_finite(vector: Lanes) -> bool:
    return total(vector * 0.0) == 0.0


@inline
def mix(rows: Array, weights: Lanes, count: int) -> Lanes:
    """The weighted sum of the first `count` rows: the product of the transposed matrix with `weights`."""
    result = filled(0.0)
    for row in range(count):
        result += load(rows, row) * weights[row]
    return result


@step
def invert(rows: Array, count: int) -> None:
    """Invert a positive definite matrix in place, by Gauss-Jordan elimination."""
    for pivot in range(count):
        others = 1.0 - unit(pivot)
        pivot_row = (load(rows, pivot) * others + unit(pivot)) * (1.0 / rows[pivot, pivot])
        for row in range(count):
            store_at(rows, row, load(rows, row) * others - pivot_row * rows[row, pivot])
        store_at(rows, pivot, pivot_row)


@inline
def smoothstep(progress: float) -> float:
    """From 0 to 1 with no slope at either end."""
    return progress * progress * (3.0 - 2.0 * progress)
