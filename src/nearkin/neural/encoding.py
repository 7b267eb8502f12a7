"""Documents to a network's vectors. Each distinct text or image is encoded once."""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError, OptionError
from nearkin.neural import looks, meaning, models
from nearkin.options import Options, TermOptions, flag
from nearkin.runtime import feedback
from nearkin.runtime.arrays import Floats32
from nearkin.sources.documents import Encodings
from nearkin.sources.images import ImageText

#: What has been encoded is handed over for keeping this often, in seconds.
KEEP_EVERY = 2.0
#: Options that a network leaves no part for. The language still serves keywords.
_TERMS_ONLY = TermOptions.__annotations__.keys() - {"by", "model", "language"}


class Encoded(NamedTuple):
    """By document. One that is blank, or cannot be read, has zeros."""

    vectors: Floats32
    thumbnails: NDArray[np.uint8]  #: without columns, for texts
    unread: dict[int, InputError]


class Remembered:
    """Encodings for the length of one call, over any that an index has. Those stay as they are."""

    def __init__(self, stored: Encodings | None) -> None:
        self._stored, self._own = stored, dict[bytes, bytes]()

    def find(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found = self._stored.find(keys) if self._stored else {}
        return found | {key: self._own[key] for key in keys if key in self._own}

    def keep(self, encodings: Mapping[bytes, bytes]) -> None:
        self._own |= encodings


class Encoder(NamedTuple):
    by: str
    model: str
    revision: str | None  #: None for whichever this machine has, or else the latest

    @classmethod
    def of(cls, options: Options, recorded: Options, *, images: bool) -> Encoder | None:
        """What the options ask for, if that is a network."""
        by = options.get("by") or ("looks" if images else "meaning" if "model" in options else "")
        if images != (by == "looks"):
            has = "images, which go --by looks" if images else "texts, and --by looks is for images"
            raise OptionError(f"The source holds {has}.")
        if by not in models.DEFAULTS:
            if "model" in options:
                raise OptionError(f"--model goes with --by meaning or looks, not with {by}.")
            return None
        for name in sorted(_TERMS_ONLY & options.keys()):
            raise OptionError(f"{flag(name)} applies to terms, and --by {by} has none.")
        model = os.fspath(options.get("model") or models.DEFAULTS[by])
        model = os.path.realpath(model) if os.path.isdir(model) else model
        pinned = recorded.get("revision") if recorded.get("model") == model else None
        return cls(by, model, str(pinned) if pinned else None)

    def pinned(self) -> Encoder:
        if self.revision:
            return self
        model = models.find(self.model)
        return self._replace(model=model.name, revision=model.revision)

    def key(self, text: str) -> bytes:
        return hashlib.sha256(f"{self.revision} {text}".encode(errors="surrogatepass")).digest()

    def encode(self, texts: Sequence[str], kept: Encodings) -> Encoded:
        """If all the vectors are `kept`, no network is loaded."""
        own = self.pinned()
        keys = [own.key(text) if text.strip() else b"" for text in texts]
        due = dict(zip(keys, texts, strict=True))
        due.pop(b"", None)
        found = kept.find(list(due))
        missing, errors = [key for key in due if key not in found], {}
        fresh, last = {}, time.monotonic()
        try:
            for place, outcome in own._run([due[key] for key in missing]):
                if isinstance(outcome, InputError):
                    errors[missing[place]] = outcome
                else:
                    fresh[missing[place]] = found[missing[place]] = outcome
                if time.monotonic() > last + KEEP_EVERY:
                    kept.keep(fresh)
                    fresh, last = {}, time.monotonic()
        finally:
            kept.keep(fresh)

        extra = looks.THUMBNAIL.itemsize * (self.by == "looks")
        size = len(next(iter(found.values()), bytes(4 + extra)))
        rows = np.frombuffer(b"".join([found.get(key) or bytes(size) for key in keys]), np.uint8)
        vectors, thumbnails = np.split(rows.reshape(len(keys), size), [size - extra], axis=1)
        unread = {row: errors[key] for row, key in enumerate(keys) if key in errors}
        return Encoded(np.nan_to_num(vectors.copy().view("<f4")), thumbnails, unread)

    def _run(self, texts: list[str]) -> Iterator[tuple[int, bytes | InputError]]:
        if not texts:
            return
        if self.by == "looks" and not all(isinstance(own, ImageText) for own in texts):
            raise InputError(
                "An index keeps its images' vectors, not their pixels, and it lacks some for this "
                "model. Leave out --model, or add the images to a new index."
            )
        model = models.find(self.model, self.revision)
        images = [own for own in texts if isinstance(own, ImageText)]
        with feedback.progress("Encoding", sum(map(len, texts))) as advance:
            for place, outcome in (
                looks.encode(model, images) if images else meaning.encode(model, texts)
            ):
                advance(len(texts[place]))
                yield place, outcome
