"""nearkin beside its peers, on two threads each, with the answers checked."""

import itertools
import tempfile
from functools import partial
from pathlib import Path

import harness
import joining
import numpy as np
import peers
import sp_matmul_rs
from harness import SPEED_SETS, THREADS, race
from sklearn.feature_extraction.text import TfidfVectorizer

import nearkin

JOINING_PEER = "Faster of sp_matmul_rs and sparse_dot_topn"


def vectors(data):
    """From a list of strings to `topic` vectors"""

    def measure(name):
        texts = harness.texts(data, name)
        seconds, (ours, theirs) = race(
            lambda: nearkin.Vectorizer(threads=THREADS).fit_transform(texts),
            lambda: TfidfVectorizer().fit_transform(texts),
        )
        assert ours.shape[0] == theirs.shape[0]
        lengths = np.asarray(ours.multiply(ours).sum(axis=1)).ravel()
        assert np.allclose(lengths[theirs.getnnz(axis=1) > 0], 1)
        return seconds

    harness.ratios("`TfidfVectorizer()`", measure)


def matrix(data, name):
    return peers.tfidf(**SPEED_SETS[name]).fit_transform(harness.texts(data, name))


def nearest(data):
    """The 10 nearest of every row"""
    harness.ratios(JOINING_PEER, lambda name: joining.nearest(matrix(data, name), 10))


def above(data):
    """All pairs at 0.8"""
    harness.ratios(JOINING_PEER, lambda name: joining.above(matrix(data, name), 0.8), "Pairs")


def unfiltered_duplicates(texts):
    """The definition of `dedup`, over a peer's product of all pairs."""
    matrix = nearkin.Vectorizer(by="wording").fit_transform(texts)
    options = {"threshold": 0.9499995, "n_threads": THREADS}
    links = sp_matmul_rs.sp_matmul_topn(matrix, matrix.T.tocsr(), 1000, **options)
    assert links.getnnz(axis=1).max() < 1000
    kept = np.ones(len(texts), bool)
    for row, (start, stop) in enumerate(itertools.pairwise(links.indptr)):
        others = links.indices[start:stop]
        kept[row] = not kept[others[others < row]].any()
    return np.flatnonzero(~kept).tolist()


def dedup(data):
    """`dedup` from raw text"""

    def measure(name):
        texts = harness.texts(data, name)
        seconds, (ours, flags) = race(
            lambda: nearkin.dedup(texts, threads=THREADS),
            lambda: peers.minhash_flags(texts),
            rounds=3,
        )
        found = [row.id for row in ours]
        assert found == unfiltered_duplicates(texts)
        return *seconds, f"{len(found):,}", f"{sum(not flags[row] for row in found):,}"

    harness.ratios("rensa", measure, "Duplicates", "Not flagged by rensa")


PEAK_MEMORY = (
    """
import pathlib, sys
sys.path.insert(0, {folder!r})
import harness
texts = harness.texts(pathlib.Path({data!r}), {name!r})
{work}
"""
    + harness.PRINT_PEAK
)
OUR_NEAREST = f"import nearkin; nearkin.pairs(texts, k=10, threads={THREADS})"
THEIR_NEAREST = f"""
import numpy, sp_matmul_rs
from sklearn.feature_extraction.text import TfidfVectorizer
matrix = TfidfVectorizer(dtype=numpy.float32, stop_words="english").fit_transform(texts)
sp_matmul_rs.sp_matmul_topn(matrix, matrix.T.tocsr(), 11, sort=True, n_threads={THREADS})
"""


def memory(data):
    """Peak memory from raw text to the 10 nearest, in a new process (Linux only)"""
    harness.header("Set", "nearkin", "scikit-learn with sp_matmul_rs")
    places = {"folder": str(Path(__file__).parent), "data": str(data)}
    for name in SPEED_SETS:
        peaks = [
            int(harness.python("-c", PEAK_MEMORY.format(name=name, work=work, **places)))
            for work in (OUR_NEAREST, OUR_NEAREST, THEIR_NEAREST)  # the first may compile
        ]
        harness.row(name, *(f"{peak / 1024:.0f} MiB" for peak in peaks[1:]))


THEIR_COMPARE = """
import pathlib, sys
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_similarity
texts = [pathlib.Path(name).read_text() for name in sys.argv[1:]]
print(cosine_similarity(TfidfVectorizer(stop_words="english").fit_transform(texts))[0, 1])
"""


def startup(data):
    """Comparing two one-page files, process start included"""
    pages = [text[:3000] for text in harness.texts(data, "allsides-articles") if len(text) > 3000]
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("a.txt", "b.txt")]
        for file, page in zip(files, pages, strict=False):
            file.write_text(page, encoding="utf-8")
        (ours, theirs), _ = race(
            lambda: harness.python("-m", "nearkin", "compare", *files, "--format", "table"),
            lambda: harness.python("-c", THEIR_COMPARE, *files),
        )
    harness.header("`nearkin compare`", "scikit-learn script", "Ratio")
    harness.row(f"{ours:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.1f}x")


def copies(data):
    """`dedup` of near-copies of one page among as many other texts"""
    others = harness.texts(data, "allsides-headlines")
    page = " ".join(harness.texts(data, "allsides-articles")[0].split()[:200])
    random = np.random.default_rng(0)
    harness.header("Copies", "Time")
    for count in (2_000, 8_000, 32_000):
        stamps = random.integers(0, 60, (count, 3))
        texts = [f"{page} {a} {b} {c}" for a, b, c in stamps] + others[:count]
        random.shuffle(texts)
        (seconds,), (result,) = race(partial(nearkin.dedup, texts, threads=THREADS), rounds=2)
        assert sum(texts[row].startswith(page) for row in result.remaining) == 1
        harness.row(f"{count:,}", f"{seconds:.2f} s")


if __name__ == "__main__":
    parts = [vectors, nearest, above, dedup, copies, memory, startup]
    harness.run(__doc__, {part.__name__: part for part in parts})
