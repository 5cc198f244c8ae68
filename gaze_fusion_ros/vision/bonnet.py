"""Finds the row from which the bonnet, the dashboard or a black border hides the road.

While the vehicle drives, every edge across the road moves. The bonnet's stays, so it is the highest
edge below the horizon that lasts, and that runs through all of the image's middle.
"""

from __future__ import annotations

import math

import cv2
import numpy as np

from gaze_fusion_ros.support.arrays import Floats, Image

_SIZE = 160, 180
_MIDDLE = slice(_SIZE[0] // 4, 3 * _SIZE[0] // 4)
# Video's black is 16 at most, and compression adds a little.
_BLACK = 20
_LEAST_IMAGES = 5
# An edge lasts where its mean gradient is this share of its root mean square, noise included.
_LASTING, _NOISE = 0.6, 1.5
_SLOPE_ROWS, _SLANT_WEIGHT = 15, 1.5
# Far road hardly moves, so the search starts this share of the height below the horizon.
_CLEARANCE = 0.1


class BonnetFinder:
    """Give it upright images."""

    def __init__(self) -> None:
        self._brightest = np.zeros(_SIZE[1])
        self._sum, self._squares = np.zeros((2, _SIZE[1], _MIDDLE.stop - _MIDDLE.start))
        self._count = 0

    @staticmethod
    def thumbnail(image: Image) -> Image:
        """Return all that `add` needs of an image."""
        step = max(image.shape[0] // (2 * _SIZE[1]), 1)
        small = cv2.resize(image[::step, ::step], _SIZE, interpolation=cv2.INTER_AREA)
        grey = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY) if small.ndim == 3 else small
        return np.asarray(grey[:, _MIDDLE], np.uint8)

    def add(self, thumbnail: Image, *, is_driving: bool) -> None:
        """Take an image. At a standstill, only a black border shows."""
        grey = thumbnail.astype(float)
        self._brightest = np.maximum(self._brightest, np.median(grey, axis=1))
        if is_driving:
            down, across = (2 * each for each in np.gradient(grey))
            # Haze and headlights make smooth slopes that last, and lane marks slanted edges.
            down -= cv2.blur(down, (1, _SLOPE_ROWS))
            self._sum += down
            self._squares += down**2 + (_SLANT_WEIGHT * across) ** 2
            self._count += 1

    def share(self, horizon_share: float) -> float:
        """Return the row as a share of the height, as the horizon's is, or infinity."""
        first = max(round((horizon_share + _CLEARANCE) * _SIZE[1]), 0)
        return min(self._border_row(first), self._edge_row(first)) / _SIZE[1]

    def _border_row(self, first: int) -> float:
        """A road at night is dark too, but it fades, where a border begins in one step."""
        lit = (self._brightest > _BLACK).nonzero()[0]
        if not len(lit) or not first < (row := int(lit[-1]) + 1) < _SIZE[1] - 1:
            return math.inf
        return row if self._brightest[row - 2] > 2 * self._brightest[row + 1 :].max() else math.inf

    def _edge_row(self, first: int) -> float:
        if self._count < _LEAST_IMAGES or first >= _SIZE[1] - 2:
            return math.inf
        lasting = np.abs(self._sum) / np.sqrt(
            self._count * self._squares + (_NOISE * self._count) ** 2
        )
        scores, rows = _best_paths(lasting[first:])
        if not (is_edge := scores > _LASTING).any():
            return math.inf
        return first + float(rows[is_edge].min())


def _best_paths(values: Floats) -> tuple[Floats, Floats]:
    """Return the mean value and the mean row of the best path that ends in each row.

    A path crosses from left to right, and climbs or falls by at most one row in every column.
    """
    own = np.arange(len(values))
    choices = np.clip(own + np.array([[0], [-1], [1]]), 0, len(values) - 1)
    totals, rows = np.zeros((2, len(values)))
    for column in values.T:
        before = choices[(totals[choices] - [[0], [0.1], [0.1]]).argmax(axis=0), own]
        totals, rows = totals[before] + column - 0.1 * (before != own), rows[before] + own
    return totals / values.shape[1], rows / values.shape[1]
