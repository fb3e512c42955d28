"""The serial line and the robot's packets fail under a running rig."""

import random
import socket
import time

import pytest
from drilling import MOTOR, STRONGEST, bench, stops_in

from nudgelab.bridge import InputError
from nudgelab.bridge.recording.reader import Recording
from support import eventually


def test_a_spoiled_line_and_a_pulled_cable_end_safe_and_named(tmp_path):
    with bench(tmp_path, "driver", stop_button=True) as lab, lab.commanded() as rig:
        lab.board.noise, end = 0.01, time.monotonic() + 1
        while time.monotonic() < end:
            assert lab.board.duty(MOTOR) < STRONGEST + 0.01
            assert lab.board.bags["bag"].pressure < 6000
            time.sleep(0.002)
        lab.board.noise = 0.0
        assert rig.state.cause is None

        lab.board.noise = 1.0
        lab.await_safe_state()
        assert rig.state.cause == "stop_button_lost"
        lab.board.noise = 0.0
        eventually(lambda: rig.state.devices["connected"]["board"])
        assert lab.stays_safe()

        lab.go_on(rig)
        lab.unplug()
        lab.board.run(1.0)
        lab.await_safe_state()
        assert "unplugged" in rig.state.devices["notices"][-1][1]
        with pytest.raises(InputError, match="not connected"):
            rig.resume()
        lab.plug()
    assert stops_in(lab.out) == ["stop_button_lost", "stop_button_lost"]
    assert max(each["link_errors"] for each in Recording(lab.out).readings()) > 10


def test_lost_and_forged_packets_change_nothing_and_a_cut_link_brakes_the_robot(tmp_path):
    with bench(tmp_path) as lab, lab.commanded() as rig, socket.socket(type=socket.SOCK_DGRAM) as stranger:
        lab.franka.spoil_packets(lost=0.05, late=0.05, duplicated=0.05)
        forged = random.Random(0).randbytes(lab.franka.protocol.state.itemsize)
        for _ in range(20_000):
            stranger.sendto(forged, lab.franka._datagrams.getpeername())
        assert (lab.moves(), rig.state.cause) == (True, None)
        lab.franka.cut_link(0.1)
        lab.await_safe_state()
        assert lab.stays_safe()
        assert (lab.engaged(), lab.franka.aborts) == (False, ["communication_constraints_violation"])
        assert "communication_constraints_violation" in rig.state.explanation
    assert stops_in(lab.out) == ["state_stale"]
