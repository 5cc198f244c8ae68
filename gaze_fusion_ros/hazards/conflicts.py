"""The probability of contact within the next seconds, and the time to it.

Each road user and the vehicle are played through the same sampled futures, and their footprints are
compared. For a lead vehicle and constant speeds, the time is Eq. 7 of the cooperative perception
paper: the gap over the closing speed.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.config import VehicleSettings
from gaze_fusion_ros.hazards.courses import Course, Vehicle, course_of, draw_future
from gaze_fusion_ros.hazards.curves import CURVATURE, coordinates
from gaze_fusion_ros.hazards.draws import EGO_STEERING, FUTURES, NORMALS, TIMES_S
from gaze_fusion_ros.hazards.ego_paths import (
    EgoPathPredictor,
    EgoPaths,
    along_road,
    sampled,
    signalled,
)
from gaze_fusion_ros.hazards.forecasts import road_forecasts
from gaze_fusion_ros.hazards.looming import Looming
from gaze_fusion_ros.hazards.parameters import HazardParameters
from gaze_fusion_ros.hazards.road_course import RoadEstimator
from gaze_fusion_ros.hazards.traffic import Traffic, parked, stand_still
from gaze_fusion_ros.results import EgoState, Tracks
from gaze_fusion_ros.samples import Frame, Label
from gaze_fusion_ros.support.arrays import Bools, Floats
from gaze_fusion_ros.support.compiled import compiled

# A driver who will be standing by then can do nothing more about what comes.
STANDING_MPS = 0.7
_CAR = Label.CAR.value
_WANDERS = NORMALS[:, EGO_STEERING, None] * TIMES_S**2 / 2
"""How far each future strays under a sideways acceleration with a sigma of 1 m/s^2."""


@dataclass(frozen=True, slots=True, eq=False)
class Conflicts:
    """Parallel to the tracks."""

    probabilities: Floats
    ttc_s: Floats
    """The median over the futures with a contact. Infinite where those are too few."""
    closing_mps: Floats
    """How fast the gap along the vehicle's axis shrinks now."""
    forecasts: Floats
    """The tracks' paths, bent to the road where its course is known."""


class ConflictFinder:
    """Compares each road user's futures with the vehicle's."""

    def __init__(self, vehicle: VehicleSettings, parameters: HazardParameters) -> None:
        self._parameters = parameters
        self._footprint_m = float(vehicle.front_m), float(vehicle.width_m)
        self._ego_paths = EgoPathPredictor(parameters)
        self._road = RoadEstimator()
        self._looming = Looming(vehicle)
        self._load_compiled_code()

    def update(self, frame: Frame, tracks: Tracks, ego: EgoState | None) -> Conflicts:
        """Return each track's conflict with the vehicle."""
        parameters, speed_mps = self._parameters, ego.velocity_mps[0] if ego else 0.0
        self._ego_paths.observe(frame.stamp_ns, ego)
        closing_mps = speed_mps - tracks.velocities_mps[:, 0]
        moving = ego if speed_mps >= STANDING_MPS else None
        traffic, paths = Traffic.of(tracks), self._ego_paths.predict(moving)
        forecasts = tracks.paths
        if ego:
            road = self._road.update(frame, traffic, ego, float(paths.curve[0, CURVATURE]))
            forecasts = road_forecasts(traffic, road)
            if moving:
                paths = along_road(paths, road, float(speed_mps), parameters.record)
                stand_still(traffic, self._road.is_in_row)
        if not len(tracks) or (ego and ego.is_speed_confirmed and not moving):
            never_s = np.full(len(tracks), np.inf)
            return Conflicts(np.zeros(len(tracks)), never_s, closing_mps, forecasts)

        vehicle = Vehicle(
            *self._footprint_m,
            is_relative=moving is None,
            has_flow=frame.flow is not None,
            is_guessed=frame.camera.horizon_sigma_rad > 0,
        )
        if vehicle.is_guessed:
            paths = paths._replace(
                stray_m=paths.stray_m + parameters.guessed_wander_mps2 * _WANDERS
            )
        probabilities, ttc_s, is_shielded = _contacts(traffic, vehicle, paths, parameters.record)
        if moving and moving.turn_signal:
            # A signal may come long before its turn, so it only adds conflicts, and none is sure.
            turned, concerns = signalled(paths, moving, traffic, parameters)
            chances, times_s, _ = _contacts(traffic, vehicle, turned, parameters.record)
            chances = np.minimum(chances * concerns, parameters.signal_probability)
            is_added = chances > probabilities
            probabilities[is_added], ttc_s[is_added] = chances[is_added], times_s[is_added]
        probabilities *= tracks.existences
        if not moving:
            # The vehicle may stand, or its speedometer be dead. People walk up to one that stands.
            probabilities[closing_mps < parameters.walking_mps] = 0
        ttc_s[probabilities < parameters.conflict_probability] = np.inf
        # Under a guessed camera, a box's height is too rough a range to overrule a track.
        for approach in self._looming.update(frame, tracks, ego) if not vehicle.is_guessed else ():
            # The filter knows more, so the boxes overrule it only by more than their own noise.
            row, is_sure = approach.row, probabilities[approach.row] >= parameters.alert_probability
            # Vehicles that stand together bear the ego motion out, so their boxes loom by noise.
            stands = parked(Traffic.of(tracks))
            is_explained = is_shielded[row] or (moving and stands[row] and stands.sum() > 1)
            if not is_explained and (approach.latest_s < ttc_s[row] or not is_sure):
                ttc_s[row], closing_mps[row] = approach.ttc_s, approach.closing_mps
                probabilities[row] = max(probabilities[row], parameters.alert_probability)
        return Conflicts(probabilities, ttc_s, closing_mps, forecasts)

    def _load_compiled_code(self) -> None:
        """Call each entry point on no tracks, so that no frame waits for it."""
        row, table, stack = np.empty(0), np.empty((0, 2)), np.empty((0, 0, 0))
        traffic = Traffic(np.empty(0, int), table, table, table, table, stack, table, row, stack)
        road = self._road.load_compiled_code(traffic)
        road_forecasts(traffic, road)
        stand_still(traffic, parked(traffic))
        futures = sampled(0.0, 0.0, 0.0, 0.0, self._parameters.record)
        paths = EgoPaths(self._ego_paths.predict(None).curve, 0.0, 0.0, *futures)
        along_road(paths, road, 0.0, self._parameters.record)
        _contacts(
            traffic,
            Vehicle(0.0, 0.0, is_relative=False, has_flow=False, is_guessed=False),
            paths,
            self._parameters.record,
        )


