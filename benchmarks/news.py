"""Classifying and grouping into stories: accuracy and speed, beside scikit-learn and SciPy."""

import time

import harness
import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import coo_matrix
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import nearkin

#: The last two had no part in choosing the model's constants.
LABELLED = ["20newsgroups", "r8", "thucnews-titles", "bbc", "uci-news-sample"]
STORIES = ["googlenews-ts", "uci-news-sample", "allsides-2021", "ecbplus"]


def text(row):
    return f"{row.get('title', '')}\n{row['text']}"


def split(rows):
    """The set's own split, or else the first half of each label against the second."""
    if "split" in rows[0]:
        tests = [row["split"] == "test" for row in rows]
    else:
        labels = np.array([row["label"] for row in rows])
        tests = np.zeros(len(rows), bool)
        for label in set(labels):
            own = np.flatnonzero(labels == label)
            tests[own[len(own) // 2 :]] = True
    sides = [[row for row, test in zip(rows, tests, strict=True) if test == s] for s in (0, 1)]
    return [([text(row) for row in side], [row["label"] for row in side]) for side in sides]


def classifying(data):
    """From raw text to labels: accuracy, and time"""
    harness.header("Set", "linear", "LinearSVC", "Ratio", "knn", "5-NN", "Ratio", "centroid")
    for name in LABELLED:
        _classify_set(name, *split(harness.records(data, name)))


def _classify_set(name, train, test):
    def ours(method):
        found = nearkin.classify(
            train[0], test[0], label=train[1], method=method, threads=harness.THREADS
        )
        return [row.label for row in found]

    def theirs(model):
        return make_pipeline(TfidfVectorizer(), model).fit(*train).predict(test[0])

    seconds, labels = harness.race(
        lambda: ours("linear"),
        lambda: theirs(LinearSVC()),
        lambda: ours("knn"),
        lambda: theirs(KNeighborsClassifier(n_jobs=harness.THREADS)),
        lambda: ours("centroid"),
        rounds=3,
    )
    cells = [
        f"{100 * np.mean(np.array(own, object) == test[1]):.1f} in {spent:.2f} s"
        for own, spent in zip(labels, seconds, strict=True)
    ]
    ratios = [f"{seconds[i + 1] / seconds[i]:.1f}x" for i in (0, 2)]
    harness.row(name, *cells[:2], ratios[0], *cells[2:4], ratios[1], cells[4])


def bcubed(true, found):
    true, found = (np.unique(own, return_inverse=True)[1] for own in (true, found))
    shared = coo_matrix((np.ones(len(true)), (true, found))).tocsr().tocoo()
    precision = (shared.data**2 / np.bincount(found)[shared.col]).sum() / len(true)
    recall = (shared.data**2 / np.bincount(true)[shared.row]).sum() / len(true)
    return f"{200 * precision * recall / (precision + recall):.1f}"


def average_linkage(texts, count):
    """The distances come from a sparse product, which is far quicker than `pdist`."""
    vectors = TfidfVectorizer().fit_transform(texts)
    distances = 1 - (vectors @ vectors.T).toarray()
    condensed = np.concatenate([row[i + 1 :] for i, row in enumerate(distances)]).clip(0)
    return fcluster(linkage(condensed, "average"), count, "maxclust")


def stories(data):
    """Stories, with no settings and no dates: BCubed F1. Average linkage is told the true count"""
    harness.header("Set", "Stories", "Found", "Threshold", "nearkin", "Average linkage", "Ratio")
    for name in STORIES:
        rows = harness.records(data, name)
        texts, true = list(map(text, rows)), [row["story"] for row in rows]
        (ours, theirs), (found, linked) = harness.race(
            lambda texts=texts: nearkin.cluster(texts, threads=harness.THREADS),
            lambda texts=texts, true=true: average_linkage(texts, len(set(true))),
            rounds=3,
        )
        harness.row(
            name, len(set(true)), len(found.stories), found.threshold,
            f"{bcubed(true, [row.story for row in found])} in {ours:.2f} s",
            f"{bcubed(true, linked)} in {theirs:.2f} s", f"{theirs / ours:.1f}x",
        )  # fmt: skip


def large(data):
    """Stories of whole collections"""
    harness.header("Set", "Documents", "Stories", "Largest", "Threshold", "Time")
    for name in ("reuters21578", "allsides-headlines"):
        start = time.perf_counter()
        found = nearkin.cluster(data / f"{name}.jsonl.gz", threads=harness.THREADS)
        sizes = len(found), len(found.stories), found.stories[0].size
        seconds = f"{time.perf_counter() - start:.1f} s"
        harness.row(name, *(f"{own:,}" for own in sizes), found.threshold, seconds)


def stream(data):
    """uci-news-sample by date, with `add` and `cluster --save` after each of 50 batches"""
    rows = sorted(harness.records(data, "uci-news-sample"), key=lambda row: row["date"])
    index, saved = nearkin.Index(), []
    for batch in np.array_split(np.array([text(row) for row in rows], object), 50):
        index.add(batch.tolist())
        found = [row.story for row in nearkin.cluster(index, save=True)]
        assert found[: len(saved)] == saved
        saved = found
    true, at_once = [row["story"] for row in rows], nearkin.cluster(index, fresh=True)
    harness.header("In batches", "At once")
    harness.row(bcubed(true, saved), bcubed(true, [row.story for row in at_once]))


if __name__ == "__main__":
    harness.run(__doc__, {part.__name__: part for part in (classifying, stories, large, stream)})
