"""From a rough guess to a sub-pixel ellipse."""

import math
from dataclasses import dataclass

from gaze_fusion_ros.eye.pupil.ellipse import Ellipse, fit_ellipse
from gaze_fusion_ros.eye.pupil.rays import (
    Patch,
    edge_points,
    first_edges,
    nearest_edges,
    share_on_rim,
)
from gaze_fusion_ros.support.arrays import Floats, Image

_MIN_RADIUS_PX = 2.0
_MAX_RADIUS = 0.4
"""As a share of the image's shorter side. A larger pupil would leave no iris in view."""
_MIN_ROUNDNESS = 0.3
"""Width over length, as seen from 72° off the pupil's axis."""
_GOOD_GUESS, _NEAR_RIM = 0.8, 1.5
"""With this share of its edges within so many samples, a guess needs no rough fit first."""
_ROUGH_TOLERANCE, _TOLERANCE = 0.15, 0.08
"""How far an edge may lie from the first fit and from the later ones, in radii."""
_SETTLED = 0.04
"""A fit that moves by less, in radii, is the last."""
_MAX_FITS = 3
"""With more, a faint outline drifts."""


@dataclass(frozen=True, slots=True, eq=False)
class Outline:
    """A fitted ellipse, and what its rays show."""

    ellipse: Ellipse
    levels: Floats
    edges: Floats


def trace(grey: Image, guess: Ellipse) -> Outline | None:
    """Return the outline of the dark spot that holds the guess's centre, if it is an ellipse."""
    patch = Patch(grey, guess)
    ellipse, levels = guess, patch.rays(guess)
    edges, tolerance = nearest_edges(levels), _TOLERANCE
    if share_on_rim(edges, _NEAR_RIM) < _GOOD_GUESS:
        edges, tolerance = first_edges(levels), _ROUGH_TOLERANCE
    for _ in range(_MAX_FITS):
        fitted = fit_ellipse(edge_points(edges, *ellipse), ellipse, tolerance)
        if fitted is None or not _could_be_pupil(fitted, grey):
            return None
        shift = math.dist(fitted[:4], ellipse[:4]) / fitted.radius
        is_settled = tolerance == _TOLERANCE and shift < _SETTLED
        if not patch.suits(fitted):
            patch = Patch(grey, fitted)
        levels = patch.rays(fitted)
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
        and ellipse.radius < _MAX_RADIUS * min(width, height)
    )
