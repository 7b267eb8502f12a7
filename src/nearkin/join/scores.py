"""Scores are whole millionths, so that thresholds and ties do not hang on float noise."""

from __future__ import annotations

from typing import Any

import numpy as np

from nearkin.runtime.jit import subroutine

MILLION = 1_000_000
#: A cosine rounds to a score if it is within this of it.
HALF_STEP = 0.500001 / MILLION


@subroutine
def millionths(cosine: Any) -> Any:
    """Round a cosine. An exact half, such as 1/128, goes up whichever side of it the sum fell."""
    return np.int32(np.floor(cosine * MILLION + HALF_STEP * MILLION))


def least_score(threshold: float) -> int:
    """The lowest score that is a hit. It is rounded like a score, so 1/3 reaches 1/3."""
    return max(int(millionths(threshold)), 1) if threshold > 0 else 1


@subroutine
def float32_error(products: Any) -> Any:
    """Bounds the error in a float32 cosine of so many products, summed in any order.

    Each operand and each operation errs by 2**-24 of a sum that is at most 1 (Cauchy-Schwarz).
    The further allowance covers the few operations that compare it with a floor.
    """
    return (products + 8) * (1.01 * 2.0**-24)
