import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from nudgelab.rt_core.compiled.geometry import Pose, displace, pose_error
from nudgelab.rt_core.compiled.jit import OPTIONS
from nudgelab.rt_core.compiled.lanes import load, store
from nudgelab.rt_core.compiled.linalg import all_finite, invert
from nudgelab.rt_core.compiled.ring import RingReader, advance
from nudgelab.rt_core.signals.network import tanh

compiled = numba.njit(**OPTIONS)


@compiled
def error_and_back(target, actual, result, error):
    store(error, pose_error(target[0], actual[0]))
    displace(actual[0], load(error), result[0])


@compiled
def inverted(rows, count):
    invert(rows, count)


@compiled
def squash(values):
    store(values, tanh(load(values)))
    return all_finite(load(values))


@given(st.integers(0, 999), st.sampled_from([0, 1e-9, 0.3, 2.0, np.pi - 1e-7]))
def test_pose_errors_are_scipys_rotation_vectors(seed, angle):
    random, (target, actual, result) = np.random.default_rng(seed), (Pose.cell() for _ in range(3))
    axis, start = random.normal(size=3), Rotation.random(rng=random)
    turn, shift, error = angle * axis / np.linalg.norm(axis), random.normal(size=3), np.zeros(16)
    actual[0].rotation, target[0].rotation = (
        start.as_matrix(),
        (Rotation.from_rotvec(turn) * start).as_matrix(),
    )
    target[0].position = shift
    error_and_back(target, actual, result, error)
    np.testing.assert_allclose(error[:6], [*shift, *turn], atol=1e-12)
    np.testing.assert_allclose(result[0].rotation, target[0].rotation, atol=1e-12)


@given(st.integers(1, 16))
def test_inverses_are_numpys(size):
    root, rows = np.random.default_rng(size).normal(size=(size, size + 3)), np.zeros((16, 16))
    rows[:size, :size] = root @ root.T
    inverted(rows, size)
    np.testing.assert_allclose(rows[:size, :size], np.linalg.inv(root @ root.T), atol=1e-10)
    assert not rows[:, size:].any()


def test_tanh_is_numpys_and_keeps_nan():
    values = np.r_[np.linspace(-20, 20, 16_000 - 2), np.inf, -np.inf]
    expected = np.tanh(values)
    assert all(squash(row) for row in values.reshape(-1, 16))
    np.testing.assert_allclose(values, expected, rtol=0, atol=1e-9)
    assert not squash(np.r_[np.zeros(15), np.nan])


def test_a_kernel_that_allocates_does_not_compile():
    with pytest.raises(Exception, match="NRT"):
        compiled(lambda values: (values + 1)[0])(np.zeros(3))


@given(st.lists(st.integers(0, 20), max_size=30))
def test_a_ring_gives_each_item_once_and_in_order_or_counts_it_lost(bursts):
    slots, written = np.zeros(8, np.int64), np.zeros(1, np.int64)
    reader, seen = RingReader(slots, written), []
    for burst in bursts:
        for _ in range(burst):
            slots[written[0] % 8] = written[0]
            advance(written)
        items = reader.drain().tolist()
        assert items == list(range(written[0] - min(burst, 7), written[0]))
        assert reader.newest().tolist() == list(range(written[0]))[-1:]
        seen += items
    assert len(seen) + reader.lost == sum(bursts)
