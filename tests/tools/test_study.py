import itertools
import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter

import numpy as np
import pytest

from nudgelab.bridge import InputError
from nudgelab.bridge.recording.reader import Recording
from nudgelab.policies.limit import load_interface
from nudgelab.tools.cli import main
from nudgelab.tools.study.design import blocks_of, latin_square, steps_of
from nudgelab.tools.study.file import load_study
from nudgelab.tools.study.questionnaires import Item, Questionnaire, scored_items
from nudgelab.tools.study.store import Journal, Store
from studying import entries, reply, running, shortened
from support import eventually

ONE_CONDITION = {"factors": [], "questionnaires": [], "instructions": "", "conditions": {}}


@pytest.mark.parametrize("size", [2, 3, 4, 5, 6])
def test_each_condition_takes_each_place_and_follows_each_other_equally_often(size):
    square = latin_square(size)
    places = Counter((place, each) for row in square for place, each in enumerate(row))
    pairs = Counter(pair for row in square for pair in itertools.pairwise(row))
    assert (len(places), len(pairs)) == (size * size, size * (size - 1))
    assert len(set(places.values())) == len(set(pairs.values())) == 1


def test_groups_and_orders_are_crossed_and_goals_are_matched(tmp_path):
    factors = [
        {"name": "method", "levels": ["limit", "naive"]},
        {"name": "age", "levels": ["a", "b"], "between": True},
    ]
    study = load_study(shortened(tmp_path, "limit-online", factors=factors, trials=6, practice=2))
    assert len({str(blocks_of(study, slot)) for slot in range(4)}) == 4
    first, second = (
        [step.goal for step in steps_of(study, 0) if step.block == block and step.trial] for block in (1, 2)
    )
    assert first != second
    assert sorted(first) == sorted(second) == list(range(8))


def test_standard_questionnaires_are_scored_by_their_rules():
    sus = Questionnaire("sus", "sus", items=(Item("?"),) * 10)
    assert np.mean(scored_items(sus, [4, 2, 5, 1, 3, 3, 4, 2, 5, 2])["sus"]) == 2.5 * (
        3 + 3 + 4 + 4 + 2 + 2 + 3 + 3 + 4 + 3
    )
    likert = Questionnaire("q", "likert", items=(Item("a", "x"), Item("b", "x", reversed=True)))
    assert scored_items(likert, [6, 1]) == {"q_x": [6, 7]}


def standing(folder):
    return [
        (
            journal.enrolment["slot"],
            journal.status,
            [
                {k: v for k, v in each.items() if k not in ("time", "clock")}
                for _, each in sorted(journal.outcomes.items())
            ],
        )
        for journal in Store(folder).journals()
    ]


@pytest.mark.parametrize("name", ["limit", "movements", "advice"])
def test_a_rehearsal_that_is_killed_at_random_ends_with_the_data_of_an_unbroken_one(tmp_path, name):
    path, random = shortened(tmp_path, name, trials=3), np.random.default_rng(0)
    arguments = ["study", str(path), "--rehearse", "2", "--out"]
    assert main([*arguments, str(tmp_path / "whole")]) == 0

    def lines():
        return sum(
            each.read_bytes().count(b"\n") for each in tmp_path.glob("cut/participants/*/journal.jsonl")
        )

    endings = []
    for _ in range(3):
        enough = lines() + random.integers(2, 9)
        with subprocess.Popen(
            [sys.executable, "-m", "nudgelab.tools", *arguments, tmp_path / "cut"]
        ) as process:
            eventually(lambda enough=enough: lines() >= enough or process.poll() is not None, 120)
            time.sleep(random.uniform(0, 0.03))
            process.kill()
        endings.append(process.returncode)
    assert main([*arguments, str(tmp_path / "cut")]) == 0
    assert standing(tmp_path / "cut") == standing(tmp_path / "whole")
    assert -signal.SIGKILL in endings


