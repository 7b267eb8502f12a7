"""Tables as people save them give the clean file's rows, or a message that names the cause."""

import csv
import gzip
import io
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

import nearkin
from nearkin import InputError
from nearkin.sources.columns import Reading
from nearkin.sources.formats import delimited
from nearkin.sources.loading import load

ROWS = [("007", "Café crème, s'il vous plaît"), ("008", 'A "quoted" word;\nand a second line')]
RECORDS = [{"id": own, "text": text} for own, text in ROWS]


def read(path, **options):
    documents = load(Path(path), Reading.of(options))
    return [(own, documents.text(row)) for row, own in enumerate(documents.ids)]


def saved(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


@pytest.fixture(params=["careful", "arrow"])
def _each_parser(request, monkeypatch):
    if request.param == "arrow":
        monkeypatch.setattr(delimited, "ARROW_FROM", 0)


@pytest.mark.usefixtures("_each_parser")
@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "top",
    [
        [["id", "text"]],
        [[" ID ", "Text"]],
        [["Monthly export"], [], ["id", "text"]],
        [["Monthly export", ""], ["Printed:", "Monday"], ["id", "text"], ["", ""]],
    ],
)
def test_one_table_saved_many_ways(write, separator, encoding, top):
    text = saved([*top, ROWS[0], [], ["", " "], ROWS[1], []], delimiter=separator)
    assert read(write("a.csv", text, encoding)) == ROWS


@pytest.mark.usefixtures("_each_parser")
@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("text\nred, ripe\ngreen, hard\n", ["red, ripe", "green, hard"]),
        ("name\nLee, Ann\nRoy, Bo\n", ["Lee, Ann", "Roy, Bo"]),
        ('name\n"Lee, Ann"\nBo\n', ["Lee, Ann", "Bo"]),
        ("Our members\n\nname\nAnn\nBo\n", ["Ann", "Bo"]),
        ("# Exported on Monday\nname\nAnn\nBo\n", ["Ann", "Bo"]),
        ("name\n\nAnn\nBo\n", ["Ann", "Bo"]),
        ("sep=;\nid;text\n1;a,b\n", ["a,b"]),
        ('id, text\n1, "a, b"\n', ["a, b"]),
        ('id\ttext\n1\t"Stop," he said\n2\t"go\n', ['"Stop," he said', '"go']),
        ('id,text\n1,a 5" disk\n2,a 3" disk\n', ['a 5" disk', 'a 3" disk']),
        ("id,text,note\n1,a\n2,b,c,,\n", ["a", "b"]),
        (",name\n0,Ann Lee\n1,Bo Roy\n", ["Ann Lee", "Bo Roy"]),
        (
            "kind,body\ntext,one two three four\nnote,five six seven\n",
            ["one two three four", "five six seven"],
        ),
        ("id,text\r1,a\r2,b\r", ["a", "b"]),
        (f"id,text\n1,{'long ' * 99_999}\n", ["long " * 99_999]),
        ("id,text\n", []),
        ("", []),
    ],
    ids=lambda value: str(value)[:30],
)
def test_awkward_tables(write, content, texts):
    assert [text for _, text in read(write("a.csv", content))] == texts


@pytest.mark.usefixtures("_each_parser")
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,text\n1,a\n2,b,c\n", "line 3 has 3 cells"),
        ('id,text\n1,"open\n2,b\n', "line 2 has a quote that is not closed"),
        ("id,text,n\n1,broken\nline,5\n", "line 3 has 2 of the header's 3"),
        ("id,text\n1,broken\nline\n", "line 3 has 1 of"),
        ("id,text\n7,a\n8,b\n7,c\n", "'7' is on row 1 of a.csv and on row 3"),
        ("id,text\n7,a\n,b\n", "row 2 has no id"),
        ("text,text\na,b\n", "both named"),
        ("1,one two three\n2,four five six\n", "no header"),
        ("name\nLee,Ann\nRoy,Bo\n", "could be a title"),
        ("name,city\nAnn,Leeds\n", "'name', 'city'"),
    ],
)
def test_doubtful_tables(write, content, message):
    with pytest.raises(InputError, match=message):
        read(write("a.csv", content))


@pytest.mark.usefixtures("_each_parser")
@given(st.lists(st.lists(st.text('ab ,;"\r\n', max_size=6), min_size=2, max_size=2), max_size=6))
def test_whatever_a_csv_writer_saves_is_read_back(write, rows):
    path = write("a.csv", saved([["title", "text"], *rows]))
    expected = ["\n".join(row) for row in rows if "".join(row).strip()]
    assert [text for _, text in read(path)] == expected


