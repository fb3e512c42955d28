"""Normalised Gaussians over the phase, laid out as in the movement_primitives library."""

import math
from functools import cache

import numpy as np

from nudgelab.rt_core.arrays import Array

OVERLAP = 0.7


def _gaps(phase: Array, count: int) -> tuple[Array, float]:
    return np.linspace(0, 1, count) - phase[:, None], -8 * count**2 * math.log(OVERLAP)


def basis(phase: Array, count: int) -> Array:
    """A row for each phase. Rows sum to one, so a path stays within the range of its weights."""
    gaps, sharpness = _gaps(phase, count)
    bumps = np.exp(np.maximum(-0.5 * sharpness * gaps * gaps, -60))
    normalised: Array = bumps / bumps.sum(axis=1, keepdims=True)
    return normalised


def basis_slopes(phase: Array, count: int) -> Array:
    (gaps, sharpness), values = _gaps(phase, count), basis(phase, count)
    slopes: Array = sharpness * values * (gaps - (values * gaps).sum(axis=1, keepdims=True))
    return slopes


@cache
def roughness(count: int) -> Array:
    """w' R w is the sum of the weights' squared second differences."""
    differences = np.diff(np.eye(count), 2, axis=0)
    return differences.T @ differences


@cache
def smooth_covariance(count: int, length: float) -> Array:
    """Of weights that vary together over that share of the phase."""
    centres = np.linspace(0, 1, count)
    covariance: Array = np.exp(-0.5 * ((centres - centres[:, None]) / length) ** 2)
    return covariance
