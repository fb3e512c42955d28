import csv

import numpy as np
import pandas as pd
import pingouin
import pytest
import scikit_posthocs
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.multitest import multipletests

from nudgelab.tools.cli import main
from nudgelab.tools.report.statistics import anova, cliffs_delta, conover, cronbach_alpha, holm, spearman
from nudgelab.tools.study.store import Store
from studying import shortened
from support import ROOT

RANDOM = np.random.default_rng(0)
VALUES = RANDOM.normal(size=(12, 6)).cumsum(axis=1) + np.arange(6) / 2


def long(values, **columns):
    people, cells = values.shape
    return pd.DataFrame({"y": values.ravel(), "who": np.repeat(range(people), cells), **columns})


def test_two_repeated_factors_agree_with_pingouin():
    frame = long(VALUES, a=np.tile([0, 0, 0, 1, 1, 1], 12), b=np.tile([0, 1, 2], 24))
    theirs = pingouin.rm_anova(frame, "y", ["a", "b"], "who").to_numpy()
    ours = list(anova(VALUES, [2, 3], [0] * 12, []))
    np.testing.assert_allclose(
        [[each.f, each.p, each.epsilon] for each in ours], theirs[:, [5, 7, 9]].astype(float)
    )


def test_a_mixed_design_agrees_with_pingouin():
    groups = np.arange(12) % 3
    frame = long(VALUES, cell=np.tile(range(6), 12), group=np.repeat(groups, 6))
    theirs = pingouin.mixed_anova(frame, "y", "cell", "who", "group")
    np.testing.assert_allclose([each.f for each in anova(VALUES, [6], groups, [3])], theirs["F"])


def test_ranks_whose_mean_is_the_same_for_all_give_no_effect_of_the_group():
    ranks = np.argsort(VALUES[:, :3]) + 1.0
    assert [each.factors for each in anova(ranks, [3], np.arange(12) % 3, [3])] == [(0,), (0, 1)]


def test_conover_alpha_and_cliffs_delta_agree_with_other_sources():
    tied = VALUES.round()
    theirs = scikit_posthocs.posthoc_conover_friedman(tied).to_numpy()
    for a, b, _, p in conover(tied):
        assert p == pytest.approx(theirs[a, b])
    assert cronbach_alpha(VALUES) == pytest.approx(pingouin.cronbach_alpha(pd.DataFrame(VALUES))[0])
    assert cliffs_delta(tied[:, 0], tied[:7, 3]) == pytest.approx(np.sign(tied[:, :1] - tied[:7, 3]).mean())


def test_holms_correction_agrees_with_statsmodels_and_leaves_an_undefined_test_so():
    p = [0.04, 0.001, np.nan, 0.3, 0.011, 0.012, 0.7]
    theirs = multipletests(np.nan_to_num(p, nan=1), method="holm")[1]
    np.testing.assert_allclose(holm(p), np.where(np.isnan(p), np.nan, theirs))


def test_a_few_participants_who_all_agree_get_exact_p_values():
    assert spearman(np.arange(4), np.arange(4) ** 2) == pytest.approx((1, 2 / 24))
    assert spearman(*VALUES.T[:2]) == pytest.approx(tuple(stats.spearmanr(*VALUES.T[:2])))
    with np.errstate(divide="ignore"):
        assert [p for *_, p in conover(np.tile([1.0, 2, 3], (4, 1)))] == [stats.binomtest(4, 4).pvalue] * 3


def table(folder, name):
    return list(csv.DictReader((folder / "tables" / f"{name}.csv").open(encoding="utf-8-sig")))


def test_the_report_tests_participants_means_and_shows_what_is_missing(tmp_path):
    risky = "=HYPERLINK(1) <script>$x^$"
    questionnaires = [{"name": "said", "kind": "text", "items": [{"text": risky}]}]
    factors = [{"name": "method", "levels": ["limit", risky]}]
    changes = {
        "questionnaires": questionnaires,
        "factors": factors,
        "conditions": {risky: {"method": "naive"}},
    }
    path, data = shortened(tmp_path, "limit-online", trials=3, practice=1, **changes), tmp_path / "data"
    assert main(["study", str(path), "--rehearse", "9", "--out", str(data)]) == 0
    last = Store(data).journals()[-1]
    for step, entry in list(last.outcomes.items()):
        if entry["kind"] == "trial" and entry["block"] == 2:
            last.add(
                "voided",
                **{key: value for key, value in entry.items() if key != "entry"}
                | {"step": step, "reason": "-1 lost"},
            )
    assert main(["report", str(data), "--out", str(tmp_path / "page.html")]) == 0

    trials = pd.DataFrame(table(data, "trials")).query("practice == 'False' and participant != 'S009'")
    trials = trials.assign(y=trials["error (room units)"].astype(float), block=trials["block"].astype(int))
    means = trials.groupby(["participant", "method"], as_index=False)[["y", "block"]].mean()
    ours = {
        (row["test"], row["effect"] == "order"): row
        for row in table(data, "tests")
        if row["measure"] == "error"
    }
    paired = pingouin.pairwise_tests(means, "y", within="method", subject="participant")
    assert abs(float(ours["paired t", False]["statistic"])) == pytest.approx(abs(paired["T"].item()))
    order = anova_lm(ols("y ~ participant + method + block", means).fit(), typ=2)
    assert float(ours["ANOVA", True]["p"]) == pytest.approx(order["PR(>F)"]["block"])

    page = (tmp_path / "page.html").read_text()
    assert "last design: S009" in page
    assert "<svg" in page
    assert "<script" not in page
    cells = [
        cell
        for name in ("trials", "responses", "voided", "tests")
        for row in table(data, name)
        for cell in row.values()
    ]
    assert not any(cell.startswith(("=", "-1 l")) for cell in cells)


def test_a_study_of_format_1_opens():
    (journal,) = (store := Store(ROOT / "tests/released/study-1")).journals()
    assert (journal.status, len(journal.outcomes), store.study(1).activity) == ("complete", 7, "limit-online")
