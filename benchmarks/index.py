"""The stored index: building and searching beside tantivy and bm25s, and at a million documents."""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import bm25s
import generated
import harness
import Stemmer
import tantivy

import nearkin

SETS = ("allsides-articles", "20newsgroups")
ROUNDS = 7
STEMMER = Stemmer.Stemmer("english")


def tokens(texts, **options):
    return bm25s.tokenize(texts, stopwords="en", stemmer=STEMMER, show_progress=False, **options)


def build_bm25s(texts):
    retriever = bm25s.BM25(backend="numba")
    retriever.index(tokens(texts), show_progress=False)
    return retriever


def build_tantivy(texts, folder):
    """Without positions, which nearkin does not keep either."""
    schema = tantivy.SchemaBuilder()
    schema.add_text_field("text", stored=True, tokenizer_name="en_stem", index_option="freq")
    index = tantivy.Index(schema.build(), path=folder)
    writer = index.writer(256 << 20, harness.THREADS)
    for text in texts:
        writer.add_document(tantivy.Document(text=text))
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    return index.searcher().num_docs, folder


def build_nearkin(texts, folder):
    with nearkin.Index(folder) as index:
        return index.add(texts, threads=harness.THREADS).documents, folder


def megabytes(folder):
    return f"{sum(file.stat().st_size for file in Path(folder).iterdir()) / 1e6:.0f} MB"


def building(data):
    """From a list of strings to an index on the disk, with the texts stored (bm25s: in memory)"""
    harness.header("Set", "nearkin", "tantivy", "Ratio", "bm25s", "Ratio", "Size", "tantivy's")
    for name in SETS:
        texts = harness.texts(data, name)
        with tempfile.TemporaryDirectory() as scratch:
            (ours, first, second), built = harness.race(
                lambda texts=texts: build_nearkin(texts, tempfile.mkdtemp(dir=scratch)),
                lambda texts=texts: build_tantivy(texts, tempfile.mkdtemp(dir=scratch)),
                lambda texts=texts: build_bm25s(texts),
            )
            assert built[0][0] == built[1][0] == len(texts)
            cells = [(f"{own:.2f} s", f"{own / ours:.1f}x") for own in (first, second)]
            sizes = [megabytes(own[1]) for own in built[:2]]
        harness.row(name, f"{ours:.2f} s", *cells[0], *cells[1], *sizes)


def searching(data):
    """The 10 best, from the query's text to the hits' ids and scores, for each query"""
    harness.header("Set", "Queries", "nearkin", "bm25s with Numba", "Ratio")
    headlines = harness.texts(data, "allsides-headlines")
    for name in SETS:
        with tempfile.TemporaryDirectory() as folder:
            texts = harness.texts(data, name)
            build_nearkin(texts, folder)
            with nearkin.Index(folder) as index:
                _search_set(name, texts, index, headlines)


def _search_set(name, texts, index, headlines):
    retriever = build_bm25s(texts)
    for kind, pool, count in (("headlines", headlines, 2000), ("whole documents", texts, 1000)):
        # Every round has queries that neither side has seen.
        rounds = [pool[start :: len(pool) // count][:count] for start in range(ROUNDS + 1)]
        for batch in (True, False):
            ours, theirs, found = _race_queries(index, retriever, rounds, batch)
            fresh = nearkin.search(texts, queries=rounds[0])
            assert [hit[-2:] for own in found for hit in own] == [hit[-2:] for hit in fresh]
            label = f"{kind}, {'in a batch' if batch else 'one at a time'}"
            times = [f"{own / count * 1e6:.1f} µs" for own in (ours, theirs)]
            harness.row(name, label, *times, f"{theirs / ours:.1f}x")


def _race_queries(index, retriever, rounds, batch):
    """bm25s runs on one thread and on two, and its better time counts."""

    def ours(queries):
        if batch:
            return [index.search(queries=queries, threads=harness.THREADS)]
        return [index.search(query) for query in queries]

    def theirs(queries, threads):
        options = {"k": 10, "show_progress": False, "n_threads": threads}
        groups = [queries] if batch else [[query] for query in queries]
        return [retriever.retrieve(tokens(own, return_ids=False), **options) for own in groups]

    turns = [iter(rounds) for _ in range(3)]
    seconds, results = harness.race(
        lambda: ours(next(turns[0])),
        lambda: theirs(next(turns[1]), 1),
        lambda: theirs(next(turns[2]), harness.THREADS),
        rounds=ROUNDS,
    )
    return seconds[0], min(seconds[1:]), results[0]


def command(*words):
    """Its output, seconds and peak memory in MB.

    A small process starts it, since a child's peak memory is never below its parent's.
    """
    launcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True); seconds = time.perf_counter() - start;"
        "print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)"
    )
    lines = harness.python("-c", launcher, sys.executable, "-m", "nearkin", *words).splitlines()
    return lines[0], *map(float, lines[-1].split())


def million(_):
    """Generated documents in one JSON Lines file"""
    harness.header(
        "Words each", "Documents", "File", "`add`", "Its memory", "Add one and search", "Share",
        "`search` command",
    )  # fmt: skip
    for words in (200, 20):
        for count in (10_000, 1_000_000):
            with tempfile.TemporaryDirectory() as scratch:
                _measure_size(Path(scratch), words, count)


def _measure_size(scratch, words, count):
    source, folder = scratch / "documents.jsonl", scratch / "index"
    generated.write_jsonl(source, count, words)
    output, building, memory = command("add", folder, source, "--threads", harness.THREADS)
    assert json.loads(output)["documents"] == count

    new = list(generated.texts(21, words, seed=1))
    queries = [" ".join(text.split()[:10]) for text in new[:9]]
    searches = [command("search", folder, query)[1] for query in queries]
    updates = []
    with nearkin.Index(folder) as index:
        for number, text in enumerate(new):
            start = time.perf_counter()
            index.add([{"id": f"new{number}", "text": text}], threads=harness.THREADS)
            best = index.search(text)[0]
            updates.append(time.perf_counter() - start)
            assert (best.id, best.score) == (f"new{number}", 1)
    update = statistics.median(updates)
    harness.row(
        words, f"{count:,}", f"{source.stat().st_size / 1e6:,.0f} MB", f"{building:.1f} s",
        f"{memory:,.0f} MB", f"{update * 1e3:.0f} ms", f"{update / building:.2%}",
        f"{statistics.median(searches):.2f} s",
    )  # fmt: skip


if __name__ == "__main__":
    harness.run(__doc__, {part.__name__: part for part in (million, building, searching)})
