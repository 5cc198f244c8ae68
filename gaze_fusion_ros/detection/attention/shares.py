"""How much of a map of attention falls to each road user."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.results import FrameResult, PredictedAttention
from gaze_fusion_ros.support.arrays import Floats

# The map is no sharper than the gaze that it was learnt from, so most of a far pedestrian's
# attention lies beside the box.
_MARGIN_CELLS = 2.0


def with_attention(
    result: FrameResult, attention: PredictedAttention, intrinsics: Intrinsics
) -> FrameResult:
    """Return a finished result with the map, and with each road user's share of it."""
    boxes = np.reshape([user.box for user in result.objects if user.box is not None], (-1, 4))
    size = [intrinsics.width, intrinsics.height] * 2
    shares = iter(shares_of(attention.map, boxes / size).tolist())
    objects = tuple(
        user if user.box is None else replace(user, predicted_attention=next(shares))
        for user in result.objects
    )
    return replace(result, objects=objects, predicted_attention=attention)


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
