"""What `cluster` says: the rules in docs/stories.md."""

import datetime
import json
from pathlib import Path

import corpora
import numpy as np
import pytest
from scipy import sparse

import nearkin
from nearkin import InputError, OptionError, OutputError, cluster
from nearkin.learning import stories as grouping
from nearkin.sources import dates

DAM, CUP = "dam gates opened", "cup final delayed"


def stories(*given, **options):
    return [row.story for row in cluster(*given, **options)]


def dated(*rows):
    return [{"text": text, "date": date} for text, date in rows]


def test_three_stories(each_mode):
    found = cluster([DAM] * 20 + [CUP] * 20 + ["violin auction"])
    assert [row[1:3] for row in found] == [(1, 1)] * 20 + [(2, 1)] * 20 + [(3, 1)]
    assert [(row.size, row.headline) for row in found.stories] == [
        (20, DAM),
        (20, CUP),
        (1, "violin auction"),
    ]


@pytest.mark.parametrize(
    "options", [{}, {"threshold": 0}, {"threshold": 1}, {"window": "1d"}], ids=str
)
@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ([], []),
        (["solo"], [1]),
        (["same", "same"], [1, 1]),
        ([""], [1]),
        (["", DAM, None, DAM, "?!"], [1, 2, 3, 2, 4]),
    ],
)
def test_tiny_inputs_and_blanks(texts, expected, options):
    assert stories(dated(*((own, "2027-01-01") for own in texts)), **options) == expected


@pytest.mark.parametrize("subjects", [2, 3, 5, 20])
@pytest.mark.parametrize("seed", [0, 2])
def test_subjects_are_found_and_the_threshold_repeats_them(subjects, seed, compiled, notices):
    texts, codes = corpora.on_subjects(200, subjects, seed, own_words=12, other_words=2)
    found = cluster(texts)
    assert [row.story - 1 for row in found] == codes
    assert f"--threshold {found.threshold}." in notices()
    noisy = corpora.examples(200, subjects, seed)
    found = cluster(noisy)
    assert list(cluster(noisy, threshold=found.threshold)) == list(found)


@pytest.mark.parametrize("threshold", [None, 0.001, 0.1, 1])
def test_copies_are_never_split(threshold, compiled):
    texts = [row["text"] for row in corpora.examples(50, 4)]
    found = stories(texts + texts[:1] * 100 + texts, threshold=threshold)
    assert found[50:] == found[:1] * 100 + found[:50]


def test_what_a_story_says_of_itself():
    rows = dated(
        ("violin auction", None),
        ("River floods farms\nflooding", "2027-01-03"),
        ("River floods farms and town\nflooding", "2027-01-02"),
        ("River floods town\nflooding", "2027-01-01"),
    )
    found = cluster(rows)
    flood, violin = found.stories
    assert flood[:4] == (2, 2, 3, "River floods farms and town")
    assert sorted(own[:5] for own in flood.keywords) == ["farms", "flood", "river", "town"]
    assert (flood[-2:], violin[-2:]) == (("2027-01-01", "2027-01-03"), (None, None))
    unit = nearkin.Vectorizer().fit_transform([row["text"] for row in rows]).toarray()[1:]
    cosines = unit @ unit.sum(axis=0) / np.linalg.norm(unit.sum(axis=0))
    assert [row.score for row in found] == pytest.approx([1, *cosines], abs=1e-6)
    assert list(cluster(rows, stories=True)) == [flood, violin]


@pytest.mark.parametrize(
    ("text", "headline"),
    [
        ("\n---\n  Dam   opens \nmore", "Dam opens"),
        ("«Dam» opens", "«Dam» opens"),
        ("word " * 99, "word " * 30 + "word…"),
        ("", "0"),
    ],
)
def test_headlines(text, headline):
    assert cluster([text])[0].headline == headline


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_ready_vectors(form, compiled):
    codes = np.arange(60) % 3
    points = np.array([[5, 0, 0], [-5, 0, 0], [0, 5, 0]])[codes]
    found = cluster(form(points + np.random.default_rng(0).normal(0, 0.3, points.shape)))
    assert [(row.story, row.keywords) for row in found] == [(code + 1, []) for code in codes]


