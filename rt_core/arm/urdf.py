"""Reading a serial chain from a URDF. Links off the chain, such as fingers, ride along at zero."""

import math
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

import numpy as np

from nudgelab.rt_core.arm.link_tree import LinkTree, describe, link_name
from nudgelab.rt_core.arrays import MAX_JOINTS, Array
from nudgelab.rt_core.errors import InputError

_MOVING = ("revolute", "continuous", "prismatic")
ROUNDED_INERTIA = 1e-12  # kg m^2: what CAD programs leave of a zero


@dataclass
class Inertia:
    """Mass distribution about a frame's origin, which makes parts additive."""

    mass: float = 0.0
    first_moment: Array = field(default_factory=lambda: np.zeros(3))
    about_origin: Array = field(default_factory=lambda: np.zeros((3, 3)))

    def include(self, mass: float, frame: Array, about_centre: Array) -> None:
        """Add a part whose centre of mass and axes are the 4x4 `frame`."""
        axes, centre = frame[:3, :3], frame[:3, 3]
        self.mass += mass
        self.first_moment += mass * centre
        self.about_origin += axes @ about_centre @ axes.T + mass * _point_inertia(centre)

    @property
    def centre(self) -> Array:
        return self.first_moment / (self.mass or 1.0)

    @property
    def about_centre(self) -> Array:
        return self.about_origin - self.mass * _point_inertia(self.centre)


@dataclass
class Joint:
    name: str
    prismatic: bool
    mount: Array  # 4x4, in the previous joint's frame, with z along the axis
    lower: float
    upper: float
    speed: float  # zero where the file gives none
    effort: float
    # Franka's extension: towards a limit, the speed is at most sqrt(2 braking distance) - offset.
    braking: float
    speed_offset: float
    inertia: Inertia = field(default_factory=Inertia)


@dataclass
class Chain:
    joints: list[Joint]
    hand: Array  # 4x4, in the last joint's frame
    hand_link: str


def read_chain(text: str, hand: str | None = None) -> Chain:
    """The chain from the root to the link `hand`; by default, to where the arm ends or forks into fingers."""
    tree = LinkTree(text)
    hand = hand or tree.default_hand()
    path = tree.path_to(hand)
    chain = Chain([], np.eye(4), hand)
    if not 1 <= (count := sum(joint.get("type") != "fixed" for joint in path)) <= MAX_JOINTS:
        raise InputError(
            f'{count} joints move the link "{hand}"; 1 to {MAX_JOINTS} are supported. '
            "Name the arm's last link as [robot] hand."
        )
    pending: list[tuple[str, Inertia | None, Array]] = [(tree.root, None, np.eye(4))]
    while pending:
        link, body, frame = pending.pop()
        if body:
            _include_link(tree.links[link], frame, body)
        if link == hand:
            chain.hand = frame
        for joint in tree.joints_from[link]:
            child, placed = link_name(joint, "child"), frame @ _origin(joint)
            if joint in path and joint.get("type") != "fixed":
                turn = _z_along(_numbers(joint, "axis", "xyz", "1 0 0"), joint)
                chain.joints.append(_moving_joint(joint, placed @ turn))
                pending.append((child, chain.joints[-1].inertia, turn.T))
            else:
                pending.append((child, body, placed))
    return chain


def _numbers(owner: Element, path: str, attribute: str, default: str) -> Array:
    element = owner.find(path)
    text = default if element is None else element.get(attribute, default)
    try:
        values = np.array(text.split(), float)
    except ValueError:
        values = np.array([])
    if len(values) != (count := len(default.split())) or not np.isfinite(values).all():
        way_out = "Expand it with xacro first." if "$" in text else "Use decimal points, and spaces between."
        raise InputError(
            f'{describe(owner)}: {path} {attribute}="{text[:80]}" should be {count} number(s). {way_out}'
        )
    return values


def _number(owner: Element, path: str, attribute: str) -> float:
    return float(_numbers(owner, path, attribute, "0")[0])


def _origin(owner: Element, path: str = "origin") -> Array:
    frame = np.eye(4)
    for axis, angle in enumerate(_numbers(owner, path, "rpy", "0 0 0")):
        turn, plane = np.eye(4), [(axis + 1) % 3, (axis + 2) % 3]
        turn[np.ix_(plane, plane)] = [[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]
        frame = turn @ frame
    frame[:3, 3] = _numbers(owner, path, "xyz", "0 0 0")
    return frame


def _z_along(axis: Array, joint: Element) -> Array:
    if not axis.any():
        raise InputError(f"{describe(joint)} has a zero axis.")
    z = axis / np.linalg.norm(axis)
    y = np.cross(z, np.eye(3)[np.argmin(abs(z))])
    y /= np.linalg.norm(y)
    frame = np.eye(4)
    frame[:3, :3] = np.column_stack([np.cross(y, z), y, z])
    return frame


def _moving_joint(joint: Element, mount: Array) -> Joint:
    kind = "mimic" if joint.find("mimic") is not None else joint.get("type")
    if kind not in _MOVING:
        raise InputError(f"{describe(joint)} is a {kind} joint; an arm may have {', '.join(_MOVING)} ones.")
    lower, upper, speed, effort = (
        _number(joint, "limit", key) for key in ("lower", "upper", "velocity", "effort")
    )
    if kind == "continuous":
        lower, upper = -math.inf, math.inf
    if lower >= upper:
        raise InputError(
            f"{describe(joint)} has no range: its limits are {lower:g} to {upper:g}. "
            'Give it <limit lower="..." upper="..."/>, or make it continuous or fixed.'
        )
    braking, offset = (
        _number(joint, "position_based_velocity_limits", key)
        for key in ("deceleration_limit", "velocity_offset")
    )
    return Joint(
        joint.get("name", ""), kind == "prismatic", mount, lower, upper, speed, effort, braking, offset
    )


def _include_link(link: Element, frame: Array, body: Inertia) -> None:
    mass = _number(link, "inertial/mass", "value")
    entries = [[_number(link, "inertial/inertia", "i" + min(a, b) + max(a, b)) for b in "xyz"] for a in "xyz"]
    if mass < 0 or min(np.diag(entries)) < -ROUNDED_INERTIA:
        raise InputError(f"{describe(link)} has a negative mass or inertia.")
    body.include(mass, frame @ _origin(link, "inertial/origin"), np.array(entries))


def _point_inertia(point: Array) -> Array:
    inertia: Array = point @ point * np.eye(3) - np.outer(point, point)
    return inertia
