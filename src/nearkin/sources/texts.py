"""A column of texts that can hand kernels its UTF-8, a batch at a time."""

from __future__ import annotations

import abc
import bisect
import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.backends import Backend, Handle
from nearkin.runtime import threads
from nearkin.runtime.arrays import Rows

Encoded = tuple[NDArray[np.uint8], NDArray[np.int64]]
#: A handle of some `Texts`, and their size.
Chunk = tuple[Handle, int]

_BATCH = 1 << 13


class Texts(abc.ABC):
    """Texts by position. A missing text is the empty one."""

    def __len__(self) -> int:
        return len(self.sizes)

    @abc.abstractmethod
    def __getitem__(self, row: int) -> str: ...

    @functools.cached_property
    def sizes(self) -> NDArray[np.int64]:
        """Each text's length plus one, in characters or in bytes: a measure of work."""
        return self._lengths() + 1

    @abc.abstractmethod
    def _lengths(self) -> NDArray[np.int64]: ...

    @abc.abstractmethod
    def encode(self, rows: slice) -> Encoded:
        """Read-only UTF-8 and offsets: the i-th of `rows` is `data[offsets[i]:offsets[i + 1]]`."""

    def at(self, rows: Rows) -> list[str]:
        """Several texts, in one go where that is quicker."""
        return list(map(self.__getitem__, rows.tolist()))

    def each(self, rows: Rows) -> Iterator[str]:
        """The same, without holding them all."""
        for start in range(0, len(rows), _BATCH):
            yield from self.at(rows[start : start + _BATCH])

    def chunks(self, backend: Backend, most: float) -> list[Chunk]:
        """All the texts, in runs of about that size."""
        return [
            (backend.sent(EncodedTexts.of, self, rows), int(self.sizes[rows].sum()))
            for rows in threads.cut(self.sizes, most)
        ]


class EncodedTexts(Texts):
    """Two arrays and nothing else, so that they are cheap to keep and to send."""

    def __init__(self, data: NDArray[np.uint8], offsets: NDArray[np.int64]) -> None:
        self._data, self._offsets = data, offsets

    @classmethod
    def of(cls, texts: Texts, rows: slice) -> EncodedTexts:
        if rows.start == rows.stop:
            return cls(np.zeros(0, np.uint8), np.zeros(1, np.int64))
        data, offsets = texts.encode(rows)
        return cls(data[offsets[0] : offsets[-1]], offsets - offsets[0])

    def __getitem__(self, row: int) -> str:
        text = self._data[self._offsets[row] : self._offsets[row + 1]].tobytes()
        return text.removeprefix(b"\0").decode(errors="replace")

    def _lengths(self) -> NDArray[np.int64]:
        return np.diff(self._offsets)

    def encode(self, rows: slice) -> Encoded:
        self._data.flags.writeable = False
        return self._data, self._offsets[rows.start : rows.stop + 1]


class ListTexts(Texts):
    """Python strings, which are encoded only when their batch is due."""

    def __init__(self, strings: list[str]) -> None:
        self._strings = strings

    def __getitem__(self, row: int) -> str:
        return self._strings[row]

    def _lengths(self) -> NDArray[np.int64]:
        return np.fromiter(map(len, self._strings), np.int64, len(self._strings))

    def encode(self, rows: slice) -> Encoded:
        strings = self._strings[rows]
        data = np.frombuffer("\0".join(["", *strings, ""]).encode(errors="replace"), np.uint8)
        offsets = np.flatnonzero(data == 0)
        if len(offsets) > len(strings) + 1:  # some text holds a NUL of its own
            return ListTexts([text.replace("\0", " ") for text in strings]).encode(slice(None))
        return data, offsets


class DeferredTexts(Texts):
    """Texts that `strings` makes only when their batch is due. `lengths` are estimates."""

    def __init__(self, strings: Callable[[slice], list[str]], lengths: NDArray[np.int64]) -> None:
        self._strings, self._estimates = strings, lengths

    def __getitem__(self, row: int) -> str:
        return self._strings(slice(row, row + 1))[0]

    def _lengths(self) -> NDArray[np.int64]:
        return self._estimates

    def encode(self, rows: slice) -> Encoded:
        return ListTexts(self._strings(rows)).encode(slice(None))


