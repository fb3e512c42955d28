"""What a task file can say, with its defaults and bounds. docs/corrections.md explains each key."""

from typing import Annotated, Literal

from msgspec import Meta

from nudgelab.rt_core.settings import (
    Amount,
    Coordinate,
    Metres,
    Name,
    Position,
    Positive,
    Robot,
    Safety,
    Section,
    Tool,
)

MAX_FEATURES = 16
MAX_WAYPOINTS = 128

Weight = Annotated[float, Meta(ge=-1e3, le=1e3)]


class Feature(Section, frozen=True, tag_field="kind"):
    name: Name | None = None
    weight: Weight = 0.0
    lowest: Weight = 0.0
    largest: Weight = 2.0
    step: Amount = 1.2
    range: Positive = 0.5
    samples: Annotated[int, Meta(ge=1, le=16)] = 1

    @property
    def label(self) -> str:
        return self.name or str(self.__struct_config__.tag)


class Table(Feature, frozen=True, tag="table"):
    height: Metres = 0.0


class Cup(Feature, frozen=True, tag="cup"):
    up: Position = (0.0, 0.0, -1.0)
    step: Amount = 2.0


class Laptop(Feature, frozen=True, tag="laptop", kw_only=True):
    centre: tuple[Metres, Metres]
    radius: Annotated[float, Meta(gt=0, le=10)] = 0.3
    largest: Weight = 4.0
    step: Amount = 3.2
    range: Positive = 0.6
    samples: Annotated[int, Meta(ge=1, le=16)] = 4


class Person(Laptop, frozen=True, tag="person", kw_only=True):
    radius: Annotated[float, Meta(gt=0, le=10)] = 0.4


class Efficiency(Feature, frozen=True, tag="efficiency"):
    lowest: Annotated[float, Meta(ge=-0.9, le=1e3)] = 0.0
    largest: Weight = 10.0
    step: Amount = 12.0


class Speed(Feature, frozen=True, tag="speed"):
    lowest: Annotated[float, Meta(ge=-4, le=4)] = -1.0
    largest: Annotated[float, Meta(ge=-4, le=4)] = 1.0
    step: Amount = 0.8


class Own(Feature, frozen=True, tag="own", kw_only=True):
    function: str


AnyFeature = Table | Cup | Laptop | Person | Efficiency | Speed | Own


class Learning(Section, frozen=True):
    period: Annotated[float, Meta(ge=0.001, le=10)] = 0.1
    interval: Annotated[float, Meta(ge=0.001, le=10)] = 0.02
    prompt: bool = True
    spacing: Annotated[float, Meta(ge=0.01, le=60)] | None = None
    space: Literal["cartesian", "joint"] = "cartesian"
    translation: Amount = 0.001
    rotation: Amount = 0.01
    joint: Amount = 0.0025


class Task(Section, frozen=True):
    features: Annotated[tuple[AnyFeature, ...], Meta(min_length=1, max_length=MAX_FEATURES)]
    start: tuple[Coordinate, ...] | None = None
    goal: tuple[Coordinate, ...] | None = None
    start_hand: Position | None = None
    goal_hand: Position | None = None
    duration: Annotated[float, Meta(ge=1, le=600)] = 10.0
    waypoints: Annotated[int, Meta(ge=3, le=MAX_WAYPOINTS)] = 20
    learning: Learning = Learning()
    robot: Robot = Robot()
    tool: Tool = Tool()
    safety: Safety = Safety()
