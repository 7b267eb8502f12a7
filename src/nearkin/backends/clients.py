"""Connections to Dask schedulers. Each serves every later call, until the process ends."""

from __future__ import annotations

import atexit
import functools
import importlib.metadata
import importlib.util
import logging
import os
import sys
import threading
import warnings
from typing import Any

from nearkin.errors import OptionError
from nearkin.runtime import feedback, threads

#: Seconds to wait for a scheduler.
TIMEOUT = 10
#: Pickles pass between these, and the last decides what the terms are.
_SHARED = ("nearkin", "dask", "distributed", "numpy", "pystemmer")

_clients: dict[Any, Any] = {}
_lock = threading.Lock()


def connected(scheduler: Any) -> Any:
    """From `local`, an address or a client to a client."""
    if not isinstance(scheduler, str):
        return scheduler
    if not importlib.util.find_spec("distributed"):
        raise OptionError(
            "--scheduler needs the extra dask. Install it with: pip install 'nearkin[dask]'"
        )
    import distributed  # noqa: F401 - which sets up the logger

    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # each fault becomes one message
    key = os.getpid(), scheduler, threads.count() * (scheduler == "local")
    with _lock, warnings.catch_warnings(action="ignore"):  # of versions, which are checked below
        if key not in _clients or _clients[key].status != "running":
            local = scheduler == "local"
            with feedback.progress("Starting workers" if local else "Connecting", 1):
                _clients[key] = _local_client() if local else _client_of(scheduler)
            atexit.register(_clients[key].close)
        return _clients[key]


def _client_of(address: str) -> Any:
    from distributed import Client

    try:
        return Client(address, timeout=TIMEOUT, set_as_default=False)
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        cause = str(error.__cause__ or error).rpartition(": ")[2].rstrip(".")
        raise OptionError(
            f"The scheduler {address} cannot be reached ({cause}). Check that dask scheduler runs "
            "there, or use --scheduler local."
        ) from error


def _local_client() -> Any:
    """A worker runs whatever it is sent, so keys of its own keep this machine's other users out."""
    import dask
    from distributed import Client, LocalCluster
    from loky.backend import resource_tracker

    # After Ctrl-C the tracker removes the workers' semaphores, and would call that a leak.
    sys.warnoptions.append("ignore:resource_tracker")
    resource_tracker.ensure_running()
    sys.warnoptions.pop()
    # loky's way to start processes does not run the caller's script.
    dask.config.set({"distributed.worker.multiprocessing-method": "loky"})
    cluster = LocalCluster(
        host="127.0.0.1",
        n_workers=threads.count(),
        threads_per_worker=1,
        security=True,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "http_prefix": f"/{unique()}"},
        silence_logs=logging.CRITICAL,
    )
    atexit.register(cluster.close)
    return Client(cluster, set_as_default=False)


def unique() -> str:
    return os.urandom(12).hex()


@functools.cache
def versions() -> str:
    found = (f"{name} {importlib.metadata.version(name)}" for name in _SHARED)
    return ", ".join([f"Python {sys.version_info[0]}.{sys.version_info[1]}", *found])


def check_versions(client: Any) -> None:
    """By Dask's own report, which works even where no task could be unpickled."""
    report = client.get_versions(packages=_SHARED)

    def of(node: dict[str, Any]) -> str:
        packages = node["packages"]
        found = (f"{name} {packages.get(name) or 'missing'}" for name in _SHARED)
        return ", ".join([f"Python {'.'.join(packages['python'].split('.')[:2])}", *found])

    nodes = {f"The worker {address}": own for address, own in report["workers"].items()}
    # The scheduler is not asked for other packages than Dask's own.
    report["scheduler"]["packages"] = report["client"]["packages"] | report["scheduler"]["packages"]
    for name, node in ({"The scheduler": report["scheduler"]} | nodes).items():
        if of(node) != of(report["client"]):
            raise mismatch(name, of(node), of(report["client"]))


def mismatch(node: str, theirs: str, ours: str) -> OptionError:
    has, wanted = next(
        pair
        for pair in zip(theirs.split(", "), ours.split(", "), strict=True)
        if len(set(pair)) > 1
    )
    return OptionError(
        f"{node} has {has}, and this machine has {wanted}. Install the same versions on all."
    )
