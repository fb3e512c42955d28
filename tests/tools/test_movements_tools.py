import json

import numpy as np
import pytest

from nudgelab.policies.movements import Movement
from nudgelab.tools.cli import main


def table(separator=","):
    t = np.linspace(0, 2, 41)
    rows = [
        [task, demo, 1.8e9 + each, each, size * each**2]
        for task, demo, size in (("pour", "#1", 1.0), ("pour", "#2", 2.0), ("wipe", "#1", 0.0))
        for each in t
    ]
    return "".join(separator.join(map(str, row)) + "\n" for row in [["task", "demo", "t", "x", "y"], *rows])


def fit(tmp_path, capsys, text, *options, status=0):
    (tmp_path / "shown.csv").write_text(text)
    assert main(["fit", "movements", str(tmp_path / "shown.csv"), "--json", *options]) == status
    printed = capsys.readouterr()
    return printed.err if status else json.loads(printed.out)


def test_fit_parts_a_table_into_movements_and_demonstrations(tmp_path, capsys):
    rows = fit(tmp_path, capsys, table(), "--out", str(tmp_path))
    assert [row["movement"] for row in rows] == ["pour", "pour", "wipe"]
    assert Movement.load(tmp_path / "movement-pour.npz").mean(0.5) == pytest.approx([1, 1.5], abs=0.01)
    assert fit(tmp_path, capsys, table(";").replace(".", ",").upper()) == rows
    assert fit(tmp_path, capsys, table().replace("demo", "Demo_ID")) == rows
    assert "SI units" in fit(
        tmp_path, capsys, table().replace(",t,", ",t (ms),"), "--columns", "x,y", status=2
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("#2", "#1", "time runs backwards"), ("x,y", "a,b", "--columns"), ("x,y", "x,q0", "quaternion")],
)
def test_fit_names_what_is_wrong(tmp_path, capsys, old, new, message):
    assert message in fit(tmp_path, capsys, table().replace(old, new), status=2)


def test_simulate_leaves_out_each_modality(tmp_path, capsys):
    options = ["--rounds", "2", "--seeds", "1", "--leave-out", "--json", "--out", str(tmp_path)]
    assert main(["simulate", "movements", *options]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert {row["metric"] for row in rows} == {"hits", "first_hit"}
    assert len({row["method"] for row in rows}) == 8
