"""Many files at once: folders, archives, their limits, and reading in other processes."""

import gzip
import io
import json
import os
import signal
import struct
import subprocess
import sys
import textwrap
import zipfile
import zlib
from pathlib import Path

import pytest
import samples
from samples import HARBOUR, LIBRARY, ORCHARD, SCAN, plain, tarred, typed, zipped

import nearkin
from nearkin.runtime import processes, threads
from nearkin.sources.columns import Reading
from nearkin.sources.files import MIB
from nearkin.sources.loading import load


def texts(*paths):
    tables = load([Path(path) for path in paths], Reading()).tables
    return [tuple(row) for table in tables for row in table.rows]


def test_bad_files_are_named_and_the_rest_goes_on(write, command, folder):
    write("in/a.docx", samples.docx(HARBOUR))
    write("in/cut.docx", samples.docx(HARBOUR)[:-40])
    write("in/cut.tar", tarred({"a.txt": "one"})[:1024])
    write("in/locked.pdf", samples.pdf(typed(HARBOUR), locked=True))
    write("in/scan.pdf", samples.pdf(SCAN))
    write("in/sub/b.txt", plain(HARBOUR))
    for name in ("a.png", "b.png", "settings.xml"):
        write(f"in/{name}", "<a/>")
    status, out, err = command("dedup", "in", "--keep", "kept.txt")
    assert status == 1
    assert json.loads(out)["id"] == "in/sub/b.txt"
    causes = ["cut.docx is damaged", "cut.tar is damaged", "locked.pdf is encrypted"]
    for cause in [*causes, "scan.pdf is image-only", "3 files of other kinds (2 .png, 1 .xml)"]:
        assert err.count(cause) == 1
    kept = ["a.docx", "cut.docx", "cut.tar", "locked.pdf", "scan.pdf"]
    assert (folder / "kept.txt").read_text().split() == [f"in/{name}" for name in kept]


def test_hidden_files_links_and_pipes_do_no_harm(write, notices):
    for name in ("in/a.txt", "in/.git/b.txt", "in/.c.txt", "in/~$d.docx", "out/e.txt"):
        write(name, name)
    links = {"up": "..", "here": ".", "same.txt": "a.txt", "x": "../out", "y": "../out"}
    for name, target in (links | {"gone.txt": "../no.txt", "loop.txt": "loop.txt"}).items():
        os.symlink(target, f"in/{name}")
    os.mkfifo("in/pipe.txt")
    assert texts("in") == [("in/a.txt", "in/a.txt"), ("in/x/e.txt", "out/e.txt")]
    assert "in/gone.txt does not exist" in notices()
    assert "1 file of other kinds" in notices()


def test_odd_names_do_no_harm(write, command, folder):
    write("in/a\nb.txt", plain(HARBOUR))
    write(os.fsdecode(b"in/caf\xe9.txt"), plain(HARBOUR))
    write(os.fsdecode(b"in/\xff.pdf"), "no PDF")
    status, out, err = command("pairs", "in")
    assert status == 1
    assert list(json.loads(out).values()) == ["in/a\nb.txt", "in/caf\\xe9.txt", 1]
    assert ".pdf is damaged" in err


def test_files_without_an_ending_are_known_by_their_content(write, notices):
    write("in/a", samples.docx(["one"]))
    write("in/b.1", samples.pdf(typed(["two"])))
    write("in/c", gzip.compress(tarred({"d": "three"})))
    write("in/e", bytes(range(256)))
    write("saved.bak", zipped({"f.txt": "four"}))
    found = {"in/a": "one", "in/b.1": "two", "in/c/d": "three", "saved.bak/f.txt": "four"}
    assert dict(texts("in", "saved.bak")) == found
    assert "1 file of other kinds (1 no ending)" in notices()


def test_a_file_that_several_sources_reach_is_read_once(write):
    write("in/a.txt", "one")
    write("b.txt", "two")
    assert texts("b.txt", "in", "in/a.txt") == [("b.txt", "two"), ("in/a.txt", "one")]


@pytest.mark.parametrize(("name", "pack"), [("a.zip", zipped), ("a.tar", tarred)])
def test_an_archive_is_read_like_a_folder(write, notices, folder, name, pack):
    members = [
        ("z.txt", "first"),
        ("in.tgz", gzip.compress(tarred({"b.txt.gz": gzip.compress(b"deep")}))),
        ("./z.txt", "second"),
        ("z.txt", "third"),
        ("../up.txt", "up"),
        ("__MACOSX/z.txt", "fork"),
        ("bad.pdf", "no PDF"),
    ]
    found = {"in.tgz/b.txt.gz": "deep", "up.txt": "up", "z.txt": "first"}
    found |= {"z.txt#2": "second", "z.txt#3": "third"}
    assert texts(write(name, pack(members))) == [(f"{name}/{a}", b) for a, b in found.items()]
    assert f"{name}/bad.pdf is damaged" in notices()
    assert os.listdir(folder) == [name]


TAR = tarred({"a.txt": "one", "b.txt": "two", "c.txt": "three"})


@pytest.mark.parametrize(
    "content",
    [TAR[:1024], TAR[:1100], TAR[:1538], TAR[:1024] + b"x" * 512 + TAR[1536:], TAR + TAR],
    ids=["between files", "in a header", "in a file", "bad header", "more after the end"],
)
def test_no_part_of_a_tar_goes_missing_in_silence(write, content):
    with pytest.raises(nearkin.InputError, match=r"a\.tar.* is damaged"):
        texts(write("a.tar", content))


