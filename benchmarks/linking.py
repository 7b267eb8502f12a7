"""Matching records and finding copied passages: quality, and speed beside string_grouper."""

import random
import time

import harness
import numpy as np
import pandas as pd
import string_grouper
from sklearn.metrics import roc_auc_score

import nearkin

#: With the weights that their other columns are given.
TABLES = {
    "abt-buy": ["text:8", "description:1", "price:0.25"],
    "dblp-acm": ["text", "authors", "venue", "year"],
}


def tables(data, name):
    rows = harness.records(data, name)
    sides = [[row for row in rows if (row["source"] == rows[0]["source"]) == s] for s in (1, 0)]
    return *sides, {(own["id1"], own["id2"]) for own in harness.judgements(data, f"{name}.pairs")}


def ranking(data):
    """The true match ranked first, at `--threshold 0`"""
    harness.header("Set", "Columns", "Best match", "`--one-to-one`")
    for name, weighted in TABLES.items():
        left, right, truth = tables(data, name)
        plain = [column.partition(":")[0] for column in weighted]
        for columns in dict.fromkeys(map(tuple, (["text"], plain, weighted))):
            found = (
                nearkin.match(left, right, column=columns, threshold=0, one_to_one=once)
                for once in (False, True)
            )
            shares = (len(truth & {row[:2] for row in own}) / len(truth) for own in found)
            harness.row(name, ", ".join(columns), *(f"{share:.2%}" for share in shares))


def thresholds(data):
    """F1 by threshold on the `text` column, with half of the true partners removed"""
    cuts, curves = [0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8], []
    harness.header("Set", *map(str, cuts))
    for name in TABLES:
        left, right, truth = tables(data, name)
        gone = {pair[1] for pair in random.Random(0).sample(sorted(truth), len(truth) // 2)}
        right = [row for row in right if row["id"] not in gone]
        known = [pair for pair in truth if pair[1] not in gone]
        steps = {
            row.threshold: row.f1 for row in nearkin.match(left, right, truth=known).thresholds
        }
        curves.append([steps[cut] for cut in cuts])
        harness.row(name, *(f"{own:.3f}" for own in curves[-1]))
    harness.row("mean", *(f"{own:.3f}" for own in np.mean(curves, axis=0)))


def citations(data):
    """Pair F1 of `dedup --block label` on citation-dups"""
    rows = harness.records(data, "citation-dups")

    def pairs(groups):
        return sum(size * (size - 1) // 2 for size in pd.Series(groups).value_counts())

    harness.header("Options", "Precision", "Recall", "F1")
    columns = ["text:3", "author", "year", "journal", "pages"]
    for options in ({}, {"by": "spelling", "column": columns, "threshold": 0.75}):
        kept = {row.id: row.kept for row in nearkin.dedup(rows, block="label", **options)}
        found, true = [kept.get(row["id"], row["id"]) for row in rows], [r["story"] for r in rows]
        right, made, due = map(pairs, (list(zip(found, true, strict=True)), found, true))
        shares = right / made, right / due, 2 * right / (made + due)
        harness.row(options or "defaults", *(f"{share:.3f}" for share in shares))


def names(data):
    """From raw strings on company-names, at 0.8"""
    strings = [row["text"] for row in harness.records(data, "company-names")]
    series, options = pd.Series(strings), {"min_similarity": 0.8, "number_of_processes": 2}
    both = {"threshold": 0.8, "threads": harness.THREADS}
    jobs = {
        "`pairs`; `match_strings`": (
            lambda: nearkin.pairs(strings, by="spelling", **both),
            lambda: string_grouper.match_strings(series, **options),
        ),
        "`match` of two halves; `match_most_similar`": (
            lambda: nearkin.match(strings[::2], strings[1::2], **both),
            lambda: string_grouper.match_most_similar(series[1::2], series[::2], **options),
        ),
    }
    harness.header("Job", "nearkin", "string_grouper", "Ratio")
    for job, contestants in jobs.items():
        (ours, theirs), (found, _) = harness.race(*contestants, rounds=3)
        if "left_text" not in found.fields:
            _check_pairs(strings, found)
        harness.row(job, f"{ours:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.1f}x")


def _check_pairs(strings, found):
    """Against the plain product, for every twentieth row."""
    vectors = nearkin.Vectorizer(by="spelling").fit_transform(strings)
    scores = (vectors[::20] @ vectors.T).tocoo()
    hit = (scores.data >= 0.7999995) & (scores.row * 20 < scores.col)
    due = set(zip((scores.row[hit] * 20).tolist(), scores.col[hit].tolist(), strict=True))
    assert due == {(row.left, row.right) for row in found if row.left % 20 == 0}


def passages(data):
    """Copied passages"""
    rows, judged = (
        harness.records(data, "clough-stevenson"),
        harness.judgements(data, "clough-stevenson.pairs"),
    )
    shares = {}
    for row in nearkin.pairs(rows, passages=True):
        shares[row.left, row.right] = shares[row.right, row.left] = row.score
    scores = [shares.get((own["id1"], own["id2"]), 0) for own in judged]
    auc = roc_auc_score([int(own["score"]) for own in judged], scores)

    articles = [own for own in harness.texts(data, "allsides-articles") if len(own.split()) > 1000][
        :1000
    ]
    words = articles[700].split()
    articles[700] = " ".join([*words[:500], *articles[20].split()[400:550], *words[500:]])
    nearkin.pairs(articles, passages=True)
    start = time.perf_counter()
    found = nearkin.pairs(articles, passages=True, threads=harness.THREADS)
    seconds = time.perf_counter() - start
    [(rank, planted)] = [(n, row) for n, row in enumerate(found, 1) if row[:2] == (20, 700)]
    harness.header("AUC on clough-stevenson", "150 words planted among 1,000 long articles", "Time")
    harness.row(
        f"{auc:.3f}",
        f"{planted.words} words found; pair {rank} of {len(found):,}",
        f"{seconds:.2f} s",
    )


if __name__ == "__main__":
    parts = ranking, thresholds, citations, names, passages
    harness.run(__doc__, {part.__name__: part for part in parts})
