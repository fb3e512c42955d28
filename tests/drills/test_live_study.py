"""`nudgelab study` with its console, rig and learner, while a simulated participant takes part."""

import os
import resource
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import pytest
import tomlkit
from drilling import Pages, bench, frozen, megabytes, stops_in

from nudgelab.policies.limit import load_interface
from nudgelab.tools.cli import main
from nudgelab.tools.study.store import Journal
from studying import entries, shortened
from support import eventually

DAY = 86_400


def prepared(lab):
    (lab.folder / "study").mkdir()
    path = shortened(lab.folder / "study", "limit", factors=[], questionnaires=[], instructions="", trials=3)
    path.with_name("rig.toml").write_text(tomlkit.dumps(lab.rig))
    return "study", str(path), "--out", str(lab.out), "--port", "0"


def in_a_trial(lab, pages):
    pages.screen("act")
    eventually(lab.outputs_on)
    return lab.family(pages.process.pid)


def told(lab, entry, field):
    return [each[field] for each in entries(lab.out) if each["entry"] == entry]


def test_a_study_outlives_a_freeze_a_lost_board_a_full_disk_a_flood_and_a_kill(tmp_path):
    with bench(tmp_path, "driver") as lab:
        command, person = prepared(lab), lab.out / "participants" / "P001"
        pages = Pages(lab.start(*command))
        runner = pages.process.pid
        assert main(list(command)) == 2
        assert [pages.order("enrol"), pages.answer("consent", "agree"), pages.answer("act", "done")] == [
            None
        ] * 3

        in_a_trial(lab, pages)
        eventually(lambda: pages.overview()["rig"])
        with frozen(runner):
            lab.await_safe_state()
        assert "client_lost" in pages.halted()
        assert lab.stays_safe()

        pages.go_on()
        in_a_trial(lab, pages)
        lab.unplug()
        assert '"board" is not connected' in pages.halted()
        lab.plug()
        eventually(lambda: pages.overview()["rig"]["devices"]["connected"]["board"])

        pages.go_on()
        core, full = in_a_trial(lab, pages)["core"], (person / "journal.jsonl").stat().st_size + 10
        resource.prlimit(runner, resource.RLIMIT_FSIZE, (full, -1))
        assert pages.answer("act", "done")
        assert "Make room" in pages.halted()
        resource.prlimit(core, resource.RLIMIT_FSIZE, (full, -1))
        lab.await_safe_state()
        assert "Make room" in pages.order("recover")
        resource.prlimit(runner, resource.RLIMIT_FSIZE, (-1, -1))

        pages.go_on()
        in_a_trial(lab, pages)
        resource.prlimit(runner, resource.RLIMIT_NOFILE, (600, 600))
        before = megabytes(runner)
        with ExitStack() as flood:
            for number in range(750):
                caller = flood.enter_context(socket.create_connection(("127.0.0.1", pages.port)))
                with suppress(ConnectionError):
                    caller.send(b"GET /" + b"a" * 10_000 if number % 10 else b"\xff\n\n" * 300)
            assert pages.order("stop") is None
            lab.await_safe_state()
            assert "stop" in pages.halted()
        assert megabytes(runner) - before < 50

        pages.go_on()
        assert pages.answer("act", "done") is None
        in_a_trial(lab, pages)
        pages.process.kill()
        lab.await_safe_state()
        eventually(lambda: not lab.engaged())

        pages = Pages(lab.start(*command))
        assert (pages.overview()["status"], lab.engaged()) == ("paused", False)
        assert pages.order("resume") is None
        in_a_trial(lab, pages)
        assert pages.answer("act", "done") is None
        eventually(lambda: pages.overview()["status"] == "idle")
        pages.process.terminate()
    assert told(lab, "answer", "value") == ["agree", "done", "done", "done"]
    assert told(lab, "done", "step") == [0, 1, 2, 3]
    causes = ("client_lost", "not connected", "Make room", "stop", "runner ended")
    assert all(cause in reason for cause, reason in zip(causes, told(lab, "voided", "reason"), strict=True))
    assert [load_interface(Journal(person).state_path(step)).interactions for step in (1, 2, 3)] == [1, 2, 3]
    assert [stops_in(person / f"run-{number}")[-1] for number in (2, 3)] == ["client_lost", "released"]


def test_steps_of_the_wall_clock_change_nothing_but_the_dates(tmp_path):
    library, source = tmp_path / "stepped_clock.so", Path(__file__).with_name("stepped_clock.c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
    offset = np.memmap(tmp_path / "offset", np.int64, "w+", shape=1)
    faked = {"LD_PRELOAD": str(library), "CLOCK_STEP": str(offset.filename)}
    with bench(tmp_path, "driver", stop_button=True) as lab:
        pages = Pages(lab.start(*prepared(lab), env=os.environ | faked))
        assert [pages.order("enrol"), pages.answer("consent", "agree")] == [None] * 2
        for step in (DAY, -DAY):
            in_a_trial(lab, pages)
            offset[0], start = step, pages.overview()["next"]
            # For longer than any timeout of the rig.
            eventually(lambda start=start: pages.overview()["next"] > start + 120)
            assert lab.outputs_on()
            assert pages.answer("act", "done") is None
        pages.process.send_signal(signal.SIGTERM)
    done = [each for each in entries(lab.out) if each["entry"] == "done"]
    offsets = [each["time"] - each["clock"] for each in done]
    assert [each - offsets[0] for each in offsets] == pytest.approx([0, DAY, -DAY], abs=1)
    assert all(1 < each["measures"]["time"] < 60 for each in done[1:])
    assert stops_in(lab.out / "participants/P001/run-1") == ["requested"]
