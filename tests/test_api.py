"""The HTTP API, on real servers: its answers, its refusals, and its use by many at once."""

import base64
import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import corpora
import pytest
from servers import MARKUP, news, serving, write_jsonl

import nearkin
from nearkin.cli.commands import COMMANDS
from nearkin.web import guard, work
from nearkin.web import serving as web_serving

TOKEN = "a-token-of-enough-length"
RATINGS = [
    {"user": a, "item": b} for a, b in [(1, "tea"), (1, "jam"), (2, "tea"), (2, "bun"), (3, "jam")]
]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_jsonl(tmp_path_factory.mktemp("served") / "news.jsonl", news())


@pytest.fixture(scope="module")
def server(source):
    with serving(source, cwd=source.parent) as server:
        yield server


def upload(name, content):
    return {"name": name, "content": base64.b64encode(content).decode()}


@pytest.mark.parametrize(
    ("verb", "body"),
    [
        ("search", {"query": "ferries", "k": 2}),
        ("search", {"like": ["c1"], "explain": True, "where": {"publisher": "gazette"}}),
        ("search", {"queries": ["cup", "violin"], "by": "spelling", "where": "date>=2027-01-04"}),
        ("pairs", {"threshold": 0.3, "explain": True, "stem": False}),
        ("pairs", {"passages": True, "explain": True}),
        ("dedup", {"threshold": 0.8, "prefer": "date"}),
        ("dedup", {"against": [news()[3]]}),
        ("cluster", {"window": "3d"}),
        ("vectors", {"k": 3, "column": "title"}),
    ],
)
def test_a_route_gives_what_its_function_does(server, source, verb, body):
    expected = list(getattr(nearkin, verb)(source, **body).records())
    assert expected
    assert server.rows(verb, **body) == expected


def test_routes_with_operands(server, source):
    def same(rows, result):
        return rows == json.loads(json.dumps(list(result.records())))

    assert same(
        server.rows("compare", a="red fox", b="red hen"), nearkin.compare("red fox", "red hen")
    )
    assert server.rows("compare", a=[5, 1], b=[2, 8])[0]["angle"] == 64.6538
    assert same(server.rows("classify", new=["cup goals"]), nearkin.classify(source, ["cup goals"]))
    assert (
        server.rows("match", left=["Kestral Labs"], right=["Oak", "Kestrel Labs"])[0]["right"] == 1
    )
    assert server.rows("match", left=[news()[3]], column="title")[0]["right"] == "c1"
    assert same(
        server.rows("recommend", source=RATINGS, user=3), nearkin.recommend(RATINGS, user=3)
    )
    assert server.rows("pairs", source=[[1, 0], [0, 1], [2, 0]]) == [
        {"left": 0, "right": 2, "score": 1}
    ]
    page = upload("asked.html", b"<p>late <b>goals</b></p><script>violin violin</script>")
    assert server.rows("search", file=page, k=1)[0]["id"] == "c2"
    assert server.send("GET", "/api/info").json["results"][0]["documents"] == 7
    assert server.send("GET", "/api/health").json == {"status": "ok"}
    assert server.post("search", {"query": "?"}).json == {
        "results": [],
        "notices": ["The query is blank, so it matches nothing."],
    }


def test_every_verb_is_documented(server):
    paths = server.send("GET", "/openapi.json").json["paths"]
    assert {f"/api/{name}" for name in COMMANDS} - paths.keys() == {"/api/serve"}


def test_a_table_keeps_its_row_numbers_and_its_way_with_numbers(write):
    path = write("stock.csv", "name;price\nblue mug;1,250\nred jug;2,5\nblue mug;7,0\n")
    with serving(path, "--column", "name") as server:
        assert [row["id"] for row in server.rows("search", query="mug", where="price<2")] == ["1"]
        kept = server.post("keep", {})
        assert kept.content == b'name,price\nblue mug,"1,250"\nred jug,"2,5"\n'
        assert kept.headers["Content-Disposition"] == 'attachment; filename="remaining.csv"'


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "elsewhere.example"}, 403),
        ({"Host": "localhost.elsewhere.example"}, 403),
        ({"Host": "elsewhere.example@localhost"}, 403),
        ({"Host": "[broken"}, 403),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "[::1]"}, 200),
    ],
)
def test_other_sites_are_refused(server, headers, status):
    reply = server.post("search", {"query": "ferry"}, headers)
    assert (reply.status, b"f1" in reply.content) == (status, status == 200)
    assert "frame-ancestors 'none'" in reply.headers["Content-Security-Policy"]