@given(st.text('a,"\n', max_size=14))
def test_the_two_parsers_agree_on_anything(write, monkeypatch, body):
    path, outcomes = write("a.csv", f"title,text\n{body}"), []
    for size in (0, 1000):
        monkeypatch.setattr(delimited, "ARROW_FROM", size)
        try:
            outcomes.append(read(path))
        except InputError as error:
            outcomes.append(str(error))
    assert outcomes[0] == outcomes[1]


def test_an_accent_far_into_a_file(write):
    text = "text\n" + "plain words\n" * 30_000 + "Café crème brûlée à la française\n"
    for encoding in ("utf-8", "cp1252"):
        assert read(write("a.csv", text, encoding))[-1][1].startswith("Café crème")


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize(
    "content",
    [
        "\n\n".join(map(json.dumps, RECORDS)),
        "\r".join(map(json.dumps, RECORDS)),
        "\ufeff" + json.dumps(RECORDS, indent=2, ensure_ascii=False),
        json.dumps({"count": 2, "tags": ["x"], "items": RECORDS}),
        json.dumps({key: dict(enumerate(row[key] for row in RECORDS)) for key in ("id", "text")}),
    ],
)
def test_json_shapes(write, name, content):
    assert read(write(name, content)) == ROWS


def test_json_as_python_writes_it(write):
    content = '{"id": 1.0, "text": NaN}\n{"id": 2, "text": "a\u2028b \\ud83d"}\n'
    assert read(write("a.jsonl.gz", gzip.compress(content.encode()))) == [
        ("1", ""),
        ("2", "a\u2028b \ud83d"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"text": "a"}\n{"text": "b\n', "line 2 is not valid JSON"), ("[" * 99_999, "too deeply")],
    ids=["cut", "deep"],
)
def test_bad_json(write, content, message):
    with pytest.raises(InputError, match=message):
        read(write("a.jsonl", content))


def test_a_line_in_another_encoding_is_named(write):
    content = '{"text": "café crème"}\n'.encode() * 20_000 + b'{"text": "caf\xe9"}\n'
    with pytest.raises(InputError, match="line 20001 is not valid UTF-8"):
        nearkin.dedup(write("a.jsonl", content))


def test_lines(write):
    path = write("a.txt", "one, two\r\n\r\nthree\u2028four\n \n")
    assert read(path, lines=True) == [("1", "one, two"), ("3", "three\u2028four")]


def test_parquet(folder):
    pyarrow.parquet.write_table(pa.Table.from_pylist(RECORDS), "a.parquet")
    assert read("a.parquet") == ROWS


def test_a_workbook(folder, notices):
    rows = [["Stock list"], [], [None, "ID", "Text"], [None, 7.0, 1250.0], [], [None, "008", "oak"]]
    path = workbook("a.xlsx", Notes=[["read me"], ["first"]], Stock=rows)
    assert read(path) == [("7", "1250"), ("008", "oak")]
    assert "'Stock'" in notices()
    assert read(path, sheet="notes") == [("1", "first")]
    with pytest.raises(InputError, match="--sheet"):
        read(workbook("b.xlsx", One=[["name"], ["a"]], Two=[["name"], ["b"]]))


def test_several_files_number_their_rows_by_path(write):
    write("in/b.csv", "text\noak\n")
    write("in/a.jsonl", '{"text": "oak"}\n')
    assert read("in") == [("in/a.jsonl:1", "oak"), ("in/b.csv:1", "oak")]


@pytest.mark.parametrize(
    "content",
    ["x,y\n1.5,2000\n", "x;y\n1,5;2.000\n", 'x,y\n1.5,"2,000"\n', "x;y\n1,50;2 000\n"],
)
def test_numbers_as_people_write_them(write, content):
    assert load(write("a.csv", content), Reading.of({"vectors": "x,y"})).matrix.tolist() == [
        [1.5, 2000]
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x;y\n1,500;2\n", "1,500 could be"),
        ("x;y\n1.500;2\n", "1.500 could be"),
        ("x,y\n1,2\n3,n/a\n", "row 2 has 'n/a' in the column 'y'"),
    ],
)
def test_doubtful_numbers(write, content, message):
    with pytest.raises(InputError, match=message):
        nearkin.pairs(write("a.csv", content), vectors="x,y")


def test_a_pickle_is_not_loaded(folder):
    np.save("a.npy", np.array([[{}]], object))
    with pytest.raises(InputError, match="allow_pickle"):
        read("a.npy")
