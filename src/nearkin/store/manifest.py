"""What an index consists of after one commit."""

from __future__ import annotations

import functools
import zlib
from typing import Any, cast

import msgspec

from nearkin.backends.arrays import Receipt
from nearkin.errors import damaged
from nearkin.neural.encoding import Encoder
from nearkin.options import Options
from nearkin.runtime import feedback
from nearkin.sources.texts import ListTexts
from nearkin.store.catalogue import Transaction
from nearkin.weights.presets import Recipe, recipe


class Shape(msgspec.Struct, frozen=True):
    """What every document has: texts with these weights, or a vector of this width."""

    fields: list[tuple[str, float]] = []
    width: int = 0
    sparse: bool = False
    images: bool = False  #: whether the one text stands for an image

    def fits(self, other: Shape) -> bool:
        weights = [[weight for _, weight in own.fields] for own in (self, other)]
        single = len(self.fields) == len(other.fields) == 1
        return (self.width, self.images) == (other.width, other.images) and (
            single or weights[0] == weights[1]
        )

    def __str__(self) -> str:
        if self.images:
            return "an image"
        if len(self.fields) > 1:
            return "the columns " + ", ".join(f"{name}:{weight:g}" for name, weight in self.fields)
        return (
            "one text" if self.fields else f"a vector of {feedback.counted(self.width, 'number')}"
        )


class Part(msgspec.Struct, frozen=True):
    segment: Receipt
    removed: Receipt | None = None


class Stories(msgspec.Struct, frozen=True):
    """What `cluster --save` has done, and the options that it was given."""

    last: int = 0  #: the highest number that a story has had
    saves: int = 0
    threshold: float | None = None
    date: str | None = None
    window: float | None = None  #: in seconds

    def continuing(self, before: Stories) -> Stories:
        given = {name: own for name, own in msgspec.structs.asdict(self).items() if own is not None}
        return msgspec.structs.replace(before, **given)


class Manifest(msgspec.Struct, frozen=True, dict=True):
    generation: int = 0
    numbers: int = 0  #: how many document numbers have been given out; none is used again
    positions: int = 0  #: the next id for a Python object's row that has none
    options: dict[str, Any] = {}
    shape: Shape | None = None
    columns: list[str] = []  #: every name that the documents' fields have had
    analysis: str | None = None  #: the fingerprint of the rules that the postings follow
    parts: list[Part] = []
    sums: Receipt | None = None
    guessed: bool = False  #: whether some text is one column of several, which nobody chose
    contents: str = ""  #: a random name for this state of the documents
    stories: Stories = Stories()

    @classmethod
    def read(cls, transaction: Transaction) -> Manifest:
        rows = transaction.run("SELECT generation, content, checksum FROM manifest")
        try:
            [(generation, content, checksum)] = rows
            manifest = msgspec.json.decode(content, type=cls)
            if (generation, checksum) == (manifest.generation, zlib.crc32(content)):
                vars(manifest)["mark"] = generation << 32 | checksum
                return manifest
        except (TypeError, ValueError, msgspec.DecodeError):
            pass
        raise damaged(transaction.path, "its manifest is altered")

    def write(self, transaction: Transaction) -> None:
        content = msgspec.json.encode(self)
        values = self.generation, content, zlib.crc32(content)
        transaction.run("UPDATE manifest SET generation = ?, content = ?, checksum = ?", *values)

    @functools.cached_property
    def mark(self) -> int:
        """Tells it from the other manifests of this index, and of any that takes its place."""
        return self.generation << 32 | zlib.crc32(msgspec.json.encode(self))

    @property
    def receipts(self) -> list[Receipt]:
        files = [own for part in self.parts for own in (part.segment, part.removed)]
        return [own for own in [*files, self.sums] if own]

    @property
    def recorded(self) -> Options:
        return cast(Options, self.options)

    @functools.cached_property
    def encoder(self) -> Encoder | None:
        """The network that gives the documents their vectors, if any does."""
        if not (self.shape and self.shape.fields):
            return None
        return Encoder.of(self.recorded, self.recorded, images=self.shape.images)

    @functools.cached_property
    def recipe(self) -> Recipe | None:
        """How postings are made. Only an index of single texts has any."""
        if self.shape is None or len(self.shape.fields) != 1 or self.encoder:
            return None
        return recipe(self.recorded, "topic", ListTexts([]))

    @property
    def searchable(self) -> bool:
        """Whether there are postings, and this release would make the same."""
        return self.recipe is not None and self.analysis == self.recipe.terms.fingerprint
