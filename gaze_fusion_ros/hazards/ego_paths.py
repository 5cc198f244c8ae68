"""The paths that the vehicle may plausibly take.

The likeliest is the steered arc, or the road's course while the driver follows that. Each sampled
future travels along it at its own pace, and strays from it.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.hazards.curves import CURVATURE, HEADING, KNOTS_M, at_distance, curve_of, ramp
from gaze_fusion_ros.hazards.draws import (
    EGO_CORNER,
    EGO_PEDAL,
    EGO_STEERING,
    FUTURES,
    NORMALS,
    TIMES_S,
    UNIFORMS,
)
from gaze_fusion_ros.hazards.parameters import HazardParameters
from gaze_fusion_ros.hazards.road_course import RoadCourse
from gaze_fusion_ros.hazards.traffic import Traffic
from gaze_fusion_ros.results import EgoState
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.support.arrays import Bools, Floats
from gaze_fusion_ros.support.compiled import compiled

# Below this speed, yaw rate over speed is noise and not a curvature.
_CRAWL_MPS = 1.5
# A curvature that is this many times further off than lane keeping explains begins a new stretch.
_NEW_STRETCH_SLACKS = 2.0
# Drivers steer for the place that they will reach in about this time.
_PREVIEW_S, _LEAST_PREVIEW_M = 1.0, 6.0
# A course that differs from the arc by no more than this is the same lane.
_LANE_PLAY_M = 0.3
# Up to this speed, a signal announces a turn: on such a radius, in about this time, or at once when
# the wheel has gone these shares of the way.
_FASTEST_TURN_MPS, _TIGHTEST_TURN_M, _TURN_MPS2, _TURN_SIGMA_M = 8.0, 8.0, 3.0, 0.5
_TURN_STARTS_S, _TURN_BEGUN_SHARES = 1.5, (0.1, 0.4)
# Above it, a change of one lane in four seconds.
_LANE_CHANGE_M = 3.5 * np.sin(math.pi / 2 * np.minimum(TIMES_S / 4, 1)) ** 2


class EgoPaths(NamedTuple):
    """A curve, and motions along it. Their rows are the futures, and their columns `TIMES_S`."""

    curve: Floats
    young_curvature: float
    """The part of its curvature that has just begun, and may not be the road's."""
    steers: float
    """From 0 to 1: how surely the driver is steering, and so ready to steer round something."""
    travel_m: Floats
    speed_mps: Floats
    stray_m: Floats
    """How far the future lies to the left of the curve."""


