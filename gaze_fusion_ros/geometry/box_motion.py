"""The shift and growth of a box between two images, from the points that were tracked in it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.compiled import compiled

# The corners of a box show the background, and its lower edge the road or a walker's legs.
CORE = (0.18, 0.1, 0.82, 0.8)
"""The part of a box that shows its road user: left, top, right and bottom, in shares of the box."""
_FEWEST_POINTS, _PASSES = 5, 5
# Tukey's biweight gives no weight to a residual of this many robust standard deviations.
_OUTLIER_SIGMAS = 4.0
# Neighbouring points share their windows' pixels, so no more than this many are independent.
_INDEPENDENT_POINTS = 8.0
# The width of a vehicle seen from aside changes with the angle too, and its height does not.
_WIDTH_WEIGHT = 0.15


class BoxMotions(NamedTuple):
    """Parallel to the boxes."""

    is_known: Bools
    shifts_px: Floats
    """Of the box's centre."""
    scales: Floats
    """The factors on its width and on its height."""
    shift_sigmas_px: Floats
    growth_sigmas: Floats
    """Of the logarithm of the factor on the height."""

    def take(self, rows: Ints) -> BoxMotions:
        """Return these rows."""
        return BoxMotions(*(column[rows] for column in self))  # type: ignore[arg-type]

    def moved(self, boxes: Floats) -> Floats:
        """Return the boxes in the later image. One whose motion is unknown stays."""
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2 + self.shifts_px
        halves = (boxes[:, 2:] - boxes[:, :2]) / 2 * self.scales
        return np.hstack([centres - halves, centres + halves])


def box_motions(boxes: Floats, before: Floats, after: Floats, noise_px: float) -> BoxMotions:
    """Fit each box's motion. A point in two boxes belongs to the lower one, which is nearer."""
    count = len(boxes)
    motions = BoxMotions(
        np.zeros(count, bool), np.zeros((count, 2)), np.ones((count, 2)), *np.ones((2, count))
    )
    _fit_all(boxes, before, after, noise_px, motions)
    return motions


@compiled
def _fit_all(
    boxes: Floats, before: Floats, after: Floats, noise_px: float, motions: BoxMotions
) -> None:
    points = np.zeros((len(before), 4))
    for row, box in enumerate(boxes):
        count, centre_x, centre_y = 0, (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
        for point in range(len(before)):
            x, y = before[point, 0], before[point, 1]
            if _is_in_core(box, x, y, 0.02) and not _is_hidden(boxes, row, x, y):
                points[count, 0], points[count, 1] = x - centre_x, y - centre_y
                points[count, 2], points[count, 3] = after[point, 0] - x, after[point, 1] - y
                count += 1
        if count >= _FEWEST_POINTS:
            _fit(points[:count], noise_px, motions, row)


@compiled
def _is_in_core(box: Floats, x: float, y: float, margin: float) -> bool:
    u, v = (x - box[0]) / (box[2] - box[0]), (y - box[1]) / (box[3] - box[1])
    return bool(CORE[0] - margin < u < CORE[2] + margin and CORE[1] - margin < v < CORE[3] + margin)


@compiled
def _is_hidden(boxes: Floats, row: int, x: float, y: float) -> bool:
    # Boxes whose lower edges are about level may be two on one road user.
    nearer_px = boxes[row, 3] + 0.15 * (boxes[row, 3] - boxes[row, 1])
    for other in range(len(boxes)):
        if boxes[other, 3] > nearer_px and _is_in_core(boxes[other], x, y, 0.1):
            return True
    return False


@compiled
def _fit(points: Floats, noise_px: float, motions: BoxMotions, row: int) -> None:
    """Iteratively reweighted least squares. A point is its place from the centre, and its flow."""
    count = len(points)
    shift, growth, residuals = np.zeros(2), np.zeros(2), np.zeros(count)
    for axis in range(2):
        shift[axis] = _median(points[:, 2 + axis].copy())
    sigma = total = leverage = 0.0
    for _ in range(_PASSES):
        for i in range(count):
            x, y, dx, dy = points[i, 0], points[i, 1], points[i, 2], points[i, 3]
            residuals[i] = math.hypot(dx - shift[0] - growth[0] * x, dy - shift[1] - growth[1] * y)
        # The median length of a two-dimensional error is 1.18 standard deviations.
        sigma = max(_median(residuals.copy()) / 1.18, noise_px)
        total, means, moments = 0.0, np.zeros(4), np.zeros(4)
        for i in range(count):
            weight = max(1 - (residuals[i] / (_OUTLIER_SIGMAS * sigma)) ** 2, 0.0) ** 2
            total += weight
            for axis in range(2):
                place, flow = points[i, axis], points[i, 2 + axis]
                means[axis] += weight * place
                means[2 + axis] += weight * flow
                moments[axis] += weight * place * place
                moments[2 + axis] += weight * place * flow
        for axis in range(2):
            moments[2 + axis] -= means[axis] * means[2 + axis] / total
            moments[axis] -= means[axis] ** 2 / total
        leverage = moments[1] + _WIDTH_WEIGHT * moments[0] + 1e-9
        growth[1] = (moments[3] + _WIDTH_WEIGHT * moments[2]) / leverage
        growth[0] = (moments[2] + moments[3]) / (moments[0] + moments[1] + 1e-9)
        for axis in range(2):
            shift[axis] = (means[2 + axis] - growth[axis] * means[axis]) / total
    sigma *= math.sqrt(max(total / _INDEPENDENT_POINTS, 1.0))
    motions.is_known[row] = max(abs(growth[0]), abs(growth[1])) < 0.5
    if motions.is_known[row]:
        for axis in range(2):
            motions.shifts_px[row, axis], motions.scales[row, axis] = shift[axis], 1 + growth[axis]
        motions.shift_sigmas_px[row] = sigma / math.sqrt(total)
        motions.growth_sigmas[row] = sigma / math.sqrt(leverage)


@compiled
def _median(values: Floats) -> float:
    """Sorts them in place, by insertion, which compiles in a fraction of `np.median`'s time."""
    for end in range(1, len(values)):
        value, at = values[end], end
        while at and values[at - 1] > value:
            values[at], at = values[at - 1], at - 1
        values[at] = value
    return float(values[(len(values) - 1) // 2] + values[len(values) // 2]) / 2
