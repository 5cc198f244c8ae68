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
_GLINT = np.ones((5, 5), np.uint8)
"""Bright spots smaller than this are taken out. Rays that meet a larger one are outliers."""
_ROUGH_TOLERANCE, _TOLERANCE = 0.15, 0.08
"""How far an edge may lie from the first fit and from the later ones, in radii."""
_SETTLED = 0.04
"""A fit that moves by less, in radii, is the last."""
_MAX_FITS = 3
"""With more, a faint outline drifts."""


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
            without_glints = cv2.morphologyEx(image, cv2.MORPH_OPEN, _GLINT)
            self._smooth[level] = np.asarray(cv2.GaussianBlur(without_glints, (3, 3), 0))
        return unwrap(self._smooth[level], *ellipse.scaled(0.5**level))


@dataclass(frozen=True, slots=True, eq=False)
class Outline:
    """A fitted ellipse, and what its rays show."""

    ellipse: Ellipse
    levels: Floats
    edges: Floats


def trace(image: Pyramid, guess: Ellipse) -> Outline | None:
    """Return the outline of the dark spot that holds the guess's centre, if it is an ellipse."""
    ellipse, edges, tolerance = guess, first_edges(image.rays(guess)), _ROUGH_TOLERANCE
    for _ in range(_MAX_FITS):
        fitted = fit_ellipse(edge_points(edges, *ellipse), ellipse, tolerance)
        if fitted is None or not _could_be_pupil(fitted, image.grey):
            return None
        is_settled = (
            tolerance == _TOLERANCE
            and math.dist(fitted[:4], ellipse[:4]) < _SETTLED * fitted.radius
        )
        levels = image.rays(fitted)
        ellipse, edges, tolerance = fitted, nearest_edges(levels), _TOLERANCE
        if is_settled:
            break
    return Outline(ellipse, levels, edges)


def _could_be_pupil(ellipse: Ellipse, grey: Image) -> bool:
    height, width = grey.shape
    return (
        0 <= ellipse.x < width
        and 0 <= ellipse.y < height
        and ellipse.semi_minor >= max(_MIN_RADIUS_PX, _MIN_ROUNDNESS * ellipse.semi_major)
        and ellipse.radius < min(width, height) * 0.4
    )
