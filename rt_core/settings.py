"""What a rig file can say, with its defaults and bounds. Units are SI; docs/rig-file.md explains each key."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from nudgelab.rt_core.errors import InputError, suggestion

Metres = Annotated[float, Meta(ge=-100, le=100)]
Position = tuple[Metres, Metres, Metres]
Coordinate = Annotated[float, Meta(ge=-1e3, le=1e3)]
Amount = Annotated[float, Meta(ge=0, le=1e6)]
Positive = Annotated[float, Meta(gt=0, le=1e6)]
PerJoint = Positive | tuple[Positive, ...]
Share = Annotated[float, Meta(ge=0, le=1)]
JointStiffness = Amount | tuple[Amount, ...]
TranslationStiffness = Annotated[float, Meta(ge=0, le=3000)]
RotationStiffness = Annotated[float, Meta(ge=0, le=200)]
DampingRatio = Annotated[float, Meta(ge=0.2, le=2)]

Impedance = Literal["auto", "joint", "cartesian", "custom"]
BendSpace = Literal["cartesian", "joint", "off"]
Axis = Literal["x", "y", "z", "rx", "ry", "rz"]

PASCALS_PER_PSI = 6894.757
DRIVERS = ("simulated", "none", "fci", "libfranka")


class Section(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass


class Robot(Section, frozen=True):
    model: str = "panda"
    driver: str = "simulated"
    address: str | None = None
    hand: str | None = None
    home: tuple[Coordinate, ...] | None = None
    rotor_inertia: PerJoint | None = None
    invert_force: bool = False
    reflex_force: Annotated[float, Meta(ge=30, le=500)] | None = None
    reflex_torque: PerJoint = 100.0
    options: dict[str, bool | int | float | str | list[float]] = {}

    @property
    def linked(self) -> bool:
        """Whether the robot is outside the core process."""
        return self.driver not in ("simulated", "none")


def check_driver(name: str) -> None:
    if name not in DRIVERS and ":" not in name:
        raise InputError(
            f'[robot] driver cannot be "{name}". {suggestion(name, DRIVERS)} Your own is "file.py:Class".'
        )


class Tool(Section, frozen=True):
    """What the arm carries, in the hand link's frame."""

    mass: Annotated[float, Meta(ge=0, le=100)] = 0.0
    centre: Position = (0.0, 0.0, 0.0)
    inertia: tuple[Amount, Amount, Amount] = (0.0, 0.0, 0.0)
    tip: Position = (0.0, 0.0, 0.0)


class Loop(Section, frozen=True):
    rate: Annotated[float, Meta(ge=500, le=10_000)] = 1000.0
    realtime: bool = True
    cpu: Annotated[int, Meta(ge=0)] | None = None
    client_timeout: Annotated[float, Meta(ge=0.2, le=5)] = 1.0


class Control(Section, frozen=True):
    impedance: Impedance = "auto"
    joint_stiffness: JointStiffness | None = None
    translation_stiffness: TranslationStiffness = 1200.0
    rotation_stiffness: RotationStiffness = 50.0
    nullspace_stiffness: RotationStiffness = 60.0
    damping_ratio: DampingRatio = 1.0
    law: str | None = None


class Deformation(Section, frozen=True):
    space: BendSpace = "cartesian"
    duration: Annotated[float, Meta(ge=0.5, le=20)] = 2.0
    translation: Annotated[float, Meta(ge=0, le=0.02)] = 0.0025
    rotation: Annotated[float, Meta(ge=0, le=0.5)] = 0.02
    joint: Annotated[float, Meta(ge=0, le=0.2)] = 0.008


class Contact(Section, frozen=True):
    torque: PerJoint | None = None
    cutoff: Annotated[float, Meta(ge=10, le=200)] = 40.0


class Safety(Section, frozen=True):
    hand_force: Annotated[float, Meta(ge=20, le=280)] = 60.0
    hand_speed: Annotated[float, Meta(ge=0.05, le=2)] = 0.75
    spring_energy: Annotated[float, Meta(ge=0.1, le=10)] = 1.5
    gentle_speed: Annotated[float, Meta(ge=0.01, le=0.5)] = 0.2
    workspace_min: Position = (-2.0, -2.0, 0.0)
    workspace_max: Position = (2.0, 2.0, 2.0)
    joint_margin: Annotated[float, Meta(ge=0.005, le=0.5)] = 0.02
    joint_speed: PerJoint | None = None
    torque: PerJoint | None = None
    torque_rate: Annotated[float, Meta(ge=500, le=1e5)] = 999.0


class Policy(Section, frozen=True):
    state: tuple[str, ...] | None = None


NAME_PATTERN = r"^[a-z][a-z0-9]*(_[a-z0-9]+)*\Z"
Name = Annotated[str, Meta(pattern=NAME_PATTERN, max_length=40)]
Pin = Annotated[int, Meta(ge=0)] | Annotated[str, Meta(pattern=r"^[AaDd]\d{1,2}\Z")]
Byte = Annotated[int, Meta(ge=0, le=255)]


