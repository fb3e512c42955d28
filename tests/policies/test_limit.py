"""LIMIT's losses against a plain NumPy statement of the paper, and the trainer's mechanics."""

import numpy as np
import onnxruntime
import pytest

from nudgelab.policies.limit import Space, losses
from nudgelab.policies.limit.losses import BATCH, ROUNDING, Objective
from nudgelab.policies.limit.trainer import Trainer, displace
from nudgelab.policies.networks.adam import MEAN_DECAY, fit_examples
from nudgelab.policies.networks.dense import MEAN, Evaluator, Squash, layers, new_network, new_pass
from nudgelab.policies.networks.export import to_onnx
from nudgelab.rt_core.errors import InputError, RunError

SQUASHES = {
    Squash.NONE: lambda x: x,
    Squash.TANH: np.tanh,
    Squash.RELU: lambda x: np.maximum(x, 0),
    Squash.CLIP: lambda x: np.clip(x, -1, 1),
    Squash.BALL: lambda x: x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1),
}
PAPER = Objective(convey=1.0, distinguish=1.0, person_learns=True)


def in_doubles(network):
    return [[part.astype(float) for part in layer] for layer in layers(network)]


def apply(network, values, weights=None):
    weights = weights or in_doubles(network)
    for number, (matrix, bias) in enumerate(weights, 1):
        values = SQUASHES[network.outer if number == len(weights) else network.inner](values @ matrix + bias)
    return values


def papers_loss(space, networks, weights, batch, objective, dynamics, cost):
    """Equations 12 to 15, and a task's cost, on scaled values."""
    size, loss, rollout = len(space.state), 0.0, []
    scaled, hidden, taken = np.split(batch.astype(float), [size, len(space.centre)], axis=1)
    true_hidden = space.centre[size:] + space.spread[size:] * hidden
    for _ in range(10):
        signal = apply(networks[0], np.hstack([scaled, hidden]), weights[0])
        action = apply(networks[1], np.hstack([scaled, signal]), weights[1])
        rollout += [scaled, action]
        state = space.centre[:size] + space.spread[:size] * scaled
        loss += cost(state, space.step * action, true_hidden).mean() / 10 if cost else 0
        state = dynamics(state, space.step * action)
        scaled = (state - space.centre[:size]) / space.spread[:size]
        if objective.goal:
            ways = (true_hidden.reshape(BATCH, -1, size) - state[:, None]) / space.step
            loss += objective.goal * np.sqrt((ways**2).sum(axis=2) + ROUNDING**2).min(axis=1).mean() / 10
    decoded = apply(networks[2], np.hstack(rollout), weights[2])
    return (
        loss
        + objective.convey * ((rollout[1] - taken) ** 2).sum(axis=1).mean()
        + objective.distinguish * ((decoded - hidden) ** 2).sum(axis=1).mean()
    )


def with_momentum(state, action):
    return np.column_stack([state[:, 0] + 0.2 * state[:, 1] + 0.1, 0.9 * state[:, 1] + action[:, 0]])


def unicycle(state, action):
    heading = state[:, 2]
    return state + np.column_stack(
        [action[:, 0] * np.cos(heading), action[:, 0] * np.sin(heading), action[:, 1]]
    )


def effort_and_miss(state, action, hidden):
    return (action**2).sum(axis=1) + np.cos(state[:, 0] - hidden[:, 0])


@pytest.mark.parametrize(
    ("sizes", "objective", "squashes", "dynamics", "cost"),
    [
        ((2, 2, 2, 2), PAPER, (Squash.RELU, Squash.TANH), displace, None),
        ((1, 4, 3, 1), PAPER, (Squash.TANH, Squash.TANH), displace, None),
        ((10, 10, 10, 10), PAPER, (Squash.NONE, Squash.TANH), displace, None),
        ((2, 4, 5, 2), Objective(goal=2.0, person_learns=True), (Squash.CLIP, Squash.BALL), displace, None),
        ((2, 1, 2, 1), Objective(0.3, 0.7, 0.0, True), (Squash.TANH, Squash.TANH), with_momentum, None),
        ((3, 2, 2, 2), PAPER, (Squash.TANH, Squash.TANH), unicycle, effort_and_miss),
    ],
)
def test_the_loss_is_the_papers_and_its_gradient_matches_finite_differences(
    sizes, objective, squashes, dynamics, cost
):
    (size, hidden, signals, actions), random = sizes, np.random.default_rng(0)
    space = Space([(-1 - k, 2) for k in range(size)], [(0, 3)] * hidden, signals, 0.4, actions)
    networks = (
        new_network([size + hidden, 9, 16, signals], random, Squash.TANH, Squash.TANH),
        new_network([size + signals, 6, actions], random, *squashes),
        new_network([10 * (size + actions), 13, hidden], random, Squash.RELU),
    )
    for network in networks:
        for _, bias in layers(network):
            bias[:] = random.normal(0, 0.4, len(bias))
    trainer = Trainer(space, networks, objective, random, dynamics, cost)
    examples = trainer.examples(*space.draw(random, 500), random.uniform(-0.4, 0.4, (500, actions)))
    weights = [in_doubles(network) for network in networks]
    loss = trainer.train(examples, 1, 0.0)

    def reference():
        return papers_loss(space, networks, weights, trainer.model.batch.T, objective, dynamics, cost)

    assert cost or loss == pytest.approx(reference(), rel=1e-4)
    for network, doubles in zip(networks, weights, strict=True):
        for means, layer in zip(layers(network, MEAN), doubles, strict=True):
            for mean, part in zip(means, layer, strict=True):
                for _ in range(4):
                    at = tuple(map(random.integers, part.shape))
                    part[at] += 1e-7
                    above = reference()
                    part[at] -= 2e-7
                    slope = (above - reference()) / 2e-7
                    part[at] += 1e-7
                    assert mean[at] / (1 - MEAN_DECAY) == pytest.approx(slope, rel=2e-3, abs=2e-4)


