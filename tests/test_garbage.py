import gc

import pytest

from nearkin.runtime import garbage


def test_only_the_outermost_pause_resumes_the_collector():
    with garbage.paused():
        with garbage.paused():
            assert not gc.isenabled()
        assert not gc.isenabled()
    assert gc.isenabled()


def test_an_error_resumes_it_too():
    with pytest.raises(KeyboardInterrupt), garbage.paused():
        raise KeyboardInterrupt
    assert gc.isenabled()
