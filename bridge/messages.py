"""The requests of the ZeroMQ protocol. docs/protocol.md describes them for other languages."""

import math
import re
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import ArrayLike

from nudgelab.rt_core import settings
from nudgelab.rt_core.errors import InputError

PROTOCOL = 1
IDLE = "The rig is idle. Its next run begins when a client connects to command it."
MAX_JSON_BYTES = 65_536
MAX_FRAME_BYTES = 600_000_000

Seconds = Annotated[float, Meta(ge=0, le=86_400)]
Speed = Annotated[float, Meta(ge=-5, le=5)]


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=.)([A-Z])", r"_\1", name).lower()


class Request(Struct, tag=_snake_case, forbid_unknown_fields=True, kw_only=True, omit_defaults=True):
    id: int = 0


class Hello(Request):
    pass


class Status(Request):
    pass


class Stop(Request):
    cause: Literal["requested", "interrupted"] = "requested"


class Track(Request):
    position: settings.Position
    orientation: tuple[float, float, float, float] = (1.0, 0.0, 0.0, 0.0)


class Acquire(Request):
    pass


class Owned(Request, kw_only=True):
    """Only the client that holds the token may send these."""

    token: str = ""


class Heartbeat(Owned):
    pass


class Release(Owned):
    pass


class Hold(Owned):
    recover: bool = True


class Resume(Owned):
    pass


class Tare(Owned):
    pass


class Guide(Owned):
    locked: tuple[settings.Axis, ...] = ()


class Gains(Owned):
    impedance: settings.Impedance | None = None
    joint_stiffness: settings.JointStiffness | None = None
    translation_stiffness: settings.TranslationStiffness | None = None
    rotation_stiffness: settings.RotationStiffness | None = None
    nullspace_stiffness: settings.RotationStiffness | None = None
    damping_ratio: settings.DampingRatio | None = None


class Move(Owned):
    q: tuple[float, ...] | None = None


class WithTable(Owned):
    """A second frame holds the rows, as little-endian float64."""

    columns: Annotated[tuple[str, ...], Meta(min_length=1)]
    name: str = "The table"


class Follow(WithTable):
    deformation: settings.BendSpace | None = None
    start_at: float | None = None


class Policy(Owned):
    """A second frame holds the ONNX model. Without one, the signals go off."""

    hidden: tuple[float, ...] = ()


class Hidden(Owned):
    values: tuple[float, ...]


class BeginInteraction(Owned):
    hidden: tuple[float, ...]


class EndInteraction(Owned):
    pass


class Replan(Owned):
    """A second frame holds rows of the trajectory's time and q, as little-endian float64."""

    spacing: Annotated[float, Meta(ge=0.01, le=60)]


class Pushes(Owned):
    since: Annotated[int, Meta(ge=0)]
    wait: Annotated[float, Meta(ge=0, le=1)] = 0.0
    until_contact: bool = False


class Note(Owned):
    name: settings.Name
    details: dict[str, Any] = {}


class Setup(Request):
    pass


class Belief(Owned):
    """A second frame holds the basis, the weights, the shrinkage and the candidates, as float64."""

    points: Annotated[int, Meta(ge=1)]
    lengths: tuple[tuple[Annotated[float, Meta(ge=1e-6)], ...], ...]
    variances: tuple[Annotated[float, Meta(ge=0, le=1e6)], ...]


class Answer(Owned):
    """A second frame holds rows of two points, tie, weight and band."""


class Avoid(Owned):
    """A second frame holds rows of a point and whether it is unacceptable."""

    reach: tuple[Annotated[float, Meta(ge=0, le=1)], ...] = ()


class Withdraw(Owned):
    pass


class Trial(Owned):
    action: dict[str, float] | None = None


class Context(Owned):
    values: dict[str, float]


class Cycle(Owned):
    pass


class Advance(Owned):
    seconds: Seconds
    until_idle: bool = False


class SimulatePushes(WithTable):
    with_trajectory: bool = False


class SimulateGrip(Owned):
    velocity: tuple[Speed, Speed, Speed] = (0.0, 0.0, 0.0)
    stiffness: Annotated[float, Meta(ge=0, le=30_000)] = 1000.0
    damping: Annotated[float, Meta(ge=0, le=200)] = 40.0
    strength: Annotated[float, Meta(gt=0, le=1000)] = 150.0


class SimulateWearer(Owned):
    swing: Annotated[tuple[Annotated[float, Meta(ge=-7, le=7)], ...], Meta(max_length=16)] = ()
    frequency: Annotated[float, Meta(ge=0, le=3)] = 0.0
    stiffness: Annotated[float, Meta(ge=0, le=1000)] = 200.0
    damping: Annotated[float, Meta(ge=0, le=20)] = 6.0


class SimulateFault(Owned):
    stale: Seconds = 0.0
    nan: Seconds = 0.0


Assisting = Belief | Answer | Avoid | Trial | Context | Cycle | Withdraw
AnyRequest = (
    Hello | Status | Stop | Track | Acquire | Heartbeat | Release | Hold | Resume | Tare | Guide | Gains
    | Move | Follow | Policy | Hidden | Advance | SimulatePushes | SimulateGrip | SimulateFault
    | BeginInteraction | EndInteraction | Replan | Pushes | Note | Setup | Assisting | SimulateWearer
)  # fmt: skip
WithFrame = WithTable | Policy | Replan | Belief | Answer | Avoid

_decoder = msgspec.json.Decoder(AnyRequest)


class _Numbered(Struct):
    id: int = 0


def decode_request(text: bytes) -> Request:
    if len(text) > MAX_JSON_BYTES:
        raise InputError(f"A request's JSON is limited to {MAX_JSON_BYTES:,} bytes.")
    try:
        request: Request = _decoder.decode(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"Malformed request: {error}.") from None
    return request


def request_id(text: bytes) -> int:
    """The number to answer with, even where the rest of a request is wrong."""
    try:
        return msgspec.json.decode(text[:MAX_JSON_BYTES], type=_Numbered).id
    except (ValueError, RecursionError):
        return 0


def arguments(request: Request) -> dict[str, Any]:
    """What a request asks for, without its number or the secret token."""
    return {key: value for key, value in msgspec.to_builtins(request).items() if key not in ("id", "token")}


def finite_numbers(values: ArrayLike, name: str) -> tuple[float, ...]:
    """JSON would turn a NaN into null, which means "leave as it is"."""
    try:
        numbers = np.asarray(values, float).ravel()
    except (TypeError, ValueError):
        numbers = np.array([math.nan])
    if not np.isfinite(numbers).all():
        raise InputError(f"{name} must be finite numbers, not {values!r}.")
    return tuple(numbers.tolist())
