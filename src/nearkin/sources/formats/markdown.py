"""Markdown as it reads once rendered, so that it equals the same text in any other format."""

import re

from markdown_it import MarkdownIt

from nearkin.sources.columns import Reading
from nearkin.sources.files import File
from nearkin.sources.formats.html import visible_text

# The renderer drops what lies deeper than maxNesting. Python's own limit is an error instead.
_RENDERER = MarkdownIt("commonmark", {"maxNesting": 10_000}).enable(["table", "strikethrough"])
_FRONT_MATTER = re.compile(r"\A(---|\+\+\+)\s*\n[\w-]+ ?[:=].*?\n\1\s*\n(?=\s*\S)", re.DOTALL)
_TITLE = re.compile(r"""^title ?[:=] *["']?(.*?)["']?\s*$""", re.MULTILINE)
_TAGS = (
    "a abbr b blockquote br center code dd del details div dl dt em figcaption figure font h[1-6] "
    "hr i img ins kbd li mark ol p picture pre s section small source span strong sub summary sup "
    "table tbody td th thead tr u ul"
)
#: As in "Dear <name>". A browser hides it, and after <script> or <title> all that follows too.
_PLACEHOLDER = re.compile(rf"<(?!/?(?:{_TAGS.replace(' ', '|')})[\s/>]|!--)", re.IGNORECASE)


def read(file: File, reading: Reading) -> str:
    text = _FRONT_MATTER.sub(lambda own: " ".join(_TITLE.findall(own[0])) + "\n\n", file.text())
    return visible_text(_PLACEHOLDER.sub("&lt;", _RENDERER.render(text)))
