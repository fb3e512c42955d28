"""A preference model that runs trials on a rig, and keeps the loop's posterior up to date."""

import copy
import logging
import math
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from nudgelab.bridge import InputError, Rig, RunError, State
from nudgelab.bridge.progress import compile_progress
from nudgelab.policies.preferences import PreferenceModel
from nudgelab.policies.preferences.for_loop import belief_of, newest_comparisons
from nudgelab.policies.preferences.space import Values

FAST_REFIT = 0.2  # s that a refit is taken to last in a fast run
LEAST_SHARE = 0.75  # of the torque, below which the person is not taken to have had the action in full
LOOK_PERIOD = 0.02  # s
BLOCKED_AFTER = 4  # cycles without a step towards the trial's action

_log = logging.getLogger("nudgelab")


class _Exposure(NamedTuple):
    felt: dict[str, float]
    before: dict[str, float] | None
    earlier_answers: int


class LivePreferences:
    """Use it in a `with` block inside the rig's. With `save`, the model is written there after each answer,
    and goes on from that file if it exists. `previous` is what the person felt last, to compare with.
    `options` are `PreferenceModel`'s."""

    def __init__(
        self, rig: Rig, *, save: str | Path | None = None, previous: Values | None = None, **options: Any
    ) -> None:
        if (assistance := rig.setup()[0].assistance) is None:
            raise InputError("Live preferences need an [assistance] section in the rig file.")
        if fixed := options.keys() & {"actions", "contexts", "largest_step"}:
            raise InputError(f"On a rig, {min(fixed)} is set in the rig file's [assistance].")
        self._rig, self._save, self._lock = rig, save, threading.Lock()
        options["largest_step"] = assistance.largest_step
        self.model = PreferenceModel(assistance.actions, assistance.contexts, **options)
        if save and Path(save).exists():
            if list(PreferenceModel.load(save).space.ranges.items()) != list(self.model.space.ranges.items()):
                raise InputError(f"{save} holds other actions or contexts than the rig file's [assistance].")
            self.model = PreferenceModel.load(save, **options)
        elif save:
            self.model.save(save)  # a path that cannot be written must fail before anyone answers
        self._exposures = [_Exposure(dict(previous), None, len(self.model))] if previous else []
        self._trial: dict[str, float] | None = None
        self._trial_tick = 0
        self._worker, self._edition, self._band = ThreadPoolExecutor(1, "refits"), 0, 0.0
        self._refit: Future[None] | None = None
        rig.assistance.withdraw()
        rig.assistance.avoid(self.model.rated(), self.model.reach())
        with compile_progress("the preference model"):
            self._swap_in(self.model, 0)
        if assistance.worn:
            rig.guide()

    def trial(self, action: Values | None = None, rule: str = "expected") -> dict[str, float]:
        """Step to the action, by default the suggested one, and hold it until `answer`."""
        space, context = self.model.space, self._rig.state.assistance["context"]
        if context.get("cycle_time", 0) is None:  # it takes a cycle to measure
            context["cycle_time"] = sum(space.ranges["cycle_time"][:2]) / 2
        context = self._known(context, "context")
        if action is None and not len(self.model) and not self._exposures:
            action = space.named(space.minimum)
        elif action is None:
            self.settle()
            action = self.model.suggest(context, rule, self._exposures[-1].felt if self._exposures else None)
        else:
            self.model.require_allowed(space.named(space.scaled(action, space.action_names)) | context)
        self._trial = space.named(space.scaled(action, space.action_names))
        self._trial_tick = self._rig.assistance.trial(self._trial)
        return self._trial

    def has_felt(self, cycles: int = 1, state: State | None = None) -> bool:
        """Whether the person has had that many whole cycles of the trial's action, or of the nearest one that
        can be reached without passing through unacceptable ones."""
        state = state or self._rig.state
        if self._trial is None or state.tick < self._trial_tick:
            return False
        now = state.assistance
        if now["felt_cycles"] >= cycles and all(
            math.isclose(now["felt_action"][name], value, rel_tol=1e-9, abs_tol=1e-9)
            for name, value in self._trial.items()
        ):
            return True
        if not now["in_trial"]:
            state.raise_if_stopped()
            raise RunError("A stop has ended the trial. Answer about what was felt, or begin another trial.")
        if blocked := bool(now["felt_cycles"] >= max(cycles, BLOCKED_AFTER)):
            _log.warning("Unacceptable actions bar the way, so the trial stays at %s.", now["felt_action"])
        return blocked

    def wait(self, cycles: int = 3, timeout: float = 120.0) -> None:
        """Until `has_felt`. Raises `StoppedError` if the rig stops."""
        end = (state := self._rig.state).t + timeout
        while not self.has_felt(cycles, state):
            state.raise_if_stopped()
            if state.t > end:
                raise RunError(
                    f"The person has not had {cycles} cycles of the trial's action after {timeout:g} s."
                )
            state = self._rig.sleep(LOOK_PERIOD)

    def answer(self, comparison: str | None = None, rating: float | str | None = None) -> dict[str, float]:
        """About what was last delivered, which is returned; a comparison is with what was answered about
        before. It ends the trial."""
        now, model, count = self._rig.state.assistance, self.model, len(self.model)
        space = model.space
        felt = self._known(now["felt_action"], "action") | self._known(now["felt_context"], "context")
        felt = space.named(space.scaled(felt, space.names), digits=10)  # a mean over ticks has rounding error
        last = self._exposures[-1] if self._exposures else None
        # A second answer about one exposure is not a new one.
        before = last and (last.before if self._trial is None and felt == last.felt else last.felt)
        if comparison is not None and before is None:
            raise InputError("This is the run's first exposure, so there is none to compare it with.")
        # On a copy, so that a refit under way keeps its own, and a bad answer changes nothing.
        model, updates = copy.copy(model), []
        if rating is not None:
            model.rate(felt, rating)
            updates.append(newest_comparisons(model, self._band))
        if comparison is not None and before is not None:
            model.compare(felt, before, comparison)
            updates.insert(0, newest_comparisons(model, self._band))
        self._exposures.append(_Exposure(felt, before, count))
        self._trial, level = None, rating if rating is None or isinstance(rating, str) else float(rating)
        note = {"delivered": felt, "comparison": comparison, "rating": level, "share": now["felt_share"]}
        self._adopt(model, updates, "answer", **note)
        if now["felt_share"] < LEAST_SHARE:
            _log.warning(
                "The safety limits let only %.0f%% of that action's torque through.", 100 * now["felt_share"]
            )
        return felt

    def undo(self) -> None:
        """Take back the last `answer`."""
        if not self._exposures:
            raise InputError("There is no answer to undo.")
        model, count = copy.copy(self.model), self._exposures.pop().earlier_answers
        while len(model) > count:
            model.undo()
        self._adopt(model, [], "answer_undone")

    def settle(self) -> None:
        """Wait until the loop has the exact posterior of every answer."""
        if self._refit:
            self._refit.result()

    def close(self) -> None:
        """Assistance is withdrawn."""
        self._worker.shutdown(cancel_futures=True)
        with suppress(RunError, InputError):  # the rig has ended or stopped, and gives none
            self._rig.assistance.withdraw()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _known(self, values: dict[str, Any], what: str) -> dict[str, float]:
        if unknown := [name for name, value in values.items() if value is None]:
            remedy = (
                "Set it with rig.assistance.set_context."
                if what == "context"
                else "No cycle has been delivered yet."
            )
            raise InputError(f'The {what} "{unknown[0]}" is not known. {remedy}')
        return values

    def _adopt(self, model: PreferenceModel, updates: list[Any], note: str, **details: Any) -> None:
        """A full disk must not keep the answer from the loop, nor a lost rig keep it from the disk."""
        self.model = model
        try:
            with self._lock:
                self._edition += 1
                self._rig.assistance.avoid(model.rated(), model.reach())
                if updates:
                    self._rig.assistance.answer(np.vstack(updates))
            if self._trial is None:
                self._rig.assistance.trial(None)
            self._rig.note(note, **details)
            if self._rig.info["fast"]:
                self._rig.sleep(FAST_REFIT)
                self._swap_in(model, self._edition)
            else:
                self._refit = self._worker.submit(self._swap_in, model, self._edition)
        finally:
            if self._save:
                model.save(self._save)

    def _swap_in(self, model: PreferenceModel, edition: int) -> None:
        if edition == self._edition:
            belief = belief_of(posterior := model.posterior, model.space)
            with self._lock:
                if edition == self._edition:  # otherwise it lacks an answer that the loop already has
                    self._rig.assistance.believe(*belief)
                    self._band = posterior.hyper.band
