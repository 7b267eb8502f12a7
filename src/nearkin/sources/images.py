"""Images as documents, and their pixels as people see them."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import io
from typing import Any

import numpy as np

from nearkin.errors import InputError
from nearkin.sources.files import File, blamed

MOST_PIXELS = 170_000_000
#: What a file may turn out to be, whatever its ending. Pillow's other readers stay unused.
_FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "AVIF", "HEIF"]
#: A drawing lighter than this would vanish on white.
_LIGHT = 225
_PREVIEW_SIDE = 400


class ImageText(str):
    """Stands for an image where a document has its text. It spells a digest of the content."""

    name: str
    source: Any  #: a `File`, or a Pillow image

    @classmethod
    def of(cls, source: Any) -> ImageText:
        is_file = isinstance(source, File)
        content = source.read() if is_file else source.convert("RGBA").tobytes()
        digest = hashlib.sha256(content)
        digest.update(b"" if is_file else repr(source.size).encode())
        text = cls(f"image {digest.hexdigest()}")
        text.name, text.source = source.name if is_file else "an image of the source", source
        return text


def as_document(given: Any) -> Any:
    """A Pillow image as a document, and anything else as it is."""
    return ImageText.of(given) if type(given).__module__.startswith("PIL.") else given


def decoded(text: ImageText, least: int) -> tuple[Any, int, bool]:
    """An upright, opaque RGB image, which may have been shrunk to no less than `least` a side;
    its shorter side before that; and whether there are more frames than that one."""
    from PIL import Image, ImageOps

    with blamed(text.name):
        try:
            image = _opened(text.source) if isinstance(text.source, File) else text.source.copy()
        except Image.DecompressionBombError:
            image = None
        except Image.UnidentifiedImageError:
            raise ValueError("it is no image of a known kind") from None
        if image is None or image.width * image.height > MOST_PIXELS:
            raise InputError(f"{text.name} has over {MOST_PIXELS:,} pixels, the limit. Shrink it.")
        # A phone's JPEG may carry previews and depth maps, which are no further pictures.
        animated = getattr(image, "is_animated", False) and image.format != "MPO"
        shorter = min(image.size)
        image.draft(None, (least, least))
        return _opaque(ImageOps.exif_transpose(image)), shorter, animated


def preview(text: ImageText) -> bytes:
    """A JPEG that is fit to show in a list."""
    image, jpeg = decoded(text, _PREVIEW_SIDE)[0], io.BytesIO()
    image.thumbnail((_PREVIEW_SIDE, _PREVIEW_SIDE))
    image.info.clear()  # a comment would be written out again
    image.save(jpeg, "JPEG", quality=80)
    return jpeg.getvalue()


def data_address(text: str | None) -> str | None:
    """A preview that needs no file beside it, if this is an image that can be read."""
    with contextlib.suppress(InputError):
        if isinstance(text, ImageText):
            return f"data:image/jpeg;base64,{base64.b64encode(preview(text)).decode()}"
    return None


def _opened(file: File) -> Any:
    import pi_heif
    from PIL import Image

    pi_heif.register_heif_opener()
    Image.init()
    return Image.open(
        io.BytesIO(file.read()), formats=[own for own in _FORMATS if own in Image.OPEN]
    )


def _opaque(image: Any) -> Any:
    from PIL import Image

    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255
        values = np.nan_to_num(np.asarray(image, np.float32))
        top = (
            65535
            if image.mode.startswith("I;16")
            else next((own for own in (1, 255, 65535) if values.max() <= own), values.max())
        )
        image = Image.fromarray(np.rint(values.clip(0) * (255 / top)).astype(np.uint8))
    if not image.has_transparency_data:
        return image.convert("RGB")
    image = image.convert("RGBA")
    grey, alpha = (
        np.asarray(own, np.float32) for own in image.resize((64, 64)).convert("LA").split()
    )
    ground = "black" if (grey * alpha).sum() > _LIGHT * alpha.sum() else "white"
    return Image.alpha_composite(Image.new("RGBA", image.size, ground), image).convert("RGB")
