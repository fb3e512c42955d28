"""The movements study: each round the participant watches two movements, and gives feedback."""

from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np

from nudgelab.bridge import InputError, State
from nudgelab.policies.movements import Feedback, Movement, MovementLearner
from nudgelab.policies.movements.tasks import TASKS, Seen
from nudgelab.policies.movements.teachers import MODALITIES, Teacher
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.envelope import Envelope
from nudgelab.rt_core.settings import Settings
from nudgelab.tools.movements.figures import band
from nudgelab.tools.movements.live import Guiding, LiveMovements
from nudgelab.tools.study.activities.base import Activity, Options, hand_line, required
from nudgelab.tools.study.stage import OWN, PERSON, Stage, one_of

BOTH = ("first", "second")
JUDGED_EVERY = 0.01  # s
MARKS = ("preference", "guidance", "correction", "save", "load", "exploration", "speed")


class MovementOptions(Options, frozen=True):
    method: Literal["informed", "paper"] = "informed"
    feedback: Literal["multimodal", "preference"] = "multimodal"
    task: Literal["minigolf", "hoops", "coaster"] = "minigolf"
    movement: str | None = None


class Movements(Activity):
    """On a simulated arm the task judges the hits. On a real one, the operator does."""

    OPTIONS = MovementOptions
    UNITS: ClassVar = {"hits": "of two", "modalities": "used"}

    def __init__(self, options: MovementOptions, rig: Settings | None) -> None:
        self.options, self._task, self._envelope = options, TASKS[options.task], Envelope(required(rig))
        self._first = (
            Movement.load(options.movement)
            if options.movement
            else Movement.fit([self._task.demonstration(self._envelope)])
        )
        self._props = [] if options.movement else self._task.props()
        self._all = options.feedback == "multimodal"
        MovementLearner(self._first, options.method, envelope=self._envelope).preview(Feedback("first"))

    def run(self, stage: Stage) -> None:
        seed = stage.seed(OWN, stage.step.block)
        live = LiveMovements(stage.rig, self._first, self.options.method, save=stage.learner_path, seed=seed)
        learner, judged = live.learner, stage.rig.info["driver"] == "simulated" and not self.options.movement
        stage.desk.paths = {
            which: hand_line(self._envelope.arm, learner.offered(which)["q"]) for which in BOTH
        }
        stage.desk.beliefs = {
            "round": learner.round + 1,
            "exploration": learner.exploration,
            "speed": learner.speed,
        }
        stage.desk.marks = {} if judged else {f"{which} hit": False for which in BOTH}
        seen = [self._play(stage, live, which) for which in BOTH]
        feedback = self._simulate(stage, seen) if stage.simulated else self._ask(stage, live)
        changed = [
            feedback.exploration not in (None, learner.exploration),
            feedback.speed not in (None, learner.speed),
        ]
        marked = [side != "neither" for side in (feedback.guidance, feedback.correction)]
        used = 1 + sum(
            [
                *changed,
                *marked,
                feedback.load or feedback.save != "neither",
                feedback.demonstration is not None,
            ]
        )
        live.teach(feedback)
        hits = [each.hit for each in seen] if judged else list(stage.desk.marks.values())
        stage.finish(
            {"hits": sum(hits), "modalities": used},
            units=self.UNITS,
            feedback=feedback.given(),
            seen=[[bool(each.hit), float(each.error), float(each.pace)] for each in seen],
        )

    def _play(self, stage: Stage, live: LiveMovements, which: str) -> Seen:
        """The arm waits at the start, so that the ball can be put back."""
        stage.show("act", word="watch", heading=which, view="slant", still=True, props=self._props)
        stage.rig.move_to(live.learner.offered(which)["q"][0])
        stage.settle()
        stage.wait(stage.study.phases.ready)
        live.begin(which)
        states: list[State] = []
        stage.settle(states.append)
        poses = np.array([[each.t, *each.hand, *each.hand_orientation] for each in [*states, stage.state]])
        even = np.transpose(
            [
                np.interp(np.arange(poses[0, 0], poses[-1, 0], JUDGED_EVERY), poses[:, 0], each)
                for each in poses.T[1:]
            ]
        )
        seen = self._task.judge(
            even[:, :3], even[:, 3:], JUDGED_EVERY, stage.random(OWN, stage.index, BOTH.index(which))
        )
        if seen.ball is not None and stage.rig.info["driver"] == "simulated" and self._props:
            ball = self._props[-1]
            stage.update(rolled=[ball.centre, [*seen.ball.tolist(), ball.centre[2]]])
            stage.wait(stage.study.phases.reveal / 2)
        return seen

    def _ask(self, stage: Stage, live: LiveMovements) -> Feedback:
        learner, shown, word, asking = live.learner, None, None, False
        while True:
            if not asking:
                levels = {
                    "exploration": learner.exploration,
                    "speed": learner.speed,
                    "fallback": learner.has_fallback,
                }
                stage.show(
                    "teach",
                    all=self._all,
                    word=word,
                    preview=self._preview(learner, Feedback(demonstration=shown)),
                    **levels,
                )
            answer, asking = stage.answer(self._check, lambda: None), False
            feedback = replace(self._feedback(answer), demonstration=shown)
            if answer["action"] == "send":
                return feedback
            if answer["action"] == "preview":
                stage.update(preview=self._preview(learner, feedback))
                asking = True
            elif answer["action"] in BOTH:
                self._play(stage, live, answer["action"])
            else:
                shown = self._demonstration(stage, learner)
                word = "not_taken" if shown is None else "demonstrated"

    def _feedback(self, answer: Any) -> Feedback:
        marks = answer.get("marks", {})
        if not isinstance(marks, dict) or marks.keys() - MARKS[: None if self._all else 1]:
            raise InputError("That feedback is not offered here.")
        return Feedback(**marks)

    def _check(self, answer: Any) -> None:
        one_of("send", *BOTH, *("preview", "demonstrate") * self._all)(
            answer.get("action") if isinstance(answer, dict) else None
        )
        self._feedback(answer)

    def _preview(self, learner: MovementLearner, feedback: Feedback) -> dict[str, Any] | None:
        if not self._all:
            return None
        return {
            name: np.round(band(movement, learner.arm), 4).tolist()
            for name, movement in vars(learner.preview(feedback)).items()
        }

    def _demonstration(self, stage: Stage, learner: MovementLearner) -> tuple[Array, Array] | None:
        stage.show("act", word="watch", view="slant", still=True, props=self._props)
        stage.rig.move_to(learner.offered("mean")["q"][0])
        stage.settle()
        guiding, end = Guiding(stage.rig), stage.now + stage.study.phases.limit
        stage.show("act", word="guide", button="done", view="top", props=self._props)
        while not stage.look(one_of("done")) and stage.now < end:
            guiding.look()
        try:
            learner.preview(Feedback(demonstration=(shown := guiding.end())))
        except InputError as refusal:
            stage.desk.notice = str(refusal)
            return None
        return shown

    def _simulate(self, stage: Stage, seen: list[Seen]) -> Feedback:
        """The teacher lives through the earlier rounds again, and so remembers them."""
        hands = stage.random(PERSON, stage.index)
        teacher = Teacher(
            MODALITIES * self._all,
            lambda: self._task.demonstration(self._envelope, hands),
            stage.random(PERSON),
        )
        for entry in stage.history:
            teacher.answer(
                [Seen(hit, error, pace, np.zeros(2) if pace else None) for hit, error, pace in entry["seen"]]
            )
        return teacher.answer(seen)
