"""Choosing the loop's policy and hidden values, and running a policy that the kernel cannot."""

import math
import threading
from collections.abc import Sequence

import numpy as np

from nudgelab.rt_core.arrays import MAX_HIDDEN, MAX_STATE, Array
from nudgelab.rt_core.commands import Kind
from nudgelab.rt_core.compiled.records import as_floats
from nudgelab.rt_core.errors import InputError, suggestion
from nudgelab.rt_core.machine import Command, Machine
from nudgelab.rt_core.row import STATE_FIELDS, columns
from nudgelab.rt_core.signals.emitter import Wiring
from nudgelab.rt_core.signals.policy import Policy

BESIDE_PERIOD = 0.005  # s between evaluations of a policy beside the loop
_HAND = ("hand_x", "hand_y", "hand_z")


def _check_hidden(hidden: Sequence[float]) -> None:
    if len(hidden) > MAX_HIDDEN or not np.isfinite(hidden).all():
        raise InputError(f"Hidden values must be at most {MAX_HIDDEN} finite numbers.")


class Signaller:
    def __init__(self, machine: Machine, joints: int, state: Sequence[str] | None) -> None:
        """`state` is the rig's choice of columns, which overrides a policy's own."""
        self._machine, self._rig_state = machine, state
        self._places = columns(joints, (), STATE_FIELDS)
        self._columns_of(state or ())
        self._lock = threading.Lock()
        self.policy: Policy | None = None
        self.state: Sequence[str] = ()
        self.hidden: Sequence[float] = ()

    @property
    def beside_loop(self) -> bool:
        return self.policy is not None and self.policy.network is None

    def set_policy(self, policy: Policy | None, hidden: Sequence[float] = ()) -> None:
        cell, network, state = Wiring.cell(), np.empty(0), self._state_for(policy, hidden) if policy else ()
        with self._lock:
            if policy is not None:
                wiring = cell[0]
                wiring.state_size, wiring.hidden_size, wiring.signals = (
                    len(state),
                    len(hidden),
                    policy.signals,
                )
                wiring.state_columns[: len(state)], wiring.hidden[: len(hidden)] = (
                    self._columns_of(state),
                    hidden,
                )
                if policy.network is None:
                    wiring.signal[: policy.signals] = self._evaluate(policy, state, hidden)
                else:
                    network = policy.network
            self._machine.submit(Command(Kind.POLICY, values=as_floats(cell), payload=network))
            self.policy, self.state, self.hidden = policy, state, tuple(hidden)

    def set_hidden(self, hidden: Sequence[float]) -> None:
        if self.policy is None:
            raise InputError("Set a policy before its hidden values.")
        if len(hidden) != len(self.hidden):
            raise InputError(f"The policy takes {len(self.hidden)} hidden values, not {len(hidden)}.")
        _check_hidden(hidden)
        self._machine.submit(Command(Kind.HIDDEN, values=np.array(hidden, float)))
        self.hidden = tuple(hidden)

    def refresh(self) -> None:
        """Evaluate a policy beside the loop on the newest state."""
        with self._lock:
            if self.policy is not None and self.beside_loop:
                signal = self._evaluate(self.policy, self.state, self.hidden)
                self._machine.submit(Command(Kind.SIGNAL, values=signal))

    def _evaluate(self, policy: Policy, state: Sequence[str], hidden: Sequence[float]) -> Array:
        measured = as_floats(self._machine.newest())[self._columns_of(state)]
        try:
            return policy.reference(np.concatenate([measured, hidden])).reshape(policy.signals)
        except Exception:  # whatever went wrong, NaN makes the loop stop and say so
            return np.full(policy.signals, math.nan)

    def _state_for(self, policy: Policy, hidden: Sequence[float]) -> Sequence[str]:
        _check_hidden(hidden)
        size = policy.inputs - (len(hidden) if policy.hidden_size is None else policy.hidden_size)
        state = self._rig_state if self._rig_state is not None else policy.state
        state = _HAND[: max(size, 0)] if state is None else state
        if len(state) + len(hidden) != policy.inputs or len(state) > MAX_STATE:
            raise InputError(
                f"The policy takes {policy.inputs} inputs, but got the state ({', '.join(state)}) and "
                f"{len(hidden)} hidden values. Give {max(policy.inputs - len(state), 0)} hidden values, "
                "or name the state in the rig file's [policy] state."
            )
        return state

    def _columns_of(self, state: Sequence[str]) -> list[int]:
        if unknown := [name for name in state if name not in self._places]:
            raise InputError(
                f'A policy\'s state has no "{unknown[0]}". {suggestion(unknown[0], self._places)}'
            )
        return [self._places[name] for name in state]
