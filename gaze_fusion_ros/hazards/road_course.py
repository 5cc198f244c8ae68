"""Where the road goes: a Gaussian over its heading at knots ahead, with our arc as the prior.

The cues are taken from near to far, so each is judged by the road that leads up to it. Without
any, the course is the arc exactly.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.geometry.angles import yaw_of
from gaze_fusion_ros.hazards.curves import (
    CURVATURE,
    HEADING,
    KNOTS,
    KNOTS_M,
    STEP_M,
    curve_of,
    from_knot,
)
from gaze_fusion_ros.hazards.road_cues import (
    SIGMA,
    TRAIL_EVERY_S,
    X1,
    X2,
    Y1,
    Y2,
    Cues,
    keep,
    levelled,
    marks_of,
    new_memory,
    on_ground,
    parked_rows,
    recall,
    trails,
)
from gaze_fusion_ros.hazards.traffic import Traffic
from gaze_fusion_ros.results import EgoState
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.support import kalman
from gaze_fusion_ros.support.arrays import Bools, Floats
from gaze_fusion_ros.support.compiled import compiled
from gaze_fusion_ros.support.limits import LANE_MARKS

# Roads are laid out for their speed: the curvature varies by this lateral acceleration, up to a
# town's, and keeps its value for about this far.
_BENDS_MPS2, _BENDS_PER_M, _BEND_LASTS_M = 1.5, 0.04, 30.0
# A vehicle points this far off its road's direction.
_ASKEW_RAD = 0.04
# A trail leaves the road's course by this much over this distance, as in a change of lane.
_TRAIL_STRAYS_M, _TRAIL_STRAYS_OVER_M = 2.0, 20.0
_BESIDE_M, _GATE_SIGMAS, _WIDEST_GATE_RAD = 8.0, 2.5, 0.6
_LEAST_MARK_RAD, _LEAST_TRAIL_RAD = 0.035, 0.04
# A wrong pitch makes parallel marks fan out by about this, which the nearest knots measure.
_FAN_RAD_PER_M, _FAN_KNOTS = 0.015, 5
# Beyond so many knots without marks, from the vehicle on, too much clutter would pass the gate.
_MARK_GAP_KNOTS = 3
# One edge may be a slip road's, and dappled shade has many. So this many pieces to either side must
# agree, and this share of all.
_FEWEST_MARKS, _LEAST_AGREEING = 2, 0.75
# A wrong pitch or lens stretches the ground, and so a bend's angle, by about this share.
_MARK_SCALE_ERROR = 0.1
# A mark is kept over a few images, since dashes and shadows hide it in some.
_MARK_LASTS_S, _MARK_ROWS, _TRAIL_LASTS_S, _TRAIL_ROWS = 0.35, 3 * LANE_MARKS, 6.0, 256
# The fan of a camera that is 2.5 degrees off in pitch. Without marks, this share fades each frame.
_WIDEST_FAN_RAD_PER_M, _FAN_FADES = 0.03, 0.02
_OFFSET, _RESIDUAL, _VARIANCE = range(3)


def _priors() -> tuple[Floats, Floats, Floats]:
    """Return the headings' covariances from a unit of curvature now and later, and of a trail."""
    apart = np.abs(KNOTS_M[:, None] - KNOTS_M)
    turns = STEP_M * np.tri(KNOTS, k=-1)
    lasting = np.exp(-apart / _BEND_LASTS_M)
    now = np.outer(lasting[0], lasting[0])
    # The derivative of a squared exponential process: what strays is bounded, and so comes back.
    squares = (apart / _TRAIL_STRAYS_OVER_M) ** 2
    strays = (_TRAIL_STRAYS_M / _TRAIL_STRAYS_OVER_M) ** 2 * (1 - squares) * np.exp(-squares / 2)
    return turns @ now @ turns.T, turns @ (lasting - now) @ turns.T, strays


_BEND_NOW, _BENDS_LATER, _TRAIL_STRAYS = _priors()


class RoadCourse(NamedTuple):
    """The line through `base_link` that runs along the road. The arrays have a row a knot."""

    curve: Floats
    heading_sigmas_rad: Floats
    known_shares: Floats
    """Of the heading's prior variance, what the cues have removed."""
    offsets_m: Floats
    """To the left of the arc, as the integral of the difference in heading."""
    offset_sigmas_m: Floats
    fan_rad_per_m: float
    """How parallel marks seem to diverge, for each metre between them. It shows a wrong pitch."""
    is_marked: bool
    """Lane marks show it, and not only trails and rows."""


