"""The road camera's extrinsics as they are found on a drive, and what the user is told of them."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from gaze_fusion_ros.ego.mounting import Angle, Mounting
from gaze_fusion_ros.ego.passed_cars import CarsEstimate, PassedCars
from gaze_fusion_ros.ego.visual_odometry import CameraMotion, VisualOdometry
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.results import Due, EgoState, Tracks
from gaze_fusion_ros.samples import Frame, GazeRay, GazeSample

_FIT_CARS_EVERY_NS = 10_000_000_000
# A height is wrong where it is off by this share, and a roll by this angle, and by so many standard
# deviations. The declared value is used again once the estimate is back within half of that.
_TOLERATED_SHARE, _TOLERATED_ROLL_RAD, _SIGMAS = 0.25, math.radians(3), 3.0
# From this share on, a height is only reported, as a street of pickups and vans does as much.
_REPORTED_SHARE = 0.15
# Nothing is replaced on fewer cars: those of one street may all stand on a bank or a raised verge.
_FEWEST_CARS_TO_MEND = 50
_REMEDY = "Check the intrinsics, and the mounting with `gaze-fusion calibrate BAG --camera`."


@dataclass(frozen=True, slots=True)
class Estimate:
    """A value as the settings under `camera` give it."""

    given: float
    found: float
    sigma: float

    def is_off(self, tolerance: float) -> bool:
        """Tell whether the given value is clearly wrong."""
        return abs(self.found - self.given) > max(tolerance, _SIGMAS * self.sigma)

    def chosen(self, in_use: float, tolerance: float) -> float:
        """Return the value to go on with: the given one, unless that is clearly wrong."""
        stays_off = in_use != self.given and abs(self.found - self.given) > tolerance / 2
        return self.found if stays_off or self.is_off(tolerance) else self.given


@dataclass(frozen=True, slots=True, eq=False)
class ExtrinsicsEstimate:
    """What a drive says. A value that it does not show well enough is None."""

    pitch_deg: Estimate | None
    yaw_deg: Estimate | None
    height_m: Estimate | None
    roll_deg: Estimate | None
    """The camber hides a small error, so it is None unless the declared one is clearly wrong."""
    base_from_camera: Rigid
    """The declared extrinsics, with the values that are found in their place."""
    advice: list[str]
    """A sentence for each declared value that is clearly wrong."""


class Extrinsics:
    """Follows the camera through a drive: call `correct` on each frame, then `observe`."""

    def __init__(self) -> None:
        self._mounting: Mounting | None = None
        self._cars = PassedCars()
        self._of_cars: CarsEstimate | None = None
        self._fitted_ns = 0

    @property
    def latest(self) -> ExtrinsicsEstimate | None:
        """The estimate as it stands, or None while nothing is known."""
        mounting, cars = self._mounting, self._of_cars
        if mounting is None:
            return None
        given_m = mounting.given_height_m
        height = Estimate(given_m, cars.height_m, cars.height_sigma_m) if cars else None
        advice = [] if mounting.is_guessed else _advice(mounting, height)
        pitch, yaw = (
            _in_degrees(angle, given_rad) if angle.is_known else None
            for angle, given_rad in zip(mounting.angles, mounting.given_rad, strict=True)
        )
        if not (pitch or yaw or advice):
            return None
        place_m = mounting.declared.base_from_camera.translation.copy()
        place_m[2] = height.found if height else given_m
        roll, (_, roll_rad) = None, mounting.wanted
        if cars and roll_rad != mounting.given_roll_rad:
            found = Angle(roll_rad, cars.roll_error.sigma_rad)
            roll = _in_degrees(found, mounting.given_roll_rad)
        extrinsics = Rigid(mounting.known(), place_m)
        return ExtrinsicsEstimate(pitch, yaw, height, roll, extrinsics, advice)

    @property
    def corrected(self) -> Rigid | None:
        """The `base_from_camera` in use, or None while that is the declared one."""
        mounting = self._mounting
        return mounting.camera.base_from_camera if mounting and mounting.is_corrected else None

    def estimate(self) -> ExtrinsicsEstimate | None:
        """Return `latest`, once the cars passed since its last renewal have been taken in."""
        self._fit_cars(self._fitted_ns)
        return self.latest

    def correct(self, frame: Frame, odometry: VisualOdometry) -> tuple[Frame, CameraMotion | None]:
        """Return the frame with the camera to go on with, and the motion that its flow shows."""
        if self._mounting is None or not _is_same(self._mounting.declared, frame.camera):
            self._mounting, self._cars, self._of_cars = Mounting(frame.camera), PassedCars(), None
        self._mounting.glide(frame.stamp_ns)
        motion = self._mounting.update(frame, odometry)
        if self._mounting.is_corrected:
            frame = replace(frame, camera=self._mounting.camera)
        return frame, motion

    def correct_gaze(self, due: Due[GazeSample]) -> Due[GazeSample]:
        """Turn the glasses' rays with the camera, so that each stays on its pixel of its image."""
        if not (self._mounting and (corrected := self.corrected)):
            return due
        turn = corrected.rotation @ self._mounting.declared.base_from_camera.rotation.T
        samples = [
            replace(each, direction=turn @ each.direction)
            if isinstance(each, GazeRay) and each.direction is not None and each.origin_m is None
            else each
            for each in due.samples
        ]
        return replace(due, samples=samples)

    def observe(self, frame: Frame, tracks: Tracks, ego: EgoState | None) -> None:
        """Take the tracked cars of a frame."""
        self._cars.observe(frame, tracks, ego)
        if abs(frame.stamp_ns - self._fitted_ns) >= _FIT_CARS_EVERY_NS:
            self._fit_cars(frame.stamp_ns)

    def _fit_cars(self, stamp_ns: int) -> None:
        self._fitted_ns = stamp_ns
        mounting = self._mounting
        if not (mounting and (cars := self._cars.estimate(mounting.best))):
            return
        self._of_cars = cars
        if not mounting.is_guessed and cars.cars >= _FEWEST_CARS_TO_MEND:
            height = Estimate(mounting.given_height_m, cars.height_m, cars.height_sigma_m)
            roll_rad = mounting.roll_rad + cars.roll_error.rad
            roll = Estimate(mounting.given_roll_rad, roll_rad, cars.roll_error.sigma_rad)
            mounting.wanted = (
                height.chosen(mounting.height_m, _TOLERATED_SHARE * height.given),
                roll.chosen(mounting.roll_rad, _TOLERATED_ROLL_RAD),
            )
        mounting.take_cars(stamp_ns, cars.pitch, cars.yaw)


