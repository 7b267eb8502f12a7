"""An index as a source, `--where`, `dedup --against`, and the index's commands."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import nearkin
from nearkin.errors import InputError, NearkinError, OptionError

TABLE = """id,title,text,section,price,date,x,y
a,River flood,The rivers flooded the town,News,7.0,2027-01-31T23:00:00Z,1,0
b,River bridge,A bridge over the river,news ,007,2027-02-01,1,1
c,Ash,The rivers flooded the town!,Sport,20,2026-12-31,0,1
d,,Volcano ash over the river,,,,2,1
"""
ASKED = [
    (nearkin.search, {"query": "river floods", "explain": True}),
    (nearkin.search, {"like": "a", "unlike": "d"}),
    (nearkin.pairs, {"k": 2}),
    (nearkin.dedup, {"threshold": 0.5, "prefer": "price"}),
    (nearkin.vectors, {}),
]


@pytest.fixture
def table(write):
    return write("a.csv", TABLE)


def indexed(table, **options):
    """The table's rows, in an index that has held another."""
    nearkin.add("index", [{"id": "z", "title": "Z", "text": "river", "x": 1, "y": 3}], **options)
    nearkin.add("index", table)
    nearkin.remove("index", "z")
    return Path("index")


@pytest.mark.parametrize("made", [{}, {"by": "wording"}, {"column": ["title:2", "text"]}], ids=str)
@pytest.mark.parametrize(
    "options",
    [
        *({"by": own} for own in ("topic", "wording", "spelling", "counts")),
        {"by": "topic", "column": "title", "stem": False},
        {"by": "topic", "column": ["title", "text:3"]},
    ],
    ids=str,
)
def test_every_verb_takes_an_index(made, options, table):
    index = indexed(table, language="en", **made)
    same = made | options | {"language": "en"}
    for verb, asked in ASKED:
        assert list(verb(index, **asked, **options)) == list(verb(table, **asked, **same))
    if "column" not in same:
        a, b = (
            nearkin.compare("river ash", "rivers", corpus=own, **same) for own in (index, table)
        )
        assert a.score == b.score
    found = nearkin.search(table, queries=index, **same)
    assert list(found) == list(nearkin.search(table, queries=table, **same))


def test_verbs_take_the_index_s_own_by_in_place_of_topic(table):
    index = indexed(table, by="spelling")
    assert list(nearkin.pairs(index, k=1)) == list(nearkin.pairs(table, k=1, by="spelling"))
    assert list(nearkin.dedup(index, threshold=0.1)) == list(nearkin.dedup(table, threshold=0.1))


@pytest.mark.parametrize("made", [{}, {"vectors": "x,y"}], ids=str)
def test_vectors_in_columns(made, table):
    found = nearkin.search(indexed(table, **made), [1, 2], vectors="x,y")
    assert list(found) == list(nearkin.search(table, [1, 2], vectors="x,y"))


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("first", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("second", [np.asarray, sparse.csr_matrix])
def test_ready_vectors(first, second):
    matrix = np.random.default_rng(0).integers(-1, 2, (12, 5)) * 0.1
    nearkin.add("index", first(matrix[:6]), second(matrix[6:]))
    nearkin.remove("index", 11, merge=True)
    index, matrix = nearkin.Index("index"), matrix[:11]
    assert list(index.search(matrix[2])) == list(nearkin.search(matrix, matrix[2]))
    assert list(nearkin.pairs(index, k=2)) == list(nearkin.pairs(matrix, k=2))
    assert [row.id for row in nearkin.dedup(second(matrix[:3]), against=index)] == [0, 1, 2]
    for source, options in [(np.ones((1, 4)), {}), (["ash"], {}), (matrix, {"by": "wording"})]:
        with pytest.raises(NearkinError, match="vector"):
            index.add(source, rebuild=True, **options)
    assert index.info(check=True).documents == 11
    copy = nearkin.Index()
    copy.add(index)
    assert list(nearkin.pairs(copy, k=2)) == list(nearkin.pairs(matrix, k=2))


@pytest.mark.parametrize(
    "made", [{}, {"column": "title"}, {"column": ["title:2", "text"]}], ids=str
)
def test_an_index_is_a_source_of_add(made, table):
    index, copy = nearkin.Index(indexed(table, language="en", **made)), nearkin.Index(language="en")
    assert copy.add(Path("index")).added == 4
    assert [(own, copy[own]) for own in copy] == [(own, index[own]) for own in index]
    assert list(copy.search("river ash")) == list(index.search("river ash"))
    assert index.add(index)[0] == index.add(copy)[0] == (0, 0, 4, 0, 4)


def test_an_index_beside_a_file(table, write):
    more = write("b.csv", "id,text\ne,river\n")
    found = nearkin.search([indexed(table), more], "river", language="en")
    assert list(found) == list(nearkin.search([table, more], "river", language="en"))


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ("section=NEWS", "ab"),
        ("section!=news", "cd"),
        (["section=news", "Section=sport", "price>7"], "c"),
        ({"section": ["news", "sport"], "x": 1}, "ab"),
        ("section=", "d"),
        ("section=none", ""),
        ("price=7", "a"),
        ("price<=7", "ab"),
        (["price>=7", "price<20"], "ab"),
        ("date<=2027-01", "ac"),
        ("date>2027-01", "b"),
        ("date=2027", "ab"),
        ("date<2027-01-31", "c"),
        ("text=volcano  ash over the river", "d"),
    ],
    ids=str,
)
def test_where_changes_the_hits_and_no_score(where, ids, table):
    every = nearkin.search(table, "river", language="en")
    expected = [hit[1:] for hit in every if hit.id in ids]
    assert len(expected) == len(ids)
    for source in (table, indexed(table, language="en")):
        for k in (1, 9):
            found = nearkin.search(source, "river", k=k, where=where, language="en")
            assert [hit[1:] for hit in found] == expected[:k]


