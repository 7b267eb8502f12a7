"""The two joins, `nearest` and `above`, and their kernels. Nothing here knows about text."""

from nearkin.join.joins import TooManyPairs, first_copies
from nearkin.join.pairs import Pairs
from nearkin.join.routing import above, contenders, nearest, nearest_among
from nearkin.join.screening import SURE_THRESHOLD
from nearkin.join.strips import strips

__all__ = [
    "SURE_THRESHOLD",
    "Pairs",
    "TooManyPairs",
    "above",
    "contenders",
    "first_copies",
    "nearest",
    "nearest_among",
    "strips",
]
