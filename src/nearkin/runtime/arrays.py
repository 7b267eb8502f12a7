"""Names for the kinds of array that several packages pass around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
#: Where each row's entries start, or stop, in a longer array.
Offsets = NDArray[np.int64]
#: Positions of rows.
Rows = NDArray[np.int64]


def spans(starts: Offsets, sizes: Offsets) -> Offsets:
    """The positions in several stretches of an array, end to end."""
    ends = np.cumsum(sizes)
    return np.repeat(starts + sizes - ends, sizes) + np.arange(ends[-1] if len(ends) else 0)
