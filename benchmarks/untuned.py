"""Inputs that none of nearkin's constants was chosen with."""

import re
import subprocess
import sysconfig
from pathlib import Path

import harness
import numpy as np

_TEMPLATES = [
    "accepted connection from {ip} port {n}",
    "session {hex} opened for user u{small} by uid {small}",
    "session {hex} closed for user u{small}",
    "GET /items/{n} from {ip} returned 200 in {small} ms",
    "POST /orders from {ip} returned 500: upstream timed out after {n} ms",
    "cache miss for key {hex}, fetching from replica {small}",
    "disk {small} is {small} percent full",
    "worker {small} finished job {hex} with {n} rows written",
]


def _apt_entries(kind):
    """The entries of apt's lists of one kind, as dictionaries."""
    words = ["apt-get", "-o", "Acquire::Languages=en", "indextargets", "--format", "$(FILENAME)"]
    files = subprocess.check_output([*words, f"Identifier: {kind}"], text=True).split()
    listing = subprocess.check_output(["/usr/lib/apt/apt-helper", "cat-file", *files], text=True)
    field = re.compile(r"(?m)^([\w-]+): (.*(?:\n .*)*)")
    return [dict(field.findall(entry)) for entry in listing.strip().split("\n\n")]


def packages():
    """Debian's descriptions, by section. First: apt-get update -o Acquire::Languages=en"""
    texts = {own["Description-md5"]: own["Description-en"] for own in _apt_entries("Translations")}
    rows = {
        own["Package"]: {"text": text.replace("\n .", "\n"), "label": own["Section"]}
        for own in _apt_entries("Packages")
        if (text := texts.get(own["Description-md5"]))
    }
    assert len(rows) > 50_000, packages.__doc__
    return list(rows.values())


def source_code():
    """The Python files of the standard library, SciPy and scikit-learn."""
    packages, library = (Path(sysconfig.get_path(own)) for own in ("purelib", "stdlib"))
    files = [own for own in library.rglob("*.py") if "site-packages" not in own.parts]
    files += [own for name in ("scipy", "sklearn") for own in (packages / name).rglob("*.py")]
    return [own.read_text("utf-8", "replace") for own in sorted(files)]


def books_among_headlines(data):
    articles = harness.texts(data, "allsides-articles")
    books = ["\n".join(articles[start : start + 200]) for start in range(0, 1000, 200)]
    return harness.texts(data, "allsides-headlines")[:20_000] + books


def log_lines(count=20_000):
    random = np.random.default_rng(0)

    def line():
        a, b, n, small, code = random.integers([8, 256, 65536, 100, 1 << 32])
        template = _TEMPLATES[random.integers(len(_TEMPLATES))]
        return template.format(ip=f"10.0.{a}.{b}", n=n, small=small, hex=f"{code:08x}")

    return [line() for _ in range(count)]


def collections(data):
    """By name: the texts, and how scikit-learn is to cut them."""
    yield "Debian's descriptions", [row["text"] for row in packages()], harness.WORDS
    yield "Source code", source_code(), harness.WORDS
    yield "Books among headlines", books_among_headlines(data), harness.WORDS
    characters = {"analyzer": "char", "ngram_range": (1, 2)}
    yield "Chinese titles", harness.texts(data, "thucnews-titles"), characters
    yield "Log lines", log_lines(), harness.WORDS
