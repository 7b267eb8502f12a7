"""What only a process of its own can show: imports, signals, forks and the compile cache."""

import os
import pty
import signal
import subprocess
import sys
import textwrap

import numpy as np

LARGE_JOB = """
import nearkin
texts = [f"w{i % 97} w{i % 89} w{i % 83}" for i in range(20_000)]
job = lambda: nearkin.pairs(texts, k=3, threads=2).to_arrow()
"""


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done


def test_small_jobs_import_nothing_heavy(write):
    write("a.csv", "text\n" + "The ferry leaves the island at noon.\n" * 20)
    write("a.txt", "The ferry leaves the island at noon. " * 100)
    heavy = python("""
        import sys
        from nearkin.cli.main import run
        assert run(["compare", "a.txt", "a.txt"]) == run(["dedup", "a.csv"]) == 0
        print(sys.modules.keys() & {"numba", "scipy", "sklearn", "pandas", "pyarrow"})
    """)
    assert heavy.stdout.endswith("set()\n")


def test_two_threads_join_at_once_and_a_forked_child_joins_again():
    python(
        LARGE_JOB
        + textwrap.dedent("""
        import concurrent.futures, os
        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            first, second = pool.map(lambda _: job(), range(2))
        assert first == second
        if (child := os.fork()) == 0:
            os._exit(job() != first)
        assert os.waitpid(child, 0)[1] == 0
        """)
    )


COMPILE_ONE_KERNEL = """
import logging, numpy
from nearkin.runtime import jit, keys
logging.basicConfig(level=logging.INFO)
jit.expect(1e9)
print(keys.distinct(numpy.array([5, 6, 5], "uint64"))[0])
"""


def test_compiling_is_announced_and_done_once(tmp_path):
    first, second = (python(COMPILE_ONE_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert first.stdout == second.stdout == "[0 1 0]\n"
    assert (first.stderr.count("Compiling"), second.stderr) == (1, "")


def test_it_works_where_no_cache_can_be_written():
    # Permissions would not stop root, so the refusal is made where Numba tries a folder.
    refuse = """
import tempfile
def read_only(*args, **kwargs): raise OSError(30, "Read-only file system")
tempfile.TemporaryFile = read_only
"""
    done = python(refuse + COMPILE_ONE_KERNEL)
    assert (done.stdout, "Compiling" in done.stderr) == ("[0 1 0]\n", True)


def test_a_long_job_shows_progress_and_stops_at_ctrl_c(folder):
    np.save("rows.npy", np.random.default_rng(0).random((400_000, 32), np.float32))
    screen, terminal = pty.openpty()
    words = [sys.executable, "-m", "nearkin", "pairs", "rows.npy", "-k", "1", "-o", "out.csv"]
    with subprocess.Popen(words, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        shown = b""
        try:
            while b"Comparing" not in shown:
                shown += os.read(screen, 4096)
            process.send_signal(signal.SIGINT)
            assert process.wait(10) == 130
        finally:
            process.kill()
            os.close(screen)
    assert os.listdir() == ["rows.npy"]


def test_a_closed_pipe_is_no_error(write):
    write("a.csv", "text\n" + "oak\n" * 400)
    words = [sys.executable, "-m", "nearkin", "pairs", "a.csv", "--by", "counts"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 141


def test_a_damaged_cache_is_rebuilt(tmp_path):
    python(COMPILE_ONE_KERNEL, NUMBA_CACHE_DIR=str(tmp_path))
    [index] = tmp_path.rglob("*.nbi")
    index.write_bytes(b"")
    assert python(COMPILE_ONE_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)).stdout == "[0 1 0]\n"


def test_a_file_on_standard_input_is_an_input(write):
    path = write("a.csv", "text\noak\noak\n")
    with path.open() as stream:
        words = [sys.executable, "-m", "nearkin", "dedup", "-", "--keep", "a.csv"]
        done = subprocess.run(words, stdin=stream, capture_output=True)
    assert (done.returncode, path.read_text()) == (2, "text\noak\noak\n")
