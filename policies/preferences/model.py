"""The preference model on dicts from name to value. All that it knows follows from its answers, in order."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.special import expit, log_ndtr, ndtr

from nudgelab.policies.checks import checked_seed, known_name
from nudgelab.policies.preferences import choosing, strategies
from nudgelab.policies.preferences.answers import POINTS, Answers
from nudgelab.policies.preferences.comparisons import Comparisons
from nudgelab.policies.preferences.laplace import Posterior
from nudgelab.policies.preferences.prior import Hyperparameters
from nudgelab.policies.preferences.space import SLACK, Admissible, Ranges, Space, Values, in_context
from nudgelab.policies.saving import StateFile, blaming
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.assistance.likelihood import NOISE
from nudgelab.rt_core.errors import InputError, suggestion

STATE = StateFile("preferences", 1)
RESULTS = {"better": 1.0, "same": 0.0, "worse": -1.0}
LEVELS = {"unacceptable": 0.0, "acceptable": 2.0, "good": 3.0}  # a 1 could be the bottom of a scale
MOST_ANSWERS = 20_000
RELEARN_GROWTH = 1.15  # of the number of answers, before `adaptive` learns its settings again
LEARNED_FROM, RUN = 600, 20  # points, in evenly spread runs of answers
RIVALS, DRAWS = 128, 256


class Recommendation(dict[str, float]):
    """An action and its context. Utilities are in units of the noise with which the person feels one."""

    spread: dict[str, float]
    """For each action, how far the true best is expected to lie from it (root mean square)."""
    regret: float
    """By how much the true best is expected to be better."""


def _setting(name: str, value: float | None, lowest: float, highest: float) -> float | None:
    if value is not None and not (isinstance(value, int | float | np.number) and lowest <= value <= highest):
        raise InputError(f"{name} must be a number from {lowest:g} to {highest:g}, not {value!r}.")
    return None if value is None else float(value)


class PreferenceModel:
    def __init__(
        self,
        actions: Ranges,
        contexts: Ranges | None = None,
        strategy: str = "adaptive",
        *,
        admissible: Admissible | None = None,
        largest_step: float = 0.25,
        unacceptable: float | None = None,
        half_life: float | None = None,
        lengths: Values | None = None,
        scale: float | None = None,
        tie_band: float | None = None,
        seed: int = 0,
    ) -> None:
        known_name(strategy, strategies.STRATEGIES, "strategy")
        if strategy == "adaptive" and (lengths, scale, tie_band) != (None, None, None):
            raise InputError('"adaptive" learns its lengths, scale and tie band. To set them, use "ccpl".')
        self.space, self.strategy = Space(actions, contexts or {}, admissible), strategy
        self.largest_step = _setting("largest_step, a share of each range,", largest_step, 0.01, 1) or 1.0
        if strategy != "adaptive":
            hyper = strategies.fixed(strategy, self.space.actions, len(self.space.context_names))
            self.space.scaled(lengths or {}, [])
            for name, length in (lengths or {}).items():
                hyper.lengths[self.space.names.index(name)] = _setting(
                    f"The length of {name}", length, 1e-3, 1e6
                )
            band = _setting("tie_band", hyper.band if tie_band is None else tie_band, 0, 100)
            self._hyper = replace(
                hyper, scale=_setting("scale", scale, 1e-3, 100) or hyper.scale, band=band or 0.0
            )
        self._settings: dict[str, Any] = {
            "largest_step": self.largest_step,
            "unacceptable": _setting("unacceptable", unacceptable, -1e9, 1e9),
            "half_life": _setting("half_life, in answers,", half_life, 1, 1e9),
            "lengths": lengths and {name: float(length) for name, length in lengths.items()},
            "scale": scale and float(scale),
            "tie_band": tie_band and float(tie_band),
            "seed": checked_seed(seed),
        }
        self._rows, self._count = np.empty((64, POINTS + 2 * len(self.space.names))), 0
        self._suggested, self._learned_at = 0, -1
        self._posterior: Posterior | None = None

    def __copy__(self) -> Self:
        """One that takes further answers by itself."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), _rows=self._rows.copy())
        return other

    def __len__(self) -> int:
        """The number of answers."""
        return self._count

    def compare(self, a: Values, b: Values, result: str) -> None:
        """`a` was "better" or "worse" than `b`, or the "same"."""
        if (word := str(result).strip().lower()) not in RESULTS:
            raise InputError(f'A comparison cannot be "{result}". {suggestion(word, RESULTS)}')
        if word == "same" and self._settings["tie_band"] == 0:
            raise InputError('With a tie_band of zero, no comparison can be the "same".')
        self._add(False, RESULTS[word], self._point(a), self._point(b))

    def rate(self, a: Values, level: float | str) -> None:
        """On any ordered scale on which higher is better; or "unacceptable", "acceptable" or "good"."""
        if isinstance(level, str):
            if (word := level.strip().lower()) not in LEVELS:
                raise InputError(f'A rating is a number or a word, not "{level}". {suggestion(word, LEVELS)}')
            level = LEVELS[word]
        if (value := _setting("A rating's level", level, -1e9, 1e9)) is None:
            raise InputError("A rating needs a level.")
        self._add(True, value, point := self._point(a), point)

    def undo(self) -> None:
        """Take back the last comparison or rating."""
        if not self._count:
            raise InputError("There is no answer to undo.")
        self._count, self._posterior = self._count - 1, None
        self._learned_at = -1 if self._learned_at > self._count else self._learned_at

    def probability_better(self, a: Values, b: Values) -> float:
        """That the person calls `a` better than `b`, given that it is not a tie."""
        lead, band = self._standardised(self._point(a)[None], self._point(b)[None])
        return float(expit(log_ndtr(lead - band) - log_ndtr(-lead - band))[0])

    def probabilities(self, a: Values, b: Values) -> dict[str, float]:
        """Of "better", "same" and "worse"."""
        lead, band = self._standardised(self._point(a)[None], self._point(b)[None])
        better, worse = float(ndtr(lead - band)[0]), float(ndtr(-lead - band)[0])
        return {"better": better, "same": max(1 - better - worse, 0.0), "worse": worse}

    def utility(self, a: Values) -> tuple[float, float]:
        """Its mean and standard deviation. Only differences within a context have a meaning."""
        mean, variance = self.posterior.predict(self._point(a)[None])
        return float(mean[0]), math.sqrt(variance[0])

    def suggest(
        self, context: Values | None = None, rule: str = "expected", previous: Values | None = None
    ) -> dict[str, float]:
        """The next action to try, with its context: at first the minimum, and then within the largest step of
        `previous`, by default the last one that was answered about."""
        known_name(rule, choosing.RULES, "rule")
        space, where = self.space, self._context(context)
        last = (
            self.answers.latest_action() if previous is None else space.scaled(previous, space.action_names)
        )
        if (space.spacings > self.largest_step + SLACK).any():
            name = space.action_names[space.spacings.argmax()]
            raise InputError(
                f'The step of "{name}" is above largest_step, {self.largest_step:g} of its range. Raise that.'
            )
        if last is None and not self._suggested:
            chosen = space.minimum
        else:
            last = space.minimum if last is None else last
            allowed = self._next_to(last, where)
            random = np.random.default_rng([self._settings["seed"], self._suggested])
            if rule == "line":
                chosen = allowed[choosing.along_a_line(self.posterior, allowed, where, random)]
            else:
                chosen = allowed[choosing.by_expected_utility(self.posterior, allowed, where, last)]
        self._suggested += 1
        return space.named(np.append(chosen, where))

    def best(self, context: Values | None = None) -> Recommendation:
        """The admissible action with the highest mean, within `reach` and not near an unacceptable one."""
        space, where, random = self.space, self._context(context), np.random.default_rng(0)
        actions = self.acceptable(where)
        if not (within := (actions <= self.reach() + SLACK).all(axis=1)).any():
            actions, within = np.vstack([space.minimum, actions]), np.append(True, within)
        points = in_context(actions, where)
        chosen = np.where(within, self.posterior.mean(points), -np.inf).argmax()
        rivals = points[np.append(chosen, random.permutation(len(points))[:RIVALS])]
        draws = self.posterior.sample(rivals, random, DRAWS)
        gaps = (space.unscaled(rivals[draws.argmax(axis=1)]) - space.unscaled(points[chosen]))[
            :, : space.actions
        ]
        best = Recommendation(space.named(points[chosen]))
        best.spread = dict(zip(space.action_names, np.sqrt((gaps * gaps).mean(axis=0)).tolist(), strict=True))
        best.regret = float((draws.max(axis=1) - draws[:, 0]).mean())
        return best

    def reach(self) -> Array:
        """The most of each scaled action that is recommended: one step past what the person has tolerated."""
        tolerated = self.answers.tolerated_actions(self._settings["unacceptable"]) + self.largest_step
        return np.asarray(np.vstack([self.space.minimum, tolerated]).max(axis=0).clip(max=1))

    def require_allowed(self, point: Values) -> None:
        space = self.space
        action = space.scaled(point, space.action_names)
        if space.listed is not None and abs(space.listed - action).max(axis=1).min() > 1e-6:
            raise InputError(f"{space.named(action)} is not among the admissible actions.")
        if choosing.avoided(self.rated(), action[None], self._context(point))[0]:
            raise InputError(f"{space.named(action)} is too near an action that was rated unacceptable.")

    @property
    def unacceptable(self) -> float:
        """Ratings up to this are."""
        return self.answers.unacceptable_level(self._settings["unacceptable"])

    def acceptable(self, context: Array) -> Array:
        """Scaled actions, the minimum first. Where all are avoided, only the minimum."""
        space = self.space
        actions = np.vstack([space.minimum, space.candidates])
        if space.scattered:
            actions = np.vstack([actions, space.snapped(self.posterior.basis[:, : space.actions])])
        kept = actions[~choosing.avoided(self.rated(), actions, context)]
        return kept if len(kept) else actions[:1]

    @property
    def answers(self) -> Answers:
        return Answers(self._rows[: self._count], self.space.actions)

    def rated(self) -> Array:
        return self.answers.rated(self._settings["unacceptable"])

    def comparisons(self, answers: Answers, *, only_last: bool = False) -> Comparisons:
        # A rating is never a tie, so `adaptive` would learn too narrow a band from them.
        return answers.comparisons(
            self._settings["half_life"], banded_ratings=self.strategy != "adaptive", only_last=only_last
        )

    @property
    def hyperparameters(self) -> Hyperparameters:
        count = min(
            self._count, int(RELEARN_GROWTH ** int(math.log(max(self._count, 1) + 0.5, RELEARN_GROWTH)))
        )
        if self.strategy == "adaptive" and count != self._learned_at:
            rows, actions = self._rows[:count], self.space.actions
            comparisons = self.comparisons(Answers(rows, actions))
            if (every := -(-len(comparisons.points) // LEARNED_FROM)) > 1:
                comparisons = self.comparisons(Answers(rows[np.arange(count) // RUN % every == 0], actions))
            self._hyper, self._learned_at = strategies.learned(comparisons, actions), count
        return self._hyper

    @property
    def posterior(self) -> Posterior:
        if self._posterior is None:
            self._posterior = Posterior(self.hyperparameters, self.comparisons(self.answers))
        return self._posterior

    def save(self, path: str | Path) -> None:
        space = self.space
        header = {
            "actions": {name: space.ranges[name] for name in space.action_names},
            "contexts": {name: space.ranges[name] for name in space.context_names},
            "strategy": self.strategy,
            "settings": self._settings,
            "suggested": self._suggested,
        }
        listed = {} if space.listed is None else {"admissible": space.listed}
        STATE.save(path, header, {"answers": self.answers.rows, **listed})

    @classmethod
    def load(cls, path: str | Path, **options: Any) -> Self:
        """`options` replace the stored ones."""
        header, arrays = STATE.load(path)
        with blaming(path, "is damaged, or does not fit the options" if options else "is damaged"):
            stored = {"strategy": header["strategy"], **header["settings"]}
            model = cls(header["actions"], header["contexts"], **stored | options)
            model._suggested = int(header["suggested"])
            rows = arrays["answers"].astype(float).reshape(-1, model._rows.shape[1])
            if "admissible" in arrays and "admissible" not in options:
                model.space.candidates = model.space.listed = (
                    arrays["admissible"].astype(float).reshape(-1, model.space.actions)
                )
            if len(rows) > MOST_ANSWERS:
                raise ValueError(f"it has more than {MOST_ANSWERS:,} answers")
        model._rows, model._count = np.vstack([rows, model._rows]), len(rows)
        return model

    def _point(self, values: Values) -> Array:
        return self.space.scaled(values, self.space.names)

    def _context(self, values: Mapping[str, float] | None) -> Array:
        return self.space.scaled({} if values is None else values, self.space.context_names)

    def _add(self, rating: bool, value: float, a: Array, b: Array) -> None:
        if self._count == MOST_ANSWERS:
            raise InputError(f"A model holds at most {MOST_ANSWERS:,} answers.")
        if self._count == len(self._rows):
            self._rows = np.vstack([self._rows, self._rows])
        self._rows[self._count] = rating, value, *a, *b
        self._count, self._posterior = self._count + 1, None

    def _standardised(self, a: Array, b: Array) -> tuple[Array, Array]:
        """The lead of `a` and the tie band, in standard deviations of the felt difference."""
        lead, variance = self.posterior.predict(a, b)
        spread = np.sqrt(NOISE**2 + variance)
        return lead / spread, self.posterior.hyper.band / spread

    def _next_to(self, last: Array, context: Array) -> Array:
        """Where all within reach are avoided, the one that leads most directly to an acceptable action."""
        space, step = self.space, self.largest_step
        low, high = np.maximum(last - step, 0), np.minimum(last + step, 1)
        actions = (
            space.snapped(low + space.candidates * (high - low)) if space.scattered else space.candidates
        )
        gaps = abs(actions - last).max(axis=1)
        if not len(near := actions[(gaps <= step + SLACK) & (gaps > SLACK)]):
            raise InputError(
                f"No other admissible action lies within largest_step, {step:g} of each range. Raise it."
            )
        allowed: Array = near[~choosing.avoided(self.rated(), near, context)]
        if len(allowed):
            return allowed
        fine = self.acceptable(context)
        aim = fine[np.linalg.norm(fine - last, axis=1).argmin()]
        return np.atleast_2d(near[np.linalg.norm(near - aim, axis=1).argmin()])
