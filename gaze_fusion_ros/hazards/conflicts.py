"""Time to collision, from the two footprints along their paths.

For a lead vehicle and constant speeds this is Eq. 7 of the cooperative perception paper: the gap
over the closing speed.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.config import VehicleSettings
from gaze_fusion_ros.hazards.courses import Traffic, course_of, place_at
from gaze_fusion_ros.hazards.ego_paths import (
    EgoPathPredictor,
    EgoPaths,
    arc_coordinates,
    extrapolated,
)
from gaze_fusion_ros.hazards.looming import Looming
from gaze_fusion_ros.results import EgoState, Tracks
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.support.arrays import Bools, Floats
from gaze_fusion_ros.support.compiled import compiled

# Fine enough that no car can pass through the vehicle between two of them.
_TIMES_S = np.linspace(0, 5, 101)
# Sideways, the footprints must overlap by this many standard deviations of the road user's course,
# but never by more than this share of the most that they can. In a conflict, touching is enough.
_OVERLAP_SIGMAS, _MOST_OVERLAP_SHARE = 1.0, 0.5
# There is ever less time for that benefit of the doubt from here on.
_IMMINENT_S = 1.5
# A driver who will be standing by then can do nothing more about what comes.
STANDING_MPS = 1.0
# People walk up to a standing vehicle, and that is no conflict.
_WALKING_MPS = 1.8
# A closing speed that is not this many standard deviations above zero may be noise. Once a
# conflict has begun, less keeps it going.
_CLOSING_SIGMAS, _STILL_CLOSING_SIGMAS = 1.7, 1.2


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


class ConflictFinder:
    """Compares each road user's path with the vehicle's."""

    def __init__(self, vehicle: VehicleSettings) -> None:
        _load_compiled_code()
        self._footprint_m = float(vehicle.front_m), float(vehicle.rear_m), float(vehicle.width_m)
        self._ego_paths = EgoPathPredictor()
        self._looming = Looming(vehicle)
        self._ongoing: set[int] = set()

    def update(self, frame: Frame, tracks: Tracks, ego: EgoState | None) -> Conflicts:
        """Return each track's conflict with the vehicle."""
        self._ego_paths.observe(frame.stamp_ns, ego)
        speed_mps = 0.0 if ego is None else ego.velocity_mps[0]
        closing_mps = speed_mps - tracks.velocities_mps[:, 0]
        # A dead speedometer says that the vehicle stands, so that is taken as saying nothing.
        moving = ego if speed_mps >= STANDING_MPS else None
        ttc_s = np.full(len(tracks), np.inf)
        (rows,) = (closing_mps > (_WALKING_MPS if ego and not moving else 0.0)).nonzero()
        if len(rows):
            ongoing = np.array([i in self._ongoing for i in tracks.ids.tolist()], bool)
            vehicle = _Vehicle(*self._footprint_m, is_relative=moving is None)
            paths = self._ego_paths.predict(moving, _TIMES_S)
            times_s = _times_to_collision(Traffic.of(tracks), closing_mps, ongoing, vehicle, paths)
            ttc_s[rows] = times_s[rows]
        self._ongoing = set(tracks.ids[ttc_s < np.inf].tolist())
        for approach in self._looming.update(frame, tracks, ego):
            # The filter knows more, so the boxes overrule it only by more than their own noise.
            if approach.latest_s < ttc_s[approach.row]:
                ttc_s[approach.row] = approach.ttc_s
                closing_mps[approach.row] = approach.closing_mps
        return Conflicts(ttc_s, closing_mps)


@compiled
def _times_to_collision(
    traffic: Traffic, closing_mps: Floats, ongoing: Bools, vehicle: _Vehicle, paths: EgoPaths
) -> Floats:
    ttcs_s = np.zeros(len(ongoing))
    for row in range(len(ongoing)):
        sigmas = _STILL_CLOSING_SIGMAS if ongoing[row] else _CLOSING_SIGMAS
        is_closing = closing_mps[row] > sigmas * math.sqrt(traffic.covariances[row, 2, 2])
        ttcs_s[row] = math.inf
        if is_closing and traffic.positions_m[row, 0] > vehicle.front_m:
            ttc_s = _first_contact_s(traffic, row, 0.0 if ongoing[row] else 1.0, vehicle, paths)
            if ttc_s < math.inf and not _is_shielded(traffic, row, vehicle, paths.curvature):
                ttcs_s[row] = ttc_s
    return ttcs_s


@compiled
def _first_contact_s(
    traffic: Traffic, row: int, doubt: float, vehicle: _Vehicle, paths: EgoPaths
) -> float:
    """Return when a track first touches the vehicle on its arc, if it does on all of its paths.

    `doubt` is the share of the usual overlap that it takes.
    """
    course, path = course_of(traffic, row, paths.curvature, vehicle.is_relative), traffic.paths[row]
    # The vehicle's rectangle grows by the road user's, which then is a point (Minkowski sum).
    length_m = vehicle.front_m + vehicle.rear_m + course.length_m
    reach_m = (vehicle.width_m + course.width_m) / 2
    ttc_s, gap_m, touched = math.inf, 0.0, np.zeros(len(paths.strays_m))
    for step, time_s in enumerate(_TIMES_S):
        along_m, left_m, sigma_m = place_at(course, path, time_s)
        bumper_m = paths.travel_m[step] + vehicle.front_m
        before_m, gap_m = gap_m, along_m - course.length_m / 2 - bumper_m
        is_moving = vehicle.is_relative or paths.speed_mps[step] >= STANDING_MPS
        if not (is_moving and -length_m <= gap_m <= 0):
            continue
        margin_m = min(_OVERLAP_SIGMAS * sigma_m, _MOST_OVERLAP_SHARE * reach_m)
        margin_m *= min(time_s / _IMMINENT_S, 1.0) * doubt
        for each in range(len(touched)):
            if abs(left_m - paths.strays_m[each, step]) <= reach_m - margin_m:
                touched[each] = 1
        if touched[0] and ttc_s == math.inf:
            early = gap_m / (gap_m - before_m) if before_m > 0 else 0.0
            ttc_s = (step - early) * _TIMES_S[1]
    return ttc_s if touched.all() else math.inf


@compiled
def _is_shielded(traffic: Traffic, row: int, vehicle: _Vehicle, curvature: float) -> bool:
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


@cache
def _load_compiled_code() -> None:
    """Call each entry point on no tracks, so that no frame waits for it."""
    row, table, stack = np.empty(0), np.empty((0, 0)), np.empty((0, 0, 0))
    traffic = Traffic(np.empty(0, bool), table, table, table, table, stack, table, row, stack)
    paths = EgoPaths(1.0, *extrapolated(0.0, 0.0, 0.0, 0.0, row))
    vehicle = _Vehicle(0.0, 0.0, 0.0, is_relative=False)
    _times_to_collision(traffic, row, np.empty(0, bool), vehicle, paths)
