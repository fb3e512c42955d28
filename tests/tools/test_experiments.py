import json
import os

import pytest
from distributed import LocalCluster

from nudgelab.policies.experiment import Outcome, compare
from nudgelab.tools.cli import main

LIMIT = ["limit", "--task", "1d", "--interactions", "8", "--methods", "limit,paper,bayes"]


def rows(capsys, *arguments):
    assert main(["simulate", *arguments, "--seeds", "4", "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_seeds_run_in_other_processes_and_keep_their_order():
    def run(method, seed):
        return Outcome({"process": os.getpid(), "job": len(method) * seed})

    results = compare(run, ["a", "bb"], range(6), always_parallel=True)
    assert [each.metrics["job"] for each in results["bb"]] == [0, 2, 4, 6, 8, 10]
    assert (results["a"][-1].metrics["process"] != os.getpid()) == (len(os.sched_getaffinity(0)) > 1)


def test_this_process_its_workers_and_a_dask_cluster_give_equal_results(capsys, monkeypatch):
    monkeypatch.setattr("nudgelab.policies.experiment.WORTH_WORKERS", 1e9)
    here = rows(capsys, *LIMIT)
    monkeypatch.setattr("nudgelab.policies.experiment.WORTH_WORKERS", 0)
    assert rows(capsys, *LIMIT) == here
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=2, **options) as cluster:
        assert rows(capsys, *LIMIT, "--scheduler", cluster.scheduler_address) == here
        assert cluster.scheduler.n_tasks > 0


@pytest.mark.parametrize("address", ["ws://127.0.0.1:1", "127.0.0.1", "127.0.0.1:port", "tcp://127.0.0.2:1"])
def test_only_tls_or_this_pc_may_be_the_scheduler(address, capsys):
    assert main(["simulate", *LIMIT, "--json", "--scheduler", address]) == 2
    assert "--scheduler" in capsys.readouterr().err
