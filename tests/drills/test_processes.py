"""Each process of a run is killed or frozen in turn."""

import os
import signal
import subprocess
import time
from contextlib import closing, suppress

import numpy as np
import pytest
import zmq
from drilling import bench, frozen, stops_in

from nudgelab.bridge import Rig, RunError, StoppedError
from nudgelab.bridge.endpoints import find_endpoints
from nudgelab.bridge.recording.reader import Recording
from nudgelab.bridge.robots import hosting
from nudgelab.bridge.robots.opening import connect_robot
from nudgelab.rt_core.drivers.franka.protocol import RobotMode
from nudgelab.rt_core.loop import LONGEST_STALL_NS
from nudgelab.rt_core.settings import Settings
from support import eventually, is_running, variant_driver


def test_a_killed_command_leaves_the_robot_braked_and_the_recording_whole(tmp_path):
    with bench(tmp_path) as lab:
        lab.run().kill()
        lab.await_safe_state()
    assert (lab.engaged(), lab.franka.aborts) == (False, [])
    assert stops_in(lab.out) == ["client_lost"]
    assert Recording(lab.out).complete


def test_a_frozen_command_stops_the_arm_and_says_so_when_it_wakes(tmp_path):
    with bench(tmp_path, "driver") as lab:
        command = lab.run()
        with frozen(command.pid):
            lab.await_safe_state()
        assert lab.stays_safe()
        assert "client_lost" in command.communicate()[0]
    assert (command.returncode, lab.engaged()) == (1, False)
    assert stops_in(lab.out) == ["client_lost"]


def test_frozen_processes_end_in_order_when_their_command_is_killed(tmp_path):
    with bench(tmp_path, "driver") as lab:
        command = lab.run()
        for pid in (command.pid, *lab.family(command.pid).values()):
            os.kill(pid, signal.SIGSTOP)
        lab.await_safe_state()
        time.sleep(LONGEST_STALL_NS / 1e9)
        command.kill()
    assert (lab.engaged(), stops_in(lab.out)) == (False, ["loop_stalled"])


def test_a_core_that_stays_frozen_is_named_and_ended_with_its_recording_whole(tmp_path):
    with bench(tmp_path) as lab:
        command = lab.run()
        os.kill(lab.family(command.pid)["core"], signal.SIGSTOP)
        assert "core process is frozen" in command.communicate(timeout=20)[0]
        lab.await_safe_state()
    assert (command.returncode, lab.engaged()) == (1, False)
    assert stops_in(lab.out) == ["loop_stalled"]
    assert Recording(lab.out).complete


@pytest.mark.parametrize("robot", ["franka", "driver"])
def test_a_killed_core_leaves_the_robot_braked_and_every_acknowledged_note_and_tick(tmp_path, robot):
    with bench(tmp_path, robot) as lab:
        with pytest.raises(RunError, match="core process died"), lab.commanded() as rig:  # noqa: PT012
            lab.family(rig.core.pid)
            tick = rig.state.tick
            rig.note("answer", value=7)
            os.kill(rig.core.pid, signal.SIGKILL)
            lab.await_safe_state()
        eventually(lambda: not lab.engaged())
    recording = Recording(lab.out)
    assert [event["details"] for event in recording.events() if event["event"] == "note"] == [{"value": 7}]
    assert recording.table("tick")["tick"][-1] >= tick
    assert (stops_in(lab.out), recording.complete) == ([], False)


def test_a_run_survives_its_other_processes_and_moves_again_only_when_told(tmp_path):
    drills = [
        ("core", signal.SIGSTOP, "loop_stalled", "stood still"),
        ("devices", signal.SIGKILL, "devices_failed", "boards and speakers"),
        ("devices", signal.SIGSTOP, "devices_failed", "boards and speakers"),
        ("driver", signal.SIGKILL, "state_stale", "has crashed"),
        ("driver", signal.SIGSTOP, "state_stale", "stopped arriving"),
    ]
    with bench(tmp_path, "driver", stop_button=True) as lab, lab.commanded() as rig:
        for victim, number, cause, words in drills:
            lab.go_on(rig)
            os.kill(pid := lab.family(rig.core.pid)[victim], number)
            lab.await_safe_state()
            if victim == "core":
                with pytest.raises(RunError, match="frozen"):
                    rig.resume()
            stopped_at = lab.q()
            if is_running(pid):
                with suppress(ProcessLookupError):  # it is being replaced
                    os.kill(pid, signal.SIGCONT)
                lab.await_safe_state()  # a simulation that stood still has yet to brake
            assert lab.stays_safe()
            assert abs(lab.q() - stopped_at).max() < 0.03
            with pytest.raises(StoppedError, match=words) as stopped:
                rig.wait(0)
            assert stopped.value.cause == cause
        lab.go_on(rig)
    assert stops_in(lab.out) == [cause for _, _, cause, _ in drills] + ["released"]


def test_a_real_robots_driver_that_wakes_drops_the_command_that_waited(tmp_path):
    body = "simulated = False\ndef write(self, command): (HERE / 'written').touch()\n"
    body += "def stop(self): (HERE / 'stopped').touch()"
    with closing(connect_robot(Settings(robot=variant_driver(tmp_path, body)))) as robot:
        robot._notes.send(hosting.ENGAGE)
        state, command = np.zeros((), hosting.state_layout(7)), np.zeros((), hosting.command_layout(7))
        while state["robot_mode"] != RobotMode.MOVE:
            robot._datagrams.recv_into(state.data)
        with frozen(robot._process.pid):
            time.sleep(0.1)
            command["message_id"] = state["message_id"]
            robot._datagrams.send(command.data)
        eventually((tmp_path / "stopped").exists)
    assert not (tmp_path / "written").exists()


def test_a_control_box_that_freezes_or_dies_stops_the_run_with_the_outputs_off(tmp_path):
    (tmp_path / "box").mkdir()
    with bench(tmp_path / "box", "simulated") as outside:
        box = outside.start("simulate", "franka", "--port", 0, stdin=subprocess.DEVNULL)
        address = next(line for line in box.stdout if "speaks" in line).split()[-1].rstrip(".")
        with bench(tmp_path, address) as lab, lab.commanded() as rig:
            with frozen(box.pid):
                eventually(lab.outputs_off)
                assert "connection is lost" in rig.state.explanation
            # It was told to end the motion, or has seen for itself that the commands had stopped.
            eventually(lambda: "connection is lost" not in rig.state.explanation)
            assert (rig.sleep(0.5).cause, lab.outputs_off()) == ("state_stale", True)
            lab.go_on(rig)
            box.kill()
            eventually(lab.outputs_off)
            assert "connection is lost" in rig.state.explanation
    assert stops_in(lab.out)[-2:] == ["state_stale"] * 2


def test_a_service_does_not_engage_the_robot_for_a_client_that_has_gone(tmp_path):
    with bench(tmp_path) as lab:
        service = lab.start("serve", lab.rig_file, "--idle", "--out", lab.out)
        next(line for line in service.stdout if "Idle" in line)
        with zmq.Context() as context, context.socket(zmq.DEALER) as client:
            client.connect(find_endpoints(lab.out).commands)
            client.send_json({"type": "acquire"})
            eventually(lambda: "devices" in lab.family(service.pid))
        assert "client left" in next(line for line in service.stdout if "ompil" not in line)
        assert lab.franka.box.tally.answers == 0
        with Rig.connect(lab.out, command=True):
            assert lab.engaged()
        service.send_signal(signal.SIGINT)
    assert len(list(lab.out.iterdir())) == 1
