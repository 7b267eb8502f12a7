"""From the distinct words of a collection, as written, to the terms that each stands for."""

from __future__ import annotations

import functools
import re
import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime.arrays import spans
from nearkin.runtime.jit import kernel
from nearkin.runtime.keys import ABSENT, Keys, KeyTable, Numbers, distinct
from nearkin.sources.texts import ListTexts
from nearkin.text import characters
from nearkin.text.splitting import Splitter
from nearkin.text.words import NEWLINE, Words

#: Raised whenever a text's terms or their keys change, so that stored indexes count them again.
EDITION = 1
#: In `Expansion.content`: a stop word, which counts only in a text that has nothing else.
STOPPED = 0


@dataclass(frozen=True)
class TermRules:
    """What counts as a term."""

    stop_words: frozenset[str] = frozenset()
    stemmer: str | None = None  #: the name of a Snowball algorithm
    signs: bool = False  #: symbols and emoji are words
    pairs: bool = False  #: each two adjacent words are a term too
    grams: int = 0  #: if not 0, the terms are each word's runs of this many characters

    def splitter(self) -> Splitter:
        return Splitter(signs=self.signs, glue=self.grams > 0)

    @functools.cached_property
    def fingerprint(self) -> str:
        """Equal for rules that give the same terms, in any release."""
        import Stemmer

        stemmer = self.stemmer and f"{self.stemmer} {Stemmer.version()}"
        parts = EDITION, sorted(self.stop_words), stemmer, self.signs, self.pairs, self.grams
        return f"{zlib.crc32(ascii(parts).encode()):08x}"


class Expansion(NamedTuple):
    """Written word w stands for the entries `starts[w]` to `stops[w]`: mostly one, but several
    for n-grams and for scripts without spaces. The other arrays go by entry."""

    starts: Numbers
    stops: Numbers
    term: Numbers  #: the number of the entry's term, from 1
    content: Numbers  #: the same, or STOPPED
    pairs: NDArray[np.bool_]  #: whether it forms a pair with a neighbour that also does


class Terms(NamedTuple):
    """Distinct terms, by number."""

    names: Words
    keys: Keys


def analyse(written: Words, rules: TermRules) -> tuple[Expansion, Terms]:
    """Apply `rules` to each distinct written word."""
    words, starts, stops = _fold(written, rules)
    stopped = np.zeros(words.size, np.bool_)
    if rules.stop_words:
        stopped = _stop_table(rules.stop_words, rules.grams).find(words.keys()) != ABSENT
    syllables = _syllables(words)
    pairs = syllables | rules.pairs
    if rules.stemmer:
        words = _stem(words, ~syllables, rules.stemmer)
    if rules.grams:
        words, edges = _grams(words, rules.grams)
        starts, stops = edges[starts], edges[stops]
        stopped, pairs = np.repeat(stopped, np.diff(edges)), np.repeat(pairs, np.diff(edges))

    # No term is empty, so the empty word takes the number STOPPED.
    words = Words(words.data, np.append(0, words.starts), np.append(0, words.stops))
    keys = words.keys()
    numbers, firsts = distinct(keys)
    term = numbers[1:]
    content = np.where(stopped, np.uint32(STOPPED), term)
    expansion = Expansion(starts.astype(np.uint32), stops.astype(np.uint32), term, content, pairs)
    return expansion, Terms(words.take(firsts), keys[firsts])


def plain_words(text: str, *, grams: int = 0) -> Words:
    """The folded words of one text, in order."""
    rules = TermRules(grams=grams)
    written, _ = rules.splitter().split(*ListTexts([text]).encode(slice(None)))
    words, starts, stops = _fold(written, rules)
    return words.take(spans(starts, stops - starts))


