"""The server on 100,000 generated documents: what HTTP costs, many clients, and the page."""

import contextlib
import json
import shutil
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import generated
import harness
from playwright.sync_api import sync_playwright

import nearkin

DOCUMENTS, CLIENTS, SECONDS = 100_000, 32, 60


@contextlib.contextmanager
def served():
    """The index, a server in another process, and some queries."""
    texts = [row["text"] for row in generated.crawl(DOCUMENTS)]
    queries = [" ".join(text.split()[:6]) for text in texts[::100]]
    with tempfile.TemporaryDirectory() as folder, nearkin.Index(folder) as index:
        index.add(texts)
        with harness.servers.serving(folder) as server:
            yield index, server, queries


def ask(connection, query, k=10):
    connection.request("POST", "/api/search", json.dumps({"query": query, "k": k}), harness.JSON)
    reply = connection.getresponse()
    content = reply.read()
    assert reply.status == 200, content
    return json.loads(content)["results"]


def timed(work, *arguments):
    start = time.perf_counter()
    result = work(*arguments)
    return 1000 * (time.perf_counter() - start), result


def overhead(_):
    """One search at a time, on one connection"""
    with served() as (index, server, queries), server.connection() as connection:
        times = []
        for query in queries * 2:
            (ours, rows), (sent, answer) = timed(index.search, query), timed(ask, connection, query)
            assert answer == list(rows.records())
            times.append((ours, sent))
        with ThreadPoolExecutor() as pool:
            job, beside = pool.submit(server.post, "cluster", {}), []
            while not job.done():
                beside.append(timed(ask, connection, queries[len(beside) % len(queries)])[0])
            assert job.result().status == 200
    call, sent = map(statistics.median, zip(*times[len(queries) :], strict=True))
    harness.header("Library", "HTTP", "Added", "HTTP during a `cluster`", "Its 99th percentile")
    figures = call, sent, sent - call, statistics.median(beside), percentile(beside)
    harness.row(*(f"{own:.2f} ms" for own in figures))


def percentile(times):
    return statistics.quantiles(times, n=100)[-1]


def crowd(_):
    """32 clients for 60 s, while another process commits five documents at a time"""
    with served() as (index, server, queries):
        end, commits, memory = time.monotonic() + SECONDS, 0, []

        def client(number):
            times = []
            with server.connection() as connection:
                while time.monotonic() < end:
                    # A commit that has ended is there whole. The next is there whole or not at all.
                    last = commits
                    for query, allowed in (
                        (f"mark{last - 1}", {5 * (last > 0)}),
                        (f"mark{last}", {0, 5}),
                        (queries[(number + len(times)) % len(queries)], range(11)),
                    ):
                        took, hits = timed(ask, connection, query)
                        assert len(hits) in allowed
                        times.append(took)
            return times

        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = pool.map(client, range(CLIENTS))
            while time.monotonic() < end:
                index.add([f"mark{commits} {text}" for text in generated.texts(5, seed=commits)])
                commits += 1
                status = Path(f"/proc/{server.process.pid}/status").read_text()
                memory.append(int(status.split("VmRSS:")[1].split()[0]) // 1024)
                time.sleep(0.1)
            times = [took for own in clients for took in own]
    quarters = [max(memory[i * commits // 4 : (i + 1) * commits // 4]) for i in range(4)]
    harness.header("Searches", "Commits", "Median", "99th percentile", "Peak MiB in each quarter")
    delays = (f"{own:.0f} ms" for own in (statistics.median(times), percentile(times)))
    harness.row(f"{len(times):,}", commits, *delays, ", ".join(map(str, quarters)))


def page(_):
    """The page in Chromium"""
    with served() as (_, server, queries), sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.add_init_script(
            "window.stall = 0; new PerformanceObserver(all => all.getEntries().forEach("
            "own => stall = Math.max(stall, own.duration))).observe({type: 'longtask'})"
        )

        def step(name, act, shown):
            took, _ = timed(lambda: (act(), tab.wait_for_selector(shown, timeout=600_000)))
            stall = tab.evaluate("[stall, stall = 0][0]")
            harness.row(name, f"{took / 1000:.2f} s", f"{stall:.0f} ms" if stall else "under 50 ms")

        harness.header("Step", "Until it shows", "Longest freeze")
        step("Open the page", lambda: tab.goto(server.url), ".hits li")
        step("Type a query", lambda: tab.fill(".query", queries[1]), ".hits mark")
        step("Open Duplicates", lambda: tab.click("text=Duplicates"), ".plot")
        step("Move the threshold", lambda: tab.press(".plot input", "Home"), "output:text('0.70')")
        step("Open Stories", lambda: tab.click("text=Stories"), ".story")


if __name__ == "__main__":
    harness.run(__doc__, {part.__name__: part for part in (overhead, crowd, page)})
