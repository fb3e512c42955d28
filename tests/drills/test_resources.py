"""A run meets a full disk, a flood on its sockets, and a second run."""

import os
import resource
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest
import zmq
from drilling import bench, megabytes, stops_in

from nudgelab.bridge import InputError, Rig, RunError
from nudgelab.bridge.claims import socket_folder
from nudgelab.bridge.emulation.franka import SimulatedFranka
from nudgelab.bridge.recording.reader import Recording
from nudgelab.bridge.robots.opening import connect_robot
from nudgelab.rt_core.settings import Robot, Settings
from nudgelab.tools.cli import main
from support import eventually, variant_driver

FLOOD = """
import os, sys, zmq
context = zmq.Context()
context.sndhwm = 20
lines = []
for frames in (
    [b'{"type": "status"}'],
    [b'{"type": "setup"}'],
    [b'{"type": "resume", "token": "guess"}'],
    [os.urandom(60_000), b"", b"{"],
    [bytes(50_000_000)],
    [b'{"type": "policy"}', bytes(50_000_000)],
):
    lines.append((context.socket(zmq.DEALER), frames))
    lines[-1][0].connect(sys.argv[1])
for turn in range(10**9):
    for line, frames in lines:
        if line.poll(0, zmq.POLLOUT):
            line.send_multipart(frames, copy=False)
            if len(frames[-1]) > 10**6:
                print(flush=True)
"""


def test_a_full_disk_stops_the_arm_and_keeps_every_acknowledged_note(tmp_path):
    with bench(tmp_path, "driver") as lab:
        with pytest.raises(RunError, match="recording failed"), lab.commanded() as rig:  # noqa: PT012
            room = (lab.out / "recording.mcap").stat().st_size + 100_000
            resource.prlimit(rig.core.pid, resource.RLIMIT_FSIZE, (room, room))
            with pytest.raises(RunError, match="recording has failed"):  # noqa: PT012
                for number in range(10_000):
                    rig.note("count", number=number)
            lab.await_safe_state()
            assert rig.state.cause == "recording_failed"
            with pytest.raises(InputError, match="recording has failed"):
                rig.resume()
        assert not lab.engaged()
    kept = [event["details"]["number"] for event in Recording(lab.out).events() if event["event"] == "note"]
    assert kept[:number] == list(range(number)) != []
    assert stops_in(lab.out) == []


def test_a_stop_gets_through_a_flood_and_memory_stays_bounded(tmp_path):
    with bench(tmp_path, "driver") as lab, lab.commanded() as rig, ExitStack() as opened:
        before, where = megabytes(rig.core.pid), rig.core.endpoints
        context = opened.enter_context(zmq.Context())
        for _ in range(10):
            sleeper = opened.enter_context(context.socket(zmq.SUB))
            sleeper.rcvhwm = 1
            sleeper.subscribe(b"")
            sleeper.connect(where.stream)

        flood = opened.enter_context(
            subprocess.Popen([sys.executable, "-c", FLOOD, where.commands], stdout=subprocess.PIPE)
        )
        opened.callback(flood.kill)
        for _ in range(40):
            assert flood.stdout.readline()
        assert main(["stop", str(lab.out)]) == 0
        lab.await_safe_state()
        assert lab.stays_safe()
        # Of the 2,000 MB that were sent.
        assert megabytes(rig.core.pid) - before < 600
    assert stops_in(lab.out) == ["requested"]


def test_a_second_start_is_refused_by_name_and_leaves_the_first_alone(tmp_path):
    with bench(tmp_path, "simulated") as lab:
        service = lab.start("serve", lab.rig_file, "--idle", "--out", lab.out)
        next(line for line in service.stdout if "Idle" in line)
        with pytest.raises(InputError, match="already running"):
            Rig(out=lab.out)
        with Rig.connect(lab.out, command=True) as rig:
            rig.set_policy(tmp_path / "policy.onnx")
            rig.follow(tmp_path / "sway.csv")
            with pytest.raises(InputError, match="already holds a recording"):
                Rig(out=rig.info["out"])
            first = rig.setup()[0]
            with pytest.raises(InputError, match="Another program has it open"):
                Rig(Settings(outputs=first.outputs, boards=first.boards), out=tmp_path / "second")
            eventually(lab.outputs_on)
            lab.family(service.pid)
            assert (rig.state.cause, rig.state.devices["notices"]) == (None, [])
        service.terminate()
    assert not (tmp_path / "second").exists()


def test_a_robot_takes_one_run_at_a_time(tmp_path):
    with SimulatedFranka(port=0) as franka:
        for robot in (
            Robot(driver="fci", address=franka.address),
            variant_driver(tmp_path, "simulated = False"),
        ):
            with closing(connect_robot(Settings(robot))), pytest.raises(InputError, match="Another run"):
                connect_robot(Settings(robot))
            connect_robot(Settings(robot)).close()


def test_the_next_start_removes_the_sockets_of_a_run_that_was_killed_whole(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNTIME_DIRECTORY", str(tmp_path))
    (tmp_path / "nudgelab-sockets-killed").mkdir()
    (tmp_path / "nudgelab-other").mkdir()
    with socket_folder() as (in_use, _):
        for folder in tmp_path.iterdir():
            os.utime(folder, (0, 0))
        with socket_folder() as (new, _):
            assert set(tmp_path.iterdir()) == {in_use, new, tmp_path / "nudgelab-other"}
