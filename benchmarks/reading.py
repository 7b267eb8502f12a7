"""How well and how fast nearkin reads files and languages."""

import collections
import csv
import gzip
import json
import random
import re
import statistics
import tempfile
from functools import partial
from pathlib import Path

import harness
import numpy as np
import pyarrow as pa
import pyarrow.parquet
from harness import THREADS, race
from sklearn.feature_extraction.text import TfidfVectorizer

import nearkin


def pages(data):
    """Saved web pages against their true article texts"""
    truth = {row["id"]: row["text"] for row in harness.records(data, "webpages")}
    hits = list(nearkin.search(truth, queries=data / "webpages.tar.gz", k=len(truth)))
    own = {hit.id: hit for hit in hits if Path(hit.query).stem == hit.id}
    first = sum(hit.rank == 1 for hit in own.values())
    scores = [own[name].score if name in own else 0 for name in truth]
    feeds = nearkin.vectors(data / "feeds.tar.gz")
    read = {row.id.rpartition(":")[0] for row in feeds}
    harness.header("Own article first", "Median score", "Lowest tenth under", "Feeds read")
    cells = f"{statistics.median(scores):.3f}", f"{np.quantile(scores, 0.1):.3f}"
    harness.row(f"{first} of {len(truth)}", *cells, f"{len(read)}, {len(feeds)} entries")


def languages(data):
    """Searching the Universal Declaration with the first half of each article"""
    articles = collections.defaultdict(list)
    for row in harness.records(data, "udhr"):
        articles[row["label"]].append(row["text"])
    harness.header("Language", "Taken as", "Found first")
    for label, texts in articles.items():
        hits = nearkin.search(texts, queries=[text[: len(text) // 2] for text in texts], k=1)
        found = sum(hit.query == hit.id for hit in hits)
        harness.row(label, nearkin.Vectorizer().fit(texts).language_, f"{found} of {len(texts)}")


def manual_pages(language):
    """Debian's manual pages, without their typesetting commands."""
    files = sorted(Path("/usr/share/man", language).glob("man[1-8]/*.gz"))
    random.Random(0).shuffle(files)
    pages = (gzip.decompress(file.read_bytes()) for file in files[:1500] if not file.is_symlink())
    return [re.sub(r"(?m)^[.'].*\n|\\f?.", "", page.decode(errors="replace")) for page in pages]


def fortunes(language):
    """Debian's collections of sayings: short texts with a large vocabulary."""
    indexes = sorted(Path("/usr/share/games/fortunes", language).glob("*.dat"))
    files = [index.with_suffix("").read_text("utf-8", "replace") for index in indexes]
    return [saying for file in files for saying in file.split("\n%\n")]


def scripts(data):
    """From a list of strings to `topic` vectors, in other scripts"""
    vectorizer = nearkin.Vectorizer(threads=THREADS)
    harness.header("Texts", "Size", "Speed", "English", "Share")
    for source, language in ((manual_pages, "fr"), (manual_pages, "ru"), (fortunes, "ru")):
        sides = source(language), source("")
        ends = [np.cumsum([len(text.encode()) for text in side]) for side in sides]
        size = min(own[-1] for own in ends)  # the same, since a vocabulary is a fixed cost
        cut = [side[: np.searchsorted(own, size)] for side, own in zip(sides, ends, strict=True)]
        seconds, _ = race(*(partial(vectorizer.fit_transform, own) for own in cut), rounds=9)
        speeds = [f"{size / own / 1e6:.0f} MB/s" for own in seconds]
        name = f"{source.__name__.replace('_', ' ')}, {language}"
        harness.row(name, f"{size / 1e6:.1f} MB", *speeds, f"{seconds[1] / seconds[0]:.0%}")

    texts = harness.texts(data, "thucnews-titles")
    peer = TfidfVectorizer(analyzer="char", ngram_range=(1, 2))
    (ours, theirs), _ = race(*(partial(own.fit_transform, texts) for own in (vectorizer, peer)))
    print()
    harness.header("Set", "nearkin", "scikit-learn, character 1- and 2-grams", "Ratio")
    harness.row("thucnews-titles", f"{ours:.3f} s", f"{theirs:.3f} s", f"{theirs / ours:.1f}x")


def shuffled_articles(data, size):
    """Real articles, then the same with their words shuffled, until they reach `size` bytes."""
    shuffler, texts = random.Random(0), harness.texts(data, "allsides-articles")
    total = sum(len(text.encode()) for text in texts)
    for text in texts:  # which also meets the ones that are appended
        if total >= size:
            break
        words = text.split(" ")
        shuffler.shuffle(words)
        texts.append(" ".join(words))
        total += len(text.encode())
    return texts


def files(data):
    """`dedup` of 200 MB: the command on a file, process start included, and the call on a list"""
    texts = shuffled_articles(data, 200e6)
    harness.header("Format", "Command", "Call", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"rows.{ending}") for ending in ("csv", "jsonl", "parquet")]
        with open(paths[0], "w", encoding="utf-8", newline="") as stream:
            csv.writer(stream).writerows([("id", "text"), *enumerate(texts)])
        with open(paths[1], "w", encoding="utf-8") as stream:
            for row, text in enumerate(texts):
                print(json.dumps({"id": row, "text": text}, ensure_ascii=False), file=stream)
        pyarrow.parquet.write_table(pa.table({"id": range(len(texts)), "text": texts}), paths[2])
        command = partial(harness.python, "-m", "nearkin", "dedup", "--threads", THREADS)
        (call, *seconds), (expected, *outputs) = race(
            partial(nearkin.dedup, texts, threads=THREADS),
            *(partial(command, path) for path in paths),
            rounds=3,
        )
    for path, own, output in zip(paths, seconds, outputs, strict=True):
        found = [int(json.loads(line)["id"]) for line in output.splitlines()]
        assert found == [row.id for row in expected]
        harness.row(path.suffix, f"{own:.2f} s", f"{call:.2f} s", f"{own / call:.2f}")


if __name__ == "__main__":
    harness.run(__doc__, {part.__name__: part for part in (pages, languages, scripts, files)})
