"""Which images are copies of one another.

A network's cosine cannot tell: two photographs of one subject can score higher than a photograph
and its shrunken copy. So the pixels decide, by way of small thumbnails.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from nearkin import join
from nearkin.join import Pairs
from nearkin.join.scores import MILLION, least_score, millionths
from nearkin.neural.looks import THUMBNAIL_SIDE
from nearkin.runtime.arrays import Floats
from nearkin.weights.matrices import DenseVectors, Vectors, unit_vectors

Thumbnails = NDArray[np.uint8]

#: The least cosine of the network's vectors, and of the thumbnails' outlines.
_LEAST_COSINE, _LEAST_OUTLINE = 0.5, 0.9
#: How far copies' pixels may differ, in levels of 255: on average, by a little and by a share of
#: their contrast; and anywhere, by so many times that.
_NOISE, _SHARE_OF_CONTRAST, _WORST_PIXEL = 1.0, 0.07, 6
_BATCH = 1 << 11


def copies(left: tuple[Vectors, Thumbnails], right: tuple[Vectors, Thumbnails] | None) -> Pairs:
    """As `join.above`, with the network's scores."""
    (a, ours), (b, theirs) = left, right or left
    assert isinstance(a, DenseVectors)
    assert isinstance(b, DenseVectors)
    near = join.above(_outlines(a, ours), right and _outlines(b, theirs), _LEAST_OUTLINE)
    found = []
    for start in range(0, near.size, _BATCH):
        pairs = near.take(slice(start, start + _BATCH))
        scores = millionths(np.einsum("ij,ij->i", a.values[pairs.left], b.values[pairs.right]))
        first, second = ours[pairs.left], theirs[pairs.right]
        # Of an animation only the first frame is known, so only an equal file is its copy.
        still = (first[:, -1] == 0) & (second[:, -1] == 0)
        alike = _same_pixels(_pixels(first), _pixels(second)) & (
            scores >= least_score(_LEAST_COSINE)
        )
        found.append(pairs._replace(millionths=np.minimum(scores, MILLION)).take(alike & still))
    return Pairs.concatenate(found).ordered()


def _pixels(thumbnails: Thumbnails) -> Floats:
    return thumbnails[:, :-1].reshape(-1, THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3).astype(np.float64)


def _outlines(vectors: DenseVectors, thumbnails: Thumbnails) -> Vectors:
    """Coarse shapes without their brightness. One more entry makes plain images alike."""
    coarse = (
        thumbnails[:, :-1]
        .reshape(-1, 8, THUMBNAIL_SIDE // 8, 8, THUMBNAIL_SIDE // 8 * 3)
        .mean(axis=(2, 4))
    )
    shapes = (coarse - coarse.mean(axis=(1, 2), keepdims=True)).reshape(len(coarse), 64)
    return unit_vectors(
        np.column_stack([shapes, np.full(len(shapes), 8 * 4 * _NOISE)]) * ~vectors.blank[:, None]
    )


def _same_pixels(a: Floats, b: Floats) -> NDArray[np.bool_]:
    """Compression keeps brightness better than colour, so colour may be off by twice as much."""
    allowed = _NOISE + _SHARE_OF_CONTRAST * np.minimum(
        *(own.mean(axis=3).std(axis=(1, 2)) for own in (a, b))
    )
    light = np.abs((a - b) @ [0.299, 0.587, 0.114])
    colour = np.sqrt(((a - b) ** 2).mean(axis=(1, 2, 3)))
    return (
        (np.sqrt((light**2).mean(axis=(1, 2))) <= allowed)
        & (light.max(axis=(1, 2)) <= _WORST_PIXEL * allowed)
        & (colour <= 2 * allowed)
    )
