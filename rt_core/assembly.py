"""Filling a core's memory from a rig's settings."""

import math
from collections.abc import Collection
from typing import get_args

import numpy as np

from nudgelab.rt_core.arrays import LANES, Array
from nudgelab.rt_core.compiled.chance import seed_from
from nudgelab.rt_core.compiled.records import Cell
from nudgelab.rt_core.control.actuation import Actuation, SafeState
from nudgelab.rt_core.control.gains import Gains
from nudgelab.rt_core.control.limits import DRIVE_SHARE, FENCE_BRAKING, Fence, Limits
from nudgelab.rt_core.control.safety import RESPONSE
from nudgelab.rt_core.control.state import ControlState
from nudgelab.rt_core.drivers.interface import Traits
from nudgelab.rt_core.drivers.simulated import SimulatedArm
from nudgelab.rt_core.envelope import Envelope
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.settings import Axis, Control, Settings, Simulation

# Joint stiffnesses, per N m of rated torque.
DEFAULT_STIFFNESS = 4.0
SAFE_STIFFNESS = 3.0
HIGHEST_STIFFNESS = 25.0
PRISMATIC_STIFFER = 10.0  # a tenth of a metre counts as a radian
LOCK_STIFFNESS = (2000.0,) * 3 + (60.0,) * 3
GUIDE_DAMPING_RATIO = 0.04
GENTLE_JOINT_SPEED = 0.5  # rad/s
BRAKED_SHARE = 0.8


def padded(values: Array | tuple[float, ...], fill: float = 0.0) -> Array:
    return np.pad(np.asarray(values, float), (0, LANES - len(values)), constant_values=fill)


def _stiffness(envelope: Envelope, per_torque: float) -> Array:
    return per_torque * envelope.rating * np.where(envelope.arm.prismatic, PRISMATIC_STIFFER, 1.0)


def _faint_torque(envelope: Envelope) -> Array:
    """The scale of a joint's sensor errors and friction: 1.5 N m at a Panda's base, 0.5 at its wrist."""
    return 0.3 + 0.014 * envelope.rating


def contact_thresholds(envelope: Envelope, settings: Settings) -> Array:
    return envelope.per_joint("[contact] torque", settings.contact.torque, _faint_torque(envelope))


def impedance_gains(envelope: Envelope, control: Control, impedance: str) -> Cell[Gains]:
    stiffness = envelope.per_joint(
        "joint_stiffness", control.joint_stiffness, _stiffness(envelope, DEFAULT_STIFFNESS)
    )
    if (stiffness > (highest := _stiffness(envelope, HIGHEST_STIFFNESS))).any():
        raise InputError(f"joint_stiffness is above this arm's highest, {highest.tolist()}.")
    if impedance == "custom" and control.law is None:
        raise InputError('The "custom" impedance needs a law: set [control] law in the rig file.')
    cell = Gains.cell()
    gains = cell[0]
    gains.damping_ratio, gains.custom = control.damping_ratio, float(impedance == "custom")
    if impedance == "cartesian":
        gains.hand = padded((control.translation_stiffness,) * 3 + (control.rotation_stiffness,) * 3)
        gains.nullspace = control.nullspace_stiffness
    else:
        gains.joint = padded(stiffness)
    return cell


def guiding_gains(envelope: Envelope, locked: Collection[Axis]) -> Cell[Gains]:
    cell = Gains.cell()
    gains = cell[0]
    gains.joint, gains.damping_ratio = padded(_stiffness(envelope, SAFE_STIFFNESS)), GUIDE_DAMPING_RATIO
    gains.lock = padded(np.multiply(LOCK_STIFFNESS, [axis in locked for axis in get_args(Axis)]))
    return cell


def _set_fence(fence: Fence, low: Array, high: Array) -> None:
    fence.low, fence.high = padded(low, -np.inf), padded(high, np.inf)
    fence.closed_low[:], fence.closed_high[:] = -np.inf, np.inf
    fence.braking[:] = FENCE_BRAKING