class EgoPathPredictor:
    """Extrapolates the vehicle's speed and steering."""

    def __init__(self, parameters: HazardParameters) -> None:
        self._parameters = parameters
        self._stamp_ns: int | None = None
        self._usual_curvature = self._recent_curvature = 0.0
        self._stretch_curvature, self._stretch_frames = 0.0, 0
        """The mean since this bend or straight began. The usual one lags, as it holds the last."""
        self._steady_s = 0.0
        """How long the bend has kept its side."""
        self._steering_mps2 = 0.0
        """The lateral acceleration's recent peak."""

    def observe(self, stamp_ns: int, ego: EgoState | None) -> None:
        """Follow the steering. Call it for every frame."""
        if ego is None:
            return
        parameters, curvature = self._parameters, _curvature(ego)
        elapsed_s = math.inf if self._stamp_ns is None else (stamp_ns - self._stamp_ns) / 1e9
        slow, fast = (-math.expm1(-elapsed_s / mean_s) for mean_s in parameters.curvature_means_s)
        # At the first frame, a bend has not been seen to last, and so counts as steering.
        slack = self._slack(ego)
        steered = _beyond(curvature - self._usual_curvature, slack)
        sideways_mps2 = abs(steered) * float(ego.velocity_mps[0]) ** 2
        self._steering_mps2 = max(sideways_mps2, (1 - slow) * self._steering_mps2)
        is_steady = curvature * self._usual_curvature > 0
        self._steady_s = self._steady_s + elapsed_s if is_steady else 0.0
        self._usual_curvature += slow * (curvature - self._usual_curvature)
        self._recent_curvature += fast * (curvature - self._recent_curvature)
        off = curvature - self._stretch_curvature
        is_new = abs(off) > _NEW_STRETCH_SLACKS * slack
        self._stretch_frames = 1 if is_new else self._stretch_frames + 1
        self._stretch_curvature += max(slow, 1 / self._stretch_frames) * off
        self._stamp_ns = stamp_ns

    def predict(self, ego: EgoState | None) -> EgoPaths:
        """Return the paths round the arc. Without ego motion it stands, and all else moves past."""
        if ego is None:
            return EgoPaths(_arc(0.0), 0.0, 0.0, *np.zeros((3, FUTURES, len(TIMES_S))))
        parameters, speed_mps = self._parameters, max(float(ego.velocity_mps[0]), 0.0)
        curvature, change = self._steering(ego)
        wander = parameters.wander_mps2 / max(speed_mps, parameters.slowest_wander_mps) ** 2
        youth = math.exp(-self._steady_s / parameters.curvature_means_s[0])
        sigma = math.hypot(
            parameters.steering_change_share * change,
            wander,
            parameters.young_bend_share * youth * curvature,
        )
        steers = float(np.interp(self._steering_mps2, parameters.steering_mps2, (0, 1)))
        motion = speed_mps, float(ego.acceleration_mps2), curvature, sigma
        futures = sampled(*motion, parameters.record)
        return EgoPaths(_arc(curvature), youth * curvature, steers, *futures)

    def _steering(self, ego: EgoState) -> tuple[float, float]:
        """Return the curvature that the driver means, and by how much it has lately changed."""
        curvature, slack = _curvature(ego), self._slack(ego)
        # A stretch that began on a wild turn rate must not lead further off than the usual mean.
        _, mean, _ = sorted((self._usual_curvature, self._stretch_curvature, curvature))
        held = mean + _beyond(curvature - mean, slack)
        change = _beyond(curvature - self._usual_curvature, slack)
        trend = _beyond(curvature - self._recent_curvature, slack)
        return held + self._parameters.steering_lead * trend, abs(change)

    def _slack(self, ego: EgoState) -> float:
        """Return the change of curvature that is noise, or only keeps the lane."""
        parameters, speed_mps = self._parameters, max(float(ego.velocity_mps[0]), _CRAWL_MPS)
        lane_keeping = min(
            parameters.lane_keeping_mps2 / speed_mps**2, 1 / parameters.lane_keeping_radius_m
        )
        return lane_keeping + math.sqrt(ego.covariance[-1, -1]) / speed_mps


def signalled(
    paths: EgoPaths, ego: EgoState, traffic: Traffic, parameters: HazardParameters
) -> tuple[EgoPaths, Bools]:
    """Return the paths that the turn signal announces, and the road users whom they concern.

    A driver does not turn into the cars that line a street, nor change into a lane that has them.
    """
    side, speed_mps = ego.turn_signal, float(ego.velocity_mps[0])
    if speed_mps > _FASTEST_TURN_MPS:
        changed = paths._replace(stray_m=paths.stray_m + side * _LANE_CHANGE_M)
        return changed, traffic.velocities_mps[:, 0] > parameters.driving_mps
    radius_m = max(_TIGHTEST_TURN_M, speed_mps**2 / _TURN_MPS2)
    begun = np.interp(side * _curvature(ego) * radius_m, _TURN_BEGUN_SHARES, (0, 1))
    start_m = speed_mps * _TURN_STARTS_S * (1 - begun)
    turns_rad = np.clip((KNOTS_M - start_m) / radius_m, 0, math.pi / 2)
    # A turn that starts sooner or later shifts the side street along our own.
    shifts_m = _TURN_SIGMA_M + start_m / 3 * np.sin(np.interp(paths.travel_m, KNOTS_M, turns_rad))
    strays_m = shifts_m * NORMALS[:, EGO_STEERING, None]
    turned = paths._replace(curve=curve_of(side * turns_rad, 0.0), stray_m=strays_m)
    return turned, traffic.labels < Label.CAR


