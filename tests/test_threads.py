import threading
import time

import pytest

from nearkin.runtime import jit, threads


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.setattr(jit, "compiled", lambda: True)
    with threads.limit(3):
        yield


def test_items_run_side_by_side_in_the_callers_context_and_come_back_in_order():
    together = threading.Barrier(3, timeout=10)

    def work(item):
        together.wait()
        return item, threads.count()

    assert threads.run(work, range(9)) == [(item, 3) for item in range(9)]


def test_the_earliest_items_error_is_raised_and_the_rest_are_dropped():
    started = []

    def work(item):
        started.append(item)
        time.sleep(0.05 if item == 0 else 0)
        raise ValueError(item)

    with pytest.raises(ValueError, match=r"^0$"):
        threads.run(work, range(100))
    assert len(started) <= 3


def test_ctrl_c_does_not_wait_for_other_threads():
    caller, released, finished = threading.current_thread(), threading.Event(), []

    def work(item):
        if threading.current_thread() is caller:
            raise KeyboardInterrupt
        released.wait(10)
        finished.append(item)

    with pytest.raises(KeyboardInterrupt):
        threads.run(work, range(100))
    assert not finished
    released.set()
