import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from nudgelab.bridge import InputError, Rig, RunError, StoppedError
from nudgelab.bridge.recording.reader import Recording
from nudgelab.bridge.recording.replay import replay
from nudgelab.rt_core.settings import Control, Loop, Settings
from nudgelab.rt_core.status import Cause
from support import eventually, is_running, linear_policy, sway

FOLLOWING_CLIENT = """
import sys
from nudgelab.bridge import Rig
with Rig(out=sys.argv[1]) as rig:
    rig.follow({"t": [0, 60], "x": [0.307, 0.5], "y": [0, 0], "z": [0.59, 0.4]})
    print(rig.core.pid, flush=True)
    try:
        rig.wait()
    except RuntimeError as error:
        print(error.cause, flush=True)
        rig.resume()
        print(rig.sleep(0.1).cause, flush=True)
"""


@pytest.fixture
def client(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", FOLLOWING_CLIENT, tmp_path], stdout=subprocess.PIPE, text=True
    ) as process:
        process.core = int(process.stdout.readline())
        yield process
        process.kill()
    eventually(lambda: not is_running(process.core))


def last_cause(folder):
    return Cause(Recording(folder).table("cause")["cause"][-1])


def test_a_paced_run_streams_its_signals_and_replays_exactly(tmp_path, policy):
    with Rig(out=tmp_path) as rig:
        stream = rig.stream("signals")
        assert rig.set_policy(policy, hidden=[0.6, 0.2])["compiled"]
        rig.simulation.push(
            {"t": [0.2, 0.5], "fx": [15, 0], "fy": [0, 0], "fz": [0, 0]}, with_trajectory=True
        )
        rig.follow(sway(1))
        published = next(message for _, message in stream if message["signal"])
        rig.set_gains(impedance="cartesian")
        assert rig.set_policy(linear_policy(np.eye(2), "Sin"))["compiled"] is False
        state = rig.wait()
    assert state.mode == "hold"
    np.testing.assert_allclose(state.signal, np.sin(state.hand[:2]), atol=1e-3)
    ticks = Recording(tmp_path).table()
    assert ticks["signal1"][published["tick"]] == published["signal"][0]
    assert ticks["left_brightness"][published["tick"]] == published["outputs"]["left_brightness"]
    assert ticks["tick"].tolist() == list(range(len(ticks["tick"])))
    assert replay(Recording(tmp_path)).differing_ticks == 0
    assert [path.name for path in tmp_path.iterdir()] == ["recording.mcap"]


def test_fast_runs_are_identical_even_with_a_policy_beside_the_loop(tmp_path):
    for name in "ab":
        with Rig(out=tmp_path / name, fast=True) as rig:
            rig.set_policy(linear_policy(np.eye(2), "Sin"))
            rig.follow(sway(2))
            rig.wait()
    first, second = (Recording(tmp_path / name).table("q1", "tau2", "signal1") for name in "ab")
    np.testing.assert_equal(first, second)


def test_anyone_may_stop_but_only_one_may_command(tmp_path):
    with Rig(out=tmp_path) as owner, Rig.connect(tmp_path) as watcher:
        owner.follow(sway())
        with pytest.raises(InputError, match="Another client"):
            Rig.connect(tmp_path, command=True)
        with pytest.raises(InputError, match="Only the client"):
            watcher.hold()
        watcher.stop()
        with pytest.raises(StoppedError, match="requested"):
            owner.wait()
        owner.resume()
        assert owner.state.busy


def test_clients_can_take_turns_on_one_core(tmp_path):
    with Rig(out=tmp_path, command=False) as host:
        for _ in range(2):
            with Rig.connect(tmp_path, command=True) as guest:
                guest.follow(sway())
            assert host.state.cause == "released"


def test_a_frozen_client_stops_the_arm_and_can_resume(tmp_path, client):
    with Rig.connect(tmp_path) as watcher:
        client.send_signal(signal.SIGSTOP)
        assert eventually(lambda: watcher.state.cause) == "client_lost"
    client.send_signal(signal.SIGCONT)
    assert client.stdout.read().split() == ["client_lost", "None"]


def test_when_the_client_is_interrupted_the_core_stops_the_arm_and_leaves(tmp_path, client):
    client.send_signal(signal.SIGINT)
    eventually(lambda: not is_running(client.core))
    assert last_cause(tmp_path) == Cause.INTERRUPTED


def test_settings_built_in_python_are_checked_before_anything_starts(tmp_path):
    with pytest.raises(InputError, match="client_timeout"):
        Rig(Settings(loop=Loop(client_timeout=10)), out=tmp_path)


def test_an_earlier_recording_is_never_overwritten(tmp_path):
    (tmp_path / "recording.mcap").write_text("precious")
    with pytest.raises(InputError, match="already holds a recording"):
        Rig(out=tmp_path)
    assert (tmp_path / "recording.mcap").read_text() == "precious"


def test_a_law_that_never_returns_is_reported_and_the_core_still_ends(tmp_path):
    (tmp_path / "law.py").write_text(
        "def law(state, torque):\n    while state.t > 0.5:\n        torque[0] += 1e-9\n"
    )
    settings = Settings(control=Control(law=f"{tmp_path}/law.py:law"), loop=Loop(realtime=False))
    with pytest.raises(RunError, match="stopped ticking"), Rig(settings, out=tmp_path) as rig:
        rig.sleep(60)
    assert not is_running(rig.core.pid)


def test_a_fast_run_whose_law_never_returns_can_be_ended_and_keeps_its_ticks(tmp_path):
    (tmp_path / "law.py").write_text(
        "def law(state, torque):\n    while state.t > 0.5:\n        torque[0] += 1e-9\n"
    )
    rig = Rig(Settings(control=Control(law=f"{tmp_path}/law.py:law")), out=tmp_path, fast=True)
    with ThreadPoolExecutor() as threads:
        sleeping = threads.submit(rig.sleep, 2)
        eventually(lambda: rig.state.tick == 500)
        rig.core.close()
        assert isinstance(sleeping.exception(), RunError)
    assert len(Recording(tmp_path).table("t")["t"]) == 501


def test_a_long_wait_for_a_phantom_touch_is_explained(tmp_path, caplog):
    with Rig(out=tmp_path, fast=True) as rig:
        rig.simulation.push({"t": [0, 1], "fx": [0, 0], "fy": [0, 0], "fz": [-7, 0]})
        rig.tare()
        rig.sleep(2)
        rig.follow(sway(1))
        assert rig.wait(15).mode == "wait"
        assert "hold, then tare" in caplog.text
        rig.hold()
        rig.tare()
        rig.resume()
        assert rig.wait(15).mode == "hold"


def test_ten_kilohertz_keeps_every_tick(tmp_path):
    with Rig(Settings(loop=Loop(rate=10_000)), out=tmp_path) as rig:
        rig.follow(sway(1))
        rig.wait()
    ticks = Recording(tmp_path).table("tick")["tick"]
    assert len(ticks) == ticks[-1] + 1 > 12_000
