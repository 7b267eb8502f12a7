import logging
import math

import pytest
from hypothesis import HealthCheck, settings

from nearkin.cli.main import run
from nearkin.runtime import jit

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _fresh_process(monkeypatch, tmp_path_factory):
    """Every test starts as a new process does, with kernels interpreted."""
    monkeypatch.setattr(jit, "_steps_left", jit.INTERPRETED_STEPS)
    monkeypatch.setenv("NEARKIN_DEBUG", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture
def compiled(monkeypatch):
    monkeypatch.setattr(jit, "_steps_left", -math.inf)


@pytest.fixture(params=["interpreted", "compiled"])
def each_mode(request, monkeypatch):
    monkeypatch.setattr(jit, "_steps_left", math.inf if request.param == "interpreted" else -1)


@pytest.fixture
def notices(caplog):
    """A function that gives everything said so far."""
    caplog.set_level(logging.INFO, "nearkin")
    return lambda: "\n".join(caplog.messages)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def write(folder):
    def write(name, content, encoding="utf-8"):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(encoding) if isinstance(content, str) else content)
        return path.relative_to(folder)

    return write


@pytest.fixture
def command(capsys, folder):
    """Runs the command in this process. Gives its status, output and notices."""
    return lambda *words: (run([str(word) for word in words]), *capsys.readouterr())
