"""What a study file can say, with its defaults and bounds. docs/studies.md explains each key."""

import itertools
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import replace

from nudgelab.bridge.rig_file import path_from
from nudgelab.bridge.toml_file import load_toml
from nudgelab.rt_core.errors import InputError, suggestion
from nudgelab.rt_core.settings import Name, Section
from nudgelab.tools.study.questionnaires import Questionnaire, check_questionnaire
from nudgelab.tools.study.words import WORDS

MOST_CONDITIONS = 24
COLUMNS = (
    "participant simulated block trial practice robot comparison questionnaire item text response scale "
    "score step what reason measure unit n mean sd low high"
)
FILE_SETTINGS = ("task_file", "maze", "movement")

Seconds = Annotated[float, Meta(ge=0, le=3600)]
Level = Annotated[str, Meta(min_length=1, max_length=60)]
Condition = dict[str, str]
"""A level for each factor."""


class Factor(Section, frozen=True):
    name: Name
    levels: Annotated[tuple[Level, ...], Meta(min_length=2, max_length=12)]
    between: bool = False


class Phases(Section, frozen=True):
    ready: Seconds = 1.0
    limit: Annotated[float, Meta(ge=1, le=3600)] = 120.0
    reveal: Seconds = 2.0
    rest: Seconds = 0.0


class Study(Section, frozen=True):
    title: str
    activity: Literal["limit", "limit-online", "corrections", "preferences", "movements", "advice"]
    consent: str
    rig: str | None = None
    participants: Annotated[int, Meta(ge=1, le=10_000)] = 12
    seed: Annotated[int, Meta(ge=0, le=2**32)] = 0
    language: Annotated[str, Meta(pattern=r"^[A-Za-z]{2,3}(-[A-Za-z0-9]+)*\Z")] = "en"
    instructions: str = ""
    trials: Annotated[int, Meta(ge=1, le=1000)] = 1
    practice: Annotated[int, Meta(ge=0, le=100)] = 0
    phases: Phases = Phases()
    settings: dict[str, Any] = {}
    factors: Annotated[tuple[Factor, ...], Meta(max_length=4)] = ()
    conditions: dict[str, dict[str, Any]] = {}
    questionnaires: Annotated[tuple[Questionnaire, ...], Meta(max_length=30)] = ()
    words: dict[str, str] = {}

    def crossed(self, *, between: bool | None = None) -> list[Condition]:
        """Every combination of the between- or within-subject factors; by default, of all."""
        factors = [factor for factor in self.factors if between in (None, factor.between)]
        levels = itertools.product(*(factor.levels for factor in factors))
        return [dict(zip((factor.name for factor in factors), each, strict=True)) for each in levels]

    def settings_in(self, condition: Condition, known: Collection[str] = ()) -> dict[str, Any]:
        """A factor that names a `known` setting sets it, as does one whose level has no table of its own."""
        settings = dict(self.settings)
        for name, level in condition.items():
            own = {name: level} if name in known or level not in self.conditions else {}
            for key, value in (own | self.conditions.get(level, {})).items():
                merges = isinstance(value, dict) and isinstance(settings.get(key), dict)
                settings[key] = settings[key] | value if merges else value
        return settings

    def files(self) -> list[str]:
        named = (
            table.get(key) for table in (self.settings, *self.conditions.values()) for key in FILE_SETTINGS
        )
        return list(dict.fromkeys(str(path) for path in (self.rig, *named) if path))


def _check(study: Study) -> None:
    levels = [level for factor in study.factors for level in factor.levels]
    for what, names in (
        ("level", levels),
        ("factor", [factor.name for factor in study.factors]),
        ("questionnaire", [each.name for each in study.questionnaires]),
    ):
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f'the {what} "{repeated[0]}" stands twice.')
    for place, given, known in (("conditions", study.conditions, levels), ("words", study.words, WORDS)):
        if unknown := [name for name in given if name not in known]:
            raise InputError(f'[{place}] cannot have "{unknown[0]}". {suggestion(unknown[0], known)}')
    if taken := {factor.name for factor in study.factors} & set(COLUMNS.split()):
        raise InputError(f'a factor cannot be named "{min(taken)}", which is a column of the results.')
    if (count := len(study.crossed())) > MOST_CONDITIONS:
        raise InputError(f"the factors give {count} conditions; the limit is {MOST_CONDITIONS}.")
    for questionnaire in study.questionnaires:
        check_questionnaire(questionnaire, len(study.crossed(between=False)))


def load_study(path: Path) -> Study:
    """Paths in the file count from its folder."""
    study, folder = load_toml(path, Study), path.resolve().parent
    try:
        _check(study)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None

    def anchored(table: dict[str, Any]) -> dict[str, Any]:
        return table | {key: str(path_from(folder, str(table[key]))) for key in FILE_SETTINGS if key in table}

    return replace(
        study,
        rig=study.rig and str(path_from(folder, study.rig)),
        settings=anchored(study.settings),
        conditions={level: anchored(table) for level, table in study.conditions.items()},
    )
