"""What part each Unicode character plays in a word, and how words are folded."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Iterable

import numpy as np

UNKNOWN = 0  #: not looked up yet
SPACE = 1  #: ends a word
IGNORED = 2  #: invisible: soft hyphens, joiners, direction marks, variation selectors
LETTER = 3  #: letters and digits
MARK = 4  #: belongs to the character before it
APOSTROPHE = 5
POINT = 6  #: full stop and comma, which a number may hold
DASH = 7
SIGN = 8  #: symbols and emoji: a word each, where signs count
SYLLABLE = 9  #: Han and Hangul: a word each, paired with its neighbours
UNSPACED = 10  #: scripts that a dictionary cuts into words

PAGE = 128
#: The class of each code point. Pages are filled as texts first use them.
CLASSES = np.zeros(0x110000, np.uint8)

_SYLLABLES = (
    "\u1100-\u115f\u3005-\u3007\u3131-\u318e\u3400-\u4dbf\u4e00-\u9fff\ua960-\ua97f\uac00-\ud7a3"
    "\uf900-\ufaff\u2e80-\u2fdf\U00020000-\U0003ffff"
)
# Thai, Lao, Burmese, Khmer and kana.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u31f0-\u31ff\uff66-\uff9f"
# Ranges are compiled on first use: large ones take `re` milliseconds.
UNSPACED_PATTERN = f"[{_UNSPACED}]"

_EXCEPTIONS = {
    **dict.fromkeys("'\u2019\u2018\u02bc\u00b4`\uff07\u05f3", APOSTROPHE),
    **dict.fromkeys(".,\uff0e", POINT),
    **dict.fromkeys("#%&*/@\\§¶‰‱＃％＆＊／＠٪‼⁉", SIGN),
    "\u2212": DASH,
    "\u200b": SPACE,  # the zero-width space separates words
    "\ufffd": SPACE,  # what a decoder leaves of bytes that it cannot read
    "\u0640": IGNORED,  # the tatweel only stretches Arabic letters
    "\u05be": SPACE,  # the Hebrew maqaf joins whole words
}


def learn(pages: Iterable[int]) -> None:
    """Fill these pages of `CLASSES`. Threads that race write the same values."""
    for page in pages:
        points = range(page * PAGE, (page + 1) * PAGE)
        CLASSES[points.start : points.stop] = [_classify(chr(point)) for point in points]


def _classify(character: str) -> int:
    if character in _EXCEPTIONS:
        return _EXCEPTIONS[character]
    if character.isascii() and character.isalnum():
        return LETTER
    point, category = ord(character), unicodedata.category(character)
    if category == "Cf" or 0xFE00 <= point <= 0xFE0F or 0xE0100 <= point <= 0xE01EF:
        return IGNORED
    vowel_or_final_jamo = 0x1160 <= point <= 0x11FF or 0xD7B0 <= point <= 0xD7FF
    if category[0] == "M" or vowel_or_final_jamo or 0x1F3FB <= point <= 0x1F3FF:  # skin tones
        return MARK
    if category == "Pd":
        return DASH
    if category[0] in "PZ" or category in ("Cc", "Cs"):
        return SPACE
    if category == "No":  # folded into the word before it, 10² would be 102
        return UNSPACED
    if point >= 0x1100 and re.match(f"[{_SYLLABLES}]", character):
        return SYLLABLE
    if category[0] == "S" or (category == "Cn" and 0x1F000 <= point <= 0x1FBFF):  # newer emoji
        return SIGN
    if point >= 0x0E00 and category[0] == "L" and re.match(UNSPACED_PATTERN, character):
        return UNSPACED
    return LETTER


# Vowel points and recitation marks of Hebrew and Arabic, which most writing leaves out.
_POINTING = "[\u0591-\u05bd\u05bf-\u05c7\u0610-\u061a\u064b-\u065f\u0670\u06d6-\u06dc\u06df-\u06ed]"
_SAME_LETTERS = {
    "i\u0307": "i",  # what case folding makes of the Turkish İ
    "ı": "i",
    **dict(zip("άέήίόύώ", "αεηιουω", strict=True)),  # Greek capitals are written without accents
    **dict.fromkeys("أإآٱ", "ا"),
    "ی": "ي",  # Persian and Arabic keyboards differ in these two
    "ک": "ك",
}
_PLAIN_LATIN = str.maketrans(
    {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ħ": "h"}
)


def fold(text: str) -> str:
    """Remove differences of case, width and encoding, and optional Hebrew and Arabic marks."""
    # A few lines at a time: `normalize` is many times faster on a string that needs no work.
    normal = functools.partial(unicodedata.normalize, "NFKC")
    stretches = re.findall("(?s:.{1,100}).*", text)
    text = "".join(map(normal, map(str.casefold, map(normal, stretches))))
    for written, plain in _SAME_LETTERS.items():
        text = text.replace(written, plain)
    return re.sub(_POINTING, "", text) if beyond_cyrillic(text) else text


def beyond_cyrillic(text: str) -> bool:
    """Whether any character lies past the European alphabets. Far quicker than a pattern."""
    units = np.frombuffer(text.encode("utf-16-le", "surrogatepass"), "<u2")
    return bool(units.max(initial=0) >= 0x0590)


def fold_accents(text: str) -> str:
    """Remove the accents from Latin letters in folded text. Other scripts keep their marks."""
    decomposed = unicodedata.normalize("NFD", text).translate(_PLAIN_LATIN)
    return unicodedata.normalize("NFC", re.sub("(?<=[a-z])[\u0300-\u036f]+", "", decomposed))


learn([0])
