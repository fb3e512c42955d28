"""The preferences study: the participant feels one assistance after another, and rates and compares them."""

from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from msgspec import Meta

from nudgelab.bridge import InputError, RunError
from nudgelab.policies.preferences import PreferenceModel
from nudgelab.policies.preferences.model import LEVELS, RESULTS
from nudgelab.policies.preferences.people import Person
from nudgelab.rt_core.assistance.steering import measured_contexts
from nudgelab.rt_core.envelope import Envelope
from nudgelab.rt_core.settings import Settings
from nudgelab.tools.preferences import LivePreferences
from nudgelab.tools.study.activities.base import Activity, Options, required
from nudgelab.tools.study.stage import PERSON, Stage

HEEL = "heel"  # the button that is an ankle's foot switch
SIMULATED_CYCLE = {"ankle": 1.1, "elbow": 2.0}  # s


class PreferenceOptions(Options, frozen=True):
    strategy: Literal["adaptive", "ccpl", "independent", "pooled"] = "adaptive"
    context: dict[str, float] = {}
    rule: Literal["expected", "line"] = "expected"
    cycles: Annotated[int, Meta(ge=1, le=100)] = 3


class Preferences(Activity):
    OPTIONS = PreferenceOptions
    UNITS: ClassVar = {"rating": "0 unacceptable to 2 good"}

    def __init__(self, options: PreferenceOptions, rig: Settings | None) -> None:
        rig = required(rig)
        if not (rig.assistance and rig.assistance.worn):
            raise InputError('this activity needs a rig whose [assistance] drive is "elbow" or "ankle".')
        self.options, self._assistance = options, rig.assistance
        envelope = Envelope(rig)
        self._start = rig.simulation.start or envelope.home
        if (
            rig.assistance.drive == "ankle"
            and rig.robot.linked
            and all(each.name != HEEL for each in rig.buttons)
        ):
            raise InputError(f'an ankle needs its foot switch in the rig file, as a button named "{HEEL}".')
        model = PreferenceModel(rig.assistance.actions, rig.assistance.contexts, options.strategy)
        measured = measured_contexts(envelope.arm.joints)
        model.space.scaled(
            options.context, [name for name in rig.assistance.contexts if name not in measured]
        )
        model.best({name: ends[0] for name, ends in rig.assistance.contexts.items()})

    def learner(self, block: int) -> object:
        """Sharing between contexts is the point."""
        return self.options.strategy

    def run(self, stage: Stage) -> None:
        rig, options = stage.rig, self.options
        before = [entry["delivered"] for entry in stage.history if entry["block"] == stage.step.block][-1:]
        stage.show("message", word="ready")
        if rig.info["driver"] == "simulated":  # a simulated wearer swings from where they are
            rig.simulation.wear()
            rig.move_to(self._start)
            stage.settle()
        stage.get_ready()
        with LivePreferences(
            rig, save=stage.learner_path, previous=before[0] if before else None, strategy=options.strategy
        ) as live:
            rig.assistance.set_context(**options.context)
            stage.look()
            stage.desk.beliefs = {
                f"trying {name}": value for name, value in live.trial(rule=options.rule).items()
            }
            stage.show("act", word="feel", view="side")
            self._deliver(stage, live)
            felt = stage.state.assistance["felt_action"] | stage.state.assistance["felt_context"]
            stage.show("rate", compares=bool(before))
            answer = stage.answer(
                lambda value: _check(value, bool(before)),
                lambda: self._simulate(stage, live.model, [felt, *before]),
            )
            delivered = live.answer(answer.get("comparison"), answer["rating"])
            best = live.model.best({name: delivered[name] for name in self._assistance.contexts})
        stage.desk.beliefs = {f"best {name}": best[name] for name in best.spread} | {
            "expected regret": best.regret
        }
        measures = {"rating": list(LEVELS).index(answer["rating"])} | {
            f"best_{name}": best[name] for name in best.spread
        }
        stage.finish(measures, units=self.UNITS, delivered=delivered, comparison=answer.get("comparison"))

    def _deliver(self, stage: Stage, live: LivePreferences) -> None:
        rig, assistance, end = stage.rig, self._assistance, stage.now + stage.study.phases.limit
        cycle, strikes, simulated = SIMULATED_CYCLE[assistance.drive], None, rig.info["driver"] == "simulated"
        if simulated and assistance.motion:
            swing = np.eye(rig.info["joints"])[assistance.joint - 1] * np.diff(assistance.motion)
            rig.simulation.wear(swing, 1 / cycle)
        while not live.has_felt(self.options.cycles, stage.state):
            stage.look()
            if stage.now > end:
                raise RunError(
                    "The participant has not had the assistance for whole cycles within the trial's limit."
                )
            count = stage.now // cycle if simulated else stage.state.devices.get("presses", {}).get(HEEL)
            if assistance.drive == "ankle" and strikes not in (None, count):
                rig.assistance.heel_strike()
            strikes = count
        if simulated:
            rig.simulation.wear()

    def _simulate(
        self, stage: Stage, model: PreferenceModel, points: list[dict[str, float]]
    ) -> dict[str, str]:
        space = model.space
        scaled = np.array([space.scaled(point, space.names) for point in points])
        context = np.append(scaled[0, space.actions :], 0.5)[None, :1]
        # Seeded alike in every trial, so that it is one person; only their noise differs.
        person = Person(
            np.vstack([scaled[:, : space.actions], space.candidates]), context, 1.0, stage.random(PERSON)
        )
        person.random = stage.random(PERSON, stage.index)
        return {"rating": list(LEVELS)[person.rate(0, 0)]} | (
            {"comparison": person.compare(0, 0, 1)} if len(points) > 1 else {}
        )


def _check(value: Any, compares: bool) -> None:
    if not (
        isinstance(value, dict)
        and value.get("rating") in tuple(LEVELS)
        and value.get("comparison") in (tuple(RESULTS) if compares else (None,))
    ):
        raise InputError("Every question needs one of its answers.")
