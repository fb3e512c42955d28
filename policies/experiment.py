"""Comparing methods against simulated people: the same seeds for each, and their mean and standard error."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from nudgelab.policies.checks import known_name
from nudgelab.rt_core.arrays import Array

WORTH_WORKERS = 4.0  # s of work


@dataclass(frozen=True)
class Outcome:
    """Of one method with one seed."""

    metrics: Mapping[str, float]
    curves: Mapping[str, Array] = field(default_factory=dict)


Results = dict[str, list[Outcome]]


class Experiment(ABC):
    """A task and a simulated person, checked when they are given. It is sent to workers, so keep it small."""

    NAME: ClassVar[str]
    """The word after `nudgelab simulate`."""
    METHODS: ClassVar[Sequence[str]]
    """The default first. A method keeps its colour in figures by its place here."""

    @property
    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Plain values that go into every row of the results."""

    @abstractmethod
    def run(self, method: str, seed: int) -> Outcome:
        """The seed decides all chance, and gives every method the same person and goals."""

    def chosen(self, methods: Sequence[str]) -> list[str]:
        """Those to run, by default all."""
        return [known_name(each, self.METHODS, "method") for each in dict.fromkeys(methods or self.METHODS)]


def compare(
    run: Callable[[str, int], Outcome],
    methods: Sequence[str],
    seeds: Sequence[int],
    progress: Callable[[int, int], None] = lambda _done, _all: None,
    *,
    always_parallel: bool = False,
) -> Results:
    """The first seed runs here, which compiles the kernels once and shows whether workers are worth starting.

    The rest go to joblib's backend. Every run has one BLAS thread, so where it runs does not change it.
    """
    results: Results = {method: [] for method in methods}
    jobs = [(method, seed) for seed in seeds for method in methods]

    def outcomes() -> Iterator[Outcome]:
        began = time.monotonic()
        yield from (run(*job) for job in jobs[: len(methods)])
        long = always_parallel or (time.monotonic() - began) * (len(seeds) - 1) > WORTH_WORKERS
        yield from Parallel(-1 if long else 1, return_as="generator")(
            delayed(_with_one_thread)(run, *job) for job in jobs[len(methods) :]
        )

    with threadpool_limits(1):
        for done, outcome in enumerate(outcomes()):
            results[jobs[done][0]].append(outcome)
            progress(done + 1, len(jobs))
    return results


def _with_one_thread(run: Callable[[str, int], Outcome], method: str, seed: int) -> Outcome:
    _limit_threads()
    return run(method, seed)


@cache
def _limit_threads() -> None:
    threadpool_limits(1)


def mean_and_error(values: Sequence[Any] | Array) -> tuple[Any, Any]:
    """Over the first axis. One value has no standard error, which is given as zero."""
    samples = np.asarray(values, float)
    return samples.mean(axis=0), samples.std(axis=0, ddof=int(len(samples) > 1)) / len(samples) ** 0.5


def summary(results: Results) -> list[dict[str, Any]]:
    """`difference` is from the first method, paired by seed."""
    rows, first = [], next(iter(results.values()))
    for metric in first[0].metrics:
        base = np.array([outcome.metrics[metric] for outcome in first])
        for method, outcomes in results.items():
            values = np.array([outcome.metrics[metric] for outcome in outcomes])
            figures = map(float, (*mean_and_error(values), *mean_and_error(values - base)))
            names = ("mean", "sem", "difference", "difference_sem")
            rows.append({"method": method, "metric": metric, **dict(zip(names, figures, strict=True))})
    return rows
