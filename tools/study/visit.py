"""One participant's visit: each step in turn, and how one is taken back."""

import shutil
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any

from nudgelab.bridge import InputError, Rig, RunError
from nudgelab.bridge.in_process import passing_rig
from nudgelab.tools.study import questionnaires
from nudgelab.tools.study.activities import Activities
from nudgelab.tools.study.design import Step, blocks_of, steps_of
from nudgelab.tools.study.desk import Desk
from nudgelab.tools.study.stage import PERSON, RIG, Stage, one_of
from nudgelab.tools.study.store import Entry, Journal
from nudgelab.tools.study.words import WORDS


class Visit:
    def __init__(
        self,
        activities: Activities,
        journal: Journal,
        desk: Desk,
        mark: Callable[[Entry], None] = lambda _: None,
    ) -> None:
        self.study, self.journal, self._desk, self._mark = activities.study, journal, desk, mark
        self.activities, self.steps = activities, steps_of(self.study, journal.enrolment["slot"])
        self.rig: Rig | None = None
        self.void("The runner ended during it.")

    @property
    def step(self) -> Step | None:
        """The one that is under way or next."""
        position = self.journal.position
        return (
            self.steps[position]
            if position < len(self.steps) and self.journal.status == "under way"
            else None
        )

    def record(self, entry: str, **details: Any) -> None:
        self._mark({"participant": self.journal.name, **self.journal.add(entry, **details)})

    def perform(self, attend: Callable[[], None] = lambda: None) -> None:
        """The next step; after the last, the visit is complete."""
        if (step := self.step) is None:
            self.end("complete")
            return
        count = self.study.practice if step.practice else self.study.trials
        label = {"block": step.block, "trial": step.trial, "trials": count, "practice": step.practice}
        stage = Stage(
            self.study,
            self.journal,
            self._desk,
            self.journal.position,
            step,
            label,
            attend,
            self.record,
            self.rig,
        )
        try:
            {
                "consent": self._consent,
                "instructions": self._instruct,
                "questionnaire": self._question,
                "trial": self._trial,
            }[step.kind](stage)
        except BaseException:
            stage.acknowledge(RunError("The study was interrupted before it could take that."))
            raise
        stage.acknowledge()

    def void(self, reason: str) -> None:
        """The trial that has begun and not ended, if any. What was answered in it stays in the journal."""
        last = next((each for each in reversed(self.journal.entries) if each["entry"] != "answer"), None)
        if last and last["entry"] == "began":
            self._void(last["step"], reason, interrupted=True)

    def redo(self, reason: str) -> None:
        """The trial that was just interrupted, or else the last trial or questionnaire, with its learner."""
        self.void("The operator paused.")
        if (last := self.journal.entries[-1]).get("interrupted"):
            self.record("redone", step=last["step"], **asdict(self.steps[last["step"]]), reason=reason)
            return
        done = sorted(self.journal.outcomes)
        if not (earlier := [index for index in done if self.steps[index].kind in ("trial", "questionnaire")]):
            raise InputError("There is nothing to redo yet.")
        block, present = self.steps[earlier[-1]].block, self.step and self.step.block
        self._void(earlier[-1], reason)
        # They may have been told to do something else by now, such as to take another weight.
        for index in done * (present != block):
            if self.steps[index].kind == "instructions" and self.steps[index].block >= max(block, 1):
                self._void(index, reason)

    def skip(self, reason: str) -> None:
        if (step := self.step) is None or step.kind == "consent":
            raise InputError("This step cannot be skipped.")
        self.void(reason)
        self.record("skipped", step=self.journal.position, **asdict(step), reason=reason)

    def end(self, status: str, reason: str = "") -> None:
        self.void(reason)
        if self.journal.status == "under way":
            self.record("ended", status=status, reason=reason)

    def _void(self, index: int, reason: str, **details: Any) -> None:
        measures = self.journal.outcomes.get(index, {}).get("measures", {})
        self.record(
            "voided", step=index, **asdict(self.steps[index]), reason=reason, measures=measures, **details
        )

    def _consent(self, stage: Stage) -> None:
        stage.show("consent", title=self.study.title, text=self.study.consent)
        if stage.answer(one_of("agree", "decline"), lambda: "agree") == "agree":
            stage.finish()
        else:
            self.end("declined")

    def _instruct(self, stage: Stage) -> None:
        stage.show("instructions", text=stage.step.text)
        stage.answer(one_of("next"), lambda: "next")
        stage.finish()

    def _question(self, stage: Stage) -> None:
        (questionnaire,) = (each for each in self.study.questionnaires if each.name == stage.step.text)
        blocks, part = (
            blocks_of(self.study, self.journal.enrolment["slot"]),
            (WORDS | self.study.words)["part"],
        )
        form = questionnaires.form_of(
            questionnaire, [f"{part} {number + 1}" for number in range(len(blocks))]
        )
        stage.show("form", **form)
        responses = stage.answer(
            lambda value: questionnaires.check_responses(form, value),
            lambda: questionnaires.simulated_responses(
                questionnaire, form, stage.random(PERSON, stage.index)
            ),
        )
        if questionnaires.qualifies(questionnaire, responses):
            stage.finish(responses=responses, blocks=blocks if questionnaire.kind == "ranking" else [])
        else:
            self.end("excluded", f'A wrong answer in "{questionnaire.name}".')

    def _trial(self, stage: Stage) -> None:
        activities, journal, step = self.activities, self.journal, stage.step
        learner = activities.learner_of(step)
        stage.history = [
            entry
            for index, entry in sorted(journal.outcomes.items())
            if entry["entry"] == "done"
            and entry["kind"] == "trial"
            and index < stage.index
            and activities.learner_of(self.steps[index]) == learner
        ]
        stage.learner_path.parent.mkdir(exist_ok=True)
        stage.learner_path.unlink(missing_ok=True)
        if stage.history and (before := journal.state_path(stage.history[-1]["step"])).exists():
            shutil.copyfile(before, stage.learner_path)
        # A rehearsed trial has a rig of its own, so that it does not depend on where a run was cut off.
        passing = stage.simulated and activities.rig_settings
        seed = stage.seed(RIG, stage.index)
        with passing_rig(passing, seed) if passing else nullcontext(self.rig) as stage.any_rig:
            where = (
                {"recording": self.rig.info["out"].rpartition("/")[2], "tick": self.rig.state.tick}
                if self.rig
                else {}
            )
            self.record("began", step=stage.index, **where)
            if self.rig:
                self.rig.note("trial", step=stage.index, **asdict(step))
            activities.of(step.condition).run(stage)
            if self.study.phases.rest:
                stage.show("message", word="rest")
                stage.wait(self.study.phases.rest)
