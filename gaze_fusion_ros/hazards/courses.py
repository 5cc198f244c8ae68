"""What a road user may do next, measured along and across the vehicle's likeliest path.

In some futures it goes on as it does now. In the others it keeps to the road, which is taken to run
beside that path, and its sideways motion dies away.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.hazards.curves import coordinates, ramp
from gaze_fusion_ros.hazards.draws import (
    EGO_CORNER,
    INTENT,
    NORMALS,
    PEDAL,
    SWERVE,
    TIMES_S,
    UNIFORMS,
)
from gaze_fusion_ros.hazards.ego_paths import EgoPaths, slowing
from gaze_fusion_ros.hazards.parameters import HazardParameters
from gaze_fusion_ros.hazards.traffic import Traffic
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.compiled import compiled

_PERSON, _CAR = Label.PERSON.value, Label.CAR.value
_FARTHEST_DRAW = float(np.linalg.norm(NORMALS[:, :PEDAL], axis=1).max())
_FARTHEST_CHOICE = float(np.abs(NORMALS[:, PEDAL : SWERVE + 1]).max())


class Vehicle(NamedTuple):
    """Our own."""

    front_m: float
    width_m: float
    is_relative: bool
    """Without ego motion it stands, and all else moves past it."""
    has_flow: bool
    is_guessed: bool
    """Its camera is not calibrated, so accelerations are too rough to add to."""
    flank_m: float
    """Its length, if any source looks beside it. Otherwise 0."""


class Course(NamedTuple):
    """One road user's futures, before any is drawn."""

    path_m: Floats
    """Along and across our path at each of `TIMES_S`, if it goes on as it does now."""
    left_mps: float
    factor: Floats
    """A square root of the covariance of its place and velocity, in those axes."""
    pedal_mps2: float
    swerve_mps2: float
    """The standard deviations of what it may yet decide to do."""
    free_share: float
    """Of the futures, those in which it does not keep to the road."""
    enters_lane: bool
    """If it changes lanes towards ours, it will stay there."""
    drift_share: float
    """Of its sideways speed and the error of that, what is left if it keeps to the road."""
    road_error_m: float
    """How much further left an oncoming lane lies, if the road is straight after all."""
    is_on_foot: bool
    is_obstacle: bool
    """It is a vehicle that does not cross our path, and can be steered round."""
    length_m: float
    width_m: float
    """The footprint's extent along and across our path."""
    is_alongside: bool
    """It drives our way beside or behind us, in another lane."""
    wing_m: float
    """How far behind our front bumper a contact with it counts."""


@compiled
def course_of(
    traffic: Traffic,
    row: int,
    paths: EgoPaths,
    vehicle: Vehicle,
    parameters: HazardParameters,
) -> Course:
    """Return one track's course."""
    path_m, label = np.zeros((len(TIMES_S), 2)), traffic.labels[row]
    for step, point in enumerate(traffic.paths[row]):
        path_m[step, 0], path_m[step, 1], _ = coordinates(paths.curve, point[1], point[2])
    angle = coordinates(paths.curve, traffic.paths[row, 0, 1], traffic.paths[row, 0, 2])[2]
    forward_mps, left_mps = _turned(traffic.velocities_mps[row], angle)
    factor = _cholesky(traffic.covariances[row], angle)
    left_sigma_mps = math.hypot(
        math.hypot(factor[3, 0], factor[3, 1]), math.hypot(factor[3, 2], factor[3, 3])
    )
    drifts = ramp(abs(left_mps) / left_sigma_mps, parameters.lateral_speed_sigmas)

    is_aligned = not vehicle.is_relative and abs(left_mps) < parameters.lane_change_slope * abs(
        forward_mps
    )
    is_ahead = is_aligned and forward_mps > parameters.driving_mps
    is_oncoming = is_aligned and forward_mps < -parameters.driving_mps
    free_share = drifts * (parameters.oncoming_free_share if is_aligned and not is_ahead else 1.0)
    seen_mps2 = -_turned(traffic.accelerations_mps2[row], angle)[0]
    seen_mps2 = max(seen_mps2, traffic.slowdowns_mps2[row])
    onset_mps2 = parameters.flow_braking_mps2 if vehicle.has_flow else parameters.seen_braking_mps2
    unseen_mps2 = parameters.unseen_braking_mps2 * ramp(seen_mps2, onset_mps2)
    if is_ahead and unseen_mps2 > 0 and not (vehicle.is_guessed or traffic.is_ranged[row]):
        for step, time_s in enumerate(TIMES_S):
            path_m[step, 0] = (
                path_m[0, 0] + slowing(forward_mps, seen_mps2 + unseen_mps2, time_s)[0]
            )

    # A box says little about the heading of what stands, and most of that lines up with the road.
    askew = drifts * math.asin(abs(math.sin(traffic.headings_rad[row] - angle)))
    length_m, width_m = traffic.sizes_m[row, 0], traffic.sizes_m[row, 1]
    # A vehicle that stands is unlikely to set off or to slide aside, whereas a person may.
    moves = 1.0 if label == _PERSON else min(math.hypot(forward_mps, left_mps) / 3, 1.0)
    is_alongside = is_ahead and label != _PERSON and vehicle.flank_m > 0
    is_alongside &= path_m[0, 0] < vehicle.front_m - parameters.wing_m
    is_alongside &= abs(path_m[0, 1]) > (vehicle.width_m + width_m) / 2
    return Course(
        path_m=path_m,
        left_mps=left_mps,
        factor=factor,
        pedal_mps2=moves * parameters.pedal_mps2[label],
        swerve_mps2=moves * parameters.swerve_mps2[label],
        free_share=1.0 if label == _PERSON else free_share * moves,
        enters_lane=is_ahead and label != _PERSON and abs(path_m[0, 1]) > parameters.in_lane_m,
        drift_share=min(parameters.drift_sigma_mps / left_sigma_mps, 1.0),
        road_error_m=is_oncoming * paths.young_curvature * path_m[0, 0] ** 2 / 2,
        is_on_foot=label == _PERSON,
        is_obstacle=label >= _CAR and abs(left_mps) < parameters.driving_mps,
        length_m=length_m * math.cos(askew) + width_m * math.sin(askew),
        width_m=length_m * math.sin(askew) + width_m * math.cos(askew),
        is_alongside=is_alongside,
        wing_m=vehicle.flank_m if is_alongside else parameters.wing_m,
    )


