"""Time to collision, from the two footprints along their paths.

For a lead vehicle and constant speeds this is Eq. 7 of the cooperative perception paper: the gap
over the closing speed.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.config import VehicleSettings
from gaze_fusion_ros.hazards.ego_paths import (
    EgoPathPredictor,
    EgoPaths,
    arc_coordinates,
    extrapolated,
    slowing,
)
from gaze_fusion_ros.hazards.looming import Looming
from gaze_fusion_ros.hazards.parameters import HazardParameters, Ramp
from gaze_fusion_ros.results import EgoState, Tracks
from gaze_fusion_ros.samples import Frame, Label
from gaze_fusion_ros.support.arrays import Bools, Floats
from gaze_fusion_ros.support.compiled import compiled

# Fine enough that no car can pass through the vehicle between two of them.
_TIMES_S = np.linspace(0, 5, 101)
# A driver who will be standing by then can do nothing more about what comes.
STANDING_MPS = 1.0


@dataclass(frozen=True, slots=True, eq=False)
class Conflicts:
    """Parallel to the tracks."""

    ttc_s: Floats
    """Infinite where no collision is predicted."""
    closing_mps: Floats
    """How fast the gap along the vehicle's axis shrinks now."""


class _Vehicle(NamedTuple):
    front_m: float
    rear_m: float
    width_m: float
    is_relative: bool
    """Without ego motion it stands, and all else moves past it."""


class _Traffic(NamedTuple):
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
    def of(tracks: Tracks) -> _Traffic:
        """Return copies, so that compiled code meets one kind of array."""
        copies = [getattr(tracks, name).copy() for name in _Traffic._fields[1:]]
        return _Traffic(tracks.labels >= Label.CAR.value, *copies)


class _Course(NamedTuple):
    """What one road user is taken to do, against an arc of this curvature."""

    curvature: float
    along_m: float
    left_m: float
    forward_mps: float
    lateral_weight: float
    """From 0 to 1: how much of its sideways motion is extrapolated."""
    enters_lane: bool
    braking_mps2: float
    """Above 0, it replaces the pace of the track's own path."""
    place_m2: float
    speed_m2ps2: float
    """The variances across the arc."""
    length_m: float
    width_m: float
    """The footprint's extent along and across the arc."""


class ConflictFinder:
    """Compares each road user's path with the vehicle's."""

    def __init__(self, vehicle: VehicleSettings, parameters: HazardParameters) -> None:
        _load_compiled_code(parameters)
        self._parameters = parameters
        self._footprint_m = float(vehicle.front_m), float(vehicle.rear_m), float(vehicle.width_m)
        self._ego_paths = EgoPathPredictor(parameters)
        self._looming = Looming(vehicle)
        self._ongoing: set[int] = set()

    def update(self, frame: Frame, tracks: Tracks, ego: EgoState | None) -> Conflicts:
        """Return each track's conflict with the vehicle."""
        self._ego_paths.observe(frame.stamp_ns, ego)
        speed_mps = 0.0 if ego is None else ego.velocity_mps[0]
        closing_mps = speed_mps - tracks.velocities_mps[:, 0]
        # A dead speedometer says that the vehicle stands, so that counts only if it is confirmed.
        is_standing = ego is not None and ego.is_speed_confirmed and speed_mps < STANDING_MPS
        moving = ego if is_standing or speed_mps >= STANDING_MPS else None
        ttc_s = np.full(len(tracks), np.inf)
        (rows,) = (
            closing_mps > (self._parameters.walking_mps if ego and not moving else 0.0)
        ).nonzero()
        if len(rows):
            ongoing = np.array([i in self._ongoing for i in tracks.ids.tolist()], bool)
            vehicle = _Vehicle(*self._footprint_m, is_relative=moving is None)
            paths = self._ego_paths.predict(moving, _TIMES_S)
            times_s = _times_to_collision(
                _Traffic.of(tracks), closing_mps, ongoing, vehicle, paths, self._parameters.record
            )
            ttc_s[rows] = times_s[rows]
        self._ongoing = set(tracks.ids[ttc_s < np.inf].tolist())
        for approach in self._looming.update(frame, tracks, ego):
            # The filter knows more, so the boxes overrule it only by more than their own noise.
            if not is_standing and approach.latest_s < ttc_s[approach.row]:
                ttc_s[approach.row] = approach.ttc_s
                closing_mps[approach.row] = approach.closing_mps
        return Conflicts(ttc_s, closing_mps)


