import csv
import inspect
import io
import json
import os
from pathlib import Path

import pytest

import nearkin
from nearkin.cli.commands import COMMANDS
from nearkin.options import declared_options, flag
from nearkin.results import saving

NEWS = Path(__file__).parent.parent / "examples" / "news.csv"


def rows(output):
    return [json.loads(line) for line in output.splitlines()]


def test_the_command_and_the_function_agree(command):
    status, out, _ = command("pairs", "-k", 2, NEWS, "--no-stem", "--explain")
    assert status == 0
    assert rows(out) == list(nearkin.pairs(NEWS, k=2, stem=False, explain=True).records())


def test_dedup(command):
    status, out, err = command("dedup", NEWS)
    assert [(row["id"], row["kept"]) for row in rows(out)] == [("104", "101"), ("109", "102")]
    assert (status, err) == (0, "2 duplicates in 12 documents.\n")


def test_search(command, write):
    def best(*words):
        return rows(command("search", NEWS, *words, "-k", 1)[1])[0]

    assert best("school choir")["id"] == best("--file", write("q.txt", "choirs"))["id"] == "111"
    assert best("--like", 103)["id"] == "108"
    assert best("--queries", write("q.csv", "text\nchoir\n"))["query"] == "1"
    assert command("search", NEWS, "--", "-choir")[1].count("\n") == 1


def test_compare(command, write):
    a, b = write("a.txt", "red fox"), write("b.txt", "red hen")
    assert rows(command("compare", a, b)[1])[0]["angle"] == 60
    assert rows(command("compare", "--numbers", "-1,0", "1,0")[1])[0]["score"] == -1
    table = command("compare", "--text", "red fox", "red hen", "--format", "table")[1]
    assert table.splitlines() == [
        "score 0.500   angle 60.0°",
        "",
        "term  A  B  share",
        "red   1  1  0.500",
        "fox   1  0",
        "hen   0  1",
    ]


def test_a_table_fits_the_terminal(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "70")
    lines = command("pairs", NEWS, "--explain", "--format", "table")[1].splitlines()
    assert "Ferry" in lines[1]
    assert max(map(len, lines)) <= 70


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["pair", NEWS], "Did you mean pairs"),
        (["pairs"], "SOURCE is missing"),
        (["pairs", "gone.csv"], "gone.csv does not exist"),
        (["pairs", NEWS, "-k", "many"], "-k must be a whole number"),
        (["pairs", NEWS, "--fast"], "--fast"),
        (["pairs", NEWS, "--column", "body"], "'id', 'title', 'text'"),
        (["pairs", NEWS, "-o", "out.doc"], ".jsonl"),
        (["pairs", NEWS, "-o", "no/out.csv"], "does not exist"),
        (["pairs", NEWS, "--encoding", "klingon"], "Unknown --encoding"),
        (["search", NEWS], "needs a query"),
        (["search", NEWS, "school", "choir"], "in quotes"),
        (["search", NEWS, NEWS], "--file"),
        (["compare", "red fox", "red hen"], "--text"),
        (["compare", "--numbers", "1,2", "1,2,3"], "2 and 3 numbers"),
        (["compare", "--numbers", "1,x", "1,2"], "not a vector"),
        (["dedup", NEWS, "--keep", "a.csv", "-o", "a.csv"], "same file"),
    ],
)
def test_errors_are_one_line(command, words, message):
    status, out, err = command(*words)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_examples_and_every_option(capsys, name):
    with pytest.raises(SystemExit):
        nearkin.cli.main.run([name, "--help"])
    shown = capsys.readouterr().out
    assert f"  nearkin {name} " in shown
    assert all(flag(option) in shown for option in declared_options(COMMANDS[name].verb))


def test_every_verb_is_a_command():
    verbs = {name for name in nearkin.__all__ if inspect.isfunction(getattr(nearkin, name))}
    assert verbs == set(COMMANDS)


def test_no_output_replaces_an_input(command, write):
    source = write("in/a.csv", "text\noak\noak\n")
    os.link(source, "link.csv")
    for words in ([source, "-o", source], ["in", "-o", "link.csv"], [source, "--keep", "link.csv"]):
        status, _, err = command("dedup", *words)
        assert (status, "is an input" in err) == (2, True)
    assert source.read_text() == "text\noak\noak\n"


@pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_an_output_appears_whole_or_not_at_all(command, write, monkeypatch, fault):
    def fail(stream, sheet):
        stream.write(b"half")
        raise fault

    monkeypatch.setitem(saving.WRITERS, ".csv", fail)
    old = write("out.csv", "old")
    assert command("pairs", NEWS, "-o", old)[0] in (2, 130)
    assert (os.listdir(), old.read_text()) == (["out.csv"], "old")


def test_formulas_stay_text_in_a_report(command, write):
    source = write("a.csv", "id,text\n=1+1,oak\n@SUM(A1),oak\n-5,oak\n")
    report = list(csv.reader(io.StringIO(command("dedup", source, "--format", "csv")[1])))
    assert report[1:] == [["'@SUM(A1)", "'=1+1", "1.0"], ["-5", "'=1+1", "1.0"]]


def test_escape_codes_do_not_reach_the_terminal(command, write):
    write("in/\x1b[31m.txt", "oak \x1b]0;title\x07 desk " + "and so on " * 40)
    write("in/\x1b[32m.txt", "")
    _, out, err = command("vectors", "in", "--format", "table")
    assert "oak" in out
    assert "blank" in err
    assert "\x1b" not in out + err


def test_files_that_options_read_are_inputs_too(command, write):
    stop, corpus = write("stop.txt", "the"), write("in/a.csv", "text\noak\n")
    for words in (
        ["dedup", NEWS, "--stop-words", stop, "--keep", stop],
        ["compare", stop, stop, "--corpus", "in", "-o", corpus],
        ["dedup", "in", "--keep", "kept.csv", "-o", corpus],
    ):
        assert "is an input" in command(*words)[2]
    assert sorted(os.listdir()) == ["in", "stop.txt"]
