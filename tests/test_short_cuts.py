"""The index's fast paths against brute force, or against the general path."""

import brute_force
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import nearkin
from nearkin.join import postings
from nearkin.runtime import jit, threads
from nearkin.runtime.keys import ABSENT
from nearkin.sources.texts import ListTexts
from nearkin.store import single
from nearkin.text.single import LONGEST, analyser
from nearkin.weights.matrices import unit_vectors
from nearkin.weights.presets import recipe


def counts(random, height, width, largest):
    """Zipf terms, so that some are in most rows; with copies, blanks and a few large counts."""
    odds = 1 / np.arange(1, width + 1)
    matrix = random.poisson(random.choice([0, 0.3, 1, 4], (height, 1)) * odds).astype(float)
    matrix[random.integers(height, size=9), random.integers(6, size=9)] = random.integers(
        largest // 2, largest, 9
    )
    matrix[random.integers(height, size=height // 3)] = matrix[random.integers(height // 9 + 1)]
    return matrix


def block(weights, first, scales):
    """These rows as postings, and the term for each column."""
    by_term = sparse.csc_matrix(weights)
    held = np.diff(by_term.indptr) > 0
    table, levels = np.unique([1, *by_term.data], return_inverse=True)
    entries = (by_term.indices.astype(np.int64) << postings.ROW_SHIFT | levels[1:]).astype("u4")
    offsets = np.unique(by_term.indptr).astype(np.uint32)
    posted = postings.with_head(len(weights), offsets, entries, table.astype(float))
    terms = np.where(held, np.cumsum(held) - 1, ABSENT).astype(np.uint32)
    return postings.Block.of(posted, first, scales), terms


def check_postings(seed, height, queries, asked):
    random = np.random.default_rng(seed)
    largest = [4, 300, 20_000, 100_000][seed % 4]
    right = counts(random, height, 120, largest)
    if seed % 5 == 0:
        right[right > 0] = 1 + np.log(right[right > 0])
    factors = random.choice([0, 1, 1, 1.7, 9], 120)
    left = np.vstack([counts(random, queries, 120, largest), right[:: height // 5]]) * factors
    left *= random.choice([-1, 1, 1], left.shape) if seed % 3 == 0 else 1
    lengths = np.linalg.norm(right * factors, axis=1)
    allowed = (random.random(height) < [1, 0.5, 0.02][seed // 2 % 3]) & (lengths > 0)
    scales = np.divide(1, lengths, out=np.zeros(height), where=allowed)
    edges = [0, 1, height // 7, height]
    parts = list(map(slice, edges, edges[1:]))
    blocks = [block(right[own], own.start, scales[own]) for own in parts]
    assert len(blocks[-1][0].postings.head_terms) or largest > 32767
    vectors = unit_vectors(sparse.csr_matrix(left))
    for threshold, k in asked:
        found = postings.nearest_posted(vectors, factors, blocks, k, threshold)
        expected = brute_force.join(left, right * factors * allowed[:, None], threshold, k)
        assert list(zip(*found, strict=True)) == expected


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("seed", range(24))
def test_postings(seed, monkeypatch):
    monkeypatch.setattr(postings, "_JOB_CELLS", 1e6)
    asked = [(0, 1), (0, 3), (0, 10), (0.6, 17), (1, 5), (0, 1024), (0.2, 1025), (0.9, 10**9)]
    with threads.limit(1 + seed % 3):
        check_postings(seed, 3001, 12, asked)


@pytest.mark.parametrize("by_numpy", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_postings_interpreted(seed, by_numpy, monkeypatch):
    """The interpreter checks the kernel's bounds."""
    monkeypatch.setattr(jit, "_steps_left", np.inf)
    if not by_numpy:
        monkeypatch.setattr(postings, "jit", type("Jit", (), {"expect": id, "compiled": lambda: 1}))
    check_postings(seed, 70, 3, [(0, 1), (0.5, 4), (0, 99)])


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("tf", ["raw", "log"])
@pytest.mark.parametrize("count", [255, 256, 257, 32767, 32768, 70_000])
def test_large_counts(count, tf):
    texts = [
        "a " * count + "b",
        "a " * (count - 1) + "b c",
        "b " * count + "a",
        *["a b", "a c"] * 9,
    ]
    options = {"by": "counts", "tf": tf, "idf": True}
    index = nearkin.Index(**options)
    index.add(texts)
    for query in ["a", "b", "c b", texts[1]]:
        expected = list(nearkin.search(texts, query, k=4, **options))
        assert list(index.search(query, k=4)) == expected
        assert list(index.search(query, k=4, threads=1)) == expected


WORDS = "the The rivers Straße naïve e\u0301 İı ﬁn don't l’eau 3.5 1,000 x2s Москвы λόγος _ -"
EUROPEAN = st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=8).map(" ".join)
ANY_TEXT = st.one_of(
    st.text(st.characters(exclude_categories=[])),
    st.text(st.characters(max_codepoint=0x52F)),
    st.text("aA1 .,'’-_\n\0\u00ad\u200d\u0301\u00a8\u037a½²™ǅß\ud800😀東"),
    st.lists(EUROPEAN | st.text(max_size=2)).map("".join),
)
RULES = [
    {"language": "en"},
    {"language": "de", "tf": "raw"},
    {"language": "ru", "stop_words": ["The", "naïve", "don't"]},
    {"language": "tr", "min_df": 2},
    {"by": "counts"},
]


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("options", RULES, ids=str)
def test_the_terms_of_one_text(options):
    rules = recipe(options, "topic", ListTexts([])).terms
    counted = options | {"tf": "raw", "idf": False, "min_df": 1}

    @given(ANY_TEXT)
    @settings(max_examples=150)
    def check(text):
        terms = analyser(rules).terms(text)
        if terms is not None:
            names, own = np.unique([term.decode() for term in terms], return_counts=True)
            [row] = nearkin.vectors([text], k=999, text=True, **counted)
            weights = dict(zip(names, own / np.linalg.norm(own), strict=True))
            assert dict(row.terms) == pytest.approx(weights, abs=1e-6)

    check()
    assert analyser(rules).terms(WORDS)
    assert analyser(rules).terms("東京") is None
    assert analyser(rules).terms("a " * LONGEST) is None


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("options", RULES, ids=str)
def test_one_query(options):
    words, random = [*WORDS.split(), "a", "1", "東京", "ss"], np.random.default_rng(0)
    index = nearkin.Index(**options)
    for size in (200, 30, 4):
        index.add([" ".join(random.choice(words, random.integers(9))) for _ in range(size)])
    index.remove(*range(0, 230, 11))

    @given(EUROPEAN | ANY_TEXT, st.sampled_from([1, 10, 1024, 1025]), st.sampled_from([0, 0.6]))
    def check(text, k, threshold):
        general = index.search(text, k=k, threshold=threshold, threads=1)
        assert list(index.search(text, k=k, threshold=threshold)) == list(general)

    check()
    assert index.info().segments == 3
    for text in ["rivers", "The Straße, l’eau", "Москвы λόγος", "rivers " * 8000]:
        assert single.nearest(index._store, text, 10, 0)
    for text in ["rivers " * 9000, "a " * 8193, " ".join(map(str, range(8192))), "ﬁn" * 16000]:
        assert list(index.search(text)) == list(index.search(text, threads=1))
