"""The fci driver against our simulated Franka, in lockstep."""

import socket
import struct
import threading
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nudgelab.bridge.emulation.franka import SimulatedFranka
from nudgelab.bridge.robots.opening import connect_robot, is_franka
from nudgelab.bridge.tables import load_table
from nudgelab.rt_core.drivers import RobotError
from nudgelab.rt_core.drivers.franka import setup
from nudgelab.rt_core.drivers.franka.protocol import Protocol, RobotMode
from nudgelab.rt_core.drivers.franka.trouble import ERRORS
from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.rt_core.paths.table import TRAJECTORY_COLUMNS
from nudgelab.rt_core.settings import Loop, Robot, Safety, Settings, Tool
from nudgelab.rt_core.status import Cause, Mode
from support import HOME, eventually, force, franka_lab, modes, norms, sway

HAND = Tool(mass=0.73, centre=(-0.01, 0.0, 0.03), inertia=(0.001, 0.0025, 0.0017))


def fci(address, model="fr3", **sections):
    return Settings(robot=Robot(model=model, driver="fci", address=address), **sections)


@pytest.mark.parametrize(
    ("version", "state", "command", "move", "recovery"),
    [
        (5, 2373, 370, 56, 12),
        (6, 2373, 370, 56, 10),
        (7, 2373, 371, 56, 10),
        (9, 2373, 371, 56, 10),
        (10, 1377, 371, 113, 10),
    ],
)
def test_sizes_and_numbers_are_those_of_frankas_headers(version, state, command, move, recovery):
    protocol = Protocol(version)
    assert (protocol.state.itemsize, protocol.command.itemsize) == (state, command)
    assert len(protocol.move_request()) == move
    assert protocol.commands.index("automatic_error_recovery") == recovery
    assert protocol.statuses("move").index("reflex") == (6 if version == 5 else 8)


@pytest.mark.parametrize("version", range(5, 11))
def test_each_version_is_negotiated_and_follows_a_trajectory_that_a_push_bends(version):
    with franka_lab("panda" if version == 5 else "fr3", franka={"version": version}) as (lab, franka):
        assert f"protocol {version}" in lab.robot.description
        lab.start(sway(3))
        before = lab.run(1)
        assert abs(before.q - before.q_ref).max() < 0.02
        franka.push(force((0, 0, 25), 0.8))  # above the reflex threshold that a robot starts with
        rows = lab.run(0.8)
        assert rows.force[-100:].mean(axis=0) == pytest.approx([0, 0, 25], abs=4)
        assert lab.run(5).mode[-1] == Mode.HOLD
        lab.robot.link.releasing = True
        lab.run(0.02)
        assert (franka.mode, franka.aborts) == (RobotMode.IDLE, [])


@pytest.mark.parametrize(("version", "advice"), [(4, "Update the robot"), (11, "Upgrade nudgelab")])
def test_an_unknown_version_is_refused_by_name(version, advice):
    with socket.create_server(("127.0.0.1", 0)) as server:

        def refuse():
            with server.accept()[0] as client:
                client.recv(100)
                client.sendall(struct.pack("<IIIBH", 0, 0, 15, 1, version))

        threading.Thread(target=refuse, daemon=True).start()
        with pytest.raises(RunError, match=f"protocol {version}; .* 5 to 10. {advice}"):
            connect_robot(fci(f"127.0.0.1:{server.getsockname()[1]}"))


def test_a_wrong_model_and_a_closed_port_are_named():
    with SimulatedFranka(port=0) as panda, pytest.raises(InputError, match='model = "panda"'):
        connect_robot(fci(panda.address))
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(RunError, match="Activate FCI in Desk"):
            connect_robot(fci(f"127.0.0.1:{unused.getsockname()[1]}"))


@pytest.mark.parametrize(
    ("rig", "complaint"),
    [
        (fci(None), "address"),
        (fci("127.0.0.1:x"), "host:port"),
        (fci("127.0.0.1", "gen3"), "panda"),
        (fci("127.0.0.1", loop=Loop(rate=2000)), "rate must be 1000"),
        (fci("127.0.0.1", safety=Safety(torque_rate=1000)), "torque_rate"),
        (fci("127.0.0.1", tool=Tool(mass=4)), "carries 3"),
    ],
)
def test_a_rig_that_suits_no_franka_is_refused_before_connecting(rig, complaint):
    with pytest.raises(InputError, match=complaint):
        is_franka(rig)


