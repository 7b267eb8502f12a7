"""The terms of a single text, such as a query.

`count_terms` spends longer on setting up than a short text takes. This short cut gives the same
terms in the common case, which is whole words in a European alphabet, and declines the rest.
"""

from __future__ import annotations

import re

from nearkin.text import characters
from nearkin.text.terms import TermRules, plain_words

_DIGIT = re.compile(rb"\d").search


class Analyser:
    """One for each thread."""

    def __init__(self, rules: TermRules) -> None:
        import Stemmer

        self._possible = not (rules.pairs or rules.grams)
        self._splitter = rules.splitter()
        self._stop_words = frozenset(plain_words("\n".join(rules.stop_words)).lines().split())
        self._stemmer = rules.stemmer and Stemmer.Stemmer(rules.stemmer, maxCacheSize=0)

    def terms(self, text: str) -> list[bytes] | None:
        """In order, with repeats."""
        if not self._possible:
            return None
        lines = self._splitter.lines(text)
        if not lines.isascii():
            folded = characters.fold(lines.decode())
            if characters.beyond_cyrillic(folded):
                return None
            lines = folded.encode()
        written, stop_words = lines.split(), self._stop_words
        words = [word for word in written if word not in stop_words] or written
        if not self._stemmer:
            return words
        stems: list[bytes] = self._stemmer.stemWords(words)
        if not all(stems) or _DIGIT(lines):
            both = zip(words, stems, strict=True)
            return [word if _DIGIT(word) or not stem else stem for word, stem in both]
        return stems
