"""The road camera's pitch and yaw, found while driving, and the camera to go on with.

Over a few seconds a vehicle travels along its own x axis, whatever the hills, so the focus of
expansion gives both angles. Road users give the pitch at a standstill and at night too: they stand
on the road, so the horizon cuts each at the camera's height (Hoiem, Efros and Hebert, 2008).
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass, replace
from itertools import accumulate

import cv2
import numpy as np

from gaze_fusion_ros.ego.visual_odometry import CameraMotion, VisualOdometry
from gaze_fusion_ros.geometry.camera import BASE_FROM_OPTICAL, Camera
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.geometry.view import level_edges
from gaze_fusion_ros.samples import Frame, Label
from gaze_fusion_ros.support.arrays import Bools, Floats

HEIGHTS_M = {Label.PERSON: 1.7, Label.CYCLIST: 1.7, Label.MOTORCYCLIST: 1.6, Label.CAR: 1.53}
"""Of the road users that are about equally tall."""
_HEIGHT_SHARE, _LEAST_SCORE, _BORDER_PX = 0.15, 0.4, 3.0
_SAMPLE_EVERY_S, _KEPT_SAMPLES = 0.09, 300
# A sample of the travel with more than this says too little to be worth its place.
_POOREST_TRAVEL_RAD = math.radians(6)
# What makes samples poor, such as a bend or a one-sided scene, makes them err alike by this share.
_SHARED_ERROR = 0.4
_UNKNOWN_RAD = 0.3
# A measured camera is wrong where it is off by this much, and by so many standard deviations.
_TOLERATED_RAD, _SIGMAS = math.radians(1.0), 3.0
# It is used again once the estimate has come back to within this.
_AGREEING_RAD = math.radians(0.75)
# The camera in use follows the estimate in steps of at least this, and at most this often.
_STEP_RAD, _STEP_EVERY_NS = math.radians(0.2), 500_000_000
# Its roll takes steps of at most that, and its height of at most this share.
_STEP_SHARE = 0.01
# A guessed camera's yaw is somewhat less certain than its pitch, up to this.
_GUESSED_YAW_RAD = math.radians(5)
# A camera that looks further aside has no focus of expansion in its view.
_WIDEST_YAW_RAD = math.radians(45)


@dataclass(frozen=True, slots=True)
class Angle:
    """An estimate, with the sign of the settings under `camera`."""

    rad: float
    sigma_rad: float

    def fused(self, other: Angle) -> Angle:
        """Return the mean of two independent estimates, weighed by their precision."""
        mine, theirs = self.sigma_rad**-2, other.sigma_rad**-2
        total = mine + theirs
        return Angle((self.rad * mine + other.rad * theirs) / total, total**-0.5)

    @property
    def is_known(self) -> bool:
        """Whether it is good enough to be stored."""
        return self.sigma_rad < _TOLERATED_RAD

    def differs_from(self, given_rad: float) -> bool:
        """Tell whether a correction of that value is worth keeping."""
        return abs(self.rad - given_rad) > _AGREEING_RAD

    def contradicts(self, given_rad: float) -> bool:
        """Tell whether that value is clearly wrong."""
        return abs(self.rad - given_rad) > max(_TOLERATED_RAD, _SIGMAS * self.sigma_rad)


@dataclass(frozen=True, slots=True)
class _Errors:
    """How the samples of one angle err."""

    each_rad: float
    """On top of a sample's own standard deviation."""
    independent_s: float
    """Samples within this time share that error."""
    floor_rad: float
    """No number of samples removes this."""


# The body sways, and a load tilts it. Road users stand on slopes, and the same ones for long.
_TRAVEL_ERRORS = _Errors(math.radians(0.6), 0.3, math.radians(0.25))
_ROAD_USER_ERRORS = _Errors(math.radians(1.0), 2.0, math.radians(1.0))


