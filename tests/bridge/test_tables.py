import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nudgelab.bridge import tables
from nudgelab.bridge.tables import load_table
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.paths.table import TRAJECTORY_COLUMNS


def read(folder, text):
    (folder / "path.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return load_table(folder / "path.csv", TRAJECTORY_COLUMNS)


@pytest.mark.parametrize(
    "text",
    [
        "t,q1,q2\n0,0.5,-1\n0.25,1.5,2\n",
        "\ufefft;q1;q2\r\n0;0,5;-1\r\n0,25;1,5;2",
        "T\tQ1\tQ2\r0\t0.5\t-1\r0.25\t1.5\t2\r",
        "Pour, t and q1 by hand, take 3,\n\nt,q1,q2\n,,\n0,0.5,-1\n\n0.25,1.5,2\n,,\n",
        'note, q2 ,"Time (s)",q_1 [rad],\n"a, b",-1,0,.5,\nc,2e0,0.25,+1.5,\n',
        't,q1,q2\n0,"0,5",\N{MINUS SIGN}1\n"0,25","1,5",2\n',
        "# t   q1   q2\n  0   0.5  -1\n# a remark\n0.25  1.5   2 \n",
        "t,q1,q2\ns,[rad],rad\n0,0.5,-1\n0.25,1.5,2\n",
        "sep=;\nt;q1;q2\n0;0.5;-1\n0.25;1.5;2\n",
        "Versuch für Jörg\nt,q1,q2\n0,0.5,-1\n0.25,1.5,2\n".encode("cp1252"),
    ],
)
def test_files_as_people_save_them_read_the_same(tmp_path, text):
    assert read(tmp_path, text).take(["t", "q1", "q2"]).tolist() == [[0, 0.5, -1], [0.25, 1.5, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,q1\n0,0,5\n", "row 2: 3 cells under 2 headings"),
        ("Title\nt,q1\n0,1\n\n1,\n", "row 5: q1 is empty"),
        ("t,q1,q2\n0,1\n", "row 2: q2 is empty"),
        ("t,q1\n0,1\n#VALUE!,1\n", "row 3: t is '#VALUE!'"),
        ("t,q1\ns,deg\n0,1\n", "row 2: t is 's'"),
        ("t,q1\n0,one\n", "row 2: q1 is 'one'"),
        ("t;q1\n999;0,5\n1.000;0,6\n", r"commas in numbers \(row 2\) and points too \(row 3\)"),
        ("t,q1 (deg)\n0,1\n", "not in SI units"),
        ("t,q1,Q1\n0,1,2\n", "two columns named q1"),
        ("0,1\n1,2\n", "no header row"),
        ("", "no header row"),
        ("t,q1\n0,1\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_later_checks_name_the_row_as_a_spreadsheet_shows_it(tmp_path):
    with pytest.raises(InputError, match=r"path\.csv, row 6: time runs backwards"):
        read(tmp_path, "Title\n\nt,q1\n1,0\n\n0,0\n").times()


def test_too_many_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="limit of 2 rows"):
        read(tmp_path, "t,q1\n0,0\n1,0\n2,0\n")


finite = st.floats(allow_nan=False, allow_infinity=False)


@given(st.lists(st.tuples(finite, finite), min_size=1), st.sampled_from([",.", ";,", "\t,", " ."]))
def test_every_number_survives_exactly(tmp_path_factory, rows, style):
    separator, mark = style
    lines = [separator.join(repr(value).replace(".", mark) for value in row) for row in rows]
    table = read(tmp_path_factory.mktemp("table"), "\n".join([f"t{separator}x", *lines]))
    np.testing.assert_array_equal(table.values[:, 1:], rows)
