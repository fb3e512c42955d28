import json
import re

import numpy as np
import pytest

from nudgelab.bridge.emulation.franka import SimulatedFranka
from nudgelab.bridge.recording.reader import Recording
from nudgelab.tools.bench import BENCHMARKS, jobs, peer_jobs, samples
from nudgelab.tools.bench.fresh import command, time_fresh
from nudgelab.tools.bench.measure import Measurement, with_growth
from nudgelab.tools.bench.results import gather
from nudgelab.tools.bench.tick import race_ticks
from nudgelab.tools.cli import main
from support import ROOT


def bench(*arguments):
    return main(["bench", *map(str, arguments)])


def test_the_tick_sends_the_same_torque_as_its_numpy_and_pinocchio_peer():
    race = race_ticks(4000, paced=False)
    assert len(race.peer_us) == 4000
    assert race.torque_difference < 1e-6


@pytest.mark.parametrize("name", ["dynamics", "policy", "jitter", "bridge"])
def test_bench_prints_only_flat_rows_as_json(tmp_path, capsys, name):
    assert bench(name, "--json", "--seconds", 0.1, "--out", tmp_path) == 0
    rows = json.loads(capsys.readouterr().out)
    assert any(row["headline"] for row in rows)
    for row in rows:
        assert {"name", "size", "ours_us", "peer", "peer_us", "ratio", "ours_p999_us"} <= row.keys()
        assert not any(isinstance(value, list | dict) for value in row.values())
        assert not row["peer"] or row["ratio"] == pytest.approx(
            row["peer_us"] / max(row["ours_us"], 0.01), abs=0.01
        )
    assert (tmp_path / "bench.html").read_text().count("<svg") == len(
        {(r["size"], r["pacing"]) for r in rows}
    )


def test_a_soak_with_everything_on_reports_each_process_and_goes_on_after_a_stop(capsys, monkeypatch):
    push = SimulatedFranka.push
    monkeypatch.setattr(SimulatedFranka, "push", lambda self, table: [push(self, table), self.cut_link(0.1)])
    assert bench("soak", "--json", "--seconds", 0.1) == 0
    row = json.loads(capsys.readouterr().out)[0]
    assert row["stops"].startswith("state_stale at ")
    assert 0 <= row["ours_missed"] < 1
    assert min(row["core_mb"], row["devices_mb"], row["client_mb"]) > 10


def test_rows_give_percentiles_growth_and_a_histogram_of_every_sample():
    times = np.arange(1.0, 102)
    results = gather(
        with_growth(
            Measurement("a", "1", "warm", times, {"b": 3 * times}), Measurement("a", "10", "warm", 8 * times)
        )
    )
    usual, tenfold = results.rows
    assert (usual["ours_us"], usual["ours_p99_us"], usual["ratio"], tenfold["growth"]) == (51, 100, 3, 8)
    assert [sum(each.bins.values()) for each in results.histograms] == [101] * 3


def test_results_of_format_1_are_set_beside_the_rows_that_an_older_version_printed(tmp_path, capsys):
    stored, printed = ROOT / "tests/released/bench-1.json", tmp_path / "<b>old.json"
    first = json.loads(stored.read_text())["rows"][0]
    old = {name: first[name] for name in ("name", "size", "pacing", "ours_p99_us")}
    printed.write_text(json.dumps([old | {"ours_us": 4 * first["ours_us"]}]))
    assert bench("--compare", printed, stored, "--out", tmp_path / "both") == 0
    assert re.search(r"bench-1\.json .* 4\.0 *\n", capsys.readouterr().out)
    assert "&lt;b&gt;old" in (tmp_path / "both/bench.html").read_text()
    assert bench("--compare", printed, stored, "--json") == 0
    (row,) = json.loads(capsys.readouterr().out)
    assert row["first_us"] == 4 * row["second_us"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("exprot", '"export"'),
        ("tick --seconds 1800", "soak alone"),
        ("--compare README.md", "holds no results"),
        ("--compare a b c", "--compare takes"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_measured(capsys, monkeypatch, arguments, message):
    monkeypatch.chdir(ROOT)
    assert bench(*arguments.split()) == 2
    assert message in capsys.readouterr().err


def test_the_manual_names_every_benchmark():
    manual = (ROOT / "docs/performance.md").read_text()
    assert [name for name in BENCHMARKS if f"`{name}`" not in manual] == []


def test_a_new_process_is_charged_with_its_own_memory_and_not_its_parents():
    ballast = np.ones(50_000_000)
    assert 10 < time_fresh(command, ["--help"]).peak_mb < ballast.nbytes / 4e6


def test_the_peer_and_we_load_the_same_ticks_from_a_recording_with_readings_among_them():
    (names, values), recording = peer_jobs.mcap_ticks(folder := samples.recording(0.05)), Recording(folder)
    np.testing.assert_equal(recording.table(), dict(zip(names, values.T, strict=True)))
    assert (len(values), len(recording.readings())) == (3000, 300)


def test_a_job_is_timed_cold_and_warm_at_two_sizes(monkeypatch):
    monkeypatch.setattr(jobs, "MOST_RUNS", 1)
    found = jobs.time_call(
        "table", "{}", 1, peer_jobs.numpy_table, lambda size, _: [samples.trajectory(size / 60)]
    )
    assert [(each.size, each.pacing, bool(each.growth)) for each in found] == [
        ("1", "cold", False),
        ("10", "cold", True),
        ("1", "warm", False),
        ("10", "warm", True),
    ]
    assert found[0].ours[0] > found[2].ours.min()


@pytest.mark.parametrize("method", ["limit", "corrections", "preferences", "movements"])
def test_each_fit_takes_its_sample(tmp_path, method):
    ((usual, arguments),) = (case for label, case in jobs.FITS.items() if label.startswith(method))
    assert main([*map(str, arguments(usual, tmp_path)), "--json"]) == 0
