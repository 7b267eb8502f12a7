"""Faults that fuzzing and a review of the caveats have found, a test for each kind."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest

import nearkin
from nearkin.errors import InputError
from nearkin.sources import parts, streaming


def test_an_unrelated_change_to_a_file_does_not_undo_the_edit_of_another(write):
    def add(name, text, more="", **options):
        index.add(write(name, f"id,text\n1,{text}\n{more}"), **options)
        return index["1"]["text"]

    with nearkin.Index("index") as index:
        add("a.csv", "river"), add("b.csv", "river")
        assert add("a.csv", "flooded") == add("b.csv", "river", "2,ash\n") == "flooded"
        assert add("a.csv", "dry") == add("b.csv", "river", "2,elm tree\n") == "dry"
        assert add("b.csv", "frozen") == add("a.csv", "dry", "3,oak\n") == "frozen"
        assert add("a.csv", "frozen") == "frozen"
        assert add("a.csv", "dry") == "dry"
        assert add("b.csv", "frozen", "2,ash\n", replace=True) == "frozen"
        nearkin.info(index, check=True)
        assert index.remove("1").documents == 2


QUOTED = "text\tn\n" + "".join(f'"river w{n}"\t{n}\n' for n in range(40))


@pytest.mark.parametrize(
    "content",
    [QUOTED + '"ash" tree\t40\n', QUOTED + '"ash\r\ntree"\t40\n', QUOTED.replace("\n", "\r\n", 2)],
    ids=["late stray quote", "other line break in a cell", "mixed line ends"],
)
def test_parts_keep_the_bytes_that_the_whole_keeps(write, monkeypatch, content):
    monkeypatch.setattr(parts, "PART_SIZE", 100)
    monkeypatch.setattr(streaming, "_IN_MEMORY", 10**7)
    source = write("a.tsv", content)
    nearkin.dedup(source, keep="whole.tsv"), nearkin.dedup(source, keep="parts.tsv", memory="1M")
    assert Path("whole.tsv").read_bytes() == Path("parts.tsv").read_bytes()


@pytest.mark.parametrize(
    "cells", [pa.array([b"\xa6iver"]).view(pa.string()), pa.array([2**31 - 1], pa.date32())]
)
def test_a_parquet_cell_that_python_cannot_hold_is_an_input_error(folder, cells):
    pyarrow.parquet.write_table(pa.table({"text": ["river"], "note": cells}), "a.parquet")
    with pytest.raises(InputError, match=r"a\.parquet"):
        nearkin.dedup(Path("a.parquet"), keep="kept.jsonl")


@pytest.mark.parametrize("options", [{}, {"memory": "1M"}])
def test_a_total_below_the_table_is_named(write, monkeypatch, notices, options):
    monkeypatch.setattr(parts, "PART_SIZE", 100)
    monkeypatch.setattr(streaming, "_IN_MEMORY", 10**7)
    nearkin.dedup(write("a.tsv", QUOTED + "Total Oil\t7\n"), **options)
    assert "last row" not in notices()
    nearkin.dedup(write("a.tsv", QUOTED + "Total\t780\n"), **options)
    assert "the last row, 'Total', counts as a document" in notices()


@pytest.mark.parametrize(
    ("sound", "altered"),
    [(b"TABLE documents", b"TABL\xa6 documents"), (b"key17", b"aey17"), (b"key17", b"zey17")],
)
def test_an_altered_catalogue_is_called_damaged(folder, sound, altered):
    with nearkin.Index("index") as index:
        index.add([{"id": f"key{n}", "text": "river"} for n in range(30)])
    file = Path("index/catalogue.sqlite")
    before, _, after = file.read_bytes().rpartition(sound)  # the list of ids follows the rows
    file.write_bytes(before + altered + after)
    with pytest.raises(InputError, match="damaged"), nearkin.Index("index") as index:
        index.remove("key17")
