"""Word, PowerPoint, OpenDocument, RTF and EPUB. Nothing leaves the machine."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import anydoc

from nearkin.errors import InputError
from nearkin.sources.columns import Reading
from nearkin.sources.files import File, damaged, locked


def read(file: File, reading: Reading) -> str:
    content = file.read()
    parts = file.zip_parts(content)
    kind = anydoc.format_from_bytes(content) or anydoc.format_from_extension(file.ending)
    if kind == "rtf" and not content.rstrip(b"\0\x1a\t\r\n ").endswith(b"}"):
        raise damaged(file.name, "it ends before the document does")
    try:
        document = anydoc.to_document(content, kind)
    except anydoc.EncryptedError:
        raise locked(file.name) from None
    except anydoc.ResourceLimitError as error:
        raise InputError(
            f"{file.name} is past a limit on size or nesting ({error}). Split it, or save it as "
            "plain text."
        ) from None
    except anydoc.MalformedError:
        if "META-INF/encryption.xml" in parts:
            raise InputError(f"{file.name} is encrypted. Use a copy without DRM.") from None
        raise
    notes = [block for note in document.notes for block in note.blocks]
    text = "\n".join(_paragraphs([*document.blocks, *notes]))
    if document.assets and not text.strip():
        raise InputError(f"{file.name} is image-only: it holds no text. Run it through OCR first.")
    return text


def _paragraphs(blocks: Iterable[anydoc.Block]) -> Iterator[str]:
    """The words alone. The library's Markdown would add signs, which count by wording."""
    for block in blocks:
        yield block.text or _words(block.content or ())
        yield from _paragraphs(block.blocks or ())
        for item in block.list.items if block.list else ():
            yield from _paragraphs(item.blocks)
        for row in block.table.grid if block.table else ():
            for slot in row:
                yield from _paragraphs(slot.cell.blocks if slot.cell else ())


def _words(inlines: Iterable[anydoc.Inline]) -> str:
    return "".join(
        "\n" if own.kind == "line_break" else own.text or _words(own.content or ())
        for own in inlines
    )
