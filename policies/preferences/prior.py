"""The prior's settings, its covariance matrices, and their factor of low rank."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nudgelab.rt_core.arrays import LANES, Array, Integers
from nudgelab.rt_core.assistance.covariance import Covariance, by_coordinate, covariances, point_in, set_terms
from nudgelab.rt_core.compiled.jit import long_kernel
from nudgelab.rt_core.compiled.lanes import filled, load, store_at
from nudgelab.rt_core.compiled.records import Cell

BROADER = 4.0
OWN_CONTEXT_LENGTH = 0.08  # short enough to part a study's conditions, long enough for a measurement's noise
MOST_BASIS = 896
UNEXPLAINED = 1e-8  # of the prior variance, which a basis may leave at any point


@dataclass(frozen=True)
class Hyperparameters:
    """Lengths are shares of a coordinate's range; `scale` and `band` are in units of the noise."""

    actions: int
    lengths: Array
    scale: float
    band: float
    shared: float = 1.0
    """The share of the variance that contexts have in common. The rest is each one's own."""
    broad: float = 0.0
    """The share that is a broad trend in the action."""

    def terms(self) -> Iterator[tuple[bool, bool, Array, float]]:
        """Whether each is shared, whether it is broad, its lengths and its variance."""
        for shared, broad in itertools.product((True, False), (False, True)):
            lengths = self.lengths.copy()
            lengths[: self.actions] *= BROADER if broad else 1.0
            lengths[self.actions :] = lengths[self.actions :] if shared else OWN_CONTEXT_LENGTH
            share = (self.shared if shared else 1 - self.shared) * (self.broad if broad else 1 - self.broad)
            yield shared, broad, lengths, self.scale**2 * share

    @cached_property
    def arrays(self) -> tuple[Array, Array]:
        """The lengths and variances of the terms that are in use."""
        lengths, variances = zip(*(term[2:] for term in self.terms() if term[3]), strict=True)
        return np.array(lengths), np.array(variances)

    @cached_property
    def covariance(self) -> Cell[Covariance]:
        cell = Covariance.cell()
        set_terms(cell[0], *self.arrays)
        return cell

    def between(self, rows: Array, columns: Array) -> Array:
        table = by_coordinate(columns)
        out = np.empty((len(rows), table.shape[1]))
        _fill(self.covariance, np.ascontiguousarray(rows), table.ravel(), out)
        return out[:, : len(columns)]

    def factored(self, points: Array) -> tuple[Array, Integers]:
        """F with F F' the points' covariance, by pivoted Cholesky; and the points that are its basis."""
        count, table = len(points), by_coordinate(points)
        left, most = np.where(np.arange(table.shape[1]) < count, self.scale**2, 0.0), min(count, MOST_BASIS)
        factor, pivots = np.empty((most, len(left))), np.empty(most, np.int64)
        rank = _factor(self.covariance, table.ravel(), left, np.empty(len(table)), factor, pivots)
        return np.ascontiguousarray(factor[:rank, :count].T), pivots[:rank]


@long_kernel
def _fill(prior: Cell[Covariance], points: Array, table: Array, out: Array) -> None:
    for row in range(len(points)):
        covariances(prior[0], points[row], table, out.shape[1], out.shape[1], out[row])


@long_kernel
def _factor(
    prior: Cell[Covariance], table: Array, left: Array, point: Array, factor: Array, pivots: Integers
) -> int:
    """`left` is each point's variance that the rows so far leave. Returns the number of rows."""
    stride, enough = len(left), UNEXPLAINED * left[0]
    for row in range(len(pivots)):
        pivot = 0
        for index in range(stride):
            pivot = index if left[index] > left[pivot] else pivot
        if left[pivot] <= enough:
            return row
        pivots[row], scale = pivot, left[pivot] ** -0.5
        point_in(table, stride, pivot, len(point), point)
        covariances(prior[0], point, table, stride, stride, factor[row])
        for start in range(0, stride, LANES):
            even, odd = load(factor, row, start), filled(0.0)
            for earlier in range(0, row - 1, 2):
                even -= load(factor, earlier, start) * factor[earlier, pivot]
                odd -= load(factor, earlier + 1, start) * factor[earlier + 1, pivot]
            if row % 2:
                even -= load(factor, row - 1, start) * factor[row - 1, pivot]
            value = (even + odd) * scale
            store_at(factor[row], start, value)
            store_at(left, start, load(left, start) - value * value)
    return len(pivots)
