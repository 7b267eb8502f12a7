"""With too little memory, every verb gives what it gives with plenty."""

import csv
import gzip
import io
import json
import tempfile
from pathlib import Path

import brute_force
import corpora
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from scipy import sparse
from test_joins import collection

import nearkin
from nearkin import backends, join
from nearkin.backends import memory
from nearkin.join import forecast, screening
from nearkin.sources import parts
from nearkin.weights.matrices import unit_vectors
from nearkin.weights.parted import PartedVectors

pytestmark = pytest.mark.usefixtures("compiled")

CASES = [
    ("pairs", {"threshold": 0.4}),
    ("pairs", {"threshold": 0.8, "by": "wording", "explain": True}),
    ("pairs", {"threshold": 0.8, "by": "spelling", "block": "label"}),
    ("pairs", {"k": 3, "explain": True, "column": ["text:2", "note"]}),
    ("pairs", {"k": 12, "threshold": 0.2, "min_df": 3, "max_df": 0.2}),
    ("dedup", {}),
    ("dedup", {"threshold": 0.75, "prefer": "rank", "explain": True}),
    ("dedup", {"threshold": 0.3, "prefer": "longest", "block": "label"}),
    ("dedup", {"against": "OTHER", "threshold": 0.6}),
    ("search", {"query": "babak dodok zebra", "where": "rank<500", "explain": True}),
    ("search", {"queries": "OTHER", "k": 2}),
    ("search", {"like": "r7", "expand": True}),
    ("match", {"right": "OTHER", "one_to_one": True, "block": "label"}),
    ("classify", {"new": "OTHER", "method": "knn"}),
    ("classify", {"new": "OTHER", "explain": True}),
    ("cluster", {}),
    ("vectors", {}),
]


