"""Feeds satellite fixes to the ego filter, and finds the heading where nothing else gives it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from pymap3d import geodetic2enu

from gaze_fusion_ros.ego.filter import EAST, FORWARD, NORTH, YAW, EgoFilter
from gaze_fusion_ros.geometry.angles import turn
from gaze_fusion_ros.samples import GnssFix
from gaze_fusion_ros.support.arrays import Floats

# A receiver that states no covariance is taken to have no corrections either.
_UNSTATED_SIGMA_M = 2.5
# No receiver is better than the first; one that is worse than the second says nothing of motion.
_BEST_SIGMA_M, _WORST_SIGMA_M = 0.02, 10.0
# Two fixes give a course once they are this many standard deviations, and a metre, apart.
_BASELINE_SIGMAS, _BASELINE_M = 5.0, 1.0
# A vehicle that has not covered that baseline in this time is all but standing.
_STANDING_S = 2.0
# Multipath passes quickly. Fixes that disagree with the filter for longer than this are right.
_DISPUTE_S = 0.5
_FASTEST_MPS = 100.0
# A standard deviation that changes by this factor from one fix to the next is a new solution.
_NEW_SOLUTION_RATIO = 1.5
# A tangent plane's north and scale hold only nearby. Within this, north is good to 0.05 degrees.
_PLANE_DEG = 0.05
# Some receivers hold their position at a standstill. Above this speed, a repeated one is frozen,
# unless it is only the fixes that give the speed, and firm braking can have ended it meanwhile.
_HOLDING_MPS, _BRAKING_MPS2 = 1.5, 6.0


@dataclass(frozen=True, slots=True, eq=False)
class Place:
    """A fix in east-north axes."""

    stamp_ns: int
    position_m: Floats
    sigma_m: float
    fix: GnssFix

    def shares_offset_with(self, other: Place) -> bool:
        """Return whether both are of one solution. Fixed, float and single each lie elsewhere."""
        better_m, worse_m = sorted((self.sigma_m, other.sigma_m))
        return self.fix.status == other.fix.status and worse_m < _NEW_SOLUTION_RATIO * better_m


class RepeatedFixes:
    """Tells a frozen receiver from one that holds its position at a standstill."""

    def __init__(self) -> None:
        self.is_frozen = False
        self._first: Place | None = None
        """The first fix at the latest position."""
        self._step_mps = math.inf
        """The speed that led there."""

    def is_repeat(self, place: Place, speed_mps: float, *, has_speedometer: bool) -> bool:
        """Take a fix at the filter's speed. Tell whether it is the last position to the digit."""
        first, elapsed_s = self._first, self.held_s(place.stamp_ns)
        if first and _degrees(first.fix) == _degrees(place.fix):
            if not has_speedometer:
                # The filter lags behind slow fixes.
                speed_mps = min(speed_mps, self._step_mps) - _BRAKING_MPS2 * elapsed_s
            self.is_frozen |= speed_mps > _HOLDING_MPS
            return True
        if first and elapsed_s > 0:
            self._step_mps = math.dist(first.position_m, place.position_m) / elapsed_s
        self._first, self.is_frozen = place, False
        return False

    def held_s(self, stamp_ns: int) -> float:
        """Return for how long the position has been the same."""
        return (stamp_ns - self._first.stamp_ns) / 1e9 if self._first else 0.0


