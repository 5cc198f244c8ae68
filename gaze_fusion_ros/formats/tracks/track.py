"""What every log is read into, and the samples that it gives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pymap3d import geodetic2enu

from gaze_fusion_ros.samples import GnssFix, GroundVelocity, Twist
from gaze_fusion_ros.support.arrays import Floats, Ints

# Loggers that save space write a point every few seconds. Across more, the speed is unknown.
_LONGEST_GAP_S = 5.5
# A speed from positions is taken over this long, or the noise of fast receivers would swamp it.
_BASELINE_S = 1.0
# Positions wander by about this much at a standstill, and a course needs more than the second.
_WANDER_MPS, _SLOWEST_COURSE_MPS = 0.4, 2.0
_STEP_NS, _BLOCK_NS = 100_000_000, 60 * 10**9


@dataclass(frozen=True, eq=False)
class Track:
    """Parallel arrays, a row a point, with NaN for what a point lacks."""

    stamps_ns: Ints
    latitudes_deg: Floats
    longitudes_deg: Floats
    speeds_mps: Floats
    is_dated: bool
    """Whether the stamps are Unix times. A date without a time zone is read as UTC."""
    losses: Sequence[str] = ()

    @cached_property
    def times_s(self) -> Floats:
        """Of each point, from the first."""
        return np.asarray((self.stamps_ns - self.stamps_ns[0]) / 1e9)

    @cached_property
    def has_positions(self) -> bool:
        """Whether it is more than a speedometer's log."""
        return int(np.isfinite(self.latitudes_deg).sum()) > 1

    def speed_mps(self, times_s: Floats) -> Floats:
        """Return the logged speed, or else that of the positions, and NaN where it is unknown."""
        logged = _between(times_s, *self._logged_speeds)
        moved = _between(times_s, *self._steps[:2])
        return np.where(np.isnan(logged), moved * (moved > _WANDER_MPS), logged)

    def turn_rate_rps(self, times_s: Floats) -> Floats:
        """Return how fast the course turns to the left, and NaN where that is unknown."""
        before, after = (self._course_rad(times_s + s * _BASELINE_S) for s in (-0.5, 0.5))
        is_moving = self.speed_mps(times_s) > _SLOWEST_COURSE_MPS
        return np.where(is_moving, (after - before) / _BASELINE_S, np.nan)

    def samples(self, shift_ns: int, span: range) -> Iterator[GnssFix | GroundVelocity | Twist]:
        """Yield what falls within `span` once `shift_ns` is added to each stamp.

        Speeds are interpolated, since the core takes a second without one for a lost input.
        """
        zero_ns = int(self.stamps_ns[0]) + shift_ns
        start_ns, stop_ns = max(span.start, zero_ns), int(self.stamps_ns[-1]) + shift_ns + 1
        stop_ns = min(span.stop, stop_ns)
        for since_ns in range(start_ns, stop_ns, _BLOCK_NS):
            block = range(since_ns, min(since_ns + _BLOCK_NS, stop_ns), _STEP_NS)
            found = [*self._velocities(block, zero_ns), *self._fixes(block, shift_ns)]
            yield from sorted(found, key=lambda sample: sample.stamp_ns)

    def _velocities(self, stamps_ns: range, zero_ns: int) -> Iterator[GroundVelocity | Twist]:
        times_s = (np.array(stamps_ns) - zero_ns) / 1e9
        rows = zip(stamps_ns, self.speed_mps(times_s), self._course_rad(times_s), strict=True)
        for stamp_ns, speed_mps, course_rad in rows:
            if np.isfinite(speed_mps + course_rad):
                way = np.array([np.cos(course_rad), np.sin(course_rad)])
                yield GroundVelocity(stamp_ns, speed_mps * way)
            elif np.isfinite(speed_mps):  # A speedometer goes on through a tunnel.
                yield Twist(stamp_ns, np.array([speed_mps, 0, 0]), np.zeros(3))

    def _fixes(self, span: range, shift_ns: int) -> Iterator[GnssFix]:
        rows = range(*self.stamps_ns.searchsorted([span.start - shift_ns, span.stop - shift_ns]))
        for row in rows:
            place = float(self.latitudes_deg[row]), float(self.longitudes_deg[row])
            if np.isfinite(place).all():
                yield GnssFix(int(self.stamps_ns[row]) + shift_ns, *place, None, np.zeros(3))

    def _course_rad(self, times_s: Floats) -> Floats:
        return _between(times_s, self._steps[0], self._steps[2])

    @cached_property
    def _logged_speeds(self) -> tuple[Floats, Floats]:
        is_known = np.isfinite(self.speeds_mps)
        return self.times_s[is_known], self.speeds_mps[is_known]

    @cached_property
    def _steps(self) -> tuple[Floats, Floats, Floats]:
        """The time, speed and course from each position to one about a baseline later."""
        rows = np.isfinite(self.latitudes_deg).nonzero()[0]
        later = self.times_s[rows].searchsorted(self.times_s[rows] + 0.9 * _BASELINE_S)
        first, last = rows[later < len(rows)], rows[later[later < len(rows)]]
        is_near = self.times_s[last] - self.times_s[first] <= _LONGEST_GAP_S
        if not is_near.any():
            return np.empty(0), np.empty(0), np.empty(0)
        first, last = first[is_near], last[is_near]
        to, start = ((self.latitudes_deg[r], self.longitudes_deg[r], 0) for r in (last, first))
        east, north, _ = geodetic2enu(*to, *start)
        since_s, until_s = self.times_s[first], self.times_s[last]
        middles_s, speeds_mps = (since_s + until_s) / 2, np.hypot(east, north) / (until_s - since_s)
        # The first and the last hold up to the track's ends.
        times_s = np.r_[since_s[0], middles_s, until_s[-1]]
        # A vehicle that stands does not turn, wherever its positions wander.
        has_course = speeds_mps >= min(_SLOWEST_COURSE_MPS, speeds_mps.max())
        moving_rad = np.unwrap(np.arctan2(north, east)[has_course])
        courses_rad = np.interp(times_s, middles_s[has_course], moving_rad)
        return times_s, np.pad(speeds_mps, 1, "edge"), courses_rad


def _between(times_s: Floats, known_s: Floats, values: Floats) -> Floats:
    """Interpolate, but neither beyond the ends nor across a gap."""
    if len(known_s) < 2:
        return np.full(len(times_s), np.nan)
    after = known_s.searchsorted(times_s).clip(1, len(known_s) - 1)
    is_bridged = known_s[after] - known_s[after - 1] <= _LONGEST_GAP_S
    return np.where(is_bridged, np.interp(times_s, known_s, values, np.nan, np.nan), np.nan)
