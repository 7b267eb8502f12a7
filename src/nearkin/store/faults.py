"""What can go wrong with an index's files, in words."""

from __future__ import annotations

import os
import sqlite3

from nearkin.errors import InputError, NearkinError, OutputError, damaged

#: SQLite's message may quote damaged bytes, which Python then fails to decode.
FAULTS = (sqlite3.Error, UnicodeDecodeError)
_UNSOUND = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def code_of(error: sqlite3.Error) -> int:
    """SQLite's primary result code. Python's own complaints, such as of bad UTF-8, have none."""
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF


def explained(
    error: sqlite3.Error | UnicodeError | OSError, path: str, *, writing: bool
) -> NearkinError:
    """`path` is the catalogue's."""
    if isinstance(error, UnicodeError):
        return damaged(path, "the definition of its tables is altered")
    if isinstance(error, OSError):
        path, cause = error.filename or os.path.dirname(path), error.strerror or str(error)
    elif code_of(error) in _UNSOUND:
        return damaged(path, str(error)[:100])
    else:
        cause = str(error)
    if writing:
        return OutputError(f"{path} cannot be written: {cause}. The index is unchanged.")
    return InputError(f"{path} cannot be read: {cause}.")
