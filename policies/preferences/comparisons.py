"""A table of comparisons between points, as the matrix D that takes utilities to their differences."""

import numpy as np

from nudgelab.rt_core.arrays import Array, Integers
from nudgelab.rt_core.assistance.likelihood import judge
from nudgelab.rt_core.compiled.jit import long_kernel

FIRST, SECOND, TIE, WEIGHT, BANDED = range(5)
"""The columns of a table of comparisons. The first point is the better one, unless it is a tie."""


@long_kernel
def _weigh(comparisons: Array, differences: Array, band: float, terms: Array) -> None:
    for index in range(len(comparisons)):
        row = comparisons[index]
        log, slope, curvature = judge(differences[index], row[TIE] > 0, band * row[BANDED])
        terms[0, index] = row[WEIGHT] * log
        terms[1, index] = row[WEIGHT] * slope
        terms[2, index] = row[WEIGHT] * curvature


@long_kernel
def _bend(first: Integers, second: Integers, curvatures: Array, values: Array, out: Array) -> None:
    for index in range(len(first)):
        a, b, to_a, to_b = values[first[index]], values[second[index]], out[first[index]], out[second[index]]
        for column in range(values.shape[1]):
            change = curvatures[index] * (a[column] - b[column])
            to_a[column] += change
            to_b[column] -= change


@long_kernel
def _subtract(first: Integers, second: Integers, values: Array, out: Array) -> None:
    for index in range(len(first)):
        a, b, row = values[first[index]], values[second[index]], out[index]
        for column in range(len(row)):
            row[column] = a[column] - b[column]


class Comparisons:
    def __init__(self, points: Array, table: Array) -> None:
        if not len(table):  # LAPACK takes no empty matrix, so a comparison of no weight stands in
            points, table = np.zeros((1, points.shape[1])), np.zeros((1, BANDED + 1))
        self.points, self.table = points, table
        self.first, self.second = (table[:, column].astype(np.int64) for column in (FIRST, SECOND))

    def terms(self, differences: Array, band: float) -> Array:
        """Rows of each comparison's weighted log probability, slope and curvature."""
        terms = np.empty((3, len(differences)))
        _weigh(self.table, differences, band, terms)
        return terms

    def differences(self, values: Array, precision: type = np.float64) -> Array:
        """D times a vector or a matrix."""
        if values.ndim == 1:
            return np.subtract(values[self.first], values[self.second])
        out: Array = np.empty((len(self.table), values.shape[1]), precision)
        _subtract(self.first, self.second, np.ascontiguousarray(values), out)
        return out

    def to_points(self, values: Array) -> Array:
        """D' times a vector."""
        count = len(self.points)
        return np.asarray(
            np.bincount(self.first, values, count) - np.bincount(self.second, values, count), float
        )

    def bent(self, curvatures: Array, values: Array) -> Array:
        """D' diag(curvatures) D times a matrix."""
        out = np.zeros(values.shape)
        _bend(self.first, self.second, curvatures, np.ascontiguousarray(values), out)
        return out
