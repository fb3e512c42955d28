import re
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nudgelab.bridge.tables import Labels, bulk, lines, load_table, rows, scanner
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.paths.table import TRAJECTORY_COLUMNS


def use_kernel(patch, used):
    for threshold in ("WORTH_IMPORTING_NUMBA", "WORTH_LOADING_KERNEL"):
        patch.setattr(bulk, threshold, 0 if used else np.inf)


@pytest.fixture(autouse=True, params=["small", "large"])
def either_size(request, monkeypatch):
    use_kernel(monkeypatch, request.param == "large")


def read(folder, text, wanted=TRAJECTORY_COLUMNS, *words, **options):
    (folder / "path.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return load_table(folder / "path.csv", wanted, *words, **options)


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
        '"Time\n(s)","q1\n(rad)",q2\r\r\n0,0.5,-1\r\r\n0.25,1.5,2\r\r\n',
        "timestamp,t,q1,q2\n2026-01-02 10:00,0,0.5,-1\n2026-01-02 10:01,0.25,1.5,2\n",
        "Logged:,t,q1,and more\nt,q1,q2\n0,0.5,-1\n0.25,1.5,2\n",
        't,q1,q2,note\n0,0.5,-1,"two\nlines, 5"" long"\n0.25,1.5,2,5" long\n',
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
        ("t,q1\ns,deg\n0,1\n", r'q1 is in "deg", not in SI units'),
        ('t,q1,note\n0,1,"slow\n1,2,\n2,3,\n', "row 2: a quote"),
        ('t,q1\n0,1\n"1,500",2\n', "row 3: 1,500 could have a decimal mark or a thousands"),
        ("t;q1\n0;1\n1.500;2\n", "row 3: 1.500 could have"),
        ("t;q1\n1 200,5;1\n", "no thousands separator"),
        ("t,q1\n10:00:01,1\n", "Give times in seconds"),
        ("t,q1\n0,1\nt,q1\n0,1\n", "row 3: the header stands here again"),
        ("secs,joint1\n0,1\n", 'it begins "secs,joint1"'),
        pytest.param("t,q1\n" + "0,1," * 300_000, "longer than the limit of 1 MB", id="one line"),
        pytest.param("t,q1" + ",a" * 20_000, "limit of 16,384 columns", id="wide"),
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
    monkeypatch.setattr(rows, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="limit of 2 rows"):
        read(tmp_path, "t,q1\n0,0\n1,0\n2,0\n")


def test_labels_stay_apart_and_a_row_of_units_is_none_of_them(tmp_path):
    who, wanted = Labels(), re.compile("who|torque")
    text = (
        "Who;Torque\n;N m/kg\nMüller;1\nMöller;2\n".encode("cp1252")
        + "José A;3\njose\u0301\xa0 a;4\n".encode()
    )
    table = read(tmp_path, text, wanted, {"who": who}, si="")
    assert table.take(["who", "torque"]).tolist() == [[0, 1], [1, 2], [2, 3], [2, 4]]
    with pytest.raises(InputError, match="row 3: who is empty"):
        read(tmp_path, "who,torque\na,1\n,2\n", wanted, {"who": Labels()})


def test_numbers_as_labels_stay_apart_beside_decimal_commas(tmp_path):
    table = read(tmp_path, "trial;t\n1;0,5\n2;0,5\n0;1\n", re.compile("trial|t"), {"trial": Labels()})
    assert table.take(["trial", "t"]).tolist() == [[0, 0.5], [1, 0.5], [2, 1]]


def test_a_data_frame_is_a_table():
    frame = pandas.DataFrame({"note": ["a", "b"], "t": [0, 1], "q1": [0.5, 2]})
    assert load_table(frame, TRAJECTORY_COLUMNS).take(["t", "q1"]).tolist() == [[0, 0.5], [1, 2]]


def test_memory_does_not_grow_with_unused_columns(tmp_path):
    text = "t,q1" + ",note\n" + ("0.5,1," + "a" * 6000 + "\n") * 3000
    read(tmp_path, text[:100_000].rpartition("\n")[0])
    (tmp_path / "path.csv").write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "MAX_ROWS", 4000)  # rows are reserved, though not touched
        tracemalloc.start()
        table = load_table(tmp_path / "path.csv", TRAJECTORY_COLUMNS)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert len(table.values) == 3000
    assert peak < len(text) / 2


@pytest.mark.parametrize("style", [",.", ";,", "\t,", " ."])
def test_every_number_has_the_bits_that_python_gives_it(tmp_path, style):
    (separator, mark), random = style, np.random.default_rng(ord(style[0]))
    anything = random.integers(0, 0x7FF << 52, 500).view(float).tolist()
    usual = (random.normal(size=500) * 10.0 ** random.integers(-8, 19, 500)).tolist()
    halfway = [(Decimal(x) + Decimal(np.nextafter(x, np.inf))) / 2 for x in usual]
    cells = ["0.5", "9007199254740993", "9007199254740995", "1e23", "5e-324", "-0.0", "1" * 20, "1e0005"]
    cells += [format(x, form) for x in anything + usual for form in ("", ".18e", ".6f", ".17g", ".19f")]
    cells += [format(x, form) for x in halfway for form in (".17e", ".18e", ".25e")]
    text = "".join(f"{number}{separator}{cell.replace('.', mark)}\n" for number, cell in enumerate(cells))
    table = read(tmp_path, f"t{separator}x\n{text}")
    assert table.values[:, 2].tobytes() == np.array(list(map(float, cells))).tobytes()


NUMBERS = st.sampled_from(["1", "-2.5", " 3 ", "1e3", ".5", "+7.", '"4.25"', "0.1234567890123456789012"])
ANY_CELL = st.one_of(NUMBERS, NUMBERS, st.text('1.,;e-"# a\t\n', max_size=3))


@given(
    st.lists(st.tuples(NUMBERS, ANY_CELL, ANY_CELL, NUMBERS) | st.lists(ANY_CELL, max_size=6), max_size=12),
    st.sampled_from(",;\t "),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([dict, Labels, None]),
)
def test_reading_in_bulk_changes_nothing(tmp_path_factory, cells, separator, ending, words):
    """Against the same file read row by row."""
    folder = tmp_path_factory.mktemp("table")
    text = ending.join(map(separator.join, [["t", "note", "y", "x"], ["0.5"] * 4, *cells, *cells]))

    def outcome():
        try:
            known = {"y": words({"a": 9.0, "": 8.0})} if words else {}
            return read(folder, text, TRAJECTORY_COLUMNS, known).values.tolist()
        except InputError as error:
            return str(error)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "BLOCK_BYTES", 40)
        patch.setattr(scanner, "BLOCK_BYTES", 70)
        in_bulk = outcome()
    with pytest.MonkeyPatch.context() as patch:
        use_kernel(patch, False)
        patch.setattr(bulk._WholeBlocks, "read", lambda _self, _values, row, _mark: (0, row))
        assert in_bulk == outcome()
