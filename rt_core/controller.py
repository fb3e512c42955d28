"""A rig's controller in this process: each method checks its input and becomes one command."""

import os
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from nudgelab.rt_core.arrays import Array, numbered
from nudgelab.rt_core.assembly import (
    guiding_gains,
    impedance_gains,
    set_up_actuation,
    set_up_control,
    set_up_simulator,
)
from nudgelab.rt_core.assistance.steering import Steering
from nudgelab.rt_core.commands import Kind
from nudgelab.rt_core.compiled.records import Cell, as_floats
from nudgelab.rt_core.control.deformation import Space
from nudgelab.rt_core.control.gains import Gains
from nudgelab.rt_core.control.law import CompiledLaw
from nudgelab.rt_core.control.plan import moving_points, plan_points
from nudgelab.rt_core.drivers.interface import BUILT_IN, Traits
from nudgelab.rt_core.drivers.rehearsal import Rehearsal
from nudgelab.rt_core.envelope import Envelope
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.machine import Command, Machine
from nudgelab.rt_core.paths.table import Table
from nudgelab.rt_core.paths.timing import shortest_times
from nudgelab.rt_core.paths.trajectory import Prepared, prepare
from nudgelab.rt_core.plugins import load_object
from nudgelab.rt_core.row import columns, recorded_fields
from nudgelab.rt_core.settings import Axis, BendSpace, Control, Settings
from nudgelab.rt_core.signals.outputs import configure_outputs
from nudgelab.rt_core.signals.signaller import Signaller
from nudgelab.rt_core.status import Cause, Mode

MOST_REPLAN_POINTS = 1000


