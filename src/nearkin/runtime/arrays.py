"""Names for the kinds of array that several packages pass around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
#: Where each row's entries start, or stop, in a longer array.
Offsets = NDArray[np.int64]
#: Positions of rows.
Rows = NDArray[np.int64]
