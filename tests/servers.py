"""A real `nearkin serve` in a process of its own, on a free port of this machine."""

import contextlib
import http.client
import json
import re
import subprocess
import sys
from typing import NamedTuple

MARKUP = (
    '<img src=x onerror="window.ran=1"></script><script>window.ran=1</script>'
    "<style>*{display:none}</style><!-- ${window.ran=1} &amp;"
)
FERRY = "The island ferry leaves at seven and at noon from Monday, and the late crossing ends"


def news():
    """Three stories in two sections, with near-copies, and markup in every kind of cell."""
    rows = [
        ("Ferry times change", f"{FERRY} until spring.", "travel", "Gazette", 2),
        ("Ferry times change", f"{FERRY} until April.", "travel", "Courier", 3),
        ("New ferry times", f"🚢🚢 Storms: {FERRY} soon, say harbour staff.", "travel", "Post", 3),
        ("Rovers win the cup", "The Rovers won the cup final by two goals.", "sport", "Post", 5),
        ("Cup goes to Rovers", "Late goals won the Rovers the cup final.", "sport", "Gazette", 6),
        *[(MARKUP, f"violin {MARKUP}", MARKUP, MARKUP, 4)] * 2,
    ]
    rows = [(*row, f"2027-01-0{day}") for *row, day in rows]
    ids = ["f1", "f2", "f3", "c1", "c2", f"m1{MARKUP}", "__proto__"]
    names = "id", "title", "text", "label", "publisher", "date"
    return [dict(zip(names, (id, *row), strict=True)) for id, row in zip(ids, rows, strict=True)]


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    content: bytes

    @property
    def json(self):
        return json.loads(self.content)


class Server(NamedTuple):
    port: int
    process: subprocess.Popen
    announcement: str

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def connection(self):
        return contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120))

    def send(self, method, path, content=None, headers=()):
        with self.connection() as connection:
            connection.request(
                method, path, content, {"Content-Type": "application/json", **dict(headers)}
            )
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())

    def post(self, route, body, headers=()):
        return self.send("POST", f"/api/{route}", json.dumps(body), headers)

    def rows(self, route, **body):
        reply = self.post(route, body)
        assert reply.status == 200, reply.content
        return reply.json["results"]

    def upload(self, files, **fields):
        parts = [f'name="{name}"\r\n\r\n{value}'.encode() for name, value in fields.items()]
        parts += [
            f'name="files"; filename="{name}"\r\n\r\n'.encode() + own for name, own in files.items()
        ]
        opening = b"--cut-here\r\nContent-Disposition: form-data; "
        content = b"".join(opening + part + b"\r\n" for part in parts) + b"--cut-here--\r\n"
        kind = {"Content-Type": "multipart/form-data; boundary=cut-here"}
        return self.send("POST", "/api/files", content, kind)


@contextlib.contextmanager
def serving(*words, **settings):
    command = [sys.executable, "-m", "nearkin", "serve", *map(str, words), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **settings) as process:
        try:
            said = ""
            while not (found := re.search(r"http://.*:(\d+)/", said)):
                said += (line := process.stderr.readline())
                assert line, said
            yield Server(int(found[1]), process, said)
        finally:
            process.terminate()
        assert "Traceback" not in (log := process.stderr.read()), log
