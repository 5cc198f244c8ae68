"""Finds the row from which the bonnet, the dashboard or a black border hides the road.

While the vehicle drives, every edge across the road moves. The bonnet's stays, so it is the highest
edge below the horizon that lasts, and that runs through all of the image's middle.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np

from gaze_fusion_ros.support.arrays import Floats, Image

_SIZE = 160, 180
_MIDDLE = slice(_SIZE[0] // 4, 3 * _SIZE[0] // 4)
# Video's black is 16 at most, and compression adds a little.
_BLACK = 20
_LEAST_IMAGES = 5
# An edge lasts where its mean gradient is this share of its root mean square, noise included.
_LASTING, _NOISE = 0.55, 2.5
_SLOPE_ROWS, _SLANT_WEIGHT, _STEP_COST = 15, 1.5, 0.1
# Far road hardly moves, so the search starts this share of the height below the horizon.
_CLEARANCE = 0.1


def bonnet_share(pictures: Sequence[Image], driving: Sequence[Image], horizon: float) -> float:
    """Return the row as a share of the height, as the horizon is, or infinity if there is none.

    The pictures are grey. The bonnet shows only in those that were taken while driving.
    """
    first = max(round((horizon + _CLEARANCE) * _SIZE[1]), 0)
    border = _border_row(_middles(pictures), first) if pictures else math.inf
    has_edges = len(driving) >= _LEAST_IMAGES and first < _SIZE[1] - 2
    return min(border, _edge_row(_middles(driving), first) if has_edges else math.inf) / _SIZE[1]


def _middles(pictures: Sequence[Image]) -> Floats:
    small = [cv2.resize(each, _SIZE, interpolation=cv2.INTER_AREA) for each in pictures]
    return np.array(small, float)[:, :, _MIDDLE]


def _border_row(greys: Floats, first: int) -> float:
    """A road at night is dark too, but it fades, where a border begins in one step."""
    brightest = np.median(greys, axis=2).max(axis=0)
    lit = (brightest > _BLACK).nonzero()[0]
    if not len(lit) or not first < (row := int(lit[-1]) + 1) < _SIZE[1] - 1:
        return math.inf
    return row if brightest[row - 2] > 2 * brightest[row + 1 :].max() else math.inf


def _edge_row(greys: Floats, first: int) -> float:
    down, across = 2 * np.array(np.gradient(greys, axis=(1, 2)))
    # Haze and headlights make smooth slopes that last, and lane marks slanted edges.
    slopes = np.abs([cv2.blur(each, (1, _SLOPE_ROWS)) for each in down])
    down -= np.clip(down, -slopes, slopes)
    squares = (down**2 + (_SLANT_WEIGHT * across) ** 2).mean(axis=0)
    scores, rows = _best_paths((np.abs(down.mean(axis=0)) / np.sqrt(squares + _NOISE**2))[first:])
    return first + float(rows[scores > _LASTING].min(initial=math.inf))


def _best_paths(values: Floats) -> tuple[Floats, Floats]:
    """Return the mean value and the mean row of the best path that ends in each row.

    A path crosses from left to right, and climbs or falls by at most one row in every column.
    """
    own = np.arange(len(values))
    choices = np.clip(own + np.array([[0], [-1], [1]]), 0, len(values) - 1)
    costs = np.array([[0], [_STEP_COST], [_STEP_COST]])
    totals, weights, rows = np.zeros((3, len(values)))
    for column in values.T:
        before = choices[(totals[choices] - costs).argmax(axis=0), own]
        totals = totals[before] + column - _STEP_COST * (before != own)
        # A path strays from its edge to end in another row, and that part must not count.
        weights, rows = weights[before] + column**4, rows[before] + column**4 * own
    return totals / values.shape[1], rows / np.maximum(weights, 1e-9)
