"""What every learned interface does: signal, learn from steps, and be exported, saved and restored."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from nudgelab.policies.limit.space import Space, Steps
from nudgelab.policies.limit.trainer import Trainer
from nudgelab.policies.networks.dense import Evaluator, Network
from nudgelab.policies.networks.export import to_onnx
from nudgelab.policies.saving import Arrays, StateFile, restore
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.signals.policy_file import FORMAT, FORMAT_KEY, HIDDEN_KEY, STATE_KEY

STATE = StateFile("limit", 1)
SPACE_KEY = "nudgelab.space"
MOST_STEPS = 1_000_000  # remembered; older ones are forgotten


def space_of(metadata: Mapping[str, str]) -> Space | None:
    """The space of a policy that an interface exported."""
    try:
        return msgspec.json.decode(metadata[SPACE_KEY], type=Space) if SPACE_KEY in metadata else None
    except msgspec.DecodeError as error:
        raise InputError(f"The policy's {SPACE_KEY} is damaged: {error}") from None


class Interface(ABC):
    def __init__(self, space: Space, method: str, trainer: Trainer, chain: list[Network]) -> None:
        self.space, self.method, self._trainer = space, method, trainer
        self._chain = [Evaluator(network) for network in chain]
        self.interactions = 0
        self._edges = np.cumsum([len(space.state), space.signals, space.actions])
        self._rows, self._count = np.empty((256, self._edges[-1] + len(space.hidden))), 0

    def signal(self, state: ArrayLike, hidden: ArrayLike) -> Array:
        """For one state, or for rows of them."""
        signals = self.signal_for(*self.space.checked(state=state, hidden=hidden))
        return signals if np.ndim(state) == 2 else signals[0]

    def signal_for(self, state: Array, hidden: Array) -> Array:
        """`signal` without its checks."""
        values = self._trainer.space.scaled(state, hidden)
        for network in self._chain:
            values = network(values)
        return values

    def observe(self, state: ArrayLike, signal: ArrayLike, action: ArrayLike, hidden: ArrayLike) -> bool:
        """One step or rows of them, with the signal as delivered. Returns whether the policy changed."""
        return self.learn_from(
            Steps(*self.space.checked(state=state, signal=signal, action=action, hidden=hidden))
        )

    @abstractmethod
    def learn_from(self, steps: Steps) -> bool:
        """`observe` without its checks."""

    def end_interaction(self) -> bool:
        """Returns whether the policy changed."""
        self.interactions += 1
        return False

    def fit(self, state: ArrayLike, signal: ArrayLike, action: ArrayLike, hidden: ArrayLike) -> None:
        """Learn from rows of recorded steps, all at once and each equally."""
        steps = Steps(*self.space.checked(state=state, signal=signal, action=action, hidden=hidden))
        if len(steps.state) <= 2 * self.space.signals:
            raise InputError(
                f"{len(steps.state)} steps are too few to learn how {self.space.signals} signals are read."
            )
        self._remember(steps)
        self._fit(steps)

    @abstractmethod
    def _fit(self, steps: Steps) -> None: ...

    @property
    def steps(self) -> Steps:
        return Steps(*np.split(self._rows[: self._count], self._edges, axis=1))

    def onnx(self) -> bytes:
        space = self.space
        metadata = {FORMAT_KEY: FORMAT, HIDDEN_KEY: str(len(space.hidden))}
        metadata |= {SPACE_KEY: msgspec.json.encode(asdict(space)).decode()}
        metadata |= {STATE_KEY: ",".join(space.columns)} if space.columns else {}
        scaling = self._trainer.space
        return to_onnx([each.network for each in self._chain], scaling.centre, scaling.spread, metadata)

    def save(self, path: str | Path) -> None:
        header = {"method": self.method, "space": asdict(self.space), "interactions": self.interactions}
        arrays = {**self._arrays(), "steps": self._rows[: self._count]}
        STATE.save(path, header | self._settings(), arrays)

    def restore(self, header: dict[str, Any], arrays: Arrays) -> None:
        restore(self._arrays(), arrays)
        self.interactions, self._count = int(header["interactions"]), 0
        self._remember(Steps(*np.split(arrays["steps"], self._edges, axis=1)))

    @abstractmethod
    def _settings(self) -> dict[str, Any]:
        """What else it takes to build this learner again."""

    def _arrays(self) -> dict[str, NDArray[Any]]:
        """Views of all the numbers that learning changes."""
        model = self._trainer.model
        arrays = {"random": np.asarray(self._trainer.random).view(np.uint64)[:1]}
        for name in ("interface", "person", "decoder"):
            network = getattr(model, name)
            arrays |= {name: network.numbers, f"{name}_steps": network.steps}
        return arrays

    def _remember(self, steps: Steps) -> None:
        rows = np.hstack(steps)[-MOST_STEPS:]
        if self._count + len(rows) > len(self._rows):
            kept = self._rows[max(self._count + len(rows) - MOST_STEPS, 0) : self._count]
            self._rows, self._count = np.empty((2 * (len(kept) + len(rows)), rows.shape[1])), len(kept)
            self._rows[: len(kept)] = kept
        self._rows[self._count : self._count + len(rows)] = rows
        self._count += len(rows)
