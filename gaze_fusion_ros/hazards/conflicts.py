"""The probability of contact within the next seconds, and the time to it.

Each road user and the vehicle are played through the same sampled futures, and their footprints are
compared. For a lead vehicle and constant speeds, the time is Eq. 7 of the cooperative perception
paper: the gap over the closing speed.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from gaze_fusion_ros.config import VehicleSettings
from gaze_fusion_ros.hazards.courses import Course, Vehicle, bound_futures, course_of, draw_future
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
from gaze_fusion_ros.hazards.looming import Approach, Looming
from gaze_fusion_ros.hazards.parameters import HazardParameters
from gaze_fusion_ros.hazards.road_course import RoadCourse, RoadEstimator
from gaze_fusion_ros.hazards.slowdowns import Slowdowns
from gaze_fusion_ros.hazards.traffic import Traffic, is_beside, parked, stand_still
from gaze_fusion_ros.results import EgoState, Fused, Tracks
from gaze_fusion_ros.samples import Frame, Label
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.compiled import compiled

# A driver who will be standing by then can do nothing more about what comes.
STANDING_MPS = 0.7
_CAR = Label.CAR.value
# Over a longer time, two drivers side by side correct what drifts them together.
_FLANK_S = 3.0
_WANDERS = NORMALS[:, EGO_STEERING, None] * TIMES_S**2 / 2
"""How far each future strays under a sideways acceleration with a sigma of 1 m/s^2."""
_Ways: TypeAlias = list[tuple[EgoPaths, Floats | float]]
"""Each with the most that a conflict on it counts for."""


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

    @staticmethod
    def none(closing_mps: Floats, forecasts: Floats) -> Conflicts:
        """Return no conflict for any of these tracks."""
        nothing = np.zeros(len(closing_mps))
        return Conflicts(nothing, nothing + np.inf, closing_mps, forecasts)

    def dismissed(self) -> Conflicts:
        """Return the same without any conflict."""
        return Conflicts.none(self.closing_mps, self.forecasts)


class ConflictFinder:
    """Compares each road user's futures with the vehicle's."""

    def __init__(self, vehicle: VehicleSettings, parameters: HazardParameters) -> None:
        self._parameters = parameters
        self._footprint_m = float(vehicle.front_m), float(vehicle.width_m)
        self._length_m = float(vehicle.front_m + vehicle.rear_m)
        self._ego_paths = EgoPathPredictor(parameters)
        self._road = RoadEstimator()
        self._looming = Looming(vehicle)
        self._slowdowns = Slowdowns()
        self._load_compiled_code()

    def update(self, frame: Frame, tracks: Tracks, ego: EgoState | None) -> Conflicts:
        """Return each track's conflict with the vehicle."""
        parameters, speed_mps = self._parameters, ego.velocity_mps[0] if ego else 0.0
        self._ego_paths.observe(frame.stamp_ns, ego)
        closing_mps = speed_mps - tracks.velocities_mps[:, 0]
        moving = ego if speed_mps >= STANDING_MPS else None
        fused = tracks.fused
        pictured = fused.pictured if fused else tracks
        slowdowns_mps2 = self._slowdowns.update(frame.stamp_ns, pictured, moving)
        traffic = Traffic.of(tracks, _by_fused_row(slowdowns_mps2, tracks))
        arc = self._ego_paths.predict(moving)
        curvature = float(arc.curve[0, CURVATURE])
        road = self._road.update(frame, traffic, ego, curvature) if ego else None
        forecasts = road_forecasts(traffic, road) if road else tracks.paths
        conflicts = Conflicts.none(closing_mps, forecasts)
        if not len(tracks) or (ego and ego.is_speed_confirmed and not moving):
            return conflicts

        vehicle = Vehicle(
            *self._footprint_m,
            is_relative=moving is None,
            has_flow=frame.flow is not None,
            is_guessed=frame.camera.horizon_sigma_rad > 0,
            flank_m=self._length_m if tracks.fused else 0.0,
        )
        stands = parked(traffic)
        ways = self._ways(arc, road, moving, traffic, slice(None))
        self._play(conflicts, traffic, tracks.existences, vehicle, ways)
        if fused and (doubts := self._second_opinions(conflicts, fused)).any():
            own = Traffic.of(pictured, slowdowns_mps2)
            ways = self._ways(arc, road, moving, own, fused.rows)
            second = Conflicts.none(speed_mps - own.velocities_mps[:, 0], own.paths)
            self._play(second, own, fused.pictured.existences * doubts, vehicle, ways)
            self._take_worse(conflicts, second, fused.rows)
        if not moving:
            # The vehicle may stand, or its speedometer be dead. People walk up to one that stands.
            conflicts.probabilities[closing_mps < parameters.walking_mps] = 0
        conflicts.ttc_s[conflicts.probabilities < parameters.conflict_probability] = np.inf

        # Under a guessed camera, a box's height is too rough a range to overrule a track.
        for seen in () if vehicle.is_guessed else self._looming.update(frame, pictured, ego):
            approach = seen._replace(row=int(fused.rows[seen.row])) if fused else seen
            if approach.row < 0:
                continue
            # Vehicles that stand together bear the ego motion out, so their boxes loom by noise.
            is_explained = moving and stands[approach.row] and stands.sum() > 1
            if not (is_explained or _is_shielded(traffic, approach.row, vehicle, arc.curve)):
                self._overrule(conflicts, approach, vehicle)
        return conflicts

    def _play(
        self, worst: Conflicts, traffic: Traffic, existences: Floats, vehicle: Vehicle, ways: _Ways
    ) -> None:
        """Put each road user's likeliest contact, on any of the ways, into `worst`."""
        parameters = self._parameters
        for paths, most in ways:
            futures = paths
            if vehicle.is_guessed:
                stray_m = paths.stray_m + parameters.guessed_wander_mps2 * _WANDERS
                futures = paths._replace(stray_m=stray_m)
            chances, times_s = _contacts(traffic, vehicle, futures, parameters.record)
            chances = np.minimum(chances, most) * existences
            is_worse = chances > worst.probabilities
            worst.probabilities[is_worse] = chances[is_worse]
            worst.ttc_s[is_worse] = times_s[is_worse]

    def _second_opinions(self, conflicts: Conflicts, fused: Fused) -> Bools:
        """Tell for which of the main camera's tracks its own conflict counts too.

        Either source may be wrong, and a wrong list must neither hide nor delay a warning.
        """
        is_due = fused.is_ranged & (
            conflicts.probabilities >= self._parameters.conflict_probability
        )
        doubts: Bools = fused.is_disputed | (is_due[fused.rows] & (fused.rows >= 0))
        return doubts

    def _take_worse(self, conflicts: Conflicts, own: Conflicts, rows: Ints) -> None:
        """Take the camera's conflicts for these rows where likelier, or sure and sooner."""
        is_sure = own.probabilities >= self._parameters.alert_probability
        is_worse = own.probabilities > conflicts.probabilities[rows]
        is_worse &= conflicts.probabilities[rows] < self._parameters.alert_probability
        is_worse |= is_sure & (own.ttc_s < conflicts.ttc_s[rows])
        conflicts.probabilities[rows[is_worse]] = own.probabilities[is_worse]
        conflicts.ttc_s[rows[is_worse]] = own.ttc_s[is_worse]
        conflicts.closing_mps[rows[is_worse]] = own.closing_mps[is_worse]

    def _ways(
        self,
        arc: EgoPaths,
        road: RoadCourse | None,
        ego: EgoState | None,
        traffic: Traffic,
        rows: Ints | slice,
    ) -> _Ways:
        """Return the ways that the driver may take. `ego` is None unless the vehicle moves.

        `traffic` is these rows of what the road was found from. Its parked cars come to a stand.
        """
        if not (road and ego):
            return [(arc, 1.0)]
        parameters, unsure = self._parameters, self._parameters.unsure_probability
        paths = along_road(arc, road, float(ego.velocity_mps[0]), parameters.record)
        is_lined_up = is_beside(traffic, paths.curve, self._footprint_m[1])
        is_lined_up &= self._road.is_in_row[rows]
        stand_still(traffic, is_lined_up)
        ways: _Ways = [(arc, 1.0)]
        if not np.array_equal(paths.curve, arc.curve):
            # A driver who is not steering may miss the bend, and a row or a trail may follow
            # another road. So the arc stays in play, and for people and riders it always does.
            is_corner = abs(arc.curve[0, CURVATURE]) > 1 / parameters.corner_radius_m
            for_vehicles, on_road = (unsure, 1.0) if road.is_marked else (1.0, unsure)
            if is_corner or arc.steers:
                for_vehicles, on_road = 0.0, 1.0
            # What seems to end a row may have stopped in our lane.
            lines_road = is_lined_up & self._road.row_goes_on[rows]
            on_arc = np.where(traffic.labels >= _CAR, for_vehicles * ~lines_road, 1.0)
            ways = [(arc, on_arc), (paths, on_road)]
        if ego.turn_signal:  # It may come long before its turn.
            turned, concerns = signalled(paths, ego, traffic, parameters)
            ways.append((turned, unsure * concerns))
        return ways

    def _overrule(self, conflicts: Conflicts, approach: Approach, vehicle: Vehicle) -> None:
        """Take what the boxes say, if it differs from the filter by more than their own noise."""
        row, least = approach.row, self._parameters.alert_probability
        # With flow and ego motion, the filter knows the closing speed far better than boxes do.
        is_doubled = approach.closing_mps > 2 * conflicts.closing_mps[row]
        if is_doubled and vehicle.has_flow and not vehicle.is_relative:
            return
        if approach.latest_s < conflicts.ttc_s[row] or conflicts.probabilities[row] < least:
            conflicts.ttc_s[row], conflicts.closing_mps[row] = approach.ttc_s, approach.closing_mps
            conflicts.probabilities[row] = max(conflicts.probabilities[row], least)

    def _load_compiled_code(self) -> None:
        """Call each entry point on no tracks, so that no frame waits for it."""
        row, table, stack = np.empty(0), np.empty((0, 2)), np.empty((0, 0, 0))
        columns, flags = (table, table, table, table, stack, table, row, stack), np.empty(0, bool)
        traffic = Traffic(np.empty(0, int), *columns, flags, flags, row)
        road = self._road.load_compiled_code(traffic)
        road_forecasts(traffic, road)
        stand_still(traffic, parked(traffic))
        futures = sampled(0.0, 0.0, 0.0, 0.0, self._parameters.record)
        paths = EgoPaths(self._ego_paths.predict(None).curve, 0.0, 0.0, *futures)
        along_road(paths, road, 0.0, self._parameters.record)
        is_beside(traffic, paths.curve, 0.0)
        vehicle = Vehicle(
            0.0, 0.0, is_relative=False, has_flow=False, is_guessed=False, flank_m=0.0
        )
        _is_shielded(traffic._replace(labels=np.zeros(1, int)), 0, vehicle, paths.curve)
        _contacts(traffic, vehicle, paths, self._parameters.record)