def test_a_token(source):
    with serving(source, env=os.environ | {"NEARKIN_TOKEN": TOKEN}) as server:
        assert TOKEN not in server.announcement
        for given in ("", "Bearer ", f"Bearer {TOKEN}x", "Bearer é", TOKEN):
            assert server.post("search", {"query": "ferry"}, {"Authorization": given}).status == 401
        for path in ("/openapi.json", "/api/info", "/api/views/collection", "/page/../api/info"):
            assert server.send("GET", path).status in (401, 404)
        right = {"Authorization": f"Bearer {TOKEN}", "Host": "shelf.example"}
        assert server.post("search", {"query": "ferry"}, right).status == 200
        assert server.post("info", {}, right | {"Origin": "http://other.example"}).status == 403
        assert server.send("GET", "/").status == server.send("GET", "/api/health").status == 200


@pytest.mark.parametrize(("address", "guarded"), [("0.0.0.0", True), ("127.0.0.1", False)])
def test_any_other_address_gets_a_token(address, guarded, monkeypatch, notices):
    class Listener(socket.socket):
        """It only claims the address, so that the test opens no port to the network."""

        def getsockname(self):
            return address, 8765

        def listen(self):
            self.bind(("127.0.0.1", 0))

    tokens = []
    monkeypatch.setattr(web_serving, "_bound", lambda host, port: Listener())
    monkeypatch.setattr(
        "uvicorn.Server.run",
        lambda self, _: tokens.append(self.config.app.user_middleware[0].args[0]),
    )
    nearkin.serve(host=address)
    assert bool(tokens[0]) == (f"#token={tokens[0]}" in notices()) == guarded


def test_what_cannot_be_served(command, server, source):
    nearkin.add("library", source)
    for words, cause in [
        (["--port", server.port], "Give another --host or --port"),
        (["--port", 70000], "--port must be"),
        (["--token", "short"], "16 or more"),
        (["absent.csv", "--port", 0], "does not exist"),
        (["library", "--by", "spelling", "--port", 0], "Leave out --by"),
    ]:
        status, _, said = command("serve", *words)
        assert (status, cause in said) == (2, True), said


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("search", {"file": "news.jsonl"}),
        ("search", {"queries": "news.jsonl"}),
        ("search", {"query": "ferry", "source": "news.jsonl"}),
        ("search", {"query": "ferry", "stop_words": "news.jsonl"}),
        ("search", {"query": "ferry", "model": "some/model"}),
        ("search", {"query": "ferry", "by": "meaning"}),
        ("search", {"query": "ferry", "threads": 999}),
        ("search", {"query": "ferry", "k": 1001}),
        ("search", {"like": ["f1"] * 1001}),
        ("compare", {"a": "x", "b": "y", "corpus": "news.jsonl"}),
        ("compare", {"a": "x", "b": "y", "by": "meaning"}),
        ("dedup", {"keep": "written.csv"}),
        ("dedup", {"against": "news.jsonl"}),
        ("keep", {"format": "../written.csv"}),
        ("match", {"left": ["x"], "truth": "news.jsonl"}),
        ("add", {"documents": "http://127.0.0.1:1/feed.xml"}),
    ],
)
def test_no_request_names_a_path_or_a_model(server, source, route, body):
    reply = server.post(route, body)
    assert reply.status in (400, 422)
    assert set(reply.json) == {"error"}
    assert os.listdir(source.parent) == ["news.jsonl"]


def test_a_string_that_names_a_file_is_only_text(server):
    assert server.rows("search", query="news.jsonl") == []
    assert server.rows("compare", a="news.jsonl", b="news.jsonl")[0]["terms"][0]["term"] == "news"
    assert (
        server.rows("search", file=upload("news.jsonl", b'{"text": "cup"}'), k=1)[0]["id"][0] == "c"
    )
    assert server.send("GET", "/api/views/image?id=news.jsonl").status == 404
    assert server.send("GET", "/page/../web/guard.py").status == 404


def test_an_index_is_read_only_without_write(source, folder):
    nearkin.add("library", source)
    changes = [
        ("add", {"documents": ["new"]}),
        ("remove", {"ids": ["f1"]}),
        ("cluster", {"save": True}),
    ]
    before = nearkin.Index("library")._store.latest().manifest
    with serving("library") as server:
        replies = [server.post(*own) for own in changes]
        replies += [
            server.upload({"a.txt": b"new"}),
            server.send("DELETE", "/api/views/collection"),
        ]
        assert {reply.status for reply in replies} == {403}
    assert nearkin.Index("library")._store.latest().manifest == before
    with serving("library", "--write") as server:
        assert [server.post(*own).status for own in changes] == [200] * 3
        assert server.rows("add", documents=["http://127.0.0.1:1/feed.xml"])[0]["added"] == 1
        assert server.send("DELETE", "/api/views/collection").status == 403
    assert len(nearkin.Index("library")) == 8