def test_only_loopback_counts_as_a_simulator():
    addresses = {"127.0.0.1": True, "localhost:9": True, "192.0.2.1": False, "127.0.0.1.invalid": False}
    assert {address: setup.on_loopback(Robot(address=address)) for address in addresses} == addresses


def test_the_robot_is_told_the_part_of_the_tool_that_desk_does_not_know():
    tool = Tool(mass=2.5, centre=(0.02, 0.0, 0.1), inertia=(0.01, 0.01, 0.005))
    with franka_lab(franka={"end_effector": HAND}, tool=tool) as (lab, franka):
        last = franka.box.believed.links[6]
        assert last.mass == pytest.approx(lab.envelope.arm.model.links[6].mass)
        assert last.centre == pytest.approx(lab.envelope.arm.model.links[6].centre)
        assert norms(lab.run(1).q[-1, :7] - HOME) < 0.01


def test_without_a_tool_the_end_effector_in_desk_is_adopted_and_a_lighter_tool_is_refused():
    with SimulatedFranka(fci(None, tool=HAND), port=0, end_effector=HAND) as franka:
        robot = connect_robot(fci(franka.address))
        robot.close()
        assert robot.settings.tool.mass == pytest.approx(0.73)
        with pytest.raises(InputError, match=r"less than the 0\.73 kg"):
            connect_robot(fci(franka.address, tool=Tool(mass=0.3)))


@settings(max_examples=8)
@given(*[st.floats(0, 0.15)] * 3)
def test_lost_late_and_repeated_packets_break_no_limit_and_keep_the_robots_time(lost, late, duplicated):
    with franka_lab() as (lab, franka):
        lab.start(sway(3))
        franka.spoil_packets(lost=lost, late=late, duplicated=duplicated)
        franka.push({"t": np.arange(20) * 0.05, "fx": [35, -35] * 10, "fy": [0] * 20, "fz": [-20, 20] * 10})
        rows = lab.run(1.5)
        assert franka.aborts == []
        assert Mode.STOPPED not in modes(rows)
        assert 0.9 < franka.box.tally.largest_step < 1.0
        assert (np.diff(rows.sequence) >= 0).all()
        assert np.ptp(rows.sequence) == pytest.approx(1499, abs=10)


def test_a_cut_link_stops_the_arm_which_moves_again_only_when_told():
    with franka_lab() as (lab, franka):
        lab.start(sway(4))
        lab.run(1.3)
        franka.cut_link(0.015)
        assert modes(lab.run(0.1)) == [Mode.FOLLOW]
        franka.cut_link(0.05)
        rows = lab.run(0.4)
        assert rows.cause[-1] == Cause.STATE_STALE
        assert "Twenty commands" in lab.robot.trouble()
        assert norms(rows.hand[-1] - rows.hand[0]) < 0.02
        with pytest.raises(InputError, match="stays stopped"):
            lab.resume()
        lab.recover()
        rows = lab.run(1)
        assert modes(rows) == [Mode.STOPPED]
        assert norms(rows.hand[-1] - rows.hand[0]) < 0.003
        lab.resume()
        assert modes(lab.run(7))[-2:] == [Mode.FOLLOW, Mode.HOLD]
        assert franka.aborts == ["communication_constraints_violation"]


def test_the_user_stop_holds_until_it_is_released_and_the_arm_is_told_to_go_on():
    with franka_lab("panda") as (lab, franka):
        lab.start(sway(3))
        lab.run(1)
        franka.press_user_stop()
        assert lab.run(0.1).cause[-1] == Cause.USER_STOP
        with pytest.raises(RobotError, match="Release the robot's stop button"):
            lab.robot.engage()
        franka.release_user_stop()
        assert modes(lab.run(0.1)) == [Mode.STOPPED]
        assert franka.mode == RobotMode.IDLE
        lab.recover()
        lab.resume()
        assert lab.run(6).plan_t[-1] == pytest.approx(2.98)


def test_a_hard_blow_trips_the_reflex():
    with franka_lab() as (lab, franka):
        franka.push(force((0, 0, 110), 0.01))
        assert lab.run(0.05).cause[-1] == Cause.ROBOT_FAULT
        assert "reflex_force" in lab.robot.trouble()