class GnssAiding:
    """Keeps the map pose on the fixes, in east-north-up axes that start at the first one."""

    def __init__(self, ego: EgoFilter) -> None:
        self._ego = ego
        self._anchor: Place | None = None
        """Where the plane touches the Earth. It follows the vehicle."""
        self._agreed: Place | None = None
        """The last fix that the filter agreed with; None while it is not on the map."""
        self._start: Place | None = None

    @staticmethod
    def is_usable(fix: GnssFix) -> bool:
        """Return whether the fix is precise enough to be worth taking."""
        entries = [] if fix.covariance is None else fix.covariance.ravel().tolist()
        return all(abs(entry) <= _WORST_SIGMA_M**2 for entry in entries)

    def place(self, fix: GnssFix) -> Place:
        """Return where the fix lies, from the first one."""
        sigma_m = math.sqrt(_noise(fix).trace() / 2)
        anchor = self._anchor or Place(fix.stamp_ns, np.zeros(2), sigma_m, fix)
        believed = self._agreed or self._start or anchor
        if math.dist(_degrees(believed.fix), _degrees(anchor.fix)) > _PLANE_DEG:
            anchor = believed
        self._anchor = anchor
        east, north, _ = geodetic2enu(*_degrees(fix), 0, *_degrees(anchor.fix), 0)
        return Place(fix.stamp_ns, anchor.position_m + np.array([east, north]), sigma_m, fix)

    def take(
        self, fix: GnssFix, place: Place, lag_s: float, *, has_compass: bool, has_speed: bool
    ) -> bool:
        """Take a fix from `lag_s` before the filter's time. Return whether it bore on the speed."""
        lever_m = fix.antenna_m[:2] - (self._ego.state.mean[FORWARD] * lag_s, 0)
        if self._agreed:
            # The step between two solutions is no motion. A speedometer shows that by itself, and
            # its dead reckoning is then worth more than a poor fix.
            if not has_speed and not place.shares_offset_with(self._agreed):
                self._put_on_map(place, lever_m)
                return True
            if self._ego.measure_antenna(place.position_m, _noise(fix), lever_m):
                self._agreed = place
                return True
            if fix.stamp_ns - self._agreed.stamp_ns < _DISPUTE_S * 1e9:
                return False
            self._agreed = None
        if has_compass:
            self._put_on_map(place, lever_m)
            return False
        return self._find_course(place, lever_m, has_speed=has_speed)

    def leave_map(self) -> None:
        """Start again from the next fixes, because dead reckoning has broken down."""
        self._agreed = None

    def _find_course(self, place: Place, lever_m: Floats, *, has_speed: bool) -> bool:
        start = self._start = self._start or place
        elapsed_s = (place.stamp_ns - start.stamp_ns) / 1e9
        east, north = place.position_m - start.position_m
        distance_m, sigma_m = math.hypot(east, north), math.hypot(place.sigma_m, start.sigma_m)
        baseline_m = max(_BASELINE_SIGMAS * sigma_m, _BASELINE_M)
        if distance_m < baseline_m:
            standing = elapsed_s >= _STANDING_S * baseline_m / _BASELINE_M
            if standing and not has_speed:
                self._ego.set(FORWARD, 0.0, baseline_m / elapsed_s)
            return standing
        if distance_m > _FASTEST_MPS * elapsed_s:
            self._start = place
            return False
        reversing = has_speed and self._ego.state.mean[FORWARD] < 0
        self._ego.set(
            YAW, math.atan2(north, east) + math.pi * reversing, sigma_m / distance_m + 0.1
        )
        if not has_speed and self._ego.sigma(FORWARD) > sigma_m / elapsed_s:
            self._ego.set(FORWARD, distance_m / elapsed_s, sigma_m / elapsed_s + 2.0)
        self._put_on_map(place, lever_m)
        return True

    def _put_on_map(self, place: Place, lever_m: Floats) -> None:
        east, north = place.position_m - turn(self._ego.state.mean[YAW]) @ lever_m
        self._ego.set(EAST, east, place.sigma_m)
        self._ego.set(NORTH, north, place.sigma_m)
        self._agreed, self._start = place, None


def _degrees(fix: GnssFix) -> tuple[float, float]:
    return fix.latitude_deg, fix.longitude_deg


def _noise(fix: GnssFix) -> Floats:
    """Return the fix's covariance, made positive definite."""
    east, shared, _, north = (
        [0.0] * 4 if fix.covariance is None else fix.covariance.ravel().tolist()
    )
    if min(east, north) <= 0:
        return np.eye(2) * _UNSTATED_SIGMA_M**2
    east, north = max(east, _BEST_SIGMA_M**2), max(north, _BEST_SIGMA_M**2)
    limit = 0.99 * math.sqrt(east * north)
    shared = min(max(shared, -limit), limit)
    return np.array([[east, shared], [shared, north]])
