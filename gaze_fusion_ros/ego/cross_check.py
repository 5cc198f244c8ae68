"""Holds each ego input to the others, and to what a road vehicle can do.

An input can be plausible and wrong: a frozen odometer, a speed in km/h, a turn rate with the wrong
sign, a heading from north. The vehicle would then seem to stand, or to steer clear of what is in
its way.
"""

from __future__ import annotations

import math
from collections import deque
from typing import Literal, TypeAlias

from gaze_fusion_ros.ego.gnss import Place
from gaze_fusion_ros.ego.speeds import GRIP_MPS2, IDLE_MPS, LONGEST_GAP_S, Reading, Speeds
from gaze_fusion_ros.ego.vote import Quantity, Source, Vote
from gaze_fusion_ros.geometry.angles import wrap

TWIST = Source("the twist", "twist")
ODOMETRY = Source("the odometry's twist", "odometry")
POSES = Source("the odometry's poses", "odometry", rank=1)
GYRO = Source("the IMU's gyro", "imu")
COMPASS = Source("the IMU's compass", "imu")
FIXES = Source("the GNSS fixes", "gnss", rank=2, is_satellite=True)
DOPPLER = Source("the GNSS velocity", "gnss", rank=1, is_satellite=True)
CAMERA = Source("the camera", "camera", rank=-1)

Measure: TypeAlias = Literal["speed", "turn rate"]
_QUANTITIES: dict[Measure, Quantity] = {
    "speed": Quantity(0.5, (-math.inf, IDLE_MPS), has_direction=True),
    "turn rate": Quantity(math.radians(0.4), (0.0, 0.0), has_direction=False),
}
_REMEDIES: dict[Measure, str] = {
    "speed": "It must be in m/s, and positive forwards.",
    "turn rate": "It must be in rad/s and positive to the left, and an IMU's axes east-north-up.",
}
_CAMERA_REMEDY = "If the other is right, check the camera's height and intrinsics."
# The camera votes only on a road that clearly streams by, and never across a gap in its readings.
_STREAMING_MPS, _CAMERA_GAP_S = 2.0, 0.35

# Nobody reverses faster. Few reverse further, so that is taken for a wrong sign, unless the source
# has gone as far forwards, or the camera or the compass and the fixes bear it out.
_REVERSE_MPS, _REVERSE_M, _IN_GEAR_MPS = 5.5, 50.0, 0.5
# No road vehicle spins faster.
_FASTEST_TURN_RPS = 3.0
# An impossible reading that lasts this long is no glitch. Its source then stays out for a minute.
_GLITCH_S, _BAN_S = 0.2, 60.0

# A stretch between fixes ends once it is this long, and this many standard deviations of its ends,
# or else after the longest time.
_STRETCH_S, _STRETCH_SIGMAS, _LONGEST_STRETCH_S = 0.4, 3.0, 4.0
# Errors of neighbouring fixes are much alike, so two standard deviations bound their difference.
_FIX_SIGMAS = 2.0
# A fix has jumped if it is further from its expected place than a vehicle can accelerate, than so
# many standard deviations, and than this distance plus the travel within its stamp's jitter.
_JUMP_SIGMAS, _JUMP_M, _JITTER_S = 7.0, 0.3, 0.03
# Under this speed a course says little about the heading.
_SLOWEST_COURSE_MPS, _DOPPLER_SIGMA_MPS = 2.0, 0.1
# A frozen receiver repeats its position to the digit. So fixes this good that jitter stand.
_RTK_SIGMA_M = 0.1
# The antenna's place and the stretch's bend put this much between a course and a sound heading.
_COURSE_RAD = math.radians(25)


