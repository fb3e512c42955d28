"""A simulated person's pushes on a rig's simulated arm."""

import numpy as np

from nudgelab.bridge import Rig, State
from nudgelab.policies.corrections.people import LOOK, Person


def push_as(person: Person, rig: Rig, before: State, state: State) -> None:
    """Call it every LOOK seconds, with the states at the last look and at this one."""
    if state.plan_t is not None:
        heading = (state.q_ref - before.q_ref) / (state.t - before.t)
        torque = person.act(state.plan_t, state.q_ref, heading) @ person.arm.jacobian
        rig.simulation.push({"t": [0, 2 * LOOK], "tau": np.tile(torque, (2, 1))})