@pytest.mark.parametrize("name", ["limit-online", "corrections", "preferences"])
def test_a_rehearsal_is_marked_as_simulated_everywhere_and_kept_from_real_data(tmp_path, name):
    path = shortened(tmp_path, name)
    assert main(["study", str(path), "--rehearse", "1", "--out", str(tmp_path / "data")]) == 0
    assert main(["report", str(tmp_path / "data")]) == 0
    assert "Simulated" in (tmp_path / "data/report.html").read_text()
    for table in (tmp_path / "data/tables").iterdir():
        assert all(",True" in line for line in table.read_text().splitlines()[1:])
    with pytest.raises(InputError, match="holds simulated"), running(path):
        pass


def test_an_answer_is_on_disk_when_it_is_acknowledged_and_counts_once(tmp_path):
    with running(shortened(tmp_path, "limit-online", **ONE_CONDITION, trials=2)) as runner:
        runner.order("enrol")
        reply(runner, "consent", "agree")
        with pytest.raises(InputError, match="place in the room"):
            reply(runner, "click", [11, 0])
        screen = reply(runner, "click", [1, 2])
        assert entries(tmp_path / "data")[-1]["entry"] == "done"
        assert "hidden" not in str(screen)
        runner.desk.answer(screen["id"], [3, 4])
    with (tmp_path / "data/participants/P001/journal.jsonl").open("a") as journal:
        journal.write('{"entry": "ans')
    with running(tmp_path / "study.toml") as runner:
        assert runner.desk.status == "paused"
        runner.order("resume")
        reply(runner, "click", [5, 6])
        eventually(lambda: runner.desk.status == "idle")
    assert [each["value"] for each in entries(tmp_path / "data") if "value" in each] == [
        "agree",
        [1, 2],
        [5, 6],
    ]


def test_a_block_keeps_its_method_and_its_instructions_come_again_with_a_redo(tmp_path):
    told = {name: {"instructions": f"Now {name}."} for name in ("limit", "naive")}
    with running(
        shortened(tmp_path, "limit-online", instructions="", questionnaires=[], conditions=told)
    ) as runner:
        assert runner._activities.of({"method": "naive"}).options.method == "naive"
        runner.order("enrol")
        reply(runner, "consent", "agree")
        for _ in range(2):
            assert reply(runner, "instructions", "next")["text"] == "Now limit."
            reply(runner, "click", [0, 0])
            assert reply(runner, "instructions", "next")["text"] == "Now naive."
            eventually(lambda: runner.desk.screen["kind"] == "click")
            for order in ("redo", "redo", "resume"):
                runner.order(order, "a slip")


def test_dropouts_are_replaced_changes_are_shown_and_erasing_leaves_nothing(tmp_path):
    path, data = shortened(tmp_path, "limit-online", instructions=""), tmp_path / "data"
    with running(path) as runner:
        runner.order("enrol")
        with pytest.raises(InputError, match="Give a reason"):
            runner.order("drop", " ")
        runner.order("drop", "felt unwell")
        runner.order("enrol")
        reply(runner, "consent", "agree")
        reply(runner, "form", [0, 0, 0])
        eventually(lambda: runner.desk.status == "idle")
    path.write_text(path.read_text().replace("trials = 1", "trials = 2"))
    with running(path) as runner:
        runner.order("enrol")
        assert "+trials = 2" in runner.overview()["changes"]
    found = [
        (each.status, each.enrolment["slot"], each.enrolment["version"]) for each in Store(data).journals()
    ]
    assert found == [("dropped", 0, 1), ("excluded", 0, 1), ("under way", 0, 2)]
    assert main(["report", str(data)]) == 0
    assert all(text in (data / "report.html").read_text() for text in ("felt unwell", "+trials = 2"))
    assert main(["erase", str(data), "p001", "--yes"]) == 0
    assert not any(b"unwell" in each.read_bytes() for each in data.rglob("*") if each.is_file())


def test_enrolling_reads_no_earlier_journal_again(tmp_path, monkeypatch):
    study, store = load_study(shortened(tmp_path, "limit-online")), Store(tmp_path / "data")
    store.enrol(study, {}, simulated=True).add("ended", status="dropped")
    store.enrol(study, {}, simulated=True)
    store.erase(store.enrol(study, {}, simulated=True).name)
    monkeypatch.setattr(Store, "journals", None)
    journals = [store.enrol(study, {}, simulated=True) for _ in range(2)]
    assert [(each.name, each.enrolment["slot"]) for each in journals] == [("S004", 1), ("S005", 2)]


