"""Everything that a Franka can object to, in plain words, with its remedy."""

from collections.abc import Iterable

from nudgelab.rt_core.drivers.franka.protocol import RobotMode

_GUIDE_AWAY = "Guide it away with the buttons on its wrist, then resume."
_SLOWER = "Push it less hard, or lower [safety] hand_speed and joint_speed, then resume."
_OTHER_PROGRAM = (
    "nudgelab sends only torques, so check that Desk or another program was not moving it. Resume."
)
_STEADY_BASE = "Keep the base still, restart the robot, and contact Franka if it happens again."

_ERRORS = {
    "joint_position_limits_violation": "A joint went past its limit. Recover it in Desk, then resume.",
    "cartesian_position_limits_violation": f"The arm crossed a virtual wall set in Desk. {_GUIDE_AWAY}",
    "self_collision_avoidance_violation": f"The arm was about to hit itself. {_GUIDE_AWAY}",
    "joint_velocity_violation": f"A joint moved too fast; near its limits an FR3 allows little. {_SLOWER}",
    "cartesian_velocity_violation": f"The hand or elbow moved too fast. {_SLOWER}",
    "force_control_safety_violation": "A force passed the robot's own threshold. Free the arm, then resume.",
    "joint_reflex": "A joint met more than [robot] reflex_torque. Check for harm, then resume.",
    "cartesian_reflex": "The hand met more than [robot] reflex_force. Check for harm, then resume.",
    "max_goal_pose_deviation_violation": f"A motion ended far from its goal. {_OTHER_PROGRAM}",
    "max_path_pose_deviation_violation": "The arm went further from its start than the robot allows. Resume.",
    "cartesian_velocity_profile_safety_violation": f"A built-in motion was too fast. {_OTHER_PROGRAM}",
}
_GENERATED = {
    "joint_position_motion_generator_start_pose_invalid": "started away from the arm's joint positions",
    "joint_motion_generator_position_limits_violation": "led into a joint limit",
    "joint_motion_generator_velocity_limits_violation": "was too fast for a joint",
    "joint_motion_generator_velocity_discontinuity": "had a jump in joint speed",
    "joint_motion_generator_acceleration_discontinuity": "had a jump in joint acceleration",
    "cartesian_position_motion_generator_start_pose_invalid": "started away from the hand",
    "cartesian_motion_generator_elbow_limit_violation": "led into the elbow's limit",
    "cartesian_motion_generator_velocity_limits_violation": "was too fast for the hand",
    "cartesian_motion_generator_velocity_discontinuity": "had a jump in hand speed",
    "cartesian_motion_generator_acceleration_discontinuity": "had a jump in hand acceleration",
    "cartesian_motion_generator_elbow_sign_inconsistent": "flipped the elbow",
    "cartesian_motion_generator_start_elbow_invalid": "started away from the elbow",
    "force_controller_desired_force_tolerance_violation": "asked for too much force",
    "start_elbow_sign_inconsistent": "started with the elbow flipped",
}
_SOLVED = {
    "cartesian_motion_generator_joint_position_limits_violation": "of the hand led into a joint limit",
    "cartesian_motion_generator_joint_velocity_limits_violation": "of the hand was too fast for a joint",
    "cartesian_motion_generator_joint_velocity_discontinuity": "of the hand made a joint's speed jump",
    "cartesian_motion_generator_joint_acceleration_discontinuity": "of the hand jerked a joint",
    "cartesian_position_motion_generator_invalid_frame_flag": "held a matrix that is no pose",
}


def _commanded(faults: dict[str, str]) -> dict[str, str]:
    return {name: f"A commanded motion {fault}. {_OTHER_PROGRAM}" for name, fault in faults.items()}


ERRORS = {
    **_ERRORS,
    **_commanded(_GENERATED),
    "communication_constraints_violation": (
        "Twenty commands in a row were late or lost. Connect the PC straight to the control box, "
        "run `nudgelab doctor`, then resume."
    ),
    "power_limit_violation": "The motion needed too much power. Slow it or lighten the load, then resume.",
    **_commanded(_SOLVED),
    "controller_torque_discontinuity": "The torque jumped. Lower [safety] torque_rate, then resume.",
    "joint_p2p_insufficient_torque_for_planning": "The load is too heavy for a Desk motion. Lighten it.",
    "tau_J_range_violation": "A torque sensor reached its limit. Free the arm, check its load, and resume.",
    "instability_detected": "The arm vibrated. Lower its stiffness or damping, check [tool], and resume.",
    "joint_move_in_wrong_direction": f"A joint that is past its limit was moved further. {_GUIDE_AWAY}",
    **_commanded(
        {
            "cartesian_spline_motion_generator_violation": "along a spline led into a joint limit",
            "joint_via_motion_generator_planning_joint_limit_violation": "via points led into a limit",
        }
    ),
    "base_acceleration_initialization_timeout": f"The robot could not find which way is down. {_STEADY_BASE}",
    "base_acceleration_invalid_reading": f"The base's accelerometer gives no usable reading. {_STEADY_BASE}",
}
"""By libfranka's names, in the order of the state's flags."""

_MODES = {
    RobotMode.OTHER: "Its joints are locked, or it is not ready. Unlock them and activate FCI in Desk.",
    RobotMode.IDLE: "It holds still by itself. Resume to take control again.",
    RobotMode.MOVE: "It is moving under other control. End that motion in Desk.",
    RobotMode.GUIDING: "It is being guided with its own buttons. Let go of them, then resume.",
    RobotMode.REFLEX: "A reflex stopped it. Resume to clear the error.",
    RobotMode.USER_STOPPED: "Release the robot's stop button, then go on.",
    RobotMode.RECOVERING: "It is recovering from an error. Wait a moment, then resume.",
}
_SAFETY = "One of its safety functions is active. See the safety settings (Watchman) in Desk."
_STATUSES = {
    "preempted": "The motion was ended from outside, as by the stop button.",
    "safety_preempted": _SAFETY,
    "safety_rejected": _SAFETY,
    "singular": f"It is in a singular pose. {_GUIDE_AWAY}",
    "invalid_argument": "It finds a value invalid. Check [tool] and the reflex thresholds under [robot].",
    "manual": "It needs a manual recovery. Follow the steps in Desk, then resume.",
    "emergency": "Its emergency stop is active. Release it, unlock the joints in Desk, then resume.",
    "input_error": "It reports an error at its safety inputs. Check their wiring and Desk.",
}


def explain(mode: int, errors: Iterable[str], status: str = "") -> str:
    """Why a robot in `mode` takes no commands. `status` is its last answer over TCP."""
    listed = [f"{ERRORS[name]} ({name})" for name in errors]
    if mode == RobotMode.USER_STOPPED or not (listed or status in _STATUSES):
        return " ".join([*listed, _MODES.get(RobotMode(mode) if mode in _MODES else RobotMode.OTHER, "")])
    return " ".join(filter(None, [*listed, _STATUSES.get(status)]))
