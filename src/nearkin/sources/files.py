"""A file's bytes and text, wherever it lies and however it is compressed."""

from __future__ import annotations

import codecs
import contextlib
import importlib
import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO, Any

from nearkin.errors import InputError, NearkinError
from nearkin.sources import remote

MIB = 1 << 20
#: A compressed file or archive may expand to this many times its size, or to the size below.
MOST_EXPANSION = 200
ALWAYS_ALLOWED = 256 * MIB
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "zstd"}
_SHORT_ENDINGS = {".tgz": ".tar.gz", ".tbz2": ".tar.bz2", ".txz": ".tar.xz"}
_DETECTION_BYTES = 200_000


class OtherKindError(InputError):
    """A file's ending left its kind open, and it is of none that nearkin reads."""


class Allowance:
    """How much more may come out of one file on the disk, through all its layers."""

    def __init__(self, size: int) -> None:
        self._limit = self._left = max(size * MOST_EXPANSION, ALWAYS_ALLOWED)

    @property
    def exhausted(self) -> bool:
        return self._left < 0

    def spend(self, size: int, name: str) -> None:
        self._left -= size
        if self.exhausted:
            raise InputError(
                f"{name} expands to more than {self._limit // MIB:,} MiB, which is past the limit "
                f"of {MOST_EXPANSION} times its size. If you trust it, unpack it first."
            )

    def read(self, stream: Any, name: str, most: float = float("inf")) -> bytes:
        """All of `stream`, or at least `most` bytes of it."""
        content = io.BytesIO()
        while content.tell() <= most and (piece := stream.read(MIB)):
            self.spend(len(piece), name)
            content.write(piece)
        return content.getvalue()


@dataclass
class File:
    """A file on the disk, or the `content` of an archive's member or of standard input."""

    name: str
    size: int
    content: bytes | None = None
    shard: str = ""  #: its path within the source folder
    encoding: str | None = None  #: as the user gave it
    label: str | None = None  #: the encoding that its sender claims, in a mail or HTTP header
    incidental: bool = False  #: whether it was found in a folder or archive, and not named
    #: The format and the compression, such as `.csv` and `.gz`. Either may be empty.
    ending: str = field(init=False)
    compression: str = field(init=False)
    allowance: Allowance = field(init=False)
    most: float = float("inf")  #: the limit on its size, once decompressed
    first_line: int = 1  #: what messages call the first line of `content`
    location: str = ""  #: an address or absolute path, where `name` may not lead to it
    row_groups: Sequence[int] | None = None  #: of Parquet: those to read, if not all
    #: Of a part: the encoding that the whole came in, and whether another part precedes it.
    came_in: str | None = None
    continues: bool = False

    def __post_init__(self) -> None:
        self.ending, self.compression = endings(self.name)
        self.allowance = Allowance(self.size)

    @classmethod
    def at(cls, path: os.PathLike[str] | str, encoding: str | None = None) -> File:
        name = os.fspath(path)
        with blamed(name):
            return cls(name, os.stat(name).st_size, None, os.path.basename(name), encoding)

    def stamp(self) -> Any:
        """It changes when a file on the disk does."""
        if self.content is None and not remote.is_remote(self.location):
            with contextlib.suppress(OSError):
                status = os.stat(self.location or self.name)
                return status.st_size, status.st_mtime_ns
        return None

    def part(self, content: bytes, first_line: int, came_in: str | None = None) -> File:
        """A file of the same name that holds some of this one's lines, in UTF-8."""
        part = File(self.name, len(content), content, self.shard, "utf-8", first_line=first_line)
        part.ending, part.compression = self.ending, ""
        part.came_in, part.continues = came_in, first_line > 1
        return part

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The decompressed stream. Its reader answers for the allowance."""
        with self._raw() as raw, compressed(raw, self.compression, "rb") as stream:
            yield stream

    def _raw(self) -> IO[bytes]:
        if self.content is not None:
            return io.BytesIO(self.content)
        place = self.location or self.name
        return remote.opened(place) if remote.is_remote(self.location) else open(place, "rb")

    def read(self) -> bytes:
        too_large = not self.compression and self.size > self.most
        if not too_large:
            with blamed(self.name), self.open() as stream:
                read = self.allowance.read if self.compression else None
                content = read(stream, self.name, self.most) if read else stream.read()
        if too_large or len(content) > self.most:
            raise InputError(
                f"{self.name} is larger than {int(self.most) // MIB} MiB, the limit for one "
                "document. Split it, or use --lines if each line is a document."
            )
        return content

    def zip_parts(self, content: bytes) -> list[str]:
        """The parts of a format that is a zip inside. Their sizes count against the allowance."""
        import zipfile

        parts = zipfile.ZipFile(io.BytesIO(content)).infolist() if content.startswith(b"PK") else []
        self.allowance.spend(sum(part.file_size for part in parts), self.name)
        return [part.filename for part in parts]

    def text(self) -> str:
        content = self.read()
        return self.decode(content, self.encoding_of(content))

    def utf8(self) -> tuple[bytes, str]:
        """The text as UTF-8 without a byte-order mark, and the encoding that it came in.

        Bytes that claim to be UTF-8 already pass unchecked, for the parser to check.
        """
        content = self.read()
        encoding = self.encoding_of(content)
        if encoding in ("utf-8", "utf-8-sig", "ascii"):
            return content.removeprefix(codecs.BOM_UTF8), encoding
        return self.decode(content, encoding).encode(), encoding

    def encoding_of(self, content: bytes) -> str:
        import chardet

        # ASCII tells nothing, so a long file is judged from the first stretch that is not.
        step = _DETECTION_BYTES // 2
        stretches = range(0, len(content), step)
        start = next((at for at in stretches if not content[at : at + step].isascii()), 0)
        # Labels are often wrong or unknown. In this form chardet believes only one that fits.
        label = f'<meta charset="{self.label}">'.encode(errors="replace") if self.label else b""
        sample = label + content[start : start + 3 * step]
        encoding = self.encoding or chardet.detect(sample, prefer_superset=False)["encoding"]
        if encoding is None:
            error = OtherKindError if names_no_format(self.ending) else InputError
            raise error(f"{self.name} is not a text file. If it is one, give its --encoding.")
        return codecs.lookup(encoding).name

    def decode(self, content: bytes, encoding: str) -> str:
        try:
            return content.decode(encoding).removeprefix("\ufeff" * (self.first_line == 1))
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + self.first_line
            raise self.undecodable(encoding, line) from None

    def encode(self, text: str, encoding: str) -> bytes:
        """As this file had it. Only a first part gets a byte-order mark."""
        encoder = codecs.getincrementalencoder(self.came_in or encoding)()
        return encoder.encode("") * (not self.continues) + encoder.encode(text, final=True)

    def undecodable(self, encoding: str, line: int) -> InputError:
        return InputError(
            f"{self.name}: line {line} is not valid {encoding}. Give the file's --encoding, or "
            "save it in one encoding throughout."
        )


def endings(name: str) -> tuple[str, str]:
    """A file name's format and compression: `a.CSV.gz` has `.csv` and `.gz`."""
    stem, last = os.path.splitext(name.lower())
    if last in _SHORT_ENDINGS:
        return endings(stem + _SHORT_ENDINGS[last])
    return (os.path.splitext(stem)[1], last) if last in COMPRESSIONS else (last, "")


