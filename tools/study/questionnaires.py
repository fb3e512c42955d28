"""The kinds of questionnaire: what is asked, which answers are valid, and the scores."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.settings import Name, Section

LONGEST_TEXT = 10_000
TLX = ("Mental demand", "Physical demand", "Temporal demand", "Performance", "Effort", "Frustration")
_ANCHORS = {
    "likert": ("Strongly disagree", "Strongly agree"),
    "scale": ("", ""),
    "tlx": ("Very low", "Very high"),
}


class Item(Section, frozen=True):
    text: str
    scale: Name | None = None
    reversed: bool = False
    low: str | None = None
    high: str | None = None
    options: tuple[str, ...] = ()
    correct: str | None = None


class Questionnaire(Section, frozen=True):
    name: Name
    kind: Literal["likert", "scale", "sus", "tlx", "ranking", "text", "choice"]
    when: Literal["start", "condition", "end"] = "condition"
    title: str = ""
    points: Annotated[int, Meta(ge=2, le=11)] = 7
    low: str | None = None
    high: str | None = None
    items: Annotated[tuple[Item, ...], Meta(max_length=100)] = ()

    @property
    def asked(self) -> tuple[Item, ...]:
        if self.kind == "tlx" and not self.items:
            return tuple(
                Item(text, low="Perfect", high="Failure") if text == TLX[3] else Item(text) for text in TLX
            )
        return self.items

    @property
    def values(self) -> range:
        """Empty where the answer is no number."""
        known = {
            "likert": range(1, self.points + 1),
            "scale": range(11),
            "sus": range(1, 6),
            "tlx": range(0, 101, 5),
        }
        return known.get(self.kind, range(0))


def check_questionnaire(questionnaire: Questionnaire, blocks: int) -> None:
    kind, items, place = questionnaire.kind, questionnaire.asked, f'the questionnaire "{questionnaire.name}"'
    if not items or len(items) != {"sus": 10, "tlx": 6}.get(kind, len(items)):
        counts = {
            "sus": "the ten statements of the SUS, in their order, as items",
            "tlx": "six items, or none",
        }
        raise InputError(f"{place} needs {counts.get(kind, 'items')}.")
    for item in items:
        if kind == "ranking" and not item.options and (questionnaire.when != "end" or blocks < 2):
            raise InputError(
                f'{place} needs options. To rank the conditions of a participant, it takes when = "end".'
            )
        if kind == "choice" and (len(item.options) < 2 or item.correct not in (None, *item.options)):
            raise InputError(
                f"{place} needs two or more options for each item, with any `correct` among them."
            )
        if len(set(item.options)) < len(item.options):
            raise InputError(f"{place} has an option twice.")


def form_of(questionnaire: Questionnaire, parts: Sequence[str]) -> dict[str, Any]:
    """What the participant sees. A ranking with no options is of the `parts` of the study."""
    anchors = _ANCHORS.get(questionnaire.kind, _ANCHORS["likert"])
    low, high = questionnaire.low or anchors[0], questionnaire.high or anchors[1]
    items = [
        {
            "text": item.text,
            "low": item.low or low,
            "high": item.high or high,
            "options": list(item.options or parts),
        }
        for item in questionnaire.asked
    ]
    kind = "number" if questionnaire.values else questionnaire.kind
    return {
        "title": questionnaire.title,
        "answer": kind,
        "values": list(questionnaire.values),
        "items": items,
    }


def _is_valid(form: dict[str, Any], item: dict[str, Any], value: Any) -> bool:
    if form["answer"] == "text":
        return isinstance(value, str) and len(value) <= LONGEST_TEXT
    if form["answer"] == "ranking":
        return isinstance(value, list) and sorted(map(repr, value)) == sorted(
            map(repr, range(len(item["options"])))
        )
    return type(value) is int and value in (form["values"] or range(len(item["options"])))


def check_responses(form: dict[str, Any], responses: Any) -> None:
    """A choice is an option's number, and a ranking is those numbers from first to last."""
    if not (
        isinstance(responses, list)
        and len(responses) == len(form["items"])
        and all(_is_valid(form, item, value) for item, value in zip(form["items"], responses, strict=True))
    ):
        raise InputError("Every question needs one of its answers.")


def qualifies(questionnaire: Questionnaire, responses: list[Any]) -> bool:
    pairs = zip(questionnaire.asked, responses, strict=True)
    return questionnaire.kind != "choice" or all(
        item.correct in (None, item.options[value]) for item, value in pairs
    )


def scored_items(questionnaire: Questionnaire, responses: list[Any]) -> dict[str, list[float]]:
    """For each scale, values whose mean is its score. The SUS and the raw TLX run from 0 to 100."""
    scales: dict[str, list[float]] = {}
    if values := questionnaire.values:
        for number, (item, value) in enumerate(zip(questionnaire.asked, responses, strict=True)):
            flipped = number % 2 if questionnaire.kind == "sus" else item.reversed
            value = values[0] + values[-1] - value if flipped else value
            name = f"{questionnaire.name}_{item.scale}" if item.scale else questionnaire.name
            scales.setdefault(name, []).append(
                25.0 * (value - 1) if questionnaire.kind == "sus" else float(value)
            )
    return scales


def simulated_responses(
    questionnaire: Questionnaire, form: dict[str, Any], random: np.random.Generator
) -> list[Any]:
    """They follow a mood that has nothing to do with the condition, and pass any quiz."""
    mood, values, responses = random.uniform(0.25, 0.9), questionnaire.values, list[Any]()
    for number, (item, shown) in enumerate(zip(questionnaire.asked, form["items"], strict=True)):
        if values:
            place = round(float(np.clip(mood + random.normal(0, 0.12), 0, 1)) * (len(values) - 1))
            responses.append(
                values[-1 - place if item.reversed or (questionnaire.kind == "sus" and number % 2) else place]
            )
        elif questionnaire.kind == "text":
            responses.append("(simulated)")
        else:
            order = random.permutation(len(shown["options"])).tolist()
            chosen = item.options.index(item.correct) if item.correct else order[0]
            responses.append(order if questionnaire.kind == "ranking" else chosen)
    return responses