def _advice(mounting: Mounting, height: Estimate | None) -> list[str]:
    angles = zip(("pitch_deg", "yaw_deg"), mounting.angles, mounting.given_rad, strict=True)
    values = [
        (name, math.degrees(given_rad), math.degrees(angle.rad))
        for name, angle, given_rad in angles
        if mounting.is_turned and angle.differs_from(given_rad)
    ]
    height_m, roll_rad = mounting.wanted
    values.append(("roll_deg", math.degrees(mounting.given_roll_rad), math.degrees(roll_rad)))
    values.append(("height_m", mounting.given_height_m, height_m))
    # The sum keeps a level camera's pitch from being "-0.00".
    advice = [
        f"The camera's {name} is given as {round(given, 2) + 0.0:.2f}, but the drive shows "
        f"{used:.1f}, which is used instead. {_REMEDY}"
        for name, given, used in values
        if used != given
    ]
    if height and height_m == height.given and height.is_off(_REPORTED_SHARE * height.given):
        advice.append(
            f"The camera's height_m is given as {height.given:.2f}, but the drive shows "
            f"{height.found:.1f}, unless its cars are unusually tall or low. {_REMEDY}"
        )
    return advice


def _in_degrees(angle: Angle, given_rad: float) -> Estimate:
    return Estimate(*map(math.degrees, (given_rad, angle.rad, angle.sigma_rad)))


def _is_same(one: Camera, other: Camera) -> bool:
    """A transform that is sent again makes a new camera of the same numbers."""
    return one is other or np.array_equal(_numbers(one), _numbers(other))


def _numbers(camera: Camera) -> list[float]:
    lens, place = camera.lens, camera.base_from_camera
    intrinsics = lens.width, lens.height, *lens.matrix.flat, *lens.distortion
    extras = camera.horizon_sigma_rad, camera.bonnet_row_px
    return [*intrinsics, *place.rotation.flat, *place.translation, *extras]
