"""A tensor as an affine function of the last activation in a chain of dense layers.

Scaling, normalisation and picking columns all fold into the next layer. Branches become one wider chain.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.signals.network import MAX_WEIGHTS, MAX_WIDTH, Activation, Layer

# For these, f(x) - f(-x) is a multiple of x.
_CAN_CARRY = (
    Activation.LEAKY,
    Activation.SOFTPLUS,
    Activation.GELU,
    Activation.GELU_BY_TANH,
    Activation.SILU,
)


class NotDenseError(Exception):
    """Why a graph cannot run in the compiled kernel."""


def check_width(width: int) -> None:
    if not 1 <= width <= MAX_WIDTH:
        raise NotDenseError(f"it has a layer that is empty or wider than {MAX_WIDTH}")


@dataclass(frozen=True, eq=False)
class Affine:
    layers: tuple[Layer, ...]
    weights: Array
    bias: Array

    def __post_init__(self) -> None:
        check_width(self.width)
        if sum(layer.weights.size for layer in self.layers) > MAX_WEIGHTS:
            raise NotDenseError(f"it has more than {MAX_WEIGHTS:,} weights")

    @property
    def width(self) -> int:
        return len(self.bias)

    def mapped(self, matrix: Array, shift: Any = 0.0) -> "Affine":
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
        if matrix.ndim != 2 or matrix.shape[0] != self.width:
            raise NotDenseError("it multiplies something other than one row of values")
        return Affine(self.layers, self.weights @ matrix, self.bias @ matrix).scaled(1.0, shift)

    def picked(self, columns: Any) -> "Affine":
        return Affine(self.layers, self.weights[:, columns], self.bias[columns])

    def scaled(self, factor: Any, shift: Any = 0.0) -> "Affine":
        factor, shift = np.ravel(factor), np.ravel(shift)
        if not {factor.size, shift.size} <= {1, self.width}:
            raise NotDenseError("it broadcasts one row to several")
        return Affine(self.layers, self.weights * factor, self.bias * factor + shift)

    def activated(self, activation: Activation, first: float = 0.0, second: float = 0.0) -> "Affine":
        layers = (*self.layers, Layer(self.weights, self.bias, activation, first, second))
        return Affine(layers, np.eye(self.width), np.zeros(self.width))

    def doubled(self) -> "Affine":
        """x, and then -x."""
        return self.mapped(np.hstack([np.eye(self.width), -np.eye(self.width)]))

    def halves_added(self, first: Any, second: Any) -> "Affine":
        one = np.eye(self.width // 2)
        return self.mapped(np.vstack([one * np.ravel(first), one * np.ravel(second)]))

    def chain(self) -> list[Layer]:
        plain = self.layers and not self.bias.any() and np.array_equal(self.weights, np.eye(self.width))
        return list((self if plain else self.activated(Activation.NONE)).layers)


def side_by_side(left: Affine, right: Affine) -> Affine:
    """The values of one and then of the other."""
    while (depths := (len(left.layers), len(right.layers)))[0] != depths[1]:
        if depths[0] < depths[1]:
            left = _carried(left, right.layers[depths[0]])
        else:
            right = _carried(right, left.layers[depths[1]])
    layers, forked = [], False
    for one, other in zip(left.layers, right.layers, strict=True):
        if one is not other:
            kinds = {(layer.activation, layer.first, layer.second) for layer in (one, other)}
            if len(kinds) > 1 or one.activation == Activation.NORMALISED:
                raise NotDenseError("it joins branches with different activations")
            bias = np.hstack([one.bias, other.bias])
            check_width(len(bias))
            one, forked = replace(one, weights=_joined(one.weights, other.weights, forked), bias=bias), True
        layers.append(one)
    return Affine(
        tuple(layers), _joined(left.weights, right.weights, forked), np.hstack([left.bias, right.bias])
    )


def _joined(left: Array, right: Array, own_inputs: bool) -> Array:
    if own_inputs:
        left, right = np.pad(left, ((0, len(right)), (0, 0))), np.pad(right, ((len(left), 0), (0, 0)))
    return np.hstack([left, right])


def _carried(x: Affine, like: Layer) -> Affine:
    """The same values, one layer later."""
    if like.activation not in _CAN_CARRY or like.first == -1:
        raise NotDenseError(f"it skips a layer of {like.activation.name.lower()}")
    share = 1 / (1 + like.first)
    return x.doubled().activated(like.activation, like.first).halves_added(share, -share)
