"""An image. Its pixels are read when it is encoded."""

from nearkin.sources.columns import Reading
from nearkin.sources.files import File
from nearkin.sources.images import ImageText


def read(file: File, reading: Reading) -> str:
    return ImageText.of(file)
