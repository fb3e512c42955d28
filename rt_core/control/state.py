"""Everything that the control half of a tick keeps."""

from nudgelab.rt_core.arm.model import Model
from nudgelab.rt_core.compiled.records import Record, Vector
from nudgelab.rt_core.control.actuation import Actuation
from nudgelab.rt_core.control.body import Body
from nudgelab.rt_core.control.deformation import Deformation
from nudgelab.rt_core.control.gains import Schedule
from nudgelab.rt_core.control.impedance import Spring
from nudgelab.rt_core.control.law import Law
from nudgelab.rt_core.control.limits import Limits
from nudgelab.rt_core.control.person import Person
from nudgelab.rt_core.control.plan import Plan
from nudgelab.rt_core.control.reference import Reference


class ControlState(Record):
    period: float
    model: Model
    limits: Limits
    body: Body
    person: Person
    plan: Plan
    deformation: Deformation
    reference: Reference
    gains: Schedule
    spring: Spring
    law: Law
    assistance: Vector  # a torque that helps the wearer of a joint
    unassisted: Vector  # what hand guiding alone would command
    torque: Vector  # the command, without gravity
    actuation: Actuation

    mode: int
    cause: int
    time_in_mode: float
    tared: bool
    sighted: bool  # the robot takes commands, and its state is fresh and finite
    sequence: float
    state_age: float
    relief: Vector  # how far the reference has yet to back off from someone who holds the arm
    play: float  # how far a guided arm may lead its reference
    struggles: int  # pauses in a row with nobody touching the arm
    paused_at: float  # the plan's clock at the last pause
    stalled: float  # for how long an approach has made no progress
