"""An ellipse through edge points, some of which lie on glints, lashes or lids."""

import math
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.eye.pupil.compiled import compiled

_MIN_POINTS = 8
"""Five fix an ellipse, and the others test it."""
_ARC_STARTS = 8
_ROUNDNESS_PRIOR = 0.02
"""A pull towards a circle, in points' worth. It matters only on a short arc."""
_REFITS = 3


class Ellipse(NamedTuple):
    """In pixels. The angle is in radians, from x to the major axis, towards y."""

    x: float
    y: float
    semi_major: float
    semi_minor: float
    angle: float

    @property
    def radius(self) -> float:
        """That of the circle with the same area."""
        return math.sqrt(self.semi_major * self.semi_minor)

    def scaled(self, factor: float) -> "Ellipse":
        """Return it in another level of an image pyramid."""
        x, y, major, minor, angle = self
        return Ellipse(x * factor, y * factor, major * factor, minor * factor, angle)


def fit_ellipse(points: Floats, near: Ellipse, tolerance: float) -> Ellipse | None:
    """Return the ellipse on which most points lie, to within a share `tolerance` of its radius.

    The points (x, y, or NaN for none) are in order round the outline. What hides a pupil hides
    whole arcs of it, so arcs stand in for the random samples of RANSAC.
    """
    radius = near.radius
    a, b, d, e, f = _consensus(points, near.x, near.y, radius, tolerance).tolist()
    # The conic is (1 + a)x² + 2bxy + (1 - a)y² + dx + ey + f = 0.
    stretch = math.hypot(a, b)
    if not stretch < 1:
        return None
    x = (b * e - (1 - a) * d) / (2 * (1 - stretch**2))
    y = (b * d - (1 + a) * e) / (2 * (1 - stretch**2))
    depth = -(f + (d * x + e * y) / 2)
    if not depth > 0:
        return None
    return Ellipse(
        near.x + radius * x,
        near.y + radius * y,
        radius * math.sqrt(depth / (1 - stretch)),
        radius * math.sqrt(depth / (1 + stretch)),
        math.atan2(-b, -a) / 2,
    )


@compiled
def _consensus(points: Floats, x0: float, y0: float, radius: float, tolerance: float) -> Floats:
    count = len(points)
    terms = np.empty((count, 6))
    for i in range(count):
        x, y = (points[i, 0] - x0) / radius, (points[i, 1] - y0) / radius
        terms[i, 0], terms[i, 1], terms[i, 2] = x * x - y * y, 2 * x * y, x
        terms[i, 3], terms[i, 4], terms[i, 5] = y, 1.0, -(x * x + y * y)
    weights, system, conic, best = np.empty(count), np.empty((5, 6)), np.empty(5), np.empty(5)
    best[:] = math.nan
    best_support = float(_MIN_POINTS) / 2
    for trial in range(2 * _ARC_STARTS + 1):
        # The whole outline, then three quarters of it, then halves.
        length = count * (4 - (trial + _ARC_STARTS - 1) // _ARC_STARTS) // 4
        start = trial * count // _ARC_STARTS
        for i in range(count):
            weights[(start + i) % count] = 1.0 if i < length else 0.0
        support = 0.0
        for refit in range(_REFITS):
            _solve(terms, weights, system, conic)
            support = _reweigh(terms, conic, tolerance * (2 if refit == 0 else 1), weights)
        if support > best_support:
            best_support = support
            for k in range(5):
                best[k] = conic[k]
        if best_support > 0.85 * count:
            break
    return best


@compiled
def _solve(terms: Floats, weights: Floats, system: Floats, conic: Floats) -> None:
    """Fit the conic by weighted least squares."""
    system[:] = 0.0
    system[0, 0] = system[1, 1] = _ROUNDNESS_PRIOR
    for i in range(len(terms)):
        if weights[i] > 0 and not math.isnan(terms[i, 5]):
            for row in range(5):
                weighted = weights[i] * terms[i, row]
                for column in range(6):
                    system[row, column] += weighted * terms[i, column]
    for pivot in range(5):
        for row in range(5):
            if row != pivot:
                factor = system[row, pivot] / system[pivot, pivot]
                for column in range(6):
                    system[row, column] -= factor * system[pivot, column]
    for row in range(5):
        conic[row] = system[row, 5] / system[row, row]


@compiled
def _reweigh(terms: Floats, conic: Floats, tolerance: float, weights: Floats) -> float:
    """Set Tukey's weights from the Sampson distances, and return their sum."""
    a, b, d, e, f = conic[0], conic[1], conic[2], conic[3], conic[4]
    support = 0.0
    for i in range(len(terms)):
        x, y = terms[i, 2], terms[i, 3]
        value = a * terms[i, 0] + b * terms[i, 1] + d * x + e * y + f - terms[i, 5]
        slope = (2 * ((1 + a) * x + b * y) + d) ** 2 + (2 * ((1 - a) * y + b * x) + e) ** 2
        closeness = 1 - value * value / (slope * tolerance * tolerance)
        weights[i] = closeness * closeness if closeness > 0 else 0.0
        support += weights[i]
    return support