def _keep_makers_braking(fence: Fence, envelope: Envelope) -> None:
    """A share of the speed that an FR3 allows near a limit, less what the guard's lag adds."""
    arm = envelope.arm
    braked = np.flatnonzero(arm.braking > 0)
    fence.braking[braked], fence.margin[braked] = (
        BRAKED_SHARE**2 * arm.braking[braked],
        envelope.margin[braked],
    )
    fence.offset[braked] = BRAKED_SHARE * arm.speed_offset[braked] + fence.braking[braked] / RESPONSE


def _set_limits(limits: Limits, envelope: Envelope) -> None:
    safety = envelope.safety
    _set_fence(limits.joints, envelope.soft_lower, envelope.soft_upper)
    _keep_makers_braking(limits.joints, envelope)
    _set_fence(limits.workspace, envelope.box_low, envelope.box_high)
    limits.joint_speed, limits.torque = padded(envelope.joint_speed, 1.0), padded(envelope.torque)
    limits.rated_torque = padded(envelope.rating)
    limits.gentle_joint_speed = np.minimum(limits.joint_speed / 2, GENTLE_JOINT_SPEED)
    limits.torque_rate, limits.spring_energy = safety.torque_rate, safety.spring_energy
    limits.drive_force, limits.hand_speed = DRIVE_SHARE * safety.hand_force, safety.hand_speed
    limits.gentle_speed = min(safety.gentle_speed, safety.hand_speed / 2)


def set_up_control(state: ControlState, envelope: Envelope, settings: Settings, gains: Cell[Gains]) -> None:
    state.period = state.law.state.period = 1.0 / settings.loop.rate
    state.model = envelope.arm.model
    _set_limits(state.limits, envelope)
    state.plan.joints, state.plan.file_time = envelope.arm.joints, math.nan

    state.person.threshold = padded(contact_thresholds(envelope, settings), 1.0)
    state.person.smoothing = -math.expm1(-2 * math.pi * settings.contact.cutoff * state.period)

    bend = settings.deformation
    state.deformation.duration, state.deformation.joint_gain = bend.duration, bend.joint
    state.deformation.hand_gain = padded((bend.translation,) * 3 + (bend.rotation,) * 3)

    schedule = state.gains
    schedule.safe.joint, schedule.safe.damping_ratio = padded(_stiffness(envelope, SAFE_STIFFNESS)), 1.0
    schedule.present = schedule.start = schedule.safe
    schedule.target = gains[0]


def set_up_actuation(actuation: Actuation, traits: Traits) -> None:
    actuation.takes_velocity, actuation.lacks_gravity = traits.takes == "velocity", not traits.adds_gravity
    actuation.safe_state = SafeState[traits.safe_state.upper()]
    actuation.effort = float(actuation.safe_state == SafeState.HOLD)


def set_up_simulator(simulator: SimulatedArm, envelope: Envelope, simulation: Simulation) -> None:
    """The figures are our choices, meant to resemble what is left after a Franka's own compensation."""
    arm, random = envelope.arm, np.random.default_rng(simulation.seed)
    start = (
        envelope.home if simulation.start is None else envelope.pose("[simulation] start", simulation.start)
    )
    if fault := envelope.overloaded(start[None]):
        raise InputError(f"At its start, {fault[1]}")
    simulator.q, simulator.lower, simulator.upper = padded(start), padded(arm.lower), padded(arm.upper)
    simulator.model, simulator.anchor = arm.model, simulator.q
    for link in simulator.model.links[: arm.joints]:
        error = 1.0 + simulation.model_error * random.uniform(-1, 1)
        link.mass *= error
        link.inertia *= error
    typical = _faint_torque(envelope)
    simulator.dry_friction = simulator.viscous_friction = padded(simulation.friction * 0.35 * typical)
    simulator.torque_bias = padded(simulation.noise * typical * random.uniform(-0.8, 0.8, arm.joints))
    simulator.torque_noise = padded(simulation.noise * 0.1 * typical)
    simulator.position_noise, simulator.velocity_noise = simulation.noise * 1e-5, simulation.noise * 1e-3
    seed_from(simulator.random, random)
