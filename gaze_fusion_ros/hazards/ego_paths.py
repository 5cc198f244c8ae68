"""The paths that the vehicle may plausibly take.

One extrapolated path sweeps over parked cars whenever the driver steers. So there are several, and
a conflict counts only if it lies on all of them.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.results import EgoState

# Drivers keep their lane with about this much sideways acceleration, without noticing.
# Below this speed the steering wheel wanders no further.
_WANDER_MPS2, _SLOWEST_WANDER_MPS = 0.06, 5.0
# The steering is compared with its mean over this time. On a steady bend the two agree.
_HABIT_S = 1.0
# A difference between them under this acceleration, and over this radius, only keeps the lane.
_LANE_KEEPING_MPS2, _LANE_KEEPING_M = 0.6, 400.0
# A turn tighter than this radius is a corner: it may end. The steering then unwinds with this time
# constant, but only after the last moment for an alert, as the driver may just as well hold it.
_CORNER_M, _CORNER_S, _HELD_S = 40.0, 0.5, 1.5
# Below this speed, yaw rate over speed is noise and not a curvature.
_CRAWL_MPS = 1.0


@dataclass(frozen=True, slots=True, eq=False)
class EgoPaths:
    """Poses of `base_link`: one row a path, one column a time. The first path is the likeliest."""

    x_m: Floats
    y_m: Floats
    heading_rad: Floats
    speed_mps: Floats | None
    """At each time. None where it is unknown, and the road users' paths are relative."""
    curvature: float
    """Of the likeliest path, in radians a metre."""
    curvature_doubt: float
    """How much the driver may yet change it."""


class EgoPathPredictor:
    """Extrapolates the vehicle's speed and steering."""

    def __init__(self) -> None:
        self._stamp_ns: int | None = None
        self._usual_curvature = 0.0

    def observe(self, stamp_ns: int, ego: EgoState | None) -> None:
        """Follow the steering. Call it for every frame."""
        if ego is not None:
            elapsed_s = math.inf if self._stamp_ns is None else (stamp_ns - self._stamp_ns) / 1e9
            weight = -math.expm1(-elapsed_s / _HABIT_S)
            self._usual_curvature += weight * (_curvature(ego) - self._usual_curvature)
            self._stamp_ns = stamp_ns

    def predict(self, ego: EgoState | None, times_s: Floats) -> EgoPaths:
        """Return the paths at these evenly spaced times."""
        if ego is None:
            still = np.zeros((1, len(times_s)))
            return EgoPaths(still, still, still, None, 0.0, 0.0)
        # Braking is counted. Speeding up is not: drivers ease off long before they hit something.
        speed_mps, braking_mps2 = max(ego.velocity_mps[0], 0.0), max(-ego.acceleration_mps2, 1e-9)
        moving_s = np.minimum(times_s, speed_mps / braking_mps2)
        distance_m = speed_mps * moving_s - braking_mps2 * moving_s**2 / 2
        steps_m = np.diff(distance_m, prepend=0.0)
        curvature, change = self._steering(ego)
        turns = _curvatures(curvature, change, speed_mps, times_s) * steps_m
        heading = turns.cumsum(axis=1)
        chord = heading - turns / 2
        return EgoPaths(
            x_m=(steps_m * np.cos(chord)).cumsum(axis=1),
            y_m=(steps_m * np.sin(chord)).cumsum(axis=1),
            heading_rad=heading,
            speed_mps=speed_mps - braking_mps2 * moving_s,
            curvature=curvature,
            curvature_doubt=abs(curvature) if _is_corner(curvature) else change,
        )

    def _steering(self, ego: EgoState) -> tuple[float, float]:
        """Return the curvature that the driver means, and by how much it has lately changed."""
        speed_mps = max(float(ego.velocity_mps[0]), _CRAWL_MPS)
        noise = math.sqrt(ego.covariance[-1, -1]) / speed_mps
        lane_keeping = min(_LANE_KEEPING_MPS2 / speed_mps**2, 1 / _LANE_KEEPING_M)
        change = _beyond(_curvature(ego) - self._usual_curvature, noise + lane_keeping)
        return self._usual_curvature + change, abs(change)


def _beyond(value: float, limit: float) -> float:
    return math.copysign(max(abs(value) - limit, 0.0), value)


def _curvatures(curvature: float, change: float, speed_mps: float, times_s: Floats) -> Floats:
    """Return the present steering held, changed either way, and unwound if in a corner."""
    change += _WANDER_MPS2 / max(speed_mps, _SLOWEST_WANDER_MPS) ** 2
    curvatures = np.empty((4, len(times_s)))
    curvatures[:] = [[curvature], [curvature - change], [curvature + change], [curvature]]
    if _is_corner(curvature):
        curvatures[3] *= np.exp(-np.maximum(times_s - _HELD_S, 0) / _CORNER_S)
    return curvatures


def _curvature(ego: EgoState) -> float:
    return ego.yaw_rate_rps / max(float(ego.velocity_mps[0]), _CRAWL_MPS)


def _is_corner(curvature: float) -> bool:
    return abs(curvature) > 1 / _CORNER_M
