"""`add` of addresses, against a server on loopback."""

import base64
import contextlib
import csv
import gzip
import http.server
import os
import socket
import threading
from pathlib import Path

import pytest
import samples
from samples import HARBOUR, LIBRARY, ORCHARD

import nearkin
from nearkin import InputError
from nearkin.sources import web

FEED = samples.rss(HARBOUR, ORCHARD).encode()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        status, body, headers = self.server.pages.get(self.path, (404, b"", {}))
        conditions = {self.headers["If-None-Match"], self.headers["If-Modified-Since"]}
        if conditions & set(headers.values()) - {None}:
            status, body = 304, b""
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.writelines([body] if isinstance(body, bytes) else body)

    def log_message(self, *_):
        pass


class Site(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.pages, self.requests, self.closing = {}, [], threading.Event()

    def put(self, path, body=b"", kind="application/rss+xml", status=200, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        self.pages[path] = status, body, {"Content-Type": kind, **headers}
        return f"http://127.0.0.1:{self.server_port}{path}"


@pytest.fixture
def site(monkeypatch, folder):
    """No other host can be looked up, and so none can be reached."""

    def loopback_only(host, *given, **options):
        assert host == "127.0.0.1"
        return look_up(host, *given, **options)

    look_up = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.setattr(socket, "getfqdn", str)
    for name in [own for own in os.environ if own.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with Site() as own:
        threading.Thread(target=own.serve_forever, args=(0.005,)).start()
        yield own
        own.closing.set()
        own.shutdown()


def add(*sources, **options):
    return nearkin.add("index", *sources, **options)[0]


def hits(query):
    return [hit.id for hit in nearkin.search(Path("index"), query)]


@pytest.mark.parametrize(
    ("path", "body", "kind", "count"),
    [
        ("/feed", FEED, "application/rss+xml", 2),
        ("/feed", FEED, "text/html", 2),
        ("/feed.php?x=1", samples.atom(HARBOUR).encode(), "text/xml", 1),
        ("/page.php", samples.page(HARBOUR).encode(), "text/html", 1),
        ("/rows.csv", b"text\nbreakwater\nquay\n", "text/plain", 2),
        ("/paper", samples.pdf(samples.typed(HARBOUR)), "application/octet-stream", 1),
    ],
    ids=range(6),
)
@pytest.mark.parametrize("packed", [False, True])
def test_feeds_pages_and_files(path, body, kind, count, packed, site):
    headers = {"Content_Encoding": "gzip"} if packed else {}
    address = site.put(path, gzip.compress(body) if packed else body, kind, **headers)
    assert add(address) == (count, 0, 0, 0, count)
    assert add(address, f"{address}#top") == (0, 0, count, 0, count)
    assert len(hits("breakwater")) == 1


@pytest.mark.parametrize(
    ("kind", "form"),
    [("text/plain", "{}"), ("text/html", "<p>{}</p>"), ("text/xml", samples.rss(["{}"]))],
    ids=range(3),
)
def test_the_server_s_charset(kind, form, site):
    add(site.put("/a", form.format("мост").encode("iso8859-5"), f"{kind}; charset=iso-8859-5"))
    assert len(hits("мост")) == 1


def test_a_page_is_known_by_its_address(site):
    address = site.put("/caf%C3%A9", b"river", "text/plain").replace("%C3%A9", "é")
    add(address), site.put("/caf%C3%A9", b"ferry", "text/plain")
    assert (add(address), hits("ferry")) == ((0, 1, 0, 0, 1), [address])


def test_an_at_sign_in_the_query_is_no_login(site):
    address = site.put("/?to=ada@127.0.0.1", FEED).replace("/?", "?")
    assert web.Address(address).name == address
    assert add(address).added == 2


@pytest.mark.parametrize("validator", ["ETag", "Last_Modified"])
def test_only_what_has_changed_is_sent_again(validator, site):
    address = site.put("/feed", FEED, **{validator: '"1"'})
    add(address), site.put("/feed", b"never sent", **{validator: '"1"'})
    assert add(address, prune=True) == (0, 0, 2, 0, 2)
    site.put("/feed", FEED, **{validator: '"1"'}), nearkin.remove("index", *hits("breakwater"))
    assert add(address) == (1, 0, 1, 0, 2)
    site.put("/feed", samples.rss(LIBRARY).encode(), **{validator: '"2"'})
    assert add(address, prune=True) == (1, 0, 0, 0, 3)


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_password_goes_only_to_its_address(status, site, notices):
    site.put("/feed", FEED)
    address = site.put("/old", status=status, Location="/feed").replace("//", "//ada:s%40esame@")
    assert nearkin.add("index", address, address + "/gone")[0].added == 2
    login = f"Basic {base64.b64encode(b'ada:s@esame').decode()}"
    sent = {path: headers["Authorization"] for path, headers in site.requests}
    assert sent == {"/old": login, "/old/gone": login, "/feed": None}
    assert "esame" not in notices()
    assert not any(b"esame" in own.read_bytes() for own in Path("index").iterdir())


@pytest.mark.parametrize("scheme", ["file", "ftp"])
def test_a_redirect_stays_on_the_web(scheme, site, write):
    own = write("own.txt", "river").absolute().as_uri()
    target = own if scheme == "file" else site.put("/feed", FEED).replace("http", "ftp")
    with pytest.raises(InputError, match=r"(?i)redirect"):
        add(site.put("/old", status=302, Location=target))
    assert len(site.requests) == 1


def test_a_public_address_may_not_redirect_to_a_private_one(site, monkeypatch):
    def look_up(host, port, *given):
        """Connections, which name a port, all go to the site."""
        public = host == "news.test" and port is None
        return [(2, 1, 6, "", ("1.2.3.4", 0))] if public else loopback("127.0.0.1", port, *given)

    loopback, feed = socket.getaddrinfo, site.put("/feed", FEED)
    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    address = site.put("/old", status=302, Location=feed).replace("127.0.0.1", "news.test")
    with pytest.raises(InputError, match="not followed"):
        add(address)
    assert len(site.requests) == 1
    site.put("/old", status=302, Location="/feed")
    assert add(address).added == 2


@pytest.mark.parametrize(
    ("page", "said"),
    [
        ({"status": 404}, "404"),
        ({"status": 500}, "500"),
        ({"status": 304}, "304"),
        ({"status": 302, "Location": "/bad"}, "302"),
        ({"body": FEED, "Content_Length": "1500"}, "broke off"),
        ({"body": samples.chunked(FEED)[:-30], "Transfer_Encoding": "chunked"}, "broke off"),
        ({"body": gzip.compress(FEED)[:-30], "Content_Encoding": "gzip"}, "/bad"),
        ({"body": FEED, "Content_Length": "2001"}, "larger than"),
        ({"body": FEED + b" " * 2000}, "larger than"),
        ({"body": b"\0\1", "kind": "video/mp4"}, "video/mp4"),
    ],
    ids=range(10),
)
def test_one_that_fails_is_named_and_the_rest_goes_on(page, said, site, command, monkeypatch):
    monkeypatch.setattr(web, "MOST_BYTES", 2000)
    bad = site.put("/bad", **page)
    assert command("add", "index", bad)[0] == 2
    status, _, message = command("add", "index", bad, site.put("/feed", FEED))
    assert (status, len(nearkin.Index("index"))) == (1, 2)
    assert bad in message
    assert said in message


def test_a_slow_drip(site, monkeypatch):
    monkeypatch.setattr(web, "MOST_SECONDS", 0.2)
    drip = (b" " for _ in iter(lambda: site.closing.wait(0.01), True))
    with pytest.raises(InputError, match=r"more than 0\.2 seconds"):
        add(site.put("/feed", drip))


def test_addresses_in_a_list_are_not_fetched(site):
    addresses = [site.put("/feed", FEED)]
    with pytest.raises(InputError, match="text=True"):
        add(addresses)
    assert (add(addresses, text=True).added, site.requests) == (1, [])


def test_a_front_page(site, command):
    def front_page(*articles):
        assert command("add", "news", site.put("/feed", samples.rss(*articles).encode()))[0] == 0
        words = "cluster news --save --window 3d --stories -o front-page.csv"
        assert command(*words.split())[0] == 0
        rows = csv.DictReader(Path("front-page.csv").read_text("utf-8").splitlines())
        return [(row["story"], row["size"], row["headline"], row["last"]) for row in rows]

    date = "2020-03-02T09:00:00Z"
    assert front_page(HARBOUR, ORCHARD) == [
        ("1", "1", HARBOUR[0], date),
        ("2", "1", ORCHARD[0], date),
    ]
    later = front_page(LIBRARY, ["Old orchard", ORCHARD[1]])
    assert [row[:2] for row in later] == [("2", "2"), ("1", "1"), ("3", "1")]
