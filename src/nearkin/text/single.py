"""The terms of a single text, such as a query.

`count_terms` spends longer on setting up than a short text takes. This short cut gives the same
terms in the common case, which is whole words in a European alphabet, and declines the rest.
"""

from __future__ import annotations

import itertools
import re
import threading

from nearkin.text import characters
from nearkin.text.terms import TermRules, plain_words

LONGEST = 1 << 16
_REMEMBERED_STEMS = 1 << 16

_local = threading.local()


def analyser(rules: TermRules) -> Analyser:
    """The calling thread's."""
    own: dict[str, Analyser] = vars(_local)
    return own.get(rules.fingerprint) or own.setdefault(rules.fingerprint, Analyser(rules))


class Analyser:
    def __init__(self, rules: TermRules) -> None:
        self._words_of = (
            None if rules.pairs or rules.grams else rules.splitter().one_by_one(LONGEST)
        )
        self._stop_words = frozenset(plain_words("\n".join(rules.stop_words)).lines().split())
        self._stem = _Stems(rules.stemmer).__getitem__ if rules.stemmer else None

    def terms(self, text: str) -> list[bytes] | None:
        """In order, with repeats."""
        lines = self._words_of(text) if self._words_of else None
        if lines is None:
            return None
        if not lines.isascii():
            folded = characters.fold(lines.decode())
            if characters.beyond_cyrillic(folded):
                return None
            lines = folded.encode()
        written = lines.split()
        words = list(itertools.filterfalse(self._stop_words.__contains__, written)) or written
        return list(map(self._stem, words)) if self._stem else words


class _Stems(dict[bytes, bytes]):
    def __init__(self, algorithm: str) -> None:
        import Stemmer

        self._stem = Stemmer.Stemmer(algorithm, maxCacheSize=0).stemWord

    def __missing__(self, word: bytes) -> bytes:
        if len(self) >= _REMEMBERED_STEMS:
            self.clear()
        code = not word.isalpha() and re.search(rb"\d", word)
        stem = self[word] = word if code else self._stem(word) or word
        return stem
