"""Images to vectors. Each also gets a thumbnail, by which true copies are told from look-alikes."""

from __future__ import annotations

import collections
import itertools
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError, OptionError
from nearkin.neural import models
from nearkin.neural.models import Model
from nearkin.runtime import threads
from nearkin.runtime.arrays import Floats32
from nearkin.sources.images import ImageText, decoded

#: What is kept of an image's pixels.
THUMBNAIL = np.dtype(
    [
        ("light", "u1", (64, 64)),
        ("colour", "u1", (16, 16, 3)),
        ("side", "<u2"),  # the image's shorter one, in pixels
        ("animated", "?"),
    ]
)

_BATCH = 8
_USUAL_SIDE = 224
#: DINOv2 takes any size, and at this one it is nearly as good and much faster.
_SIDES = {"dinov2": 168}


class _Prepared(NamedTuple):
    place: int
    pixels: NDArray[np.uint8]
    thumbnail: bytes


def encode(model: Model, images: Sequence[ImageText]) -> Iterator[tuple[int, bytes | InputError]]:
    """Each image's place, and its vector followed by its thumbnail, or why it has none.

    The whole image is used, squeezed into a square: cropping would hide what sets some apart.
    """
    from concurrent.futures import ThreadPoolExecutor

    network, settings = models.network(model), model.settings("preprocessor_config.json")
    if network.main_input_name != "pixel_values":
        raise OptionError(f"{model.name} is no model of images.")
    side = _SIDES.get(network.config.model_type) or getattr(
        network.config, "image_size", _USUAL_SIDE
    )
    pool = ThreadPoolExecutor(threads.count(), "nearkin")
    try:
        with warnings.catch_warnings(action="ignore"):  # Pillow's, about odd metadata and sizes
            waiting = (
                (place, pool.submit(_prepare, place, own, side)) for place, own in enumerate(images)
            )
            ahead = collections.deque(itertools.islice(waiting, 2 * _BATCH))
            while ahead:
                batch = []
                for place, future in [ahead.popleft() for _ in range(min(_BATCH, len(ahead)))]:
                    try:
                        batch.append(future.result())
                    except InputError as error:
                        yield place, error
                ahead.extend(itertools.islice(waiting, _BATCH))
                vectors = _pooled(network, [own.pixels for own in batch], settings) if batch else ()
                for own, vector in zip(batch, vectors, strict=True):
                    yield own.place, vector.astype("<f4").tobytes() + own.thumbnail
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _prepare(place: int, text: ImageText, side: int) -> _Prepared:
    from PIL import Image

    image, shorter, animated = decoded(text, 2 * side)
    square = image.resize((side, side), Image.Resampling.BICUBIC, reducing_gap=3)
    light, colour = (
        np.asarray(own.resize(THUMBNAIL[name].shape[:2], Image.Resampling.BILINEAR))
        for name, own in (("light", square.convert("L")), ("colour", square))
    )
    thumbnail = np.array((light, colour, min(shorter, 0xFFFF), animated), THUMBNAIL)
    return _Prepared(place, np.asarray(square), thumbnail.tobytes())


def _pooled(network: Any, images: list[NDArray[np.uint8]], settings: Any) -> Floats32:
    import torch

    mean, spread = (np.float32(settings.get(name, 0.5)) for name in ("image_mean", "image_std"))
    pixels = (np.stack(images) / np.float32(255) - mean) / spread
    with models.running():
        output = network(
            pixel_values=torch.from_numpy(pixels).permute(0, 3, 1, 2).to(network.device)
        )
        states = output.last_hidden_state
        # A transformer's first token, or the mean of a convolutional network's last map.
        classed = states.ndim == 3 and hasattr(network.embeddings, "cls_token")
        pooled = states[:, 0] if classed else states.mean(dim=(2, 3) if states.ndim == 4 else 1)
        return pooled.cpu().numpy()
