"""The road camera's pitch, yaw and height, from the cars that it sees on a drive.

Cars stand on the road and are about equally tall. So a box's lower edge lies below the horizon by
its height times the camera's height over a car's (Hoiem, Efros and Hebert, 2008). And a car that
stands or drives along the road drifts away from straight ahead just as fast as its box grows.
"""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.config import VehicleSettings
from gaze_fusion_ros.geometry.angles import wrap, yaw_of
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.geometry.view import View
from gaze_fusion_ros.results import FrameResult, RoadUser
from gaze_fusion_ros.samples import Detections, Label
from gaze_fusion_ros.support.arrays import Floats

_LOOK_EVERY_NS, _FIT_EVERY_NS = 290_000_000, 10_000_000_000
# Each car is one independent sample, as its size and its ground stay the same while it is seen.
_LEAST_CARS, _KEPT_CARS, _LOOKS_A_CAR = 12, 200, 20
_LEAST_SCORE = 0.6
# Measuring this many boxes takes hardly longer than measuring one.
_BATCH = 64
# Boxes from about 8 to 50 m, as a share of the focal length. They must differ in size.
_HEIGHTS, _LEAST_SPREAD = (0.03, 0.2), 0.015
# Straight ahead shows in a box that has grown this much, while the vehicle has hardly turned.
_LEAST_GROWTH, _MOST_TURN_RAD = 1.3, math.radians(2)
# No number of cars removes these: the slopes and bends of the road, and the local cars' height.
_PITCH_FLOOR_DEG, _YAW_FLOOR_DEG, _HEIGHT_FLOOR_SHARE = 0.3, 0.6, 0.04
# Smaller disagreements than these, or than so many standard deviations, are not reported.
_TOLERATED_DEG, _TOLERATED_SHARE, _SIGMAS = 1.0, 0.15, 3.0


@dataclass(frozen=True, slots=True)
class Estimate:
    """A value as the settings under `camera` give it."""

    given: float
    found: float
    sigma: float

    def is_off_by(self, tolerated: float) -> bool:
        """Tell whether the two values surely differ by more than this."""
        return abs(self.found - self.given) > max(tolerated, _SIGMAS * self.sigma)


@dataclass(frozen=True, slots=True)
class ExtrinsicsEstimate:
    """What so many cars say."""

    cars: int
    pitch_deg: Estimate
    height_m: Estimate
    yaw_deg: Estimate | None
    """None without ego motion, or until enough cars have been passed on a straight road."""

    @property
    def advice(self) -> list[str]:
        """A sentence for each value that disagrees with the given one."""
        limits = {"pitch_deg": _TOLERATED_DEG, "yaw_deg": _TOLERATED_DEG}
        limits["height_m"] = _TOLERATED_SHARE * self.height_m.given
        return [
            f"The camera's {name} is given as {value.given:.2f}, but the cars in view disagree. "
            "Check the mounting with `gaze-fusion calibrate BAG --camera`."
            for name, limit in limits.items()
            if (value := getattr(self, name)) and value.is_off_by(limit)
        ]


