"""The two joins, `nearest` and `above`, and their kernels. Nothing here knows about text."""

from nearkin.join.joins import TooManyPairs, above, first_copies, nearest, nearest_among
from nearkin.join.pairs import Pairs

__all__ = ["Pairs", "TooManyPairs", "above", "first_copies", "nearest", "nearest_among"]
