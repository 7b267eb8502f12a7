"""Generated crawls of up to two million documents: under a memory cap, and on Dask (Linux only).

The crawls are written to the data folder on first use, which takes some minutes and 3 GB.
"""

import itertools
import json
import tempfile
import time
from pathlib import Path

import generated
import harness

import nearkin

SIZES, CAP, THRESHOLD = (20_000, 200_000, 2_000_000), "4G", 0.95
SHARDS = 16

RENSA = """
import itertools, sys, msgspec, rensa
index, flags = rensa.RMinHashLSH(0.9, 128, 8), []
with open(sys.argv[1], "rb") as lines:
    while texts := [msgspec.json.decode(own)["text"] for own in itertools.islice(lines, 2000)]:
        words = (text.lower().split() for text in texts)
        shingles = [list(map(" ".join, itertools.pairwise(own))) for own in words]
        sketches = rensa.RMinHash.digest_matrix_from_token_sets(shingles, 128, 42)
        flags += index.insert_matrix_and_query_duplicate_flags(sketches, len(flags))
print("".join(f'{{"id": "d{row}"}}\\n' for row, flag in enumerate(flags) if flag), end="")
"""


def crawl(data, size):
    path = data / f"crawl-{size}.jsonl"
    if not path.exists():
        generated.write(draft := path.with_suffix(".draft"), generated.crawl(size))
        draft.rename(path)
    return path


def measured(code, *words):
    """A new Python process's seconds, peak resident MiB, and lines of output."""
    start = time.perf_counter()
    *lines, peak = harness.python("-c", code + harness.PRINT_PEAK, *words).splitlines()
    return time.perf_counter() - start, int(peak) // 1024, lines


def command(*words, cap=CAP):
    code = "try: import nearkin.__main__\nexcept SystemExit as exit: assert not exit.code"
    return measured(code, *words, "--memory", cap, "--threads", harness.THREADS)


def planted(path):
    """The copies that reach the threshold, with their originals."""
    with open(path, "rb") as lines:
        copies = [json.loads(line) for line in lines if b'"copy_of"' in line]
    return {own["id"]: own["copy_of"] for own in copies if own["cosine"] >= THRESHOLD}


def dedup(data):
    """`dedup` of a JSON Lines file under `--memory 4G`, process start included"""
    harness.header("Documents", "Planted", "nearkin", "Missed", "rensa", "Missed", "Ratio")
    command("dedup", crawl(data, SIZES[0]), cap="300M")  # which compiles
    for path, size in ((crawl(data, size), size) for size in SIZES):
        runs, cells = [command("dedup", path), measured(RENSA, path)], []
        copies = planted(path)
        for seconds, peak, lines in runs:
            missed = copies.keys() - {json.loads(line)["id"] for line in lines}
            cells += [f"{seconds:.1f} s, {peak:,} MiB", f"{len(missed):,}"]
        harness.row(f"{size:,}", f"{len(copies):,}", *cells, f"{runs[1][0] / runs[0][0]:.1f}x")


def nearest(data, sizes=(*SIZES[:2], 600_000)):
    """`pairs -k 10` under `--memory 4G`"""
    harness.header("Documents", "Time", "Peak memory")
    for size in map(int, harness.chosen(map(str, sizes))):
        seconds, peak, lines = command("pairs", crawl(data, size), "-k", 10)
        assert len(lines) > 9.9 * size
        harness.row(f"{size:,}", f"{seconds:.1f} s", f"{peak:,} MiB")


def workers(data, size=480_000):
    """`pairs -k 10` of 480,000 documents in 16 files"""
    with tempfile.TemporaryDirectory() as folder, open(crawl(data, SIZES[-1]), "rb") as lines:
        for shard in range(SHARDS):
            content = b"".join(itertools.islice(lines, size // SHARDS))
            Path(folder, f"{shard:02}.jsonl").write_bytes(content)

        def timed(**options):
            nearkin.pairs(Path(folder, "00.jsonl"), k=10, **options)  # loads the kernels
            start = time.perf_counter()
            result = nearkin.pairs(Path(folder), k=10, **options)
            return time.perf_counter() - start, result.to_arrow()

        (local, expected), seconds = timed(threads=2), []
        for count in (1, 2):
            with harness.clusters.running(count) as (_, client):
                took, found = timed(scheduler=client)
                assert found == expected
                seconds.append(took)
    harness.header("Two threads", "One worker", "Two workers", "Gain", "Against two threads")
    ratios = f"{seconds[0] / seconds[1]:.2f}x", f"{seconds[1] / local:.2f}x"
    harness.row(*(f"{own:.0f} s" for own in (local, *seconds)), *ratios)


if __name__ == "__main__":
    harness.run(__doc__, {part.__name__: part for part in (dedup, nearest, workers)})
