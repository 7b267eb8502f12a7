"""Markdown as it reads once rendered, so that it equals the same text in any other format."""

from markdown_it import MarkdownIt

from nearkin.sources.columns import Reading
from nearkin.sources.files import File
from nearkin.sources.formats.html import visible_text

_RENDERER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def read(file: File, reading: Reading) -> str:
    return visible_text(_RENDERER.render(file.text()))
