import json

import numpy as np
import pytest

from nudgelab.bridge import InputError, Rig, RunError
from nudgelab.bridge.recording.reader import Recording
from nudgelab.rt_core.settings import Assistance, Settings
from nudgelab.tools.cli import main
from nudgelab.tools.preferences import LivePreferences
from support import ROOT, eventually

TEMPLATES = ROOT / "tools/templates"


def strides(rig, count):
    for _ in range(count):
        rig.assistance.heel_strike()
        rig.sleep(1.0)


def test_an_answer_is_stored_against_what_was_delivered_and_survives_a_restart(tmp_path):
    with (
        Rig(TEMPLATES / "ankle.toml", out=tmp_path / "first", fast=True) as rig,
        LivePreferences(rig, save=tmp_path / "model.npz") as live,
    ):
        rig.simulation.wear([0.5], 1.0)
        with pytest.raises(InputError, match="set_context"):
            live.trial()
        rig.assistance.set_context(speed=1.2)
        live.trial({"peak_torque": 30, "peak_time": 36})
        with pytest.raises(InputError, match="No cycle has been delivered"):
            live.answer(rating=2)
        strides(rig, 5)
        assert not live.has_felt()
        with pytest.raises(InputError, match="first exposure"):
            live.answer("better")
        assert live.answer(rating=2) == {"peak_torque": 7, "peak_time": 36, "speed": 1.2}
        strides(rig, 3)
        with pytest.raises(InputError, match="cannot be"):
            live.answer("meh", rating=1)
        live.answer("same")
        live.undo()
    with (
        Rig(TEMPLATES / "ankle.toml", out=tmp_path / "second", fast=True) as rig,
        LivePreferences(rig, save=tmp_path / "model.npz") as live,
    ):
        assert len(live.model) == 1
        assert rig.state.assistance["action"]["peak_torque"] == 0


def walk_trial(rig, live, **action):
    live.trial((action and action | {"peak_time": 40}) or None)
    while not live.has_felt():
        strides(rig, 1)


@pytest.fixture
def walker(tmp_path):
    with Rig(TEMPLATES / "ankle.toml", out=tmp_path / "run", fast=True) as rig:
        rig.simulation.wear([0.5], 1.0)
        rig.assistance.set_context(speed=1.2)
        yield rig


def torque_after(rig, count=6):
    strides(rig, count)
    return rig.state.assistance["action"]["peak_torque"]


def test_nobody_inherits_the_assistance_of_the_person_before(walker):
    with LivePreferences(walker) as live:
        walk_trial(walker, live, peak_torque=5)
        live.answer(rating="acceptable")
        walk_trial(walker, live, peak_torque=20)
        live.answer(rating="good")
        live.answer("better")
        assert live.model.answers.second[-1, 0] == pytest.approx(5 / 30)
        assert 15 < torque_after(walker) <= 27.5
        walk_trial(walker, live, peak_torque=30)
    assert torque_after(walker, 2) == 0
    with LivePreferences(walker) as live:
        with pytest.raises(InputError, match="No cycle"):
            live.answer(rating=2)
        assert torque_after(walker) == 0


def test_what_is_unacceptable_ends_even_if_saving_fails_and_is_not_replaced_by_more(walker, tmp_path):
    with LivePreferences(walker, save=tmp_path / "model.npz") as live:
        walk_trial(walker, live)
        live.answer(rating="unacceptable")
        walk_trial(walker, live, peak_torque=14)
        (tmp_path / "model.npz").unlink()
        (tmp_path / "model.npz").mkdir()
        with pytest.raises(InputError, match="is a folder"):
            live.answer("better", rating="unacceptable")
        assert torque_after(walker) == live.model.best({"speed": 1.2})["peak_torque"] == 0
        with pytest.raises(InputError, match="rated unacceptable"):
            live.trial({"peak_torque": 15, "peak_time": 40})


def test_options_hold_for_a_resumed_model_and_a_stop_ends_its_trial(walker, tmp_path):
    LivePreferences(walker, save=tmp_path / "model.npz").close()
    with LivePreferences(
        walker, save=tmp_path / "model.npz", admissible=lambda a: a["peak_torque"] < 20
    ) as live:
        with pytest.raises(InputError, match="not among the admissible"):
            live.trial({"peak_torque": 25, "peak_time": 40})
        live.trial({"peak_torque": 15, "peak_time": 40})
        walker.stop()
        walker.sleep(0.1)
        walker.hold()
        with pytest.raises(RunError, match="ended the trial"):
            live.wait()


def test_in_real_time_answers_reach_the_loop_and_the_refit_is_swapped_in(tmp_path):
    settings = Settings(assistance=Assistance("signal", {"intensity": (0.0, 1.0, 0.1)}, largest_step=1.0))
    with Rig(settings, out=tmp_path) as rig, LivePreferences(rig) as live:
        rig.set_policy("lights", [0.4, 0.1])
        for intensity, verdict in ((0.0, None), (0.7, "better")):
            live.trial({"intensity": intensity})
            live.wait(cycles=1)
            live.answer(verdict)
        live.settle()
        best = live.model.best()["intensity"]
        assert best >= 0.6
        eventually(lambda: rig.state.assistance["action"]["intensity"] == pytest.approx(best))
    kinds = [
        event["request"]["type"] for event in Recording(tmp_path).events() if event["event"] == "request"
    ]
    assert kinds.index("answer") < len(kinds) - 1 - kinds[::-1].index("belief")
    assert main(["replay", str(tmp_path)]) == 0


