"""A maze as rows of text, and what can be seen of it from a cell."""

import math
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import numpy as np

from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.files import read_text

WALL, FLOOR, WATER, START, CHARACTER, UNSEEN = "#.~SG?"
HEADINGS = ("up", "right", "down", "left")
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))
DEPTH, SIDE = 4, 2  # of the first-person view: rows ahead, and cells to each side
LARGEST, MOST_BYTES = 41, 1_000_000
SHORTCUTS, POOLS = 0.08, 0.2  # for each room

Cell = tuple[int, int]


def _ray(ahead: int, right: int, rounding: float) -> list[Cell]:
    """The cells between the agent's and that one."""
    steps = max(ahead, abs(right))
    return [
        (int(ahead * step / steps + rounding), int(right * step / steps + math.copysign(rounding, right)))
        for step in range(1, steps)
    ]


_RAYS = {
    (ahead, right): [_ray(ahead, right, rounding) for rounding in (0.0, 0.5)]  # to its near edge, and middle
    for ahead in range(DEPTH + 1)
    for right in range(-SIDE, SIDE + 1)
}


def beside(cell: Cell, heading: int) -> Cell:
    return cell[0] + MOVES[heading][0], cell[1] + MOVES[heading][1]


def distances(cells: Mapping[Cell, str], goal: Cell) -> dict[Cell, int]:
    """In steps, from wherever there is a dry way. What is unseen counts as floor."""
    found, waiting = {goal: 0}, deque([goal])
    while waiting:
        here = waiting.popleft()
        for cell in (beside(here, heading) for heading in range(4)):
            if cell not in found and cells.get(cell, WALL) not in (WALL, WATER):
                found[cell] = found[here] + 1
                waiting.append(cell)
    return found


class Maze:
    """A "?" is floor that the teacher's overview hides. Without any, it hides the middle."""

    def __init__(self, text: str, name: str = "The maze") -> None:
        lines = text.upper().replace("\t", " ").splitlines()
        drawn = [number for number, line in enumerate(lines) if set(line) <= set("#.~SG? ") and line.strip()]
        if not drawn:
            raise InputError(
                f"{name} has no rows of # (wall), . (floor), ~ (water), S (start) and G (character)."
            )
        # A title may stand above it, unless it looks like a row with a slip in it.
        titles = {number for number in range(drawn[0]) if len(set(lines[number]) - set("#.~SG? ")) > 1}
        for number in (number for number in range(len(lines)) if number not in titles):
            if strange := set(lines[number]) - set("#.~SG? "):
                raise InputError(f'{name}, line {number + 1}: "{min(strange)}" is none of # . ~ S G ?')
        indent = min(len(lines[number]) - len(lines[number].lstrip()) for number in drawn)
        rows = [lines[number][indent:].rstrip().replace(" ", FLOOR) for number in drawn]
        self.height, self.width = len(rows), max(map(len, rows))
        if max(self.height, self.width) > LARGEST:
            raise InputError(f"{name} is {self.width} by {self.height}; the limit is {LARGEST} by {LARGEST}.")
        self.text = "\n".join(row.ljust(self.width, WALL) for row in rows)
        marks = {(r, c): mark for r, row in enumerate(self.text.split()) for c, mark in enumerate(row)}
        ends = [[cell for cell, mark in marks.items() if mark == end] for end in (START, CHARACTER)]
        if list(map(len, ends)) != [1, 1]:
            raise InputError(f"{name} needs one S and one G; it has {len(ends[0])} and {len(ends[1])}.")
        (self.start,), (self.goal,) = ends
        self.cells = {cell: FLOOR if mark in (START, UNSEEN) else mark for cell, mark in marks.items()}
        self.hidden = {cell for cell, mark in marks.items() if mark == UNSEEN} or {
            (r, c)
            for r, c in marks
            if abs(r + 0.5 - self.height / 2) < self.height / 4
            and abs(c + 0.5 - self.width / 2) < self.width / 4
        } - {self.goal}
        self._sights: dict[tuple[Cell, int], dict[Cell, Cell]] = {}
        if self.start not in distances(self.cells, self.goal):
            raise InputError(f"{name} has no path from S to G: walls or water cut it off.")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls(read_text(Path(path), MOST_BYTES), Path(path).name)

    @classmethod
    def generate(cls, seed: int = 0, size: int = 11, *, hazards: bool = False) -> Self:
        """Corridors with a few loops, from corner to corner. Water takes the place of some inner walls."""
        if not (5 <= size <= LARGEST and size % 2 and seed >= 0):
            raise InputError(f"A maze's size is odd, from 5 to {LARGEST}, and its seed is not negative.")
        random, grid, trail = np.random.default_rng(seed), np.full((size, size), WALL), [(size - 2, 1)]
        grid[trail[0]] = START
        while trail:
            (r, c), inside = trail[-1], range(1, size - 1)
            ways = [
                (a, b)
                for a, b in MOVES
                if r + 2 * a in inside and c + 2 * b in inside and grid[r + 2 * a, c + 2 * b] == WALL
            ]
            if ways:
                a, b = ways[random.integers(len(ways))]
                grid[r + a, c + b] = grid[r + 2 * a, c + 2 * b] = FLOOR
                trail.append((r + 2 * a, c + 2 * b))
            else:
                trail.pop()
        walls = random.permutation(
            [(r, c) for r in inside for c in inside if (r + c) % 2 and grid[r, c] == WALL]
        )
        shortcuts, pools = (round(share * (size // 2) ** 2) for share in (SHORTCUTS, POOLS))
        grid[tuple(walls[:shortcuts].T)] = FLOOR
        grid[tuple(walls[shortcuts:][: pools * hazards].T)], grid[1, -2] = WATER, CHARACTER
        return cls("\n".join(map("".join, grid)))

    def at(self, cell: Cell) -> str:
        return self.cells.get(cell, WALL)

    def in_sight(self, cell: Cell, heading: int) -> Mapping[Cell, Cell]:
        """For each (steps ahead, steps to the right) that no wall hides, its cell."""
        if (cell, heading) not in self._sights:
            self._sights[cell, heading] = self._look(cell, heading)
        return self._sights[cell, heading]

    def _look(self, cell: Cell, heading: int) -> dict[Cell, Cell]:
        down, across = MOVES[heading]

        def at(ahead: int, right: int) -> Cell:
            return cell[0] + ahead * down + right * across, cell[1] + ahead * across - right * down

        return {
            offset: at(*offset)
            for offset, rays in _RAYS.items()
            if any(all(self.at(at(*passed)) != WALL for passed in ray) for ray in rays)
        }

    def overview(self) -> dict[Cell, str]:
        return self.cells | dict.fromkeys(self.hidden, UNSEEN)
