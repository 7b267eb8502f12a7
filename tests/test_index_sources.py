"""An index of several sources keeps what is peculiar to each."""

import json
import shutil
from pathlib import Path

import pytest

import nearkin
from nearkin import InputError, OptionError
from nearkin.sources import parts
from nearkin.store import holdings


@pytest.fixture
def index(folder):
    with nearkin.Index("index", language="en") as own:
        yield own


def passing(index, where):
    return sorted(hit.id for hit in index.search("lamp", where=where))


def test_an_open_index_follows_a_replaced_folder(index):
    index.add(["river"]), index.search("river"), nearkin.add("other", ["ash", "volcano ash"])
    shutil.rmtree("index"), Path("other").rename("index")
    assert (len(index), index[0]["text"], len(index.search("ash"))) == (2, "ash", 2)


def test_where_reads_each_file_in_its_own_way(index, write):
    index.add(
        write("de.csv", "id;text;price;day\na;lamp;1.200,5;03/04/2027\nb;lamp;1,25;13/04/2027\n"),
        write("us.csv", 'id,text,price,day\nc,lamp,"1,200.5",03/04/2027\nd,lamp,1.5,04/13/2027\n'),
        [{"id": "e", "text": "lamp", "price": 1.125}],
    )
    assert passing(index, "price<2") == ["b", "d", "e"]
    assert passing(index, "price=1200.5") == ["a", "c"]
    assert passing(index, "day<2027-04-01") == ["c"]
    assert passing(index, "day=2027-04-13") == ["b", "d"]


def test_column_names_in_any_case_and_a_choice_of_nothing(index):
    index.add([{"id": "a", "text": "lamp", "Tag": "x"}], [{"ID": "b", "Text": "lamp", "tag": "x"}])
    assert (passing(index, "TAG=x"), passing(index, {"tag": []})) == (["a", "b"], [])


def test_a_guessed_column_is_remembered_but_not_trusted_by_dedup(index, write):
    head = "id,code,remark\n1,A1,the lamp by the door is broken\n"
    index.add(write("a.csv", head))
    index.add(write("a.csv", f"{head}2,{'a much longer text about the river ' * 9},lamp\n"))
    assert (passing(index, []), len(index.search("river"))) == (["1", "2"], 0)
    with pytest.raises(InputError, match="--column"):
        nearkin.dedup(index)
    assert len(nearkin.dedup(index, column="remark")) == 0


def test_two_feeds_may_use_one_guid(index, write):
    feed = (
        '<rss version="2.0"><channel><item><guid>1</guid><title>{}</title></item></channel></rss>'
    )
    feeds = write("a.rss", feed.format("river")), write("b.rss", feed.format("ash"))
    assert (index.add(*feeds)[0], index.add(*feeds)[0]) == ((2, 0, 0, 0, 2), (0, 0, 2, 0, 2))


@pytest.mark.parametrize("late", [False, True])
def test_parts_of_json_lines_have_the_columns_of_the_whole(late, index, write, monkeypatch):
    monkeypatch.setattr(parts, "PART_SIZE", 64)
    rows = [{"title": "lamp", "text": "oil"}] * 6 + [{"text": "lamp wick", "note": "a b c"}] * 6
    rows = [{"id": f"r{n}"} | row for n, row in enumerate(rows[:: -1 if late else 1])]
    file = write("a.jsonl", "\n".join(map(json.dumps, rows)))
    index.add(file)
    assert list(index.search("lamp", k=20)) == list(nearkin.search(file, "lamp", k=20))


def test_a_shared_row_that_one_file_edits_stays_edited(index, write, monkeypatch):
    monkeypatch.setattr(holdings, "_TICK", 0)  # files count as settled as soon as they are written
    monkeypatch.setattr(holdings, "_COARSE_TICK", 0)
    files = write("a.csv", "id,text\n1,river\n"), write("b.csv", "id,text\n1,river\n")
    index.add(*files), write("a.csv", "id,text\n1,flooded\n")
    index.add(*files)
    for order in (files, files[::-1], files):
        assert (index.add(*order).updated, index[1]["text"]) == (0, "flooded")


@pytest.mark.parametrize("python_first", [False, True])
def test_prune_spares_what_python_added_too(python_first, index, write):
    sources = [write("a.csv", "id,text\n1,river\n2,ash\n"), [{"id": "1", "text": "river"}]]
    index.add(*sources[:: -1 if python_first else 1])
    Path("a.csv").unlink()
    assert (index.add(Path("a.csv"), prune=True).removed, list(index)) == (1, ["1"])


def test_prune_lets_a_renamed_and_edited_file_through(index, write):
    index.add(write("rows/a.csv", "id,text\n1,river\n2,ash\n").parent)
    Path("rows/a.csv").unlink(), write("rows/b.csv", "id,text\n1,flood\n")
    with pytest.raises(InputError, match="--replace"):
        index.add(Path("rows"))
    assert index.add(Path("rows"), prune=True)[0] == (0, 1, 0, 1, 1)


def test_rebuild_cannot_choose_another_column(index):
    index.add([{"text": "river", "note": "ash"}])
    with pytest.raises(OptionError, match="--column needs a source"):
        index.add(rebuild=True, column="note")


def test_dedup_keeps_from_an_index_of_document_files(index, write):
    write("notes/a.txt", "river"), write("notes/b.txt", "river"), write("notes/c.txt", "ash")
    index.add(Path("notes")), shutil.rmtree("notes")
    nearkin.dedup(index, keep="kept.jsonl")
    kept = map(json.loads, Path("kept.jsonl").read_text("utf-8").splitlines())
    assert [Path(row["path"]).name for row in kept] == ["a.txt", "c.txt"]


def test_a_merge_erases_a_removed_document_s_column_name(index):
    index.add([{"text": "river"}], [{"text": "ash", "diagnosis": "none"}])
    index.remove(1, merge=True)
    assert not any(b"diagnosis" in own.read_bytes() for own in Path("index").iterdir())
