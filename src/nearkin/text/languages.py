"""Each language's stop words and stemmer, and a guess at which language a collection is in."""

from __future__ import annotations

import collections
import functools
from pathlib import Path

import numpy as np

from nearkin.errors import OptionError
from nearkin.runtime.keys import spread_sample
from nearkin.sources.texts import Texts
from nearkin.text.characters import fold
from nearkin.text.terms import plain_words

#: By ISO 639-1 code. A name that Snowball knows is also the stemmer's.
NAMES = {
    "en": "english", "af": "afrikaans", "ar": "arabic", "bg": "bulgarian", "bn": "bengali",
    "ca": "catalan", "cs": "czech", "da": "danish", "de": "german", "el": "greek",
    "eo": "esperanto", "es": "spanish", "et": "estonian", "eu": "basque", "fa": "persian",
    "fi": "finnish", "fr": "french", "ga": "irish", "gu": "gujarati", "he": "hebrew",
    "hi": "hindi", "hr": "croatian", "hu": "hungarian", "hy": "armenian", "id": "indonesian",
    "it": "italian", "ja": "japanese", "ko": "korean", "lt": "lithuanian", "lv": "latvian",
    "mr": "marathi", "ne": "nepali", "nl": "dutch", "no": "norwegian", "pl": "polish",
    "pt": "portuguese", "ro": "romanian", "ru": "russian", "sk": "slovak", "sl": "slovenian",
    "sr": "serbian", "sv": "swedish", "sw": "swahili", "ta": "tamil", "th": "thai",
    "tl": "tagalog", "tr": "turkish", "uk": "ukrainian", "ur": "urdu", "vi": "vietnamese",
    "yi": "yiddish", "zh": "chinese",
}  # fmt: skip
DEFAULT = "en"

_OWN_LISTS = {path.stem: path for path in Path(__file__).with_name("stop_words").glob("*.txt")}
#: Packaged lists mix in nouns and verbs. Their short words are nearly all function words.
_LONGEST_PACKAGED_WORD = 4
#: A character of these is a syllable of many words, so none is dropped.
_WITHOUT_STOP_WORDS = ("zh", "ko")
_SAMPLE_TEXTS = 64
_SAMPLE_CHARACTERS = 8_000
#: Function words are this share of running text, at least, in any language that has a list.
_LEAST_EVIDENCE = 0.1
_PLAINLY_ENGLISH = 0.3
_LEAST_CLUES = 3


def language_code(language: str) -> str:
    """From a code or an English name, in any case."""
    for code, name in NAMES.items():
        if language.casefold() in (code, name):
            return code
    known = ", ".join(sorted(NAMES.values()))
    raise OptionError(f"Unknown language {language!r}. Give auto, or one of: {known}.")


def stemmer(code: str) -> str | None:
    import Stemmer

    return NAMES[code] if NAMES[code] in Stemmer.algorithms() else None


def stop_words(code: str) -> frozenset[str]:
    return frozenset() if code in _WITHOUT_STOP_WORDS else _function_words(code)


def detect(texts: Texts) -> str:
    """The language whose function words are most used in a sample. Without evidence, English."""
    filled = np.flatnonzero(texts.sizes > 1)
    rows = filled[spread_sample(len(filled), _SAMPLE_TEXTS)]
    length = _SAMPLE_CHARACTERS // max(len(rows), 1)
    # Openings tend to be headers, so a long text is sampled in the middle.
    middles = [own[max(len(own) - length, 0) // 2 :][:length] for own in texts.at(rows)]
    counts = collections.Counter(plain_words("\n".join(middles)).strings())
    words = sum(count for word, count in counts.items() if not word[0].isdigit())

    def evidence(code: str) -> float:
        # Lone Latin letters are mostly initials and variables.
        used = [word for word in counts.keys() & _function_words(code) if len(word.encode()) > 1]
        # "Dog bites man" is not Danish: it takes a few different words to leave English.
        clues = sum(2 - word.isascii() for word in set(used) - _function_words(DEFAULT))
        enough = code == DEFAULT or clues >= _LEAST_CLUES + (code not in _OWN_LISTS)
        return sum(counts[word] for word in used) / words if used and enough else 0

    if evidence(DEFAULT) >= _PLAINLY_ENGLISH:
        return DEFAULT
    # Related languages share their commonest words. In a tie, take one with a list of our own.
    tally = collections.Counter[str]()
    for word in counts.keys() & _users().keys():
        for code in _users()[word]:
            tally[code] += counts[word]
    possible = [code for code in NAMES if tally[code] >= _LEAST_EVIDENCE * words - 1]
    best = max(possible, key=lambda code: (evidence(code), code in _OWN_LISTS), default=DEFAULT)
    return best if evidence(best) >= _LEAST_EVIDENCE else DEFAULT


@functools.cache
def _users() -> dict[str, list[str]]:
    """By function word: the languages that have it."""
    users = collections.defaultdict(list)
    for code in NAMES:
        for word in _function_words(code):
            users[word].append(code)
    return users


@functools.cache
def _function_words(code: str) -> frozenset[str]:
    if code in _OWN_LISTS:
        return frozenset(fold(_OWN_LISTS[code].read_text("utf-8")).split())
    import stopwordsiso

    words = fold("\n".join(stopwordsiso.stopwords(code))).split("\n")
    return frozenset(
        word for word in words if 0 < len(word) <= _LONGEST_PACKAGED_WORD and word[0].isalpha()
    )
