"""`dedup --keep` and `--prefer`."""

import datetime
import gzip
import json
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import python_calamine

from nearkin import InputError, OutputError, dedup

TABLE = 'id;Text;price\r\n007;"=oak; desk";1,50\r\n008;=Oak desk;2\r\n009;"pine\nbed";\r\n'
KEPT = [
    {"id": "007", "Text": "=oak; desk", "price": "1,50"},
    {"id": "009", "Text": "pine\nbed", "price": ""},
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["out.csv", "out"])
def test_a_csv_stays_as_it_came(write, encoding, name):
    dedup(write("a.csv", TABLE, encoding), keep=name)
    assert Path(name).read_bytes() == TABLE.replace("008;=Oak desk;2\r\n", "").encode(encoding)


def test_into_other_formats(write):
    source = write("a.csv", TABLE)
    for name in ("out.json", "out.jsonl.gz", "out.parquet", "out.xlsx"):
        dedup(source, keep=name)
    assert json.loads(Path("out.json").read_text()) == KEPT
    lines = gzip.decompress(Path("out.jsonl.gz").read_bytes()).splitlines()
    assert list(map(json.loads, lines)) == KEPT
    assert pyarrow.parquet.read_table("out.parquet").to_pylist() == KEPT
    sheet = python_calamine.load_workbook("out.xlsx").get_sheet_by_index(0, load_merged_cells=False)
    assert sheet.to_python() == [list(KEPT[0]), *(list(row.values()) for row in KEPT)]


def test_jsonl_keeps_its_very_lines(write):
    lines = ['{"text":"oak",  "n": 1.10, "big": 1e400}\n', '{"text": "oak"}\n', '{"text": "elm"}\n']
    dedup(write("a.jsonl", "".join(lines)), keep="out.jsonl")
    assert Path("out.jsonl").read_text() == lines[0] + lines[2]


def test_parquet_keeps_its_types(folder):
    days = [datetime.date(2027, 1, day) for day in (1, 2, 3)]
    table = pa.table({"text": ["a", "a", "b"], "n": pa.array([1, 2, None], pa.int8()), "on": days})
    pyarrow.parquet.write_table(table, "a.parquet")
    dedup(Path("a.parquet"), keep="out.parquet")
    assert pyarrow.parquet.read_table("out.parquet") == table.take([0, 2])


def test_a_matrix(folder):
    dedup(np.array([[1, 2], [2, 4], [3, 0]], np.int16), keep="out.npy")
    assert (np.load("out.npy").tolist(), np.load("out.npy").dtype) == ([[1, 2], [3, 0]], np.int16)


def test_shards(write):
    write("in/a.csv", "text\noak\nelm\n")
    write("in/more/b.jsonl.gz", gzip.compress(b'{"text": "oak"}\n{"text": "yew"}\n'))
    write("in/more/c.csv", "text\nelm\n")
    dedup(Path("in"), keep="out")
    assert Path("out/a.csv").read_text() == "text\noak\nelm\n"
    assert gzip.decompress(Path("out/more/b.jsonl.gz").read_bytes()) == b'{"text": "yew"}\n'
    assert Path("out/more/c.csv").read_text() == "text\n"
    for taken in ("out", "in"):
        with pytest.raises(OutputError, match="new or empty folder"):
            dedup(Path("in"), keep=taken)


def test_documents_give_a_list_that_includes_the_unread(write, command):
    for name, content in {"a.txt": "oak", "b.txt": "Oak", "c.txt": "elm", "d.pdf": "torn"}.items():
        write(f"in/{name}", content)
    assert command("dedup", "./in", "--keep", "keep.txt")[0] == 1
    assert Path("keep.txt").read_text() == "./in/a.txt\n./in/c.txt\n./in/d.pdf\n"


def test_a_cell_that_excel_would_cut_is_refused(folder):
    with pytest.raises(OutputError, match="32,767 characters"):
        dedup(["long " * 7000], keep="out.xlsx")
    assert not os.listdir()


def test_prefer_longest():
    page = " ".join(f"w{i}" for i in range(99))
    found = dedup([page, f"{page} more", page], prefer="longest")
    assert [(row.id, row.kept) for row in found] == [(0, 1), (2, 1)]


@pytest.mark.parametrize(
    "values",
    [
        [9, None, 10],
        ["9,5", "", "10"],
        ["no", "", "Yes"],
        ["2026-12-31", "", "2027-01-02T08:00:00Z"],
        ["31/01/2027", "", "01/02/2027"],
        ["01/31/2027", "", "02/01/2027"],
        ["02.01.2027", "", "01.02.2027"],
        ["Dec 31, 2026", "", "2 January 2027"],
        [datetime.date(2026, 1, 1), None, datetime.date(2027, 1, 1)],
    ],
)
def test_prefer_a_column(values):
    rows = [{"text": "oak", "merit": value} for value in values]
    assert dedup(rows, prefer="merit").remaining.tolist() == [2]
    assert dedup(rows, prefer="merit:lowest").remaining.tolist() == [0]


@pytest.mark.parametrize(
    ("values", "message"),
    [(["01/02/2027", "02/01/2027"], "day or its month first"), (["3", "soon"], "row 2 has 'soon'")],
)
def test_prefer_does_not_guess(values, message):
    with pytest.raises(InputError, match=message):
        dedup([{"text": "oak", "merit": value} for value in values], prefer="merit")
