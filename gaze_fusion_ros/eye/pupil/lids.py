"""How much of the pupil the lids leave in view."""

import math

import numpy as np

from gaze_fusion_ros.arrays import Floats, Ints
from gaze_fusion_ros.compiled import compiled
from gaze_fusion_ros.eye.pupil.outline import Outline
from gaze_fusion_ros.eye.pupil.rays import RAYS, RIM, edge_points, quantile

_MIN_VISIBLE = 0.5
"""With less of the diameter in view, the centre is behind the lid and the fit only guesses it."""
_ON_RIM = 0.6
"""In samples. A lid's edge is straighter than the ellipse, and soon strays further from it."""
_NEAR, _FAR = RIM + 3, RIM + 5
"""A lid is bright at both these samples, a glint only at the first, sclera only at the second."""
_SKIN_OVER_IRIS = 1.25
"""In infrared a lid is brighter than the iris, usually by more than this factor."""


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
        if abs(edges[ray] - RIM) < _ON_RIM:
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
