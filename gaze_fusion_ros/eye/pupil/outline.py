"""From a rough guess to a sub-pixel ellipse."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from gaze_fusion_ros.arrays import Floats, Image
from gaze_fusion_ros.eye.pupil.ellipse import Ellipse, fit_ellipse
from gaze_fusion_ros.eye.pupil.rays import edge_points, first_edges, nearest_edges, unwrap

_MAX_RADIUS_PX = 16
"""A larger pupil is measured in a smaller copy, so that the rays skip no pixels."""
_MIN_RADIUS_PX = 2.0
_MIN_ROUNDNESS = 0.3
"""Width over length, as seen from 72° off the pupil's axis."""
_PASSES = ((first_edges, 0.15), (nearest_edges, 0.10), (nearest_edges, 0.08))


class Pyramid:
    """An image at halved sizes, each made when it is first needed."""

    def __init__(self, grey: Image) -> None:
        self.grey = grey
        self._smooth: dict[int, Image] = {}

    def rays(self, ellipse: Ellipse) -> Floats:
        """Return the grey levels on the rays of an ellipse."""
        level = max(0, math.ceil(math.log2(ellipse.radius / _MAX_RADIUS_PX)))
        if level not in self._smooth:
            image = self.grey
            for _ in range(level):
                image = np.asarray(cv2.pyrDown(image))
            self._smooth[level] = np.asarray(cv2.GaussianBlur(image, (3, 3), 0))
        return unwrap(self._smooth[level], *ellipse.scaled(0.5**level))


@dataclass(frozen=True, slots=True, eq=False)
class Outline:
    """A fitted ellipse, and what its rays show."""

    ellipse: Ellipse
    levels: Floats
    edges: Floats


def trace(image: Pyramid, guess: Ellipse) -> Outline | None:
    """Return the outline of the dark spot that holds the guess's centre, if it is an ellipse."""
    ellipse = guess
    for find_edges, tolerance in _PASSES:
        points = edge_points(find_edges(image.rays(ellipse)), *ellipse)
        fitted = fit_ellipse(points, ellipse, tolerance)
        if fitted is None or not _could_be_pupil(fitted, image.grey):
            return None
        ellipse = fitted
    levels = image.rays(ellipse)
    return Outline(ellipse, levels, nearest_edges(levels))


def _could_be_pupil(ellipse: Ellipse, grey: Image) -> bool:
    height, width = grey.shape
    return (
        0 <= ellipse.x < width
        and 0 <= ellipse.y < height
        and ellipse.semi_minor >= max(_MIN_RADIUS_PX, _MIN_ROUNDNESS * ellipse.semi_major)
        and ellipse.radius < min(width, height) * 0.4
    )
