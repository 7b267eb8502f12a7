"""Textbook values, and the promises about scores."""

import math
import unicodedata

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import nearkin
from nearkin import compare, dedup, pairs, search

TEXTS = ["red fox runs", "red hen sits down", "fox and hen and fox", "blue jay", "red red jay"]


@pytest.mark.parametrize("tf", [None, "share"])
def test_textbook_counts(tf):
    walk = compare("we want to walk to town", "we want to walk to work", by="counts", tf=tf)
    train = compare("the first train is late", "the last train is early", by="counts", tf=tf)
    assert (walk.score, train.score) == (0.875, 0.6)
    assert walk.vectors[0] == ("to", *[0.333333 if tf else 2] * 2)


def test_textbook_vectors():
    assert round(compare([5, 1], [2, 8]).score, 3) == 0.428
    a, b = np.array([1, 2, 0, 5, 0, 7, 0, 9, 0, 0]), np.array([0, 3, 0, 4, 0, 6, 8, 0, 0, 0])
    assert round(compare(a, b).score, 3) == 0.481
    assert compare([1, 0], [-2, 0])[:2] == (-1, 180)


def test_one_topic_is_not_one_wording():
    lunch = ["This is our lunch.", "That's their lunch."]
    assert compare(*lunch).score == 1
    assert not dedup(lunch)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {}),
        ({"tf": "log"}, {"sublinear_tf": True}),
        ({"max_df": 0.4}, {"max_df": 0.4}),
        ({"min_df": 2}, {"min_df": 2}),
        ({"stop_words": ["and", "red"]}, {"stop_words": ["and", "red"]}),
    ],
)
def test_counts_with_idf_agree_with_scikit_learn(ours, theirs):
    matrix = TfidfVectorizer(**theirs).fit_transform(TEXTS)
    found = np.zeros((5, 5))
    for left, right, score in pairs(TEXTS, by="counts", idf=True, threshold=0, **ours):
        found[left, right] = score
    assert found == pytest.approx(np.triu((matrix @ matrix.T).toarray(), 1), abs=1e-6)


def test_compare_uses_idf_only_with_a_corpus():
    assert compare("red fox", "red hen").score == 0.5
    rare = math.log(4) + 1
    score = compare("red fox", "red hen", corpus=["red", "red a", "red b"]).score
    assert score == round(1 / (1 + rare**2), 6)


def test_shares_sum_to_the_score():
    result = compare(TEXTS[2], "hen hen fox and a jay", by="wording")
    assert math.fsum(share for _, share in result.terms) == pytest.approx(result.score, abs=1e-12)
    assert {term for term, _ in result.terms} == {"fox", "hen", "and", "fox and"}
    assert result.angle == pytest.approx(math.degrees(math.acos(result.score)), abs=1e-3)


def test_no_words(notices):
    assert compare("?!", "...")[:3] == (0, 90, [])
    assert "no words" in notices()


@pytest.mark.parametrize("text", ["to be or not to be", "red kite over", "ferry leaves at noon"])
@pytest.mark.parametrize("by", ["topic", "wording", "spelling", "counts"])
def test_a_text_scores_exactly_one_with_itself(text, by):
    assert compare(text, text, by=by)[:2] == (1, 0)


def test_no_idf_zeroes_the_shared_words():
    assert compare("ferry leaves at noon", "ferry leaves at dusk", by="counts").score == 0.75


def test_a_threshold_includes_its_own_value():
    firms = ["Northwind Paper", "Northwind Paper", "Other Firm"]
    assert list(pairs(firms, threshold=1)) == [(0, 1, 1)]
    assert list(pairs(["red fox", "red hen"], by="counts", threshold=0.5)) == [(0, 1, 0.5)]
    assert len(pairs(["a b c", "a d e"], by="counts", threshold=1 / 3)) == 1


def test_unknown_query_words_count():
    [hit] = search(["garden hose", "kitchen knife"], "garden hose lawsuit verdict appeal")
    assert (hit.id, round(hit.score, 3)) == (0, 0.480)


def test_no_filler():
    source = ["pear tart", "pear futures", "rye loaf"]
    assert [(hit.rank, hit.id) for hit in search(source, "pear", k=10)] == [(1, 0), (2, 1)]
    assert not search(source, "zebra")
    assert len(pairs(source, threshold=0)) == 1


def test_no_hidden_cap():
    assert len(pairs(["Harbor Tools"] * 30, threshold=0.8)) == 435


@pytest.mark.usefixtures("each_mode")
@pytest.mark.parametrize("threads", [1, 2, 7])
def test_ties_go_to_the_earlier_row(threads):
    assert [hit.id for hit in search(["blue mug"] * 6, "blue mug", k=2, threads=threads)] == [0, 1]


