"""Divides a map of attention among the road users."""

from __future__ import annotations

import numpy as np

from gaze_fusion_ros.arrays import Floats

# The map is no sharper than the gaze that it was learnt from, so most of a far pedestrian's
# attention lies beside the box.
_MARGIN_CELLS = 2.0


def shares_of(attention: Floats, boxes: Floats) -> Floats:
    """Return the sum of the map on and near each box, given in 0 to 1. Overlaps are divided."""
    rows, columns = attention.shape
    down, across = _covered(boxes[:, 1::2], rows), _covered(boxes[:, ::2], columns)
    for_each = attention / np.maximum(down.T @ across, 1)
    return np.asarray(((down @ for_each) * across).sum(axis=1).clip(0, 1))


def _covered(spans: Floats, count: int) -> Floats:
    """Return how much of each cell along one axis lies within each widened span."""
    first, last = spans[:, :1] * count - _MARGIN_CELLS, spans[:, 1:] * count + _MARGIN_CELLS
    cells = np.arange(count)
    return np.asarray((np.minimum(last, cells + 1) - np.maximum(first, cells)).clip(0, 1))
