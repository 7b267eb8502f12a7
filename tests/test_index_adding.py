"""What adding again does: the rules in docs/stored-index.md."""

import io
import json
import os
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

import nearkin
from nearkin.errors import InputError, OptionError
from nearkin.sources import formats, parts
from nearkin.store import adding, holdings, intake
from nearkin.text import terms


@pytest.fixture
def index(folder):
    with nearkin.Index("index", language="en") as own:
        yield own


@pytest.fixture
def reads(monkeypatch):
    """The names of the files that are read. Files count as settled as soon as they are written."""
    names, read = [], formats.read
    monkeypatch.setattr(holdings, "_TICK", 0)
    monkeypatch.setattr(holdings, "_COARSE_TICK", 0)
    monkeypatch.setattr(
        formats, "read", lambda f, *a, **k: names.append(f.name) or read(f, *a, **k)
    )
    return names


def texts(index, column="text"):
    return [index[own][column] for own in index]


def feed(*entries):
    item = "<item><guid>{0}</guid><link>https://news.example/{0}</link><title>{1}</title></item>"
    items = "".join(item.format(*own) for own in entries)
    return (
        f'<?xml version="1.0"?><rss version="2.0"><channel><title>N</title>{items}</channel></rss>'
    )


def test_a_new_word_is_found_and_an_old_one_forgotten(index):
    index.add(["river flood", "river bridge"]), index.add(["volcano ash"]), index.remove(0)
    assert [hit.id for hit in index.search("volcano flood")] == [2]
    fresh = nearkin.search(["river bridge", "volcano ash"], "river volcano ash", language="en")
    assert [hit.score for hit in index.search("river volcano ash")] == [hit.score for hit in fresh]


def test_positions_count_on_and_pass_over_ids(index, monkeypatch):
    monkeypatch.setattr(adding, "_ITEMS", 2)
    index.add(["river"] * 2), index.remove(1), index.add(iter(["river"] * 3))
    assert list(index) == [0, 2, 3, 4]
    index.add([{"id": 7, "text": "ash"}], ["a", "b", "c"])
    assert (len(set(map(str, index))), index[7]["text"]) == (8, "ash")


def test_a_document_keeps_its_path_as_first_written(index, write, folder):
    index.add(write("notes/a.txt", "river"))
    write("notes/a.txt", "river flood")
    assert index.add(folder / "notes")[0] == (0, 1, 0, 0, 1)
    assert list(index) == [os.path.join("notes", "a.txt")]
    assert index.search("flood")


def test_the_same_content_in_any_format_changes_nothing(index, write):
    index.add(write("a.csv", "id,text,size\r\n1,river,7\r\n2,ash,\r\n"))
    rows = [{"size": 7, "text": "river", "id": 1}, {"id": "2", "text": "ash"}]
    assert index.add(write("a.jsonl", "\n".join(map(json.dumps, rows))))[0] == (0, 0, 2, 0, 2)
    assert index.add(rows)[0] == (0, 0, 2, 0, 2)


def test_an_update_from_the_same_file_counts_as_the_newest(index, write):
    index.add(write("a.csv", "id,text\n1,river\n2,ash\n"))
    assert index.add(write("a.csv", "id,text\n1,flood\n2,ash\n3,ferry\n"))[0] == (1, 1, 1, 0, 3)
    assert texts(index) == ["ash", "flood", "ferry"]


@pytest.mark.parametrize("source", ["file", "object", "input"])
def test_other_content_from_elsewhere_refuses_the_whole_add(source, index, write, monkeypatch):
    def add(**options):
        content = "id,text\n5,ferry\n1,flood\n"
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
        rows = [{"id": 5, "text": "ferry"}, {"id": 1, "text": "flood"}]
        clash = {"file": write("b.csv", content), "object": rows, "input": Path("-")}[source]
        return index.add(write("c.txt", "bridge"), clash, **options)

    index.add(write("a.csv", "id,text\n1,river\n"))
    with pytest.raises(InputError, match=r"'1' already, from .*a\.csv.*--replace"):
        add(id="id")
    assert (texts(index), index.info(check=True).files) == (["river"], 1)
    assert add(id="id", replace=True)[0] == (2, 1, 0, 0, 3)


def test_an_id_on_two_rows_is_refused_even_parts_apart(index, write, monkeypatch):
    monkeypatch.setattr(parts, "PART_SIZE", 100)
    rows = "id,text\n" + "".join(f"{n},river\n" for n in range(50))
    for _ in ("new", "known"):
        size = len(index)
        with pytest.raises(InputError, match=r"'0' is on two different rows of a\.csv"):
            index.add(write("a.csv", f"{rows}0,ash\n"))
        assert len(index) == size
        index.add(write("a.csv", rows))


