"""How well nearkin's default scores agree with people's judgements."""

import collections

import bm25s
import harness
import numpy as np
import Stemmer
from scipy.stats import pearsonr, spearmanr
from sklearn.feature_extraction.text import TfidfVectorizer

import nearkin


def ndcg(rankings, relevant):
    discounts = 1 / np.log2(np.arange(2, 12))
    return np.mean(
        [
            sum(gain for own, gain in zip(rankings[query], discounts, strict=False) if own in good)
            / discounts[: len(good)].sum()
            for query, good in relevant.items()
        ]
    )


def search(data):
    """Search on Cranfield: nDCG@10"""
    documents, queries = (
        harness.records(data, name) for name in ("cranfield", "cranfield.queries")
    )
    relevant = collections.defaultdict(set)
    for row in harness.judgements(data, "cranfield.qrels"):
        if int(row["relevance"]) > 0:
            relevant[row["query_id"]].add(row["doc_id"])

    ours = [collections.defaultdict(list) for _ in range(3)]
    for rankings, options in zip(ours, ({}, {"expand": True}, {"dimensions": 200}), strict=True):
        files = data / "cranfield.jsonl.gz", data / "cranfield.queries.jsonl.gz"
        for hit in nearkin.search(files[0], queries=files[1], **options):
            rankings[hit.query].append(hit.id)

    texts, asked = harness.texts(data, "cranfield"), [query["text"] for query in queries]
    options = {"stemmer": Stemmer.Stemmer("english"), "show_progress": False}
    retriever = bm25s.BM25()
    retriever.index(bm25s.tokenize(texts, **options), show_progress=False)
    by_bm25, _ = retriever.retrieve(bm25s.tokenize(asked, **options), k=10, show_progress=False)
    vectorizer = TfidfVectorizer().fit(texts)
    scores = (vectorizer.transform(asked) @ vectorizer.transform(texts).T).toarray()
    peers = [
        {
            str(query["id"]): [str(documents[row]["id"]) for row in rows]
            for query, rows in zip(queries, ranked, strict=True)
        }
        for ranked in (by_bm25, np.argsort(-scores)[:, :10])
    ]
    harness.header(
        "nearkin", "`--expand`", "`--dimensions 200`", "bm25s with stems", "scikit-learn"
    )
    harness.row(*(f"{ndcg(rankings, relevant):.4f}" for rankings in (*ours, *peers)))


def likeness(data):
    """Correlation with people's scores of pairs, with each set as its own corpus"""
    harness.header("Set", "Measure", "nearkin", "scikit-learn")
    for name, measure in (("stsb", spearmanr), ("lee", pearsonr)):
        documents = [
            row for row in harness.records(data, name) if row.get("split", "test") == "test"
        ]
        rows = {str(document["id"]): row for row, document in enumerate(documents)}
        judged = [pair for pair in harness.judgements(data, f"{name}.pairs") if pair["id1"] in rows]
        left, right = ([rows[pair[side]] for pair in judged] for side in ("id1", "id2"))
        cells = []
        for vectorizer in (nearkin.Vectorizer(), TfidfVectorizer()):
            matrix = vectorizer.fit_transform([document["text"] for document in documents])
            scores = np.asarray(matrix[left].multiply(matrix[right]).sum(axis=1)).ravel().round(6)
            cells.append(f"{measure(scores, [float(pair['score']) for pair in judged])[0]:.3f}")
        harness.row(name, measure.__name__[:-1].title(), *cells)


if __name__ == "__main__":
    harness.run(__doc__, {part.__name__: part for part in (search, likeness)})