class RoadEstimator:
    """Remembers the cues, and finds the course anew from them at each frame."""

    def __init__(self) -> None:
        self._marks, self._trails = new_memory(_MARK_ROWS), new_memory(_TRAIL_ROWS)
        self._trails_due_s, self._fan_rad_per_m = -math.inf, 0.0
        self.is_in_row: Bools = np.zeros(0, bool)
        """Which of the last tracks belong to a row of parked vehicles."""
        self.row_goes_on: Bools = np.zeros(0, bool)
        """Which of those are not its last."""

    def update(self, frame: Frame, traffic: Traffic, ego: EgoState, curvature: float) -> RoadCourse:
        """Return the course, given the curvature of the vehicle's own arc."""
        time_s, (x_m, y_m, _) = frame.stamp_ns / 1e9, ego.world_from_base.translation.tolist()
        pose, camera = (x_m, y_m, yaw_of(ego.world_from_base.rotation)), frame.camera
        if frame.lane_marks is not None:
            keep(self._marks, marks_of(frame.lane_marks, camera), pose, time_s + _MARK_LASTS_S)
        if time_s >= self._trails_due_s:
            keep(self._trails, trails(traffic), pose, time_s + _TRAIL_LASTS_S)
            self._trails_due_s = time_s + TRAIL_EVERY_S
        camera_m = float(camera.base_from_camera.translation[0])
        marks = levelled(recall(self._marks, pose, time_s), camera_m, self._fan_rad_per_m)
        rows, self.is_in_row, self.row_goes_on = parked_rows(traffic)
        cues = Cues(marks, recall(self._trails, pose, time_s), rows)
        road = road_course(cues, curvature, float(ego.velocity_mps[0]))
        fan = (1 - _FAN_FADES) * self._fan_rad_per_m + road.fan_rad_per_m
        self._fan_rad_per_m = min(max(fan, -_WIDEST_FAN_RAD_PER_M), _WIDEST_FAN_RAD_PER_M)
        return road

    def load_compiled_code(self, nobody: Traffic) -> RoadCourse:
        """Call each entry point on no cues, and return the straight course that follows."""
        pose = 0.0, 0.0, 0.0
        keep(self._marks, on_ground(np.empty((0, 3)), np.ones(3), 0.0), pose, 0.0)
        marks = levelled(recall(self._marks, pose, 0.0), 0.0, 0.0)
        return road_course(Cues(marks, trails(nobody), parked_rows(nobody)[0]), 0.0, 0.0)


@compiled
def road_course(cues: Cues, curvature: float, speed_mps: float) -> RoadCourse:
    """Return the course that these cues show."""
    # The state is the heading at each knot, and then by how much the trails differ from it.
    mean, covariance = np.zeros(2 * KNOTS), np.zeros((2 * KNOTS, 2 * KNOTS))
    bends = _BENDS_MPS2 / max(speed_mps**2, _BENDS_MPS2 / _BENDS_PER_M)
    now, later = (bends + abs(curvature)) / 2, math.hypot(bends, curvature)
    prior = _ASKEW_RAD**2 + now**2 * _BEND_NOW + later**2 * _BENDS_LATER
    mean[:KNOTS] = curvature * KNOTS_M
    covariance[:KNOTS, :KNOTS], covariance[KNOTS:, KNOTS:] = prior, _TRAIL_STRAYS
    curve, last_marked, fans = curve_of(mean[:KNOTS], curvature), -1, 0.0
    for knot in range(KNOTS):
        before = covariance[knot, knot]
        if knot - last_marked <= _MARK_GAP_KNOTS:
            residual, variance, fan = _lane(_passing(cues.marks, curve, knot, math.inf), before)
            fans += fan * (knot < _FAN_KNOTS)
            variance += (_MARK_SCALE_ERROR * (curve[knot, HEADING] + residual)) ** 2
            last_marked = knot if variance < math.inf else last_marked
            _update(mean, covariance, knot, curve[knot, HEADING] + residual, variance, 0.0)
        # A row's chords pass about two knots each, which share their weight.
        residual, variance = _average(_passing(cues.rows, curve, knot, covariance[knot, knot]))
        _update(mean, covariance, knot, curve[knot, HEADING] + residual, 2 * variance, 0.0)
        spread = covariance[knot, knot] + _TRAIL_STRAYS[knot, knot]
        residual, variance = _average(_passing(cues.trails, curve, knot, spread))
        variance += _LEAST_TRAIL_RAD**2
        _update(mean, covariance, knot, curve[knot, HEADING] + residual, variance, 1.0)
        if covariance[knot, knot] < before:
            curve = curve_of(mean[:KNOTS], curvature)
    variances = np.diag(covariance)[:KNOTS]
    known_shares = 1 - variances / np.diag(prior)
    offsets_m, sigmas_m = _offsets(mean[:KNOTS] - curvature * KNOTS_M, covariance)
    fan, is_marked = fans / _FAN_KNOTS, last_marked >= 0
    return RoadCourse(curve, np.sqrt(variances), known_shares, offsets_m, sigmas_m, fan, is_marked)


