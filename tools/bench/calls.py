"""The `dynamics` and `policy` benchmarks: single calls from Python."""

from collections.abc import Callable
from importlib.util import find_spec

import numpy as np

from nudgelab.policies.networks.dense import Squash, new_network
from nudgelab.policies.networks.export import to_onnx
from nudgelab.rt_core.arm.arm import Arm
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.signals.policy import Policy
from nudgelab.tools.bench.measure import Measurement, race

HEADLINE_NETWORK = (4, 16, 64, 2)
HIDDEN = (0.4, 0.1)  # that network's last two inputs
LARGE_NETWORK = (20, 128, 128, 10)


def random_policy(sizes: tuple[int, ...]) -> Policy:
    network = new_network(sizes, np.random.default_rng(0), outer=Squash.TANH)
    return Policy(to_onnx([network], np.zeros(sizes[0]), np.ones(sizes[0]), {}))


def dynamics(seconds: float) -> list[Measurement]:
    arm = Arm("panda")
    q, dq = arm.home + 0.1, np.linspace(-1, 1, arm.joints)
    peers = {"Pinocchio": _pinocchio_call(arm, q, dq)} if find_spec("pinocchio") else {}
    return race("dynamics", "Panda", "2 times", lambda: arm.update(q, dq), peers, seconds)


def _pinocchio_call(arm: Arm, q: Array, dq: Array) -> Callable[[], object]:
    """The quickest way we found to the same terms; computeAllTerms takes a quarter longer."""
    import pinocchio

    model = pinocchio.buildModelFromXML(arm.urdf)
    data, hand = model.createData(), model.getFrameId(arm.hand_link)
    world, aligned = pinocchio.Convention.WORLD, pinocchio.LOCAL_WORLD_ALIGNED
    crba, bias, jacobian = pinocchio.crba, pinocchio.nonLinearEffects, pinocchio.getFrameJacobian
    return lambda: (
        crba(model, data, q, world),
        bias(model, data, q, dq),
        jacobian(model, data, hand, aligned),
    )


def policy(seconds: float) -> list[Measurement]:
    return _policy_race(HEADLINE_NETWORK, "3 times", seconds) + _policy_race(
        LARGE_NETWORK, "2 times", seconds
    )


def _policy_race(sizes: tuple[int, ...], target: str, seconds: float) -> list[Measurement]:
    ours, values = random_policy(sizes), np.linspace(-1, 1, sizes[0])
    peer = BoundSession(ours)
    peer.input[:] = values
    return race(
        "policy", "-".join(map(str, sizes)), target, lambda: ours(values), {"onnxruntime": peer.run}, seconds
    )


class BoundSession:
    """onnxruntime at its quickest: one thread, with input and output bound to fixed memory."""

    def __init__(self, source: Policy) -> None:
        self.input, self.output = np.zeros(source.inputs, np.float32), np.zeros(source.signals, np.float32)
        session, binding = source.session, source.session.io_binding()
        binding.bind_input("input", "cpu", 0, np.float32, (1, source.inputs), self.input.ctypes.data)
        binding.bind_output("output", "cpu", 0, np.float32, (1, source.signals), self.output.ctypes.data)
        self.run: Callable[[], object] = lambda: session.run_with_iobinding(binding)