def test_a_file_that_is_overwritten_daily_loses_nothing(index, write):
    index.add(write("today.csv", "text\nriver\nash\nash\n"))
    assert index.add(write("today.csv", "text\nferry\nash\n"))[0] == (1, 0, 1, 0, 4)
    assert texts(index) == ["river", "ash", "ash", "ferry"]
    assert index.add(Path("today.csv"), prune=True).removed == 2
    assert texts(index) == ["ash", "ferry"]


def test_a_feed_is_updated_and_never_pruned(index, write):
    index.add(write("feeds/a.rss", feed(("a", "river"), ("b", "ash"))))
    write("feeds/a.rss", feed(("b", "ash cloud"), ("c", "ferry")))
    assert index.add(Path("feeds"), prune=True)[0] == (1, 1, 0, 0, 3)
    assert index.add(write("b.rss", feed(("c", "ferry late")))).updated == 1
    Path("feeds/a.rss").unlink()
    assert index.add(Path("feeds"), prune=True).removed == 0
    assert texts(index, "title") == ["river", "ash cloud", "ferry late"]


def test_only_prune_removes_and_only_from_what_is_named(index, write):
    for name in ["notes/a.txt", "notes/deep/b.txt", "notes/c.txt", "notes2/d.txt"]:
        write(name, name)
    index.add(Path("notes"), Path("notes2"), ["river"])
    shutil.rmtree("notes/deep"), shutil.rmtree("notes2"), os.remove("notes/a.txt")
    assert index.add(Path("notes")).documents == 5
    assert index.add(Path("notes"), prune=True).removed == 2
    os.remove("notes/c.txt")
    assert index.add(Path("notes"), prune=True).removed == 1
    assert texts(index) == ["notes2/d.txt", "river"]
    with pytest.raises(OptionError, match="--prune"):
        index.add(["ash"], prune=True)


def test_a_row_is_pruned_when_no_file_has_it(index, write):
    index.add(*(write(name, "id,text\n1,river\n2,ash\n") for name in ("a.csv", "b.csv")))
    assert index.add(write("a.csv", "id,text\n2,ash\n"), prune=True).removed == 0
    assert index.add(write("b.csv", "id,text\n"), prune=True).removed == 1
    assert texts(index) == ["ash"]


def test_an_archive_is_refreshed_as_one_file(index, write):
    for names in (["a.txt", "b.txt"], ["b.txt"]):
        with tarfile.open("all.tar", "w") as archive:
            for name in names:
                archive.add(write(name, f"{name} of {len(names)}"))
        done = index.add(Path("all.tar"), prune=True)
    assert (done[0], texts(index)) == ((0, 1, 0, 1, 1), ["b.txt of 1"])


def test_a_bad_line_late_in_a_file_leaves_it_as_it_was(index, write, monkeypatch, notices):
    monkeypatch.setattr(parts, "PART_SIZE", 100)
    index.add(write("in/a.jsonl", '{"id": 0, "text": "river"}\n{"id": "x", "text": "ash"}\n'))
    rows = "".join(json.dumps({"id": n, "text": "ferry", "late": 1}) + "\n" for n in range(50))
    write("in/a.jsonl", rows + '{"id": \n')
    with pytest.raises(InputError, match="line 51"):
        index.add(Path("in"), prune=True)
    write("in/b.txt", "bridge")
    done = index.add(Path("in"), prune=True)
    assert (done[0], done.unread) == ((1, 0, 0, 0, 3), [os.path.join("in", "a.jsonl")])
    assert (texts(index), "line 51" in notices()) == (["river", "ash", "bridge"], True)
    assert "late" not in index.info(check=True).fields
    assert not index.search("ferry")
    write("in/a.jsonl", rows)
    assert index.add(Path("in"), prune=True)[0] == (49, 1, 1, 1, 51)


def test_only_changed_files_are_read_and_as_before(index, write, reads):
    index.add(write("in/a.txt", "river\nash\n"), lines=True)
    index.add(write("in/b.csv", "name,note\nferry,bridge\n"), column="name")
    generation = index._store.latest().manifest.generation
    reads.clear()
    assert (index.add(Path("in"), prune=True)[0], reads) == ((0, 0, 3, 0, 3), [])
    assert index._store.latest().manifest.generation == generation
    write("in/a.txt", "river\nash\nflood\n")
    assert (index.add(Path("in"))[0], reads) == ((1, 0, 3, 0, 4), [os.path.join("in", "a.txt")])
    index.remove(next(iter(index)))
    assert index.add(Path("in"))[0] == (1, 0, 3, 0, 4)
    assert not index.search("bridge")


