"""The part of an image round one ellipse, made ready for rays. The rest is never filtered."""

import math

import cv2
import numpy as np

from gaze_fusion_ros.arrays import Floats, Image
from gaze_fusion_ros.eye.pupil.ellipse import Ellipse
from gaze_fusion_ros.eye.pupil.rays import RAY_LENGTH, unwrap

_MAX_RADIUS_PX = 16
"""A larger pupil is measured at a halved size, so that the rays skip no pixels."""
_MARGIN_PX = 8
"""Room for the ellipse to move before another patch is needed."""
_GLINT = np.ones((5, 5), np.uint8)
"""Bright spots smaller than this are taken out. Rays that meet a larger one are outliers."""


class Patch:
    """Smoothed, without small glints, and at a size that suits the ellipse."""

    def __init__(self, grey: Image, ellipse: Ellipse) -> None:
        self._x, self._y = x, y = int(ellipse.x), int(ellipse.y)
        self._step = step = _step_for(ellipse)
        self._reach = reach = int(RAY_LENGTH * ellipse.semi_major) + _MARGIN_PX * step
        # Halving keeps the image's own grid, or a resting pupil would jitter with the patch.
        self._left, self._top = max(x - reach, 0) // step * step, max(y - reach, 0) // step * step
        image = grey[self._top : y + reach + 1, self._left : x + reach + 1]
        for _ in range(step.bit_length() - 1):
            image = np.asarray(cv2.pyrDown(image), np.uint8)
        without_glints = cv2.morphologyEx(image, cv2.MORPH_OPEN, _GLINT)
        self._image = np.asarray(cv2.GaussianBlur(without_glints, (3, 3), 0), np.uint8)

    def suits(self, ellipse: Ellipse) -> bool:
        """Say whether it holds the rays of another ellipse, at the right size."""
        shift = max(abs(ellipse.x - self._x), abs(ellipse.y - self._y))
        fits = shift + RAY_LENGTH * ellipse.semi_major <= self._reach
        return fits and _step_for(ellipse) == self._step

    def rays(self, ellipse: Ellipse) -> Floats:
        """Return the grey levels on the rays of an ellipse, given in pixels of the whole image."""
        x, y, major, minor, angle = ellipse
        step = self._step
        x, y = (x - self._left) / step, (y - self._top) / step
        return unwrap(self._image, x, y, major / step, minor / step, angle)


def _step_for(ellipse: Ellipse) -> int:
    return 1 << max(0, math.ceil(math.log2(ellipse.radius / _MAX_RADIUS_PX)))
