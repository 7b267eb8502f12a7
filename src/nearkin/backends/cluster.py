"""Tasks on a Dask cluster, which does all the scheduling, transfer and retries.

No value is scattered: each has a task that makes it, so Dask can make it again if a worker dies.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from nearkin.backends import clients, memory
from nearkin.backends.backend import Backend, Handle
from nearkin.backends.local import Local
from nearkin.errors import OptionError
from nearkin.runtime import feedback, threads

#: Tasks that are given out ahead: enough for a worker that joins late to find some.
_AHEAD_PER_THREAD, _FEWEST_AHEAD = 3, 12
_PATIENCE = 5
#: What a worker without a limit is taken to have for each thread.
_USUAL_MEMORY = 4 << 30


class Cluster(Backend):
    remote = True

    def __init__(self, size: str | int | None, scheduler: Any) -> None:
        super().__init__(size)
        self._client = clients.connected(scheduler)
        with self._blaming():
            clients.check_versions(self._client)
            self._count_workers()

    @property
    def here(self) -> Local:
        return Local(self._given)

    @property
    def task_memory(self) -> int:
        return memory.for_data(min(self._given or self._thread_memory, self._thread_memory))

    @property
    def slots(self) -> int:
        return max(self._threads, 2)

    def task(self, function: Callable[..., Any], *arguments: Any) -> Handle:
        with self._blaming():
            return self._client.submit(
                _on_a_worker,
                clients.versions(),
                function,
                *(_Opaque(own) if _is_container(own) else own for own in arguments),
                key=f"{function.__name__.strip('_')}-{clients.unique()}",
            )

    def sent(self, function: Callable[..., Any], *arguments: Any) -> Handle:
        import dask

        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            return self.task(_itself, function(*arguments))

    def adopted(self, delayed: Any) -> Handle:
        return self._client.compute(delayed)

    def result(self, handle: Handle) -> Any:
        [(_, value)] = self.results([handle])
        return value

    def results(
        self, handles: Iterable[Handle], *, large: bool = False
    ) -> Iterator[tuple[int, Any]]:
        for place, future in self._finished(handles):
            with self._blaming():
                value = future.result()
            yield place, value

    def keep(
        self, handles: Sequence[Handle], activity: str, *, large: bool = False, hot: bool = False
    ) -> list[Handle]:
        with feedback.progress(activity, len(handles)) as advance:
            for _, future in self._finished(handles):
                if future.status != "finished":
                    self.result(future)
                advance(1)
        return list(handles)

    def keep_each(
        self, function: Callable[[Any], Iterable[tuple[Any, Any]]], items: Sequence[Any]
    ) -> Iterator[tuple[Any, Handle]]:
        made = [self.task(_listed, function, item) for item in items]
        heard = self.all([self.task(_firsts, own) for own in made], "Reading")
        for whole, (firsts, notices) in zip(made, heard, strict=True):
            for place, first in enumerate(feedback.retold(firsts, notices)):
                yield first, self.task(_second, whole, place)

    def _finished(self, handles: Iterable[Handle]) -> Iterator[tuple[int, Any]]:
        from distributed import wait

        remaining, running = enumerate(handles), dict[int, Any]()
        while True:
            ahead = max(_AHEAD_PER_THREAD * self._threads, _FEWEST_AHEAD)
            running.update(itertools.islice(remaining, max(ahead - len(running), 0)))
            if not running:
                return
            with self._blaming(), self._client.as_current():
                try:
                    wait(list(running.values()), _PATIENCE, "FIRST_COMPLETED")
                except TimeoutError:
                    self._count_workers()
            for place in [place for place, future in running.items() if future.done()]:
                yield place, running.pop(place)

    def _count_workers(self) -> None:
        workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        self._threads = sum(own["nthreads"] for own in workers)
        limits = (own["memory_limit"] // own["nthreads"] for own in workers if own["memory_limit"])
        # The other half is for the blocks that the worker holds.
        self._thread_memory: int = min(limits, default=_USUAL_MEMORY) // 2
        if not workers:
            feedback.notice(f"The scheduler {self._address} has no workers. Waiting for one.")

    @functools.cached_property
    def _address(self) -> str:
        return str(getattr(self._client.scheduler, "address", ""))

    @contextlib.contextmanager
    def _blaming(self) -> Iterator[None]:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker
        from distributed.client import ClosedClientError
        from distributed.comm import CommClosedError

        address = self._address
        try:
            yield
        except KilledWorker as error:
            raise OptionError(
                "A task has killed one worker after another, most likely by taking their memory. "
                "Give a lower --memory, or smaller files."
            ) from error
        except (CancelledError, ClosedClientError, CommClosedError) as error:
            raise OptionError(
                f"The connection to the scheduler {address} is lost. Check it, and run this again."
            ) from error


class _Opaque:
    """Keeps Dask from searching a value for futures, and from rebuilding it."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _is_container(argument: Any) -> bool:
    """But for a list of handles."""
    from distributed import Future

    if type(argument) is list:
        return not all(isinstance(own, Future) for own in argument)
    return isinstance(argument, tuple | dict | set)


def _on_a_worker(expected: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Dask runs a task on each of a worker's threads. One that joined late was not checked."""
    if clients.versions() != expected:
        raise clients.mismatch("A worker", clients.versions(), expected)
    with feedback.listening(feedback.Quiet()), threads.limit(1):
        return function(*(own.value if isinstance(own, _Opaque) else own for own in arguments))


def _itself(value: Any) -> Any:
    return value


def _listed(function: Callable[[Any], Iterable[Any]], item: Any) -> tuple[list[Any], list[str]]:
    return feedback.overheard(lambda own: list(function(own)), item)


def _firsts(made: tuple[list[Any], list[str]]) -> tuple[list[Any], list[str]]:
    return list(map(operator.itemgetter(0), made[0])), made[1]


def _second(made: tuple[list[Any], list[str]], place: int) -> Any:
    return made[0][place][1]