class _Median:
    """The weighted median of an angle's latest samples."""

    def __init__(self, errors: _Errors) -> None:
        self.angle: Angle | None = None
        self._errors = errors
        self._samples: deque[tuple[float, float]] = deque(maxlen=_KEPT_SAMPLES)
        self._added = 0

    def add(self, rad: float, sigma_rad: float) -> None:
        errors = self._errors
        self._samples.append((rad, 1 / (sigma_rad**2 + errors.each_rad**2)))
        self._added += 1
        if self._added % (1 + len(self._samples) // 30):  # One more of many changes little.
            return
        values, weights = np.array(sorted(self._samples)).T
        total = float(weights.sum())
        low, middle, high = np.interp(
            (0.25, 0.5, 0.75), (weights.cumsum() - weights / 2) / total, values
        )
        # The scatter that is seen, unless the samples themselves own up to more.
        stated = math.sqrt(len(values) / total)
        scatter = max(0.74 * (high - low), stated)
        count = total**2 / (weights @ weights) * _SAMPLE_EVERY_S / errors.independent_s
        sigma_rad = 1.25 * scatter / math.sqrt(max(count, min(len(values) / 4, 1)))
        floor_rad = max(errors.floor_rad, _SHARED_ERROR * stated)
        self.angle = Angle(float(middle), math.hypot(sigma_rad, floor_rad))


class Mounting:
    """Estimates a declared camera's angles, and corrects it if it is clearly wrong or a guess."""

    def __init__(self, declared: Camera) -> None:
        self.declared = self.camera = declared
        """As it was given, and the one to go on with, which changes in rare steps."""
        self._mended, self._mended_ns = declared, 0
        """As it was given, but with the height and the roll that are in use."""
        self.given_rad = angles_of(declared)
        """The declared pitch and yaw."""
        guess_rad = declared.horizon_sigma_rad
        self._priors = (
            Angle(self.given_rad[0], guess_rad or _UNKNOWN_RAD),
            Angle(self.given_rad[1], min(1.5 * guess_rad, _GUESSED_YAW_RAD) or _UNKNOWN_RAD),
        )
        self.pitch, self.yaw = self._priors
        self.best = replace(declared, horizon_sigma_rad=self.pitch.sigma_rad)
        """The latest estimate."""
        self._unrolled: Floats = _rotation(*self.given_rad).T @ declared.base_from_camera.rotation
        """From the optical axes to those of a `base_link` that has the camera's pitch and yaw."""
        _, right, down = (-self._unrolled[:, 0]).tolist()
        self.given_roll_rad = self.roll_rad = math.atan2(down, right)
        self.given_height_m = self.height_m = float(declared.base_from_camera.translation[2])
        self.wanted = self.height_m, self.roll_rad
        """The height and the roll to which those in use glide."""
        self._pitches, self._yaws = _Median(_TRAVEL_ERRORS), _Median(_TRAVEL_ERRORS)
        self._horizons = _Median(_ROAD_USER_ERRORS)
        self._of_cars: tuple[Angle | None, Angle | None] = None, None
        self._used_rad = self.given_rad
        self._travel_ns = self._road_users_ns = self._step_ns = 0

    @property
    def is_guessed(self) -> bool:
        """Whether the declared camera is a guess, whose height and lens are then uncertain too."""
        return self.declared.horizon_sigma_rad > 0

    @property
    def is_corrected(self) -> bool:
        """Whether `camera` is another than the declared one."""
        return self.camera is not self.declared

    @property
    def is_turned(self) -> bool:
        """Whether `camera` has the estimated pitch and yaw."""
        return self.camera is not self._mended

    @property
    def angles(self) -> tuple[Angle, Angle]:
        """The pitch and the yaw."""
        return self.pitch, self.yaw

    def known(self) -> Floats:
        """Return the declared rotation, with the angles that are well known in their place."""
        pairs = zip(self.angles, self.given_rad, strict=True)
        pitch_rad, yaw_rad = (angle.rad if angle.is_known else given for angle, given in pairs)
        return _rotation(pitch_rad, yaw_rad) @ _rolled(self.wanted[1])

    @property
    def sigma_rad(self) -> float:
        """How far `best` may be off the way of travel."""
        return max(self.pitch.sigma_rad, min(self.yaw.sigma_rad, 4 * self.pitch.sigma_rad) / 3)

    def update(self, frame: Frame, odometry: VisualOdometry) -> CameraMotion | None:
        """Run the odometry on a frame, learn from both, and return the motion."""
        if abs(self.given_rad[1]) > _WIDEST_YAW_RAD:
            return None
        motion = odometry.update(frame, self.best, self.sigma_rad)
        before = self._pitches.angle, self._yaws.angle, self._horizons.angle
        if motion:
            self._add_travel(motion)
        self._add_road_users(frame)
        if before != (self._pitches.angle, self._yaws.angle, self._horizons.angle):
            self._estimate()
            self._step(frame.stamp_ns)
        return motion

    def take_vanishing_point(self, pixel: Floats, sigma_rad: float) -> None:
        """Take the place where the lines of a straight road meet."""
        pitch_rad, yaw_rad = self._angles_for(self.declared.lens.rays(pixel[None])[0])
        pitch, yaw = self._priors
        self._priors = (
            pitch.fused(Angle(pitch_rad, sigma_rad)),
            yaw.fused(Angle(yaw_rad, sigma_rad)),
        )
        self._estimate()

    def take_cars(self, stamp_ns: int, pitch: Angle, yaw: Angle | None) -> None:
        """Take the angles that all the passed cars give, in place of the last ones."""
        if abs(self.given_rad[1]) > _WIDEST_YAW_RAD:
            return
        self._of_cars = pitch, yaw
        self._estimate()
        self._step(stamp_ns)

    def glide(self, stamp_ns: int) -> None:
        """Take a step towards `wanted`. In one leap, every road user would seem to dash."""
        in_use = np.array([self.height_m, self.roll_rad])
        if (in_use == self.wanted).all() or abs(stamp_ns - self._mended_ns) < _STEP_EVERY_NS:
            return
        step, self._mended_ns = (_STEP_SHARE * self.height_m, _STEP_RAD), stamp_ns
        height_m, roll_rad = np.clip(self.wanted, in_use - step, in_use + step).tolist()
        self.height_m, self.roll_rad, was_turned = height_m, roll_rad, self.is_turned
        place_m = np.array([*self.declared.base_from_camera.translation[:2], height_m])
        self._unrolled = _rolled(roll_rad)
        rotation = _rotation(*self.given_rad) @ self._unrolled
        self._mended = replace(self.declared, base_from_camera=Rigid(rotation, place_m))
        self._estimate()
        self.camera = self.best if was_turned else self._mended

    def _angles_for(self, ahead: Floats) -> tuple[float, float]:
        """Return the pitch and yaw at which a direction in the optical axes is straight ahead."""
        x, y, z = (self._unrolled @ ahead).tolist()
        return math.atan2(z, x), math.atan2(-y, math.hypot(x, z))

    def _add_travel(self, motion: CameraMotion) -> None:
        travel = motion.travel
        if not travel or abs(motion.stamp_ns - self._travel_ns) < _SAMPLE_EVERY_S * 1e9:
            return
        self._travel_ns = motion.stamp_ns
        pitch_rad, yaw_rad = self._angles_for(travel.direction)
        if travel.pitch_sigma_rad < _POOREST_TRAVEL_RAD:
            self._pitches.add(pitch_rad, travel.pitch_sigma_rad)
        if travel.yaw_sigma_rad < _POOREST_TRAVEL_RAD:
            self._yaws.add(yaw_rad, travel.yaw_sigma_rad)

    def _add_road_users(self, frame: Frame) -> None:
        found = frame.detections
        if not len(found) or abs(frame.stamp_ns - self._road_users_ns) < _SAMPLE_EVERY_S * 1e9:
            return
        if frame.quality and frame.quality.is_repeat:  # The same picture is no second opinion.
            return
        self._road_users_ns = frame.stamp_ns
        horizons = []
        whole, edges = are_whole(self.declared, found.boxes), box_edges(self.best, found.boxes)
        rows = (each.tolist() for each in (found.labels, found.scores, whole, edges))
        for label, score, is_whole, (_, top, _, bottom) in zip(*rows, strict=True):
            if is_whole and label in HEIGHTS_M and score >= _LEAST_SCORE:
                rise = self.height_m / HEIGHTS_M[label] * (bottom - top)
                horizons.append((bottom - rise, 1 / ((_HEIGHT_SHARE * rise) ** 2 + 0.01**2)))
        if horizons:
            horizons.sort()
            weights = list(accumulate(weight for _, weight in horizons))
            middle, _ = horizons[bisect_left(weights, weights[-1] / 2)]
            self._horizons.add(self.pitch.rad - math.atan(middle), weights[-1] ** -0.5)

    def _estimate(self) -> None:
        pitch, yaw = self._priors
        # The passed cars are among the road users, and need no height of the camera.
        for angle in (self._pitches.angle, self._of_cars[0] or self._horizons.angle):
            pitch = pitch.fused(angle) if angle else pitch
        for angle in (self._yaws.angle, self._of_cars[1]):
            yaw = yaw.fused(angle) if angle else yaw
        self.pitch, self.yaw = pitch, yaw
        rotation = _rotation(self.pitch.rad, self.yaw.rad) @ self._unrolled
        self.best = replace(
            self.declared,
            base_from_camera=Rigid(rotation, self._mended.base_from_camera.translation),
            horizon_sigma_rad=self.pitch.sigma_rad,
        )

    def _step(self, stamp_ns: int) -> None:
        angles, is_in_use = self.angles, self.is_turned
        if is_in_use and abs(stamp_ns - self._step_ns) < _STEP_EVERY_NS:
            return
        pairs = list(zip(angles, self.given_rad, strict=True))
        if not self.is_guessed:
            if not any(angle.differs_from(given) for angle, given in pairs):
                self.camera, self._used_rad = self._mended, self.given_rad
                return
            if not (is_in_use or any(angle.contradicts(given) for angle, given in pairs)):
                return
        has_moved = any(
            abs(angle.rad - used) > max(_STEP_RAD, angle.sigma_rad / 2)
            for angle, used in zip(angles, self._used_rad, strict=True)
        )
        if has_moved or self.pitch.sigma_rad < self.camera.horizon_sigma_rad / 2:
            self.camera, self._step_ns = self.best, stamp_ns
            self._used_rad = self.pitch.rad, self.yaw.rad


def angles_of(camera: Camera) -> tuple[float, float]:
    """Return the pitch and the yaw of its optical axis, in radians."""
    x, y, z = camera.base_from_camera.rotation[:, 2].tolist()
    return math.atan2(-z, math.hypot(x, y)), math.atan2(y, x)


def are_whole(camera: Camera, boxes: Floats) -> Bools:
    """Tell which boxes stay clear of the image's border."""
    right, bottom = camera.lens.width - _BORDER_PX, camera.lens.height - _BORDER_PX
    # For a frame's few boxes, a loop is several times quicker than NumPy.
    rows = boxes.tolist()
    return np.array(
        [min(x1, y1) > _BORDER_PX and x2 < right and y2 < bottom for x1, y1, x2, y2 in rows], bool
    )


def box_edges(camera: Camera, boxes: Floats) -> Floats:
    """Return each box's left, top, right and bottom on an upright plane 1 m ahead.

    As in an image, these grow to the right and downwards. Straight ahead is zero.
    """
    return level_edges(camera.lens, boxes, camera.base_from_camera.rotation.T @ BASE_FROM_OPTICAL)


def _rolled(roll_rad: float) -> Floats:
    return np.asarray(cv2.Rodrigues(np.array([roll_rad, 0, 0]))[0] @ BASE_FROM_OPTICAL)


def _rotation(pitch_rad: float, yaw_rad: float) -> Floats:
    about_y, about_z = (cv2.Rodrigues(np.array(v))[0] for v in ((0, pitch_rad, 0), (0, 0, yaw_rad)))
    return np.asarray(about_z @ about_y, float)
