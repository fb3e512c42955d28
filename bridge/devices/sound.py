"""A tone whose pitch follows a signal, without clicks."""

import math
import time
from typing import Any

import numpy as np

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.rt_core.settings import Pitch

FADE_TIME = 0.02  # s, from silence to full volume
STALE_AFTER = 0.1  # s without a new pitch, after which the tone fades


class Tone:
    """The phase never jumps, the pitch glides over each block, and the volume ramps."""

    def __init__(self, rate: float, volume: float) -> None:
        self._rate, self._volume = rate, volume
        self._phase = self._gain = self._hertz = 0.0

    def block(self, hertz: float, frames: int) -> Array:
        """Zero hertz is silence."""
        start = self._hertz if self._gain else hertz
        self._hertz, count = hertz or start, np.arange(1, frames + 1)
        phases = self._phase + np.cumsum(start + (self._hertz - start) * count / frames) * (
            math.tau / self._rate
        )
        gains = np.clip(self._gain + (1 if hertz else -1) * count / (FADE_TIME * self._rate), 0, 1)
        self._phase, self._gain = phases[-1] % math.tau, gains[-1]
        samples: Array = self._volume * gains * np.sin(phases)
        return samples


class Speaker:
    def __init__(self, output: Pitch) -> None:
        try:
            import sounddevice
        except OSError:
            raise InputError(
                "sound needs PortAudio. On Debian or Ubuntu: apt install libportaudio2"
            ) from None
        self._wanted = 0.0, 0.0
        device = None if output.speaker == "default" else output.speaker
        try:
            self._stream = sounddevice.OutputStream(
                device=device, channels=1, latency=0.03, callback=self._fill
            )
            self._tone = Tone(self._stream.samplerate, output.volume)
            self._stream.start()
        except (sounddevice.PortAudioError, ValueError) as error:
            names = [each["name"] for each in sounddevice.query_devices() if each["max_output_channels"]]
            raise RunError(
                f"it does not open: {error}. Speakers here: {', '.join(names) or 'none'}"
            ) from None

    @property
    def playing(self) -> bool:
        return bool(self._stream.active)

    def play(self, hertz: float, now: float) -> None:
        self._wanted = hertz, now

    def close(self) -> None:
        self._wanted = 0.0, 0.0
        time.sleep(4 * FADE_TIME)
        self._stream.close()

    def _fill(self, samples: Array, frames: int, _time: Any, _status: Any) -> None:
        hertz, at = self._wanted
        samples[:, 0] = self._tone.block(hertz if time.monotonic() - at < STALE_AFTER else 0.0, frames)