class CrossCheck:
    """Hears every reading, and tells which may be used."""

    def __init__(self) -> None:
        self._votes = {measure: Vote(quantity) for measure, quantity in _QUANTITIES.items()}
        self._bans: dict[tuple[Measure, Source], tuple[float, str]] = {}
        """When each source last reported the impossible, and what that was."""
        self._impossible_since_s: dict[tuple[Measure, Source, str], float] = {}
        self._speeds = Speeds()
        self._runs: dict[Source, tuple[float, float]] = {}
        """When each speedometer was last heard, and how far it had then gone in one gear."""
        self._forward_signed: set[Source] = set()
        self._standing_s = -math.inf
        """When a sensor that is plainly alive last showed a standstill."""
        self._places: deque[Place] = deque(maxlen=3)
        self._headings: dict[Source, tuple[float, float]] = {}
        self._stretch_start: Place | None = None
        self._stretch_yaw_rad: float | None = None

    def trusts(self, measure: Measure, source: Source) -> bool:
        """Tell whether a source's readings of this may be used."""
        return source not in self._votes[measure].outvoted and (measure, source) not in self._bans

    def has_died(self, source: Source) -> bool:
        """Tell whether its speed has been refused ever since it dropped to zero in one step."""
        return source in self._speeds.died_s

    def is_speed_confirmed(self, time_s: float) -> bool:
        """Tell whether two trusted devices agree on the speed now, or all on a shown standstill."""
        trusted = [source for source in self._speeds.latest if self.trusts("speed", source)]
        readings = (self._speeds.latest[each] for each in trusted)
        speeds_mps = [abs(mps) for heard_s, mps in readings if time_s - heard_s <= LONGEST_GAP_S]
        is_standing = abs(time_s - self._standing_s) <= LONGEST_GAP_S
        is_proven = is_standing and max(speeds_mps, default=math.inf) < _IN_GEAR_MPS
        return is_proven or self._speeds.is_confirmed(time_s, trusted)

    def poll(self, time_s: float) -> tuple[str, ...]:
        """Hold the votes, and return a sentence for each source that is distrusted."""
        faults = {}
        for measure, vote in self._votes.items():
            vote.poll(time_s)
            for source, rival in vote.outvoted.items():
                # A course is never used as a turn rate, so there is nothing to leave out.
                if vote.is_final(source) and (measure == "speed" or not source.is_satellite):
                    faults[measure, source] = f"disagrees with that of {rival.name}"
        for source, died_s in self._speeds.died_s.items():
            if time_s - died_s >= _GLITCH_S:
                faults["speed", source] = "has dropped to zero faster than a vehicle can brake"
        for key, (banned_s, offence) in list(self._bans.items()):
            if abs(time_s - banned_s) > _BAN_S:
                del self._bans[key]
            else:
                faults[key] = offence
        return tuple(
            f"The {'heading' if source is COMPASS else measure} of {source.name} {offence}, "
            "and is left out. " + _remedy(measure, source)
            for (measure, source), offence in faults.items()
        )

    def hear_speed(self, source: Source, time_s: float, speed_mps: float) -> bool:
        """Take a speedometer's reading, and return whether it may be used."""
        self._votes["speed"].integral(source).add_rate(time_s, speed_mps, LONGEST_GAP_S)
        is_possible = self._may_reverse(source, time_s, speed_mps)
        offence = "has the vehicle reversing too fast or too far"
        is_admitted = self._admit("speed", source, time_s, None if is_possible else offence)
        return self._speeds.hear(source, time_s, speed_mps) and is_admitted

    def hear_turn(self, source: Source, time_s: float, rate_rps: float, speed_mps: float) -> bool:
        """Take a turn rate at about this speed, and return whether it may be used."""
        self._votes["turn rate"].integral(source).add_rate(time_s, rate_rps, LONGEST_GAP_S)
        is_possible = abs(rate_rps) <= _FASTEST_TURN_RPS and abs(rate_rps * speed_mps) <= GRIP_MPS2
        offence = "is more than a vehicle can turn"
        return self._admit("turn rate", source, time_s, None if is_possible else offence)

    def hear_camera(self, time_s: float, rate_rps: float, speed_mps: float | None) -> None:
        """Take what the optical flow shows. It loses every tie, except against a dead sensor."""
        self._votes["turn rate"].integral(CAMERA).add_rate(time_s, rate_rps, _CAMERA_GAP_S)
        if speed_mps is not None:
            self._speeds.latest[CAMERA] = Reading(time_s, speed_mps)
            if speed_mps >= _STREAMING_MPS:
                self._votes["speed"].integral(CAMERA).add_rate(time_s, speed_mps, _CAMERA_GAP_S)

    def hear_camera_gear(self, time_s: float, speed_mps: float) -> None:
        """Take whether the flow stands or reverses, which needs no calibration."""
        if speed_mps == 0:
            self._standing_s = time_s
        elif speed_mps > _IN_GEAR_MPS:
            self._standing_s = -math.inf
        elif speed_mps < -_IN_GEAR_MPS:
            self._runs.clear()

    def hear_compass(self, time_s: float, yaw_rad: float) -> bool:
        """Take the IMU's heading, and return whether it may be used."""
        self._hear_heading(COMPASS, time_s, yaw_rad, 0.0, LONGEST_GAP_S)
        return self.trusts("turn rate", COMPASS)

    def hear_velocity(self, time_s: float, east_mps: float, north_mps: float) -> bool:
        """Take the receiver's velocity, and return whether it may be used."""
        speed_mps, course_rad = math.hypot(east_mps, north_mps), math.atan2(north_mps, east_mps)
        if not self._speeds.hear(DOPPLER, time_s, speed_mps):
            return False
        self._votes["speed"].integral(DOPPLER).add_rate(time_s, speed_mps, LONGEST_GAP_S)
        if speed_mps >= _SLOWEST_COURSE_MPS:
            error_rad = _FIX_SIGMAS * _DOPPLER_SIGMA_MPS / speed_mps
            self._hear_heading(DOPPLER, time_s, course_rad, error_rad, LONGEST_GAP_S)
        return self.trusts("speed", DOPPLER)

    def hear_fix(self, place: Place) -> bool:
        """Take a fix, and return whether it may be used."""
        start = self._stretch_start or place
        start_s, time_s = start.stamp_ns / 1e9, place.stamp_ns / 1e9
        east, north = (place.position_m - start.position_m).tolist()
        length_m, sigma_m = math.hypot(east, north), math.hypot(place.sigma_m, start.sigma_m)
        elapsed_s, is_long = time_s - start_s, length_m >= _STRETCH_SIGMAS * sigma_m
        self._places.append(place)
        if not 0 < elapsed_s <= _LONGEST_STRETCH_S + LONGEST_GAP_S or self._has_jumped():
            self._start_stretch(place)
            return self.trusts("speed", FIXES)
        if elapsed_s >= _STRETCH_S:
            self._speeds.latest[FIXES] = Reading(time_s, length_m / elapsed_s)
            is_alive = place.position_m.tolist() != self._places[-2].position_m.tolist()
            if is_alive and place.sigma_m <= _RTK_SIGMA_M and length_m < _IN_GEAR_MPS * elapsed_s:
                self._standing_s = time_s
        if elapsed_s >= (_STRETCH_S if is_long else _LONGEST_STRETCH_S):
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

    def hear_held_fix(self, time_s: float) -> None:
        """Take a position that the receiver holds because the vehicle stands."""
        self._speeds.latest[FIXES] = Reading(time_s, 0.0)

    def _may_reverse(self, source: Source, time_s: float, speed_mps: float) -> bool:
        """Take a reading, and tell whether it reverses neither too fast nor too far."""
        heard_s, run_m = self._runs.get(source, (time_s, 0.0))
        if is_in_gear := abs(speed_mps) > _IN_GEAR_MPS:
            run_m *= run_m * speed_mps > 0
            run_m += speed_mps * min(abs(time_s - heard_s), LONGEST_GAP_S)
        self._runs[source] = time_s, run_m
        if run_m > _REVERSE_M:
            self._forward_signed.add(source)
        is_too_far = is_in_gear and run_m < -_REVERSE_M and source not in self._forward_signed
        return speed_mps >= -_REVERSE_MPS and not is_too_far

    def _has_jumped(self) -> bool:
        """Tell whether the last three fixes imply an impossible acceleration."""
        if len(self._places) < 3:
            return False
        first, middle, last = self._places
        early_s = (middle.stamp_ns - first.stamp_ns) / 1e9
        late_s = (last.stamp_ns - middle.stamp_ns) / 1e9
        if min(early_s, late_s) <= 0:
            return False
        velocity_mps = (middle.position_m - first.position_m) / early_s
        return math.dist(last.position_m, middle.position_m + velocity_mps * late_s) > max(
            GRIP_MPS2 * late_s * (early_s + late_s) / 2,
            _JUMP_SIGMAS * min(middle.sigma_m, last.sigma_m),
            _JUMP_M + _JITTER_S * math.hypot(*velocity_mps),
        )

    def _start_stretch(self, place: Place) -> None:
        self._stretch_start, self._stretch_yaw_rad = place, self._yaw_rad(place.stamp_ns / 1e9)

    def _yaw_rad(self, time_s: float) -> float | None:
        heard_s, yaw_rad = self._headings.get(COMPASS, (-math.inf, 0.0))
        return yaw_rad if abs(time_s - heard_s) <= LONGEST_GAP_S else None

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
        slack_rad = _COURSE_RAD + error_rad
        faces_ahead, faces_back = off_rad <= slack_rad, off_rad >= math.pi - slack_rad
        is_sound = faces_ahead or (faces_back and speed_mps <= _REVERSE_MPS)
        offence = "does not point along the GNSS track"
        self._admit("turn rate", COMPASS, time_s, None if is_sound else offence, check="course")
        if faces_back and is_sound:
            self._runs.clear()
        for source, (heard_s, said_mps) in self._speeds.latest.items():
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


def _remedy(measure: Measure, source: Source) -> str:
    if source is CAMERA:
        return f"{_CAMERA_REMEDY} If not, check the other's {measure}. {_REMEDIES[measure]}"
    return "Check the receiver and its antenna." if source.is_satellite else _REMEDIES[measure]