def records(count=1200, seed=0):
    """With blanks, exact copies, a crowd of near-copies, and accents only near the end."""
    random, (texts, codes) = (
        np.random.default_rng(seed),
        corpora.on_subjects(count, 60, seed, 30, 30),
    )
    for row in random.integers(count, size=count // 5):
        texts[row] = texts[random.integers(count // 20)] + f" x{random.integers(4)}" * (row % 2)
    texts[5], texts[-2] = "", 'crème brûlée, "déjà" servie\nà côté'
    return [
        {
            "id": f"r{row}",
            "text": text,
            "note": text[:11],
            "label": f"s{code % 3}",
            "rank": row * 7 % count,
        }
        for row, (text, code) in enumerate(zip(texts, codes, strict=True))
    ]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def table(rows, separator=","):
    writer = csv.DictWriter(text := io.StringIO(), rows[0], delimiter=separator)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def run(verb, source, other, options, **more):
    options = {name: other if value == "OTHER" else value for name, value in options.items()}
    return list(getattr(nearkin, verb)(source, **options, **more).records())


@pytest.fixture(autouse=True)
def _small_parts(monkeypatch):
    monkeypatch.setattr(parts, "PART_SIZE", 40_000)


@pytest.mark.parametrize("form", [sparse.csr_matrix, np.asarray])
@pytest.mark.parametrize("seed", range(10))
def test_block_pairs_against_brute_force(seed, form, monkeypatch):
    matrix, backend = collection(seed, 300, signed=seed % 3 == 0), backends.Local("1M")
    order = np.random.default_rng(seed).permutation(300)
    whole = PartedVectors.of(backend, unit_vectors(form(matrix))).take(order)
    monkeypatch.setattr(PartedVectors, "most_entries", int(whole.sizes.sum()) // 4)
    rows = (slice(None), None) if seed % 2 else (slice(100), slice(70, None))
    left, right = (own and matrix[order][own] for own in rows)
    a, b = (own and whole.take(own) for own in rows)
    for threshold, k in [(0, 1), (0, 10), (0.3, 0), (0.8, 0), (0.7, 3), (0, 400)]:
        found = join.nearest(a, b, k, threshold) if k else join.above(a, b, threshold)
        assert list(zip(*found, strict=True)) == brute_force.join(left, right, threshold, k)


@pytest.mark.parametrize("seed", range(12))
def test_the_screen_keeps_every_row_that_has_a_pair(seed, monkeypatch):
    monkeypatch.setattr(screening, "_GROUP_ENTRIES", 200)
    matrix = collection(seed, 400, signed=seed % 3 == 0)
    vectors = PartedVectors.of(backends.Local("1M"), unit_vectors(sparse.csr_matrix(matrix)))
    for threshold in (0.7, 0.95, 1):
        paired = {row for pair in brute_force.join(matrix, None, threshold) for row in pair[:2]}
        assert paired <= set(screening.contenders(vectors, threshold).tolist())


def test_the_screen_rules_out_texts_with_wording_of_their_own():
    rows = records()
    matrix = nearkin.vectors(rows, by="wording").to_matrix()[0]
    vectors = PartedVectors.of(backends.Local("1M"), unit_vectors(matrix))
    paired = {row for pair in brute_force.join(matrix, None, 0.95) for row in pair[:2]}
    assert len(paired) <= len(screening.contenders(vectors, 0.95)) < len(paired) + len(rows) / 20


@pytest.mark.parametrize(("verb", "options"), CASES)
def test_every_verb(write, notices, verb, options):
    sources = write("a.jsonl", lines(records())), write("b.csv", table(records(700)))
    expected = run(verb, *sources, options)
    assert "does not fit" not in notices()
    assert run(verb, *sources, options, memory="1M") == expected != []
    assert "does not fit" in notices()


@pytest.mark.parametrize("kind", ["list", "index"])
def test_sources_that_are_not_files(kind):
    source = records()
    if kind == "index":
        nearkin.add(source := nearkin.Index(), records())
    assert list(nearkin.dedup(source, memory="1M")) == list(nearkin.dedup(source)) != []


def as_parquet(rows):
    pyarrow.parquet.write_table(
        pa.Table.from_pylist(rows), file := io.BytesIO(), row_group_size=300
    )
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl.gz", lambda rows: gzip.compress(lines(rows).encode())),
        ("a.json", lambda rows: json.dumps(rows)),
        ("a.csv", lambda rows: table(rows, ";").encode("utf-16")),
        ("a.csv", lambda rows: ("Stock list\r\n\r\n" + table(rows)).encode("utf-8-sig")),
        (
            "a.csv",
            lambda rows: table([{"text": own["text"], "x": 1} for own in rows]).encode("cp1252"),
        ),
        ("a.txt", lambda rows: "".join(own["text"] + "\n" for own in rows)),
        ("a.parquet", as_parquet),
    ],
)
@pytest.mark.parametrize("ending", ["", ".jsonl", ".parquet"])
def test_what_remains(write, name, content, ending):
    source, found = write(name, content(records())), []
    for size in (None, "1M"):
        kept = Path(f"{size}-{name}{ending}")
        result = nearkin.dedup(source, keep=kept, memory=size, lines=name == "a.txt")
        written = (
            pyarrow.parquet.read_table(kept).to_pylist()
            if kept.suffix == ".parquet"
            else kept.read_bytes()
        )
        found.append((list(result), result.table(), written))
    assert found[0] == found[1]


def test_a_folder(write, command):
    for row in records(600):
        write(f"notes/{row['label']}/{row['id']}.txt", row["text"] or " ")
    write("notes/x.exe", "other")
    write("shards/a.jsonl", lines(records()))
    write("shards/b.jsonl", lines(records(900)).replace('"r', '"q') + "{broken\n")
    for words in (
        ["dedup", "notes", "--keep", "kept.txt"],
        ["classify", "notes"],
        ["dedup", "shards"],
    ):
        whole, kept = command(*words), Path("kept.txt").read_text()
        status, out, said = command(*words, "--memory", "1M")
        assert (status, out, Path("kept.txt").read_text()) == (*whole[:2], kept)
        assert set(whole[2].splitlines()) <= set(said.splitlines())


def test_a_result_that_does_not_fit(folder):
    texts = ["same"] * 150 + corpora.on_subjects(200, 3)[0]
    whole, parted = (nearkin.pairs(texts, explain=True, memory=size) for size in (None, "1M"))
    assert not isinstance(parted._columns["score"], np.ndarray)
    assert (len(parted), parted[-1], parted[9000:10:-997]) == (
        len(whole),
        whole[-1],
        whole[9000:10:-997],
    )
    assert parted.to_arrow() == whole.to_arrow()
    for name in ("x.csv", "x.json", "x.parquet", "x.html"):
        whole.save(name), parted.save(f"parted-{name}")
        assert Path(name).read_bytes() == Path(f"parted-{name}").read_bytes()


def test_a_source_that_changes_is_not_kept_wrongly(write, monkeypatch):
    source, contenders = write("a.jsonl", lines(records())), join.contenders

    def meanwhile(*arguments):
        write("a.jsonl", lines(records()[::-1]))
        return contenders(*arguments)

    monkeypatch.setattr(join, "contenders", meanwhile)
    with pytest.raises(nearkin.InputError, match="has changed"):
        nearkin.dedup(source, keep="kept.jsonl", memory="1M")
    assert not Path("kept.jsonl").exists()


def test_no_room_to_spill(monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda prefix: open("/dev/full", "r+b"))  # noqa: SIM115
    with pytest.raises(nearkin.OutputError, match="Set TMPDIR"):
        nearkin.dedup(records(), memory="1M")


def test_forecasts(monkeypatch, notices):
    texts = corpora.on_subjects(2000, 2)[0]
    monkeypatch.setattr(forecast, "FEWEST_CELLS", 0)
    pairs = len(nearkin.pairs(texts))
    assert "hour" not in notices()
    monkeypatch.setattr(forecast, "_CYCLES_PER_SECOND", 1)
    for limit, said in ((1.2 * pairs, False), (0.8 * pairs, True)):
        monkeypatch.setattr(forecast, "VERY_MANY", limit)
        nearkin.pairs(texts)
        assert ("fewer with a higher --threshold" in notices()) == said
    assert "hours on" in notices()


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ("4G", 4 << 30),
        ("1.5 gb", 3 << 29),
        ("512MiB", 512 << 20),
        (1 << 30, 1 << 30),
        ("4", None),
        (True, None),
        ("-1G", None),
    ],
)
def test_sizes(size, expected):
    assert memory.size_in_bytes(size) == expected
