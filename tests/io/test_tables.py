import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrviewer.core.errors import InputError
from mrviewer.core.table import Table
from mrviewer.io.formats.tables import read_csv, read_table, write_csv

CLEAN = "subject,group,Volume (ml)\n007,normal,1.25\n012,ftd,1234.5\n013,ftd,-0.5\n"


def read(tmp_path, text, name="cohort.csv"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
        CLEAN.replace("1234.5", '"1,234.5"').replace("-", "−"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("normal", "normal\0"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Memory clinic, spring\n\n" + CLEAN,
        "Memory clinic,,\n,,\n" + CLEAN.replace("\n012", "\n,,\n\n012") + ",,\n",
        CLEAN.replace("subject,group,Volume (ml)", "SUBJECT, Group , volume_ml"),
        "".join(f",{line},,\n" for line in CLEAN.splitlines()),
        CLEAN.replace("013", CLEAN.splitlines()[0] + "\n013"),
    ],
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(tmp_path, text):
    table = read(tmp_path, text)
    assert table.texts("subject") == ["007", "012", "013"]
    assert table.texts("group") == ["normal", "ftd", "ftd"]
    assert table.numbers("Volume (ml)").tolist() == [1.25, 1234.5, -0.5]


def test_a_workbook_with_a_title(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Clinic"], [], ["subject", "age"], [7, 61.5], ["012", 70]):
        book.active.append(row)
    book.save(tmp_path / "cohort.xlsx")
    table = read_table(tmp_path / "cohort.xlsx")
    assert table.texts("subject") == ["7", "012"] and table.numbers("age").tolist() == [61.5, 70]


def test_an_empty_corner_and_empty_last_cells_do_not_move_the_header(tmp_path):
    assert read(tmp_path, ",a,b\nx,1,2\ny,3,4\n").columns == ("", "a", "b")
    assert read(tmp_path, "id,age,note\n1,60,\n2,61,\n3,62,late\n").columns == ("id", "age", "note")
    assert read(tmp_path, "My list\nid,age,note\n1,,\n2,,\n3,62,late\n").columns == ("id", "age", "note")
    assert read(tmp_path, "age\n60\n61\n").numbers("age").tolist() == [60, 61]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id;x\na;1,234\nb;2,345\n", "row 2: x is '1,234', which may have a decimal comma"),
        ("id;x\na;1.5\nb;2,5\n", "row 3: x is '2,5', which does not use the decimal mark"),
        ("id,x\na,1\n\nb,NA\n", "row 4: x has no value"),
        ("id,x\na,1\nb,tall\n", "row 3: x is 'tall', which is not a number"),
        ("id,x\na,1\nb,1e999\n", "too large"),
        ("id,x\na,1\nb,2\nc,3,5\n", "row 4: it has 3 values"),
        ("id,y\na,1\n", "there is no column x. Its columns are: id, y"),
        ("id,x,x\na,1,2\n", "2 columns are called x"),
        ("id,x\n", "at least one row"),
        ("\n", "empty"),
        (b"id,x\n\xe9,1\n", "not UTF-8"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"cohort.csv.*{cause}"):
        read(tmp_path, text).numbers("x")


def test_a_damaged_workbook_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cohort\.xlsx: this is not a readable workbook"):
        read(tmp_path, CLEAN, "cohort.xlsx")


@given(
    st.lists(
        st.tuples(
            st.text("ab,;\"'=+-@ é\t|", min_size=1).map(
                lambda text: f"{text.strip().lstrip(chr(39))}z".strip()
            ),
            st.floats(allow_nan=False, allow_infinity=False),
        ),
        min_size=1,
    )
)
def test_what_is_written_reads_back(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("table") / "table.csv"
    write_csv(Table(("name", "value"), tuple(rows)), path)
    table = read_table(path)
    assert table.texts("name") == [name for name, _ in rows]
    np.testing.assert_array_equal(table.numbers("value"), [value for _, value in rows])


@pytest.mark.parametrize("rows", [(), (("007", -1.5e-9), ("=1+1", np.inf), ("-left", 3.0))])
def test_a_written_table_is_read_back_as_it_was(tmp_path, rows):
    table = Table(("@subject", "value"), rows)
    write_csv(table, tmp_path / "table.csv")
    assert read_csv(tmp_path / "table.csv") == table
