"""On a cluster, every verb gives what it gives on one machine, whatever happens to the workers."""

import contextlib
import logging
import os
import socket
import subprocess
import sys
from pathlib import Path

import clusters
import dask.dataframe
import fsspec
import numpy as np
import pandas as pd
import pytest
from test_parted import CASES, as_parquet, lines, records, run, table

import nearkin
from nearkin.backends import clients
from nearkin.backends.cluster import Cluster
from nearkin.join import parted, routing
from nearkin.runtime import feedback
from nearkin.sources import parts, streaming
from nearkin.sources.files import File
from nearkin.text import counting, jobs

pytestmark = pytest.mark.usefixtures("compiled")


@pytest.fixture(scope="module")
def client():
    with clusters.running(2) as (_, client):
        yield client


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(parted, "FEWEST_ENTRIES", 12_000)
    monkeypatch.setattr(routing, "FEWEST_SENT", 1000)
    monkeypatch.setattr(jobs, "TASK_SIZE", 100_000)


@pytest.fixture
def shards(write):
    rows = records()
    write("shards/a.jsonl", lines(rows[:400]))
    write("shards/b.csv", table(rows[400:700], ";"))
    write("shards/c.parquet", as_parquet(rows[700:]))
    return Path("shards")


@pytest.mark.parametrize(("verb", "options"), CASES)
def test_every_verb(client, shards, write, verb, options):
    other = write("other.csv", table(records(700)))
    assert run(verb, shards, other, options, scheduler=client) == run(verb, shards, other, options)


def test_the_workers_do_the_work(client, write, monkeypatch):
    source = write("a.parquet", as_parquet(records()))
    expected = list(nearkin.pairs(source, k=2))
    monkeypatch.setattr(parts, "PART_SIZE", 1000)
    assert len(list(streaming._partitions([File.at(source)], 2))) == 4
    # These are replaced in this process alone.
    monkeypatch.setattr(streaming, "read_all", None)
    monkeypatch.setattr(counting, "_count_round", None)
    monkeypatch.setattr(routing.joins, "planned", None)
    assert list(nearkin.pairs(source, k=2, scheduler=client)) == expected


def test_other_sources(client, shards, write):
    frame, matrix = pd.DataFrame(records()), np.random.default_rng(0).normal(size=(900, 64))
    expected = list(nearkin.dedup(frame, prefer="rank"))
    spread = dask.dataframe.from_pandas(frame, npartitions=3)
    assert list(nearkin.dedup(spread, prefer="rank", scheduler=client)) == expected
    assert list(nearkin.dedup(spread, prefer="rank")) == expected
    for source in (shards, fsspec.open_files(f"{shards.absolute().as_uri()}/*")):
        assert (
            list(nearkin.dedup(source, prefer="rank", scheduler=client, keep="kept.csv"))
            == expected
        )
        assert len(pd.read_csv("kept.csv")) == len(frame) - len(expected)
    assert list(nearkin.pairs(matrix, k=3, scheduler=client)) == list(nearkin.pairs(matrix, k=3))
    assert (
        list(nearkin.pairs([], scheduler=client))
        == list(nearkin.search(["a"], "", scheduler=client))
        == []
    )
    nearkin.add("library", shards, scheduler=client)
    assert list(nearkin.search(Path("library"), "babak")) == list(nearkin.search(shards, "babak"))


def test_the_command_tells_what_the_workers_met(client, shards, write, command):
    write("shards/d.csv", "A title\nid,text\nz,fox\n"), write("shards/e.jsonl", "{broken\n")
    expected = command("dedup", shards)
    assert expected[0] == 1
    assert command("dedup", shards, "--scheduler", client.scheduler.address) == expected
    assert command("dedup", shards.absolute().as_uri())[1] == expected[1]
    assert "does not exist" in command("dedup", shards.absolute().as_uri() + "/*.xyz")[2]


def test_local_workers_from_a_script_without_a_main_guard(shards):
    script = (
        "import nearkin, pathlib\nprint(nearkin.dedup(pathlib.Path('shards'), scheduler='local'))"
    )
    Path("script.py").write_text(script)
    done = subprocess.run(
        [sys.executable, "script.py"], capture_output=True, text=True, timeout=300
    )
    assert (done.returncode, done.stdout) == (0, f"{nearkin.dedup(shards)}\n")
    assert len(done.stderr.splitlines()) == 1, done.stderr  # of the blank document


class Meddler(feedback.Listener):
    """Acts once, when the first pair of blocks has been compared."""

    def __init__(self, act):
        self.acts = [act]

    @contextlib.contextmanager
    def progress(self, activity, total):
        yield lambda amount: activity == "Comparing" and self.acts and self.acts.pop()()


@pytest.mark.parametrize("verb", ["pairs", "dedup"])
def test_a_worker_is_killed_and_another_joins(shards, monkeypatch, verb):
    monkeypatch.setattr(parted, "FEWEST_ENTRIES", 100)
    options = {"k": 3} if verb == "pairs" else {"threshold": 0.6}
    with clusters.running(1) as (cluster, client):

        def replace():
            cluster.workers[0].kill()
            cluster.add_worker()

        with feedback.listening(meddler := Meddler(replace)):
            found = run(verb, shards, None, options, scheduler=client)
    assert not meddler.acts
    assert found == run(verb, shards, None, options)


def test_a_scheduler_that_is_lost(shards, monkeypatch):
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its complaints outlast the test
    monkeypatch.setattr(parted, "FEWEST_ENTRIES", 100)
    with clusters.running(1) as (cluster, client):
        client._timeout = 1
        with (
            feedback.listening(Meddler(cluster.scheduler.kill)),
            pytest.raises(nearkin.OptionError, match="is lost"),
        ):
            nearkin.pairs(shards, k=3, scheduler=client)


def test_a_scheduler_that_cannot_be_reached(shards, command, monkeypatch):
    monkeypatch.setattr(clients, "TIMEOUT", 0.5)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        status, out, said = command(
            "dedup", shards, "--scheduler", f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        )
    assert (status, out, "cannot be reached" in said) == (2, "", True)
    assert "must be local, an address" in command("dedup", shards, "--scheduler", "locale")[2]


def test_a_worker_with_another_version(shards, write, notices):
    write("old/nearkin-0.0.1.dist-info/METADATA", "Name: nearkin\nVersion: 0.0.1\n")
    with clusters.running(0) as (cluster, client):
        early = Cluster(None, client)
        assert "has no workers" in notices()
        cluster.add_worker(env=os.environ | {"PYTHONPATH": os.path.abspath("old")})
        with pytest.raises(nearkin.OptionError, match=r"A worker has nearkin 0\.0\.1"):
            early.result(early.task(abs, 1))
        with pytest.raises(nearkin.OptionError, match=r"The worker .* has nearkin 0\.0\.1"):
            nearkin.dedup(shards, scheduler=client)
