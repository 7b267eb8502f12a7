"""What surprised a new user."""

import subprocess
import sys
import threading

import pytest

import nearkin
from nearkin.cli import terminal


def test_titles_are_not_silently_taken_for_the_articles(notices):
    nearkin.dedup([{"title": "Ferry news", "section": "local travel"}])
    assert "Using only" not in notices()
    rows = [{"title": "Ferry news", "body": "The last boat leaves an hour earlier from Monday"}]
    nearkin.dedup(rows, column="title")
    assert "Using only" not in notices()
    with pytest.raises(nearkin.InputError, match="a longer text in 'body'"):
        nearkin.dedup(rows)
    with pytest.raises(nearkin.OptionError, match="--column title --column body"):
        nearkin.dedup(rows, column="title,body")
    nearkin.pairs(rows)
    assert "only the column 'title' as the text, though 'body' is longer" in notices()


def test_an_address_does_not_become_an_index(command, folder, write):
    status, _, said = command("add", "http://127.0.0.1/feed.xml", write("a.txt", "ferry"))
    assert status == 2
    assert "the index first" in said
    assert not (folder / "http:").exists()


def test_match_tells_how_to_pair_columns(command, write):
    sides = write("a.csv", "name,town\nKestrel,Ayr\n"), write("b.csv", "Firma;Ort\nKestrel;Ayr\n")
    for options in ([], ["--column", "name"], ["--column", "Firma"]):
        assert "LEFT=RIGHT" in command("match", *sides, *options)[2]


def test_a_matched_column_may_have_an_equals_sign(command, write):
    left, right = write("a.csv", "n=1,town\nKestrel,Ayr\n"), write("b.csv", "firm\nKestrel\n")
    assert r"\=" in command("match", left, left, "--column", "n=1")[2]
    assert '"score":1.0' in command("match", left, left, "--column", r"n\=1")[1]
    assert '"score":1.0' in command("match", left, right, "--column", r"n\=1=firm:2")[1]


def test_a_story_of_files_has_a_headline(write):
    path = write("news/a1.txt", "Dam gates opened\n\nThe river rose overnight.")
    [card] = nearkin.cluster(path.parent).view()["cards"]
    assert (card["title"], card["text"]) == ("Dam gates opened", "The river rose overnight.")


def test_a_slow_first_step_shows_a_bar(monkeypatch):
    started = threading.Event()
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(terminal, "_PATIENCE", 0.01)
    monkeypatch.setattr(terminal, "_start_bar", lambda *_: started.set())
    with terminal.Terminal().progress("Fetching", 1):
        assert started.wait(10)


def test_local_workers_leave_no_warning_after_ctrl_c():
    """The command then ends with `os._exit`."""
    script = (
        "import os; from nearkin.backends import clients; clients.connected('local'); os._exit(130)"
    )
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert (ended.returncode, ended.stderr) == (130, b"")


def test_a_report_of_passages_says_what_it_holds(command, write):
    for name in "ab":
        write(f"essays/{name}.txt", " ".join(f"word{i}" for i in range(30)))
    said = command("pairs", "essays", "--passages", "-o", "report.html")[2]
    assert "1 pair with shared passages in 2 documents." in said


def test_a_glance_at_matches_shows_the_links():
    found = nearkin.match([f"q{row}" for row in range(30)] + ["Kestrel"], ["Kestrel"])
    assert found.table(5).splitlines()[1].startswith("  30  Kestrel")


def test_the_command_points_the_way(command, write):
    assert "pairs --passages?" in command("passages")[2]
    said = command("dedup", write("a.csv", "text\nx\ny\nx\n"), "--keep", "b.csv")[2]
    assert said == "1 duplicate in 3 documents. b.csv has the other 2.\n"
