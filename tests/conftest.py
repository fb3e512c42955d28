import os

import pytest
from hypothesis import settings

from nudgelab.policies.limit import train_limit

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # some tests import onnxruntime themselves

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--rig", help="also run the hardware-in-the-loop checks on this rig file's real boards")


@pytest.fixture(scope="session")
def policy(tmp_path_factory):
    path = tmp_path_factory.mktemp("policy") / "policy.onnx"
    path.write_bytes(train_limit(interactions=20).onnx)
    return path


@pytest.fixture(autouse=True)
def _no_stored_passes(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
