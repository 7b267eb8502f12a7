"""The counting kernels against a plain Python tokenizer."""

import collections
import re
import unicodedata

import numpy as np
import pyarrow as pa
import pytest
import Stemmer
from hypothesis import given
from hypothesis import strategies as st

from nearkin.runtime import threads
from nearkin.runtime.keys import ABSENT, KeyTable
from nearkin.sources.texts import ArrowTexts, ChainedTexts, ListTexts
from nearkin.text import characters, counting
from nearkin.text.counting import count_terms
from nearkin.text.terms import TermRules
from nearkin.text.words import Words

pytestmark = pytest.mark.usefixtures("each_mode")

PIECES = ["the", "Of", "Ferries", "ferry", "é", "Я", "x" * 70, "7", "42", " ", " ", " " * 60]
PIECES += [*".,'’-+#\n\0北京🙂"]
TEXTS = st.lists(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), max_size=6)
RULES = [
    TermRules(),
    TermRules(frozenset({"the", "of"}), "english"),
    TermRules(signs=True, pairs=True),
    TermRules(frozenset({"the"}), signs=True, pairs=True),
    TermRules(signs=True, grams=3),
]


def plain_counts(text, rules):
    letter = "[a-z0-9éя]"
    inner = rf"'(?={letter})|(?<=\d)[.,](?=\d)" + rf"|[-.](?={letter})" * bool(rules.grams)
    pattern = rf"{letter}(?:{letter}|{inner})*|[北京]" + "|[+#🙂]" * rules.signs
    pattern += "|-" * (rules.signs and not rules.grams)
    words = re.findall(pattern, text.lower().replace("’", "'"))
    if rules.grams:
        words = [re.sub(r"(?<!\d)[-.']|[-.'](?!\d)", "", word).replace("é", "e") for word in words]
    stopped = [word in rules.stop_words for word in words]
    if rules.stemmer:
        stem = Stemmer.Stemmer(rules.stemmer).stemWord
        words = [word if re.search(r"\d", word) else stem(word) for word in words]
    if rules.grams:
        sized = [(word, n) for word in words for n in (3, 4)[: 1 + bool(re.search("[0-9]", word))]]
        words = [f" {word} "[i : i + n] for word, n in sized for i in range(len(word) + 3 - n)]
        stopped = [False] * len(words)
    terms = [word for word, stop in zip(words, stopped, strict=True) if not stop] or list(words)
    for i in range(1, len(words)):
        pair = words[i - 1 : i + 1]
        han = all(word.strip() in ("北", "京") for word in pair)
        if (rules.pairs or han) and not any(stopped[i - 1 : i + 1]):
            terms.append(" ".join(pair))
    return collections.Counter(terms)


def counted(texts, rules):
    return [
        dict(zip(block.names(block.terms[a:b]), block.counts[a:b].tolist(), strict=True))
        for block in count_terms(texts, rules)
        for a, b in zip(block.offsets, block.offsets[1:], strict=False)
    ]


@pytest.mark.parametrize("rules", RULES)
@given(TEXTS)
def test_counts(rules, texts):
    assert counted(ListTexts(texts), rules) == [plain_counts(text, rules) for text in texts]


@given(TEXTS, st.sampled_from(RULES))
def test_batches_rounds_threads_and_storage_change_nothing(monkeypatch, texts, rules):
    monkeypatch.setattr(counting, "BATCH_SIZE", 40)
    monkeypatch.setattr(counting, "ROUND_SIZE", 400)
    monkeypatch.setattr(threads, "_SMALLEST_SHARE", 1)
    column = pa.chunked_array([["skipped", *texts[:2]], [*texts[2:], None]], pa.string())[1:]
    stored = ChainedTexts([ListTexts(texts), ListTexts([]), ArrowTexts([column])])
    with threads.limit(3):
        assert counted(stored, rules) == [plain_counts(own, rules) for own in [*texts * 2, ""]]


@given(st.text(st.characters(), max_size=40), st.sampled_from(RULES))
def test_canonically_equal_texts_count_alike(text, rules):
    forms = [unicodedata.normalize(form, f"a{text}") for form in ("NFC", "NFD")]
    composed, decomposed = counted(ListTexts(forms), rules)
    assert composed == decomposed


@given(st.binary(max_size=200))
def test_broken_utf8_splits_within_bounds(content):
    data = np.frombuffer(content, np.uint8)
    words, _ = RULES[2].splitter().split(data, np.array([0, len(data)]))
    assert (words.stops > words.starts).all()
    assert (words.starts[1:] >= words.stops[:-1]).all()
    assert words.stops.max(initial=0) <= len(data)


def test_characters_are_classified_when_first_met(monkeypatch):
    known = characters.CLASSES.copy()
    known[128:] = characters.UNKNOWN
    monkeypatch.setattr(characters, "CLASSES", known)
    assert counted(ListTexts(["Ωμέγα—𐐀𐐁"]), TermRules()) == [{"ωμεγα": 1, "𐐨𐐩": 1}]


@given(st.lists(st.integers(0, 2**64 - 1) | st.integers(0, 5).map(lambda n: n << 60)))
def test_key_table(keys):
    keys = [*keys, *range(1000, 1600), *keys]  # enough to make it grow
    table, numbers = KeyTable(), {}
    expected = [numbers.setdefault(key, len(numbers)) for key in keys]
    assert table.add(np.array(keys, np.uint64)).tolist() == expected
    assert table.keys.tolist() == list(numbers)
    asked = [*keys[:5], 1601, 2**63 + 1]
    found = table.find(np.array(asked, np.uint64))
    assert found.tolist() == [numbers.get(key, ABSENT) for key in asked]


def test_words_that_differ_anywhere_have_different_keys():
    base = "a" * 40
    words = {base[:n] for n in range(40)}
    words |= {f"{base[:i]}b{base[i:j]}{c}" for i in range(20) for j in range(i, 36) for c in "bc"}
    assert len(set(Words.from_strings(words).keys().tolist())) == len(words)
