import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nudgelab.rt_core import settings
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.signals import policy as policy_module
from nudgelab.rt_core.signals.policy import Policy
from nudgelab.rt_core.status import Cause
from support import Lab, linear_policy, onnx_model, sway

ACTIVATIONS = {
    **{
        name: [(name, ["a"], "b")]
        for name in ("Relu", "Tanh", "Sigmoid", "Elu", "Selu", "Softplus", "Gelu", "Identity")
    },
    "leaky": [("LeakyRelu", ["a"], "b", {"alpha": 0.2})],
    "clip": [("Clip", ["a", "low", "high"], "b")],
    "silu": [("Sigmoid", ["a"], "gate"), ("Mul", ["a", "gate"], "b")],
    "normalised": [("BatchNormalization", ["a", "gain", "b0", "b0", "gain"], "b")],
}
FIRST_LAYERS = {
    "torch": [("Gemm", ["x", "w0_rows", "b0"], "a", {"transB": 1})],
    "keras": [("MatMul", ["x", "w0"], "m"), ("Add", ["b0", "m"], "a")],
    "transposed": [("Transpose", ["w0_rows"], "w"), ("MatMul", ["x", "w"], "a")],
    "scaled": [
        ("Sub", ["x", "high"], "s"),
        ("Div", ["s", "low"], "d"),
        ("Flatten", ["d"], "f"),
        ("Gemm", ["f", "w0", "b0"], "a", {"alpha": 0.5, "beta": 2.0}),
    ],
}


@pytest.mark.parametrize("activation", ACTIVATIONS)
@given(st.sampled_from(list(FIRST_LAYERS)), st.integers(1, 40), st.integers(1, 70), st.integers(1, 16))
def test_dense_graphs_run_compiled_and_equal_onnxruntime(activation, first, inputs, width, outputs):
    random = np.random.default_rng(width)
    w0 = random.normal(0, inputs**-0.5, (inputs, width))
    constants = {
        "w0": w0,
        "w0_rows": w0.T,
        "b0": random.normal(size=width),
        "gain": random.uniform(0.5, 2, width),
    }
    constants |= {"w1": random.normal(0, width**-0.5, (width, outputs)), "low": -0.5, "high": 0.7}
    nodes = [
        *FIRST_LAYERS[first],
        *ACTIVATIONS[activation],
        ("MatMul", ["b", "w1"], "c"),
        ("Tanh", ["c"], "y"),
    ]
    model = onnx_model(nodes, inputs, outputs, constants)
    policy, values = Policy(model), random.normal(size=inputs).astype(np.float32)
    assert policy.why_not_compiled == ""
    expected = onnxruntime.InferenceSession(model).run(None, {"x": values[None]})[0][0]
    np.testing.assert_allclose(policy(values.astype(float)), expected, atol=1e-5)


def test_goal_minus_position_inside_the_graph_is_still_dense():
    nodes = [
        ("Slice", ["x", "zero", "two", "axis"], "place"),
        ("Slice", ["x", "two", "end", "axis"], "goal"),
        ("Sub", ["goal", "place"], "error"),
        ("Concat", ["error", "place"], "both", {"axis": 1}),
        ("Tanh", ["both"], "y"),
    ]
    policy = Policy(onnx_model(nodes, 4, 4, {"zero": [0], "two": [2], "end": [2**63 - 1], "axis": [1]}))
    assert policy.why_not_compiled == ""
    np.testing.assert_allclose(policy([0.1, 0.2, 0.5, 0.1]), np.tanh([0.4, -0.1, 0.1, 0.2]))


def test_other_graphs_run_in_onnxruntime_and_say_why():
    policy = Policy(linear_policy(np.eye(2), "Sin"))
    assert policy.why_not_compiled == "it uses Sin"
    np.testing.assert_allclose(policy([0.3, 1.0]), np.sin([0.3, 1.0]), atol=1e-6)


def test_a_kernel_that_disagrees_with_onnxruntime_is_not_used(monkeypatch):
    pack = policy_module.pack_network
    monkeypatch.setattr(policy_module, "pack_network", lambda layers: pack(layers[:1]))
    nodes = [("Tanh", ["x"], "a"), ("Relu", ["a"], "y")]
    assert "disagrees" in Policy(onnx_model(nodes, 2, 2)).why_not_compiled


