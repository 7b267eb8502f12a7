"""What the benchmarks share: their data, and timing side by side."""

import argparse
import compileall
import csv
import gzip
import importlib.util
import json
import logging
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

THREADS = 2
#: The sets that speed is measured on, and how scikit-learn makes the matrix that joins share.
WORDS = {"stop_words": "english"}
SPEED_SETS = {
    "20newsgroups": WORDS,
    "reuters21578": WORDS,
    "allsides-articles": WORDS,
    "allsides-headlines": WORDS,
    "company-names": {"analyzer": "char_wb", "ngram_range": (3, 3)},
}

#: Code that prints its process's peak resident memory, in KiB (Linux only).
PRINT_PEAK = '\nprint(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])'
JSON = {"Content-Type": "application/json"}
_only, _table = [], []

logging.getLogger("nearkin").setLevel(logging.ERROR)
os.environ["RAYON_NUM_THREADS"] = str(THREADS)
sys.path.append(str(Path(__file__).parent.parent / "tests"))
clusters, servers = map(importlib.import_module, ("clusters", "servers"))


def run(description, parts):
    """Run the parts that the command line names, or all of them."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="see docs/benchmarks.md")
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(parts)}")
    parser.add_argument("--only", nargs="+", default=[], help="the rows to time, by their names")
    arguments = parser.parse_args()
    _only[:] = arguments.only
    # As an installation does, and whatever PYTHONDONTWRITEBYTECODE says.
    compileall.compile_dir(Path(importlib.util.find_spec("nearkin").origin).parent, quiet=1)
    for name in arguments.parts or parts:
        print(f"\n{parts[name].__doc__.splitlines()[0]}\n")
        _table.clear()
        parts[name](arguments.data)
        if not _only:
            _publish(f"{Path(sys.argv[0]).name} {name}")


def chosen(names):
    return [name for name in names if not _only or name.startswith(tuple(_only))]


def _publish(mark):
    """The table takes the place of the one that follows its mark in the manual, if any does."""
    page = Path(__file__).parent.parent / "docs" / "benchmarks.md"
    pattern = rf"(<!-- {re.escape(mark)} -->\n)(\|.*\n)*"
    table = "".join(f"{line}\n" for line in _table)
    page.write_text(re.sub(pattern, lambda old: old[1] + table, page.read_text("utf-8")), "utf-8")


def records(data, name):
    with gzip.open(data / f"{name}.jsonl.gz", "rt", encoding="utf-8", newline="\n") as lines:
        return [json.loads(line) for line in lines]


def texts(data, name):
    return [f"{row.get('title', '')}\n{row['text']}" for row in records(data, name)]


def judgements(data, name):
    with open(data / f"{name}.tsv", encoding="utf-8", newline="") as lines:
        return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


def race(*contestants, rounds=5, warm=True):
    """Each contestant's best time, and its first result. They take turns, after a round to warm
    up unless the caller has done that."""
    seconds, results = [float("inf")] * len(contestants), []
    for number in range(rounds + warm):
        for i, contestant in enumerate(contestants):
            start = time.perf_counter()
            result = contestant()
            if number >= warm:
                seconds[i] = min(seconds[i], time.perf_counter() - start)
            if number == 0:
                results.append(result)
    return seconds, results


def python(*words):
    """Run a new Python process, and return what it printed."""
    command = [sys.executable, *map(str, words)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def header(*names):
    row(*names)
    _add_line("|" + "---|" * len(names))


def row(*cells):
    _add_line("| " + " | ".join(map(str, cells)) + " |")


def _add_line(line):
    _table.append(line)
    print(line, flush=True)


def cell(ours, theirs):
    """The ratio, in bold if it is under 2, and our time."""
    ratio = f"{theirs / ours:.{1 if theirs < 10 * ours else 0}f}x"
    took = f"{ours:.2f} s" if ours >= 0.1 else f"{1000 * ours:.2g} ms"
    return f"{ratio if theirs >= 1.95 * ours else f'**{ratio}**'} ({took})"


def ratios(peer, measure, *more):
    """Print a table of `measure(set)`: our seconds, the peer's, and cells headed `more`."""
    header("Set", "nearkin", peer, "Ratio", *more)
    found = []
    for name in SPEED_SETS:
        ours, theirs, *cells = measure(name)
        found.append(theirs / ours)
        row(name, f"{ours:.3f} s", f"{theirs:.3f} s", f"{found[-1]:.1f}x", *cells)
    row("geometric mean", "", "", f"{statistics.geometric_mean(found):.1f}x", *[""] * len(more))
