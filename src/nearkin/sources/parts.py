"""Cuts a large text file between its records, so that it need not be held whole."""

from __future__ import annotations

import codecs
import itertools
from collections.abc import Callable, Iterable, Iterator

from nearkin.sources.files import MIB, File, blamed

#: Small enough that the allocator uses the same memory for one part after another.
PART_SIZE = 4 * MIB

#: Where some text can be cut, or 0 if nowhere.
Cutter = Callable[[bytearray], int]


def after_last_line(text: bytearray) -> int:
    return text.rfind(b"\n") + 1


def text_parts(
    file: File, cut: Cutter = after_last_line, *, lone_returns: bool = True
) -> Iterator[File]:
    """The file's text in UTF-8, as at least one file of the same name.

    `lone_returns` says whether its reader takes a carriage return by itself for a line's end.
    """
    encodings = ["ascii"]
    line, parts = 1, _recut(_as_utf8(file, encodings), cut)
    for content in itertools.chain([next(parts, b"")], parts):
        yield file.part(content, line, encodings[-1])
        line += content.count(b"\n")
        if lone_returns and b"\r" in content:
            line += content.count(b"\r") - content.count(b"\r\n")


def _as_utf8(file: File, encodings: list[str]) -> Iterator[bytes]:
    """As in a file that is read whole, the first text that is not ASCII tells the encoding. That
    text may begin at the very end of a piece, so the next is looked at too. `encodings` is told."""
    encoding, decoder, line = "ascii", None, 1
    pieces = itertools.pairwise(itertools.chain(_pieces(file), [b""]))
    for number, (piece, following) in enumerate(pieces):
        if encoding == "ascii" and not (number and piece.isascii()):
            encodings.append(encoding := file.encoding_of(piece + following))
            if encoding not in ("ascii", "utf-8", "utf-8-sig"):
                decoder = codecs.getincrementaldecoder(encoding)()
        try:
            text = decoder.decode(piece, final=not following).encode() if decoder else piece
        except UnicodeDecodeError as error:
            line += error.object.count(b"\n", 0, error.start)
            raise file.undecodable(encoding, line) from None
        yield text if number else text.removeprefix(codecs.BOM_UTF8)
        line += text.count(b"\n")


def _pieces(file: File) -> Iterator[bytes]:
    with blamed(file.name), file.open() as stream:
        while piece := stream.read(PART_SIZE):
            if file.compression:
                file.allowance.spend(len(piece), file.name)
            yield piece


def _recut(pieces: Iterable[bytes], cut: Cutter) -> Iterator[bytes]:
    """Text that cannot be cut is tried again only once it has doubled."""
    held, enough = bytearray(), PART_SIZE // 2
    for piece in pieces:
        if len(held) >= enough:
            end = cut(held)
            enough = PART_SIZE // 2 if end else 2 * len(held)
            if end:
                yield bytes(memoryview(held)[:end])
                held = held[end:]
        held += piece
    if held:
        yield bytes(held)
