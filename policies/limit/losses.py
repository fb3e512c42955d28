"""LIMIT's losses and their gradient through a rollout. Equation numbers are those of the paper.

The interface R maps (state, hidden) to a signal, the person model H maps (state, signal) to an action,
and the decoder maps a rollout's states and actions back to the hidden information. The rollout is
a = H(s, R(s, hidden)), s' = f(s, a). Everything is scaled to about [-1, 1].
"""

import math
from typing import NamedTuple

import numpy as np

from nudgelab.policies.networks.adam import descend
from nudgelab.policies.networks.dense import (
    Four,
    Network,
    Pass,
    add_gradient,
    backward,
    forward,
    output_row,
    plus,
)
from nudgelab.rt_core.arrays import LANES, Array, Singles
from nudgelab.rt_core.compiled.chance import Random, uniform
from nudgelab.rt_core.compiled.jit import inline, kernel, long_kernel, step
from nudgelab.rt_core.compiled.lanes import filled, load, store_in, total
from nudgelab.rt_core.compiled.records import Cell

BATCH = 4 * LANES
ROUNDING = 0.1  # steps: the distance to a goal is made smooth below this

_ZERO = np.float32(0.0)


class Objective(NamedTuple):
    """The weight of each loss."""

    convey: float = 0.0  # (12): the first predicted action against the one taken
    distinguish: float = 0.0  # (14): the decoded hidden information against the true
    goal: float = 0.0  # the mean distance, in steps, from each state to the nearest hidden goal
    person_learns: bool = False


class Sizes(NamedTuple):
    state: int
    hidden: int
    signal: int
    action: int
    horizon: int


class Model(NamedTuple):
    """The networks, and the memory of one rollout. Its step t has the columns from t * BATCH on."""

    sizes: Sizes
    interface: Network
    person: Network
    decoder: Network
    interface_run: Pass
    person_run: Pass
    decoder_run: Pass
    batch: Singles  # rows: state, hidden, action
    states: Singles  # one step more than the horizon
    slopes: Singles  # of the loss, in each step's state and action; an outside cost leaves its own here
    motion: Singles  # per state: df/ds, df/da and a constant. An affine f has only one block of columns.
    in_steps: Array  # the centre and scale that give state and hidden values in units of the longest step


@inline
def _batch(matrix: Singles, row: int, at: int) -> Four:
    """Summing all of a row's batch at once keeps the processor from waiting for each sum in turn."""
    return (
        load(matrix, row, at),
        load(matrix, row, at + LANES),
        load(matrix, row, at + 2 * LANES),
        load(matrix, row, at + 3 * LANES),
    )


@inline
def _store_batch(matrix: Singles, row: int, at: int, values: Four) -> None:
    for quarter in range(4):
        store_in(matrix, row, at + quarter * LANES, values[quarter])


@step
def _copy(target: Singles, at: int, source: Singles, start: int) -> None:
    for row in range(len(source)):
        for column in range(0, BATCH, LANES):
            store_in(target, row, at + column, load(source, row, start + column))


@step
def _add(target: Singles, at: int, source: Singles, start: int) -> None:
    for row in range(len(source)):
        for column in range(0, BATCH, LANES):
            store_in(
                target, row, at + column, load(target, row, at + column) + load(source, row, start + column)
            )


@step
def _penalise(values: Singles, wanted: Singles, weight: float, slopes: Singles) -> float:
    """The weighted mean squared error of the first columns, whose slope is added to `slopes`."""
    squares = filled(_ZERO)
    for row in range(len(wanted)):
        for column in range(0, BATCH, LANES):
            error = load(values, row, column) - load(wanted, row, column)
            squares += error * error
            store_in(slopes, row, column, load(slopes, row, column) + error * (2.0 * weight / BATCH))
    return weight * total(squares) / BATCH


@step
def _draw(model: Model, steps: Singles, mean_age: float, random: Random) -> None:
    """A batch of rows, each exponentially less likely with its age; or equally, if `mean_age` is zero."""
    reach = -math.expm1(-len(steps) / mean_age) if mean_age else 0.0
    for example in range(BATCH):
        chance = uniform(random)
        age = -mean_age * math.log1p(-chance * reach) if mean_age else chance * len(steps)
        row = steps[max(len(steps) - 1 - int(age), 0)]
        for field in range(len(model.batch)):
            model.batch[field, example] = row[field]
    _copy(model.states, 0, model.batch[: model.sizes.state], 0)
    model.slopes[:] = 0.0


@step
def _act(model: Model, time: int) -> None:
    sizes, at = model.sizes, time * BATCH
    interface, person = model.interface_run.values, model.person_run.values
    signal = output_row(model.interface, interface)
    _copy(interface, at, model.states, at)
    _copy(interface[sizes.state :], at, model.batch[sizes.state : sizes.state + sizes.hidden], 0)
    forward(model.interface, model.interface_run, at, at + BATCH)
    _copy(person, at, model.states, at)
    _copy(person[sizes.state :], at, interface[signal : signal + sizes.signal], at)
    forward(model.person, model.person_run, at, at + BATCH)


@step
def _move(model: Model, time: int) -> None:
    """By an affine f."""
    sizes, person = model.sizes, model.person_run.values
    action, terms = output_row(model.person, person), sizes.state + sizes.action + 1
    for row in range(sizes.state):
        constant, at = load(model.motion, (row + 1) * terms - 1), time * BATCH
        sums = constant, constant, constant, constant
        for source in range(sizes.state):
            sums = plus(sums, load(model.motion, row * terms + source), _batch(model.states, source, at))
        for source in range(sizes.action):
            sums = plus(
                sums,
                load(model.motion, row * terms + sizes.state + source),
                _batch(person, action + source, at),
            )
        _store_batch(model.states, row, at + BATCH, sums)


