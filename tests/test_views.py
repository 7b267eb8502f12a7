"""What the page is given to draw."""

import json
import pickle
import re

import brute_force
import corpora
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nearkin
from nearkin.results import views
from nearkin.tasks import sweep as sweep_module
from nearkin.text.places import marks, places
from nearkin.text.terms import TermRules
from nearkin.weights.presets import PRESETS

STEMS = TermRules(frozenset(["the"]), "english")


@pytest.mark.parametrize(
    ("query", "text", "rules", "expected"),
    [
        ("the ferries", "The FERRY’s deck, 🚢 ferries!", STEMS, ["FERRY’s", "ferries"]),
        ("creme", "Crème, crème and cream", PRESETS["spelling"].terms, ["Crème", "crème"]),
        ("kxtg6700", "a + KX–TG6700 1–2 phone", PRESETS["spelling"].terms, ["KX–TG6700"]),
        ("大雨", "明天北京下大雨", TermRules(), ["大", "雨"]),
        ("ดื่ม", "ฉันชอบดื่มน้ำ", TermRules(), ["ดื่ม"]),
    ],
)
def test_marks(query, text, rules, expected):
    found = marks(text, {own.term for own in places(query, rules)}, rules)
    assert [text[start:stop] for start, stop, _ in found] == expected


@pytest.mark.parametrize("by", PRESETS)
@given(st.text() | st.text("aİß1.,-–'’/ \u00ad\u0301雨ดื่ม²ﬁ"))
def test_places_lie_in_the_text_in_order(by, text):
    found = [own[:2] for own in places(text, PRESETS[by].terms)]
    assert found == sorted(found)
    assert all(0 <= start < stop <= len(text) for start, stop in found)


def test_an_excerpt_has_the_most_different_terms():
    text = "Head\n" + "oak " * 5 + "filler " * 200 + "an oak desk " + "filler " * 200
    card = {"title": "Head", "titled": True, "text": text}
    shown = views.excerpted(card, {"oak", "desk"}, TermRules())
    assert [shown["text"][start:stop] for start, stop, _ in shown["marks"]] == ["oak", "desk"]
    assert re.fullmatch("…(filler )+an oak desk( filler)+…", shown["text"])


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("crowded", [False, True])
def test_a_sweep_is_dedup_at_every_step(crowded, monkeypatch):
    monkeypatch.setattr(sweep_module, "FEW_PAIRS", 0 if crowded else 10**6)
    texts = corpora.on_subjects(300, 2)[0] + ["a copy"] * 3
    view, matrix = (
        sweep_module.sweep(texts, lowest=0.3),
        nearkin.vectors(texts, by="wording").to_matrix()[0],
    )
    assert view["steps"] == list(range(30, 101, 5 if crowded else 1))
    for step in view["steps"]:
        rows = [
            (int(view["ids"][id]), int(view["ids"][kept]), score)
            for id, kept, score, first, last in view["rows"]
            if first <= step <= last
        ]
        assert sorted(rows) == brute_force.dedup(matrix, step / 100)


def test_a_large_report_has_the_best_rows_and_says_so(folder, monkeypatch):
    monkeypatch.setattr(views, "MOST_ROWS", 5)
    result = nearkin.pairs(corpora.on_subjects(40, 2)[0])
    result.save("report.html")
    view = json.loads(re.search('id="view">(.*)', (folder / "report.html").read_text())[1])
    assert view["total"] == len(result) > 5
    assert [row["score"] for row in view["rows"]] == sorted(row.score for row in result)[:-6:-1]


def test_a_view_outlasts_the_removal_of_its_documents():
    index = nearkin.Index()
    index.add(["red fox", "red fox", "red hen"])
    result = nearkin.dedup(index)
    index.remove(0)
    assert [card["text"] for card in result.view()["cards"]] == ["red fox", ""]


def test_reports_follow_the_rules_for_output(command, write):
    write("a.html", "<p>red fox"), write("b.html", "<p>red hen")
    assert "is an input" in command("compare", "a.html", "b.html", "-o", "a.html")[2]
    assert "no ending that names a format" in command("search", "a.html", "fox", "-o", "c.html")[2]
    comparison = nearkin.compare("red fox", "red hen")
    assert pickle.loads(pickle.dumps(comparison)) == comparison