@compiled
def _contacts(
    traffic: Traffic, vehicle: Vehicle, paths: EgoPaths, parameters: HazardParameters
) -> tuple[Floats, Floats, Bools]:
    """Return the probabilities of contact, the median times to it, and which are shielded."""
    count = len(traffic.labels)
    probabilities, ttcs_s = np.zeros(count), np.full(count, math.inf)
    places_m, times_s = np.zeros((len(TIMES_S), 2)), np.zeros(FUTURES)
    is_shielded = np.zeros(count, np.bool_)
    for row in range(count):
        is_shielded[row] = _is_shielded(traffic, row, vehicle, paths.curve)
        if is_shielded[row]:
            continue
        course, hits = course_of(traffic, row, paths, vehicle, parameters), 0
        for future in range(FUTURES):
            draw_future(course, future, places_m, vehicle, parameters)
            time_s = _contact_s(places_m, course, vehicle, paths, future, parameters)
            if time_s < math.inf:
                at = hits
                while at and times_s[at - 1] > time_s:  # An insertion sort.
                    times_s[at], at = times_s[at - 1], at - 1
                times_s[at], hits = time_s, hits + 1
        if hits:
            probabilities[row], ttcs_s[row] = hits / FUTURES, times_s[hits // 2]
    return probabilities, ttcs_s, is_shielded


@compiled
def _contact_s(
    places_m: Floats,
    course: Course,
    vehicle: Vehicle,
    paths: EgoPaths,
    future: int,
    parameters: HazardParameters,
) -> float:
    """Return when a road user at these places first touches the vehicle's front or front wings."""
    # The vehicle's rectangle grows by the road user's, which then is a point (Minkowski sum).
    half_length_m = (parameters.wing_m + course.length_m) / 2
    half_width_m = (vehicle.width_m + course.width_m) / 2
    middle_m = vehicle.front_m - parameters.wing_m / 2
    ahead_m = left_m = 0.0
    for step in range(len(TIMES_S)):
        last_ahead_m, last_left_m = ahead_m, left_m
        ahead_m = places_m[step, 0] - paths.travel_m[future, step] - middle_m
        left_m = places_m[step, 1] - paths.stray_m[future, step]
        if not step or min(last_ahead_m, ahead_m) > half_length_m:
            continue
        if last_ahead_m < -half_length_m:
            break
        enters, leaves = _within(last_ahead_m, ahead_m, half_length_m)
        dodged_m = parameters.dodge_mps2 * TIMES_S[step] ** 2 / 2
        dodged_m = (
            course.is_obstacle * paths.steers * min(dodged_m, parameters.dodge_share * half_width_m)
        )
        enters_side, leaves_side = _within(last_left_m, left_m, half_width_m - dodged_m)
        share = max(enters, enters_side)
        if share <= min(leaves, leaves_side):
            speeds_mps = paths.speed_mps[future]
            speed_mps = speeds_mps[step - 1] + share * (speeds_mps[step] - speeds_mps[step - 1])
            # What seems to touch the vehicle already is beside it, and has been misplaced.
            is_new = step > 1 or share > 0
            is_ours = vehicle.is_relative or speed_mps >= STANDING_MPS
            return float(TIMES_S[step - 1] + share * TIMES_S[1]) if is_new and is_ours else math.inf
    return math.inf


@compiled
def _within(start: float, end: float, limit: float) -> tuple[float, float]:
    """Return the shares of the way from start to end between which it lies within the limit."""
    change = end - start if end != start else 1e-12
    first, second = (-limit - start) / change, (limit - start) / change
    return max(min(first, second), 0.0), min(max(first, second), 1.0)


@compiled
def _is_shielded(traffic: Traffic, row: int, vehicle: Vehicle, curve: Floats) -> bool:
    """Tell whether it is a vehicle behind a nearer one on the path, which is hit first.

    Little but its roof shows of such a one, so its range is a guess.
    """
    if traffic.labels[row] < _CAR:
        return False
    positions_m, bounds = traffic.positions_m, traffic.bounds
    middle = (bounds[row, 0] + bounds[row, 2]) / 2
    for other, label in enumerate(traffic.labels):
        if label >= _CAR and bounds[other, 0] < middle < bounds[other, 2]:
            x_m, y_m = positions_m[other, 0], positions_m[other, 1]
            is_nearer = x_m + traffic.sizes_m[other, 0] < positions_m[row, 0]
            if is_nearer and abs(coordinates(curve, x_m, y_m)[1]) < vehicle.width_m / 2:
                return True
    return False
