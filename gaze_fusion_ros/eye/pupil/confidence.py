"""How much of a pupil the lids leave in view, and how likely an outline is the pupil's."""

import math
import operator
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.eye.pupil.outline import (
    RAYS,
    RIM,
    Outline,
    edge_points,
    inner_and_outer_levels,
    quantile,
    share_on_rim,
)
from gaze_fusion_ros.support.arrays import Floats, Image, Ints
from gaze_fusion_ros.support.compiled import compiled

_MIN_VISIBLE = 0.5
"""With less of the diameter in view, the centre is behind the lid and the fit only guesses it."""
_RIM_IN_VIEW = 0.6
"""In samples. A lid's edge is straighter than the ellipse, and soon strays further from it."""
_NEAR, _FAR = RIM + 3, RIM + 5
"""A lid is bright at both these samples, a glint only at the first, sclera only at the second."""
_SKIN_OVER_IRIS = 1.25
"""In infrared a lid is brighter than the iris, usually by more than this factor."""

_ON_RIM, _EXACTLY_ON_RIM = 1.0, 0.4
"""In samples."""
_USUAL_RADIUS = 0.07
"""As a share of the image's side."""
_EYE_RADII = 4
"""How far round a pupil the eye reaches, at the least."""
_BLACK = 10
"""Grey levels added to a divisor, since a ratio of levels near black is noise."""


class OutlineFeatures(NamedTuple):
    """What tells a pupil from an iris, mascara, a shadow or the slit of a closing eye."""

    support: float
    """The share of rays with an edge on the ellipse."""
    exact_support: float
    darker_inside: float
    """An iris has a darker spot inside it."""
    enclosed: float
    """How far the darkest thing round it is above it. A lash line runs on."""
    darker_nearby: float
    """Nothing in an eye is darker than its pupil, though the background may be."""
    roundness: float
    small: float
    large: float


_WEIGHTS = OutlineFeatures(
    support=4.36,
    exact_support=5.45,
    darker_inside=-7.82,
    enclosed=3.61,
    darker_nearby=-6.1,
    roundness=2.88,
    small=-2.62,
    large=-3.0,
)
_BIAS = -6.57
"""Both are printed by `python -m benchmarks.pupil fit`."""


def confidence(outline: Outline, grey: Image) -> float:
    """Return the probability that this is a pupil, with its centre in the right place."""
    log_odds = _BIAS + sum(map(operator.mul, _WEIGHTS, outline_features(outline, grey)))
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def outline_features(outline: Outline, grey: Image) -> OutlineFeatures:
    """Measure an outline."""
    core, outside, darkest_inside, darkest_outside = inner_and_outer_levels(outline.levels)
    x, y, radius = outline.ellipse.x, outline.ellipse.y, outline.ellipse.radius
    size = math.log(radius / math.sqrt(grey.size) / _USUAL_RADIUS)
    return OutlineFeatures(
        support=share_on_rim(outline.edges, _ON_RIM),
        exact_support=share_on_rim(outline.edges, _EXACTLY_ON_RIM),
        darker_inside=(core - darkest_inside) / (core + _BLACK),
        enclosed=min(max((darkest_outside - core) / max(outside - core, 1.0), 0.0), 1.0),
        darker_nearby=math.sqrt(_share_darker(grey, int(x), int(y), radius, int(core))),
        roundness=outline.ellipse.semi_minor / outline.ellipse.semi_major,
        small=min(size, 0.0) ** 2,
        large=max(size, 0.0) ** 2,
    )


def is_blink(outline: Outline) -> bool:
    """Say whether more than half of the pupil is hidden. A lid that is only near it hides none."""
    points = edge_points(outline.edges, *outline.ellipse)
    return _visible_share(points, _rays_onto_iris(outline.levels, outline.edges)) < _MIN_VISIBLE


@compiled
def _rays_onto_iris(levels: Floats, edges: Floats) -> Ints:
    """Return the rays that meet the pupil's own rim, and not the edge of a lid."""
    rays, outside = np.empty(RAYS, np.int64), np.empty(RAYS)
    count = kept = 0
    for ray in range(RAYS):
        if abs(edges[ray] - RIM) < _RIM_IN_VIEW:
            rays[count] = ray
            outside[count] = min(levels[ray, _NEAR], levels[ray, _FAR])
            count += 1
    if count == 0:
        return rays[:0]
    skin = _SKIN_OVER_IRIS * quantile(outside[:count], 0.5)
    for i in range(count):
        if outside[i] <= skin:
            rays[kept] = rays[i]
            kept += 1
    return rays[:kept]


@compiled
def _visible_share(points: Floats, rays: Ints) -> float:
    """Return the share of the pupil's diameter that is in view, across the widest gap in its rim.

    The ellipse cannot say, since it may have been fitted to the visible part alone. A circular
    segment of height h on a chord c belongs to a circle of diameter h + c² / 4h.
    """
    chord = x = y = along_x = along_y = 0.0
    for i in range(len(rays)):
        start, end = points[rays[i - 1]], points[rays[i]]
        step_x, step_y = end[0] - start[0], end[1] - start[1]
        gap = math.hypot(step_x, step_y)
        if gap > chord:
            chord, x, y, along_x, along_y = gap, start[0], start[1], step_x / gap, step_y / gap
    height = 0.0
    for ray in rays:
        height = max(height, abs((points[ray, 0] - x) * along_y - (points[ray, 1] - y) * along_x))
    return height**2 / (height**2 + chord**2 / 4) if chord else 0.0


@compiled
def _share_darker(grey: Image, x: int, y: int, radius: float, level: int) -> float:
    reach, stride = round(_EYE_RADII * radius), math.ceil(radius / 3)
    darker = total = 0
    for row in range(max(y - reach, 0), min(y + reach, grey.shape[0]), stride):
        for column in range(max(x - reach, 0), min(x + reach, grey.shape[1]), stride):
            darker += grey[row, column] < level
            total += 1
    return darker / total
