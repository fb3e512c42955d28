"""A study's activity, set up for each of its conditions."""

from pathlib import Path

from nudgelab.bridge.rig_file import load_rig
from nudgelab.bridge.toml_file import convert_section
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.plugins import load_object
from nudgelab.tools.study.activities.base import Activity
from nudgelab.tools.study.design import Step
from nudgelab.tools.study.file import Condition, Study

_KINDS = {
    "limit": "search:Search",
    "limit-online": "click:Click",
    "corrections": "corrections:Corrections",
    "preferences": "preferences:Preferences",
    "movements": "movements:Movements",
    "advice": "advice:Advice",
}


class Activities:
    def __init__(self, study: Study) -> None:
        self.study, self.rig_settings = study, load_rig(Path(study.rig)) if study.rig else None
        kind: type[Activity] = load_object(f"{__package__}.{_KINDS[study.activity]}")
        names = {each.name for each in study.factors} | {each.name for each in study.questionnaires}
        if taken := names & kind.UNITS.keys():
            raise InputError(
                f'"{min(taken)}" is one of the measures, so a factor or questionnaire cannot be.'
            )
        self._each = {}
        for condition in study.crossed():
            try:
                options = convert_section(
                    study.settings_in(condition, kind.OPTIONS.__struct_fields__), kind.OPTIONS, "[settings]"
                )
                self._each[frozenset(condition.items())] = kind(options, self.rig_settings)
            except InputError as error:
                where = f"in the condition {', '.join(condition.values())}: " * bool(condition)
                raise InputError(f"{where}{error}") from None

    def of(self, condition: Condition) -> Activity:
        return self._each[frozenset(condition.items())]

    def learner_of(self, step: Step) -> object:
        """What is learned in practice is not kept."""
        return step.practice, self.of(step.condition).learner(step.block)