@compiled
def _times_to_collision(
    traffic: _Traffic,
    closing_mps: Floats,
    ongoing: Bools,
    vehicle: _Vehicle,
    paths: EgoPaths,
    parameters: HazardParameters,
) -> Floats:
    ttcs_s = np.zeros(len(ongoing))
    for row in range(len(ongoing)):
        sigmas = parameters.still_closing_sigmas if ongoing[row] else parameters.closing_sigmas
        is_closing = closing_mps[row] > sigmas * math.sqrt(traffic.covariances[row, 2, 2])
        ttcs_s[row] = math.inf
        if is_closing and traffic.positions_m[row, 0] > vehicle.front_m:
            ttc_s = _first_contact_s(
                traffic, row, 0.0 if ongoing[row] else 1.0, vehicle, paths, parameters
            )
            if ttc_s < math.inf and not _is_shielded(traffic, row, vehicle, paths.curvature):
                ttcs_s[row] = ttc_s
    return ttcs_s


@compiled
def _first_contact_s(
    traffic: _Traffic,
    row: int,
    margin_share: float,
    vehicle: _Vehicle,
    paths: EgoPaths,
    parameters: HazardParameters,
) -> float:
    """Return when a track first touches the vehicle on its arc, if it does on all of its paths.

    `margin_share` is the share of the usual lateral overlap that a contact takes.
    """
    course, path = (
        _course_of(traffic, row, paths.curvature, vehicle, parameters),
        traffic.paths[row],
    )
    # The vehicle's rectangle grows by the road user's, which then is a point (Minkowski sum).
    length_m = vehicle.front_m + vehicle.rear_m + course.length_m
    reach_m = (vehicle.width_m + course.width_m) / 2
    ttc_s, gap_m, touched = math.inf, 0.0, np.zeros(len(paths.strays_m))
    for step, time_s in enumerate(_TIMES_S):
        along_m, left_m, sigma_m = _place_at(course, path, time_s)
        bumper_m = paths.travel_m[step] + vehicle.front_m
        before_m, gap_m = gap_m, along_m - course.length_m / 2 - bumper_m
        is_moving = vehicle.is_relative or paths.speed_mps[step] >= STANDING_MPS
        if not (is_moving and -length_m <= gap_m <= 0):
            continue
        margin_m = min(parameters.overlap_sigmas * sigma_m, parameters.max_overlap_share * reach_m)
        margin_m *= min(time_s / parameters.imminent_s, 1.0) * margin_share
        for each in range(len(touched)):
            if abs(left_m - paths.strays_m[each, step]) <= reach_m - margin_m:
                touched[each] = 1
        if touched[0] and ttc_s == math.inf:
            early = gap_m / (gap_m - before_m) if before_m > 0 else 0.0
            ttc_s = (step - early) * _TIMES_S[1]
    return ttc_s if touched.all() else math.inf


@compiled
def _is_shielded(traffic: _Traffic, row: int, vehicle: _Vehicle, curvature: float) -> bool:
    """Tell whether it is a vehicle behind a nearer one on the path, which is hit first.

    Little but its roof shows of such a one, so its range is a guess.
    """
    if not traffic.is_vehicle[row]:
        return False
    positions_m, bounds = traffic.positions_m, traffic.bounds
    own_m, _ = arc_coordinates(curvature, positions_m[row, 0], positions_m[row, 1])
    middle = (bounds[row, 0] + bounds[row, 2]) / 2
    for other, is_vehicle in enumerate(traffic.is_vehicle):
        along_m, left_m = arc_coordinates(curvature, positions_m[other, 0], positions_m[other, 1])
        is_on_path = is_vehicle and abs(left_m) < vehicle.width_m / 2
        is_nearer = along_m + traffic.sizes_m[other, 0] < own_m
        if is_on_path and is_nearer and bounds[other, 0] < middle < bounds[other, 2]:
            return True
    return False