def _by_fused_row(own: Floats, tracks: Tracks) -> Floats:
    """Return the values of the main camera's tracks in the rows of all tracks, and 0 elsewhere."""
    if not (fused := tracks.fused):
        return own
    values, is_published = np.zeros(len(tracks)), fused.rows >= 0
    values[fused.rows[is_published]] = own[is_published]
    return values


@compiled
def _contacts(
    traffic: Traffic, vehicle: Vehicle, paths: EgoPaths, parameters: HazardParameters
) -> tuple[Floats, Floats]:
    """Return the probabilities of contact, and the median times to it."""
    count = len(traffic.labels)
    probabilities, ttcs_s = np.zeros(count), np.full(count, math.inf)
    places_m, times_s = np.zeros((len(TIMES_S), 2)), np.zeros(FUTURES)
    theirs_m, ours_m = np.zeros((len(TIMES_S), 2, 2)), _bounds_of(paths)
    for row in range(count):
        course, hits = course_of(traffic, row, paths, vehicle, parameters), 0
        bound_futures(course, theirs_m)
        if not _may_touch(theirs_m, ours_m, course, vehicle):
            continue
        if _is_shielded(traffic, row, vehicle, paths.curve):
            continue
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
    return probabilities, ttcs_s


@compiled
def _bounds_of(paths: EgoPaths) -> Floats:
    """Return the vehicle's least and greatest place at each time, over all its futures."""
    bounds_m = np.zeros((len(TIMES_S), 2, 2))
    for step in range(len(TIMES_S)):
        for axis, places_m in enumerate((paths.travel_m, paths.stray_m)):
            bounds_m[step, 0, axis] = places_m[:, step].min()
            bounds_m[step, 1, axis] = places_m[:, step].max()
    return bounds_m