def _fold(written: Words, rules: TermRules) -> tuple[Words, NDArray[np.int64], NDArray[np.int64]]:
    """The folded words, and the run of them that each written word became."""
    starts = np.arange(written.size)
    stops = starts + 1
    foreign = written.hold(0x80, 0xFF)
    if not foreign.any():
        return written, starts, stops
    text = characters.fold(written.take(foreign).lines().decode(errors="replace"))
    if rules.grams:
        text = characters.fold_accents(text)
    # Folding and the dictionary may leave several words on a line, or none.
    lines = Words.from_lines(_segment(text).encode().replace(b" ", b" \n"))
    continues = lines.data[np.maximum(lines.stops - 1, 0)] == ord(" ")
    pieces = Words(lines.data, lines.starts, lines.stops - continues)
    filled = pieces.stops > pieces.starts
    plain = np.flatnonzero(~foreign)
    ends = len(plain) + np.cumsum(filled)[~continues]
    starts[plain], stops[plain] = np.arange(len(plain)), np.arange(1, len(plain) + 1)
    starts[foreign], stops[foreign] = np.concatenate([[len(plain)], ends[:-1]]), ends
    return Words.concatenate([written.take(plain), pieces.take(filled)]), starts, stops


def _segment(text: str) -> str:
    """Put spaces between the words of scripts that are written without."""
    if not (characters.beyond_cyrillic(text) and re.search(characters.UNSPACED_PATTERN, text)):
        return text
    from icu4py.breakers import WordBreaker

    return re.sub(
        f"(?m)^{characters.UNSPACED_PATTERN}.+",
        lambda run: " ".join(WordBreaker(run[0], "und")),
        text,
    )


@functools.lru_cache(maxsize=8)
def _stop_table(stop_words: frozenset[str], grams: int) -> KeyTable:
    table = KeyTable()
    table.add(plain_words("\n".join(stop_words), grams=grams).keys())
    return table


def _syllables(words: Words) -> NDArray[np.bool_]:
    """Which words are a Han or Hangul character. Those take three bytes or four."""
    which = np.flatnonzero(words.data[words.starts] >= 0xE1)
    points = np.array([ord(word[0]) for word in words.take(which).strings()], np.int64)
    characters.learn(set((points[characters.CLASSES[points] == 0] // characters.PAGE).tolist()))
    syllables = np.zeros(words.size, np.bool_)
    syllables[which] = characters.CLASSES[points] == characters.SYLLABLE
    return syllables


def _stem(words: Words, allowed: NDArray[np.bool_], algorithm: str) -> Words:
    """Words with digits are codes or numbers, and stay as they are."""
    import Stemmer

    which = np.flatnonzero(allowed & ~words.hold(ord("0"), ord("9")))
    numbers, firsts = distinct(words.take(which).keys())  # folding has made some words equal
    lines = words.take(which[firsts]).lines().split(b"\n")
    stems = Stemmer.Stemmer(algorithm, maxCacheSize=0).stemWords(lines)
    stemmed = Words.from_lines(b"\n".join(stems)).take(numbers)
    filled = stemmed.stops > stemmed.starts  # some stemmers strip a short word to nothing
    return words.replace(which[filled], stemmed.take(filled))


def _grams(words: Words, size: int) -> tuple[Words, NDArray[np.int64]]:
    """The n-grams of each word with a space on both sides, and where each word's begin.

    A word with a digit is a code or a number, in which every character counts. It also has its
    runs of one more, and so weighs more.
    """
    spaced = Words.from_lines(b" " + words.lines().replace(b"\n", b" \n "))
    codes = words.hold(ord("0"), ord("9"))
    room = int((spaced.stops - spaced.starts) @ (1 + codes))
    grams = Words(spaced.data, np.empty(room, np.int64), np.empty(room, np.int64))
    firsts = np.zeros(words.size + 1, np.int64)
    _cut_grams(spaced, size, codes, grams, firsts)
    return Words(grams.data, grams.starts[: firsts[-1]], grams.stops[: firsts[-1]]), firsts


@kernel
def _cut_grams(
    words: Words, size: int, codes: NDArray[np.bool_], grams: Words, firsts: NDArray[np.int64]
) -> None:
    count = 0
    for word in range(len(words.starts)):
        for start in range(words.starts[word], words.stops[word]):
            if words.data[start] & 0xC0 == 0x80:  # not the first byte of a character
                continue
            stop, taken = start, 0
            while taken < size + int(codes[word]) and words.data[stop] != NEWLINE:
                stop += 1
                if words.data[stop] & 0xC0 != 0x80:
                    taken += 1
                    grams.starts[count], grams.stops[count] = start, stop
                    count += int(taken >= size)
        firsts[word + 1] = count