def test_weights_in_a_file_beside_the_model_are_taken_in(tmp_path):
    model = onnx.load_from_string(linear_policy(np.eye(3)))
    onnx.save(
        model, tmp_path / "p.onnx", save_as_external_data=True, location="p.onnx.data", size_threshold=0
    )
    np.testing.assert_allclose(Policy(tmp_path / "p.onnx")([1.0, 2.0, 3.0]), [1, 2, 3])
    with pytest.raises(InputError, match="another file"):
        Policy((tmp_path / "p.onnx").read_bytes())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (b"not a model", "not a usable ONNX"),
        (linear_policy(np.ones((2, 17))), "17 signals"),
        (linear_policy(np.full((2, 2), np.nan)), "only NaN"),
        (linear_policy(np.eye(2), metadata={"nudgelab.format": "2"}), "newer nudgelab"),
    ],
)
def test_an_unusable_policy_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        Policy(model)


def test_the_loop_evaluates_the_policy_on_every_ticks_own_state():
    lab = Lab()
    lab.signaller.set_policy(Policy(linear_policy([[-1, 0], [0, -1], [1, 0], [0, 1]], "Tanh")), (0.4, 0.1))
    lab.start(sway())
    rows = lab.run(2)
    np.testing.assert_allclose(rows.signal[:, :2], np.tanh([0.4, 0.1] - rows.hand[:, :2]), atol=1e-9)


@pytest.mark.parametrize(("rig_state", "column"), [(None, "q4"), (("hand_z",), "hand_z")])
def test_the_rig_file_overrides_the_metadata_on_what_the_state_is(rig_state, column):
    lab = Lab(policy=settings.Policy(state=rig_state))
    lab.signaller.set_policy(Policy(linear_policy([[1]], metadata={"nudgelab.state": "q4"})))
    row = lab.run(0.01)[-1]
    assert row.signal[0] == {"q4": row.q[3], "hand_z": row.hand[2]}[column]


@pytest.mark.parametrize("hidden", [(), (1.0,) * 7, (np.nan, 0.0, 0.0)])
def test_hidden_values_that_do_not_fit_are_refused(hidden):
    with pytest.raises(InputError, match="idden values"):
        Lab().signaller.set_policy(Policy(linear_policy(np.ones((6, 2)))), hidden)


def test_a_signal_that_overflows_stops_the_arm():
    lab = Lab()
    lab.signaller.set_policy(Policy(linear_policy([[1e30]])), (1e300,))
    row = lab.run(0.01)[0]
    assert row.cause == Cause.SIGNAL_NOT_FINITE
    assert not row.outputs.any()


def test_a_policy_beside_the_loop_that_falls_silent_stops_the_arm():
    lab = Lab()
    lab.signaller.set_policy(Policy(linear_policy([[1]], "Sin")))
    assert lab.run(0.6).cause[-1] == Cause.POLICY_STALE


OUTPUTS = (
    settings.Light(name="strip", signal=1, leds=30, range=(0.1, 0.9)),
    settings.Pitch(name="tone", signal=1),
    settings.Pressure(name="bag", signal=1, slew=2),
    settings.Vibration(name="motor", signal=1),
    settings.Vibration(name="unused", signal=2),
)


def lab_showing(value):
    lab = Lab(outputs=OUTPUTS)
    lab.signaller.set_policy(Policy(linear_policy([[1]])), (value,))
    return lab


@pytest.mark.parametrize(
    ("signal", "expected"),
    [(-1, [0, 0.1, 196, 0, 0, 0]), (0, [15, 0.5, 392, 10_342, 0.5, 0]), (7, [30, 0.9, 784, 20_684, 1, 0])],
)
def test_signals_map_to_light_pitch_pressure_and_vibration(signal, expected):
    lab = lab_showing(signal)
    assert lab.outputs[:5] == [
        "strip_count",
        "strip_brightness",
        "tone_pitch",
        "bag_pressure",
        "motor_vibration",
    ]
    np.testing.assert_allclose(lab.run(1).outputs[-1, :6], expected)


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=8))
def test_no_signal_passes_an_outputs_range_or_slew(values):
    lab, pressures = lab_showing(0), [[0.0]]
    for value in values:
        lab.signaller.set_hidden([value])
        pressures.append(lab.run(0.2).outputs[:, 3])
    pressure = np.concatenate(pressures)
    assert 0 <= pressure.min() <= pressure.max() <= 20_684
    assert abs(np.diff(pressure)).max() <= 2 * 20_684 * 0.001 + 1e-6
