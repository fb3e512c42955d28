"""Our Cartesian tick while following, written again with Pinocchio, NumPy and onnxruntime.

It is the `tick` benchmark's peer and an independent check: given the same inputs it must send the same
torque. It leaves out commands, mode changes and the corrections made at a limit, and only checks for them.
"""

import math

import numpy as np
import pinocchio
from scipy.linalg.lapack import dposv

from nudgelab.rt_core.arm.kinematics import LEVER
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.control import deformation, limits, person, reference, safety
from nudgelab.rt_core.control.body import LEAST_MOBILITY, WRENCH_DAMPING
from nudgelab.rt_core.control.impedance import STABLE_DAMPING
from nudgelab.rt_core.control.plan import SPACING
from nudgelab.rt_core.controller import Controller
from nudgelab.tools.bench.calls import BoundSession

ALIGNED, WORLD = pinocchio.LOCAL_WORLD_ALIGNED, pinocchio.Convention.WORLD
_SPLINE = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6
_WEIGHTS = np.diag([1.0] * 3 + [LEVER**-2] * 3)


def _norm(vector: Array) -> float:
    return math.sqrt(vector.dot(vector))


class PeerTick:
    def __init__(self, controller: Controller, points: Array, session: BoundSession, ticks: int) -> None:
        """Takes over from a controller that is following `points` at full pace, untouched so far."""
        state, envelope, safe = (
            controller.machine.core.control,
            controller.envelope,
            controller.settings.safety,
        )
        n, self.period, self.session = envelope.arm.joints, controller.period, session
        self.model = pinocchio.buildModelFromXML(envelope.arm.urdf)
        self.model.armature[:] = state.model.rotor_inertia[:n]
        self.data, self.scratch = self.model.createData(), self.model.createData()
        self.hand = self.model.getFrameId(envelope.arm.hand_link)

        self.low, self.high = (
            np.r_[envelope.soft_lower, envelope.box_low],
            np.r_[envelope.soft_upper, envelope.box_high],
        )
        self.top_speed = limits.GUARDED_SPEED * np.r_[envelope.joint_speed, [safe.hand_speed] * 3]
        self.torque_limit, self.torque_step = envelope.torque, safe.torque_rate * self.period
        self.safe, self.drive_force = safe, float(state.limits.drive_force)
        self.gentle = state.limits.gentle_joint_speed[:n].copy()
        self.stiffness, self.nullspace = (
            state.gains.present.hand[:6].copy(),
            float(state.gains.present.nullspace),
        )
        self.wrench_damping, self.least_mobility = WRENCH_DAMPING * _WEIGHTS, LEAST_MOBILITY * np.eye(6)

        self.smoothing, self.threshold = float(state.person.smoothing), state.person.threshold[:n].copy()
        self.filtered, self.bias = state.person.filtered[:n].copy(), state.person.bias[:n].copy()
        reach = person.LARGEST_DRIFT * self.threshold
        self.bias_low, self.bias_high = state.person.tared[:n] - reach, state.person.tared[:n] + reach
        self.contact, self.disagreement = False, 0.0

        self.points, self.clock = (
            points[: -len(state.torque)].reshape(-1, n + 1)[:, :n].copy(),
            float(state.plan.clock),
        )
        self.bend, self.ahead = (
            np.zeros((deformation.NODES, 6 + n)),
            np.arange(deformation.NODES) / deformation.NODES,
        )
        self.window, self.fraction, self.remaining = (
            float(state.deformation.duration),
            float(state.deformation.fraction),
            0.0,
        )
        self.bend_gain = (
            np.r_[state.deformation.hand_gain[:6], [state.deformation.joint_gain] * n]
            * deformation.SHAPE_SCALE
            * self.period
        )
        self.q_plan, self.q_ref, self.dq_ref, self.drift, self.drift_acceleration, self.torque = (
            values[:n].copy()
            for values in (
                state.plan.q,
                state.reference.q,
                state.reference.dq,
                state.reference.drift,
                state.reference.drift_acceleration,
                state.torque,
            )
        )
        self._place_reference()
        self.levels, self.slew = np.zeros(len(session.output)), 5.0 * self.period
        self.rows, self.count = np.zeros((ticks, 6 * n + 9 + 3 * len(self.levels))), 0
        self.at_a_limit = False

    def tick(self, q: Array, dq: Array, sensed: Array) -> Array:
        if not math.isfinite(q.dot(dq) + sensed.dot(sensed)):
            raise FloatingPointError
        model, data = self.model, self.data
        mass = pinocchio.crba(model, data, q, WORLD)
        jacobian = pinocchio.getFrameJacobian(model, data, self.hand, ALIGNED)
        pose = pinocchio.updateFramePlacement(model, data, self.hand)
        position, rotation = pose.translation, pose.rotation
        gravity = pinocchio.computeGeneralizedGravity(model, data, q).copy()
        coriolis = pinocchio.nonLinearEffects(model, data, q, dq) - gravity
        inverse_mass = pinocchio.computeMinverse(model, data, q)
        to_wrench = dposv(jacobian.dot(jacobian.T) + self.wrench_damping, jacobian)[1]

        human, wrench = self._estimate(sensed, to_wrench)
        ddq_ref = self._move_reference(self._gap(human, wrench, jacobian))

        response = jacobian.dot(inverse_mass)
        mobility = response.dot(jacobian.T) + self.least_mobility
        to_force = dposv(mobility[:3, :3], response[:3])[1]
        null = -jacobian.T.dot(to_wrench)
        null.flat[:: len(q) + 1] += 1
        error, twist = self.q_ref - q, jacobian.dot(dq)
        hand_error = np.concatenate(
            (self.position_ref - position, pinocchio.log3(self.rotation_ref.dot(rotation.T)))
        )
        at_joints, at_hand = self.nullspace * null.dot(error), self.stiffness * hand_error
        spring = at_joints + at_hand.dot(jacobian)
        energy = 0.5 * (at_joints.dot(error) + at_hand.dot(hand_error))
        hand_damping = 2 * np.sqrt(self.stiffness / mobility.diagonal())
        null_damping = np.minimum(
            2 * np.sqrt(self.nullspace * mass.diagonal()),
            STABLE_DAMPING / self.period / inverse_mass.diagonal(),
        )
        drive = spring + (hand_damping * (self.jacobian_ref.dot(self.dq_ref) - twist)).dot(jacobian)
        drive += null.dot(null_damping * null.dot(self.dq_ref - dq)) + mass.dot(ddq_ref)

        drive /= max(1.0, _norm(to_force.dot(drive)) / self.drive_force)
        pushed = drive + human
        velocity = np.concatenate((dq, twist[:3]))
        predicted = (
            velocity + np.concatenate((inverse_mass.dot(pushed), response[:3].dot(pushed))) / safety.RESPONSE
        )
        self.at_a_limit |= (
            self._outside(np.concatenate((q, position)), predicted)
            or max(_norm(to_force.dot(spring)), _norm(wrench[:3])) > self.drive_force
            or energy > self.safe.spring_energy
        )
        change = (
            (drive + coriolis + gravity).clip(-self.torque_limit, self.torque_limit) - gravity - self.torque
        )
        self.torque = self.torque + change / max(1.0, abs(change).max() / self.torque_step)

        self.session.input[:2] = position[:2]
        self.session.run()
        signal = self.session.output
        self.levels += np.minimum(np.maximum(0.5 + 0.5 * signal - self.levels, -self.slew), self.slew)
        parts = (q, dq, sensed, self.q_ref, self.torque, human, position, self.position_ref, wrench[:3])
        np.concatenate((*parts, signal, self.levels, np.rint(60 * self.levels)), out=self.rows[self.count])
        self.count += 1
        return self.torque

    def _estimate(self, sensed: Array, to_wrench: Array) -> tuple[Array, Array]:
        self.filtered += self.smoothing * (sensed - self.filtered)
        human = self.filtered - self.bias
        level = abs(human / self.threshold).max()
        touching = level > (person.RELEASE_LEVEL if self.contact else 1.0)
        self.disagreement = self.disagreement + self.period if touching != self.contact else 0.0
        if self.disagreement >= (person.TOUCH_TIME if touching else person.RELEASE_TIME):
            self.contact, self.disagreement = touching, 0.0
        if level <= person.CLEAR_PUSH:
            lag = (
                person.LOADED_DRIFT_TIME
                if self.contact or level > person.RELEASE_LEVEL
                else person.DRIFT_TIME
            )
            self.bias = np.minimum(
                np.maximum(self.bias + human * (self.period / lag), self.bias_low), self.bias_high
            )
        return human, to_wrench.dot(human)

    def _gap(self, human: Array, wrench: Array, jacobian: Array) -> Array:
        if self.contact:
            phase = self.ahead[1:] - self.fraction / deformation.NODES
            shape, push = (
                phase * (1 - phase),
                np.concatenate((wrench, human - wrench.dot(jacobian))) * self.bend_gain,
            )
            self.bend[1:] += (shape * shape * shape)[:, None] * push
            self.remaining = self.window
        self.remaining = max(self.remaining - self.period, 0.0)
        self.fraction += self.period * deformation.NODES / self.window
        if self.fraction >= 1:
            self.bend[:-1], self.bend[-1], self.fraction = self.bend[1:], 0.0, self.fraction - 1
        node, share = divmod(self.fraction + deformation.NODES / (reference.POSITION_RATE * self.window), 1)
        bend = np.dot((1 - share, share), self.bend[int(node) : int(node) + 2])
        gap: Array = self.q_plan + bend[6:] - self.q_ref
        if self.remaining == 0:
            return gap
        pinocchio.forwardKinematics(self.model, self.scratch, self.q_plan)
        plan = pinocchio.updateFramePlacement(self.model, self.scratch, self.hand)
        turn = pinocchio.log3(pinocchio.exp3(bend[3:6]).dot(plan.rotation).dot(self.rotation_ref.T))
        error, at_ref = (
            np.concatenate((plan.translation + bend[:3] - self.position_ref, turn)),
            self.jacobian_ref,
        )
        damping = reference.BEND_DAMPING + reference.BEND_DAMPING_PER_ERROR * _norm(error[:3])
        gap += dposv(at_ref.dot(at_ref.T) + damping * _WEIGHTS, error - at_ref.dot(gap))[1].dot(at_ref)
        return gap

    def _move_reference(self, gap: Array) -> Array:
        self.clock += self.period
        segment = int(self.clock / SPACING)
        u = self.clock / SPACING - segment
        q_plan = np.dot((1.0, u, u * u, u * u * u), _SPLINE).dot(self.points[segment : segment + 4])
        plan_velocity, self.q_plan = (q_plan - self.q_plan) / self.period, q_plan

        wanted, linear = gap * reference.POSITION_RATE, self.jacobian_ref[:3]
        wanted /= max(
            1.0,
            abs(wanted / self.gentle).max(),
            _norm(linear.dot(wanted)) / self.safe.gentle_speed,
            reference.POSITION_RATE * math.sqrt(abs(gap).max() / reference.GENTLE_ACCELERATION),
        )
        needed = (wanted - self.drift) * reference.VELOCITY_RATE
        needed /= max(
            1.0,
            abs(needed).max()
            / (reference.GENTLE_ACCELERATION + reference.BRAKING_RATE * abs(self.drift).max()),
        )
        self.drift_acceleration += (needed - self.drift_acceleration) * (
            reference.ACCELERATION_RATE * self.period
        )
        self.drift += self.drift_acceleration * self.period
        velocity = plan_velocity + self.drift
        place = np.concatenate((self.q_ref, self.position_ref))
        self.at_a_limit |= self._outside(place, np.concatenate((velocity, linear.dot(velocity))))
        acceleration: Array = (velocity - self.dq_ref) / self.period
        self.q_ref, self.dq_ref = self.q_ref + velocity * self.period, velocity
        self._place_reference()
        return acceleration

    def _place_reference(self) -> None:
        self.jacobian_ref = pinocchio.computeFrameJacobian(
            self.model, self.scratch, self.q_ref, self.hand, ALIGNED
        )
        pose = self.scratch.oMf[self.hand]
        self.position_ref, self.rotation_ref = pose.translation.copy(), pose.rotation.copy()

    def _outside(self, place: Array, velocity: Array) -> bool:
        """For the joints and the hand together: too fast, or too fast for the distance left."""
        room, speed = np.where(velocity > 0, self.high - place, place - self.low), abs(velocity)
        allowed = np.minimum(
            np.minimum(limits.FENCE_RATE * room, np.sqrt(2 * limits.FENCE_BRAKING * abs(room))),
            self.top_speed,
        )
        return bool((speed > allowed).any()) or _norm(velocity[-3:]) > self.top_speed[-1]
