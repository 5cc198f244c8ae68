"""Collision courses read from the boxes alone, which no ego input can hide.

A box's height gives the range up to a scale, so its growth gives the time to contact (Lee 1976).
Straight lines through the last second's ranges and offsets say where the road user will be by then.
"""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.config import VehicleSettings
from gaze_fusion_ros.results import EgoState, Tracks
from gaze_fusion_ros.samples import Frame, Label
from gaze_fusion_ros.support.arrays import Floats

# The lines are fitted to the boxes of this time, once there are enough of them over enough time.
_WINDOW_S, _SHORTEST_S, _FEWEST_BOXES = 1.25, 0.75, 6
# Beyond this, a straight line says little about where a vehicle that steers will be.
_HORIZON_S = 3.0
# A detector's errors last for several frames, so they are this many times what their scatter
# suggests, and at least this share of the range.
_LASTING_ERROR, _LEAST_ERROR = 2.0, 0.05
_CLOSING_SIGMAS, _SLOWEST_MPS = 3.0, 2.0
# The class's size gives the range to within this share, and the offset's rate to within this.
_SCALE_ERROR, _SIDEWAYS_MPS = 0.25, 0.3
# Drivers seldom take a bend with more sideways acceleration.
_BEND_MPS2 = 3.5
_WIDEST_RAD = math.radians(60)
# A smaller box, such as a car's beyond 75 m, changes more by noise than by its approach.
_SMALLEST_RAD = 0.02


class Approach(NamedTuple):
    """A road user on a collision course."""

    row: int
    ttc_s: float
    latest_s: float
    """The time to contact if it closes as slowly as the noise allows."""
    closing_mps: float


class _Observation(NamedTuple):
    """One box, in the road user's own heights from the camera, and the ego motion claimed then."""

    time_s: float
    ahead: float
    left: float
    speed_mps: float
    yaw_rate_rps: float


class _Line(NamedTuple):
    """A steady motion relative to `base_link`, ahead and to the left."""

    middle_m: Floats
    """The place at the middle of the window."""
    now_m: Floats
    velocity_mps: Floats
    sigmas_mps: Floats

    @staticmethod
    def through(times_s: Floats, places_m: Floats) -> _Line:
        """Return the least-squares fit. The times count from now."""
        middle_s, middle_m = times_s.mean(), places_m.mean(axis=0)
        spans_s, steps_m = times_s - middle_s, places_m - middle_m
        velocity_mps = spans_s @ steps_m / (spans_s @ spans_s)
        scatter_m = (steps_m - np.outer(spans_s, velocity_mps)).std(axis=0, ddof=2)
        sigmas_mps = _LASTING_ERROR * scatter_m / math.sqrt(spans_s @ spans_s)
        sigmas_mps[0] = max(sigmas_mps[0], _LEAST_ERROR * middle_m[0] / np.ptp(times_s))
        return _Line(middle_m, middle_m - velocity_mps * middle_s, velocity_mps, sigmas_mps)


