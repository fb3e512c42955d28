import re

from nudgelab.rt_core.status import Cause
from support import ROOT

MANUAL = (ROOT / "docs/safety.md").read_text()


def defined_in(folder):
    return {name for path in folder.rglob("*.py") for name in re.findall(r"def (test_\w+)", path.read_text())}


def test_the_safety_page_names_only_tests_that_exist_and_every_drill_and_cause():
    named = set(re.findall(r"`(test_\w+)`", MANUAL))
    assert named - defined_in(ROOT / "tests") == set()
    assert all("safety_page" in name for name in defined_in(ROOT / "tests/drills") - named)
    assert [cause for cause in Cause if cause and f"`{cause.name.lower()}`" not in MANUAL] == []