def test_dropped_files_last_until_the_server_stops(folder):
    (folder / "tmp").mkdir()
    with serving(env=os.environ | {"TMPDIR": str(folder / "tmp")}) as server:
        assert server.rows("search", query="mug") == []
        table = b"name,city\nblue mug,Leeds\nred jug,York\n"
        assert "--column" in server.upload({"shop.csv": table}).json["error"]
        assert server.upload({"shop.csv": table}, column="name").json["results"][0]["added"] == 2
        reply = server.upload({"../up/a.txt": b"green mug", "cut.pdf": b"%PDF-", "shop.csv": table})
        assert (reply.json["results"][0]["documents"], "cut.pdf" in reply.json["notices"][0]) == (
            3,
            True,
        )
        assert server.rows("search", query="green")[0]["id"] == "../up/a.txt"
        assert server.send("DELETE", "/api/views/collection").json["documents"] == 0
    assert list(folder.rglob("*")) == [folder / "tmp"]


def test_limits_are_refused_quickly(server):
    claimed = {"Content-Length": str(guard.LARGEST_BODY + 1)}
    assert server.send("POST", "/api/search", None, claimed).status == 413
    assert server.send("POST", "/api/search", iter([b" " * (guard.LARGEST_BODY + 1)])).status == 413
    assert server.send("POST", "/api/search", "[" * 100_000).status in (400, 422)
    for body in ({"source": ["same"] * 100_000}, {"source": ["same"] * 2000, "k": 1000}):
        reply = server.post("pairs", body)
        assert (reply.status, f"{work.MOST_ROWS:,} rows" in reply.json["error"]) == (413, True)


def test_long_jobs_neither_block_searches_nor_outlive_their_clients(server):
    texts = corpora.on_subjects(300_000, 100, other_words=8)[0]
    endless = json.dumps({"source": texts, "k": 1, "by": "spelling"}, separators=(",", ":"))

    def jobs_are_refused():
        return server.post("compare", {"a": "x", "b": "y"}).status == 429

    def soon(condition):
        return any(condition() or time.sleep(0.2) for _ in range(100))

    with server.connection() as first, server.connection() as second:
        for connection in (first, second):
            connection.request("POST", "/api/pairs", endless, {"Content-Type": "application/json"})
        time.sleep(1)  # or the probe could take the place of one
        assert soon(jobs_are_refused)
        assert server.rows("search", query="ferry")
        assert jobs_are_refused()
    assert soon(lambda: not jobs_are_refused())


def test_searches_see_whole_commits_of_another_process(folder):
    index = nearkin.Index("library")
    index.add(corpora.on_subjects(200, 10)[0])
    committed, batch, batches = 0, 3, 25

    def client(_):
        while (before := committed) < batches:
            hits = len(server.rows("search", query="beacon", k=1000))
            assert hits % batch == 0
            assert hits >= before * batch

    with serving("library") as server, ThreadPoolExecutor(8) as pool:
        clients = pool.map(client, range(8))
        while committed < batches:
            index.add([f"beacon {committed} {row}" for row in range(batch)])
            committed += 1
        list(clients)


def test_markup_comes_back_as_json(server):
    reply = server.post("search", {"query": "violin", "k": 1})
    assert reply.headers["Content-Type"] == "application/json"
    assert reply.headers["X-Content-Type-Options"] == "nosniff"
    assert reply.json["results"][0]["id"] == f"m1{MARKUP}"
    assert server.post("search", {"like": ["\ud800"]}).status in (400, 422)


def test_generated_requests_cause_no_server_error(source, folder):
    with serving(source, "--write") as server:
        words = [
            "run",
            f"{server.url}/openapi.json",
            "--checks",
            "not_a_server_error",
            "--seed",
            "1",
        ]
        words += ["--phases", "fuzzing", "--max-examples", "25", "--suppress-health-check", "all"]
        run = subprocess.run(
            [Path(sys.executable).with_name("st"), *words], capture_output=True, text=True
        )
    assert run.returncode == 0, run.stdout
    assert "Tested: 0" not in run.stdout


def test_ctrl_c_during_a_job_is_no_fault(source):
    texts = corpora.on_subjects(20_000, 100, other_words=8)[0]
    body = json.dumps({"source": texts, "k": 1, "by": "spelling"})
    with serving(source, "--threads", 1) as server, ThreadPoolExecutor(2) as pool:
        jobs = [pool.submit(server.send, "POST", "/api/pairs", body) for _ in range(2)]
        time.sleep(0.5)
        server.process.send_signal(signal.SIGINT)
        assert {job.result().status for job in jobs} <= {200, 503}
        assert server.process.wait() == 130


def test_refusals_name_the_source_and_not_its_temporary_index(server):
    refused = server.post("search", {"query": "ferry", "where": "colour=red"})
    assert refused.json["error"].startswith("news.jsonl has no column 'colour'")
    assert " to remaining.txt " in server.post("keep", {"format": "txt"}).json["error"]
