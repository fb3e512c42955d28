"""The core as another language meets it: bare sockets and JSON, by docs/protocol.md."""

import json
import socket
import stat
from pathlib import Path

import numpy as np
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

from nudgelab.bridge import InputError, Rig, RunError, connection, messages
from nudgelab.bridge.endpoints import create_keys
from nudgelab.rt_core.settings import Network, Settings
from support import HOME, ROOT


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    out = tmp_path_factory.mktemp("core")
    with Rig(out=out, fast=True, command=False), zmq.Context() as context, context.socket(zmq.REQ) as line:
        address = json.loads((out / "endpoints.json").read_text())["commands"]
        line.rcvtimeo, line.linger = 30_000, 0
        line.connect(address)

        def call(*frames, **request):
            line.send_multipart([json.dumps(request).encode(), *frames] if request else frames)
            return line.recv_json()

        call.address, call.token = address, call(type="acquire")["token"]
        yield call


def test_a_plain_req_socket_can_run_a_trajectory(core):
    assert core(type="hello", id=7).items() >= {"id": 7, "ok": True, "protocol": 1, "joints": 7}.items()
    rows = np.array([[0, *HOME], [1, *(HOME + 0.1)]], "<f8").tobytes()
    assert core(rows, type="follow", token=core.token, columns=["t", *(f"q{n}" for n in range(1, 8))])["ok"]
    state = core(type="advance", token=core.token, seconds=5, until_idle=True)["state"]
    assert (state["mode"], state["plan_t"]) == ("hold", 1)
    np.testing.assert_allclose(state["q"], HOME + 0.1, atol=0.01)


def test_the_local_sockets_are_private_to_the_user(core):
    assert stat.S_IMODE(Path(core.address.removeprefix("ipc://")).parent.stat().st_mode) == 0o700


def assert_refused(core, *frames, **request):
    before = core(type="status")
    reply = core(*frames, **request)
    assert (reply["ok"], reply["kind"]) == (False, "input")
    assert core(type="status") == before


@pytest.mark.parametrize(
    ("frames", "request_"),
    [
        ([], {"type": "dance"}),
        ([], {"type": "hold", "token": "wrong \N{SNOWMAN}"}),
        ([], {"type": "hold", "speed": 1}),
        ([b"extra"], {"type": "hold"}),
        ([], {"type": "move", "q": [0] * 6}),
        ([], {"type": "move", "q": [9] * 7}),
        ([], {"type": "move", "q": [float("nan")] * 7}),
        ([], {"type": "gains", "translation_stiffness": 1e9}),
        ([], {"type": "gains", "damping_ratio": 0.5, "joint_stiffness": [1]}),
        ([], {"type": "guide", "locked": ["w"]}),
        ([], {"type": "hidden", "values": [1]}),
        ([], {"type": "follow", "columns": ["t", "q1"]}),
        ([b"short"], {"type": "follow", "columns": ["t", "q1"]}),
        ([bytes(16)], {"type": "follow", "columns": ["t", "t"]}),
        ([b""], {"type": "follow", "columns": ["t", "x", "y", "z"]}),
        ([b"junk"], {"type": "policy"}),
        ([], {"type": "hold", "name": "x" * 100_000}),
    ],
)
def test_a_malformed_request_is_refused_and_changes_nothing(core, frames, request_):
    assert_refused(core, *frames, **{"token": core.token} | request_)


@given(
    st.lists(
        st.binary(max_size=40) | st.sampled_from([b"[" * 5000, b"{}", b"null", b'{"type":1}']),
        min_size=1,
        max_size=3,
    )
)
def test_arbitrary_bytes_are_refused_and_change_nothing(core, frames):
    assert_refused(core, *frames)


def test_the_manual_lists_every_request():
    manual = (ROOT / "docs/protocol.md").read_text()
    for kind in messages.AnyRequest.__args__:
        assert [
            name
            for name in (kind.__struct_config__.tag, *kind.__struct_fields__)
            if f"`{name}`" not in manual
        ] == []


def free_address():
    """Two neighbouring ports on loopback."""
    while True:
        with socket.socket() as first, socket.socket() as second:
            first.bind(("127.0.0.1", 0))
            port = first.getsockname()[1]
            try:
                second.bind(("127.0.0.1", port + 1))
            except OSError:
                continue
            return f"tcp://127.0.0.1:{port}"


def test_tcp_is_refused_without_keys(tmp_path):
    with pytest.raises(InputError, match="needs keys"):
        Rig(Settings(network=Network(listen=free_address())), out=tmp_path)
    assert not list(tmp_path.iterdir())


def test_tcp_serves_only_clients_whose_key_is_allowed(tmp_path, monkeypatch):
    keys, strangers, address = tmp_path / "keys", tmp_path / "strangers", free_address()
    create_keys(keys)
    create_keys(strangers)
    (strangers / "server.key").write_bytes((keys / "server.key").read_bytes())
    assert stat.S_IMODE((keys / "server.key_secret").stat().st_mode) == 0o600
    with Rig(Settings(network=Network(address, str(keys))), out=tmp_path, command=False) as host:
        with zmq.Context() as context, context.socket(zmq.DEALER) as plain:
            plain.linger = 0
            plain.connect(address)
            plain.send(b'{"type": "stop"}')
            assert not plain.poll(300)
        with monkeypatch.context() as patch, pytest.raises(RunError, match="keys right"):  # noqa: PT012
            patch.setattr(connection, "QUICK_TIMEOUT", 0.5)
            Rig.connect(address, keys=strangers)
        assert host.state.mode == "hold"
        with Rig.connect(address, keys=keys, command=True) as remote:
            remote.guide()
            assert next(remote.stream("state"))[1]["tick"] > 0
            assert host.state.mode == "guide"
