"""Says early, from a sample, that a join will take hours or give billions of pairs."""

from __future__ import annotations

import numpy as np

from nearkin import backends
from nearkin.join import joins
from nearkin.join.scores import least_score
from nearkin.runtime import feedback, threads
from nearkin.runtime.keys import spread_sample
from nearkin.weights.matrices import Vectors
from nearkin.weights.parted import AnyVectors, PartedVectors, aligned

LONG_SECONDS, VERY_MANY = 3600, 1_000_000_000
#: No join of fewer pairs of rows takes that long.
FEWEST_CELLS = 3e10

_SAMPLE = 4096
_WRITTEN_BYTES = 50
_CYCLES_PER_SECOND = 2.5e9


def tell_time(left: AnyVectors, right: AnyVectors | None, threshold: float) -> None:
    cells = left.height * (left.height / 2 if right is None else right.height)
    if cells < FEWEST_CELLS:
        return
    backend, sides = backends.current(), _sampled(left, right, _SAMPLE)
    plan = joins.planned(sides[0], None if right is None else sides[1], least_score(threshold))
    cores = backend.slots if backend.remote else threads.count()
    seconds = cells * plan.cycles_per_cell / _CYCLES_PER_SECOND / cores
    if seconds >= LONG_SECONDS:
        ways = ["a higher --threshold", "--block", "a --max-df such as 0.05"]
        more = "more workers" if backend.remote else "a --scheduler with more cores"
        hours = feedback.counted(round(seconds / 3600), "hour")
        feedback.notice(
            f"Going by a sample, comparing {left.height:,} rows will take about {hours} on "
            f"{feedback.counted(cores, 'core')}. It is shorter with {', '.join(ways)} or {more}."
        )


def tell_size(vectors: AnyVectors, k: int | None, threshold: float) -> None:
    """For a self-join."""
    pairs = vectors.height * ((vectors.height - 1) / 2 if k is None else k)
    if pairs < VERY_MANY:
        return
    [sample] = _sampled(vectors, None, _SAMPLE // 4)
    hits = joins.above(sample, None, threshold)
    counts = np.bincount(np.append(hits.left, hits.right), minlength=sample.height)
    partners = counts * (vectors.height - 1) / (sample.height - 1)
    pairs = vectors.height * (partners / 2 if k is None else partners.clip(max=k)).mean()
    if pairs >= VERY_MANY:
        feedback.notice(
            f"Going by a sample, there will be about {pairs / 1e9:,.1f} billion pairs, some "
            f"{pairs * _WRITTEN_BYTES / 1e9:,.0f} GB as text. There are fewer with a higher "
            "--threshold or a small -k, and dedup lists each copy only once."
        )


def _sampled(left: AnyVectors, right: AnyVectors | None, size: int) -> list[Vectors]:
    """Rows from all over each side, here and with the same columns."""
    sides = [own.take(spread_sample(own.height, size)) for own in (left, right) if own is not None]
    parts = [own.backend.result(own.gathered()) for own in sides if isinstance(own, PartedVectors)]
    return aligned(parts) if parts else sides  # type: ignore[return-value]
