"""Splits UTF-8 text into words as they are written, with ASCII letters in lower case.

Every other rule (folding, stop words, stems) runs later, once for each distinct word.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime import simd
from nearkin.runtime.arrays import Offsets
from nearkin.runtime.jit import kernel, subroutine
from nearkin.runtime.simd import LANES
from nearkin.text import characters
from nearkin.text.characters import (
    APOSTROPHE,
    DASH,
    IGNORED,
    LETTER,
    MARK,
    PAGE,
    POINT,
    SIGN,
    SPACE,
    SYLLABLE,
    UNKNOWN,
    UNSPACED,
)
from nearkin.text.words import Words, copy_lines

Bytes = NDArray[np.uint8]

#: Setting this bit puts an ASCII letter in lower case, and leaves a digit as it is.
_LOWER_CASE = 0x20
_ONE = np.uint64(1)
_TOP_BIT = _ONE << np.uint64(LANES - 1)


class _Rules(NamedTuple):
    special: NDArray[np.uint8]  #: first and last of each range of bytes that needs a closer look
    classes: Bytes  #: by code point
    unknown_pages: Bytes  #: set by the kernel where `classes` had no answer
    signs: bool
    glue: bool


class Splitter:
    """Splits one batch of texts after another, in buffers that it reuses. One for each thread.

    With `signs`, each symbol or emoji is a word. With `glue`, apostrophes, dashes, slashes and
    full stops inside a word are dropped, so that `KX-TG6700` is `kxtg6700`, and a dash is no sign.
    """

    def __init__(self, *, signs: bool = False, glue: bool = False) -> None:
        classes = characters.CLASSES[:128]
        special = np.ones(256, np.bool_)
        special[:128] = (classes == APOSTROPHE) | (classes >= DASH) & (signs or glue)
        special[ord(".")] = glue
        ranges = np.flatnonzero(np.diff(special, prepend=False, append=False)).reshape(-1, 2)
        unknown_pages = np.zeros(len(characters.CLASSES) // PAGE, np.uint8)
        self._rules = _Rules(
            (ranges - [0, 1]).astype(np.uint8), characters.CLASSES, unknown_pages, signs, glue
        )
        self._reserve(0)

    def split(self, data: Bytes, offsets: Offsets) -> tuple[Words, Offsets]:
        """The words of the texts `data[offsets[i]:offsets[i + 1]]`, and where each text's begin.

        The words are valid until the next call.
        """
        size = int(offsets[-1] - offsets[0])
        if size + LANES > self._words.size:
            self._reserve(size + size // 4)
        firsts = np.zeros(len(offsets), np.int64)
        unknown_pages = self._rules.unknown_pages
        while True:
            _split(data, offsets, self._rules, self._words, firsts)
            if not unknown_pages.any():
                return self._words.take(slice(firsts[-1])), firsts
            characters.learn(np.flatnonzero(unknown_pages).tolist())
            unknown_pages[:] = 0

    def one_by_one(self, longest: int) -> Callable[[str], bytes | None]:
        """A function from a text to its words, a line each, or None if it has over `longest` bytes.

        It is `split` for a single text with as little overhead as can be, and always compiled.
        """
        self._reserve(longest)
        room, lines = bytearray(longest + LANES), bytearray(2 * (longest + LANES))
        data, (ends, firsts) = (
            np.frombuffer(memoryview(room).toreadonly(), np.uint8),
            np.zeros((2, 2), np.int64),
        )
        split = _split.bound(data, ends, self._rules, self._words, firsts)
        copy = copy_lines.bound(self._words, np.frombuffer(lines, np.uint8), then=[0])
        unknown_pages, copied = self._rules.unknown_pages, memoryview(lines)

        def words_of(text: str) -> bytes | None:
            encoded = text.encode(errors="replace")
            size = ends[1] = len(encoded)
            if size > longest:
                return None
            room[:size] = encoded
            split()
            if size != len(text) and 1 in unknown_pages.tobytes():
                self.split(data, ends)
                split()
            return copied[: copy(firsts.item(1))].tobytes()

        return words_of

    def _reserve(self, size: int) -> None:
        """At worst every byte is a word."""
        size += LANES
        self._words = Words(np.empty(size, np.uint8), *np.empty((2, size), np.int64))


@kernel
def _split(data: Bytes, offsets: Offsets, rules: _Rules, words: Words, firsts: Offsets) -> None:
    """Plain ASCII goes LANES bytes at a time, and anything else a character at a time."""
    out = words.data
    size = started = 0
    for text in range(len(offsets) - 1):
        at, end = int(offsets[text]), int(offsets[text + 1])
        inside = 0  # 1 while a word is open
        while at < end:
            if at + LANES <= len(data) and data[at] < 0x80:
                letters, length = _plain_run(data, at, end, rules)
                simd.copy_bytes(data, at, out, size, _LOWER_CASE)
                if length:
                    started = _mark_words(letters, length, inside, words, started, size)
                    inside = 1 if letters >> np.uint64(length - 1) & _ONE else 0
                    at += length
                    size += length
                if length == LANES or at == end:
                    continue

            kind, after = _character(data, at, end, rules)
            if kind == LETTER or (kind == MARK and inside):
                words.starts[started] = size
                started += 1 - inside
                inside = 1
                after = _past_short_letters(data, after, end, rules)
                size = _copy(data, at, after, out, size)
                if data[at] < 0x80:
                    out[size - (after - at)] |= _LOWER_CASE
            elif kind == IGNORED:
                pass
            elif inside and _joins(kind, data, at, after, end, rules, out[size - 1]):
                if not rules.glue or (_is_digit(out[size - 1]) and _is_digit(data[after])):
                    out[size] = _plain(kind, data[at])
                    size += 1
            else:
                if inside:
                    words.stops[started - 1] = size
                    inside = 0
                if kind >= SYLLABLE or (rules.signs and kind >= (SIGN if rules.glue else DASH)):
                    words.starts[started] = size
                    if kind == DASH:
                        out[size] = ord("-")
                        size += 1
                    else:
                        size = _copy(data, at, after, out, size)
                    while after < end and data[after] >= 0x80:
                        following, beyond = _character(data, after, end, rules)
                        if following == MARK or (following == UNSPACED and kind == UNSPACED):
                            size = _copy(data, after, beyond, out, size)
                        elif following != IGNORED:
                            break
                        after = beyond
                    words.stops[started] = size
                    started += 1
            at = after
        if inside:
            words.stops[started - 1] = size
        firsts[text + 1] = started


@subroutine
def _plain_run(data: Bytes, at: int, end: int, rules: _Rules) -> tuple[np.uint64, int]:
    """A bit for each letter or digit ahead, and how many bytes are those or mere separators."""
    digits = simd.bytes_between(data, at, ord("0"), ord("9"))
    letters = simd.bytes_between(data, at, ord("a"), ord("z"))
    letters |= simd.bytes_between(data, at, ord("A"), ord("Z"))
    points = simd.bytes_between(data, at, ord("."), ord("."))
    points |= simd.bytes_between(data, at, ord(","), ord(","))
    special = points & (digits >> _ONE | _TOP_BIT)
    for i in range(len(rules.special)):
        special |= simd.bytes_between(data, at, rules.special[i, 0], rules.special[i, 1])
    return letters | digits, min(simd.lowest_bit(special), end - at)


@subroutine
def _mark_words(
    letters: np.uint64, length: int, inside: int, words: Words, started: int, size: int
) -> int:
    """Record where words start and stop among the first `length` bits."""
    edges = (letters ^ (letters << _ONE | np.uint64(inside))) & ~np.uint64(0) >> np.uint64(
        LANES - length
    )
    starts, stops = edges & letters, edges & ~letters
    at = started
    started += simd.count_bits(starts)
    while starts | stops:
        for _ in range(4):  # writing too many costs less than guessing wrong where to end
            words.starts[np.uint64(at)] = size + simd.lowest_bit(starts)
            words.stops[np.uint64(at - inside)] = size + simd.lowest_bit(stops)
            starts &= starts - _ONE
            stops &= stops - _ONE
            at += 1
    return started


@subroutine
def _character(data: Bytes, at: int, end: int, rules: _Rules) -> tuple[int, int]:
    """The class of the character at `at`, and where the next starts. Broken UTF-8 is a space."""
    point = np.int64(data[np.uint64(at)])
    after = at + 1
    if point >= 0x80:
        length = 2 if point < 0xE0 else 3 if point < 0xF0 else 4
        if point < 0xC2 or at + length > end:
            return SPACE, after
        point &= 0x7F >> length
        while after < at + length:
            byte = np.int64(data[np.uint64(after)])
            if byte & 0xC0 != 0x80:
                return SPACE, after
            point = point << 6 | byte & 0x3F
            after += 1
        if point >= len(rules.classes):
            return SPACE, after
    kind = np.int64(rules.classes[np.uint64(point)])
    if kind == UNKNOWN:
        rules.unknown_pages[point // PAGE] = 1
    return int(kind), after


@subroutine
def _past_short_letters(data: Bytes, at: int, end: int, rules: _Rules) -> int:
    """A short cut through the two-byte letters of Cyrillic, Greek, Hebrew and Arabic words."""
    while at + 1 < end:
        first, second = np.int64(data[np.uint64(at)]), np.int64(data[np.uint64(at + 1)])
        point = np.uint64((first & 0x1F) << 6 | second & 0x3F)
        if not 0xC2 <= first < 0xE0 or second & 0xC0 != 0x80 or rules.classes[point] != LETTER:
            break
        at += 2
    return at


@subroutine
def _joins(
    kind: int, data: Bytes, at: int, after: int, end: int, rules: _Rules, before: np.uint8
) -> bool:
    """Whether the punctuation at `at`, which follows a letter, is inside a word."""
    if after == end:
        return False
    if kind == POINT and _is_digit(before) and _is_digit(data[after]):
        return True
    glued = kind == DASH or data[at] == ord("/") or data[at] == ord(".")
    if kind == APOSTROPHE or (rules.glue and glued):
        return _character(data, after, end, rules)[0] == LETTER
    return False


@subroutine
def _plain(kind: int, first_byte: np.uint8) -> int:
    """The ASCII form of an apostrophe, dash, slash, comma or full stop."""
    if kind == APOSTROPHE:
        return ord("'")
    if first_byte < 0x80:
        return int(np.int64(first_byte))
    return ord("-") if kind == DASH else ord(".")


@subroutine
def _is_digit(byte: np.uint8) -> bool:
    return bool(ord("0") <= byte <= ord("9"))


@subroutine
def _copy(data: Bytes, start: int, stop: int, out: Bytes, size: int) -> int:
    if stop - start <= LANES and start + LANES <= len(data):
        simd.copy_bytes(data, start, out, size, 0)
        return size + stop - start
    while start < stop:
        out[np.uint64(size)] = data[np.uint64(start)]
        size += 1
        start += 1
    return size
