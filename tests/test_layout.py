import ast

import pytest

from support import ROOT

MAY_IMPORT = {
    "rt_core": {"rt_core"},
    "policies": {"rt_core", "policies"},
    "firmware": {"firmware"},
    "bridge": {"rt_core", "firmware", "bridge"},
    "tools": {"rt_core", "policies", "firmware", "bridge", "tools"},
}
REFERENCES = {"pinocchio", "mujoco", "movement_primitives", "torch"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_point_one_way_and_use_full_names(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for first, *rest in imports(path):
            assert first not in MAY_IMPORT, f"{path}: a bare name poisons the kernel cache"
            assert first != "nudgelab" or rest[0] in MAY_IMPORT[folder], path
            assert first not in REFERENCES or path.parent.name in ("bench", "templates"), path
            assert first != "scipy" or folder in ("policies", "tools"), (
                f"{path}: SciPy slows the core's start"
            )