@compiled
def sampled(
    speed_mps: float,
    acceleration_mps2: float,
    curvature: float,
    curvature_sigma: float,
    parameters: HazardParameters,
) -> tuple[Floats, Floats, Floats]:
    """Return the arrays of `EgoPaths`."""
    shape = FUTURES, len(TIMES_S)
    travels_m, speeds_mps, strays_m = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    is_corner = abs(curvature) > 1 / parameters.corner_radius_m
    for future in range(FUTURES):
        pedal_mps2 = acceleration_mps2 + parameters.ego_pedal_mps2 * NORMALS[future, EGO_PEDAL]
        steering = curvature_sigma * NORMALS[future, EGO_STEERING]
        corner_m = speed_mps * parameters.corner_lasts_s * UNIFORMS[future, EGO_CORNER]
        for step, time_s in enumerate(TIMES_S):
            travel_m, kept_mps = slowing(speed_mps, max(-pedal_mps2, 1e-9), time_s)
            pushed_s = min(time_s, parameters.throttle_held_s)
            gained_mps = max(pedal_mps2, 0.0) * pushed_s
            travel_m += gained_mps * (time_s - pushed_s / 2)
            travels_m[future, step], speeds_mps[future, step] = travel_m, kept_mps + gained_mps
            strays_m[future, step] = steering * travel_m**2 / 2
            if is_corner:
                strays_m[future, step] -= curvature * max(travel_m - corner_m, 0.0) ** 2 / 2
    return travels_m, speeds_mps, strays_m


@compiled
def along_road(
    paths: EgoPaths, road: RoadCourse, speed_mps: float, parameters: HazardParameters
) -> EgoPaths:
    """Bend the paths to the road, if that clearly leaves the arc and the driver follows it."""
    sigmas_m = road.offset_sigmas_m + _LANE_PLAY_M
    clear = ramp((np.abs(road.offsets_m) / sigmas_m).max(), parameters.road_sigmas)
    preview_m = max(speed_mps * _PREVIEW_S, _LEAST_PREVIEW_M)
    share = clear * (1 - ramp(abs(at_distance(road.offsets_m, preview_m)), parameters.off_road_m))
    if not share:
        return paths
    arc = paths.curve[:, HEADING]
    curve = curve_of(arc + share * (road.curve[:, HEADING] - arc), paths.curve[-1, CURVATURE])
    strays_m = (1 - share) * paths.stray_m
    for future in range(FUTURES):
        for step in range(len(TIMES_S)):
            sigma_m = at_distance(road.offset_sigmas_m, paths.travel_m[future, step])
            strays_m[future, step] += share * sigma_m * NORMALS[future, EGO_STEERING]
    young = (1 - share) * paths.young_curvature
    return EgoPaths(curve, young, paths.steers, paths.travel_m, paths.speed_mps, strays_m)


@compiled
def slowing(speed_mps: float, braking_mps2: float, time_s: float) -> tuple[float, float]:
    """Return the distance covered, and the speed left, by what brakes to a stand."""
    moving_s = min(time_s, speed_mps / braking_mps2)
    kept_mps = speed_mps - braking_mps2 * moving_s
    return (speed_mps + kept_mps) / 2 * moving_s, kept_mps


def _arc(curvature: float) -> Floats:
    return curve_of(curvature * KNOTS_M, curvature)


def _beyond(value: float, limit: float) -> float:
    return math.copysign(max(abs(value) - limit, 0.0), value)


def _curvature(ego: EgoState) -> float:
    """The steering angle leads the yaw rate, so it is the better where there is one."""
    if ego.steering_curvature is not None:
        return ego.steering_curvature
    return ego.yaw_rate_rps / max(float(ego.velocity_mps[0]), _CRAWL_MPS)
