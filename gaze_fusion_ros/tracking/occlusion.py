"""Finds the edges of a box that may be a nearer road user's, and not its own."""

from __future__ import annotations

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.compiled import compiled
from gaze_fusion_ros.tracking.state import BOTTOM, LEFT, RIGHT

# The nearer box spans this share of the edge, and ends between these shares of the box's side
# inside it. A detector that draws only what it sees stops about there.
_SPANNED, _LEAST_OVERLAP, _MOST_OVERLAP = 0.7, -0.05, 0.2


@compiled
def is_hidden(own: Floats, edge: int, boxes: Floats) -> bool:
    """Return whether an edge abuts a box that stands nearer, which is lower in the image."""
    if edge not in (LEFT, RIGHT, BOTTOM):
        return False
    opposite, start, end = (edge + 2) % 4, (edge + 1) % 2, (edge + 1) % 2 + 2
    side = own[opposite] - own[edge]
    for other in boxes:
        overlap = (other[opposite] - own[edge]) / side
        reaches_out = (other[edge] - own[edge]) / side < 0
        if other[BOTTOM] > own[BOTTOM] and reaches_out and _LEAST_OVERLAP < overlap < _MOST_OVERLAP:
            spanned = min(own[end], other[end]) - max(own[start], other[start])
            if spanned > _SPANNED * (own[end] - own[start]):
                return True
    return False
