"""A measure as a vector figure: each participant, the means and intervals, and the course over trials."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from nudgelab.tools.colours import GREY, PALETTE
from nudgelab.tools.report.analysis import Measure
from nudgelab.tools.report.statistics import interval
from nudgelab.tools.study.file import Condition, Study
from nudgelab.tools.svg import LETTER, LINE, Panel, picture, round_numbers, text

HEIGHT, TOP, LEFT, GAP, COURSE_WIDTH, LEGEND_INDENT = 220, 24, 72, 30, 340, 14  # pixels


def _colour(place: int) -> str:
    return PALETTE[2 * place % len(PALETTE)]


def _draw_people(panel: Panel, measure: Measure, groups: list[Condition]) -> Iterator[str]:
    for number, group in enumerate(groups):
        values = measure.values[[each == group for each in measure.groups]]
        places = number * len(measure.cells) + np.arange(len(measure.cells))
        spread = places + np.random.default_rng(0).uniform(-0.25, 0.0, (len(values), 1))
        opacity = min(0.4, 6 / (len(values) + 1))
        yield from (panel.line(x, y, GREY, 0.7, opacity) for x, y in zip(spread, values, strict=True))
        for place, x, y in zip(places.tolist(), spread.T, values.T, strict=True):
            yield panel.dots(x, y, _colour(place), 5, 0.55)
            if len(y) > 1:
                yield panel.line([place + 0.16] * 2, interval([y]), _colour(place), 2.5)
            if len(y):
                yield panel.dots([place + 0.16], [y.mean()], _colour(place), 10)


def _courses(measure: Measure, conditions: list[Condition]) -> dict[int, np.ndarray]:
    """By condition: rows of the trial's number, the mean and its standard error."""
    found = {}
    for place, condition in enumerate(conditions):
        trials = defaultdict(list)
        for row in measure.rows:
            if condition.items() <= row.items():
                trials[row["trial"]].append(row[measure.name])
        if trials:
            found[place] = np.transpose(
                [
                    (trial, np.mean(each), np.std(each, ddof=int(len(each) > 1)) / len(each) ** 0.5)
                    for trial, each in sorted(trials.items())
                ]
            )
    return found


def _draw_courses(panel: Panel, courses: dict[int, np.ndarray], labels: list[list[str]]) -> Iterator[str]:
    trials = [each for each in round_numbers(*panel.across) if each % 1 == 0]
    yield panel.axes({each: [f"{each:g}"] for each in trials}, numbered=False)
    yield text(panel.left + panel.width / 2, TOP + HEIGHT + 2.4 * LINE, "trial")
    for line, (place, (x, mean, error)) in enumerate(courses.items(), 1):
        yield panel.band(x, mean - error, mean + error, _colour(place))
        yield panel.line(x, mean, _colour(place), 2)
        legend = panel.left + panel.width + LEGEND_INDENT, TOP + line * LINE
        yield text(*legend, ", ".join(labels[place]), "start", _colour(place))


def draw_measure(study: Study, measure: Measure, *, simulated: bool) -> str:
    groups = study.crossed(between=True)
    conditions = [group | cell for group in groups for cell in measure.cells]
    labels = [list(each.values()) or ["all"] for each in conditions]
    courses = _courses(measure, conditions) if any(row.get("trial", 1) > 1 for row in measure.rows) else {}
    bands = [mean + sign * error for _, mean, error in courses.values() for sign in (-1, 1)]
    shown = np.nan_to_num(np.concatenate([measure.values.ravel(), *bands]), posinf=0, neginf=0)
    low, high = float(shown.min()), float(shown.max())
    spare = 0.06 * (high - low) or 0.5
    column = max(110, LETTER * (2 + max(len(line) for label in labels for line in label)))
    people = Panel(
        LEFT, TOP, column * len(labels), HEIGHT, (-0.5, len(labels) - 0.5), (low - spare, high + spare)
    )
    name = f"{measure.name} ({measure.unit})" if measure.unit else measure.name
    parts = [
        people.axes(dict(enumerate(labels))),
        f'<g transform="rotate(-90)">{text(-TOP - HEIGHT / 2, LINE, name.replace("_", " "))}</g>',
        text(LEFT, LINE, "simulated participants" * simulated, "start", GREY),
        *_draw_people(people, measure, groups),
    ]
    width = LEFT + people.width + GAP
    if courses:
        last = max(x[-1] for x, _, _ in courses.values())
        parts += _draw_courses(
            people._replace(left=width, width=COURSE_WIDTH, across=(0.8, last + 0.2)), courses, labels
        )
        width += COURSE_WIDTH + LEGEND_INDENT + LETTER * max(len(", ".join(label)) for label in labels)
    return picture(width, TOP + max(HEIGHT + LINE * (2 + len(labels[0])), LINE * (1 + len(courses))), parts)
