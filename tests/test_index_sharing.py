"""One writer at a time, and any number of readers, across threads and processes."""

import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import nearkin
from nearkin.errors import OptionError, OutputError
from nearkin.store import catalogue

OPTIONS = {"by": "counts", "idf": True}
ROUNDS = 24


def edition(number):
    return [
        {"id": own, "text": f"river v{number} " + "ash " * own, "n": number} for own in range(4)
    ]


def write_editions(index):
    """Every commit leaves one whole edition, with or without a pair of extras."""
    for number in range(1, ROUNDS + 1):
        index.add(edition(number), replace=True, merge=number % 4 == 0)
        index.add([{"id": own, "text": "river", "n": number} for own in "ab"])
        index.remove("a", "b", merge=number % 6 == 0)
    index.add([{"id": "end", "text": "end"}])


def read_editions(index, start):
    """Returns the number of searches that it made."""
    extras = [{"id": own, "text": "river"} for own in "ab"]
    states = [edition(0) + own for own in ([], extras, [{"id": "end", "text": "end"}])]
    whole = [[hit[1:] for hit in nearkin.search(own, "river", **OPTIONS)] for own in states]
    whole, searches = [[(str(a), b) for a, b in own] for own in whole], 0
    start.wait()
    while not searches or "end" not in index:
        for asked in ({}, {"where": "n>=0"}, {"tf": "share"}):
            assert [(str(hit.id), hit.score) for hit in index.search("river", **asked)] in whole
        assert index.info(check=True).documents in (4, 5, 6)
        searches += 1
    return searches


@pytest.fixture(scope="module")
def processes():
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(2, context) as pool:
        yield pool, manager


def watched(index, pool, start):
    index.add(edition(0))
    readers = [pool.submit(read_editions, index, start) for _ in range(2)]
    start.wait()
    try:
        write_editions(index)
    finally:
        index.add([{"id": "end", "text": "end"}])
    return [own.result() for own in readers]


@pytest.mark.usefixtures("folder", "compiled")
@pytest.mark.parametrize("path", [None, "index"])
def test_threads_see_whole_commits(path):
    with ThreadPoolExecutor() as pool:
        assert all(watched(nearkin.Index(path, **OPTIONS), pool, threading.Barrier(3)))


def test_processes_see_whole_commits(folder, processes):
    pool, manager = processes
    assert all(watched(nearkin.Index(folder / "index", **OPTIONS), pool, manager.Barrier(3)))


def add_some(path, start, count):
    start.wait()
    return sum(nearkin.add(path, ["river"], **OPTIONS).added for _ in range(count))


@pytest.mark.parametrize("threaded", [False, True])
def test_writers_race_to_create_and_take_turns(threaded, folder, processes):
    with ThreadPoolExecutor() as threads:
        pool, start = threads if threaded else processes[0], processes[1].Barrier(2)
        for number, count in enumerate([1] * 8 + [12]):
            path = folder / str(number)
            writers = [pool.submit(add_some, path, start, count) for _ in range(2)]
            assert [own.result() for own in writers] == [count] * 2
            assert list(nearkin.Index(path)) == list(range(2 * count))
            assert nearkin.info(path, check=True).documents == 2 * count


@pytest.mark.usefixtures("folder")
def test_a_second_writer_waits_and_then_says_so(monkeypatch, notices):
    monkeypatch.setattr(catalogue, "PATIENCE", 0.3)
    index = nearkin.Index("index", **OPTIONS)
    index.add(["river"])
    with nearkin.Index("index")._store.changing():
        with pytest.raises(OutputError, match=r"Another writer has held .*index for 0.3 seconds"):
            index.add(["ash"])
        assert len(nearkin.Index("index").search("river")) == 1
    assert "Waiting for another writer" in notices()
    assert index.add(["ash"]).documents == 2


@pytest.mark.usefixtures("folder")
def test_a_merge_tells_if_a_reader_keeps_removed_text(monkeypatch, notices):
    monkeypatch.setattr(catalogue, "PATIENCE", 0.1)
    index = nearkin.Index("index", **OPTIONS)
    index.add(["river", "ash"])
    with index._store.reading():
        assert index.remove(0, merge=True).documents == 1
    assert "Removed text may remain" in notices()


@pytest.mark.usefixtures("folder")
def test_a_result_outlives_its_documents():
    index = nearkin.Index("index", **OPTIONS)
    index.add(["river flood", "river"])
    hits = index.search("river")
    nearkin.remove("index", 0, merge=True)
    assert [hit.id for hit in hits] == [1, 0]
    assert "flood" not in hits.table()
    assert list(pickle.loads(pickle.dumps(index))) == [1]
    with pytest.raises(OptionError, match="in memory"):
        pickle.dumps(nearkin.Index())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.usefixtures("folder")
def test_a_fork_with_an_open_index():
    program = """if True:
        import os, nearkin
        index = nearkin.Index("index", by="counts")
        index.add(["river"]), index.search("river")
        child = os.fork()
        for _ in range(10):
            index.add(["river"]), index.search("river")
        index.close()
        if not child:
            os._exit(0)
        print(os.waitpid(child, 0)[1], len(index.search("river", k=99)))
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.split() == ["0", "21"], done.stderr
    assert nearkin.info("index", check=True).documents == 21


@pytest.mark.skipif(os.name != "posix", reason="elsewhere an open file cannot be moved")
@pytest.mark.usefixtures("folder")
def test_a_write_goes_to_the_folder_that_now_has_the_name():
    index = nearkin.Index("index", **OPTIONS)
    index.add(["river"])
    os.rename("index", "old")
    with pytest.raises(OutputError, match="cannot be written"):
        index.add(["lost"])
    index = nearkin.Index("old")
    assert list(index) == [0]
    shutil.rmtree("old")
    nearkin.add("old", ["ash"], **OPTIONS), nearkin.add("old", ["ash cloud"])
    assert index.add(["ash flood"]).documents == 3
    assert nearkin.info("old", check=True).documents == len(index.search("ash")) == 3
