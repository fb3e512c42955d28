import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nudgelab.bridge import InputError, Rig
from nudgelab.bridge.devices.sound import Speaker, Tone
from nudgelab.rt_core.files import cache_home
from nudgelab.rt_core.settings import Pitch, Settings
from support import eventually, linear_policy

RATE = 48_000


@given(st.lists(st.tuples(st.just(0.0) | st.floats(196, 784), st.integers(1, 2000)), min_size=1))
def test_the_tone_never_clicks_or_passes_its_volume(blocks):
    tone = Tone(RATE, 0.2)
    samples = np.concatenate([[0.0], *(tone.block(*block) for block in blocks), tone.block(0.0, 2000)])
    assert abs(samples).max() <= 0.2
    assert abs(np.diff(samples)).max() <= 0.2 * 2 * np.pi * 784 / RATE * 1.02
    assert samples[-1] == 0


@pytest.fixture
def listen(tmp_path, monkeypatch):
    """A private PulseAudio whose only sink is silent. Gives a function that records from it."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_home().parent))
    for name in ("HOME", "PULSE_RUNTIME_PATH", "PULSE_STATE_PATH"):
        monkeypatch.setenv(name, str(tmp_path))
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        monkeypatch.setenv("PULSE_SERVER", f"unix:{short}/pulse")
        modules = [
            f"module-native-protocol-unix socket={short}/pulse auth-anonymous=1",
            f"module-null-sink norewinds=1 rate={RATE}",
        ]
        command = [
            "pulseaudio",
            "-n",
            "--exit-idle-time=-1",
            "--use-pid-file=no",
            *(f"--load={module}" for module in modules),
        ]

        def record():
            options = [
                "--device=null.monitor",
                "--format=float32le",
                "--channels=1",
                f"--rate={RATE}",
                "--latency-msec=50",
            ]
            with subprocess.Popen(["parec", *options], stdout=subprocess.PIPE) as recorder:
                samples = np.frombuffer(recorder.stdout.read(4 * RATE // 2), "<f4")
                recorder.terminate()
            return samples

        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
            eventually(Path(short, "pulse").exists)
            yield record
            server.terminate()


def pitch(samples):
    return np.argmax(abs(np.fft.rfft(samples * np.hanning(len(samples)), 4 * RATE))) / 4


def test_the_recorded_pitch_follows_the_signal_and_a_stop_silences_it(tmp_path, listen):
    with Rig(Settings(outputs=(Pitch("tone", 1, speaker="pulse"),)), out=tmp_path / "run") as rig:
        rig.set_policy(linear_policy([[1]]), [0])
        for value, hertz in ((-1, 196), (0, 392), (1, 784)):
            rig.set_hidden([value])
            eventually(lambda: abs(pitch(listen()) - hertz) < 0.5)  # noqa: B023
        assert 0.05 < abs(listen()).max() < 0.11
        rig.stop()
        eventually(lambda: abs(listen()).max() < 1e-4)


def test_without_portaudio_a_rig_that_asks_for_sound_says_what_to_install(monkeypatch):
    monkeypatch.delitem(sys.modules, "sounddevice", raising=False)
    monkeypatch.setattr("ctypes.util.find_library", lambda _name: None)
    with pytest.raises(InputError, match="apt install libportaudio2"):
        Speaker(Pitch("tone", 1, speaker="default"))
