"""A simulated teacher teaching the simulated arm, through the real tick."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nudgelab.policies import experiment
from nudgelab.policies.checks import known_name
from nudgelab.policies.experiment import Outcome
from nudgelab.policies.movements.learner import METHODS, MOST_ROUNDS, MovementLearner
from nudgelab.policies.movements.movement import Movement
from nudgelab.policies.movements.tasks import TASKS, Seen, Task
from nudgelab.policies.movements.teachers import MODALITIES, TEACHERS, Teacher
from nudgelab.policies.simulated_arm import joint_table, run_for, settled_arm
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.envelope import Envelope
from nudgelab.rt_core.errors import InputError

ROUNDS = 40
WITHOUT = " without "
STRIDE = 4  # ticks between the poses that are judged
LOOK, LONGEST_TRY = 0.2, 60.0  # s


class Player:
    """Between tries the arm is put back as it was, as the study's was, without simulating its way there."""

    def __init__(self, task: Task, start: Array, seed: int) -> None:
        self._task, self._random = task, np.random.default_rng([seed, 1])
        self._controller = controller = settled_arm(task.settings, tuple(start), seed)
        self._memory = np.asarray(controller.machine.cell)
        self._reset = {part: self._memory[part].copy() for part in ("control", "simulator")}
        self._pose = [controller.columns[f"hand_{part}"] for part in ("x", "y", "z", "qw", "qx", "qy", "qz")]

    def play(self, movement: dict[str, Array]) -> Seen:
        controller, machine, poses = self._controller, self._controller.machine, []
        for part, state in self._reset.items():
            self._memory[part] = state
        machine.advance(1)
        machine.drain()
        controller.follow(joint_table(movement), "off")
        control = machine.core.control
        for _ in range(round(LONGEST_TRY / LOOK)):
            run_for(controller, LOOK)
            poses.append(machine.drain()[::STRIDE, self._pose])
            if control.plan.clock >= control.plan.duration:
                break
        hand, turns = np.hsplit(np.vstack(poses), [3])
        return self._task.judge(hand, turns, STRIDE * controller.period, self._random)


class Experiment(experiment.Experiment):
    """With `leave_out`, the first method is also run as "METHOD without MODALITY"."""

    NAME, METHODS = "movements", tuple(METHODS)

    def __init__(
        self,
        task: str = "minigolf",
        teacher: str = TEACHERS[0],
        rounds: int = ROUNDS,
        *,
        leave_out: bool = False,
    ) -> None:
        self.task_name = known_name(task.lower(), TASKS, "task")
        self.teacher = known_name(teacher.lower(), TEACHERS, "simulated teacher")
        if not 1 <= rounds <= MOST_ROUNDS:
            raise InputError(f"It takes 1 to {MOST_ROUNDS:,} rounds.")
        if leave_out and self.teacher != "multimodal":
            raise InputError("Only the multimodal teacher has modalities to leave out.")
        self.task, self.rounds, self._left_out = TASKS[self.task_name], rounds, MODALITIES * leave_out

    @property
    def settings(self) -> dict[str, Any]:
        return {"task": self.task_name, "teacher": self.teacher, "rounds": self.rounds}

    def chosen(self, methods: Sequence[str]) -> list[str]:
        names = super().chosen(methods)
        return names + [names[0] + WITHOUT + modality for modality in self._left_out]

    def run(self, method: str, seed: int) -> Outcome:
        method, _, left_out = method.partition(WITHOUT)
        task, envelope, hands = self.task, Envelope(self.task.settings), np.random.default_rng([seed, 3])
        first = task.demonstration(envelope)
        learner = MovementLearner(Movement.fit([first]), method, envelope=envelope, seed=seed)
        modalities = [each for each in MODALITIES if each != left_out and self.teacher == "multimodal"]
        teacher = Teacher(
            modalities, lambda: task.demonstration(envelope, hands), np.random.default_rng([seed, 2])
        )
        player, tries = Player(task, first[1][0], seed), []
        for _ in range(self.rounds):
            tries += [player.play(learner.offered(which)) for which in ("first", "second")]
            learner.teach(teacher.answer(tries[-2:]))
        hits = np.array([each.hit for each in tries], float)
        metrics = {"hits": hits.sum(), "first_hit": float(hits.argmax() + 1 if hits.any() else len(hits))}
        return Outcome(metrics, {"hit": hits, "error": np.array([each.error for each in tries])})
