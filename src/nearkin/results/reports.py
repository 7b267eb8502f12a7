"""A view as one HTML file, with the page's own code to draw it. It can load nothing else."""

from __future__ import annotations

import base64
import hashlib
import re
from pathlib import Path

from nearkin.results import saving
from nearkin.results.views import View
from nearkin.sources.records import json_lines

PAGE = Path(__file__).parent.parent / "page"
ENDINGS = (".html", ".htm")

_IMPORT = re.compile(r'(?m)^import \{[^}]*\} from "([^"]+)";\n')
_TEMPLATE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; \
style-src {style_hash}; script-src {script_hash}; base-uri 'none'">
<title>nearkin report</title>
<style>{style}</style>
</head>
<body>
<main><noscript>This report is drawn by a script. Open it in a browser.</noscript></main>
<script type="application/json" id="view">{view}</script>
<script type="module">{script}</script>
</body>
</html>
"""


def save_report(path: saving.Target, view: View) -> None:
    style, script = (PAGE / "page.css").read_text("utf-8"), _bundled(PAGE / "report.js", set())
    page = _TEMPLATE.format(
        style=style,
        script=script,
        style_hash=_hash(style),
        script_hash=_hash(script),
        # Without this character, no text can end the element that holds it.
        view=json_lines([view]).decode().replace("<", "\\u003c"),
    )
    with saving.writing(path) as stream:
        stream.write(page.encode())


def _bundled(module: Path, done: set[Path]) -> str:
    """A module after those that it imports, as one. No two of them declare the same name."""
    if module in done:
        return ""
    done.add(module)
    code = module.read_text("utf-8")
    needed = [_bundled((module.parent / name).resolve(), done) for name in _IMPORT.findall(code)]
    return "".join([*needed, _IMPORT.sub("", code)])


def _hash(content: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"
