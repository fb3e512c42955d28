import csv
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.stats import norm

from nudgelab.policies.experiment import compare, summary
from nudgelab.policies.preferences import PreferenceModel, strategies
from nudgelab.policies.preferences.laplace import Posterior
from nudgelab.policies.preferences.simulation import Experiment
from nudgelab.policies.preferences.space import in_context
from nudgelab.rt_core.assistance.likelihood import judge
from nudgelab.rt_core.errors import InputError
from nudgelab.tools.bench.preferences import answered_model, contestants
from support import ROOT

RANGES = {"actions": {"torque": (0, 30)}, "contexts": {"speed": (1.0, 1.5)}}


def at(torque, speed=1.0):
    return {"torque": torque, "speed": speed}


def taught(peaks, strategy="adaptive", count=25, rated=False, **options):
    """`peaks` gives the best torque at each speed."""
    model, random = PreferenceModel(**RANGES, strategy=strategy, **options), np.random.default_rng(0)
    for _, (speed, peak) in itertools.product(range(count), peaks.items()):
        a, b = random.uniform(0, 30, 2)
        lead = abs(b - peak) - abs(a - peak) + random.normal()
        model.compare(
            at(a, speed), at(b, speed), "same" if abs(lead) < 2 else "better" if lead > 0 else "worse"
        )
        if rated:
            model.rate(at(a, speed), 5 - abs(a - peak) // 6)
    return model


@given(st.floats(-12, 12), st.booleans(), st.floats(0.05, 3))
def test_the_likelihood_and_its_derivatives_match_scipy(difference, tie, band):
    def log(value):
        if tie:
            return np.log(norm.cdf((band - abs(value)) / 2**0.5) - norm.cdf((-band - abs(value)) / 2**0.5))
        return norm.logcdf((value - band) / 2**0.5)

    below, here, above = (log(difference + step) for step in (-1e-3, 0, 1e-3))
    expected = here, (above - below) / 2e-3, (2 * here - above - below) / 1e-6
    np.testing.assert_allclose(judge(difference, tie, band), expected, atol=1e-5)


@pytest.mark.parametrize("difference", [-1e5, -60.0, 60.0, 1e5])
def test_the_likelihood_is_finite_far_out(difference):
    assert np.isfinite([judge(difference, False, 1.0), judge(difference, True, 1.0)]).all()
    assert judge(difference, False, 0.0)[0] == pytest.approx(norm.logcdf(difference / 2**0.5))


@pytest.mark.parametrize("rated", [False, True])
def test_the_posterior_is_laplaces_by_a_general_optimiser(rated):
    model = taught({1.0: 10, 1.5: 20}, "ccpl", count=12, rated=rated)
    points, table = model.posterior.comparisons.points, model.posterior.comparisons.table
    queries = np.column_stack([np.linspace(0, 1, 9), np.full(9, 0.3)])
    scaled = np.vstack([points, queries]) / [0.25, 0.5]
    root = np.linalg.cholesky(9 * np.exp(-0.5 * cdist(scaled, scaled) ** 2) + 1e-10 * np.eye(len(scaled)))
    rows = root[table[:, 0].astype(int)] - root[table[:, 1].astype(int)]

    def logs(lead):
        win, loss = norm.cdf((lead - 1) / 2**0.5), norm.cdf((-lead - 1) / 2**0.5)
        return table[:, 3] * np.log(np.where(table[:, 2], 1 - win - loss, win))

    def objective(white):
        lead = rows @ white
        return white @ white / 2 - logs(lead).sum(), white - (
            logs(lead + 1e-5) - logs(lead - 1e-5)
        ) / 2e-5 @ rows

    mode = minimize(objective, np.zeros(len(root)), jac=True, tol=1e-9).x
    lead = rows @ mode
    curvature = (2 * logs(lead) - logs(lead + 1e-3) - logs(lead - 1e-3)) / 1e-6
    spread = root[-9:] @ np.linalg.solve(np.eye(len(root)) + rows.T * curvature @ rows, root[-9:].T)
    np.testing.assert_allclose(
        model.posterior.predict(queries), [root[-9:] @ mode, spread.diagonal()], atol=1e-4
    )
    lead, variance = (root[-1] - root[-9]) @ mode, spread[0, 0] + spread[-1, -1] - 2 * spread[0, -1]
    better, worse = norm.cdf((np.array([lead, -lead]) - 1) / np.sqrt(2 + variance))
    assert model.probability_better(at(30, 1.15), at(0, 1.15)) == pytest.approx(
        better / (better + worse), abs=1e-4
    )
    assert model.probabilities(at(30, 1.15), at(0, 1.15))["same"] == pytest.approx(
        1 - better - worse, abs=1e-4
    )


@pytest.mark.slow
@pytest.mark.parametrize("exposures", [15, 303, 450])
def test_the_posterior_equals_botorchs(exposures):
    pytest.importorskip("botorch", reason="`make peers` installs it")
    model = answered_model(exposures)
    ours, theirs = contestants(model, in_context(model.space.candidates, np.array([0.5])))
    np.testing.assert_allclose(ours(), theirs(), atol=1e-4)


@pytest.mark.parametrize("rated", [False, True])
def test_the_evidences_slopes_match_finite_differences(rated):
    model = taught({1.0: 10, 1.2: 14, 1.5: 20}, count=8, rated=rated)
    comparisons, values = model.comparisons(model.answers), np.array([-1.2, -0.4, 1.0, -0.3, 0.5, 0.2])

    def posterior(values):
        return Posterior(strategies.unpacked(values, 1), comparisons)

    expected = [
        (posterior(values + step).evidence - posterior(values - step).evidence) / 0.02
        for step in 0.01 * np.eye(6)
    ]
    np.testing.assert_allclose(strategies.evidence_slopes(posterior(values)), expected, atol=5e-3)


def test_ties_without_noise_do_not_make_the_band_a_wall():
    model, random = PreferenceModel({"torque": (0, 30)}), np.random.default_rng(0)
    for a, b in random.uniform(0, 30, (100, 2)):
        lead = abs(b - 12) - abs(a - 12)
        model.compare(
            {"torque": a}, {"torque": b}, "same" if abs(lead) < 4 else "better" if lead > 0 else "worse"
        )
    assert model.hyperparameters.band == pytest.approx(strategies.WIDEST_BAND)
    assert model.best()["torque"] == pytest.approx(12, abs=1)


def test_each_rating_anchors_half_a_comparison_within_its_context():
    model = PreferenceModel(**RANGES, strategy="ccpl")
    for torque, speed, level in ((0, 1, 1), (10, 1, 2), (20, 1, 2), (30, 1.5, 3)):
        model.rate(at(torque, speed), level)
    found = model.comparisons(model.answers)
    pairs = {tuple(30 * found.points[row[:2].astype(int), 0]): row[3] for row in found.table}
    assert pairs == {(10, 0): 0.75, (20, 0): 0.75}


def test_the_strategies_share_as_their_names_say():
    peaks = {1.0: 8, 1.5: 22}
    best = {
        name: [taught(peaks, name).best({"speed": speed})["torque"] for speed in (1.0, 1.25, 1.5)]
        for name in strategies.STRATEGIES
    }
    for name in ("adaptive", "ccpl", "independent"):
        np.testing.assert_allclose(best[name][::2], [8, 22], atol=3)
    assert len(set(best["pooled"])) == 1
    assert best["independent"][1] == 0
    assert 8 < best["ccpl"][1] < 22


def test_adaptive_learns_how_much_contexts_share():
    speeds = np.linspace(1, 1.5, 5)
    alike, unlike = (taught(dict(zip(speeds, peaks, strict=True))) for peaks in ([12] * 5, [2, 28, 4, 26, 3]))
    assert unlike.hyperparameters.shared < 0.3 < 0.8 < alike.hyperparameters.shared


def test_a_recommendation_grows_surer_with_answers_and_nearer_to_them():
    few, many = (taught({1.0: 12}, count=count) for count in (2, 60))
    assert many.best({"speed": 1.0}).spread["torque"] < min(3, few.best({"speed": 1.0}).spread["torque"] / 2)
    assert many.best({"speed": 1.0}).regret < many.best({"speed": 1.5}).regret


def test_old_answers_can_be_discounted():
    for half_life, expected in ((None, 5), (5, 25)):
        model = PreferenceModel(**RANGES, half_life=half_life)
        for result in ["better"] * 40 + ["worse"] * 15:
            model.compare(at(5), at(25), result)
        assert (model.probability_better(at(5), at(25)) > 0.5) == (expected == 5)


@pytest.mark.parametrize("strategy", strategies.STRATEGIES)
@pytest.mark.parametrize(
    "answers",
    [
        [],
        [(5, 20, "same")] * 30,
        [(5, 20, "better"), (5, 20, "worse")] * 100,
        [(5, 20, "better"), (20, 12, "better"), (12, 5, "better")] * 5,
        [(5, 5, "better"), (20, 20, "same"), (5, 5 + 1e-9, "worse")] * 5,
    ],
)
def test_answers_that_favour_nothing_give_a_sound_posterior(strategy, answers):
    model = PreferenceModel(**RANGES, strategy=strategy)
    for a, b, result in answers:
        model.compare(at(a), at(b), result)
    assert model.probability_better(at(5), at(20)) == pytest.approx(0.5, abs=0.1)
    assert model.probability_better(at(5), at(5)) == 0.5
    assert 0 < model.utility(at(9))[1] < 100
    assert all(
        0 <= each["torque"] <= 30 for each in (model.best({"speed": 1.2}), model.suggest({"speed": 1.2}))
    )


def test_one_answer_repeated_is_believed_without_overflow():
    model = PreferenceModel(**RANGES)
    for _ in range(2000):
        model.compare(at(5), at(20), "better")
    assert 0.99 < model.probability_better(at(5), at(20)) <= 1


@given(st.sampled_from(["line", "expected"]), st.floats(0.1, 1), st.integers(0, 99))
def test_trials_start_at_the_minimum_and_keep_to_the_step_and_the_admissible(rule, step, seed):
    def admissible(action):
        return action["a"] + action["b"] <= 14

    model = PreferenceModel(
        {"a": (2, 12, 1), "b": (0, 10, 1)},
        strategy="ccpl",
        admissible=admissible,
        largest_step=step,
        seed=seed,
    )
    last = model.suggest(rule=rule)
    assert last == {"a": 2, "b": 0}
    for _ in range(6):
        new = model.suggest(rule=rule)
        assert admissible(new)
        assert all(value == round(value) for value in new.values())
        assert 0 < max(abs(new[name] - last[name]) for name in new) <= 10 * step + 1e-6
        model.compare(new, last, "better" if sum(new.values()) > sum(last.values()) else "worse")
        last = new
    assert admissible(model.best())


@pytest.mark.parametrize("rule", ["line", "expected"])
@pytest.mark.parametrize(("lowest", "usual"), [(0, 1), (1, 4), (-2, 1)])
def test_what_was_rated_unacceptable_is_not_offered_again(rule, lowest, usual):
    model = taught({1.0: 25}, count=10, largest_step=1)
    model.rate(at(10), usual)
    model.rate(at(25), lowest)
    offered = [model.suggest({"speed": speed}, rule)["torque"] for speed in [1.0, 1.2] * 10]
    assert max(*offered, model.best({"speed": 1.0})["torque"]) < 20


@pytest.mark.parametrize(
    ("levels", "bad"),
    [
        ((-3, -1, 0, 2), 1),
        ((0.9, 0.95), 0),
        (("acceptable", "good"), 0),
        (("unacceptable", "acceptable"), 1),
        ((2, 5), 0),
    ],
)
def test_by_default_only_the_bottom_of_a_scale_is_unacceptable(levels, bad):
    model = PreferenceModel({"torque": (0, 30)})
    for torque, level in enumerate(levels):
        model.rate({"torque": torque}, level)
    assert model.rated()[:, -1].sum() == bad


@pytest.mark.parametrize("rule", ["line", "expected"])
def test_trials_find_the_peak_of_six_actions(rule):
    model = PreferenceModel(dict.fromkeys("abcdef", (0, 1)))

    def distance(action):
        return np.linalg.norm(np.array(list(action.values())) - 0.6)

    last = model.suggest()
    for _ in range(60):
        new = model.suggest(rule=rule)
        assert max(abs(new[name] - last[name]) for name in new) <= 0.25 + 1e-6
        model.compare(new, last, "better" if distance(new) < distance(last) else "worse")
        last = new
    assert distance(model.best()) < 0.5


def test_undo_and_loading_give_exactly_the_same_model(tmp_path):
    def beliefs(model):
        return (
            model.probability_better(at(7), at(19)),
            model.best({"speed": 1.1}),
            model.suggest({"speed": 1.1}, "line"),
        )

    options = {"rated": True, "half_life": 50, "admissible": lambda action: action["torque"] < 28}
    model, other = (taught({1.0: 10, 1.5: 20}, count=8, **options) for _ in range(2))
    for torque in range(12):
        other.compare(at(torque), at(29), "worse")
        other.best({"speed": 1.0})
    for _ in range(12):
        other.undo()
    assert beliefs(other) == beliefs(model)
    model.save(tmp_path / "model.npz")
    assert beliefs(PreferenceModel.load(tmp_path / "model.npz")) == beliefs(model)


def test_a_model_of_format_1_loads():
    model = PreferenceModel.load(ROOT / "tests/released/preferences-1.npz")
    assert len(model) == 40
    assert model.best({"speed": 1.5})["torque"] == pytest.approx(20, abs=4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.compare(at(31), at(5), "better"), '"torque" is 31'),
        (lambda model: model.compare(at(5), at(5, np.nan), "better"), '"speed" is nan'),
        (lambda model: model.compare({"torque": 5}, at(5), "better"), '"speed" is missing'),
        (lambda model: model.compare(at(5), at(6), "beter"), 'Did you mean "better"'),
        (lambda model: model.rate(at(5), np.nan), "level"),
        (lambda model: model.best({"sped": 1}), 'Did you mean "speed"'),
        (lambda model: model.undo(), "no answer"),
        (lambda _: PreferenceModel({"torque": (3, 3)}), '"torque"'),
        (lambda _: PreferenceModel(**RANGES, admissible=[]), "admissible"),
    ],
)
def test_bad_input_is_refused_by_name_and_changes_nothing(call, message):
    model = PreferenceModel(**RANGES)
    with pytest.raises(InputError, match=message):
        call(model)
    assert len(model) == 0


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "botorch"), [(25, 0.613), (100, 0.358), (600, 0.247)])
def test_a_real_persons_choices_are_predicted_as_well_as_by_botorch(rows, botorch):
    folder = ROOT.parent / "shared/data/gait_preferences"
    if not folder.exists():
        pytest.skip("the gait preferences are not here")
    items, pairs = (
        list(csv.DictReader((folder / f"{name}.csv").read_text().splitlines())) for name in ("items", "pairs")
    )
    gaits = {item.pop("item"): {name: float(value) for name, value in item.items()} for item in items}
    choices = [[gaits[pair[side]] for side in ("ab" if pair["winner"] == "a" else "ba")] for pair in pairs]
    model = PreferenceModel({"x1": (0.1, 0.4), "x2": (0.001, 3), "x3": (0, 0.1)})
    for winner, loser in choices[:rows]:
        model.compare(winner, loser, "better")
    assert -np.log([model.probability_better(*choice) for choice in choices[600:]]).mean() <= botorch + 0.01


@pytest.mark.slow
def test_adaptive_shares_where_it_helps_and_not_where_it_harms():
    def correlations(continuity):
        rows = summary(
            compare(Experiment(continuity, 10).run, ["adaptive", "ccpl", "independent"], range(500, 504))
        )
        return [row["mean"] for row in rows if row["metric"] == "correlation"]

    adaptive, ccpl, independent = correlations(0)
    assert ccpl < independent - 0.02 < adaptive
    adaptive, ccpl, independent = correlations(1)
    assert adaptive - independent > 0.9 * (ccpl - independent) > 0.03
