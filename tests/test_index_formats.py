"""Indexes that earlier releases wrote still open. A fixture is never made again."""

import csv
import shutil
from pathlib import Path

import nearkin

QUERIES = ["river floods", "ferry", "cafe bridge", "ash"]


def test_format_1(folder):
    shutil.copytree(Path(__file__).parent / "fixtures" / "format-1", folder, dirs_exist_ok=True)
    with open("harbour.csv", encoding="utf-8") as file:
        documents = {row["id"]: row for row in csv.DictReader(file)} | {
            4: {"text": "The river rose in the night."},
            6: {"text": ""},
            7: {"text": "Ferries, ferries and more ferries."},
            70: {"id": 70, "text": "A new bridge is planned.", "tags": ["plans", 2]},
            "naïve": {"id": "naïve", "text": "river " * 300 + "flood"},
        }

    def is_a_fresh_build():
        assert [(own, index[own]) for own in index] == list(documents.items())
        texts = [f"{row.get('title', '')} {row['text']}" for row in documents.values()]
        fresh, ids = nearkin.search(texts, queries=QUERIES, language="en"), list(documents)
        assert list(index.search(queries=QUERIES)) == [h._replace(id=ids[h.id]) for h in fresh]

    index = nearkin.Index("index")
    found = index.info(check=True)
    assert (found.format, found.segments, found.files, found.language) == (1, 3, 1, "en")
    assert [row.story for row in nearkin.cluster(index)] == [1, 2, 1, 3, 4, 5, 1, 2, 4]
    is_a_fresh_build()

    lines = Path("harbour.csv").read_text("utf-8").splitlines()
    Path("harbour.csv").write_text("\n".join(lines[:-1]), "utf-8")
    assert index.add(Path("harbour.csv"), ["Ash on the ferry."], prune=True)[0] == (1, 0, 3, 1, 9)
    del documents["h4"]
    documents[10] = {"text": "Ash on the ferry."}
    is_a_fresh_build()
    assert index.info(check=True).documents == 9
