import csv
import hashlib
import io
import json
import resource
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader

from nudgelab.bridge import InputError, Rig
from nudgelab.bridge.core import server
from nudgelab.bridge.core.session import Session
from nudgelab.bridge.recording import writer
from nudgelab.bridge.recording.export import export_csv
from nudgelab.bridge.recording.reader import Recording
from nudgelab.bridge.recording.replay import replay
from nudgelab.bridge.tables import load_table
from nudgelab.rt_core.controller import Controller
from nudgelab.rt_core.paths.table import TRAJECTORY_COLUMNS
from nudgelab.rt_core.settings import Settings
from nudgelab.rt_core.signals.policy import Policy
from nudgelab.rt_core.status import Cause
from support import ROOT, Lab, sway


@pytest.fixture(scope="module")
def run(tmp_path_factory, policy):
    out = tmp_path_factory.mktemp("run")
    with Rig(out=out, fast=True) as rig:
        rig.set_policy(policy, [0.4, 0.1])
        rig.follow(sway(6))
        rig.sleep(1)
        rig.simulation.grip()
        rig.sleep(1)
        rig.simulation.let_go()
        rig.simulation.fault(nan=0.01)
        rig.sleep(0.5)
        rig.resume()
        rig.set_hidden([0.5, 0])
        rig.wait()
        rig.guide(["z"])
        rig.sleep(20)
    return out


def test_the_standard_reader_finds_ticks_events_rig_and_policy(run, policy):
    with (run / "recording.mcap").open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        (metadata,), (attachment,) = reader.iter_metadata(), reader.iter_attachments()
        events = [json.loads(message.data) for _, _, message in reader.iter_messages("/events")]
        ticks = list(reader.iter_messages("/ticks"))
    sha256 = hashlib.sha256(attachment.data).hexdigest()
    assert attachment.data == policy.read_bytes()
    assert [event["sha256"] for event in events if event.get("request", {}).get("type") == "policy"] == [
        sha256
    ]
    assert {"touched", "released", "finished", "started"} <= {event["event"] for event in events}
    assert "state_not_finite" in {event.get("cause") for event in events}
    assert "token" not in str(events)
    assert json.loads(metadata.metadata["rig"])["robot"]["model"] == "panda"
    assert {"nudgelab", "numba", "cpu"} <= json.loads(metadata.metadata["build"]).keys()

    names = [line.removeprefix("float64 ") for line in ticks[0][0].data.decode().splitlines()]
    values = np.array([np.frombuffer(message.data, "<f8", offset=4) for _, _, message in ticks])
    np.testing.assert_equal(dict(zip(names, values.T, strict=True)), Recording(run).table())


def test_an_export_has_every_tick_and_every_digit(run, tmp_path):
    count, ticks = export_csv(Recording(run), tmp_path / "run.csv"), Recording(run).table()
    rows = list(csv.DictReader(io.StringIO((tmp_path / "run.csv").read_text())))
    assert count == len(rows) == len(ticks["t"])
    for name in (
        "t",
        "plan_t",
        "q1",
        "q_ref7",
        "tau3",
        "tau_human2",
        "hand_z",
        "signal2",
        "tick_us",
        "late_us",
    ):
        np.testing.assert_array_equal([float(row[name] or "nan") for row in rows], ticks[name])
    assert (rows[0]["plan_t"], rows[0]["mode"], rows[-1]["mode"]) == ("", "starting", "stopped")
    assert "signal3" not in rows[0]
    with pytest.raises(InputError, match="not an earlier export"):
        export_csv(Recording(run), run / "recording.mcap")


def test_a_run_with_holds_faults_and_swaps_replays_bit_for_bit(run):
    comparison = replay(Recording(run))
    assert (comparison.ticks, comparison.differing_ticks) == (len(Recording(run).table("t")["t"]), 0)


def test_a_replay_notices_the_smallest_change(run):
    recording = Recording(run)
    recording.rig["contact"]["cutoff"] *= 1 + 1e-12
    assert "tau_human" in replay(recording).first_difference


def test_a_replay_never_runs_code_named_in_the_recording(run):
    recording = Recording(run)
    recording.rig["control"]["law"] = "somebody:law"
    with pytest.raises(InputError, match="--law"):
        replay(recording)


@given(share=st.floats(0.01, 1))
def test_a_file_cut_anywhere_gives_the_ticks_before_the_cut(run, share):
    whole = (run / "recording.mcap").read_bytes()
    (run / "cut.mcap").write_bytes(whole[: round(share * len(whole))])
    ticks = Recording(run / "cut.mcap").table("tick")["tick"]
    assert ticks.tolist() == list(range(len(ticks)))
    assert len(ticks) >= 29_000 * share - 7000


def test_damage_is_reported_rather_than_misread(run):
    content = bytearray((run / "recording.mcap").read_bytes())
    content[len(content) // 2] ^= 1
    (run / "damaged.mcap").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        Recording(run / "damaged.mcap").table()


def test_ticks_reach_the_file_once_the_flush_period_has_passed(tmp_path, monkeypatch):
    assert writer.FLUSH_PERIOD + server.DRAIN_PERIOD < 0.25 / 2
    lab, now = Lab(), [0.0]
    monkeypatch.setattr(writer, "time", SimpleNamespace(monotonic=lambda: now[0], time_ns=lambda: 0))
    recorder = writer.Recorder(tmp_path / "recording.mcap", lab)
    for now[0] in (0.0, writer.FLUSH_PERIOD):
        recorder.ticks(np.asarray(lab.run(0.05))[:, None].view(float))
        recorder.catch_up()
    assert len(Recording(tmp_path).table("t")["t"]) == 100
    recorder.close()


def test_the_manual_lists_every_column(run):
    manual = (ROOT / "docs/recordings.md").read_text()
    stems = {
        name.rstrip("0123456789") for name in Recording(run).columns if not name.startswith(("left", "right"))
    }
    assert [stem for stem in stems if f"`{stem}`" not in manual and f"`{stem}1" not in manual] == []


class Discarded:
    """Stands in for the recording's path: an hour would fill two gigabytes."""

    parent = Path("/dev")

    def open(self, _mode):
        return Path("/dev/null").open("wb")


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def test_memory_stays_flat_over_a_simulated_hour(policy):
    controller, path = Controller(Settings()), load_table(sway(55), TRAJECTORY_COLUMNS)
    session = Session(controller, Discarded(), lambda *_: None, fast=True)
    session.start()
    sizes = []
    for _ in range(60):
        controller.signaller.set_policy(Policy(policy), (0.4, 0.1))
        controller.follow(path)
        session.advance(60)
        sizes.append(resident_megabytes())
    assert session.state()["t"] > 3600
    assert session.recording_failure == ""
    session.close(Cause.SHUTDOWN)
    assert np.median(sizes[-10:]) - np.median(sizes[5:15]) < 10


def test_a_recording_made_by_the_first_release_opens_exports_and_replays(tmp_path):
    recording = Recording(ROOT / "tests" / "released" / "recording-1.mcap")
    assert recording.table("plan_t")["plan_t"][-1] == pytest.approx(0.28)
    assert "finished" in [event["event"] for event in recording.events()]
    assert export_csv(recording, tmp_path / "old.csv") == replay(recording).ticks > 500
    assert replay(recording).largest_difference < 1e-6