def test_an_index_moves_with_its_sources(write):
    nearkin.add("old/index", write("old/a.csv", "id,text\n1,river\n2,ash\n"))
    os.rename("old", "new")
    done = nearkin.add("new/index", write("new/a.csv", "id,text\n1,flood\n"), prune=True)
    assert done[0] == (0, 1, 0, 1, 1)


def test_the_first_documents_settle_the_options(write):
    nearkin.add("index", ["Die Häuser und die Brücken sind nicht alt"], min_df=1)
    nearkin.add("index", ["the houses and the bridges are not old"] * 9, by="topic")
    assert (nearkin.info("index").language, len(nearkin.search(Path("index"), "Haus"))) == ("de", 1)
    with pytest.raises(OptionError, match=r"another --by.*--rebuild"):
        nearkin.Index("index", by="spelling")
    nearkin.add("index", stop_words=write("stop", "houses"), language="en", rebuild=True)
    os.remove("stop")
    assert [len(nearkin.search(Path("index"), own)) for own in ("house", "bridge")] == [0, 9]
    nearkin.add("index", by="spelling", rebuild=True)
    assert (nearkin.info("index").by, nearkin.info("index").options) == ("spelling", {})


def test_the_first_columns_apply_to_later_tables_that_have_them(index, write):
    index.add([{"key": "a", "name": "river", "text": "ash"}], column="name", id="key")
    index.add(write("a.csv", "key,name,text\nb,flood,ash\n"), [{"id": "c", "text": "ash"}])
    assert (list(index), [hit.id for hit in index.search("ash")]) == (["a", "b", "c"], ["c"])


def test_what_cannot_be_added_leaves_no_mark(index, write, monkeypatch):
    monkeypatch.setattr(intake, "LARGEST_TEXT", 99)
    index.add(["river"])
    with pytest.raises(InputError, match="the limit"):
        index.add(["ash", "ash " * 99])
    with pytest.raises(InputError, match="a vector of 2 numbers"):
        index.add(["ash"], [[1.0, 2.0]])
    with pytest.raises(InputError, match=r"none\.csv does not exist"):
        nearkin.add("other", Path("none.csv"))
    with pytest.raises(InputError, match="holds other things"):
        nearkin.add(write("notes/a.txt", "river").parent, ["ash"])
    assert (texts(index), os.listdir("notes")) == (["river"], ["a.txt"])
    assert not os.path.exists("other")


def test_cells_come_back_as_they_were_added(index):
    rows = [
        {"id": "é\n\0", "title": "Ash", "text": "a\0b \ud800 東", "tags": ["x", {"y": None}]},
        {"id": -(2**40), "title": None, "text": "", "tags": 1.5},
    ]
    index.add(rows), index.add(rebuild=True)
    assert [index[own] for own in index] == rows
    assert (index.add(rows).unchanged, "x" in index) == (2, False)


def test_removing_an_unknown_id_changes_nothing_and_says_so(index, notices):
    index.add(["river"])
    before = index._store.latest()
    assert index.remove("x", 7)[0] == (0, ["x", 7], 1)
    assert (index._store.latest() is before, "'x', 7" in notices()) == (True, True)


@pytest.mark.parametrize("how", ["remove", "update", "prune"])
def test_a_merge_leaves_no_byte_of_a_removed_document(how, index, write):
    for n in range(12):
        word = "zqsecret" if n in (3, 11) else "river"
        write(f"in/{n}.csv", f"id,text,note\n{word}{n},{f'{word} ' * 4 ** (n % 10)},{word}")
        index.add(Path("in"))
    secrets = ["zqsecret3", "zqsecret11"]
    if how == "remove":
        index.remove(secrets)
    elif how == "update":
        index.add([{"id": own, "text": "ash"} for own in secrets], replace=True)
    else:
        os.remove("in/3.csv"), os.remove("in/11.csv")
        index.add(Path("in"), prune=True)
    index.merge()
    content = b"".join(own.read_bytes() for own in Path("index").iterdir())
    assert b"river river" in content
    assert content.count(b"zqsecret") == sum(content.count(own.encode()) for own in secrets)
    assert (b"zqsecret" in content) == (how == "update")


def test_other_rules_for_terms_are_renewed_by_the_next_write(write, monkeypatch, notices):
    nearkin.add("index", ["river flood", "rivers", "ash"], language="en")
    expected = list(nearkin.search(Path("index"), "river"))
    monkeypatch.setattr(terms, "EDITION", terms.EDITION + 1)
    assert list(nearkin.Index("index").search("river")) == expected
    assert notices().count("counted again") == 1
    nearkin.add("index")
    assert list(nearkin.Index("index").search("river")) == expected
    assert notices().count("counted again") == 1