def test_where_on_lists_follows_each_commit():
    index = nearkin.Index()
    index.add([{"text": "ash", "tags": ["a", "b"]}, {"text": "ash", "tags": []}])
    assert [hit.id for hit in index.search("ash", where="tags=b")] == [0]
    index.add([{"text": "ash", "tags": "B"}, {"text": "ash"}]), index.remove(0)
    assert [hit.id for hit in index.search("ash", where="tags=b")] == [2]
    assert [hit.id for hit in index.search("ash", where="tags=")] == [1, 3]


@pytest.mark.parametrize(
    ("where", "error", "said"),
    [
        ("section", OptionError, "no condition"),
        ("sektion=news", NearkinError, "sektion"),
        ("section<3", InputError, "holds text"),
        ("price<cheap", OptionError, "'cheap'"),
        ("date>soon", NearkinError, "'soon'"),
    ],
)
def test_a_bad_condition(where, error, said, table):
    for source in (table, indexed(table)):
        with pytest.raises(error, match=said):
            nearkin.search(source, "river", where=where)


@pytest.mark.parametrize("by", ["topic", "wording", None])
def test_dedup_against(by, table, write):
    known = indexed(table, by=by) if by else table
    rows = ["id,title,text", "1,,Ferry", "2,,Ferry", "3,river bridge,a bridge over the river", ""]
    found = nearkin.dedup(write("new.csv", "\n".join(rows)), against=known, keep=Path("kept.csv"))
    assert (list(found), found.remaining.tolist()) == ([("3", "b", 1.0)], [0, 1])
    assert Path("kept.csv").read_text().split() == rows[:3]
    with pytest.raises(OptionError, match="--prefer"):
        nearkin.dedup(table, against=known, prefer="longest")


def test_an_empty_index_answers_every_verb():
    index = nearkin.Index()
    for _ in ("new", "emptied"):
        assert not any(verb(index, **asked) for verb, asked in ASKED if "like" not in asked)
        assert not nearkin.dedup(["ash"], against=index)
        assert not index.search("ash", where="a=1")
        assert (index.info(check=True).documents, index.merge()) == (0, None)
        index.add(["ash"]), index.remove(*index)


def test_exit_statuses(command, table, write):
    write("bad.jsonl", '{"text": "ash"}\n{"text": \n'), write("b.csv", "id,text\na,other\n")
    for line, status, said in [
        ("info index", 2, "does not exist"),
        ("remove index a", 2, "does not exist"),
        ("add a.csv index", 2, "index"),
        ("add index a.csv", 0, ""),
        ("add index a.csv bad.jsonl", 1, "line 2"),
        ("add index bad.jsonl", 2, "line 2"),
        ("add index b.csv", 2, "--replace"),
        ("add index b.csv --replace", 0, ""),
        ("remove index b q", 1, "'q'"),
        ("remove index c --merge", 0, ""),
        ("search index --like q", 2, "'q'"),
        ("search index river --where price>3", 0, ""),
        ("dedup a.csv --against index", 0, "1 duplicate"),
        ("info index --check", 0, "Every checksum"),
    ]:
        found, out, notices = command(*line.split())
        assert (found, said in notices) == (status, True), line
    assert json.loads(out)["documents"] == 2
