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
from nearkin.neural.looks import THUMBNAIL
from nearkin.runtime.arrays import Rows
from nearkin.weights.matrices import DenseVectors, Vectors, unit_vectors

Thumbnails = NDArray[np.uint8]

#: The least cosine of the network's vectors, and of the thumbnails' outlines.
_LEAST_COSINE, _LEAST_OUTLINE = 0.5, 0.9
#: How far copies' thumbnails may differ at any pixel, in levels of 255: by a little, and by more
#: the fewer of an image's own pixels that one averages. Their coarse colours may differ by `_TINT`.
_NOISE, _GRAIN, _TINT = 4.0, 3500.0, 4.0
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
        alike = _same_pixels(ours[pairs.left], theirs[pairs.right])
        alike &= scores >= least_score(_LEAST_COSINE)
        found.append(pairs._replace(millionths=np.minimum(scores, MILLION)).take(alike))
    return Pairs.concatenate(found).ordered()


def largest_first(thumbnails: Thumbnails) -> Rows:
    return np.argsort(-_fields(thumbnails)["side"].astype(np.int64), kind="stable")


def _fields(thumbnails: Thumbnails) -> NDArray[np.void]:
    return np.ascontiguousarray(thumbnails).view(THUMBNAIL).ravel()


def _outlines(vectors: DenseVectors, thumbnails: Thumbnails) -> Vectors:
    """Coarse shapes without their brightness. One more entry makes plain images alike."""
    coarse = _fields(thumbnails)["light"].reshape(-1, 8, 8, 8, 8).mean(axis=(2, 4)).reshape(-1, 64)
    shapes = coarse - coarse.mean(axis=1, keepdims=True)
    entries = np.column_stack([shapes, np.full(len(shapes), 8 * _NOISE)])
    return unit_vectors(entries * ~vectors.blank[:, None])


def _same_pixels(ours: Thumbnails, theirs: Thumbnails) -> NDArray[np.bool_]:
    """Of an animation only the first frame is known, so only an equal file is its copy."""
    a, b = _fields(ours), _fields(theirs)
    light = np.abs(a["light"].astype(np.int16) - b["light"]).max(axis=(1, 2))
    tint = np.abs(a["colour"].astype(np.int16) - b["colour"]).mean(axis=(1, 2)).max(axis=1)
    contrast = np.minimum(*(np.ptp(own["light"], axis=(1, 2)) for own in (a, b))) / 255
    allowed = _NOISE + contrast * _GRAIN / np.minimum(a["side"], b["side"]).clip(64)
    return (light <= allowed) & (tint <= _TINT) & ~(a["animated"] | b["animated"])