DAY, NOON = "2027-01-31", "2027-01-31T12:00:00Z"


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *((own, DAY) for own in ("2027-01-31", "2027/1/31", "31/01/2027", "1/31/27", "31.1.2027")),
        *((own, DAY) for own in ("31 Jan 2027", "January 31st, 2027", "31-Jan-27")),
        *((own, DAY) for own in ("20270131", 20270131, 46418, "46418", datetime.date(2027, 1, 31))),
        *((1801396800 * 1000**power, NOON) for power in range(4)),
        *((own, NOON) for own in ("1801396800", "1801396800.0", 46418.5, "20270131120000")),
        *(
            (own, NOON)
            for own in ("2027-01-31T13:00+01:00", "2027-01-31 12:00", "20270131T120000Z")
        ),
        *((f"Sun, 31 Jan 2027 {own}", NOON) for own in ("12:00 GMT", "07:00 EST", "17:30 +0530")),
        *(
            (f"Jan 31, 2027 {own}", NOON)
            for own in ("1:00 PM CET", "14:00 GMT+2", "09:00 UTC-03:00")
        ),
        ("Sun Jan 31 2027 13:00:00 GMT+0100 (Central European Standard Time)", NOON),
        (datetime.datetime(2027, 1, 31, 12), NOON),
        ("2.1.2027", "2027-01-02"),
        (2027, "2027-01-01"),
        ("1969-07-20", "1969-07-20"),
    ],
    ids=str,
)
def test_spellings_of_dates(cell, expected):
    found = cluster(dated((DAM, cell), (DAM, None)), date="date")
    assert (found[0].first, found[0].last) == (expected, expected)


def test_an_open_order_of_day_and_month_is_never_guessed(notices):
    rows = dated((DAM, "03/04/2027"))
    for options in ({"date": "date"}, {"window": "1d"}):
        with pytest.raises(InputError, match="03/04/2027"):
            cluster(rows, **options)
    assert "first" not in cluster(rows).fields
    assert "no dates" in notices()
    assert cluster(rows + dated((CUP, "13/04/2027")))[0].first == "2027-04-03"
    assert cluster(rows + dated((CUP, "04/13/2027")))[0].first == "2027-03-04"


@pytest.mark.parametrize(
    ("options", "error", "said"),
    [
        ({"window": "3d"}, InputError, "no column 'date'"),
        ({"date": "text"}, InputError, "no date"),
        ({"date": "page"}, InputError, "no date"),
        *(({"window": own}, OptionError, "12h") for own in ("3", "3m", "0d", "-1d", 3)),
        ({"save": True}, OptionError, "nearkin add"),
    ],
)
def test_refusals(options, error, said):
    with pytest.raises(error, match=said):
        cluster([{"title": DAM, "text": CUP, "page": 5}], **options)


def test_lengths_of_time():
    given = ["90s", "30 min", "12h", "1.5d", "3 Days", "2w", datetime.timedelta(hours=1)]
    assert [dates.duration(own) / 3600 for own in given] == [0.025, 0.5, 12, 36, 72, 336, 1]


def test_a_window_parts_events_that_look_alike(notices):
    rows = dated(
        (DAM, "2026-05-01"),
        (DAM, "2027-05-01"),
        (f"{DAM} early", "2026-05-04"),
        (f"{DAM} twice", "2027-05-02"),
        (f"{DAM} twice today", None),
        (DAM, "2027-05-04"),
        (DAM, "2027-05-07"),
    )
    assert stories(rows, threshold=0.01) == [1] * 7
    assert stories(rows, threshold=0.01, window="3d") == [1, 2, 1, 2, 2, 2, 2]
    assert "No date for 1 document" in notices()
    assert stories(dated((DAM, None), (DAM, None), (CUP, None)), window="1d") == [1, 1, 2]


def test_a_window_over_many_periods(compiled):
    texts, codes = corpora.on_subjects(360, 4, own_words=12, other_words=1)
    years = np.random.default_rng(0).integers(2020, 2023, 360).tolist()
    days = (f"{year}-05-0{1 + row % 3}" for row, year in enumerate(years))
    found = stories(dated(*zip(texts, days, strict=True)), window="1w")
    assert len(set(found)) == len(set(zip(found, codes, years, strict=True))) == 12