def test_every_error_is_explained_and_recovered_from():
    with franka_lab() as (lab, franka):
        for name, words in ERRORS.items():
            franka.fail(name)
            lab.run(0.01)
            assert lab.robot.trouble() == f"{words} ({name})"
            lab.robot.engage()
            eventually(lambda: not lab.run(0.005).robot_fault[-1])
    assert len(ERRORS) == 41


def test_state_that_is_not_finite_hands_the_arm_to_the_robots_own_brake():
    with franka_lab() as (lab, franka):
        lab.start(sway(4))
        start = lab.run(1.3).hand[-1]
        franka.box.arm.corrupt = 0.3
        rows = lab.run(0.5)
        assert rows.cause[-1] == Cause.STATE_NOT_FINITE
        assert norms(rows.hand[-1] - start) < 0.02
        assert (franka.mode, franka.aborts) == (RobotMode.IDLE, [])


def test_a_restarted_robot_is_joined_again():
    with franka_lab() as (lab, franka):
        franka.close()
        assert lab.run(0.2).cause[-1] == Cause.STATE_STALE
        assert "connection is lost" in lab.robot.trouble()
        with SimulatedFranka(fci(None), port=int(franka.address.split(":")[1]), lockstep=True):
            lab.recover()
            lab.hold()
            assert lab.run(0.2).mode[-1] == Mode.HOLD


@pytest.mark.parametrize("joint", range(7))
@pytest.mark.parametrize("sign", [-1, 1])
def test_a_joint_guided_into_its_limit_keeps_the_speed_that_an_fr3_allows_there(joint, sign):
    roomy = Safety(workspace_min=(-2, -2, -2), hand_speed=2.0)
    with franka_lab(safety=roomy, robot={"reflex_force": 500}) as (lab, franka):
        lab.guide()
        lab.run(0.6)
        torque = np.eye(7)[joint] * sign * (12 if joint < 4 else 3)
        franka.push({"t": [0, 8], "tau": [torque, 0 * torque]})
        rows = lab.run(6)
        limit = (lab.envelope.soft_upper if sign > 0 else lab.envelope.soft_lower)[joint]
        assert franka.aborts == []
        assert abs(rows.q[:, joint] - limit).min() < 0.02


def test_the_simulator_enforces_what_the_robot_does():
    with franka_lab() as (lab, franka):
        lab.machine.core.control.limits.torque_rate = 5000.0
        lab.machine.core.control.torque[0] += 7.0
        lab.run(0.4)
        assert franka.aborts == ["controller_torque_discontinuity"]
    with franka_lab() as (lab, franka):
        lab.machine.core.control.limits.joints.offset[:] = -5.0
        lab.guide()
        franka.push({"t": [0, 8], "tau": [np.eye(7)[5] * -3, np.zeros(7)]})
        lab.run(3)
        assert franka.aborts == ["joint_velocity_violation"]


@pytest.mark.slow
@pytest.mark.parametrize(("model", "minutes"), [("fr3", 10), ("panda", 1)])
def test_minutes_of_pushes_mode_switches_and_faults_violate_no_limit(model, minutes):
    random = np.random.default_rng(0)
    with franka_lab(model) as (lab, franka):
        franka.spoil_packets(lost=0.01, late=0.01, duplicated=0.01)
        actions = [
            lambda: lab.follow(load_table(sway(6), TRAJECTORY_COLUMNS)),
            lab.guide,
            lab.hold,
            lab.resume,
            lab.move_to,
            lab.stop,
            lambda: lab.set_gains(impedance=random.choice(["joint", "cartesian"])),
            lambda: franka.cut_link(random.choice([0.005, 0.01, 0.015, 0.03])),
        ]
        seen = set()
        while franka.box.tally.cycles < minutes * 60_000:
            direction = random.normal(size=3)
            franka.push(force(random.uniform(0, 40) * direction / norms(direction), random.uniform(0.05, 1)))
            with suppress(InputError):  # such as a start that the workspace blocks
                random.choice(actions)()
            rows = lab.run(random.uniform(0.2, 3))
            seen |= set(modes(rows))
            if rows.mode[-1] == Mode.STOPPED:
                if not lab.robot.link.in_control:
                    lab.recover()
                lab.resume()
        assert set(franka.aborts) <= {"communication_constraints_violation"}
        assert seen == set(Mode) - {Mode.STARTING}
