"""Keeping a movement's weights within an arm's limits."""

import numpy as np

from nudgelab.policies.movements.basis import basis
from nudgelab.policies.movements.movement import Movement
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.envelope import Envelope
from nudgelab.rt_core.errors import InputError

PHASES = np.linspace(0, 1, 201)
CLEARANCE = 0.003  # m inside the workspace, since the loop smooths a path
RETREATS = (1.0, 0.7, 0.5, 0.3, 0.15, 0.05)
JOINT_OVERSHOOT, HAND_OVERSHOOT = 0.2, 0.01  # rad and m that a fit may pass a limit by
CLEARING_STEPS = 20


class Limits:
    """For movements with the shape of `like`. Without an envelope there are none."""

    def __init__(self, like: Movement, envelope: Envelope | None) -> None:
        self._like, self._envelope = like, envelope

    def fault(self, weights: Array) -> str:
        if not (envelope := self._envelope):
            return ""
        q = self._like.path(weights, PHASES)
        hand = envelope.arm.hand_path(q)
        fault = (
            envelope.outside_range(q)
            or envelope.outside_workspace(np.vstack([hand, hand - CLEARANCE, hand + CLEARANCE]))
            or envelope.overloaded(q)
        )
        return fault[1] if fault else ""

    def towards(self, safe: Array, wanted: Array) -> Array:
        """As far from one to the other as the limits allow."""
        tries = (self._in_range(safe + share * (wanted - safe)) for share in RETREATS)
        return next((each for each in tries if not self.fault(each)), safe)

    def accepted(self, weights: Array, name: str) -> Array:
        """Those of a demonstration, which may have run along a limit, drawn just inside.

        One that passes a limit by more than a fit can is another arm's movement, or in other units.
        """
        if not self._envelope:
            return weights
        inside = self._in_range(weights)
        if abs(inside - weights).max() < JOINT_OVERSHOOT and not self.fault(
            inside := self._cleared(inside, self._envelope)
        ):
            return inside
        if fault := self.fault(weights):
            raise InputError(f"{name} must keep the limits: {fault}")
        return weights

    def _in_range(self, weights: Array) -> Array:
        if not (envelope := self._envelope):
            return weights
        poses = weights.reshape(self._like.dimensions, -1).T
        return np.ravel(np.clip(poses, envelope.soft_lower, envelope.soft_upper).T)

    def _cleared(self, weights: Array, envelope: Envelope) -> Array:
        """Each weight moves the hand away from the workspace's edge, as far as the phases near it need."""
        arm, shares = envelope.arm, basis(PHASES, self._like.count)
        for _ in range(CLEARING_STEPS):
            hand = arm.hand_path(q := self._like.path(weights, PHASES))
            low, high = envelope.box_low + CLEARANCE, envelope.box_high - CLEARANCE
            if not 0 < abs(hand.clip(low, high) - hand).max() < CLEARANCE + HAND_OVERSHOOT:
                break
            gaps, moves = hand.clip(low + CLEARANCE / 3, high - CLEARANCE / 3) - hand, np.zeros_like(q)
            for row in np.flatnonzero(gaps.any(axis=1)):
                arm.update(q[row], 0 * q[row])
                moves[row] = np.linalg.lstsq(arm.jacobian[:3], gaps[row], rcond=0.05)[0]
            weights = self._in_range(weights + np.ravel(moves.T @ shares / shares.sum(axis=0)))
        return weights