@pytest.mark.parametrize(
    "call",
    [
        lambda steer: steer.trial({"peak_torque": 31, "peak_time": 40}),
        lambda steer: steer.trial({"peak_torque": 3}),
        lambda steer: steer.set_context(speed=np.nan),
        lambda steer: steer.answer(np.full((1, 9), np.nan)),
        lambda steer: steer.avoid(np.ones(5)),
        lambda steer: steer.believe(np.ones((1, 3)), np.ones(1), np.zeros((1, 3)), [0], [0], [[2, 0]]),
    ],
)
def test_the_core_refuses_bad_steering(call, ankle):
    with pytest.raises(InputError):
        call(ankle.assistance)
    assert ankle.sleep(0.01).assistance["action"] == {"peak_torque": 0, "peak_time": 36}


@pytest.fixture(scope="module")
def ankle(tmp_path_factory):
    with (
        Rig(TEMPLATES / "ankle.toml", out=tmp_path_factory.mktemp("ankle"), fast=True) as rig,
        LivePreferences(rig),
    ):
        yield rig


def lab_table(people=("P1",)):
    random, rows = (
        np.random.default_rng(0),
        [["participant", "torque", "timing", "speed", "rating", "comparison"]],
    )
    for number, person in enumerate(people):
        for speed in (1.0, 1.25, 1.5):
            before = None
            for torque, timing in zip(random.integers(0, 31, 25), random.integers(36, 61, 25), strict=True):
                liking = -abs(torque - (14 * speed, 4)[number]) / 8 - abs(timing - 50) / 8
                verdict = (
                    ""
                    if before is None
                    else "same"
                    if abs(liking - before) < 0.2
                    else "better"
                    if liking > before
                    else "worse"
                )
                rows.append([person, torque, timing, speed, 2 - min(int(-liking), 2), verdict])
                before = liking
    return rows


def fit(tmp_path, capsys, text, *options, status=0):
    (tmp_path / "table.csv").write_text(text)
    arguments = ["--actions", "torque=0:30,timing", "--contexts", "speed", "--json", *options]
    assert main(["fit", "preferences", str(tmp_path / "table.csv"), *arguments]) == status
    printed = capsys.readouterr()
    return printed.err if status else json.loads(printed.out)


def as_csv(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def test_fit_gives_each_persons_best_actions_scores_and_figures(tmp_path, capsys):
    rows = fit(tmp_path, capsys, as_csv(lab_table(("P1", "P2"))), "--out", str(tmp_path / "out"))
    torques = [row["torque"] for row in rows if row["kind"] == "best"]
    np.testing.assert_allclose(torques, [14, 17.5, 21, 4, 4, 4], atol=4)
    assert all(row["nll"] < 0.8 for row in rows if row.get("strategy") == "adaptive")
    assert sum(row["kind"] == "similarity" for row in rows) == 6
    assert len(list((tmp_path / "out").glob("landscapes*.png"))) == 2


def test_fit_reads_a_spreadsheets_table_as_the_clean_one(tmp_path, capsys):
    rows = lab_table()
    saved = [["Participant", "Torque (Nm)", "TIMING [%]", "Speed (m/s)", "Rating", "Comparison"], *rows[1:]]
    text = (
        "Ankle study\n\n"
        + as_csv(saved, ";").replace(".", ",").replace("better", "Better ").replace("worse", "-1")
        + ";;;;;\n"
    )
    assert fit(tmp_path, capsys, text) == fit(tmp_path, capsys, as_csv(rows))


@pytest.mark.parametrize(
    ("heading", "people", "options"),
    [
        ("ID", ("#1", "#2"), ()),
        ("subj", ("1.1", "1.10"), ()),
        ("Who", (10**18, 10**18 + 1), ("--participant", "who")),
    ],
)
def test_fit_keeps_people_apart_whatever_they_are_called(tmp_path, capsys, heading, people, options):
    rows = lab_table(people)
    text = as_csv(rows[:11] + rows[76:86]).replace("participant", heading).replace("rating", "Ratings")
    read = [row for row in fit(tmp_path, capsys, text, *options) if row["kind"] == "read"]
    assert [(row["participant"], row["ratings"]) for row in read] == [(str(each), 10) for each in people]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("better", "nicer", "'nicer', not a number, better"),
        (",2,better", ",good,better", "others are words"),
        ("worse", "0", "no comparison is"),
        ("P1,1", "P1,41", "outside 0 to 30"),
        ("speed", "pace", 'no column "speed"'),
    ],
)
def test_fit_names_what_is_wrong_with_a_table(tmp_path, capsys, old, new, message):
    assert message in fit(tmp_path, capsys, as_csv(lab_table()).replace(old, new), status=2)


def test_simulate_reports_both_measures_for_each_continuity(tmp_path, capsys):
    assert (
        main(
            ["simulate", "preferences", "--exposures", "3", "--seeds", "1", "--json", "--out", str(tmp_path)]
        )
        == 0
    )
    rows = json.loads(capsys.readouterr().out)
    assert len({(row["gamma"], row["method"], row["metric"]) for row in rows}) == 5 * 4 * 2
    assert all(0 < row["mean"] <= 1 for row in rows)