@compiled
def _passing(chords: Floats, curve: Floats, knot: int, variance: float) -> Floats:
    """Return the offset, residual and variance of each chord that passes a knot along the road."""
    found, count = np.empty((len(chords), _VARIANCE + 1)), 0
    for row in range(len(chords)):
        x1, y1 = from_knot(curve, knot, chords[row, X1], chords[row, Y1])
        x2, y2 = from_knot(curve, knot, chords[row, X2], chords[row, Y2])
        start_m, end_m = max(min(x1, x2), -STEP_M / 2), min(max(x1, x2), STEP_M / 2)
        if start_m < end_m:
            middle_m, slope = (start_m + end_m) / 2, (y2 - y1) / (x2 - x1)
            offset_m, own = y1 + slope * (middle_m - x1), chords[row, SIGMA] ** 2
            residual = math.atan(slope) - curve[knot, CURVATURE] * middle_m
            if abs(offset_m) < _BESIDE_M and _is_within_gate(residual, variance + own):
                found[count] = offset_m, residual, own
                count += 1
    return found[:count]


@compiled
def _lane(marks: Floats, variance: float) -> tuple[float, float, float]:
    """Return the residual that most marks share, its variance, and how they fan out.

    It is a line through the residuals over the offsets, by iteratively reweighted least squares.
    """
    residual = fan = 0.0
    for slack in (_WIDEST_GATE_RAD / 2, 2 * _LEAST_MARK_RAD, _LEAST_MARK_RAD):
        weights = offsets = residuals = products = 0.0
        squares, left, right = 1 / _FAN_RAD_PER_M**2, 0, 0
        for row in range(len(marks)):
            offset_m, own = marks[row, _OFFSET], marks[row, _VARIANCE] + slack**2
            misfit = (marks[row, _RESIDUAL] - residual - fan * offset_m) ** 2 / own
            weight = 1 / (own * (1 + misfit))
            weights, offsets = weights + weight, offsets + weight * offset_m
            squares += weight * offset_m**2
            residuals += weight * marks[row, _RESIDUAL]
            products += weight * offset_m * marks[row, _RESIDUAL]
            left += misfit < _GATE_SIGMAS and offset_m > 0
            right += misfit < _GATE_SIGMAS and offset_m < 0
        fan = (weights * products - offsets * residuals) / (weights * squares - offsets**2)
        residual = (residuals - fan * offsets) / weights
    share = (left + right) / len(marks)
    own = (_LEAST_MARK_RAD**2 + 1 / weights) / share**2
    is_clear = min(left, right) >= _FEWEST_MARKS and share >= _LEAST_AGREEING
    if is_clear and _is_within_gate(residual, variance + own):
        return residual, own, fan
    return 0.0, math.inf, 0.0


@compiled
def _is_within_gate(residual: float, variance: float) -> bool:
    return abs(residual) < min(_GATE_SIGMAS * math.sqrt(variance), _WIDEST_GATE_RAD)


@compiled
def _average(chords: Floats) -> tuple[float, float]:
    """Return the mean residual, and a variance that takes the chords' errors to be shared."""
    weight = total = squares = 0.0
    for row in range(len(chords)):
        weight += 1 / chords[row, _VARIANCE]
        total += chords[row, _RESIDUAL] / chords[row, _VARIANCE]
        squares += chords[row, _RESIDUAL] ** 2 / chords[row, _VARIANCE]
    if not weight:
        return 0.0, math.inf
    return total / weight, (len(chords) + squares - total**2 / weight) / weight


@compiled
def _update(
    mean: Floats, covariance: Floats, knot: int, heading: float, variance: float, strays: float
) -> None:
    """Take a measured heading, which holds this share of the trails' own difference."""
    if variance < math.inf:
        jacobian = np.zeros((1, len(mean)))
        jacobian[0, knot], jacobian[0, KNOTS + knot] = 1.0, strays
        innovation = np.array([heading - mean[knot] - strays * mean[KNOTS + knot]])
        kalman.update(mean, covariance, innovation, jacobian, np.full((1, 1), variance))


@compiled
def _offsets(turns_rad: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """Return the integral of the headings by the trapezoidal rule, and its standard deviation."""
    offsets_m, sigmas_m, weights_m = np.zeros(KNOTS), np.zeros(KNOTS), np.zeros(KNOTS)
    for knot in range(1, KNOTS):
        weights_m[knot - 1 : knot + 1] += STEP_M / 2
        for i in range(knot + 1):
            offsets_m[knot] += weights_m[i] * turns_rad[i]
            for j in range(knot + 1):
                sigmas_m[knot] += weights_m[i] * covariance[i, j] * weights_m[j]
    return offsets_m, np.sqrt(sigmas_m)
