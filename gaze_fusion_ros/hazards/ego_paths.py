"""The paths that the vehicle may plausibly take.

The likeliest is an arc. Each sampled future travels along it at its own pace, and strays from it.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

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
from gaze_fusion_ros.results import EgoState
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.compiled import compiled

# Below this speed, yaw rate over speed is noise and not a curvature.
_CRAWL_MPS = 1.5
_STRAIGHT_PER_M = 1e-6


class EgoPaths(NamedTuple):
    """An arc from `base_link`. The arrays' rows are the futures, and their columns `TIMES_S`."""

    curvature: float
    """In radians a metre, and never 0."""
    youth: float
    """From 1, for a bend that has just begun and may not be the road's, towards 0."""
    steers: float
    """From 0 to 1: how surely the driver is steering, and so ready to steer round something."""
    travel_m: Floats
    speed_mps: Floats
    stray_m: Floats
    """How far the future lies to the left of the arc."""


class EgoPathPredictor:
    """Extrapolates the vehicle's speed and steering."""

    def __init__(self, parameters: HazardParameters) -> None:
        self._parameters = parameters
        self._stamp_ns: int | None = None
        self._usual_curvature = self._recent_curvature = 0.0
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
        steered = _beyond(curvature - self._usual_curvature, self._slack(ego))
        sideways_mps2 = abs(steered) * float(ego.velocity_mps[0]) ** 2
        self._steering_mps2 = max(sideways_mps2, (1 - slow) * self._steering_mps2)
        is_steady = curvature * self._usual_curvature > 0
        self._steady_s = self._steady_s + elapsed_s if is_steady else 0.0
        self._usual_curvature += slow * (curvature - self._usual_curvature)
        self._recent_curvature += fast * (curvature - self._recent_curvature)
        self._stamp_ns = stamp_ns

    def predict(self, ego: EgoState | None) -> EgoPaths:
        """Return the paths. Without ego motion the vehicle stands, and all else moves past it."""
        if ego is None:
            return EgoPaths(_STRAIGHT_PER_M, 0.0, 0.0, *np.zeros((3, FUTURES, len(TIMES_S))))
        parameters, speed_mps = self._parameters, max(float(ego.velocity_mps[0]), 0.0)
        curvature, change = self._steering(ego)
        wander = parameters.wander_mps2 / max(speed_mps, parameters.slowest_wander_mps) ** 2
        youth = math.exp(-self._steady_s / parameters.curvature_means_s[0])
        sigma = math.hypot(
            parameters.steering_change_share * change,
            wander,
            parameters.young_bend_share * youth * curvature,
        )
        curvature = math.copysign(max(abs(curvature), _STRAIGHT_PER_M), curvature)
        steers = float(np.interp(self._steering_mps2, parameters.steering_mps2, (0, 1)))
        motion = speed_mps, float(ego.acceleration_mps2), curvature, sigma
        return EgoPaths(curvature, youth, steers, *sampled(*motion, parameters.record))

    def _steering(self, ego: EgoState) -> tuple[float, float]:
        """Return the curvature that the driver means, and by how much it has lately changed."""
        slack = self._slack(ego)
        change = _beyond(_curvature(ego) - self._usual_curvature, slack)
        trend = _beyond(_curvature(ego) - self._recent_curvature, slack)
        return self._usual_curvature + change + self._parameters.steering_lead * trend, abs(change)

    def _slack(self, ego: EgoState) -> float:
        """Return the change of curvature that is noise, or only keeps the lane."""
        parameters, speed_mps = self._parameters, max(float(ego.velocity_mps[0]), _CRAWL_MPS)
        lane_keeping = min(
            parameters.lane_keeping_mps2 / speed_mps**2, 1 / parameters.lane_keeping_radius_m
        )
        return lane_keeping + math.sqrt(ego.covariance[-1, -1]) / speed_mps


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
def arc_coordinates(curvature: float, x_m: float, y_m: float) -> tuple[float, float]:
    """Return how far along the arc a point lies, and how far to its left."""
    sin, cos = curvature * x_m, 1 - curvature * y_m
    return math.atan2(sin, cos) / curvature, (1 - math.hypot(sin, cos)) / curvature


@compiled
def slowing(speed_mps: float, braking_mps2: float, time_s: float) -> tuple[float, float]:
    """Return the distance covered, and the speed left, by what brakes to a stand."""
    moving_s = min(time_s, speed_mps / braking_mps2)
    kept_mps = speed_mps - braking_mps2 * moving_s
    return (speed_mps + kept_mps) / 2 * moving_s, kept_mps


def _beyond(value: float, limit: float) -> float:
    return math.copysign(max(abs(value) - limit, 0.0), value)


def _curvature(ego: EgoState) -> float:
    return ego.yaw_rate_rps / max(float(ego.velocity_mps[0]), _CRAWL_MPS)