class ArrowTexts(Texts):
    """Chunked Arrow string columns, read in place. A text is a row's cells, a line each.

    Only buffers are touched: converting between Arrow and Python would import pandas.
    """

    def __init__(self, columns: list[Any]) -> None:
        self._columns = columns

    def __getitem__(self, row: int) -> str:
        data, offsets = self.encode(slice(row, row + 1))
        return data[offsets[0] : offsets[1]].tobytes().decode(errors="replace")

    def _lengths(self) -> NDArray[np.int64]:
        lengths = np.full(len(self._columns[0]), len(self._columns) - 1, np.int64)
        for column in self._columns:
            parts = [np.diff(_buffers(chunk)[1]) for chunk in column.chunks if len(chunk)]
            lengths += np.concatenate([np.zeros(0, np.int64), *parts])
        return lengths

    def encode(self, rows: slice) -> Encoded:
        batches = [column[rows] for column in self._columns]
        if len(batches) > 1 or batches[0].null_count:
            import pyarrow as pa
            import pyarrow.compute as pc

            ends = pa.py_buffer(np.array([0, 1], np.int64))
            newline = pa.Array.from_buffers(pa.large_string(), 1, [None, ends, pa.py_buffer(b"\n")])
            wide = [batch.cast(pa.large_string()) for batch in batches]
            batches = [pc.binary_join_element_wise(*wide, newline[0], null_handling="replace")]
        batch = batches[0]
        return _buffers(batch.chunk(0) if batch.num_chunks == 1 else batch.combine_chunks())


class ChainedTexts(Texts):
    """Several columns of texts, end to end."""

    def __init__(self, parts: list[Texts]) -> None:
        self._parts = parts
        self._starts = np.cumsum([0, *map(len, parts)]).tolist()

    def __getitem__(self, row: int) -> str:
        part = bisect.bisect_right(self._starts, row) - 1
        return self._parts[part][row - self._starts[part]]

    def at(self, rows: Rows) -> list[str]:
        owners, texts = (
            np.searchsorted(self._starts, rows, "right") - 1,
            np.empty(len(rows), object),
        )
        for part in np.unique(owners).tolist():
            texts[owners == part] = self._parts[part].at(rows[owners == part] - self._starts[part])
        return list(texts)

    def chunks(self, backend: Backend, most: float) -> list[Chunk]:
        return [chunk for part in self._parts for chunk in part.chunks(backend, most)]

    def _lengths(self) -> NDArray[np.int64]:
        return np.concatenate([np.ones(0, np.int64), *(part.sizes for part in self._parts)]) - 1

    def encode(self, rows: slice) -> Encoded:
        pieces, edges, row = [], [np.zeros(1, np.int64)], rows.start
        while row < rows.stop:
            part = bisect.bisect_right(self._starts, row) - 1
            start, stop = self._starts[part], min(self._starts[part + 1], rows.stop)
            data, offsets = self._parts[part].encode(slice(row - start, stop - start))
            pieces.append(data[offsets[0] : offsets[-1]].data)
            edges.append(offsets[1:] - offsets[0] + edges[-1][-1])
            row = stop
        return np.frombuffer(b"".join(pieces), np.uint8), np.concatenate(edges)


class KeptTexts(Texts):
    """Texts that a back end keeps: those at `field` in a list of `EncodedTexts`."""

    def __init__(self, backend: Backend, kept: Handle, field: int, sizes: Rows) -> None:
        self._backend, self._kept, self._field, self._sizes = backend, kept, field, sizes

    def __getitem__(self, row: int) -> str:
        return self.at(np.array([row]))[0]

    def at(self, rows: Rows) -> list[str]:
        return self._backend.result(self._backend.task(Texts.at, self._texts(), rows))

    def chunks(self, backend: Backend, most: float) -> list[Chunk]:
        runs = threads.cut(self._sizes, most)
        return [(self._run(rows), int(self._sizes[rows].sum())) for rows in runs]

    def _lengths(self) -> NDArray[np.int64]:
        return self._sizes - 1

    def encode(self, rows: slice) -> Encoded:
        return self._backend.result(self._run(rows)).encode(slice(0, rows.stop - rows.start))

    def _texts(self) -> Handle:
        return self._backend.task(operator.getitem, self._kept, self._field)

    def _run(self, rows: slice) -> Handle:
        return self._backend.task(EncodedTexts.of, self._texts(), rows)


def _buffers(array: Any) -> Encoded:
    _, offsets, data = array.buffers()
    text = np.frombuffer(data or b"", np.uint8)
    text.flags.writeable = False  # one type for the kernels, so one compilation
    kind = np.dtype(np.int64 if array.type == "large_string" else np.int32)
    own = np.frombuffer(offsets, kind, len(array) + 1, kind.itemsize * array.offset)
    return text, own.astype(np.int64)
