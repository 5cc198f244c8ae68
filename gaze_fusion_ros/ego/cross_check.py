"""Holds each ego input to the others, and to what a road vehicle can do.

An input can be plausible and wrong: a frozen odometer, a speed in km/h, a turn rate with the wrong
sign, a heading from north. The vehicle would then seem to stand, or to steer clear of what is in
its way.
"""

from __future__ import annotations

import math
from typing import Literal, TypeAlias

from gaze_fusion_ros.ego.gnss import Place
from gaze_fusion_ros.ego.vote import Quantity, Source, Vote
from gaze_fusion_ros.geometry.angles import wrap

TWIST = Source("the twist", "twist")
ODOMETRY = Source("the odometry's twist", "odometry")
POSES = Source("the odometry's poses", "odometry", rank=1)
GYRO = Source("the IMU's gyro", "imu")
COMPASS = Source("the IMU's compass", "imu")
FIXES = Source("the GNSS fixes", "gnss", rank=2, is_satellite=True)
DOPPLER = Source("the GNSS velocity", "gnss", rank=1, is_satellite=True)

Measure: TypeAlias = Literal["speed", "turn rate"]
_QUANTITIES: dict[Measure, Quantity] = {
    "speed": Quantity(0.5, (-math.inf, 0.1), has_direction=True),
    "turn rate": Quantity(math.radians(0.4), (0.0, 0.0), has_direction=False),
}
_REMEDIES: dict[Measure, str] = {
    "speed": "It must be in m/s, and positive forwards.",
    "turn rate": "It must be in rad/s and positive to the left, and an IMU's axes east-north-up.",
}
_LONGEST_GAP_S = 1.2

# Nobody reverses faster or further than this.
_REVERSE_MPS, _REVERSE_M = 5.5, 50.0
# No tyre holds more sideways acceleration, and no road vehicle spins faster.
_GRIP_MPS2, _FASTEST_TURN_RPS = 12.0, 3.0
# An impossible reading that lasts this long is no glitch. Its source then stays out for a minute.
_GLITCH_S, _BAN_S = 0.2, 60.0

# A stretch between fixes ends once it is this long, and this many standard deviations of its ends,
# or else after the longest time.
_STRETCH_S, _STRETCH_SIGMAS, _LONGEST_STRETCH_S = 0.4, 3.0, 4.0
# Errors of neighbouring fixes are much alike, so two standard deviations bound their difference.
_FIX_SIGMAS = 2.0
# Under this speed a course says little about the heading.
_SLOWEST_COURSE_MPS, _DOPPLER_SIGMA_MPS = 2.0, 0.1
# The antenna's place and the stretch's bend put this much between a course and a sound heading.
_COURSE_RAD = math.radians(25)


