"""nearkin beside its peers, on two threads each, with the answers checked."""

import itertools
import tempfile
from functools import partial
from pathlib import Path

import harness
import numpy as np
import rensa
import sp_matmul_rs
import sparse_dot_topn
from harness import SPEED_SETS, THREADS, race
from sklearn.feature_extraction.text import TfidfVectorizer

import nearkin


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


def race_joins(data, name, ours, top_n, **options):
    """Both sides get one matrix. The peers also get its transpose for free."""
    vectorizer = TfidfVectorizer(dtype=np.float32, sublinear_tf=True, **SPEED_SETS[name])
    matrix = vectorizer.fit_transform(harness.texts(data, name))
    arguments = matrix, matrix.T.tocsr(), top_n
    peers = [
        partial(peer.sp_matmul_topn, *arguments, sort=True, n_threads=THREADS, **options)
        for peer in (sp_matmul_rs, sparse_dot_topn)
    ]
    seconds, results = race(lambda: ours(matrix), *peers, rounds=3)
    return seconds[0], min(seconds[1:]), results[0].to_arrow(), results[1]


def nearest(data):
    """The 10 nearest of every row"""

    def measure(name):
        join = partial(nearkin.pairs, k=10, threads=THREADS)
        ours, theirs, found, expected = race_joins(data, name, join, 11)
        # A row's best in the peer's result is itself, or a copy with the same score.
        scores = np.delete(expected.data, expected.indptr[:-1][np.diff(expected.indptr) > 0])
        assert np.allclose(found["score"].to_numpy(), scores, atol=1e-5)
        return ours, theirs

    harness.ratios("Faster of sp_matmul_rs and sparse_dot_topn", measure)


def above(data):
    """All pairs at 0.8"""

    def measure(name):
        join = partial(nearkin.pairs, threshold=0.8, threads=THREADS)
        ours, theirs, found, expected = race_joins(data, name, join, 1000, threshold=0.8)
        rows, columns = expected.nonzero()
        wanted = set(
            zip(rows[rows < columns].tolist(), columns[rows < columns].tolist(), strict=True)
        )
        scores = {(row["left"], row["right"]): row["score"] for row in found.to_pylist()}
        assert wanted <= scores.keys()
        assert all(scores[pair] < 0.80001 for pair in scores.keys() - wanted)
        return ours, theirs, f"{len(scores):,}"

    harness.ratios("Faster of sp_matmul_rs and sparse_dot_topn", measure, "Pairs")


def minhash_duplicates(texts):
    """rensa's batch interface on word pairs. A cosine of 0.95 is a Jaccard index of about 0.9."""
    shingles = [
        list(map(" ".join, itertools.pairwise(words))) or words
        for words in (text.lower().split() for text in texts)
    ]
    sketches = rensa.RMinHash.digest_matrix_from_token_sets(shingles, 128, 42)
    return rensa.RMinHashLSH(0.9, 128, 8).insert_matrix_and_query_duplicate_flags(sketches)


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
            lambda: minhash_duplicates(texts),
            rounds=3,
        )
        found = [row.id for row in ours]
        assert found == unfiltered_duplicates(texts)
        return *seconds, f"{len(found):,}", f"{sum(not flags[row] for row in found):,}"

    harness.ratios("rensa", measure, "Duplicates", "Not flagged by rensa")


PEAK_MEMORY = """
import pathlib, sys
sys.path.insert(0, {folder!r})
import harness
texts = harness.texts(pathlib.Path({data!r}), {name!r})
{work}
print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""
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
