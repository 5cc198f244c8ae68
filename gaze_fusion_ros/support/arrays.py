"""Names for the kinds of array that cross module borders."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray["np.floating[Any]"]
Ints: TypeAlias = NDArray["np.integer[Any]"]
Bools: TypeAlias = NDArray[np.bool_]
Image: TypeAlias = NDArray[np.uint8]
"""Rows x columns x 3, in OpenCV's order: blue, green, red."""
