"""Where a text has its terms, so that people can be shown them."""

from __future__ import annotations

import dataclasses
import itertools
import string
from collections.abc import Container, Iterator
from typing import NamedTuple

from nearkin.runtime import jit
from nearkin.sources.texts import ListTexts
from nearkin.text.terms import STOPPED, TermRules, analyse

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
#: Inside a word, the splitter writes these in place of their typographic forms.
_RESPELLED = "'.,-"


class Place(NamedTuple):
    """A term, and the characters from `start` up to `stop` that it comes from."""

    start: int
    stop: int
    term: str


def places(text: str, rules: TermRules) -> list[Place]:
    """The terms that count, in order, but for signs and pairs. N-grams have their word's place."""
    jit.expect(4 * len(text))
    rules = dataclasses.replace(rules, signs=False)
    written, _ = rules.splitter().split(*ListTexts([text]).encode(slice(None)))
    expansion, terms = analyse(written, rules)
    numbers = (expansion.content if expansion.content.any() else expansion.term).tolist()
    names, found = terms.names.strings(), []
    words = _written_places(text, written.strings())
    entries = zip(expansion.starts.tolist(), expansion.stops.tolist(), strict=True)
    for (start, stop), (first, after) in zip(words, entries, strict=True):
        own = [names[number] for number in numbers[first:after] if number != STOPPED]
        for term in own:
            # A script without spaces has many words in a run, each of which may stand there as is.
            at = text.find(term, start, stop) if len(own) > 1 and not rules.grams else -1
            found.append(Place(start, stop, term) if at < 0 else Place(at, at + len(term), term))
            start = start if at < 0 else at + len(term)
    return found


def marks(text: str, wanted: Container[str], rules: TermRules) -> list[Place]:
    """The words that are `wanted` terms, or half of whose n-grams are."""
    found = []
    for _, word in itertools.groupby(places(text, rules), lambda place: place[:2]):
        own = list(word)
        held = [place for place in own if place.term in wanted]
        found += held[: 2 * len(held) >= len(own)]
    return found


def _written_places(text: str, words: list[str]) -> Iterator[tuple[int, int]]:
    """A written word has its text's own characters in their order, but for case and punctuation."""
    lowered, at = text.translate(_ASCII_LOWER), 0
    for word in words:
        start = at = lowered.find(word[0], at)
        if lowered.startswith(word, at):
            at += len(word)
        else:
            for character in word:
                at = at if character in _RESPELLED else lowered.find(character, at) + 1
        yield start, at