def test_archives_nest_four_deep(write):
    content = zipped({"a.txt": "deep"})
    for _ in range(3):
        content = zipped({"a.zip": content})
    assert texts(write("a.zip", content)) == [("a.zip/" * 4 + "a.txt", "deep")]
    with pytest.raises(nearkin.InputError, match="inside 4 archives"):
        texts(write("a.zip", zipped({"a.zip": content})))


def script(write, code):
    """The command for a script, which has no `__main__` guard, with warnings as errors."""
    return [sys.executable, "-W", "error", write("script.py", textwrap.dedent(code))]


def run(command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout.splitlines()


def inflated(parts, name):
    """A zip in which the part `name` is 2 GB of spaces."""
    piece = zlib.compressobj(wbits=-15)
    block = piece.compress(b" " * MIB) + piece.flush(zlib.Z_FULL_FLUSH)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for own, text in (parts | {name: block * 2000 + piece.flush()}).items():
            archive.writestr(own, text)
        member = archive.getinfo(name)
        member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, 2000 * MIB
    return content.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_what_is_too_large_is_refused_under_a_memory_cap(write):
    spaces = gzip.compress(b" " * MIB) * 1000
    bomb = inflated({}, "a.txt")
    os.truncate(write("long.txt", ""), 4096 * MIB)
    write("sound.txt", plain(HARBOUR))
    write("also.txt", plain(ORCHARD))
    write("a.txt.gz", spaces)
    write("a.warc", samples.response("a", spaces, "Content-Encoding: gzip"))
    write("b.txt.gz", spaces)
    write("a.zip", bomb)
    write("nested.zip", zipped({"a.zip": bomb}))
    write("modest.zip", bomb.replace(struct.pack("<I", 2000 * MIB), struct.pack("<I", 9)))
    write("a.docx", inflated(samples.docx_parts(HARBOUR), "word/document.xml"))
    write("a.epub", inflated(samples.epub_parts(HARBOUR), "one.xhtml"))
    bombs = ["a.txt.gz", "b.txt.gz", "a.warc", "a.zip", "nested.zip", "a.docx", "a.epub"]
    causes = dict.fromkeys(bombs, "times its size")
    causes |= {"long.txt": "larger than 256 MiB", "modest.zip": "is damaged"}
    code = f"""
        import logging, pathlib, resource, sys, nearkin
        pages = int(pathlib.Path("/proc/self/statm").read_text().split()[5])
        cap = pages * resource.getpagesize() + (700 << 20)
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
        logging.basicConfig(stream=sys.stdout, format="%(message)s")
        paths = [pathlib.Path(name) for name in {[*causes, "sound.txt", "also.txt"]}]
        nearkin.pairs(paths, threads=1)
    """
    for line, (name, cause) in zip(run(script(write, code)), causes.items(), strict=True):
        assert line.startswith(f"Not read: {name}")
        assert cause in line


def test_workers_give_the_same_texts_errors_and_notices(write, notices, monkeypatch, caplog):
    for number in range(30):
        write(f"in/{number:02}.md", f"# Number {number}")
        write(f"in/{number:02}.txt", plain(LIBRARY))
    write("in/10.pdf", samples.pdf(typed(ORCHARD), SCAN))
    write("in/20.pdf", samples.pdf(SCAN))
    with threads.limit(1):
        alone = texts("in"), notices()
    assert "10.pdf: passed over 1 image-only page" in alone[1]
    assert "20.pdf is image-only" in alone[1]
    caplog.clear()
    monkeypatch.setattr(processes, "START_AFTER", -1)
    with threads.limit(2):
        assert (texts("in"), notices()) == alone


def test_a_crash_costs_one_item_and_nothing_is_printed_at_exit(write):
    code = """
        import os
        from nearkin.runtime import processes, threads
        print("started")
        processes.START_AFTER, first = -1, os.getpid()
        def work(item):
            return os._exit(1) if item == 3 else (item, os.getpid() != first)
        with threads.limit(2):
            print(list(processes.in_order(work, range(6), lambda item: item != 4, str)))
    """
    results = [(0, True), (1, True), (2, True), "3", (4, False), (5, True)]
    assert run(script(write, code)) == ["started", str(results)]


def test_it_reads_inside_a_worker_of_the_callers_own_pool(write):
    code = """
        import multiprocessing
        from nearkin.runtime import processes, threads
        processes.START_AFTER = -1
        def job():
            with threads.limit(2):
                return list(processes.in_order(abs, [-1, -2], bool, str))
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply(job))
    """
    assert run(script(write, code)) == ["[1, 2]"]


@pytest.mark.parametrize("moment", ["starting", "working", "killed"])
def test_workers_end_with_the_command(write, moment):
    write("in/a.zip", zipped({f"{n}.md": "x" * MIB for n in range(9)}))  # more than a pipe holds
    code = f"""
        import os, sys, time
        from nearkin.cli.main import main
        from nearkin.runtime import processes
        from nearkin.sources import reading
        def stall(found, reading, in_parts):
            print(flush=True)
            time.sleep(60)
        def submit(*given, real=processes._Pool.submit):
            future = real(*given)
            if {moment == "starting"}:
                time.sleep(0.05)
                print(flush=True)
            return future
        processes.START_AFTER, processes._Pool.submit, reading._read = -1, submit, stall
        sys.argv[1:] = "pairs", "in", "--threads", "2"
        main()
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(script(write, code), start_new_session=True, **pipes) as process:
        process.stdout.readline()
        if moment == "killed":
            process.terminate()
        else:
            os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        _, err = process.communicate(timeout=20)  # the workers hold these pipes too
    assert moment == "killed" or (process.returncode, err) == (130, b"")
