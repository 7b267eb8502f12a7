"""Rows as JSON, whatever their cells hold."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import msgspec

from nearkin.sources.tables import as_text


def json_lines(records: Sequence[Any]) -> bytes:
    """Each record, and a newline."""
    try:
        encoder = msgspec.json.Encoder(enc_hook=for_json, decimal_format="number")
        return encoder.encode_lines(records)
    except UnicodeEncodeError:  # half of a surrogate pair, which only an escape can hold
        return "".join(f"{json.dumps(own, default=for_json)}\n" for own in records).encode()


def from_json(text: bytes) -> Any:
    """Reads whatever `json_lines` writes."""
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return json.loads(text)


def for_json(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else as_text(value) or None
