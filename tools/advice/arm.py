"""The arm's hand as the agent: it moves from cell to cell, and a nudge is advice."""

import numpy as np

from nudgelab.bridge import InputError, Rig
from nudgelab.policies.advice import Lesson, MazeEnv
from nudgelab.policies.advice.agents import Move
from nudgelab.policies.advice.lesson import STEP_TIME
from nudgelab.policies.advice.maze import MOVES, WALL, Cell, beside
from nudgelab.policies.networks.export import linear_policy
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.envelope import Envelope
from nudgelab.rt_core.paths.inverse import solve_path

LOOK_PERIOD = 0.02  # s
NUDGE, LET_GO = 5.0, 2.5  # N
CONFIRMATION = 0.3  # s
RETURN_SPEED = 0.1  # m/s


class ArmInMaze:
    """The maze lies flat around the hand, as someone who faces the robot sees it: up is -x, and right is +y.

    With `confirm`, signal 1 is high for a moment whenever advice is taken.
    """

    def __init__(self, rig: Rig, lesson: Lesson, cell_size: float = 0.025, *, confirm: bool = True) -> None:
        if not (rig.info["joints"] and isinstance(env := lesson.env.unwrapped, MazeEnv)):
            raise InputError("This needs a rig with a robot, and a lesson in a MazeEnv.")
        if not 0.005 <= cell_size <= 0.1:
            raise InputError("A cell is 0.005 to 0.1 m wide.")
        self._rig = rig
        self._lesson = lesson
        self._env = env
        self._cell_size = cell_size
        self._confirms = confirm
        state = rig.state
        self._centre = state.hand_ref
        self._turn = state.hand_orientation
        self._nudged = False
        self._dark_at = np.inf
        self._require_reachable(state.q_ref)
        if confirm:
            rig.set_policy(linear_policy(np.full((1, 1), 2.0), -1.0), [0.0])
        self._go(env.cell)

    def position(self, cell: Cell) -> Array:
        middle = (self._env.maze.height - 1) / 2, (self._env.maze.width - 1) / 2
        return np.asarray(self._centre + self._cell_size * np.append(np.subtract(cell, middle), 0))

    @property
    def now(self) -> float:
        """The lesson's clock, for advice that comes another way."""
        return self._rig.state.t

    def step(self) -> Move | None:
        """One step of the lesson, and the hand's move. Raises `StoppedError` if the arm stops."""
        (state := self._rig.state).raise_if_stopped()
        env, now = self._env, state.t
        before, move = env.cell, self._lesson.step(now)
        if self._confirms and self._lesson.took_advice:
            self._rig.set_hidden([1.0])
            self._dark_at = now + CONFIRMATION
        if move and env.maze.at(reached := beside(before, move.action)) != WALL:
            self._go(reached)
            before = reached
        if env.cell != before:
            self._go(env.cell, heeding=False)
        while self._rig.state.t < now + STEP_TIME:
            self._look()
        return move

    def _go(self, cell: Cell, *, heeding: bool = True) -> None:
        ends = np.array([self._rig.state.hand_ref, self.position(cell)])
        distance, phase = float(np.linalg.norm(ends[1] - ends[0])), np.linspace(0, 1, 11)
        seconds = 0.8 * STEP_TIME * max(self._cell_size / 0.025, 1) ** 0.5
        seconds += distance / RETURN_SPEED * (distance > 1.5 * self._cell_size)
        poses = np.hstack(
            [ends[0] + np.outer(phase**2 * (3 - 2 * phase), ends[1] - ends[0]), [self._turn] * 11]
        )
        table = dict(zip(("x", "y", "z", "qw", "qx", "qy", "qz"), poses.T, strict=True))
        self._rig.follow({"t": seconds * phase, **table}, deformation="off")
        while self._look(heeding=heeding):
            pass

    def _look(self, *, heeding: bool = True) -> bool:
        """One push is one piece of advice, however long. Returns whether the hand is still on its way."""
        state = self._rig.sleep(LOOK_PERIOD)
        state.raise_if_stopped()
        along = np.array(MOVES) @ state.force[:2]
        if state.contact and along.max() > NUDGE and not self._nudged:
            if heeding:  # and not on the way back to the start
                self._lesson.advise(int(along.argmax()), state.t)
            self._nudged = True
        self._nudged = self._nudged and along.max() > LET_GO
        if state.t >= self._dark_at:
            self._rig.set_hidden([0.0])
            self._dark_at = np.inf
        return state.busy

    def _require_reachable(self, q: Array) -> None:
        envelope, maze = Envelope(*self._rig.setup()), self._env.maze
        for cell in (cell for cell, mark in maze.cells.items() if mark != WALL):
            way = np.linspace(self._centre, self.position(cell), 20)
            poses = np.hstack([way, [self._turn] * len(way)])
            if envelope.outside_workspace(way) or len(solve_path(envelope, poses, q, oriented=True)) < len(
                way
            ):
                raise InputError(
                    f"The hand cannot reach row {cell[0] + 1}, column {cell[1] + 1} of the maze. "
                    "Use smaller cells, or start from another pose."
                )
