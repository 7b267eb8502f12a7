"""Plain text, in any encoding."""

from nearkin.sources.columns import Reading
from nearkin.sources.files import File


def read(file: File, reading: Reading) -> str:
    return file.text()
