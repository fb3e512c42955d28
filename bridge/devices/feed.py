"""What passes between the core and the device process, which are always of one version."""

from typing import Literal

from msgspec import Struct

from nudgelab.rt_core.settings import Settings

HEADER = 3
"""Floats before the outputs: when the tick began, when it was sent, and the count of resumes."""

Event = Literal["connected", "lost", "restarted", "unusable"]


class Start(Struct):
    settings: Settings
    outputs: str
    reports: str
    priority: int | None
    timed: bool


class Readings(Struct, tag=True):
    board: str
    time: float
    board_time: float
    pressures: dict[str, float]
    faults: dict[str, str]
    pressed: list[str]
    stopped: bool
    link_errors: int


class Hops(Struct, tag=True):
    """When an update's tick began, and when it was sent, received and written."""

    times: tuple[float, float, float, float]


class Alive(Struct, tag=True):
    """Sent when there is nothing else to report."""


class News(Struct, tag=True):
    device: str
    event: Event
    reason: str = ""
