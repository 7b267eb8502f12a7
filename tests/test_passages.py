"""Copied passages: `pairs --passages`, and `compare --by wording`."""

import itertools
import json

import numpy as np
import pytest

import nearkin
from nearkin.errors import InputError, OptionError
from nearkin.learning import passages
from nearkin.sources.texts import ListTexts
from nearkin.text.sequences import sequences

WORDS = np.array(["".join(own) for own in itertools.product("bdfgkmprtz", "aou", repeat=2)])
HERONS = "Herons wait in the shallows and strike at small fish"


def prose(count, seed, vocabulary=None):
    return " ".join(np.random.default_rng(seed).choice(WORDS[:vocabulary], count))


def copied(texts, **options):
    return list(nearkin.pairs(texts, passages=True, **options))


def ends(rows):
    return [(row.left, row.right) for row in rows]


def test_a_page_in_a_long_report_is_found(compiled):
    texts, page = [prose(2000, seed) for seed in range(100)], prose(150, 100)
    texts[7], texts[60] = f"{page} {prose(150, 101)}", f"{texts[60]} {page} {prose(850, 102)}"
    [row] = copied(texts, explain=True)
    assert row[:6] == (7, 60, 0.5, 0.5, 0.05, 150)
    assert [own.text for own in row.passages] == [page]
    assert not len(nearkin.pairs(texts, by="wording", threshold=0.7))


@pytest.mark.parametrize("before", [0, 13, 17, 19, 20, 35, 39])
def test_seven_words_are_enough_wherever_they_fall(before):
    def texts(count):
        shared = " ".join(HERONS.split()[:count])
        return [f"{prose(before, 1)} {shared}", f"{prose(57 - before, 2)} {shared} {prose(30, 3)}"]

    assert [row.words for row in copied(texts(7))] == [7]
    assert copied(texts(6)) == []


def test_light_rewording_does_not_break_a_passage():
    words = prose(100, 1).split()
    edited = [own if at % 10 != 5 else "quite changed" for at, own in enumerate(words)]
    [row] = copied([" ".join(words), " ".join(edited).upper()], explain=True)
    assert (row.left_share, row.right_share, len(row.passages)) == (1, 1, 1)


@pytest.mark.parametrize("vocabulary", [2, 4, 6, 9])
def test_the_window_join_finds_what_aligning_every_pair_does(vocabulary, compiled):
    texts = [prose(5 + 3 * seed, seed, vocabulary) for seed in range(40)]
    texts += ["ha " * 30, "oh " + "ha " * 9, "tick tock " * 20, "tick tock " * 8, texts[-1], ""]
    phrases = passages.Phrases.of(sequences(ListTexts(texts)))
    every = passages.measured(phrases, *np.triu_indices(len(texts), 1))
    assert len(every.left)
    for ours, theirs in zip(passages.overlaps(phrases), every, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (HERONS, HERONS.upper().replace(" ", ",\r\n ")),
        (
            "Zoë’s café won’t open till the crème sets",
            "ZOË'S CAFE\u0301 won't open till the crème sets",
        ),
        (
            "har\u00adbour pilots board the tank\u00aders at first light",
            "harbour pilots board the tankers at first light",
        ),
        ("明天北京下大雨请带好雨伞", "明天北京下大雨，请带好雨伞"),
        (
            "Große Straße 1,200 ends at the old ﬁsh mill",
            "GROSSE STRASSE 1,200 ends at the old fish mill",
        ),
        ("Цапля стоит в воде и ждёт мелкую рыбу", "цапля стоит в воде и ждёт мелкую рыбу"),
    ],
)
def test_places_are_in_the_original_texts(ours, theirs, each_mode):
    a, b = f"İyi 🐟 ‘naïve’ e.g. it’s — “{ours}”. Fin", f"序言 3.5 don't: {theirs} (énd)"
    [row] = copied([a, b], explain=True)
    [found] = row.passages
    assert (found.text, a[found.left_start : found.left_end]) == (ours, ours)
    assert b[found.right_start : found.right_end] == theirs
    assert nearkin.compare(a, b, by="wording").passages == row.passages


def test_ignored_text_is_no_passage_and_has_no_length(command, write):
    prompt, shared = prose(40, 1), prose(10, 2)
    texts = [f"{prompt} {prose(10, 3)} {shared}", f"{shared} {prose(30, 4)} {prompt}", prompt]
    assert len(copied(texts)) == 3
    assert [row[:6] for row in copied(texts, ignore=prompt)] == [(0, 1, 0.5, 0.5, 0.25, 10)]
    compared = nearkin.compare(*texts[:2], by="wording", ignore=prompt)
    assert [own.text for own in compared.passages] == [shared]
    files = write("answers.csv", "\n".join(["text", *texts])), write("prompt.txt", prompt)
    _, out, _ = command("pairs", files[0], "--passages", "--ignore", files[1], "--explain")
    assert [own["text"] for own in json.loads(out)["passages"]] == [shared]


def test_ranking_threshold_k_and_blocks():
    a, b = prose(30, 1), prose(10, 2)
    texts = [f"{b} {prose(40, 3)}", f"{a} {b}", f"{a} {b} {prose(60, 4)}"]
    assert [row[:3] for row in copied(texts)] == [(1, 2, 1), (0, 1, 0.25), (0, 2, 0.2)]
    assert ends(copied(texts, threshold=0.25)) == ends(copied(texts, k=1)) == [(1, 2), (0, 1)]
    assert ends(copied({"text": texts, "year": [1, 2, 1]}, block="year")) == [(0, 2)]


@pytest.mark.parametrize("texts", [[], ["solo"], ["same", "same"], ["", None], [f"{HERONS} " * 3]])
def test_nothing_to_find(texts):
    assert copied(texts, explain=True, k=1) == []


def test_many_copies(compiled):
    found = nearkin.pairs([prose(300, 1)] * 200, passages=True)
    assert [row.score for row in found] == [1] * (200 * 199 // 2)


def test_repetitive_texts(compiled):
    assert [row.score for row in copied([f"{HERONS} " * 5000] * 2)] == [1]
    assert copied(["ha " * 50_000] * 2) == []
    assert nearkin.compare("ha " * 50_000, "ha " * 50_000, by="wording").passages == []


def test_a_long_thin_chain_is_not_followed_from_each_of_its_phrases(compiled):
    labels = [prose(3, seed) for seed in range(2000)]
    a, b = (f" {own} {own} {own} ".join(labels) + f" {HERONS}" for own in ("yes", "no"))
    [row] = copied([a, b], explain=True)
    assert row.passages[0].text.endswith(HERONS)
    assert row.words < 300


def test_wrong_usage():
    with pytest.raises(OptionError, match="Add --passages"):
        nearkin.pairs([HERONS], ignore=HERONS)
    with pytest.raises(OptionError, match="Leave out --dimensions"):
        copied([HERONS], dimensions=2)
    with pytest.raises(InputError, match="ready vectors"):
        copied(np.eye(2))
    with pytest.raises(InputError, match="one text"):
        copied({"a": [HERONS], "b": [HERONS]}, column=["a", "b"])
