"""Every verb through every interface, and inputs that nothing was tuned to, beside the best peer.

Each part's table replaces the one in docs/benchmarks.md.
"""

import contextlib
import itertools
import json
import random
import socket
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import generated
import harness
import joining
import peers
import untuned
from harness import THREADS, race

import nearkin

PEERS = {
    "compare": "scikit-learn",
    "vectors": "scikit-learn",
    "nearest": "scikit-learn, sp_matmul_rs",
    "above": "scikit-learn, sp_matmul_rs",
    "dedup": "rensa",
    "match": "scikit-learn, sp_matmul_rs",
    "classify": "`LinearSVC`",
    "cluster": "scikit-learn, sp_matmul_rs, igraph",
    "recommend": "similaripy",
    "add": "tantivy",
    "search": "tantivy",
    "info": "tantivy",
    "remove": "tantivy",
}
SHOWN = {"nearest": "pairs -k 10", "above": "pairs --threshold 0.8"}
SIZES = 100, 100_000


class Bench:
    """One collection as rows, files, indexes and servers, for both sides."""

    def __init__(self, rows, ratings, folder):
        self.rows, self.ratings, self.folder = rows, ratings, Path(folder)
        self.unremoved = (row["id"] for row in rows)
        self.index, self.their_index = self.folder / "ours", tempfile.mkdtemp(dir=folder)
        self.source = self.file("rows", rows)
        nearkin.add(self.index, rows)
        peers.add(rows, self.their_index)
        self.opened = nearkin.Index(self.index)

    def file(self, name, content):
        path = self.folder / (name + (".txt" if isinstance(content, str) else ".jsonl"))
        if isinstance(content, str):
            path.write_text(content, encoding="utf-8")
        else:
            generated.write(path, content)
        return path

    def call(self, job):
        """The verb, its operands under their names in the API, and its options."""
        rows, names = self.rows, peers.first_lines(self.rows)
        return {
            "compare": ("compare", {"a": "\n".join(names[::2]), "b": "\n".join(names[1::2])}, {}),
            "nearest": ("pairs", {"source": rows}, {"k": 10}),
            "above": ("pairs", {"source": rows}, {"threshold": 0.8}),
            "match": ("match", {"left": names[1::2], "right": names[::2]}, {}),
            "classify": ("classify", {"labelled": rows[::2], "new": rows[1::2]}, {}),
            "recommend": ("recommend", {"source": self.ratings}, {}),
        }.get(job, (job, {"source": rows}, {}))

    def in_python(self, job):
        verb, operands, options = self.call(job)
        ours = {
            "add": lambda: nearkin.add(tempfile.mkdtemp(dir=self.folder), self.rows),
            "search": lambda: self.opened.search(peers.QUERY),
            "info": self.opened.info,
            "remove": lambda: self.opened.remove(next(self.unremoved)),
        }.get(job, partial(getattr(nearkin, verb), *operands.values(), **options, threads=THREADS))
        rows = self.ratings if job == "recommend" else self.rows
        return ours, partial(peers.run, job, rows, self.their_index)

    def as_commands(self, job):
        verb, operands, options = self.call(job)
        files = [self.file(*operand) for operand in operands.items()]
        flags = [f"-k{own}" if name == "k" else f"--{name}={own}" for name, own in options.items()]
        words = {
            "add": lambda: [tempfile.mkdtemp(dir=self.folder), self.source],
            "search": lambda: [self.index, peers.QUERY],
            "info": lambda: [self.index],
            "remove": lambda: [self.index, next(self.unremoved)],
        }.get(job, lambda: files + flags)
        source = files[0] if job == "recommend" else self.source
        return (
            lambda: harness.python("-m", "nearkin", verb, *words()).count("\n"),
            lambda: harness.python(peers.__file__, job, source, self.their_index).count("\n"),
        )

    def over_http(self, job, ours, theirs):
        """Both servers have the rows already. Any other operand is sent, to both."""
        verb, operands, options = self.call(job)
        sent = {name: own for name, own in operands.items() if own is not self.rows}
        rows = self.ratings if job == "recommend" else self.rows
        if job == "match" or job == "compare":
            rows = [{"text": own} for own in peers.first_lines(rows)]
        if job == "add":
            rows = [{"text": row["text"]} for row in rows]
            sent = {"documents": rows}
        bodies = json.dumps(sent | options), json.dumps({"rows": rows} if sent else {})
        made = {
            "search": lambda: json.dumps({"query": peers.QUERY}),
            "remove": lambda: json.dumps({"ids": [next(self.unremoved)]}),
        }.get(job, lambda: bodies[0])

        def post(server, route, content):
            reply = server.send("POST", f"/api/{route}", content)
            assert reply.status == 200, reply.content
            return reply.content

        return lambda: post(ours, verb, made()), lambda: post(theirs, job, bodies[1])

    @contextlib.contextmanager
    def servers(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        words = [sys.executable, peers.__file__, "serve", self.source, self.their_index, str(port)]
        with (
            subprocess.Popen(words) as process,
            harness.servers.serving(self.index, "--write") as ours,
        ):
            try:
                while not _answers(port):
                    time.sleep(0.1)
                yield ours, harness.servers.Server(port, process, "")
            finally:
                process.terminate()


def _answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _timed(ours, theirs):
    """Quick work gets many rounds, after one to warm up. Slow work gets one, after ours has run."""
    result = ours()
    seconds, _ = race(ours, theirs, rounds=1, warm=False)
    if (rounds := min(int(2 / max(seconds)), 20)) > 0:
        seconds = map(min, seconds, race(ours, theirs, rounds=rounds, warm=False)[0])
    return result, harness.cell(*seconds)


def verbs(data):
    """Every verb, on 100 rows and on 100,000"""
    headlines = harness.records(data, "allsides-headlines")
    rows = [{"text": own["text"], "label": own["label"]} for own in untuned.packages() + headlines]
    rows = [{"id": f"r{number}", **own} for number, own in enumerate(rows[:100_000])]
    random.Random(0).shuffle(rows)
    ratings = [
        {"user": own["user_id"], "item": own["movie_id"]}
        for own in harness.judgements(data, "movielens.ratings")
    ]
    random.Random(0).shuffle(ratings)
    nearkin.Vectorizer().fit(peers.texts(rows))  # from here on, this process runs compiled kernels
    cells = {job: [] for job in harness.chosen(PEERS)}
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(rows[:size], ratings[:size], folder)
            with bench.servers() as servers:
                # Those that change what is served come last.
                for job in sorted(cells, key=("remove", "add").__contains__):
                    contests = (
                        bench.in_python(job),
                        bench.as_commands(job),
                        bench.over_http(job, *servers),
                    )
                    (called, lines, sent), shown = zip(
                        *itertools.starmap(_timed, contests), strict=True
                    )
                    count = 1 if job == "compare" else len(called)
                    assert count == lines == len(json.loads(sent)["results"]), job
                    cells[job] += shown
                    print(job, size, *shown, sep="   ", file=sys.stderr)
    interfaces = "Python", "Command", "HTTP"
    sizes = (f"{own}, {size:,}" for size in SIZES for own in interfaces)
    harness.header("Verb", "Peer", *sizes)
    for job, own in cells.items():
        harness.row(f"`{SHOWN.get(job, job)}`", PEERS[job], *own)


def inputs(data):
    """Inputs that nothing was tuned to"""
    joins = [f"{k} nearest" for k in (1, 10, 100)] + [f"Pairs at {own}" for own in (0.3, 0.5, 0.8)]
    harness.header("Texts", "Rows", "Vectors", "`dedup`", *joins, "100 against all")
    for name, texts, options in untuned.collections(data):
        if not harness.chosen([name]):
            continue
        matrix = peers.tfidf(**options).fit_transform(texts)
        contests = [
            (
                partial(nearkin.Vectorizer(threads=THREADS).fit_transform, texts),
                partial(peers.tfidf(**options).fit_transform, texts),
            ),
            (partial(nearkin.dedup, texts, threads=THREADS), partial(peers.minhash_flags, texts)),
        ]
        rounds = 1 if matrix.nnz > 1e6 else 2
        times = [joining.nearest(matrix, k, rounds) for k in (1, 10, 100)]
        times += [joining.above(matrix, own, rounds)[:2] for own in (0.3, 0.5, 0.8)]
        times.append(joining.across(matrix[:: len(texts) // 100][:100], matrix))
        cells = [_timed(*own)[1] for own in contests] + [harness.cell(*own) for own in times]
        harness.row(name, f"{len(texts):,}", *cells)


if __name__ == "__main__":
    harness.run(__doc__, {part.__name__: part for part in (verbs, inputs)})