class CrossCheck:
    """Hears every reading, and tells which may be used."""

    def __init__(self) -> None:
        self._votes = {measure: Vote(quantity) for measure, quantity in _QUANTITIES.items()}
        self._bans: dict[tuple[Measure, Source], tuple[float, str]] = {}
        """When each source last reported the impossible, and what that was."""
        self._impossible_since_s: dict[tuple[Measure, Source, str], float] = {}
        self._speeds: dict[Source, tuple[float, float]] = {}
        """Each speedometer's last time and reading."""
        self._reversed_m: dict[Source, float] = {}
        self._headings: dict[Source, tuple[float, float]] = {}
        self._stretch_start: Place | None = None
        self._stretch_yaw_rad: float | None = None

    def trusts(self, measure: Measure, source: Source) -> bool:
        """Tell whether a source's readings of this may be used."""
        return source not in self._votes[measure].outvoted and (measure, source) not in self._bans

    def poll(self, time_s: float) -> tuple[str, ...]:
        """Hold the votes, and return a sentence for each source that is distrusted."""
        faults = {}
        for measure, vote in self._votes.items():
            vote.poll(time_s)
            for source, rival in vote.outvoted.items():
                # A course is never used as a turn rate, so there is nothing to leave out.
                if vote.is_final(source) and (measure == "speed" or not source.is_satellite):
                    faults[measure, source] = f"disagrees with that of {rival.name}"
        for key, (banned_s, offence) in list(self._bans.items()):
            if abs(time_s - banned_s) > _BAN_S:
                del self._bans[key]
            else:
                faults[key] = offence
        return tuple(
            f"The {'heading' if source is COMPASS else measure} of {source.name} {offence}, "
            "and is left out. "
            + ("Check the receiver and its antenna." if source.is_satellite else _REMEDIES[measure])
            for (measure, source), offence in faults.items()
        )

    def hear_speed(self, source: Source, time_s: float, speed_mps: float) -> bool:
        """Take a speedometer's reading, and return whether it may be used."""
        self._votes["speed"].integral(source).add_rate(time_s, speed_mps, _LONGEST_GAP_S)
        elapsed_s = min(abs(time_s - self._speeds.get(source, (time_s,))[0]), _LONGEST_GAP_S)
        self._speeds[source] = time_s, speed_mps
        reversed_m = 0.0 if speed_mps > 0.5 else self._reversed_m.get(source, 0.0)
        self._reversed_m[source] = reversed_m = reversed_m - speed_mps * elapsed_s
        is_possible = speed_mps >= -_REVERSE_MPS and (speed_mps > -0.5 or reversed_m < _REVERSE_M)
        offence = "has the vehicle reversing too fast or too far"
        return self._admit("speed", source, time_s, None if is_possible else offence)

    def hear_turn(self, source: Source, time_s: float, rate_rps: float, speed_mps: float) -> bool:
        """Take a turn rate at about this speed, and return whether it may be used."""
        self._votes["turn rate"].integral(source).add_rate(time_s, rate_rps, _LONGEST_GAP_S)
        is_possible = abs(rate_rps) <= _FASTEST_TURN_RPS and abs(rate_rps * speed_mps) <= _GRIP_MPS2
        offence = "is more than a vehicle can turn"
        return self._admit("turn rate", source, time_s, None if is_possible else offence)

    def hear_compass(self, time_s: float, yaw_rad: float) -> bool:
        """Take the IMU's heading, and return whether it may be used."""
        self._hear_heading(COMPASS, time_s, yaw_rad, 0.0, _LONGEST_GAP_S)
        return self.trusts("turn rate", COMPASS)

    def hear_velocity(self, time_s: float, east_mps: float, north_mps: float) -> bool:
        """Take the receiver's velocity, and return whether it may be used."""
        speed_mps, course_rad = math.hypot(east_mps, north_mps), math.atan2(north_mps, east_mps)
        self._votes["speed"].integral(DOPPLER).add_rate(time_s, speed_mps, _LONGEST_GAP_S)
        if speed_mps >= _SLOWEST_COURSE_MPS:
            error_rad = _FIX_SIGMAS * _DOPPLER_SIGMA_MPS / speed_mps
            self._hear_heading(DOPPLER, time_s, course_rad, error_rad, _LONGEST_GAP_S)
        return self.trusts("speed", DOPPLER)

    def hear_fix(self, place: Place) -> bool:
        """Take a fix, and return whether it may be used."""
        start = self._stretch_start or place
        start_s, time_s = start.stamp_ns / 1e9, place.stamp_ns / 1e9
        east, north = (place.position_m - start.position_m).tolist()
        length_m, sigma_m = math.hypot(east, north), math.hypot(place.sigma_m, start.sigma_m)
        elapsed_s, is_long = time_s - start_s, length_m >= _STRETCH_SIGMAS * sigma_m
        if start is place or elapsed_s < 0 or elapsed_s > _LONGEST_STRETCH_S + _LONGEST_GAP_S:
            self._start_stretch(place)
        elif elapsed_s >= (_STRETCH_S if is_long else _LONGEST_STRETCH_S):
            distance = self._votes["speed"].integral(FIXES)
            distance.add(time_s, length_m, start_s)
            distance.error = _FIX_SIGMAS * place.sigma_m
            if is_long and length_m >= _SLOWEST_COURSE_MPS * elapsed_s:
                course_rad, error_rad = math.atan2(north, east), _FIX_SIGMAS * sigma_m / length_m
                middle_s = (start_s + time_s) / 2
                self._hear_heading(FIXES, middle_s, course_rad, error_rad, 2 * elapsed_s)
                self._check_direction(time_s, course_rad, error_rad, length_m / elapsed_s)
            self._start_stretch(place)
        return self.trusts("speed", FIXES)

    def _start_stretch(self, place: Place) -> None:
        self._stretch_start, self._stretch_yaw_rad = place, self._yaw_rad(place.stamp_ns / 1e9)

    def _yaw_rad(self, time_s: float) -> float | None:
        heard_s, yaw_rad = self._headings.get(COMPASS, (-math.inf, 0.0))
        return yaw_rad if abs(time_s - heard_s) <= _LONGEST_GAP_S else None

    def _hear_heading(
        self, source: Source, time_s: float, yaw_rad: float, error_rad: float, longest_gap_s: float
    ) -> None:
        before_s, before_rad = self._headings.get(source, (-math.inf, 0.0))
        if 0 < time_s - before_s <= longest_gap_s:
            angle = self._votes["turn rate"].integral(source)
            angle.add(time_s, wrap(yaw_rad - before_rad), before_s)
            angle.error = error_rad
        self._headings[source] = time_s, yaw_rad

    def _check_direction(
        self, time_s: float, course_rad: float, error_rad: float, speed_mps: float
    ) -> None:
        """Hold the compass, and the sign of each speed, to the course of a stretch."""
        first_rad, last_rad = self._stretch_yaw_rad, self._yaw_rad(time_s)
        if first_rad is None or last_rad is None:
            return
        off_rad = abs(wrap(first_rad + wrap(last_rad - first_rad) / 2 - course_rad))
        slack_rad = min(_COURSE_RAD + error_rad / _FIX_SIGMAS, math.pi / 4)
        faces_ahead, faces_back = off_rad <= slack_rad, off_rad >= math.pi - slack_rad
        is_sound = faces_ahead or (faces_back and speed_mps <= _REVERSE_MPS)
        offence = "does not point along the GNSS track"
        self._admit("turn rate", COMPASS, time_s, None if is_sound else offence, check="course")
        for source, (heard_s, said_mps) in self._speeds.items():
            is_wrong = faces_ahead and said_mps < -speed_mps / 2 and time_s - heard_s < _STRETCH_S
            offence = "is negative while the vehicle drives forwards"
            self._admit("speed", source, time_s, offence if is_wrong else None, check="course")

    def _admit(
        self, measure: Measure, source: Source, time_s: float, offence: str | None, check: str = ""
    ) -> bool:
        """Ban a source that keeps failing a check. Return whether this reading may be used."""
        key = measure, source, check
        if offence is None:
            self._impossible_since_s.pop(key, None)
            return self.trusts(measure, source)
        if time_s - self._impossible_since_s.setdefault(key, time_s) >= _GLITCH_S:
            first_offence = self._bans.get((measure, source), (time_s, offence))[1]
            self._bans[measure, source] = time_s, first_offence
        return False
