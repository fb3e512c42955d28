"""Telling which activation a run of simple operations spells, from the curve that they draw."""

import math

import numpy as np

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.signals.affine import Affine
from nudgelab.rt_core.signals.network import Activation

GRID = np.concatenate([[-1000, -100, -30], np.linspace(-12, 12, 193), [30, 100, 1000]])

_SOFTPLUS = np.logaddexp(0, GRID)
_FIXED = {
    Activation.SOFTPLUS: _SOFTPLUS,
    Activation.MISH: GRID * np.tanh(_SOFTPLUS),
    Activation.SILU: GRID * (1 + np.tanh(GRID / 2)) / 2,
    Activation.GELU: GRID * (1 + np.array([math.erf(x) for x in GRID / math.sqrt(2)])) / 2,
    Activation.GELU_BY_TANH: GRID * (1 + np.tanh(math.sqrt(2 / math.pi) * (GRID + 0.044715 * GRID**3))) / 2,
}
# Below zero, a multiple of these; above it, x.
_TWO_SIDED = {Activation.LEAKY: np.minimum(GRID, 0), Activation.ELU: np.expm1(np.minimum(GRID, 0))}


def recognised(source: Affine, curve: Array) -> Affine | None:
    """The activation of `source` that takes the values `curve` on the grid."""
    candidates = [(activation, 0.0, values) for activation, values in _FIXED.items()]
    for activation, below in _TWO_SIDED.items():
        factor = float(curve[0] / below[0]) if np.isfinite(curve[0]) else 0.0
        candidates.append((activation, factor, np.maximum(GRID, 0) + factor * below))
    for activation, first, values in candidates:
        if np.allclose(curve, values, rtol=1e-5, atol=1e-5):
            return source.activated(activation, first)
    return None
