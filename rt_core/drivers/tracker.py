"""A rig with no robot, where another program says where the hand is."""

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.compiled.geometry import from_quaternion, set_pose, triple
from nudgelab.rt_core.compiled.jit import step
from nudgelab.rt_core.compiled.records import Record
from nudgelab.rt_core.control.body import Sensed
from nudgelab.rt_core.control.modes import stop
from nudgelab.rt_core.control.state import ControlState
from nudgelab.rt_core.status import Cause, Lapse

FRESH_FOR = 0.25  # s


class Tracker(Record):
    fresh_for: float  # the signals are off once this has run out


@step
def take_pose(tracker: Tracker, state: ControlState, pose: Array) -> None:
    """`pose` is x, y, z, qw, qx, qy, qz."""
    tracker.fresh_for = FRESH_FOR
    set_pose(
        state.body.dynamics.frames.hand, triple(pose), from_quaternion(pose[3], pose[4], pose[5], pose[6])
    )


@step
def watch_tracker(tracker: Tracker, state: ControlState, sensed: Sensed) -> None:
    """Stands in for the control half of a tick."""
    tracker.fresh_for -= state.period
    if sensed.lapse == Lapse.CLIENT.value:
        stop(state, Cause.CLIENT_LOST)
