"""Graphs as exporters spell them, against onnxruntime."""

import zipfile

import numpy as np
import onnx
import pytest

from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.signals.policy import Policy
from support import linear_policy, onnx_model

RANDOM = np.random.default_rng(0)
CONSTANTS = {name: RANDOM.normal(0, 0.5, (6, 6)) for name in ("w0", "w1", "w2")}
CONSTANTS |= {
    "gain": RANDOM.uniform(0.5, 2, 6),
    "shift": RANDOM.normal(size=6),
    "wide": RANDOM.normal(size=(12, 6)),
}
CONSTANTS |= {"zero": 0.0, "half": 0.5, "one": 1.0, "root2": 2**0.5, "twenty": 20.0}
CONSTANTS |= {"order": [5, 0, 0, 2, 1, 3], "last": [-1], "before": [-99], "axis": [1], "first": [0]}


def nodes(text):
    """Each is "result = Operation input input"."""
    return [(kind, inputs, result) for result, _, kind, *inputs in map(str.split, text.split(";"))]


MIDDLES = {
    "gelu by erf": nodes("d = Div a root2; e = Erf d; p = Add e one; m = Mul a p; b = Mul m half"),
    "gelu by tanh": [("Gelu", ["a"], "b", {"approximate": "tanh"})],
    "mish": nodes("b = Mish a"),
    "mish in parts": nodes("s = Softplus a; t = Tanh s; b = Mul a t"),
    "softplus with a threshold": nodes("s = Softplus a; g = Greater a twenty; b = Where g a s"),
    "elu by where": nodes("g = Greater a zero; n = Min a zero; e = Exp n; m = Sub e one; b = Where g a m"),
    "abs": nodes("b = Abs a"),
    "prelu": nodes("b = PRelu a gain"),
    "celu": [("Celu", ["a"], "b", {"alpha": 0.7})],
    "hard sigmoid": nodes("b = HardSigmoid a"),
    "bounds by column": nodes("n = Neg gain; m = Max n a; b = Min m gain"),
    "layer norm": nodes("n = LayerNormalization a gain shift; b = Relu n"),
    "constants to work out": nodes("v = Add gain one; s = Sqrt v; d = Sub shift a; b = Div d s"),
    "gather": [("Gather", ["a", "order"], "b", {"axis": 1})],
    "reversed": nodes("b = Slice a last before axis last"),
    "view": [
        *nodes("s = Shape a; n = Gather s first"),
        ("Concat", ["n", "last"], "shape", {"axis": 0}),
        *nodes("b = Reshape a shape"),
    ],
    "residual": nodes("h = Relu a; m = MatMul h w1; r = Relu m; b = Add h r"),
    "skip": [
        *nodes("h = Gelu a; m = MatMul h w1; r = Gelu m"),
        ("Concat", ["r", "x"], "c", {"axis": 1}),
        *nodes("b = MatMul c wide"),
    ],
    "towers": nodes("h = Tanh a; m = MatMul x w1; k = Tanh m; b = Sub h k"),
}


def around(middle):
    return onnx_model(
        [*nodes("a = MatMul x w0"), *middle, *nodes("z = MatMul b w2; y = Tanh z")], 6, 6, CONSTANTS
    )


@pytest.mark.parametrize("middle", MIDDLES)
def test_it_runs_in_the_loop_and_equals_onnxruntime(middle):
    policy = Policy(around(MIDDLES[middle]))
    assert policy.why_not_compiled == ""
    for values in np.random.default_rng(1).normal(size=(20, 6)):
        np.testing.assert_allclose(policy(values), policy.reference(values), atol=1e-5)


@pytest.mark.parametrize(
    ("middle", "why"),
    [
        ("n = RandomNormalLike a; b = Add a n", "it uses RandomNormalLike"),
        ("b = Mul a a", "it uses Mul"),
        ("h = Tanh a; b = Add h a", "it skips a layer of tanh"),
        ("h = Tanh a; k = Relu a; b = Add h k", "it joins branches with different activations"),
    ],
)
def test_what_is_no_dense_chain_stays_beside_the_loop(middle, why):
    assert Policy(around(nodes(middle))).why_not_compiled == why


@pytest.mark.parametrize(("kind", "tolerance"), [(np.float16, 2e-3), (np.float64, 1e-6)])
def test_other_precisions_run_in_the_loop(kind, tolerance):
    model = onnx.load_from_string(linear_policy(CONSTANTS["w0"], "Tanh", batch=()))
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(CONSTANTS["w0"].astype(kind), "w"))
    for end in (*model.graph.input, *model.graph.output):
        end.type.tensor_type.elem_type = model.graph.initializer[0].data_type
    policy = Policy(model.SerializeToString())
    assert policy.why_not_compiled == ""
    np.testing.assert_allclose(policy(np.ones(6)), np.tanh(CONSTANTS["w0"].sum(axis=0)), atol=tolerance)


def test_a_file_that_is_no_policy_says_what_it_is(tmp_path):
    path, model = tmp_path / "p.onnx", onnx.load_from_string(linear_policy(np.eye(3)))

    def refused(message):
        with pytest.raises(InputError, match=message):
            Policy(path)

    path.touch()
    refused("holds no model")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("weights", "")
    refused("checkpoint")
    path.write_bytes(linear_policy(np.eye(3), batch=(8,)))
    refused(r"shape \[8, 3\]. Export it for one row")
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)
    (tmp_path / "weights").unlink()
    refused("must lie beside it")
    model.graph.initializer[0].dims[0] = 10**8
    path.write_bytes(model.SerializeToString())
    refused("limit of 64 MB")