class ExtrinsicsCheck:
    """Give it every result. The estimate is renewed every few seconds."""

    def __init__(self, vehicle: VehicleSettings, car_height_m: float) -> None:
        self.latest: ExtrinsicsEstimate | None = None
        self._vehicle, self._car_height_m = vehicle, car_height_m
        self._camera: Camera | None = None
        self._cars: dict[int, deque[tuple[float, ...]]] = {}
        """By id, the last looks at each: its four edges, then the vehicle's yaw or NaN."""
        self._waiting: list[tuple[RoadUser, float]] = []
        """Cars whose boxes are not yet measured, each with that yaw."""
        self._looked_ns = self._fitted_ns = 0

    def observe(self, camera: Camera, result: FrameResult) -> None:
        """Take a frame's cars."""
        if abs(result.stamp_ns - self._looked_ns) < _LOOK_EVERY_NS:
            return
        self._looked_ns = result.stamp_ns
        if camera is not self._camera:
            self._measure()
            if self._camera and not np.array_equal(
                self._camera.base_from_camera.rotation, camera.base_from_camera.rotation
            ):
                self._cars, self.latest = {}, None
            self._camera = camera
        yaw = yaw_of(result.ego.world_from_base.rotation) if result.ego else math.nan
        self._waiting += [
            (user, yaw)
            for user in result.objects
            if user.seen
            and user.score >= _LEAST_SCORE
            and user.box is not None
            and user.label == Label.CAR
        ]
        if len(self._waiting) >= _BATCH:
            self._measure()
        if abs(result.stamp_ns - self._fitted_ns) >= _FIT_EVERY_NS:
            self._fitted_ns, self.latest = result.stamp_ns, self.estimate()

    def estimate(self) -> ExtrinsicsEstimate | None:
        """Return the estimate from all that has been seen, or None if that is too little."""
        self._measure()
        cars = [np.array(looks) for looks in self._cars.values() if len(looks) > 1]
        if self._camera is None or len(cars) < _LEAST_CARS or not (line := _ground_line(cars)):
            return None
        (horizon, ratio), (horizon_sigma, ratio_sigma) = line
        x, y, z = self._camera.base_from_camera.rotation[:, 2]
        pitch_deg, yaw_deg = -math.degrees(math.asin(z)), math.degrees(math.atan2(y, x))
        car_m = self._car_height_m
        sigma_m = car_m * math.hypot(ratio_sigma, _HEIGHT_FLOOR_SHARE * ratio)
        ahead = _straight_ahead(cars)
        return ExtrinsicsEstimate(
            len(cars),
            _angle(
                pitch_deg,
                pitch_deg - math.degrees(math.atan(horizon)),
                horizon_sigma,
                _PITCH_FLOOR_DEG,
            ),
            Estimate(float(self._camera.base_from_camera.translation[2]), ratio * car_m, sigma_m),
            ahead and _angle(yaw_deg, math.degrees(math.atan(ahead[0])), ahead[1], _YAW_FLOOR_DEG),
        )

    def _measure(self) -> None:
        waiting, self._waiting = self._waiting, []
        if not waiting or self._camera is None:
            return
        boxes, rows = np.array([car.box for car, _ in waiting]), np.arange(len(waiting))
        # The rows travel in the place of the labels, since a box may be left out on the way.
        detections = Detections(boxes, np.ones(len(rows)), rows)
        seen = View.of(self._camera, self._vehicle).measurements_of(detections)
        heights = seen.edges[:, 3] - seen.edges[:, 1]
        seen = seen.take(~seen.cut.any(axis=1) & (heights > _HEIGHTS[0]) & (heights < _HEIGHTS[1]))
        for row, edges in zip(seen.labels.tolist(), seen.edges.tolist(), strict=True):
            car, yaw = waiting[row]
            self._cars.setdefault(car.id, deque(maxlen=_LOOKS_A_CAR)).append((*edges, yaw))
        while len(self._cars) > _KEPT_CARS:
            del self._cars[next(iter(self._cars))]


def _angle(given_deg: float, found_deg: float, sigma_rad: float, floor_deg: float) -> Estimate:
    return Estimate(given_deg, found_deg, math.hypot(math.degrees(sigma_rad), floor_deg))


def _ground_line(cars: list[Floats]) -> tuple[list[float], list[float]] | None:
    """Return the lower edge's intercept and slope over the box's height, and their sigmas."""
    looks = np.concatenate(cars)
    owners = np.repeat(np.arange(len(cars)), [len(car) for car in cars])
    bottoms, heights = looks[:, 3], looks[:, 3] - looks[:, 1]
    if heights.std() < _LEAST_SPREAD:
        return None
    design = np.column_stack([np.ones(len(looks)), heights])
    weights = even = 1 / np.bincount(owners)[owners]
    for _ in range(4):  # Cauchy's loss, for vans and for cars on a side road's slope.
        inverse = np.linalg.inv(design.T * weights @ design)
        line = inverse @ (design.T * weights) @ bottoms
        errors = bottoms - design @ line
        scores = design * (weights * errors)[:, None]
        weights = even / (1 + (errors / (3 * np.median(np.abs(errors)) + 1e-6)) ** 2)
    by_car = np.array([np.bincount(owners, column) for column in scores.T])
    # The sandwich estimator, with each car as a cluster.
    return line.tolist(), np.sqrt(((inverse @ by_car) ** 2).sum(axis=1)).tolist()


def _straight_ahead(cars: list[Floats]) -> tuple[float, float] | None:
    """Return the point from which the boxes drift away, across the view, and its sigma."""
    points = [point for car in cars if (point := _vanishing_point(car)) is not None]
    if len(points) < _LEAST_CARS:
        return None
    middle = float(np.median(points))
    spread = 1.48 * float(np.median(np.abs(np.subtract(points, middle))))
    return middle, 1.25 * spread / math.sqrt(len(points))


def _vanishing_point(looks: Floats) -> float | None:
    heights = looks[:, 3] - looks[:, 1]
    far, near = looks[heights.argmin()], looks[heights.argmax()]
    growth, turn_rad = heights.max() / heights.min(), near[4] - far[4]
    if growth < _LEAST_GROWTH or math.isnan(turn_rad) or abs(wrap(turn_rad)) > _MOST_TURN_RAD:
        return None
    # The outer side is the nearest corner, whose distance the height tells.
    side = 0 if near[0] + near[2] < far[0] + far[2] else 2
    # Both in the axes of halfway through the turn, along which the vehicle has gone.
    turned = wrap(turn_rad) / 2
    far_x, near_x = (
        math.tan(math.atan(look[side]) + t) for look, t in ((far, turned), (near, -turned))
    )
    return float((growth * far_x - near_x) / (growth - 1))