class Looming:
    """Guards against an ego input that is wrong, where no other input can show that."""

    def __init__(self, vehicle: VehicleSettings) -> None:
        self._vehicle = vehicle
        self._histories: dict[int, deque[_Observation]] = {}

    def update(self, frame: Frame, tracks: Tracks, ego: EgoState | None) -> list[Approach]:
        """Return those that loom on a collision course, unless the ego motion explains that."""
        time_s, approaches = frame.stamp_ns / 1e9, []
        claimed = (float(ego.velocity_mps[0]), ego.yaw_rate_rps) if ego else (math.nan, math.nan)
        before, self._histories = self._histories, {}
        rows = zip(tracks.ids.tolist(), tracks.seen.tolist(), tracks.bounds.tolist(), strict=True)
        for row, (track_id, seen, (right, bottom, left, top)) in enumerate(rows):
            history = self._histories[track_id] = before.get(track_id) or deque()
            if seen and max(left, -right) < _WIDEST_RAD and top - bottom > _SMALLEST_RAD:
                bearing = (math.tan(left) + math.tan(right)) / 2
                ahead = 1 / ((math.tan(top) - math.tan(bottom)) * math.hypot(1, bearing))
                history.append(_Observation(time_s, ahead, ahead * bearing, *claimed))
            while history and time_s - history[0].time_s > _WINDOW_S:
                history.popleft()
            if _may_hit(history):
                table = np.array(history)
                places_m = table[:, 1:3] * tracks.sizes_m[row, 2]
                places_m += frame.camera.base_from_camera.translation[:2]
                line = _Line.through(table[:, 0] - time_s, places_m)
                rest = _unexplained(line, *table[:, 3:].mean(axis=0))
                if rest and (approach := self._approach(row, rest, tracks, ego)):
                    approaches.append(approach)
        return approaches

    def _approach(
        self, row: int, line: _Line, tracks: Tracks, ego: EgoState | None
    ) -> Approach | None:
        closing_mps, left_mps = -float(line.velocity_mps[0]), float(line.velocity_mps[1])
        gap_m, sigma_mps = float(line.now_m[0]) - self._vehicle.front_m, float(line.sigmas_mps[0])
        if gap_m <= 0 or closing_mps < max(_SLOWEST_MPS, _CLOSING_SIGMAS * sigma_mps):
            return None
        ttc_s, (x_m, y_m) = gap_m / closing_mps, line.middle_m.tolist()
        offset_m = abs(line.now_m[1] + left_mps * ttc_s)
        if tracks.labels[row] >= Label.CAR and _may_turn(left_mps / x_m, closing_mps, ego):
            # On a bend that both follow, the offset is a parabola in the range.
            offset_m = min(offset_m, abs(y_m + left_mps * x_m / (2 * closing_mps)))
        stops_short = ego and -2 * ego.acceleration_mps2 * gap_m >= closing_mps**2
        if ttc_s > _HORIZON_S or offset_m > self._vehicle.width_m / 2 or stops_short:
            return None
        return Approach(row, ttc_s, gap_m / (closing_mps - 2 * sigma_mps), closing_mps)


def _may_hit(history: deque[_Observation]) -> bool:
    """Tell from the first and the last box whether a fit is worth its time."""
    if len(history) < _FEWEST_BOXES:
        return False
    first, last = history[0], history[-1]
    span_s, closed = last.time_s - first.time_s, first.ahead - last.ahead
    if span_s < _SHORTEST_S or last.ahead * span_s > 2 * _HORIZON_S * closed:
        return False
    drift = (last.left - first.left) * last.ahead / closed
    return min(abs(last.left + drift), abs(last.left + drift / 2)) < 1.5


def _unexplained(line: _Line, speed_mps: float, yaw_rate_rps: float) -> _Line | None:
    """Return None if it stands under this ego motion, which is then right, and knows the path.

    If it only crosses, the speed is right, and gives the closing speed better than the boxes do.
    """
    x_m, y_m = line.middle_m.tolist()
    standing_mps = np.array([yaw_rate_rps * y_m - speed_mps, -yaw_rate_rps * x_m])
    slack_mps = _SCALE_ERROR * np.abs(standing_mps) + _SIDEWAYS_MPS + 2 * line.sigmas_mps
    along, across = np.abs(line.velocity_mps - standing_mps) <= slack_mps
    if not along:
        return line
    velocity_mps = np.array([max(standing_mps[0], line.velocity_mps[0]), line.velocity_mps[1]])
    return None if across else line._replace(velocity_mps=velocity_mps)


def _may_turn(rate_rps: float, closing_mps: float, ego: EgoState | None) -> bool:
    """Tell whether the vehicle may be turning this fast, even if its turn rate's sign is wrong."""
    most_rps = _BEND_MPS2 / closing_mps
    if ego:
        most_rps = min(most_rps, 1.5 * abs(ego.yaw_rate_rps) + math.sqrt(ego.covariance[-1, -1]))
    return abs(rate_rps) <= most_rps
