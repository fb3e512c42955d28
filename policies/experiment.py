"""Comparing methods against simulated people: the same seeds for each, and their mean and standard error."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError, suggestion

MOST_SEEDS = 10_000


@dataclass(frozen=True)
class Outcome:
    """Of one method with one seed."""

    metrics: Mapping[str, float]
    curves: Mapping[str, Array] = field(default_factory=dict)


Results = dict[str, list[Outcome]]


def chosen_methods(methods: Sequence[str], known: Sequence[str]) -> list[str]:
    if unknown := [method for method in methods if method not in known]:
        raise InputError(f'There is no method "{unknown[0]}". {suggestion(unknown[0], known)}')
    return list(dict.fromkeys(methods or known))


def seed_range(count: int, first: int) -> range:
    if not (1 <= count <= MOST_SEEDS and first >= 0):
        raise InputError(
            f"An experiment takes 1 to {MOST_SEEDS:,} seeds, and a first one that is not negative."
        )
    return range(first, first + count)


def compare(
    run: Callable[[str, int], Outcome],
    methods: Sequence[str],
    seeds: Sequence[int],
    progress: Callable[[int, int], None] = lambda _done, _all: None,
) -> Results:
    """Runs share the CPUs, since their kernels release the GIL."""
    results: Results = {method: [] for method in methods}
    jobs = [(method, seed) for seed in seeds for method in methods]
    threads = ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 4))
    try:
        for done, outcome in enumerate(threads.map(lambda job: run(*job), jobs)):
            results[jobs[done][0]].append(outcome)
            progress(done + 1, len(jobs))
    finally:
        threads.shutdown(cancel_futures=True)
    return results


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