class Board(Section, frozen=True):
    kind: Literal["uno", "nano", "mega"]
    name: Name = "board"
    port: str | None = None
    serial_number: str | None = None
    usb: Annotated[str, Meta(pattern=r"^[0-9a-fA-F]{4}:[0-9a-fA-F]{4}\Z")] | None = None
    led_current: Annotated[float, Meta(gt=0, le=16)] = 0.4


class Button(Section, frozen=True):
    name: Name
    kind: Literal["done", "stop"]
    pin: Pin
    board: Name | None = None


class Output(Section, frozen=True, tag_field="kind"):
    name: Name
    signal: Annotated[int, Meta(ge=1, le=16)]
    slew: Annotated[float, Meta(gt=0, le=1000)] = 5.0


class Wired(Output, frozen=True):
    """Without a pin it is only published and recorded."""

    board: Name | None = None
    pin: Pin | None = None


class Light(Wired, frozen=True, tag="light"):
    leds: Annotated[int, Meta(ge=1, le=1000)] = 60
    colour: tuple[Byte, Byte, Byte] = (0, 255, 0)
    range: tuple[Share, Share] = (0.0, 1.0)


Hertz = Annotated[float, Meta(ge=20, le=8000)]


class Pitch(Output, frozen=True, tag="pitch"):
    range: tuple[Hertz, Hertz] = (196.0, 784.0)
    speaker: str | None = None
    volume: Annotated[float, Meta(gt=0, le=0.5)] = 0.1


Pascals = Annotated[float, Meta(ge=0, le=5 * PASCALS_PER_PSI)]


class Pressure(Wired, frozen=True, tag="pressure"):
    range: tuple[Pascals, Pascals] = (0.0, 20_684.0)
    ceiling: Annotated[float, Meta(ge=1000, le=5 * PASCALS_PER_PSI)] = 20_684.0
    pump: Pin | None = None
    valve: Pin | None = None
    dac: Annotated[int, Meta(ge=0x60, le=0x67)] | None = None
    full_scale: Annotated[float, Meta(ge=1000, le=260_000)] | None = None
    sensor: Pin | None = None
    sensor_zero: Annotated[float, Meta(ge=0, le=4)] = 0.2
    sensor_scale: Annotated[float, Meta(ge=500, le=60_000)] = 11_111.0
    pump_time: Annotated[float, Meta(ge=0.1, le=120)] = 15.0
    response_time: Annotated[float, Meta(ge=0.1, le=10)] = 0.5


class Vibration(Wired, frozen=True, tag="vibration"):
    range: tuple[Share, Share] = (0.0, 1.0)


AnyOutput = Light | Pitch | Pressure | Vibration
Range = Annotated[tuple[Annotated[float, Meta(ge=-1e9, le=1e9)], ...], Meta(min_length=2, max_length=3)]


class Assistance(Section, frozen=True):
    """A range is (low, high), or (low, high, step)."""

    drive: Literal["ankle", "elbow", "arm", "signal"]
    actions: Annotated[dict[Name, Range], Meta(min_length=1)]
    contexts: Annotated[dict[Name, Range], Meta(max_length=4)] = {}
    largest_step: Annotated[float, Meta(ge=0.01, le=1)] = 0.25
    joint: Annotated[int, Meta(ge=1, le=16)] = 1
    motion: tuple[Coordinate, Coordinate] | None = None

    @property
    def worn(self) -> bool:
        return self.drive in ("ankle", "elbow")


class Simulation(Section, frozen=True):
    seed: Annotated[int, Meta(ge=0)] = 0
    start: tuple[Coordinate, ...] | None = None
    friction: Annotated[float, Meta(ge=0, le=5)] = 1.0
    noise: Annotated[float, Meta(ge=0, le=5)] = 1.0
    model_error: Annotated[float, Meta(ge=0, le=0.2)] = 0.02


class Network(Section, frozen=True):
    listen: Annotated[str, Meta(pattern=r"^tcp://[^\s/]+:\d{1,5}\Z")] | None = None
    keys: str | None = None


class Settings(Section, frozen=True):
    robot: Robot = Robot()
    tool: Tool = Tool()
    loop: Loop = Loop()
    control: Control = Control()
    deformation: Deformation = Deformation()
    contact: Contact = Contact()
    safety: Safety = Safety()
    policy: Policy = Policy()
    outputs: tuple[AnyOutput, ...] = (Light(name="left", signal=1), Light(name="right", signal=2))
    boards: tuple[Board, ...] = ()
    buttons: tuple[Button, ...] = ()
    assistance: Assistance | None = None
    simulation: Simulation = Simulation()
    network: Network = Network()