def test_many_rows_that_all_tie():
    found = pairs([f"item {i} common" for i in range(60_000)], k=5)
    assert len(found) == 300_000
    assert [row.right for row in found[-5:]] == [0, 1, 2, 3, 4]


def test_blanks_match_nothing(notices):
    assert list(pairs(["oak desk", None, math.nan, "oak desk"])) == [(0, 3, 1)]
    assert "2 blank documents" in notices()


@pytest.mark.usefixtures("each_mode")
@pytest.mark.parametrize("by", ["topic", "wording", "spelling", "counts"])
@pytest.mark.parametrize("source", [[], [""], ["solo"], ["same", "same"]])
def test_tiny_sources(source, by):
    twins = len(source) == 2
    assert len(pairs(source, by=by, explain=True)) == len(dedup(source, by=by)) == twins
    assert len(pairs(source, k=3, by=by)) == len(search(source, "same", by=by)) == 2 * twins
    assert len(nearkin.vectors(source, by=by)) == len(source)
    assert not search(["same"], queries=[], by=by)


def test_no_chains():
    chain = ["oak elm ash fir", "ash fir yew box", "yew box bay fig"]
    found = dedup(chain, by="counts", threshold=0.3)
    assert list(found) == [(1, 0, 0.5)]
    assert found.remaining.tolist() == [0, 2]


def test_very_many_copies():
    assert dedup(["Harbor Tools"] * 50_000).remaining.tolist() == [0]


def test_copies_with_their_own_timestamps():
    random = np.random.default_rng(0)
    page, *others = (" ".join(map("w{}".format, own)) for own in random.zipf(1.2, (1001, 200)))
    copies = [f"{page} day{i} hour{i} minute{i}" for i in range(1000)]
    assert len(dedup(others + copies).remaining) == 1001


def test_short_texts():
    assert list(dedup(["yes", "no", "yes"])) == [(2, 0, 1)]
    assert list(search(["QX", "Other Firm"], "QX", by="spelling")) == [(1, 0, 1)]


@pytest.mark.parametrize(
    "texts",
    [
        ["vitamin A tablets", "vitamin D tablets"],
        ["C++ developer", "C# developer"],
        ["balance -50", "balance 50"],
        ["dose 10² mg", "dose 102 mg"],
        ["great 👍", "great 👎"],
        ["dog bites man", "man bites dog"],
    ],
)
def test_small_differences_are_not_duplicates(texts):
    assert not dedup(texts)


def test_spelling():
    hits = search(["Zorvex 25 capsule", "Zorvex 75 capsule"], "Zorvex 75 capsule", by="spelling")
    assert [(hit.id, hit.score == 1) for hit in hits] == [(1, True), (0, False)]
    assert compare("Ромашка Ltd", "Василёк Ltd", by="spelling").score < 0.5
    assert compare("Ромашка", "Ромашка", by="spelling").score == 1
    assert compare("Société Łódź S.A. KX-70", "societe lodz SA kx70", by="spelling").score == 1


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("crème brûlée", unicodedata.normalize("NFD", "crème brûlée")),
        ("İZMİR LİMANI", "izmir limanı"),
        ("STRASSE", "Straße"),
        ("ΟΔΟΣ", "οδός"),
        ("ｆｕｌｌ ﬁle", "full file"),
        ("co\u00adoperate", "cooperate"),
        ("we’ll go", "we'll go"),
        ("كَتَبَ الدَّرْسَ", "كتب الـدرس"),
        ("שָׁלוֹם", "שלום"),
        ("서울 날씨", unicodedata.normalize("NFD", "서울 날씨")),
        ("ｶﾞｲﾄﾞ", "ガイド"),
        ("❤️ it", "❤ it"),
    ],
)
@pytest.mark.parametrize("by", ["topic", "wording", "spelling", "counts"])
def test_one_text_written_two_ways(a, b, by):
    assert compare(a, b, by=by).score == 1


@pytest.mark.parametrize("apostrophe", ["'", "’"])
def test_contractions_leave_no_crumbs(apostrophe):
    assert compare(f"we{apostrophe}ll paint", f"they{apostrophe}ll swim").score == 0


def test_vowel_signs_belong_to_the_word():
    assert compare("कमला", "कमली", by="counts").score == 0


def test_scripts_without_spaces():
    assert 0.5 < compare("明天北京下大雨", "明天北京下小雨").score < 1
    assert [hit.id for hit in search(["แมวนอนหลับ", "ฉันชอบดื่มน้ำ"], "ดื่มน้ำ")] == [1]
    assert [hit.id for hit in search(["新しいゲームソフトを買う", "猫が寝ている"], "ゲーム")] == [0]
    assert [hit.id for hit in search(["고양이가 잔다", "학교에서 공부한다"], "학교")] == [1]