def names_no_format(ending: str) -> bool:
    """Whether an ending is missing, or only a number."""
    return not ending.strip(".0123456789")


def locked(name: str) -> InputError:
    return InputError(f"{name} is encrypted. Save it without a password.")


def compressed(raw: Any, compression: str, mode: str) -> Any:
    """A context for reading (`rb`) or writing (`wb`) through a compression, which may be none."""
    if not compression:
        return contextlib.nullcontext(raw)
    if compression == ".zst" and mode == "rb":
        import pyarrow as pa

        return pa.CompressedInputStream(raw, "zstd")  # zstandard takes a cut file for a whole one
    if compression == ".zst":
        import zstandard

        return zstandard.open(raw, mode, closefd=False)
    if compression == ".gz":
        import gzip

        return gzip.GzipFile("", mode, 6, raw, mtime=0)  # no name or time: repeatable bytes
    return importlib.import_module(COMPRESSIONS[compression]).open(raw, mode)


def damaged(name: str, cause: str) -> InputError:
    return InputError(f"{name} is damaged: {cause}. Replace it with a sound copy.")


@contextlib.contextmanager
def blamed(name: str) -> Iterator[None]:
    """Turn whatever a parser raises on a bad file into an error that names the file."""
    try:
        yield
    except (NearkinError, MemoryError, ImportError):
        raise
    except FileNotFoundError:
        hint = " Only nearkin add fetches addresses." * name.startswith(("http://", "https://"))
        raise InputError(f"{name} does not exist.{hint}") from None
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise InputError(f"{name} cannot be read: {error.strerror}.") from error
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".") or type(error).__name__
        raise InputError(
            f"{name} is damaged, or not what its ending says ({cause}). Replace it with a sound "
            "copy, or correct its ending."
        ) from error
