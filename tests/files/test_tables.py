import contextlib
import csv
import io
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairlearn import InputError
from pairlearn._files.output import write_whole
from pairlearn._files.tables import csv_bytes, read_table


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "t.csv"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path)

    return read


def cells(table):
    return {name: column.to_list() for name, column in table.columns.items()}


@pytest.mark.parametrize(
    "content",
    [
        "id,city\n007,NA\n7,Zürich\n",
        "id,city\r\n007,NA\r\n7,Zürich",
        "id,city\r007,NA\r7,Zürich\r",
        "\ufeffid,city\n007,NA\n7,Zürich\n",
        "id,city\n007,NA\n7,Zürich\n".encode("utf-16"),
        ' id , city\n007, "NA"\n"7",Zürich \n',
        "\n\nid,city\n007,NA\n\n,\n7,Zürich\n\n",
        "id,city,\n007,NA,\n7,Zürich,\n",
    ],
)
def test_ordinary_variations_read_alike(read, content):
    assert cells(read(content)) == {"id": ["007", "7"], "city": ["NA", "Zürich"]}


@pytest.mark.parametrize("content", ["\na,b\n1,2\n\n3,4\n", '\na,b\n1,"x\ny"\n,\n3,4\n'])
def test_rows_are_numbered_as_a_spreadsheet_shows_them(read, content):
    assert read(content).lines.tolist() == [3, 5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (",\n,\n", "is empty"),
        ("a,b\n1,2\n3\n", "row 3 has 1 cell, but the first row has 2"),
        ("a,b\n1,2,3\n4\n", "row 2 has 3 cells"),
        ('a,b\n1,"2\n3,4\n', "row 2: the row can't be read"),
        ("a;b\n1;2\n", "separated by semicolons"),
        ("a,a\n1,2\n", "more than one column called 'a'"),
        (",a\n0,1\n", "column 1 has no name"),
        ("a\nZürich\n".encode("cp1252"), "line 2: the text is not UTF-8"),
        (b"PK\x03\x04\0\0", "not a text file"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@given(st.lists(st.text("a0 ,\"'=-@+\né", min_size=1).map(str.strip).filter(bool), min_size=1))
def test_any_text_comes_back_and_none_is_a_formula(read, ids):
    written = csv_bytes({"id": ids, "n": [-1.5] * len(ids)})
    assert cells(read(written)) == {"id": ids, "n": ["-1.5"] * len(ids)}
    for cell, _ in list(csv.reader(io.StringIO(written.decode())))[1:]:
        assert cell[0] not in "=+-@" or cell[1:].isdigit()


@given(st.binary(max_size=30) | st.text('a1,"\n\r; ', max_size=30))
def test_any_bytes_give_a_table_or_an_input_error(read, content):
    with contextlib.suppress(InputError):
        table = read(content)
        assert {len(column) for column in table.columns.values()} == {table.n_rows}


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch, failure):
    path = tmp_path / "out"
    write_whole(path, b"old")

    def fail(_):
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        write_whole(path, b"new")
    assert [(each, each.read_bytes()) for each in tmp_path.iterdir()] == [(path, b"old")]


@pytest.mark.skipif(os.name != "posix", reason="needs links and file modes")
def test_a_rewrite_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "out", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    write_whole(link, b"new")
    assert (link.is_symlink(), path.read_bytes(), path.stat().st_mode & 0o777) == (
        True,
        b"new",
        0o600,
    )
