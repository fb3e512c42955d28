import numpy as np
import pytest

from nudgelab.rt_core.settings import Control, Loop, Simulation, Tool
from nudgelab.rt_core.status import Cause, Mode
from support import DIRECTIONS, HOME, Lab, modes, norms, recorded, sway

STILL = {"t": [0, 8], "q": [HOME, HOME]}


def pushed(trajectory, force, after=1.0, space=None, **sections):
    lab = Lab(**sections)
    lab.start(trajectory, deformation=space)
    lab.push(force, 1.0, after)
    return lab.run(after + 4.0)


def papers_bend(force_gain, samples=201, duration=2.0):
    """Losey and O'Malley's matrix form, for a push held for one second. Sample 0 is the push's start."""
    spacing = duration / (samples - 1)
    jerk = sum(weight * np.eye(samples + 3, samples, -shift) for shift, weight in enumerate([1, -3, 3, -1]))
    shape = np.zeros(samples)
    shape[2:-2] = np.linalg.solve((jerk.T @ jerk)[2:-2, 2:-2], np.ones(samples - 4))
    shape *= np.sqrt(samples) / np.linalg.norm(shape)
    return spacing, np.convolve(np.full(round(1 / spacing), force_gain * spacing), shape)


@pytest.mark.parametrize("rate", [500, 1000, 4000])
@pytest.mark.parametrize(
    ("space", "force", "gain", "coordinate"),
    [
        ("cartesian", [0, 0, -15], -15 * 0.0025, lambda rows: rows.hand_ref[:, 2]),
        ("joint", [6, 0, 0, 0, 0, 0, 0], 6 * 0.008, lambda rows: rows.q_ref[:, 0]),
    ],
)
def test_the_bend_is_the_papers_at_any_rate(rate, space, force, gain, coordinate):
    rows = pushed(STILL, force, space=space, loop=Loop(rate=rate))
    spacing, expected = papers_bend(gain)
    bend = np.interp(
        1 + spacing * np.arange(len(expected)), rows.t - rows.t[0], coordinate(rows) - coordinate(rows)[0]
    )
    assert abs(bend - expected).max() < 0.06 * abs(expected).max()
    assert abs(coordinate(rows)[-1] - coordinate(rows)[0]) < 1e-4


@pytest.mark.parametrize("impedance", ["joint", "cartesian"])
@pytest.mark.parametrize("after", [2, 10, 18])
def test_twenty_newtons_move_the_hand_two_centimetres_and_bend_the_reference_that_way(impedance, after):
    def run(force):
        return pushed(recorded("medium"), force, after, control=Control(impedance=impedance))

    plain, end = run([0, 0, 0]), (after + 1) * 1000
    for direction in DIRECTIONS:
        rows = run(20 * direction)
        bend = rows.hand_ref[end] - plain.hand_ref[end]
        assert (rows.hand[end] - plain.hand[end]) @ direction > 0.02
        assert bend @ direction > max(0.02, 0.9 * norms(bend))
        np.testing.assert_array_equal(rows.plan_t, plain.plan_t)


def test_without_deformation_only_the_spring_yields():
    rows = pushed(STILL, [0, 20, 0], space="off")
    assert np.ptp(rows.hand_ref[500:], axis=0).max() < 1e-4
    assert np.ptp(rows.hand[:, 1]) > 0.005


def test_a_push_on_the_elbow_bends_the_posture_and_leaves_the_hand():
    lab = Lab()
    lab.envelope.arm.update(HOME, np.zeros(7))
    swivel = np.linalg.svd(lab.envelope.arm.jacobian)[2][-1]
    rows = pushed(STILL, 6 * swivel)
    assert ((rows.q_ref[:, :7] - HOME) @ swivel).max() > 0.04
    assert np.ptp(rows.hand_ref, axis=0).max() < 0.005


@pytest.mark.parametrize("seed", range(5))
def test_noise_bias_and_model_error_are_never_a_contact(seed):
    lab = Lab(simulation=Simulation(seed=seed, noise=2.0))
    lab.start(sway(60))
    assert not lab.run(60).contact.any()


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_a_long_push_is_measured_throughout_and_its_end_is_noticed(direction):
    lab = Lab()
    lab.push(20 * direction, 30)
    during, after = lab.run(30), lab.run(1)
    assert during.contact[20:].all()
    assert norms(during.force[-1000:].mean(axis=0) - 20 * direction) < 1.5
    assert not after.contact[100:].any()


def test_a_declared_tool_is_no_contact():
    lab = Lab(tool=Tool(mass=2.0, centre=(0, 0, 0.1)))
    lab.start(sway())
    assert not lab.run(8).contact.any()


def test_a_load_while_measuring_the_bias_stops_the_arm_until_it_is_gone():
    lab = Lab()
    lab.push([0, 0, -30], 1.0)
    lab.tare()
    assert lab.run(1.5).cause[-1] == Cause.UNEXPLAINED_LOAD
    lab.resume()
    assert modes(lab.run(1)) == [Mode.STARTING, Mode.HOLD]
