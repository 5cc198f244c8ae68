"""Where road users are heading, measured along and across the vehicle's own path."""

from __future__ import annotations

import math
from typing import NamedTuple

from gaze_fusion_ros.hazards.ego_paths import arc_coordinates, slowing
from gaze_fusion_ros.results import Tracks
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.support.arrays import Bools, Floats
from gaze_fusion_ros.support.compiled import compiled

# Traffic keeps its lane, and a noisy sideways speed would carry it out of any conflict, or into
# one. So that speed counts from the first number of standard deviations, and fully at the second.
_DRIFT_SIGMAS = (1.5, 3.0)
# What drives our way at least this fast, and at less than this slope, changes lane and then stays.
_DRIVING_MPS, _LANE_CHANGE_SLOPE = 1.5, 0.35
# From this near the path, it is leaving our lane and not entering it.
_IN_LANE_M = 0.9
# A camera sees a lead's braking late and at first too gently. As the braking seen grows from the
# first value to the second, up to this much is added to it.
_SEEN_BRAKING_MPS2, _UNSEEN_BRAKING_MPS2 = (0.4, 0.9), 2.2


class Traffic(NamedTuple):
    """Fields of `Tracks`, for compiled code."""

    is_vehicle: Bools
    bounds: Floats
    positions_m: Floats
    velocities_mps: Floats
    accelerations_mps2: Floats
    covariances: Floats
    sizes_m: Floats
    headings_rad: Floats
    paths: Floats

    @staticmethod
    def of(tracks: Tracks) -> Traffic:
        """Return copies, so that compiled code meets one kind of array."""
        copies = [getattr(tracks, name).copy() for name in Traffic._fields[1:]]
        return Traffic(tracks.labels >= Label.CAR.value, *copies)


class Course(NamedTuple):
    """What one road user is taken to do, against an arc of this curvature."""

    curvature: float
    along_m: float
    left_m: float
    forward_mps: float
    drift: float
    """From 0 to 1: how much of its sideways motion is believed."""
    enters_lane: bool
    braking_mps2: float
    """Above 0, it replaces the pace of the track's own path."""
    place_m2: float
    speed_m2ps2: float
    """The variances across the arc."""
    length_m: float
    width_m: float
    """The footprint's extent along and across the arc."""


@compiled
def course_of(traffic: Traffic, row: int, curvature: float, is_relative: bool) -> Course:  # noqa: FBT001
    """Return one track's course. Without ego motion, its velocity `is_relative`."""
    x_m, y_m = traffic.positions_m[row, 0], traffic.positions_m[row, 1]
    along_m, left_m = arc_coordinates(curvature, x_m, y_m)
    angle = curvature * along_m
    forward_mps, left_mps = _turned(traffic.velocities_mps[row], angle)
    speed_m2ps2 = _variance_across(traffic.covariances[row], 2, angle)
    drift = _ramp(abs(left_mps) / math.sqrt(speed_m2ps2), _DRIFT_SIGMAS)

    is_ahead = forward_mps > _DRIVING_MPS and not is_relative
    follows_road = is_ahead and abs(left_mps) < _LANE_CHANGE_SLOPE * forward_mps
    seen_mps2 = -_turned(traffic.accelerations_mps2[row], angle)[0]
    unseen_mps2 = _UNSEEN_BRAKING_MPS2 * _ramp(seen_mps2, _SEEN_BRAKING_MPS2)

    # A box says little about the heading of what stands, and most of that lines up with the road.
    askew = drift * math.asin(abs(math.sin(traffic.headings_rad[row] - angle)))
    length_m, width_m = traffic.sizes_m[row, 0], traffic.sizes_m[row, 1]
    return Course(
        curvature=curvature,
        along_m=along_m,
        left_m=left_m,
        forward_mps=forward_mps,
        drift=drift,
        enters_lane=follows_road and abs(left_m) > _IN_LANE_M,
        braking_mps2=seen_mps2 + unseen_mps2 if follows_road and unseen_mps2 > 0 else 0.0,
        place_m2=_variance_across(traffic.covariances[row], 0, angle),
        speed_m2ps2=speed_m2ps2,
        length_m=length_m * math.cos(askew) + width_m * math.sin(askew),
        width_m=length_m * math.sin(askew) + width_m * math.cos(askew),
    )


@compiled
def place_at(course: Course, path: Floats, time_s: float) -> tuple[float, float, float]:
    """Return how far along the arc it will be, how far to its left, and the sigma of that."""
    steps = time_s / path[1, 0]
    step = min(int(steps), len(path) - 2)
    x_m = path[step, 1] + (steps - step) * (path[step + 1, 1] - path[step, 1])
    y_m = path[step, 2] + (steps - step) * (path[step + 1, 2] - path[step, 2])
    along_m, left_m = arc_coordinates(course.curvature, x_m, y_m)
    left_m = course.left_m + course.drift * (left_m - course.left_m)
    if course.enters_lane and left_m * course.left_m < 0:
        left_m = 0.0
    if course.braking_mps2 > 0:
        along_m = course.along_m + slowing(course.forward_mps, course.braking_mps2, time_s)[0]
    variance_m2 = course.place_m2 + course.speed_m2ps2 * (course.drift * time_s) ** 2
    return along_m, left_m, math.sqrt(variance_m2)


@compiled
def _turned(vector: Floats, angle_rad: float) -> tuple[float, float]:
    """Return the parts along and across a direction."""
    cos, sin = math.cos(angle_rad), math.sin(angle_rad)
    return vector[0] * cos + vector[1] * sin, vector[1] * cos - vector[0] * sin


@compiled
def _variance_across(covariance: Floats, at: int, angle_rad: float) -> float:
    """Return the variance across a direction, of the 2x2 block at this index."""
    cos, sin = math.cos(angle_rad), math.sin(angle_rad)
    own = sin**2 * covariance[at, at] + cos**2 * covariance[at + 1, at + 1]
    return float(own - 2 * sin * cos * covariance[at, at + 1])


@compiled
def _ramp(value: float, ends: tuple[float, float]) -> float:
    """Return 0 up to the first end, and 1 from the second."""
    return min(max((value - ends[0]) / (ends[1] - ends[0]), 0.0), 1.0)