def test_pause_vents_and_redo_a_stop_and_a_dead_core_roll_the_trial_back(tmp_path):
    path = shortened(tmp_path, "limit", **ONE_CONDITION, trials=3)
    (tmp_path / "rig.toml").write_text(
        'outputs = [{ kind = "pressure", name = "bag", signal = 1, range = [5000, 9000] }]'
    )
    folder = tmp_path / "data/participants/P001"
    with running(path) as runner:

        def pressure():
            return (runner.watch.for_operator(0)["rig"] or {"levels": {}})["levels"].get("bag_pressure")

        runner.order("enrol")
        reply(runner, "consent", "agree")
        eventually(pressure, 60)
        runner.order("pause")
        eventually(lambda: pressure() == 0)
        runner.order("resume")
        reply(runner, "act", "done")
        eventually(lambda: runner.desk.screen["kind"] == "act")
        runner.order("stop")
        eventually(lambda: runner.desk.status == "stopped")
        with pytest.raises(InputError, match='no "resume"'):
            runner.order("resume")
        runner.order("recover")
        runner.order("redo", "that of the stop")
        runner.order("redo", "the phone rang")
        runner._visit.rig.stop()
        eventually(lambda: runner.desk.status == "stopped")
        runner.order("recover")
        runner.order("resume")
        reply(runner, "act", "done")
        eventually(lambda: runner.desk.screen["kind"] == "act")
        os.kill(runner._visit.rig.core.pid, signal.SIGKILL)
        eventually(lambda: runner.desk.status == "stopped")
        runner.order("recover")
        runner.order("skip", "no time")
        runner.order("resume")
        reply(runner, "act", "done")
        eventually(lambda: runner.desk.status == "idle")
    reasons = [each["reason"] for each in entries(tmp_path / "data") if each["entry"] == "voided"]
    assert [
        each in reason for each, reason in zip(("paused", "stop", "phone", "core"), reasons, strict=True)
    ] == [True] * 4
    assert load_interface(Journal(folder).state_path(3)).interactions == 2
    assert any(event.get("note") == "trial" for event in Recording(folder / "run-2").events())


def test_events_go_out_as_markers_on_the_monotonic_clock(tmp_path):
    settings = "[multicast]\nResolveScope = machine\nListenAddress = 127.0.0.1\n[ports]\nIPv6 = disable\n"
    (tmp_path / "lsl.cfg").write_text(settings)
    code = """
import time, pylsl
from nudgelab.tools.study.markers import marker_outlet
mark, clock = marker_outlet(), time.monotonic()
inlet = pylsl.StreamInlet(pylsl.resolve_byprop("name", "nudgelab", timeout=20)[0])
inlet.open_stream(20)
mark({"entry": "answer", "value": "private", "clock": clock})
(sample,), stamp = inlet.pull_sample(20)
assert stamp == clock and abs(pylsl.local_clock() - time.monotonic()) < 0.05
print(sample)
"""
    printed = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"LSLAPICFG": str(tmp_path / "lsl.cfg")}
    )
    assert json.loads(printed) == {"entry": "answer"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"trails": 3}, 'Did you mean "trials"'),
        ({"settings": {"metod": "limit"}}, 'Did you mean "method"'),
        ({"factors": [{"name": "method", "levels": ["limit", "niave"]}]}, 'Did you mean "naive"'),
        ({"words": {"dome": "Fertig"}}, 'Did you mean "done"'),
        ({"questionnaires": [{"name": "sus", "kind": "sus"}]}, "ten statements"),
        ({"activity": "corrections"}, "task_file|cannot be"),
        ({"activity": "limit"}, "needs rig"),
    ],
)
def test_a_faulty_study_is_refused_before_anyone_comes(tmp_path, changes, message):
    with pytest.raises(InputError, match=message), running(shortened(tmp_path, "limit-online", **changes)):
        pass
    assert not (tmp_path / "data").exists()
