"""Two views of an image, since no one scale serves both near and far road users.

The coarse view shows the whole image, small enough for the network to know a near rider as one
thing. The band magnifies the rows round the horizon, where all far road users are.
"""

from __future__ import annotations

import cv2
import numpy as np

from gaze_fusion_ros.detection.lookup import AnyModel
from gaze_fusion_ros.detection.plan import Size, corners, input_size_for
from gaze_fusion_ros.support.arrays import Floats, Image

_TYPICAL_IMAGE = Size(1280, 720)
_COARSE_SHARE = 0.9
"""Of the width at which the model would see that image in a single view."""
_ZOOM, _BAND_HEIGHT = 2.23, 0.47
"""Against the coarse view's longer side. YOLOv4-tiny gets 544x320 and 1216x256."""
_MOST_ROWS = 0.5
"""Of the image's. A panoramic image has been cut to the road already."""
_LEAST_ZOOM, _LEAST_ROWS = 1.25, 64
_SHARE_ABOVE_HORIZON = 0.42
_MARGIN_PX = 4
"""A box that comes closer to the band's edge may be of something cut off."""
_TALLEST = 0.6
"""In heights of the band. The coarse view sees anything taller well enough, and sees all of it."""


def view_sizes(model: AnyModel, image_size: Size, side_px: int = 0) -> tuple[Size, Size] | None:
    """Return the sizes of the coarse view and the band, or None where a band would add nothing.

    `side_px`, unless 0, is the coarse view's longer side. A small one shrinks the band with it.
    """

    def whole_steps(length_px: float) -> int:
        return round(length_px / model.step_px) * model.step_px

    usual_px = whole_steps(_COARSE_SHARE * input_size_for(model, _TYPICAL_IMAGE).width)
    coarse = input_size_for(model, image_size, side_px or usual_px)
    base_px = min(max(coarse), usual_px)
    zoom = _ZOOM * base_px / max(image_size)
    band = Size(
        whole_steps(zoom * image_size.width),
        whole_steps(min(_BAND_HEIGHT * base_px, _MOST_ROWS * zoom * image_size.height)),
    )
    is_useful = band.height >= _LEAST_ROWS and band.width >= _LEAST_ZOOM * coarse.width
    return (coarse, band) if is_useful else None


def band_height(image_size: Size, size: Size) -> float:
    """Return the share of an image's rows that a band of this size shows."""
    return min(size.height / size.width * image_size.width / image_size.height, 1)


def scaled(image: Image, size: Size) -> Image:
    """Return the image at this size."""
    return image if image.shape[1::-1] == size else np.asarray(cv2.resize(image, size), np.uint8)


class Band:
    """The rows round the horizon, which is given in 0 to 1, at the image's full width."""

    def __init__(self, image: Image, horizon: float, size: Size) -> None:
        self._rows, columns = image.shape[:2]
        height = max(band_height(Size(columns, self._rows), size) * self._rows, 1)
        top = min(max(horizon * self._rows - _SHARE_ABOVE_HORIZON * height, 0), self._rows - height)
        self._top = round(top)
        self._bottom = min(self._top + round(height), self._rows)
        self.picture = scaled(image[self._top : self._bottom], size)
        """The network's input."""

    def restore(self, candidates: Floats) -> Floats:
        """Return the candidates that are small and whole, in 0 to 1 of the whole image."""
        _, tops, _, bottoms = corners(candidates).T
        margin = _MARGIN_PX / len(self.picture)
        is_whole = (tops > margin) | (self._top == 0)
        is_whole &= (bottoms < 1 - margin) | (self._bottom == self._rows)
        kept: Floats = candidates[is_whole & (candidates[:, 3] < _TALLEST)]
        kept[:, [1, 3]] *= (self._bottom - self._top) / self._rows
        kept[:, 1] += self._top / self._rows
        return kept