def test_saved_stories_stay_and_no_number_is_used_twice(compiled):
    texts, codes = corpora.on_subjects(120, 12, own_words=12, other_words=1)
    rows, index, given = np.argsort(codes, kind="stable").tolist(), nearkin.Index(language="en"), {}
    for batch in range(10):
        index.add([{"id": row, "text": texts[row]} for row in rows[12 * batch :][:12]])
        if batch % 3 == 2:
            index.add([{"id": next(iter(index)), "text": "violin auction"}], replace=True)
            index.remove(*[id for id in index if given.get(id) == max(given.values())])
        living = {given[id] for id in index if id in given}
        preview, found = stories(index), {r.id: r.story for r in cluster(index, save=True)}
        assert list(found.values()) == preview == stories(index)
        assert all(given.get(id, story) == story for id, story in found.items())
        assert not (set(found.values()) - living) & set(given.values())
        given |= found
    assert len(set(given.values())) == len({(story, codes[id]) for id, story in given.items()}) < 20


def test_fresh_groups_anew_and_only_save_changes_the_index():
    index = nearkin.Index()
    index.add([DAM, CUP, f"{DAM} early"])
    assert stories(index, threshold=1, save=True) == [1, 2, 3]
    index.add([f"{CUP} twice", CUP])
    assert stories(index, fresh=True) == [1, 2, 1, 2, 2]
    assert stories(index) == [1, 2, 3, 4, 2]
    assert stories(index, fresh=True, save=True) == stories(index) == [4, 5, 4, 5, 5]
    index.remove(*index), index.add([DAM])
    assert stories(index, save=True) == [6]


def test_the_window_is_saved():
    index = nearkin.Index()
    index.add(dated((DAM, "2026-05-01")))
    cluster(index, window="3d", save=True)
    index.add(dated((DAM, "2027-05-01"), (DAM, "2026-05-02")))
    assert stories(index, save=True) == [1, 2, 1]


@pytest.mark.parametrize("rival", ["save", "remove"])
def test_a_change_while_grouping(rival, folder, monkeypatch):
    def interrupted(*given, **more):
        monkeypatch.setattr(grouping, "stories", group)
        cluster(Path("index"), save=True) if rival == "save" else nearkin.remove("index", 1)
        return group(*given, **more)

    group = grouping.stories
    nearkin.add("index", [DAM, CUP])
    monkeypatch.setattr(grouping, "stories", interrupted)
    if rival == "save":
        with pytest.raises(OutputError, match="Another cluster --save"):
            cluster(Path("index"), save=True)
    else:
        cluster(Path("index"), save=True)
        nearkin.add("index", [{"id": 1, "text": "violin"}])
    assert stories(Path("index")) == [1, 2 if rival == "save" else 3]


def test_the_command(command):
    news = Path(__file__).parents[1] / "examples" / "news.csv"
    status, out, said = command("cluster", news)
    assert (status, len(out.splitlines())) == (0, 12)
    assert (
        command("cluster", news, "--threshold", said.split("--threshold ")[1].strip(".\n"))[1]
        == out
    )
    listed = command("cluster", news, "--stories")[1].splitlines()
    assert [json.loads(own)["size"] for own in listed] == [3, 2, 2, 2, 2, 1]


def test_events_are_told_from_the_subjects_that_they_share():
    random = np.random.default_rng(0)
    subjects, events, reports = (random.normal(size=(count, 200)) for count in (4, 80, 240))
    vectors = np.repeat(subjects, 60, 0) + np.repeat(events, 3, 0) + 0.8 * reports
    assert [row.story for row in cluster(vectors)] == np.repeat(range(1, 81), 3).tolist()


def test_a_book_on_every_subject_does_not_make_one_story():
    texts = corpora.on_subjects(100, 100, own_words=20, other_words=12)[0]
    book = " ".join(texts)
    assert len(nearkin.cluster([*texts, book, f"{book} again"]).stories) > 10
