"""Holds the speedometer and the compass to what the satellite fixes show.

Either can be plausible and wrong: a frozen odometer, a speed in km/h, a heading from north. The
vehicle would then seem to stand or to slide sideways, and nothing would be in its way.
"""

from __future__ import annotations

import cmath
import math

from gaze_fusion_ros.geometry.angles import wrap
from gaze_fusion_ros.tracking.gnss import Place

# A stretch is judged once it is this long, and this many standard deviations of its ends.
_STRETCH_S, _STRETCH_SIGMAS = 0.4, 10.0
# Over a longer time, or at a lower speed, the vehicle may have turned or reversed on the way.
_LONGEST_S, _SLOWEST_MPS = 4.0, 3.0
_SPEED_RATIOS = (0.6, 1.6)
_COURSE_RAD = math.radians(25)
# One stretch that disagrees may hold a jump of the fix.
_DISPUTES = 2


class CrossCheck:
    """Compares each stretch between two fixes with what the other sensors said along it."""

    def __init__(self) -> None:
        # Sums over this stretch. Headings are summed as unit vectors.
        self._speeds, self._speed_sum_mps, self._facing = 0, 0.0, 0j
        self._start: Place | None = None
        self._speed_disputes = self._yaw_disputes = 0

    @property
    def trusts_speed(self) -> bool:
        """False from a few stretches that disagree until one that agrees."""
        return self._speed_disputes < _DISPUTES

    @property
    def trusts_yaw(self) -> bool:
        """The same for the compass."""
        return self._yaw_disputes < _DISPUTES

    def hear_speed(self, speed_mps: float) -> None:
        """Take a reading of the speedometer."""
        self._speeds += 1
        self._speed_sum_mps += speed_mps

    def hear_yaw(self, yaw_rad: float) -> None:
        """Take a reading of the compass."""
        self._facing += cmath.rect(1, yaw_rad)

    def take(self, place: Place) -> None:
        """Take a fix, and judge the stretch that it ends, if it ends one."""
        start = self._start or place
        elapsed_s = (place.stamp_ns - start.stamp_ns) / 1e9
        east, north = place.position_m - start.position_m
        distance_m = math.hypot(east, north)
        least_m = _STRETCH_SIGMAS * math.hypot(place.sigma_m, start.sigma_m)
        is_long = elapsed_s >= _STRETCH_S and distance_m >= least_m
        if is_long and elapsed_s <= _LONGEST_S and distance_m >= _SLOWEST_MPS * elapsed_s:
            self._judge(distance_m / elapsed_s, math.atan2(north, east))
        if is_long or elapsed_s > _LONGEST_S or not self._start:
            self._start = place
            self._speeds, self._speed_sum_mps, self._facing = 0, 0.0, 0j

    def _judge(self, speed_mps: float, course_rad: float) -> None:
        said_mps = self._speed_sum_mps / max(self._speeds, 1)
        if self._speeds:
            agrees = _SPEED_RATIOS[0] <= abs(said_mps) / speed_mps <= _SPEED_RATIOS[1]
            self._speed_disputes = 0 if agrees else self._speed_disputes + 1
        if self._facing:
            facing_rad = course_rad + math.pi * (said_mps < -_SLOWEST_MPS / 2)
            # Not cmath.phase, which raises where an angle underflows.
            said_rad = math.atan2(self._facing.imag, self._facing.real)
            agrees = abs(wrap(said_rad - facing_rad)) <= _COURSE_RAD
            self._yaw_disputes = 0 if agrees else self._yaw_disputes + 1