@compiled
def _course_of(
    traffic: _Traffic, row: int, curvature: float, vehicle: _Vehicle, parameters: HazardParameters
) -> _Course:
    """Return one track's course. Without ego motion, its velocity is relative."""
    x_m, y_m = traffic.positions_m[row, 0], traffic.positions_m[row, 1]
    along_m, left_m = arc_coordinates(curvature, x_m, y_m)
    angle = curvature * along_m
    forward_mps, left_mps = _turned(traffic.velocities_mps[row], angle)
    speed_m2ps2 = _variance_across(traffic.covariances[row], 2, angle)
    lateral_weight = _ramp(abs(left_mps) / math.sqrt(speed_m2ps2), parameters.lateral_speed_sigmas)

    is_ahead = forward_mps > parameters.driving_mps and not vehicle.is_relative
    follows_road = is_ahead and abs(left_mps) < parameters.lane_change_slope * forward_mps
    seen_mps2 = -_turned(traffic.accelerations_mps2[row], angle)[0]
    unseen_mps2 = parameters.unseen_braking_mps2 * _ramp(seen_mps2, parameters.seen_braking_mps2)

    # A box says little about the heading of what stands, and most of that lines up with the road.
    askew = lateral_weight * math.asin(abs(math.sin(traffic.headings_rad[row] - angle)))
    length_m, width_m = traffic.sizes_m[row, 0], traffic.sizes_m[row, 1]
    return _Course(
        curvature=curvature,
        along_m=along_m,
        left_m=left_m,
        forward_mps=forward_mps,
        lateral_weight=lateral_weight,
        enters_lane=follows_road and abs(left_m) > parameters.in_lane_m,
        braking_mps2=seen_mps2 + unseen_mps2 if follows_road and unseen_mps2 > 0 else 0.0,
        place_m2=_variance_across(traffic.covariances[row], 0, angle),
        speed_m2ps2=speed_m2ps2,
        length_m=length_m * math.cos(askew) + width_m * math.sin(askew),
        width_m=length_m * math.sin(askew) + width_m * math.cos(askew),
    )


@compiled
def _place_at(course: _Course, path: Floats, time_s: float) -> tuple[float, float, float]:
    """Return how far along the arc it will be, how far to its left, and the sigma of that."""
    steps = time_s / path[1, 0]
    step = min(int(steps), len(path) - 2)
    x_m = path[step, 1] + (steps - step) * (path[step + 1, 1] - path[step, 1])
    y_m = path[step, 2] + (steps - step) * (path[step + 1, 2] - path[step, 2])
    along_m, left_m = arc_coordinates(course.curvature, x_m, y_m)
    left_m = course.left_m + course.lateral_weight * (left_m - course.left_m)
    if course.enters_lane and left_m * course.left_m < 0:
        left_m = 0.0
    if course.braking_mps2 > 0:
        along_m = course.along_m + slowing(course.forward_mps, course.braking_mps2, time_s)[0]
    variance_m2 = course.place_m2 + course.speed_m2ps2 * (course.lateral_weight * time_s) ** 2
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
def _ramp(value: float, ends: Ramp) -> float:
    """Return 0 up to the first end, and 1 from the second."""
    return min(max((value - ends[0]) / (ends[1] - ends[0]), 0.0), 1.0)


def _load_compiled_code(parameters: HazardParameters) -> None:
    """Call each entry point on no tracks, so that no frame waits for it."""
    row, table, stack = np.empty(0), np.empty((0, 0)), np.empty((0, 0, 0))
    traffic = _Traffic(np.empty(0, bool), table, table, table, table, stack, table, row, stack)
    paths = EgoPaths(1.0, *extrapolated(0.0, 0.0, 0.0, 0.0, row, parameters.record))
    vehicle = _Vehicle(0.0, 0.0, 0.0, is_relative=False)
    _times_to_collision(traffic, row, np.empty(0, bool), vehicle, paths, parameters.record)
