"""A real Dask scheduler and workers, each a process of its own, bound to 127.0.0.1."""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder):
        self._folder, self.processes, self.workers = folder, [], []

    def start(self):
        file = Path(self._folder, "scheduler.json")
        self.scheduler = self._run("scheduler", "--port", "0", "--scheduler-file", file)
        while not (file.exists() and file.read_text().rstrip().endswith("}")):
            assert self.scheduler.poll() is None
            time.sleep(0.05)
        self.address = json.loads(file.read_text())["address"]

    def add_worker(self, **settings):
        words = "--nthreads", "1", "--no-nanny", "--memory-limit", "8GB"
        self.workers.append(self._run("worker", self.address, *words, **settings))

    def _run(self, role, *words, **settings):
        """In another folder than the caller's, as on another machine."""
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *words, *_LOOPBACK]
        process = subprocess.Popen(command, cwd=self._folder, stderr=subprocess.DEVNULL, **settings)
        self.processes.append(process)
        return process


@contextlib.contextmanager
def running(workers):
    """The cluster, and a client of it."""
    from distributed import Client

    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(folder)
        try:
            cluster.start()
            for _ in range(workers):
                cluster.add_worker()
            with Client(cluster.address, set_as_default=False) as client:
                client.wait_for_workers(workers, 120) if workers else None
                yield cluster, client
        finally:
            for process in cluster.processes:
                process.kill()
                process.wait()
