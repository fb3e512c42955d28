"""What the loop can be doing, and why it can stop. The numbers are stored in recordings."""

from enum import IntEnum


class Mode(IntEnum):
    STARTING = 0  # holding still while the force bias is measured
    HOLD = 1
    GUIDE = 2
    WAIT = 3  # a plan is paused until the person lets go
    APPROACH = 4  # travelling gently to where the plan starts or was left
    FOLLOW = 5
    STOPPED = 6


class Cause(IntEnum):
    NONE = 0
    REQUESTED = 1
    INTERRUPTED = 2
    CLIENT_LOST = 3
    STATE_NOT_FINITE = 4
    STATE_STALE = 5
    LAW_FAILED = 6
    TORQUE_NOT_FINITE = 7
    SIGNAL_NOT_FINITE = 8
    POLICY_STALE = 9
    TOO_FAST = 10
    OUTSIDE_WORKSPACE = 11
    UNEXPLAINED_LOAD = 12
    START_UNREACHABLE = 13
    RECORDING_FAILED = 14
    SHUTDOWN = 15
    RELEASED = 16
    CANNOT_FOLLOW = 17
    STOP_BUTTON = 18
    STOP_BUTTON_LOST = 19
    ROBOT_FAULT = 20
    USER_STOP = 21
    DISOBEYED = 22
    LOOP_STALLED = 23
    DEVICES_FAILED = 24


class Lapse(IntEnum):
    """Who has missed a deadline before a tick. Its column is `client_lost`."""

    NONE = 0
    CLIENT = 1
    LOOP = 2


EXPLANATIONS = {
    Cause.NONE: "",
    Cause.REQUESTED: "A client asked for a stop.",
    Cause.INTERRUPTED: "The program was interrupted with Ctrl-C.",
    Cause.CLIENT_LOST: "The commanding client's heartbeat stopped: it crashed, froze or lost its link.",
    Cause.STATE_NOT_FINITE: "The robot reported NaN or infinity. Check its driver and sensors.",
    Cause.STATE_STALE: "The robot's state stopped arriving. Check its link.",
    Cause.LAW_FAILED: "Your control law raised an error or wrote NaN. Fix it, or change the impedance.",
    Cause.TORQUE_NOT_FINITE: "The computed torque was NaN or infinite. Check the masses in the arm's model.",
    Cause.SIGNAL_NOT_FINITE: "The policy gave NaN or infinity. Set another policy or other hidden values.",
    Cause.POLICY_STALE: "The policy running beside the loop stopped answering. Set another policy.",
    Cause.TOO_FAST: "The arm was forced well past its speed limit.",
    Cause.OUTSIDE_WORKSPACE: "The hand was forced out of the workspace. Guide it back.",
    Cause.UNEXPLAINED_LOAD: "The arm was loaded while its force bias was measured. Let go, and check [tool].",
    Cause.START_UNREACHABLE: "The workspace blocks the way to the trajectory. Guide the arm nearer to it.",
    Cause.RECORDING_FAILED: "The recording could not be written in time. Check the disk, and start again.",
    Cause.CANNOT_FOLLOW: "The arm keeps falling behind with nobody touching it. Check its load and limits.",
    Cause.STOP_BUTTON: "The stop button was pressed, or its wire is broken.",
    Cause.STOP_BUTTON_LOST: "The board with the stop button stopped answering.",
    Cause.ROBOT_FAULT: "The robot stopped taking commands.",
    Cause.USER_STOP: "The robot's own stop button was pressed.",
    Cause.DISOBEYED: "The robot did not move at the velocity that it was sent. Check its mode and driver.",
    Cause.LOOP_STALLED: "The core process stood still: it was frozen, or the PC is overloaded.",
    Cause.DEVICES_FAILED: "The process that drives the boards and speakers crashed or froze.",
    Cause.SHUTDOWN: "The run ended.",
    Cause.RELEASED: "The commanding client finished and left.",
}
