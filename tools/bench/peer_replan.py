"""Our planner's cost and gradient in Pinocchio and NumPy, minimised by SciPy's SLSQP."""

import numpy as np
import pinocchio
from scipy.optimize import minimize

from nudgelab.policies.corrections import CorrectionLearner, optimiser
from nudgelab.policies.corrections.features import ROUND_ANGLE, ROUND_DISTANCE
from nudgelab.policies.corrections.task import Cup, Laptop, Table
from nudgelab.rt_core.arrays import Array


def _rounded(values: Array, rounding: float) -> tuple[Array, Array]:
    size = np.hypot(values, rounding)
    return size - rounding, values / size


class PeerPlanner:
    """It is handed the new weights, so it is spared the update. It stops at the same share of the cost."""

    def __init__(self, learner: CorrectionLearner) -> None:
        self._learner, arm = learner, learner.envelope.arm
        self._model = pinocchio.buildModelFromXML(arm.urdf)
        self._data, self._hand = self._model.createData(), self._model.getFrameId(arm.hand_link)
        self._ends, self._span, self.best = np.empty((2, arm.joints)), 1.0, 0.0

    def replan(self, path: Array, begins: float, time: float) -> None:
        duration = self._learner.task.duration
        was, will_be = np.linspace(begins, duration, len(path)), np.linspace(time, duration, len(path))
        guess = np.transpose([np.interp(will_be, was, joint) for joint in path.T])
        self._ends, self._span = guess[[0, -1]], 1 - time / duration
        options = {"ftol": optimiser.TOLERANCE * self._learner.cell[0].optimiser.cost, "maxiter": 1000}
        self.best = minimize(self.cost, guess[1:-1].ravel(), jac=True, method="SLSQP", options=options).fun

    def cost(self, free: Array) -> tuple[float, Array]:
        envelope, distance = self._learner.envelope, self._learner.cell[0].optimiser.distance
        path = np.vstack([self._ends[0], free.reshape(-1, self._ends.shape[1]), self._ends[1]])
        changes, samples = np.diff(path, axis=0), optimiser.samples_per_segment(len(path))
        length, shares = self._span / len(changes), (np.arange(samples) + 0.5) / samples
        q = (path[:-1, None] + shares[:, None] * changes[:, None]).reshape(-1, path.shape[1])
        hand, rotation, jacobian = self._kinematics(q)
        travel = np.sqrt((changes**2).sum(axis=1) + 1e-12)
        pace = np.repeat(travel / (length * distance), samples)

        past = q - np.clip(
            q, envelope.soft_lower + optimiser.JOINT_MARGIN, envelope.soft_upper - optimiser.JOINT_MARGIN
        )
        out = hand - np.clip(
            hand, envelope.box_low + optimiser.BOX_MARGIN, envelope.box_high - optimiser.BOX_MARGIN
        )
        timed, avoided = optimiser.PENALTY * ((past**2).sum(axis=1) + (out**2).sum(axis=1)), np.zeros(len(q))
        wrench = np.hstack([2 * optimiser.PENALTY * out, np.zeros_like(out)])
        for feature, weight in zip(self._learner.task.features, self._learner.weights.values(), strict=True):
            weight *= optimiser.FEATURE_SCALE * feature.samples
            if isinstance(feature, Table):
                values, slopes = _rounded(hand[:, 2] - feature.height, ROUND_DISTANCE)
                timed += weight * values
                wrench[:, 2] += weight * slopes
            elif isinstance(feature, Cup):
                east, north, up = (rotation @ feature.up).T
                values, slopes = _rounded(np.arctan2(lean := np.hypot(east, north), up), ROUND_ANGLE)
                timed += weight * values
                wrench[:, 3:5] += (weight * slopes / (lean + 1e-12) * np.array([-north, east])).T
            elif isinstance(feature, Laptop):
                reach = np.linalg.norm(away := hand[:, :2] - feature.centre, axis=1)
                values, slopes = _rounded(np.maximum(feature.radius - reach, 0), ROUND_DISTANCE)
                avoided += weight * values
                wrench[:, :2] -= (weight * pace * slopes / reach)[:, None] * away

        slope = (np.einsum("si,sij->sj", wrench, jacobian) + 2 * optimiser.PENALTY * past) * length / samples
        slope = slope.reshape(len(changes), samples, -1)
        pull = (
            changes * (2 / length + avoided.reshape(-1, samples).mean(axis=1) / (distance * travel))[:, None]
        )
        gradient = ((1 - shares) @ slope - pull)[1:] + (shares @ slope + pull)[:-1]
        return (changes**2).sum() / length + length / samples * (
            timed + pace * avoided
        ).sum(), gradient.ravel()

    def _kinematics(self, q: Array) -> tuple[Array, Array, Array]:
        poses, jacobians = np.empty((len(q), 4, 4)), np.empty((len(q), 6, q.shape[1]))
        model, data, hand, aligned = self._model, self._data, self._hand, pinocchio.LOCAL_WORLD_ALIGNED
        placement = data.oMf[hand]
        for row, each in enumerate(q):
            jacobians[row] = pinocchio.computeFrameJacobian(model, data, each, hand, aligned)
            poses[row] = placement.homogeneous
        return poses[:, :3, 3], poses[:, :3, :3], jacobians
