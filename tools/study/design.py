"""Who gets which conditions in which order, and the steps of one participant's visit."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from nudgelab.tools.study.file import Condition, Study


@dataclass(frozen=True)
class Step:
    kind: Literal["consent", "instructions", "questionnaire", "trial"]
    condition: Condition = field(default_factory=dict)
    block: int = 0
    """From 1; zero before and after the blocks."""
    trial: int = 0
    practice: bool = False
    goal: int = 0
    """Trials with the same number have the same goal, in every block."""
    text: str = ""
    """The instructions, or the questionnaire's name."""


def latin_square(size: int) -> list[list[int]]:
    """Williams': each follows each other equally often. An odd size takes its mirror image too."""
    first = [(place + 1) // 2 if place % 2 else -(place // 2) % size for place in range(size)]
    rows = [[(each + shift) % size for each in first] for shift in range(size)]
    return rows + [row[::-1] for row in rows] * (size % 2 if size > 1 else 0)


def balanced_after(study: Study) -> int:
    """How many participants it takes to fill every group and order once."""
    return len(study.crossed(between=True)) * len(latin_square(len(study.crossed(between=False))))


def blocks_of(study: Study, slot: int) -> list[Condition]:
    """Successive slots go to the groups in turn, and within a group to the square's rows."""
    groups, within = study.crossed(between=True), study.crossed(between=False)
    turn, group = divmod(slot, len(groups))
    square = latin_square(len(within))
    return [groups[group] | within[index] for index in square[turn % len(square)]]


def steps_of(study: Study, slot: int) -> list[Step]:
    def asked(when: str, condition: Condition, block: int) -> list[Step]:
        return [
            Step("questionnaire", condition, block, text=each.name)
            for each in study.questionnaires
            if each.when == when
        ]

    def told(text: str, condition: Condition, block: int) -> list[Step]:
        return [Step("instructions", condition, block, text=text)] * bool(text)

    blocks = blocks_of(study, slot)
    group = {factor.name: blocks[0][factor.name] for factor in study.factors if factor.between}
    steps = (
        [Step("consent")] * bool(study.consent) + told(study.instructions, {}, 0) + asked("start", group, 0)
    )
    for block, condition in enumerate(blocks, 1):
        steps += told(str(study.settings_in(condition).get("instructions", "")), condition, block)
        steps += [
            Step("trial", condition, block, n + 1, True, study.trials + n) for n in range(study.practice)
        ]
        goals = np.random.default_rng([study.seed, slot, block]).permutation(study.trials).tolist()
        steps += [Step("trial", condition, block, trial, goal=goal) for trial, goal in enumerate(goals, 1)]
        steps += asked("condition", condition, block)
    return steps + asked("end", group, 0)
