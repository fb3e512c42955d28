"""The linear algebra of a Laplace posterior, in whichever of two forms is smaller.

K is the prior covariance of the points, D takes their utilities to the compared differences, and C holds the
likelihood's curvatures. Both forms factor a matrix with the determinant of I + C D K D'.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from nudgelab.policies.preferences.comparisons import Comparisons
from nudgelab.policies.preferences.prior import Hyperparameters
from nudgelab.rt_core.arrays import Array, Singles
from nudgelab.rt_core.assistance.covariance import by_coordinate
from nudgelab.rt_core.compiled.jit import long_kernel
from nudgelab.rt_core.compiled.linalg import dot

FEW = 400  # comparisons
ROUGH_STEP = 1e-4  # the share of the squared gradient that a Newton step may leave


class System(ABC):
    basis: Array
    root: Array
    """The lower Cholesky factor, from the last `factor`."""

    def factor(self, curvatures: Array) -> None:
        matrix = self._curved(curvatures)
        matrix.flat[:: len(matrix) + 1] += 1.0
        self.root = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)[0]

    @abstractmethod
    def _curved(self, curvatures: Array) -> Array: ...

    @abstractmethod
    def differences(self, pulls: Array) -> Array:
        """D K D' pulls"""

    @abstractmethod
    def step(self, curvatures: Array, gradient: Array) -> Array:
        """(I + C D K D')^-1 gradient"""

    @abstractmethod
    def weights(self, pulls: Array) -> Array:
        """The mean at a point is these times its covariances with the basis."""

    @abstractmethod
    def taken(self, left: Array, right: Array | None = None) -> Array:
        """What the answers take from prior covariances, given columns of covariances with the basis.

        Without `right`, only the diagonal: from each column's variance.
        """

    @abstractmethod
    def covariance(self) -> Array:
        """The posterior's, of all the points."""


@long_kernel
def _conjugate_gradients(between: Array, work: Array) -> None:
    """Solve (I + C between) x = gradient, in the inner product `between`. `work` starts C, gradient."""
    curvatures = work[0]
    left = work[1]
    solution = work[2]
    way = work[3]
    left_image = work[4]
    way_image = work[5]
    first = size = 0.0
    for iteration in range(len(between) + 1):
        for row in range(len(between)):
            left_image[row] = dot(between[row], left, len(left))
        before, size = size, dot(left, left_image, len(left))
        first = max(first, size)
        if size <= ROUGH_STEP * first:
            return
        kept, curvature = size / before if iteration else 0.0, 0.0
        for row in range(len(between)):
            way[row], way_image[row] = left[row] + kept * way[row], left_image[row] + kept * way_image[row]
            curvature += way_image[row] * (way[row] + curvatures[row] * way_image[row])
        for row in range(len(between)):
            solution[row] += size / curvature * way[row]
            left[row] -= size / curvature * (way[row] + curvatures[row] * way_image[row])


class OverComparisons(System):
    """I + C^1/2 D K D' C^1/2: a row for each comparison."""

    def __init__(self, hyper: Hyperparameters, comparisons: Comparisons) -> None:
        self._comparisons, self.basis = comparisons, comparisons.points
        self._prior = hyper.between(self.basis, self.basis)
        self._padded = by_coordinate(comparisons.differences(comparisons.differences(self._prior).T))
        self._between = self._padded[:, : len(self._padded)]

    def _curved(self, curvatures: Array) -> Array:
        self._roots = np.sqrt(curvatures)
        matrix: Array = self._between * self._roots
        matrix *= self._roots[:, None]
        return matrix

    def differences(self, pulls: Array) -> Array:
        return self._between @ pulls

    def step(self, curvatures: Array, gradient: Array) -> Array:
        work = np.zeros((6, self._padded.shape[1]))
        work[0, : len(gradient)], work[1, : len(gradient)] = curvatures, gradient
        _conjugate_gradients(self._padded, work)
        return work[2, : len(gradient)]

    def weights(self, pulls: Array) -> Array:
        return self._comparisons.to_points(pulls)

    @cached_property
    def _whitener(self) -> Array:
        return np.asfortranarray(lapack.dtrtri(self.root, lower=True)[0] * self._roots)

    @cached_property
    def _single_whitener(self) -> Singles:
        return self._whitener.astype(np.float32)

    def taken(self, left: Array, right: Array | None = None) -> Array:
        if (
            right is None
        ):  # single precision is twice as quick, and good to a millionth of the prior's variance
            rows = self._comparisons.differences(left, np.float32).T
            rows = blas.strmm(
                1.0, self._single_whitener, rows, side=1, lower=True, trans_a=1, overwrite_b=True
            )
            return np.asarray(np.einsum("ij,ij->i", rows, rows))
        whitened = self._whitener @ self._comparisons.differences(left)
        return whitened.T @ (
            whitened if right is left else self._whitener @ self._comparisons.differences(right)
        )

    def covariance(self) -> Array:
        return self._prior - self.taken(self._prior, self._prior)


class OverFeatures(System):
    """I + F' D' C D F, with K = F F'. Repeated and nearby points add no row."""

    def __init__(self, hyper: Hyperparameters, comparisons: Comparisons) -> None:
        self._comparisons, (self._features, pivots) = comparisons, hyper.factored(comparisons.points)
        self.basis, self._upper = comparisons.points[pivots], self._features[pivots].T

    def _curved(self, curvatures: Array) -> Array:
        return self._features.T @ self._comparisons.bent(curvatures, self._features)

    def _to_features(self, pulls: Array) -> Array:
        return self._comparisons.to_points(pulls) @ self._features

    def differences(self, pulls: Array) -> Array:
        return self._comparisons.differences(self._features @ self._to_features(pulls))

    def step(self, curvatures: Array, gradient: Array) -> Array:
        self.factor(curvatures)
        change = self._features @ lapack.dpotrs(self.root, self._to_features(gradient), lower=True)[0]
        return gradient - curvatures * self._comparisons.differences(change)

    def weights(self, pulls: Array) -> Array:
        weights: Array = lapack.dtrtrs(self._upper, self._to_features(pulls))[0]
        return weights

    @cached_property
    def _shrinkage(self) -> Array:
        taken = -lapack.dpotri(self.root, lower=True)[0]
        taken.flat[:: len(taken) + 1] += 1.0
        half = blas.dtrsm(1.0, self._upper, taken + np.tril(taken, -1).T)
        whole: Array = blas.dtrsm(1.0, self._upper, half, side=1, trans_a=1, overwrite_b=True)
        return whole

    def taken(self, left: Array, right: Array | None = None) -> Array:
        if right is None:
            return np.asarray(np.einsum("ij,ij->j", self._shrinkage @ left, left))
        return left.T @ (self._shrinkage @ right)

    def covariance(self) -> Array:
        whitened: Array = blas.dtrsm(1.0, self.root, self._features.T, lower=True)
        return whitened.T @ whitened


def system_for(hyper: Hyperparameters, comparisons: Comparisons) -> System:
    few = len(comparisons.table) <= min(FEW, 1.5 * len(comparisons.points))
    return (OverComparisons if few else OverFeatures)(hyper, comparisons)
