"""A user's own control law: `law(state, torque)`, compiled apart and called through its address."""

from collections.abc import Callable
from typing import Any

import numba
from numba import types
from numba.core.errors import NumbaError

from nudgelab.rt_core.arm.kinematics import hand_position
from nudgelab.rt_core.compiled.apart import address_of, call_at
from nudgelab.rt_core.compiled.jit import OPTIONS, step
from nudgelab.rt_core.compiled.lanes import Lanes, filled, load, store, store_at
from nudgelab.rt_core.compiled.linalg import all_finite
from nudgelab.rt_core.compiled.records import HandRows, Matrix, Record, Vector
from nudgelab.rt_core.control.body import Body
from nudgelab.rt_core.control.person import Person
from nudgelab.rt_core.control.reference import Reference
from nudgelab.rt_core.errors import InputError, suggestion


class LawState(Record):
    """A copy, so that a law cannot disturb the state that safety relies on. Arrays are zero-padded."""

    t: float
    period: float
    q: Vector
    dq: Vector
    q_ref: Vector
    dq_ref: Vector
    ddq_ref: Vector
    tau_human: Vector
    tau_impedance: Vector
    hand: Vector
    hand_ref: Vector
    jacobian: HandRows
    mass_matrix: Matrix
    memory: Vector  # the law's own, kept between ticks


class Law(Record):
    address: int
    state: LawState
    torque: Vector


_ARGUMENTS = (numba.from_dtype(LawState.layout), types.float64[::1])


@step
def run_law(law: Law, body: Body, reference: Reference, person: Person, impedance: Lanes) -> bool:
    """Fill `law.torque`, and say whether it can be used."""
    state, frames = law.state, body.dynamics.frames
    store(state.q, load(body.q))
    store(state.dq, load(body.dq))
    store(state.q_ref, load(reference.q))
    store(state.dq_ref, load(reference.dq))
    store(state.ddq_ref, load(reference.ddq))
    store(state.tau_human, load(person.torque))
    store(state.tau_impedance, impedance)
    store(state.hand, hand_position(frames))
    store(state.hand_ref, hand_position(reference.frames))
    for axis in range(6):
        store_at(state.jacobian, axis, load(frames.jacobian, axis))
    for joint in range(frames.joints):
        store_at(state.mass_matrix, joint, load(body.dynamics.mass, joint))
    store(law.torque, filled(0.0))
    return call_at(law.address, state, law.torque[: frames.joints]) and all_finite(load(law.torque))


class CompiledLaw:
    """Holds the machine code that `address` points to."""

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        source = getattr(function, "py_func", function)
        try:
            self._code = numba.njit(types.none(*_ARGUMENTS), boundscheck=True, **OPTIONS)(source)
        except KeyError as error:
            field = str(error.args[0])
            raise InputError(
                f"The control law {name} reads state.{field}, which does not exist. "
                f"{suggestion(field, LawState.layout.names or ())}"
            ) from None
        except (NumbaError, TypeError, RuntimeError) as error:
            advice = (
                "A tick may not allocate: loop over the joints instead of making arrays."
                if "NRT" in str(error)
                else f"It must be law(state, torque), write into torque and return nothing.\n{error}"
            )
            raise InputError(f"The control law {name} does not compile. {advice}") from None
        self.address = address_of(self._code, *_ARGUMENTS)
