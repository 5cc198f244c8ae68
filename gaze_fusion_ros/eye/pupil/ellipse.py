"""An ellipse through edge points, some of which lie on glints, lashes or lids."""

import math
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.compiled import compiled

_MIN_SUPPORT = 0.35
"""A shorter share of the outline does not fix the centre."""
_AMPLE_SUPPORT = 0.85
"""With this share of the points on the ellipse, no other arc would do better."""
_ARC_STARTS = 8
_TRIALS = 1 + 2 * _ARC_STARTS
_ROUNDNESS_PRIOR = 0.02
"""A pull towards a circle, in points' worth. It matters only on a short arc."""
_SLACK = (2.0, 1.0, 1.0)
"""The tolerance of each refit. The first is wide, since an arc's ellipse is rough elsewhere."""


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
    """Return the best supported of the conics fitted to arcs, or NaN."""
    xs, ys, products = _terms(points, x0, y0, radius)
    count = len(xs)
    weights, system, conics = np.empty(count), np.empty(30), np.empty((_TRIALS + 1, 5))
    conics[_TRIALS] = math.nan
    best, best_support = _TRIALS, _MIN_SUPPORT * len(points)
    for trial in range(_TRIALS if count > best_support else 0):
        # All the points, then three quarters of them, then halves.
        length = count * (4 - (trial + _ARC_STARTS - 1) // _ARC_STARTS) // 4
        start = trial % _ARC_STARTS * count // _ARC_STARTS
        for i in range(count):
            weights[i] = 0 <= i - start < length or i - start + count < length
        support = 0.0
        for slack in _SLACK:
            _solve(products, weights, system, conics[trial])
            support = _reweigh(xs, ys, conics[trial], slack * tolerance, weights)
        if support > best_support:
            best, best_support = trial, support
        if support > _AMPLE_SUPPORT * count:
            break
    return conics[best, :]


@compiled
def _terms(points: Floats, x0: float, y0: float, radius: float) -> tuple[Floats, Floats, Floats]:
    """Return x and y near the unit circle, and each point's part of the 5x6 normal equations."""
    xs, ys, products = np.empty(len(points)), np.empty(len(points)), np.empty((30, len(points)))
    count = 0
    for i in range(len(points)):
        x, y = (points[i, 0] - x0) / radius, (points[i, 1] - y0) / radius
        if math.isnan(x):
            continue
        terms = (x * x - y * y, 2 * x * y, x, y, 1.0, -(x * x + y * y))
        for row in range(5):
            for column in range(6):
                products[6 * row + column, count] = terms[row] * terms[column]
        xs[count], ys[count] = x, y
        count += 1
    return xs[:count], ys[:count], products


@compiled
def _solve(products: Floats, weights: Floats, system: Floats, conic: Floats) -> None:
    """Fit the conic by weighted least squares, with Gauss's elimination."""
    for row in range(5):
        for column in range(row, 6):
            total = _ROUNDNESS_PRIOR if row == column < 2 else 0.0
            for i in range(len(weights)):
                total += weights[i] * products[6 * row + column, i]
            system[6 * row + column] = total
    for pivot in range(4):
        for row in range(pivot + 1, 5):
            factor = system[6 * pivot + row] / system[7 * pivot]
            for column in range(row, 6):
                system[6 * row + column] -= factor * system[6 * pivot + column]
    for row in range(4, -1, -1):
        total = system[6 * row + 5]
        for column in range(row + 1, 5):
            total -= system[6 * row + column] * conic[column]
        conic[row] = total / system[7 * row]


@compiled
def _reweigh(xs: Floats, ys: Floats, conic: Floats, tolerance: float, weights: Floats) -> float:
    """Set Tukey's weights from the Sampson distances, and return their sum."""
    a, b, d, e, f = conic[0], conic[1], conic[2], conic[3], conic[4]
    support = 0.0
    for i in range(len(xs)):
        x, y = xs[i], ys[i]
        u, v = (1 + a) * x + b * y, (1 - a) * y + b * x
        value = (u + d) * x + (v + e) * y + f
        closeness = 1 - value * value / (((2 * u + d) ** 2 + (2 * v + e) ** 2) * tolerance**2)
        weight = closeness * closeness if closeness > 0 else 0.0
        weights[i] = weight
        support += weight
    return support
