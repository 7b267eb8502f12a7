"""An e-mail's subject and body. Its other headers and its attachments are left out."""

from __future__ import annotations

import email
import email.policy

from nearkin.errors import InputError
from nearkin.sources.columns import Reading
from nearkin.sources.files import File


def read(file: File, reading: Reading) -> str:
    message = email.message_from_bytes(file.read(), policy=email.policy.default)
    if message.get_content_subtype() in ("encrypted", "pkcs7-mime", "x-pkcs7-mime"):
        raise InputError(f"{file.name} is encrypted. Save it decrypted.")
    body, text = message.get_body(("plain", "html")), ""
    if body is not None and isinstance(payload := body.get_payload(decode=True), bytes):
        text = payload.decode(body.get_content_charset() or file.encoding_of(payload), "replace")
        if body.get_content_subtype() == "html":
            from nearkin.sources.formats.html import visible_text

            text = visible_text(text)
    return f"{message.get('subject', '')}\n{text}"
