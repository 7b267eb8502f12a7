"""A file that is read in parts gives the rows, or the error, that it gives whole."""

import csv
import gzip
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nearkin
from nearkin.errors import InputError
from nearkin.sources import formats, parts
from nearkin.sources.columns import Reading
from nearkin.sources.files import File
from nearkin.sources.formats import delimited, parquet

CELLS = st.text('ab ,;"\n\r\té東\u0a0a\u010a', max_size=8)
#: The first part settles the layout and the encoding, so it must be a fair sample.
OPENING = [[str(n), f"river flood {n}", "x"] for n in range(40)]


@pytest.fixture(autouse=True)
def _small_parts(monkeypatch):
    monkeypatch.setattr(parts, "PART_SIZE", 300)


def outcome(path, options, *, in_parts):
    """The number of tables and their rows, or the error."""
    file, reading = File.at(path, options.get("encoding")), Reading.of(options)
    try:
        tables = list(formats.read(file, reading, in_parts=in_parts))
        rows = [row for own in tables for row in own.records(np.arange(len(own)))]
    except InputError as error:
        return 0, str(error)
    return len(tables), (rows, [n for own in tables for n in getattr(own, "numbers", None) or ()])


def agree(path, **options):
    count, rows = outcome(path, options, in_parts=True)
    assert rows == outcome(path, options, in_parts=False)[1]
    return count or rows


def table(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows([["id", "text", "tag"], *OPENING, *rows])
    return text.getvalue()


@pytest.mark.parametrize("arrow", [False, True])
@settings(max_examples=30)
@given(
    rows=st.lists(st.lists(CELLS, min_size=3, max_size=3), max_size=12),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from(["", "Floods of the year\r\n\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    packed=st.booleans(),
)
def test_csv(arrow, write, monkeypatch, rows, separator, quoting, title, encoding, packed):
    monkeypatch.setattr(delimited, "ARROW_FROM", 0 if arrow else 1e9)
    content = (title + table(rows * 6, delimiter=separator, quoting=quoting)).encode(encoding)
    assert (
        agree(write("a.csv.gz", gzip.compress(content)) if packed else write("a.csv", content)) > 1
    )


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "odd",
    [
        '1,a 12" record,x',
        '1,"open,x',
        '1,"shut" more,x',
        "1,b,c,d",
        "note",
        "1,cut\nin two,x",
        ",,",
    ],
)
def test_an_odd_row_anywhere(odd, encoding, separator, write):
    rows = [f'{n},"two\nlines",x' if n % 5 == 0 else f"{n},plain,x" for n in range(40)]
    for place in range(40):
        text = table([]) + "\n".join([*rows[:place], odd, *rows[place:]])
        assert agree(write("a.csv", text.replace(",", separator), encoding))


@pytest.mark.parametrize(("name", "options"), [("a.csv", {}), ("a.txt", {"lines": True})])
def test_an_encoding_that_shows_late(name, options, write):
    late = [[str(n), "Le café où nous étions déjà — “très” cher", "à côté"] for n in range(30)]
    assert agree(write(name, table(late), "cp1252"), **options) > 1
    for spaces in range(0, 300, 20):  # wherever in a piece the first sign of it falls
        assert agree(write(name, table([["0", " " * spaces, "x"], *late[:4]]), "cp1252"), **options)
    mixed = table(late).encode() + b"1,caf\xe9,x\n"
    assert "line 72 " in agree(write(name, mixed), encoding="utf-8", **options)
    cut = table(late).encode("utf-16")[:-1]
    assert "line 71 " in agree(write(name, cut), **options)


@given(
    st.lists(st.text("ab \n\r\x0c\u2028\ufeffé\u0a0a", max_size=40), max_size=30),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_lines(write, lines, encoding):
    text = "déjà vu, once more\n" * 40 + "\n".join(lines * 4)
    assert agree(write("a.txt", text, encoding), lines=True) > 1


@given(
    st.lists(
        st.one_of(
            st.dictionaries(st.sampled_from(["text", "tag"]), CELLS | st.integers()).map(
                json.dumps
            ),
            st.sampled_from(["", "  ", '"bare"', '{"text": NaN}']),
        ),
        max_size=40,
    ),
    st.sampled_from(["", '{"text": "cut', "[1]"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_json_lines(write, lines, bad, ending):
    lines = [*['{"text": "river flood"}'] * 30, *lines, bad, '{"text": "last"}']
    found = agree(write("a.jsonl", ending.join(lines)))
    assert f"line {len(lines) - 1} " in found if bad else found > 1


@pytest.mark.parametrize("indent", [None, 1])
def test_a_json_array_is_read_whole(indent, write):
    assert agree(write("a.json", json.dumps([{"text": "river"}] * 99, indent=indent))) == 1


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.txt"])
@pytest.mark.parametrize(
    "content", ["", "\n" * 999, "text\n", "\n" * 999 + "text\na\n", "a\r" * 999]
)
def test_files_with_little_to_cut(name, content, write):
    assert agree(write(name, content), lines=name == "a.txt")


@pytest.mark.parametrize("height", [0, 1, 7, 100])
def test_parquet(height, folder, monkeypatch):
    monkeypatch.setattr(parquet, "_BATCH_ROWS", 7)
    rows = pa.table({"text": pa.array([f"river {n}" * 9 for n in range(height)], pa.string())})
    pyarrow.parquet.write_table(rows, "a.parquet", row_group_size=30)
    assert (agree("a.parquet") > 1) == (height > 7)


@pytest.mark.parametrize("ids", [True, False])
def test_an_index_of_parts_is_that_of_the_whole(ids, write, monkeypatch):
    """The first part's text column holds for all, and equal rows are counted across parts."""
    rows = [f"{n},a river in flood,x" for n in range(40)]
    rows += [f"{n},ash,a remark that is much longer than the text" for n in range(40, 50)]
    rows = ["id,story,remark", *rows]
    path = write("a.csv", "\n".join(rows if ids else [row.partition(",")[2] for row in rows]))
    cut, whole = nearkin.Index(), nearkin.Index()
    cut.add(path)
    monkeypatch.setattr(parts, "PART_SIZE", 1 << 20)
    whole.add(path, column="story")
    assert len(cut) == 50
    assert [(own, cut[own]) for own in cut] == [(own, whole[own]) for own in whole]
    assert list(cut.search("ash remark")) == list(whole.search("ash remark"))


def test_a_row_without_an_id_is_named_by_its_place_in_the_file(write):
    path = write("a.csv", table([["", "no id", "x"]]))
    with pytest.raises(InputError) as whole:
        nearkin.search(path, "river")
    with pytest.raises(InputError) as cut:
        nearkin.Index().add(path)
    assert str(cut.value) == str(whole.value)