def counting_trainer(cost=None):
    space, random = Space([(-1, 1)], [(-1, 1)], 1, 0.1), np.random.default_rng(0)
    networks = (new_network([2, 4, 1], random), new_network([2, 4, 1], random), new_network([20, 1], random))
    trainer = Trainer(space, networks, PAPER, random, cost=cost)
    return trainer, trainer.examples(np.linspace(1, 0, 1000)[:, None], np.zeros((1000, 1)))


@pytest.mark.parametrize(("mean_age", "expected"), [(0.0, 499.5), (100.0, 99.5)])
def test_recent_steps_are_exponentially_more_likely(mean_age, expected):
    (trainer, examples), ages = counting_trainer(), []
    for _ in range(200):
        losses.train(trainer.model, PAPER, examples, mean_age, trainer.random, 1, 0.0)
        ages += list(trainer.model.batch[0] * 999)
    assert np.mean(ages) == pytest.approx(expected, rel=0.03)
    assert np.median(ages) == pytest.approx(mean_age * np.log(2) or 500, rel=0.05)


def test_training_that_diverges_is_undone():
    broken = []
    trainer, examples = counting_trainer(lambda state, *_: state[:, 0] * (np.nan if broken else 1))
    trainer.train(examples, 3, 1e-2)
    before = trainer.model.interface.numbers.copy()
    broken.append(True)
    with pytest.raises(RunError, match="diverged"):
        trainer.train(examples, 3, 1e-2)
    assert (trainer.model.interface.numbers == before).all()
    broken.clear()
    assert np.isfinite(trainer.train(examples, 3, 1e-2))


def test_dynamics_of_the_wrong_shape_are_refused():
    trainer, _ = counting_trainer()
    networks = trainer.model.interface, trainer.model.person, trainer.model.decoder
    with pytest.raises(InputError, match="row of 1 values"):
        Trainer(trainer.space, networks, PAPER, np.random.default_rng(0), lambda state, _: state[0])


def test_adam_moves_by_its_rate_against_a_steady_gradient():
    network = new_network([2, 1], np.random.default_rng(0))
    ((weights, bias),), start = layers(network), in_doubles(network)[0]
    inputs, far_below = np.array([[3.0, -0.01]]), np.array([[-1e4]])
    fit_examples(network, new_pass(network, BATCH), inputs, far_below, np.zeros((10, BATCH), int), 0.01)
    np.testing.assert_allclose(
        [*(weights - start[0])[:, 0], *(bias - start[1])], [-0.1, 0.1, -0.1], rtol=1e-3
    )


def test_the_exported_graph_scales_its_input_and_chains_its_networks():
    random = np.random.default_rng(0)
    chain = [
        new_network([3, 5, 2], random, Squash.RELU, Squash.TANH),
        new_network([2, 2], random, outer=Squash.CLIP),
    ]
    layers(chain[1])[0][0][:] *= 5
    values, centre, spread = random.normal(0, 3, (100, 3)), np.array([1.0, 0, 2]), np.array([2.0, 3, 0.5])
    (output,) = onnxruntime.InferenceSession(to_onnx(chain, centre, spread, {})).run(
        None, {"input": np.float32(values)}
    )
    np.testing.assert_allclose(
        output, apply(chain[1], apply(chain[0], (values - centre) / spread)), atol=1e-4
    )
    np.testing.assert_allclose(Evaluator(chain[0])(values), apply(chain[0], values), atol=1e-5)
    layers(chain[0])[0][0][0, 0] = np.nan
    with pytest.raises(RunError, match="diverged"):
        to_onnx(chain, centre, spread, {})
