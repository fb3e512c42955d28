import numpy as np
import onnxruntime
import pytest

from nudgelab.policies.limit import train_limit
from nudgelab.policies.limit.losses import (
    GUIDED,
    PAPER,
    ROLLOUT,
    Batch,
    Objective,
    loss_and_gradient,
    new_networks,
    new_passes,
)
from nudgelab.policies.networks.adam import descend, new_adam
from nudgelab.policies.networks.dense import layers, new_network
from nudgelab.policies.networks.export import to_onnx
from nudgelab.rt_core.errors import InputError, RunError

STRIDE = 0.3


def apply(network, values):
    *hidden, (weights, bias) = layers(network)
    for inner_weights, inner_bias in hidden:
        values = np.tanh(values @ inner_weights + inner_bias)
    return np.tanh(values @ weights + bias) if network.bounded else values @ weights + bias


def papers_loss(networks, batch, objective):
    """Equations 12 to 15, and our two added terms, in plain NumPy."""
    state, hidden, shown, action = (part.T for part in batch)

    def squared(a, b):
        return ((a - b) ** 2).sum(axis=1).mean()

    loss, rollout = objective.imitate * squared(apply(networks.person, np.hstack([state, shown])), action), []
    for _ in range(ROLLOUT):
        taken = apply(
            networks.person, np.hstack([state, apply(networks.interface, np.hstack([state, hidden]))])
        )
        rollout += [state, taken]
        state = state + STRIDE * taken
        loss += objective.arrive and objective.arrive / ROLLOUT * squared(state, hidden)
    decoded = apply(networks.decoder, np.hstack(rollout))
    return (
        loss
        + objective.convey * squared(rollout[1], action)
        + objective.distinguish * squared(decoded, hidden)
    )


def problem(state, hidden, signals):
    random = np.random.default_rng(0)
    networks = new_networks(state, hidden, signals, random)
    for network in networks:
        network.parameters[:] += random.normal(0, 0.05, len(network.parameters))
    return (
        networks,
        Batch(*(random.uniform(-1, 1, (size, 32)) for size in (state, hidden, signals, state))),
        random,
    )


@pytest.mark.parametrize(
    ("sizes", "objective"),
    [
        ((2, 2, 2), PAPER),
        ((1, 4, 3), PAPER),
        ((2, 2, 4), Objective(1.0, 0.0, 0.0, 0.0, True)),
        ((3, 3, 2), Objective(0.3, 0.7, 1.3, 2.0, True)),
    ],
)
def test_the_loss_is_the_papers_and_its_gradient_matches_finite_differences(sizes, objective):
    networks, batch, random = problem(*sizes)
    loss = loss_and_gradient(networks, new_passes(networks, 32), batch, STRIDE, objective)
    assert loss == pytest.approx(papers_loss(networks, batch, objective), rel=1e-8)
    for network in networks:
        for index in random.choice(len(network.parameters), 40, replace=False):
            network.parameters[index] += 1e-6
            above = papers_loss(networks, batch, objective)
            network.parameters[index] -= 2e-6
            below = papers_loss(networks, batch, objective)
            network.parameters[index] += 1e-6
            assert network.gradient[index] == pytest.approx((above - below) / 2e-6, rel=1e-4, abs=1e-7)


def test_the_guided_person_model_learns_only_from_what_was_shown():
    gradients = []
    for objective in (GUIDED, Objective(0.0, 0.0, GUIDED.imitate, 0.0, True)):
        networks, batch, _ = problem(2, 2, 2)
        loss_and_gradient(networks, new_passes(networks, 32), batch, STRIDE, objective)
        gradients.append(networks.person.gradient)
    np.testing.assert_allclose(*gradients)


def test_adam_moves_by_its_rate_against_a_steady_gradient():
    network = new_network([2, 2], np.random.default_rng(0), bounded=False)
    start, adam, slopes = network.parameters.copy(), new_adam(network), np.array([3, -1, 0.01, -200, 5, 1])
    for _ in range(10):
        network.gradient[:] = slopes
        descend(network, adam, 0.01)
    np.testing.assert_allclose(network.parameters - start, -0.1 * np.sign(slopes), rtol=1e-5)


def test_the_exported_graph_scales_its_input():
    network, values = (
        new_network([3, 5, 2], np.random.default_rng(0), bounded=True),
        np.float32([[1, 2, 3], [0, -1, 5]]),
    )
    centre, spread = np.array([1.0, 0, 2]), np.array([2.0, 3, 0.5])
    (output,) = onnxruntime.InferenceSession(to_onnx(network, centre, spread, {})).run(
        None, {"input": values}
    )
    np.testing.assert_allclose(output, apply(network, (values - centre) / spread), atol=1e-5)
    network.parameters[0] = np.nan
    with pytest.raises(RunError, match="diverged"):
        to_onnx(network, centre, spread, {})


def test_following_the_trained_signal_leads_to_the_goal():
    session, random = onnxruntime.InferenceSession(train_limit(seed=7).onnx), np.random.default_rng(1)
    place, goal = random.uniform([0.25, -0.3], [0.65, 0.3], (2, 200, 2)).astype(np.float32)
    for _ in range(100):
        place += 0.02 * session.run(None, {"input": np.hstack([place, goal])})[0]
    assert np.linalg.norm(place - goal, axis=1).max() < 0.015


def test_the_same_seed_gives_the_same_file():
    first, again, other = (train_limit(interactions=3, seed=seed).onnx for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    "arguments", [{"low": [0], "high": [0]}, {"low": [0]}, {"interactions": 0}, {"low": [np.nan, 0]}]
)
def test_a_bad_task_is_refused(arguments):
    with pytest.raises(InputError):
        train_limit(**arguments)
