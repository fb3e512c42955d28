"""A URDF's links and joints as a tree, and which of its links is the arm's hand."""

from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from nudgelab.rt_core.errors import InputError, suggestion

MAX_LINKS = 10_000
LONGEST_FINGER = 5  # joints
SHORTEST_ARM = 3


class LinkTree:
    def __init__(self, text: str) -> None:
        robot = _parsed(text)
        self.links: dict[str, Element] = {}
        for link in robot.findall("link"):
            if self.links.setdefault(link.get("name", ""), link) is not link:
                raise InputError(f"{describe(link)} stands twice.")
        if not 1 <= len(self.links) <= MAX_LINKS:
            raise InputError(f"it has {len(self.links):,} links; 1 to {MAX_LINKS:,} are supported.")
        self.joints_from: dict[str, list[Element]] = {name: [] for name in self.links}
        self._joint_to: dict[str, Element] = {}
        for joint in robot.findall("joint"):
            parent, child = link_name(joint, "parent"), link_name(joint, "child")
            for name in (parent, child):
                if name not in self.links:
                    raise InputError(f'{describe(joint)} names the link "{name}", which does not exist.')
            if self._joint_to.setdefault(child, joint) is not joint:
                raise InputError(f'the link "{child}" has two parents; closed chains are not supported.')
            self.joints_from[parent].append(joint)
        roots = [name for name in self.links if name not in self._joint_to]
        if len(roots) > 1:
            raise InputError(f"a robot has one root link, but this has {len(roots)}: {', '.join(roots[:8])}.")
        self._outwards = roots
        for name in self._outwards:
            self._outwards += [link_name(joint, "child") for joint in self.joints_from[name]]
        if looped := self.links.keys() - set(self._outwards):
            raise InputError(f'the link "{min(looped)}" is in a loop; closed chains are not supported.')
        self.root = self._outwards[0]

    def path_to(self, link: str) -> set[Element]:
        if link not in self.links:
            raise InputError(f'there is no link "{link}". {suggestion(link, self.links)}')
        path: set[Element] = set()
        while link != self.root:
            path.add(self._joint_to[link])
            link = link_name(self._joint_to[link], "parent")
        return path

    def default_hand(self) -> str:
        """Where the chain ends, or forks into fingers. A head, a wheel or a piston is no such fork."""
        depths = self._depths()
        link = self._end(self.root, depths)
        arms = [child for child in self._children(link) if depths[child][0] > LONGEST_FINGER]
        if arms and sum(joint.get("type") != "fixed" for joint in self.path_to(link)) <= LONGEST_FINGER:
            hands = " or ".join(f'"{self._end(arm, depths)}"' for arm in arms[:8])
            raise InputError(
                f'it forks into limbs at "{link}". Name one\'s last link as [robot] hand, such as {hands}.'
            )
        return link

    def _children(self, link: str) -> list[str]:
        return [link_name(joint, "child") for joint in self.joints_from[link]]

    def _depths(self) -> dict[str, tuple[int, bool]]:
        """From each link's own joint outwards: the longest run of free joints, and whether any moves."""
        depths: dict[str, tuple[int, bool]] = {}
        for link in reversed(self._outwards[1:]):
            joint = self._joint_to[link]
            moves = joint.get("type") != "fixed"
            depth, moving = max((depths[child] for child in self._children(link)), default=(0, False))
            depths[link] = depth + (moves and joint.find("mimic") is None), moves or moving
        return depths

    def _end(self, link: str, depths: dict[str, tuple[int, bool]]) -> str:
        while children := self._children(link):
            moving = [child for child in children if depths[child][1]]
            longest, *others = sorted(moving or children, key=depths.__getitem__, reverse=True)
            if others and depths[longest][0] < max(SHORTEST_ARM, 2 * depths[others[0]][0] + 1):
                break
            link = longest
        return link


def _parsed(text: str) -> Element:
    """Without namespaces, as ROS reads it: makers' files use prefixes that they never declare."""
    parser, builder = expat.ParserCreate(), TreeBuilder()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        line = error.lineno + text[: len(text) - len(text.lstrip())].count("\n")
        raise InputError(
            f"not valid XML, or not UTF-8: {expat.ErrorString(error.code)} in line {line}."
        ) from None
    robot = builder.close()
    if robot.tag != "robot":
        raise InputError(f"it begins with <{robot.tag}>, and a URDF with <robot>. Convert it to URDF.")
    parts = (inner for part in robot for inner in (part.iter() if part.tag in ("link", "joint") else [part]))
    if any(part.tag.startswith("xacro:") for part in parts):
        raise InputError("it holds xacro macros. Expand it with xacro first.")
    return robot


def describe(element: Element) -> str:
    return f'{element.tag} "{element.get("name", "")}"'


def link_name(joint: Element, role: str) -> str:
    end = joint.find(role)
    return "" if end is None else end.get("link", "")
