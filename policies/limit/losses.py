"""LIMIT's three networks, its losses, and their gradient through a rollout.

The interface R maps (state, hidden) to a signal, the person model H maps (state, signal) to an action,
and the decoder maps a rollout's states and actions back to the hidden information. The rollout is
a = H(s, R(s, hidden)), s += stride * a. Equation numbers are those of the LIMIT paper.
"""

from typing import NamedTuple

import numpy as np

from nudgelab.policies.networks.dense import Network, Pass, backward, forward, new_network, new_pass
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.compiled.jit import long_kernel, step

ROLLOUT = 10
BATCH = 64


class Objective(NamedTuple):
    """The weight of each mean squared error."""

    convey: float  # (12): the first predicted action against the one taken
    distinguish: float  # (14): the decoded hidden information against the true
    imitate: float  # H on the signal that was shown against the action taken
    arrive: float  # each state of the rollout against the hidden goal
    person_learns_in_rollouts: bool


PAPER = Objective(1.0, 1.0, 0.0, 0.0, True)
GUIDED = Objective(1.0, 1.0, 1.0, 50.0, False)
"""The paper's losses accept any code that can be decoded, also one that leads nowhere. This adds the goal."""


class Batch(NamedTuple):
    """Each (size, examples), scaled to about [-1, 1]."""

    state: Array
    hidden: Array
    signal: Array
    action: Array


class Networks(NamedTuple):
    interface: Network
    person: Network
    decoder: Network


class Passes(NamedTuple):
    interface: Pass
    person: Pass
    decoder: Pass
    state: Array
    state_slope: Array


def new_networks(state: int, hidden: int, signals: int, random: np.random.Generator) -> Networks:
    """With the widths of the authors' code."""
    return Networks(
        new_network([state + hidden, 16, 16, signals], random, bounded=True),
        new_network([state + signals, 16, 16, state], random, bounded=False),
        new_network([2 * state * ROLLOUT, 64, 64, hidden], random, bounded=False),
    )


def new_passes(networks: Networks, batch: int = BATCH) -> Passes:
    shape = (networks.person.sizes[-1], batch)
    interface, person = (
        new_pass(network, batch, ROLLOUT) for network in (networks.interface, networks.person)
    )
    return Passes(interface, person, new_pass(networks.decoder, batch), np.zeros(shape), np.zeros(shape))


@step
def _set(target: Array, source: Array, factor: float) -> None:
    for row in range(len(source)):
        for example in range(source.shape[1]):
            target[row, example] = factor * source[row, example]


@step
def _add(target: Array, source: Array, factor: float) -> None:
    for row in range(len(source)):
        for example in range(source.shape[1]):
            target[row, example] += factor * source[row, example]


@step
def _penalise(values: Array, wanted: Array, weight: float, slopes: Array) -> float:
    """The weighted mean squared error, whose slope is added to `slopes`."""
    loss, share = 0.0, weight / values.shape[1]
    for row in range(len(values) if weight else 0):
        for example in range(values.shape[1]):
            error = values[row, example] - wanted[row, example]
            loss += share * error * error
            slopes[row, example] += 2.0 * share * error
    return loss


@step
def _roll_out(networks: Networks, passes: Passes, batch: Batch, stride: float) -> None:
    size, signals, state = len(batch.state), len(batch.signal), passes.state
    _set(state, batch.state, 1.0)
    for time in range(ROLLOUT):
        interface, person = passes.interface.values[time], passes.person.values[time]
        _set(interface, state, 1.0)
        _set(interface[size:], batch.hidden, 1.0)
        forward(networks.interface, interface)
        _set(person, state, 1.0)
        _set(person[size:], interface[-signals:], 1.0)
        forward(networks.person, person)
        _set(passes.decoder.values[0, 2 * size * time :], state, 1.0)
        _set(passes.decoder.values[0, 2 * size * time + size :], person[-size:], 1.0)
        _add(state, person[-size:], stride)


@step
def _roll_back(
    networks: Networks, passes: Passes, batch: Batch, stride: float, objective: Objective
) -> float:
    size, signals, loss, state_slope = len(batch.state), len(batch.signal), 0.0, passes.state_slope
    _set(state_slope, batch.state, 0.0)
    next_state = passes.state
    for time in range(ROLLOUT - 1, -1, -1):
        interface, person = passes.interface.values[time], passes.person.values[time]
        interface_slopes, person_slopes = passes.interface.slopes[time], passes.person.slopes[time]
        decoded = passes.decoder.slopes[0, 2 * size * time : 2 * size * (time + 1)]
        loss += _penalise(next_state, batch.hidden, objective.arrive / ROLLOUT, state_slope)
        _set(person_slopes[-size:], decoded[size:], 1.0)
        _add(person_slopes[-size:], state_slope, stride)
        if time == 0:
            loss += _penalise(person[-size:], batch.action, objective.convey, person_slopes[-size:])
        backward(networks.person, person, person_slopes, objective.person_learns_in_rollouts)
        _set(interface_slopes[-signals:], person_slopes[size : size + signals], 1.0)
        backward(networks.interface, interface, interface_slopes, True)
        for slopes in (decoded, person_slopes, interface_slopes):
            _add(state_slope, slopes[:size], 1.0)
        next_state = person[:size]
    return loss


@step
def _fit(network: Network, values: Array, slopes: Array, wanted: Array, weight: float) -> float:
    forward(network, values)
    _set(slopes[-len(wanted) :], wanted, 0.0)
    loss = _penalise(values[-len(wanted) :], wanted, weight, slopes[-len(wanted) :])
    backward(network, values, slopes, True)
    return loss


@long_kernel
def loss_and_gradient(
    networks: Networks, passes: Passes, batch: Batch, stride: float, objective: Objective
) -> float:
    """Add the objective's gradient to each network's, and return its value."""
    _roll_out(networks, passes, batch, stride)
    decoder, person = passes.decoder, passes.person
    loss = _fit(networks.decoder, decoder.values[0], decoder.slopes[0], batch.hidden, objective.distinguish)
    loss += _roll_back(networks, passes, batch, stride, objective)
    _set(person.values[0, len(batch.state) :], batch.signal, 1.0)
    return loss + _fit(networks.person, person.values[0], person.slopes[0], batch.action, objective.imitate)