@compiled
def draw_future(
    course: Course, future: int, places_m: Floats, vehicle: Vehicle, parameters: HazardParameters
) -> None:
    """Set the road user's places in one future, in the form of `Course.path_m`."""
    normals, factor = NORMALS[future], course.factor
    along_m = left_m = along_mps = left_mps = 0.0
    for i in range(4):
        along_m += factor[0, i] * normals[i]
        left_m += factor[1, i] * normals[i]
        along_mps += factor[2, i] * normals[i]
        left_mps += factor[3, i] * normals[i]
    pedal_mps2, swerve_mps2 = (
        course.pedal_mps2 * normals[PEDAL],
        course.swerve_mps2 * normals[SWERVE],
    )
    start_m, is_free = course.path_m[0, 1], UNIFORMS[future, INTENT] < course.free_share
    clear_m = abs(start_m) - (vehicle.width_m + course.width_m) / 2
    can_yield = course.is_on_foot and clear_m > parameters.yield_s * abs(course.left_mps)
    yields = can_yield and UNIFORMS[future, INTENT] < parameters.yield_share
    for step, time_s in enumerate(TIMES_S):
        change_m = along_m + (along_mps + pedal_mps2 * time_s / 2) * time_s
        places_m[step, 0] = course.path_m[step, 0] + change_m
        if yields:
            aside_m = start_m
        elif is_free:
            aside_m = course.path_m[step, 1] + (left_mps + swerve_mps2 * time_s / 2) * time_s
            aside_m = 0.0 if course.enters_lane and aside_m * start_m < 0 else aside_m
        else:
            drift_s = time_s / (1 + time_s / parameters.drift_lasts_s)
            aside_m = start_m + course.road_error_m * UNIFORMS[future, EGO_CORNER]
            drift_mps = course.drift_share * (course.left_mps + left_mps)
            aside_m += (drift_mps + swerve_mps2 * drift_s) * drift_s
        places_m[step, 1] = aside_m + left_m


@compiled
def bound_futures(course: Course, bounds_m: Floats) -> None:
    """Set the least and the greatest place at each time that `draw_future` can give."""
    factor, start_m = course.factor, course.path_m[0, 1]
    along_m, left_m = _farthest(factor[0]), _farthest(factor[1])
    along_mps, left_mps = _farthest(factor[2]), _farthest(factor[3])
    for step, time_s in enumerate(TIMES_S):
        chosen_s2 = _FARTHEST_CHOICE * time_s**2
        reach_m = along_m + along_mps * time_s + course.pedal_mps2 * chosen_s2 / 2
        bounds_m[step, 0, 0] = course.path_m[step, 0] - reach_m
        bounds_m[step, 1, 0] = course.path_m[step, 0] + reach_m
        reach_m = left_m + (left_mps + abs(course.left_mps)) * time_s
        reach_m += course.swerve_mps2 * chosen_s2 + abs(course.road_error_m)
        bounds_m[step, 0, 1] = min(start_m, course.path_m[step, 1]) - reach_m
        bounds_m[step, 1, 1] = max(start_m, course.path_m[step, 1]) + reach_m


@compiled
def _farthest(weights: Floats) -> float:
    """Return the most that any future draws from one row of a factor (Cauchy-Schwarz)."""
    squares = 0.0
    for weight in weights:
        squares += weight**2
    return _FARTHEST_DRAW * math.sqrt(squares)


@compiled
def _cholesky(covariance: Floats, angle_rad: float) -> Floats:
    """Return the factor of a 4x4 covariance of place and velocity, in axes turned by this angle."""
    factor = np.zeros((4, 4))
    for i in range(4):
        for j in range(i + 1):
            rest = covariance[i, j]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            factor[i, j] = rest / factor[j, j] if j < i else math.sqrt(max(rest, 1e-9))
    for at in (0, 2):
        for j in range(4):
            factor[at, j], factor[at + 1, j] = _turned(factor[at : at + 2, j].copy(), angle_rad)
    return factor


@compiled
def _turned(vector: Floats, angle_rad: float) -> tuple[float, float]:
    """Return the parts along and across a direction."""
    cos, sin = math.cos(angle_rad), math.sin(angle_rad)
    return vector[0] * cos + vector[1] * sin, vector[1] * cos - vector[0] * sin
