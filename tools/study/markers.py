"""A study's events as Lab Streaming Layer markers."""

import json
from collections.abc import Callable
from importlib.util import find_spec

from nudgelab.rt_core.errors import InputError
from nudgelab.tools.study.store import Entry

STREAM = "nudgelab"
PUBLIC = ("entry", "participant", "step", "screen", "kind", "block", "trial", "practice", "recording", "tick")
"""Anyone on the network can read a stream, so it carries no answers."""


def marker_outlet() -> Callable[[Entry], None]:
    """LSL's clock is the monotonic one, as is a journal's and a recording's `clock`."""
    if not find_spec("pylsl"):
        raise InputError("--lsl needs the lsl extra: pip install '.[lsl]' in nudgelab's folder.")
    import pylsl

    outlet = pylsl.StreamOutlet(
        pylsl.StreamInfo(STREAM, "Markers", 1, pylsl.IRREGULAR_RATE, "string", STREAM)
    )
    return lambda entry: outlet.push_sample(
        [json.dumps({key: entry[key] for key in PUBLIC if key in entry})], entry["clock"]
    )