@step
def _move_back(model: Model, time: int) -> None:
    """Carry the slopes in the next state to this step's state and action."""
    sizes, slopes = model.sizes, model.slopes
    terms, at, affine = sizes.state + sizes.action + 1, time * BATCH, model.motion.shape[1] == LANES
    for source in range(terms - 1):
        a, b, c, d = _batch(slopes, source, at)
        for row in range(sizes.state):
            later, term = _batch(slopes, row, at + BATCH), row * terms + source
            if affine:
                a, b, c, d = plus((a, b, c, d), load(model.motion, term), later)
            else:
                by = _batch(model.motion, term, at)
                a, b, c, d = (
                    a + by[0] * later[0],
                    b + by[1] * later[1],
                    c + by[2] * later[2],
                    d + by[3] * later[3],
                )
        _store_batch(slopes, source, at, (a, b, c, d))


@inline
def _gap(model: Model, axis: int, goal: int, column: int) -> float:
    centre, scale = model.in_steps[0], model.in_steps[1]
    here = centre[axis] + scale[axis] * model.states[axis, column]
    return float(here - centre[goal + axis] - scale[goal + axis] * model.batch[goal + axis, column % BATCH])


@step
def _goal_loss(model: Model, weight: float) -> float:
    sizes, loss = model.sizes, 0.0
    share = weight / (BATCH * sizes.horizon)
    for column in range(BATCH, (sizes.horizon + 1) * BATCH):
        nearest, least = sizes.state, math.inf
        for goal in range(sizes.state, sizes.state + sizes.hidden, sizes.state):
            squares = ROUNDING**2
            for axis in range(sizes.state):
                squares += _gap(model, axis, goal, column) ** 2
            nearest, least = (goal, squares) if squares < least else (nearest, least)
        distance = math.sqrt(least)
        loss += share * distance
        for axis in range(sizes.state):
            model.slopes[axis, column] += (
                share / distance * _gap(model, axis, nearest, column) * model.in_steps[1, axis]
            )
    return loss


@step
def _distinguish_loss(model: Model, weight: float) -> float:
    sizes, decoder, person = model.sizes, model.decoder_run, model.person_run.values
    action, width, decoded = (
        output_row(model.person, person),
        len(model.slopes),
        output_row(model.decoder, decoder.values),
    )
    for time in range(sizes.horizon):
        _copy(decoder.values[time * width :], 0, model.states, time * BATCH)
        _copy(
            decoder.values[time * width + sizes.state :],
            0,
            person[action : action + sizes.action],
            time * BATCH,
        )
    forward(model.decoder, decoder, 0, BATCH)
    decoder.slopes[decoded:] = 0.0
    hidden = model.batch[sizes.state : sizes.state + sizes.hidden]
    loss = _penalise(decoder.values[decoded:], hidden, weight, decoder.slopes[decoded:])
    backward(model.decoder, decoder, 0, BATCH)
    add_gradient(model.decoder, decoder, BATCH)
    for time in range(sizes.horizon):
        _add(model.slopes, time * BATCH, decoder.slopes[time * width : (time + 1) * width], 0)
    return loss


@step
def _judge(model: Model, objective: Objective) -> float:
    """After a rollout: add the objective's gradient to each network's, and return its value."""
    sizes, interface, person, loss = model.sizes, model.interface_run, model.person_run, 0.0
    signal, action = output_row(model.interface, interface.values), output_row(model.person, person.values)
    if objective.convey:
        taken = model.batch[sizes.state + sizes.hidden :]
        loss += _penalise(person.values[action:], taken, objective.convey, model.slopes[sizes.state :])
    if objective.distinguish:
        loss += _distinguish_loss(model, objective.distinguish)
    if objective.goal:
        loss += _goal_loss(model, objective.goal)
    for time in range(sizes.horizon - 1, -1, -1):
        at = time * BATCH
        _move_back(model, time)
        _copy(person.slopes[action:], at, model.slopes[sizes.state :], at)
        backward(model.person, person, at, at + BATCH)
        _copy(interface.slopes[signal:], at, person.slopes[sizes.state : sizes.state + sizes.signal], at)
        backward(model.interface, interface, at, at + BATCH)
        _add(model.slopes, at, person.slopes[: sizes.state], at)
        _add(model.slopes, at, interface.slopes[: sizes.state], at)
    add_gradient(model.interface, interface, sizes.horizon * BATCH)
    if objective.person_learns:
        add_gradient(model.person, person, sizes.horizon * BATCH)
    return loss


@step
def _descend(model: Model, objective: Objective, rate: float) -> None:
    descend(model.interface, rate)
    if objective.person_learns:
        descend(model.person, rate)
    if objective.distinguish:
        descend(model.decoder, rate)


@long_kernel
def train(
    model: Model,
    objective: Objective,
    steps: Singles,
    mean_age: float,
    random: Cell[Random],
    count: int,
    rate: float,
) -> float:
    """`count` whole steps with affine dynamics. Returns the last one's loss."""
    loss = 0.0
    for _ in range(count):
        _draw(model, steps, mean_age, random[0])
        for time in range(model.sizes.horizon):
            _act(model, time)
            _move(model, time)
        loss = _judge(model, objective)
        _descend(model, objective, rate)
    return loss


@kernel
def act(model: Model, time: int, steps: Singles, mean_age: float, random: Cell[Random]) -> None:
    """With `finish`, a step in parts, so that Python can supply the dynamics and the cost in between."""
    if time == 0:
        _draw(model, steps, mean_age, random[0])
    _act(model, time)


@kernel
def finish(model: Model, objective: Objective, rate: float) -> float:
    loss = _judge(model, objective)
    _descend(model, objective, rate)
    return loss
