"""The benchmarks of the preference model: its fit, its update in the loop, and a tick with everything on."""

import copy
from collections.abc import Callable
from importlib.util import find_spec

import numpy as np

from nudgelab.policies.preferences import PreferenceModel
from nudgelab.policies.preferences.for_loop import belief_of, newest_comparisons
from nudgelab.policies.preferences.laplace import Posterior
from nudgelab.policies.preferences.space import in_context
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.controller import Controller
from nudgelab.rt_core.errors import RunError
from nudgelab.rt_core.settings import Assistance, Settings
from nudgelab.tools.bench.calls import HEADLINE_NETWORK, HIDDEN, random_policy
from nudgelab.tools.bench.measure import (
    RATE,
    ROUNDS,
    Measurement,
    like_the_loop,
    pacing_name,
    take_turns,
    time_calls,
)
from nudgelab.tools.bench.tick import following

PEER = "BoTorch"
EXPOSURES = (15, 50, 150, 303, 3000)
STUDY = 303  # exposures of one person in the paper's ankle study
SAME_POSTERIOR = 1e-4
ANSWER_EVERY = 200  # ticks

# As that study: 31 by 25 actions in three contexts.
ARM = Assistance("arm", {"stiffness": (0.7, 1.0, 0.01), "speed": (0.76, 1.0, 0.01)}, {"load": (0.0, 1.0)})


def answered_model(exposures: int, strategy: str = "ccpl", *, rated: bool = False) -> PreferenceModel:
    """A simulated person has compared each exposure with the one before. BoTorch knows no ties or ratings."""
    fixed = {"lengths": {"stiffness": 1 / 3, "speed": 4 / 15}, "scale": 2.0, "tie_band": 0.0}
    model = PreferenceModel(ARM.actions, ARM.contexts, strategy, **(fixed if strategy == "ccpl" else {}))  # type: ignore[arg-type]
    random, space = np.random.default_rng(0), model.space
    for context in (0.0, 0.5, 1.0):
        actions = random.choice(
            space.candidates, exposures // 3, replace=exposures // 3 > len(space.candidates)
        )
        felt = -12 * ((actions - 0.4 - 0.2 * context) ** 2).sum(axis=1) + random.normal(size=len(actions))
        points = [space.named(point) for point in in_context(actions, np.array([context]))]
        for row, point in enumerate(points):
            if row:
                model.compare(point, points[row - 1], "better" if felt[row] > felt[row - 1] else "worse")
            if rated:
                model.rate(point, int(felt[row] > -4) + int(felt[row] > -1.5))
    return model


def contestants(model: PreferenceModel, queries: Array) -> list[Callable[[], Array]]:
    """Each fits from the same arrays, and gives the means and variances."""
    hyper, comparisons = model.hyperparameters, model.comparisons(model.answers)
    calls: list[Callable[[], Array]] = [lambda: np.array(Posterior(hyper, comparisons).predict(queries))]
    if find_spec("botorch") and len(model) < 2 * STUDY:  # at 3,000 it takes minutes
        from nudgelab.tools.bench.peer_preferences import peer_prediction

        calls.append(lambda: peer_prediction(hyper, comparisons.points, comparisons.table, queries))
        if (gap := abs(calls[0]() - calls[1]()).max()) > SAME_POSTERIOR:
            raise RunError(
                f"BoTorch's posterior differs from ours by {gap:.2g}, so the two are not the same."
            )
    return calls


def preferences(_seconds: float) -> list[Measurement]:
    measurements = []
    for exposures in EXPOSURES:
        model = answered_model(exposures)
        calls = contestants(model, in_context(model.space.candidates, np.array([0.5])))
        ours, *peers = take_turns(calls, 3)
        size, target = f"{exposures:,} exposures", "25 times" * (exposures <= STUDY)
        measurements.append(
            Measurement(
                "preferences",
                size,
                "fit, and predict 775",
                ours,
                dict(zip([PEER], peers, strict=False)),
                target,
            )
        )
    return measurements


def give_belief(controller: Controller, model: PreferenceModel) -> None:
    assert controller.steering
    lengths, variances, basis, *rest = belief_of(model.posterior, model.space)
    numbers = np.concatenate([each.ravel() for each in (basis, *rest)])
    controller.steering.believe(len(basis), lengths.tolist(), variances.tolist(), numbers)
    controller.steering.avoid(model.rated().ravel())


def _answering(model: PreferenceModel, answers: int, *, rated: bool) -> list[Array]:
    """After each new answer: the durations of the ticks, and the comparisons that each left waiting."""
    controller, _ = following(answers * ANSWER_EVERY / RATE, Settings(assistance=ARM))
    assert controller.steering
    controller.signaller.set_policy(random_policy(HEADLINE_NETWORK), HIDDEN)
    controller.steering.set_context({"load": 0.5})
    random, space, band, ticks = np.random.default_rng(1), model.space, model.hyperparameters.band, []
    for _ in range(answers):
        give_belief(controller, model)
        a, b = map(space.named, in_context(random.choice(space.candidates, 2), np.array([0.5])))
        trying = copy.copy(model)
        trying.rate(a, 1) if rated else trying.compare(a, b, "better")
        controller.steering.answer(newest_comparisons(trying, band).ravel())
        like_the_loop(lambda: controller.machine.advance(ANSWER_EVERY, paced=True))
        ticks.append(
            controller.machine.drain()[
                :, [controller.columns["tick_us"], controller.columns["waiting_comparisons"]]
            ]
        )
    return ticks


def gp_tick(seconds: float) -> list[Measurement]:
    """Ours is the whole of every tick until the comparison is in; the peer's, a refit."""
    model = answered_model(STUDY)
    ticks = _answering(model, max(round(seconds * RATE / ANSWER_EVERY), 3), rated=False)
    ours = np.array([each[: (each[:, 1] > 0).sum() + 1, 0].sum() for each in ticks])
    refits = [time_calls(call, ROUNDS, paced=False) for call in contestants(model, np.full((1, 3), 0.5))[1:]]
    return [
        Measurement(
            "gp-tick",
            f"{STUDY} exposures",
            pacing_name(True),
            ours,
            dict(zip([PEER], refits, strict=False)),
            "1,000 times",
            interface="loop",
        )
    ]


def tick_all(seconds: float) -> list[Measurement]:
    """A pushed Cartesian trajectory, a policy, the search for the preferred action, and ratings coming in."""
    ticks = _answering(
        answered_model(STUDY, "adaptive", rated=True),
        max(round(seconds * RATE / ANSWER_EVERY), 3),
        rated=True,
    )
    return [
        Measurement(
            "tick-all",
            "Panda",
            pacing_name(True),
            np.concatenate(ticks)[:, 0],
            {},
            "max 300 µs",
            interface="loop",
        )
    ]
