"""An e-mail's subject and body. Its other headers are left out, and attachments are only named."""

from __future__ import annotations

import dataclasses
import email
import email.policy
from typing import Any

from nearkin.errors import InputError
from nearkin.sources.columns import Reading
from nearkin.sources.files import File


def read(file: File, reading: Reading) -> str:
    message = email.message_from_bytes(file.read(), policy=email.policy.default)
    if message.get_content_subtype() in ("encrypted", "pkcs7-mime", "x-pkcs7-mime"):
        raise InputError(f"{file.name} is encrypted. Save it decrypted.")
    text, attached = _shown(message, file), map(_attachment, message.walk())
    names = [name for name in attached if name is not None]
    # Judged by its subject alone, each message from a scanner would equal every other.
    if names and not text.strip():
        raise InputError(f"{file.name} holds no text, only attachments. Save those as files.")
    return "\n".join([message.get("subject", ""), text, *names])


def _shown(part: Any, file: File) -> str:
    """What a mail program shows. Of alternatives that is the last, as the first may be a stub."""
    if part.is_multipart():
        texts = [text for own in part.get_payload() if (text := _shown(own, file)).strip()]
        return "\n".join(texts[-1:] if part.get_content_subtype() == "alternative" else texts)
    if _attachment(part) is not None:
        return ""
    payload = part.get_payload(decode=True)
    encoding = dataclasses.replace(file, label=part.get_content_charset()).encoding_of(payload)
    text = payload.decode(encoding, "replace")
    if part.get_content_subtype() == "html":
        from nearkin.sources.formats.html import visible_text

        return visible_text(text)
    return text


def _attachment(part: Any) -> str | None:
    """The part's file name, which may be empty, unless it belongs to the body."""
    text = part.get_content_type() in ("text/plain", "text/html") and not part.is_attachment()
    return None if text or part.is_multipart() else part.get_filename("")
