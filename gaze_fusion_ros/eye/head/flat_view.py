"""Any camera's image as a small grey pinhole picture, so that two cameras can be compared."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from gaze_fusion_ros.arrays import Floats, Image
from gaze_fusion_ros.geometry.camera import Lens, shrink_within
from gaze_fusion_ros.geometry.rotations import unit

FOCAL_PX = 230.0
"""A quarter of a degree a pixel. Corners are placed to a fraction of that."""
# Further out, a pinhole picture is too stretched to be matched.
_WIDEST = np.tan(np.radians([50.0, 33.0]))
# An image is halved until interpolation skips fewer of its pixels than this.
_MOST_SKIPPING = 1.6


class FlatView:
    """The pinhole camera that stands in for one lens. It has the same optical axes."""

    def __init__(self, lens: Lens) -> None:
        self._lens = lens
        (fx, _, cx), (_, _, cy), _ = lens.matrix
        rim = lens.rays(np.array([[0, cy], [cx, 0], [lens.width - 1, cy], [cx, lens.height - 1]]))
        low = np.maximum(rim[[0, 1], [0, 1]], -_WIDEST) * FOCAL_PX
        high = np.minimum(rim[[2, 3], [0, 1]], _WIDEST) * FOCAL_PX
        self.size = max(int(high[0] - low[0]), 1), max(int(high[1] - low[1]), 1)
        self.matrix = np.array([[FOCAL_PX, 0, -low[0]], [0, FOCAL_PX, -low[1]], [0, 0, 1]])
        self._source_width = max(lens.width * FOCAL_PX / fx, 2)  # Halving ends at one pixel.
        self._maps = lru_cache(maxsize=4)(self._build_maps)

    @staticmethod
    @lru_cache(maxsize=4)
    def of(lens: Lens) -> FlatView:
        """Return this lens's view, without building it again for every image."""
        return FlatView(lens)

    @property
    def allowed_shrink(self) -> int:
        """By how much an image may be shrunk as it is decoded."""
        return shrink_within(self._lens.width / self._source_width)

    def render(self, grey: Image, step: int) -> Image:
        """Return every `step`-th row and column of the picture of a grey image of any size."""
        shape, source, halvings = grey.shape, grey, 0
        while source.shape[1] * step >= _MOST_SKIPPING * self._source_width:
            source, halvings = np.asarray(cv2.pyrDown(source), np.uint8), halvings + 1
        whole, fractions = self._maps(shape, halvings, step)
        flat = cv2.remap(source, whole, fractions, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        return np.asarray(flat, np.uint8)

    def rays(self, points: Floats) -> Floats:
        """Return the unit direction of each row of pixels."""
        rays = np.full((len(points), 3), FOCAL_PX)
        rays[:, :2] = points - self.matrix[:2, 2]
        return unit(rays)

    def points(self, rays: Floats) -> Floats:
        """Return the pixel of each direction. One that points backwards lies far outside."""
        points: Floats = FOCAL_PX * rays[:, :2] / np.maximum(rays[:, 2:], 1e-3) + self.matrix[:2, 2]
        return points

    def _build_maps(self, shape: tuple[int, int], halvings: int, step: int) -> tuple[Any, Any]:
        rows, columns = np.mgrid[: self.size[1] : step, : self.size[0] : step]
        pixels = self._lens.pixels(self.rays(np.column_stack([columns.ravel(), rows.ravel()])))
        shrunk = (pixels + 0.5) * shape[::-1] / (self._lens.width, self._lens.height) - 0.5
        x, y = (
            np.nan_to_num(shrunk.T / 2**halvings, nan=-1).astype(np.float32).reshape(2, *rows.shape)
        )
        return cv2.convertMaps(x, y, cv2.CV_16SC2)
