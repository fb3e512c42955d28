"""What each of the owner's requests does."""

import hashlib
from typing import Any

import numpy as np

from nudgelab.bridge import messages
from nudgelab.bridge.core.session import Session
from nudgelab.bridge.robots.robot import Robot
from nudgelab.rt_core.assistance.steering import Steering
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.paths.table import Table
from nudgelab.rt_core.settings import Settings
from nudgelab.rt_core.signals.policy import Policy
from nudgelab.rt_core.signals.policy_file import MAX_POLICY_BYTES

_NEED_NO_ROBOT = (
    messages.Hold
    | messages.Resume
    | messages.Policy
    | messages.Hidden
    | messages.BeginInteraction
    | messages.EndInteraction
    | messages.Assisting
)
_SIMULATED = (
    messages.SimulatePushes | messages.SimulateGrip | messages.SimulateFault | messages.SimulateWearer
)


def carry_out(session: Session, request: messages.Request, data: bytes | None) -> dict[str, Any]:
    """Returns the reply's own fields. A refusal is an `InputError`, and has changed nothing."""
    if isinstance(request, messages.Advance):
        if not session.fast:
            raise InputError("Only a fast run can be advanced; this one keeps real time.")
        session.advance(request.seconds, until_idle=request.until_idle)
        return {"state": session.state()}
    if session.recording_failure:
        raise InputError(f"The recording has failed ({session.recording_failure}). Start a new run.")
    if not session.controller.joints and not isinstance(request, _NEED_NO_ROBOT):
        raise InputError('This rig has no robot: its [robot] driver is "none".')
    if session.robot and isinstance(request, _SIMULATED):
        _require_simulator(session.robot, request)
    if isinstance(request, messages.Resume) or (isinstance(request, messages.Hold) and request.recover):
        session.before_resuming()
    result = _command(session, request, data)
    tick = session.controller.machine.last_command_tick
    if not isinstance(request, messages.Replan):  # up to fifty a second, and each is stored as a command
        session.event("request", tick, request=messages.arguments(request), **result)
    if session.fast:
        session.advance(session.controller.period)
    return {"tick": tick, **result}


def _require_simulator(robot: Robot, request: messages.Request) -> None:
    if isinstance(request, messages.SimulateFault) or not robot.link.wire.push:
        raise InputError(
            f"Simulated pushes and faults cannot be put on this robot ({robot.description}). "
            "`nudgelab simulate franka` takes its own."
        )


def _command(session: Session, request: messages.Request, data: bytes | None) -> dict[str, Any]:
    controller = session.controller
    match request:
        case messages.Hold():
            controller.hold(recover=request.recover)
        case messages.Resume():
            controller.resume()
        case messages.Tare():
            controller.tare()
        case messages.Guide():
            controller.guide(request.locked)
        case messages.Gains():
            controller.set_gains(
                **{key: value for key, value in messages.arguments(request).items() if key != "type"}
            )
        case messages.Move():
            controller.move_to(request.q)
        case messages.Follow():
            plan = controller.follow(_table(request, data), request.deformation, request.start_at)
            return {
                "seconds": plan.seconds,
                "notes": plan.notes,
                "sha256": hashlib.sha256(data or b"").hexdigest(),
            }
        case messages.Replan():
            if data is None or len(data) % (8 * (1 + controller.joints)):
                raise InputError(f"The second frame must hold rows of a time and {controller.joints} joints.")
            controller.replan(np.frombuffer(data, "<f8").reshape(-1, 1 + controller.joints), request.spacing)
        case messages.Policy():
            return _set_policy(session, request, data)
        case messages.BeginInteraction():
            return {"t": session.begin_interaction(request.hidden)}
        case messages.EndInteraction():
            return {"t": session.end_interaction()}
        case messages.Hidden():
            session.require_same_hidden(request.values)
            controller.signaller.set_hidden(request.values)
        case messages.SimulatePushes():
            controller.rehearsal.push(_table(request, data), with_trajectory=request.with_trajectory)
        case messages.SimulateGrip():
            controller.rehearsal.grip(request.velocity, request.stiffness, request.damping, request.strength)
        case messages.SimulateFault():
            controller.rehearsal.fault(stale=request.stale, nan=request.nan)
        case messages.SimulateWearer():
            controller.rehearsal.wear(request.swing, request.frequency, request.stiffness, request.damping)
        case _ if isinstance(request, messages.Assisting):
            _assist(controller.steering, request, data or b"")
    return {}


def _assist(steering: Steering | None, request: messages.Assisting, data: bytes) -> None:
    if steering is None:
        raise InputError("This rig gives no assistance. Add an [assistance] section to its rig file.")
    if len(data) % 8 or not np.isfinite(numbers := np.frombuffer(data, "<f8")).all():
        raise InputError("The second frame must hold finite little-endian float64 values.")
    match request:
        case messages.Belief():
            steering.believe(request.points, request.lengths, request.variances, numbers)
        case messages.Answer():
            steering.answer(numbers)
        case messages.Avoid():
            steering.avoid(numbers, request.reach)
        case messages.Withdraw():
            steering.withdraw()
        case messages.Trial():
            steering.trial(request.action)
        case messages.Context():
            steering.set_context(request.values)
        case messages.Cycle():
            steering.heel_strike()


def _table(request: messages.WithTable, data: bytes | None) -> Table:
    width = len(request.columns)
    if data is None or len(data) % (8 * width):
        raise InputError(f"The second frame must hold whole rows of {width} little-endian float64 values.")
    if len(set(request.columns)) < width:
        raise InputError(f"{request.name} names a column twice.")
    return Table(request.name, request.columns, np.frombuffer(data, "<f8").reshape(-1, width))


def _set_policy(session: Session, request: messages.Policy, data: bytes | None) -> dict[str, Any]:
    signaller = session.controller.signaller
    if data is None:
        signaller.set_policy(None)
        return {}
    if len(data) > MAX_POLICY_BYTES:
        raise InputError(f"A policy is limited to {MAX_POLICY_BYTES / 1e6:.0f} MB.")
    session.require_same_hidden(request.hidden)
    policy = Policy(data)
    signaller.set_policy(policy, request.hidden)
    session.recorder.policy(policy.sha256, policy.onnx)
    beside = [f"The policy runs in onnxruntime beside the loop, because {policy.why_not_compiled}."]
    outputs = session.controller.settings.outputs
    unfed = [
        f'"{output.name}"'
        for output in outputs
        if output.signal > policy.signals and outputs != Settings().outputs
    ]
    off = [f"The policy gives only {policy.signals} signal(s), so these stay off: {', '.join(unfed)}."]
    return {
        "sha256": policy.sha256,
        "state": signaller.state,
        "signals": policy.signals,
        "unshown": session.display.unshown(policy.signals),
        "compiled": not signaller.beside_loop,
        "notes": beside * signaller.beside_loop + off * bool(unfed),
    }
