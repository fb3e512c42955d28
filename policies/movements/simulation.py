"""A simulated teacher teaching the simulated arm, through the real tick."""

import numpy as np
from msgspec.structs import replace

from nudgelab.policies.experiment import Outcome
from nudgelab.policies.movements.learner import MOST_ROUNDS, MovementLearner
from nudgelab.policies.movements.movement import Movement
from nudgelab.policies.movements.tasks import TASKS, Seen, Task
from nudgelab.policies.movements.teachers import MODALITIES, TEACHERS, Teacher
from nudgelab.rt_core.arrays import Array, numbered
from nudgelab.rt_core.controller import Controller
from nudgelab.rt_core.envelope import Envelope
from nudgelab.rt_core.errors import InputError, RunError, suggestion
from nudgelab.rt_core.paths.table import Table
from nudgelab.rt_core.settings import Simulation
from nudgelab.rt_core.status import EXPLANATIONS, Cause, Mode

ROUNDS = 40
WITHOUT = " without "
STRIDE = 4  # ticks between the poses that are judged
LONGEST_TRY = 60.0  # s


class Player:
    """Between tries the arm is put back as it was, as the study's was, without simulating its way there."""

    def __init__(self, task: Task, start: Array, seed: int) -> None:
        self._task, self._random = task, np.random.default_rng([seed, 1])
        self._controller = controller = Controller(
            replace(task.settings, simulation=Simulation(seed=seed, start=tuple(start)))
        )
        controller.machine.advance(round(0.5 / controller.period))
        self._memory = np.asarray(controller.machine.cell)
        self._reset = {part: self._memory[part].copy() for part in ("control", "simulator")}
        self._pose = [controller.columns[f"hand_{part}"] for part in ("x", "y", "z", "qw", "qx", "qy", "qz")]

    def play(self, movement: dict[str, Array]) -> Seen:
        controller, machine, poses = self._controller, self._controller.machine, []
        for part, state in self._reset.items():
            self._memory[part] = state
        machine.advance(1)
        machine.drain()
        controller.follow(
            Table(
                "The movement",
                ["t", *numbered("q", controller.joints)],
                np.column_stack([movement["t"], movement["q"]]),
            ),
            "off",
        )
        control = machine.core.control
        for _ in range(round(LONGEST_TRY / controller.period / 200)):
            machine.advance(200)
            poses.append(machine.drain()[::STRIDE, self._pose])
            if control.mode == Mode.STOPPED:
                raise RunError(f"The simulated arm stopped. {EXPLANATIONS[Cause(control.cause)]}")
            if control.plan.clock >= control.plan.duration:
                break
        hand, turns = np.hsplit(np.vstack(poses), [3])
        return self._task.judge(hand, turns, STRIDE * controller.period, self._random)


class Experiment:
    """A method's name may end in " without MODALITY"."""

    def __init__(self, task: str = "minigolf", teacher: str = TEACHERS[0], rounds: int = ROUNDS) -> None:
        for name, known, what in ((task, TASKS, "task"), (teacher, TEACHERS, "simulated teacher")):
            if name not in known:
                raise InputError(f'There is no {what} "{name}". {suggestion(name, known)}')
        if not 1 <= rounds <= MOST_ROUNDS:
            raise InputError(f"It takes 1 to {MOST_ROUNDS:,} rounds.")
        self.task, self.teacher, self.rounds = TASKS[task], teacher, rounds

    def run(self, name: str, seed: int) -> Outcome:
        method, _, left_out = name.partition(WITHOUT)
        task, envelope, hands = self.task, Envelope(self.task.settings), np.random.default_rng([seed, 3])
        first = task.demonstration(envelope)
        learner, player = (
            MovementLearner(Movement.fit([first]), method, envelope=envelope, seed=seed),
            Player(task, first[1][0], seed),
        )
        modalities = [each for each in MODALITIES if each != left_out and self.teacher == "multimodal"]
        teacher, tries = (
            Teacher(
                modalities, lambda: task.demonstration(envelope, hands), np.random.default_rng([seed, 2])
            ),
            [],
        )
        for _ in range(self.rounds):
            tries += [player.play(learner.offered(which)) for which in ("first", "second")]
            learner.teach(teacher.answer(tries[-2:]))
        hits = np.array([each.hit for each in tries], float)
        metrics = {"hits": hits.sum(), "first_hit": float(hits.argmax() + 1 if hits.any() else len(hits))}
        return Outcome(metrics, {"hit": hits, "error": np.array([each.error for each in tries])})