class Controller:
    def __init__(self, settings: Settings, urdf: str = "", traits: Traits = BUILT_IN) -> None:
        if settings.assistance and settings.assistance.worn and traits.safe_state == "hold":
            if traits is not BUILT_IN:
                raise InputError(
                    "A worn joint must not hold its wearer: its driver needs another safe_state."
                )
            traits = replace(traits, safe_state="zero")
        self.settings, self.traits, self.period = settings, traits, 1.0 / settings.loop.rate
        if settings.loop.cpu is not None and settings.loop.cpu >= (os.cpu_count() or 1):
            raise InputError(f"[loop] cpu is {settings.loop.cpu}, but this PC has {os.cpu_count()} CPUs.")
        self.envelope = Envelope(settings, urdf)
        self._control, self._cartesian_plan = settings.control, False
        self.machine = Machine()
        core = self.machine.core
        set_up_control(
            core.control, self.envelope, settings, self._gains(self._control, self._cartesian_plan)
        )
        set_up_actuation(core.control.actuation, traits)
        core.sensed.applied[:], core.link.present = np.nan, settings.robot.linked
        # Mostly qx, as for a hand that points down, where qw is near zero and its sign is noise.
        core.orientation[:4] = 0.5, 1.0, 0.0, 0.0
        if not settings.robot.linked:
            set_up_simulator(core.simulator, self.envelope, settings.simulation)
        self.joints = 0 if settings.robot.driver == "none" else self.envelope.arm.joints
        if not self.joints:
            state = core.control
            state.model.joints, state.mode, state.tared, state.sighted = 0, Mode.HOLD, True, True
            state.body.dynamics.frames.hand.rotation = np.eye(3)
        self.outputs = configure_outputs(core.outputs, settings.outputs, self.period)
        fields = recorded_fields(linked=settings.robot.linked, assisted=settings.assistance is not None)
        self.columns = columns(self.joints, self.outputs, fields, settings.assistance)
        self.steering = (
            Steering(self.machine, settings.assistance, self.envelope, self.joints)
            if settings.assistance
            else None
        )
        names = ["plan_t", "t", *numbered("q", self.joints), *numbered("tau_human", self.joints)]
        self._push_columns = np.array([self.columns[name] for name in names])
        self.signaller = Signaller(self.machine, self.joints, settings.policy.state)
        self.rehearsal = Rehearsal(self.machine, self.envelope.arm.joints)
        if name := settings.control.law:
            self._law = CompiledLaw(load_object(name), name)
            core.control.law.address = self._law.address

    def stop(self, cause: Cause = Cause.REQUESTED) -> None:
        self.machine.submit(Command(Kind.STOP, cause))

    def hold(self, *, recover: bool = True) -> None:
        self._submit(Kind.HOLD, int(not recover))

    def resume(self) -> None:
        self._submit(Kind.RESUME)

    def tare(self) -> None:
        self._submit(Kind.TARE)

    def guide(self, locked: Collection[Axis] = ()) -> None:
        self.machine.submit(Command(Kind.GUIDE, values=as_floats(guiding_gains(self.envelope, locked))))

    def track(self, position: Sequence[float], orientation: Sequence[float]) -> None:
        if self.joints:
            raise InputError('This rig has a robot. A tracker needs [robot] driver = "none".')
        if abs(np.linalg.norm(orientation) - 1) > 0.05:
            raise InputError("The orientation must be a quaternion (w, x, y, z) of length 1.")
        self.machine.submit(Command(Kind.TRACK, values=np.array([*position, *orientation], float)))

    def set_gains(self, **changes: Any) -> None:
        """Change fields of the rig's `[control]` section."""
        control = replace(self._control, **changes)
        self.machine.submit(Command(Kind.GAINS, values=as_floats(self._gains(control, self._cartesian_plan))))
        self._control = control

    def follow(
        self, table: Table, deformation: BendSpace | None = None, start_at: float | None = None
    ) -> Prepared:
        row = self.machine.newest()[0]
        plan = prepare(table, self.envelope, row.q_ref[: self.envelope.arm.joints], row.hand_q, start_at)
        space = Space[(deformation or self.settings.deformation.space).upper()]
        gains = as_floats(self._gains(self._control, plan.cartesian))
        self.machine.submit(Command(Kind.FOLLOW, space, gains, plan.points))
        self._cartesian_plan = plan.cartesian
        return plan

    def replan(self, points: Array, spacing: float) -> None:
        """Replace the rest of the running trajectory by rows of (its time, q), `spacing` seconds apart."""
        envelope, t, q = self.envelope, points[:, 0], points[:, 1:]
        if (
            q.shape[1] != self.joints
            or not 2 <= len(q) <= MOST_REPLAN_POINTS
            or not (np.diff(t) > 0).all()
            or np.isinf(t).any()
        ):
            raise InputError(
                f"A new plan has 2 to {MOST_REPLAN_POINTS} rows of rising t and {self.joints} joints."
            )
        if (
            fault := envelope.outside_range(q)
            or envelope.overloaded(q)
            or envelope.outside_workspace(hand := envelope.arm.hand_path(q))
        ):
            raise InputError(f"In the new plan, {fault[1]}")
        if shortest_times(envelope, np.diff(q, axis=0), np.diff(hand, axis=0)).max() > spacing:
            raise InputError("The new plan is too fast for the speed limits.")
        payload = moving_points(np.clip(q, envelope.soft_lower, envelope.soft_upper), t)
        self.machine.submit(Command(Kind.REPLAN, values=np.array([spacing]), payload=payload))

    def pushes(self, since: int) -> tuple[Array, int]:
        """Rows of (plan_t, seconds, q, torque) from that tick on, and the next tick to ask for.

        The torque is zero unless a person touches an arm that is following.
        """
        rows, at = self.machine.since(since), self.columns
        following = (rows[:, at["mode"]] == Mode.FOLLOW) & ~np.isnan(rows[:, at["plan_t"]])
        pushes = np.nan_to_num(rows.take(self._push_columns, axis=1), copy=False)
        pushes[:, 1] = self.period
        pushes[:, 2 + self.joints :] *= (following * rows[:, at["contact"]])[:, None]
        return pushes, int(rows[-1, at["tick"]]) + 1 if len(rows) else since

    def move_to(self, q: Sequence[float] | None = None) -> None:
        """Travel gently to joint positions; by default, home."""
        envelope = self.envelope
        target = (envelope.home if q is None else envelope.pose("q", q))[None]
        if fault := envelope.outside_workspace(envelope.arm.hand_path(target)):
            raise InputError(f"At that pose {fault[1]}")
        envelope.check_approach(self.machine.newest()[0].q_ref[: envelope.arm.joints], target[0])
        points = plan_points(np.clip(target, envelope.soft_lower, envelope.soft_upper), np.zeros(1))
        gains = as_floats(self._gains(self._control, self._cartesian_plan))
        self.machine.submit(Command(Kind.MOVE, values=gains, payload=points))

    def _gains(self, control: Control, cartesian_plan: bool) -> Cell[Gains]:
        automatic = "custom" if control.law else "cartesian" if cartesian_plan else "joint"
        return impedance_gains(
            self.envelope, control, automatic if control.impedance == "auto" else control.impedance
        )

    def _submit(self, kind: Kind, option: int = 0) -> None:
        self.machine.submit(
            Command(kind, option, as_floats(self._gains(self._control, self._cartesian_plan)))
        )