@compiled
def _may_touch(theirs_m: Floats, ours_m: Floats, course: Course, vehicle: Vehicle) -> bool:
    """Tell from the bounds of all futures whether any can have a contact. Mostly none can."""
    middles_m = vehicle.front_m - course.wing_m / 2, 0.0
    halves_m = (course.wing_m + course.length_m) / 2, (vehicle.width_m + course.width_m) / 2
    if theirs_m[0, 1, 0] - middles_m[0] < -halves_m[0] and not course.is_alongside:
        return False
    for step in range(1, len(TIMES_S)):
        is_near = True
        for axis in range(2):
            least_m, most_m = math.inf, -math.inf
            for end in (step - 1, step):
                least_m = min(least_m, theirs_m[end, 0, axis] - ours_m[end, 1, axis])
                most_m = max(most_m, theirs_m[end, 1, axis] - ours_m[end, 0, axis])
            is_near &= least_m - halves_m[axis] <= middles_m[axis] <= most_m + halves_m[axis]
        if is_near:
            return True
    return False


@compiled
def _contact_s(
    places_m: Floats,
    course: Course,
    vehicle: Vehicle,
    paths: EgoPaths,
    future: int,
    parameters: HazardParameters,
) -> float:
    """Return when a road user at these places first touches the vehicle where that counts."""
    # The vehicle's rectangle grows by the road user's, which then is a point (Minkowski sum).
    half_length_m = (course.wing_m + course.length_m) / 2
    half_width_m = (vehicle.width_m + course.width_m) / 2
    middle_m = vehicle.front_m - course.wing_m / 2
    ahead_m = left_m = 0.0
    for step in range(len(TIMES_S)):
        last_ahead_m, last_left_m = ahead_m, left_m
        ahead_m = places_m[step, 0] - paths.travel_m[future, step] - middle_m
        left_m = places_m[step, 1] - paths.stray_m[future, step]
        if not step or min(last_ahead_m, ahead_m) > half_length_m:
            continue
        if TIMES_S[step] > _FLANK_S if course.is_alongside else last_ahead_m < -half_length_m:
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
            # What has come in behind the vehicle is a follower.
            is_new &= not course.is_alongside or enters_side > enters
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

    Little but its roof shows of such a one, so its range is a guess. What the main camera has
    is shielded only by what it has too, so that no ghost in a list can hide it.
    """
    if traffic.labels[row] < _CAR:
        return False
    positions_m, bounds = traffic.positions_m, traffic.bounds
    middle = (bounds[row, 0] + bounds[row, 2]) / 2
    for other, label in enumerate(traffic.labels):
        is_as_sure = traffic.is_pictured[other] or not traffic.is_pictured[row]
        if label >= _CAR and is_as_sure and bounds[other, 0] < middle < bounds[other, 2]:
            x_m, y_m = positions_m[other, 0], positions_m[other, 1]
            is_nearer = x_m + traffic.sizes_m[other, 0] < positions_m[row, 0]
            if is_nearer and abs(coordinates(curve, x_m, y_m)[1]) < vehicle.width_m / 2:
                return True
    return False
