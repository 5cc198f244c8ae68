"""The road camera's angles and height, from the cars that it sees on a drive.

Cars stand on the road and are about equally tall. So a box's lower edge lies below the horizon by
its height times the camera's height over a car's (Hoiem, Efros and Hebert, 2008), and a roll
slants that horizon. A car that stands or drives along the road drifts away from straight ahead just
as fast as its box grows.
"""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass
from itertools import compress

import numpy as np

from gaze_fusion_ros.ego.mounting import HEIGHTS_M, Angle, angles_of, are_whole, box_edges
from gaze_fusion_ros.geometry.angles import wrap, yaw_of
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.results import EgoState, Tracks
from gaze_fusion_ros.samples import Frame, Label
from gaze_fusion_ros.support.arrays import Floats

_LOOK_EVERY_NS = 290_000_000
# Each car is one independent sample, as its size and its ground stay the same while it is seen.
_LEAST_CARS, _KEPT_CARS, _LOOKS_A_CAR = 12, 200, 20
_LEAST_SCORE = 0.6
# Boxes from about 8 to 50 m, as a share of the focal length. They must differ in size.
_HEIGHTS, _LEAST_SPREAD = (0.03, 0.2), 0.015
# Straight ahead shows in a box that has grown this much, while the vehicle has hardly turned.
_LEAST_GROWTH, _MOST_TURN_RAD = 1.3, math.radians(2)
# No number of cars removes these: the slopes and bends of the road, and the local cars' height.
_PITCH_FLOOR_RAD, _YAW_FLOOR_RAD, _HEIGHT_FLOOR_SHARE = math.radians(0.3), math.radians(0.6), 0.04
# Nor the camber, by which the roll is off by this much on five KITTI drives.
_ROLL_FLOOR_RAD = math.radians(1.5)
# A single row of cars cannot tell a roll from a height. This weak ridge then leaves the roll alone.
_LEVEL_PRIOR = np.diag([0, 0, 0.01])
# From above, a car's box ends at the far end of its roof, which is this far behind its near end.
_ROOF_M = 3.0


@dataclass(frozen=True, slots=True)
class CarsEstimate:
    """What so many cars say."""

    cars: int
    pitch: Angle
    yaw: Angle | None
    """None without ego motion, or until enough cars have been passed on a straight road."""
    roll_error: Angle
    """What is to be added to the camera's roll."""
    height_m: float
    height_sigma_m: float


class PassedCars:
    """Keeps a few looks at each car. It takes longer than the flow, but works on boxes alone."""

    def __init__(self) -> None:
        self._cars: dict[int, deque[tuple[float, ...]]] = {}
        """By id, the last looks at each: its box, then the vehicle's yaw or NaN."""
        self._looked_ns = 0

    def observe(self, frame: Frame, tracks: Tracks, ego: EgoState | None) -> None:
        """Take a frame's cars."""
        if abs(frame.stamp_ns - self._looked_ns) < _LOOK_EVERY_NS:
            return
        is_car = tracks.seen & (tracks.scores >= _LEAST_SCORE) & (tracks.labels == Label.CAR.value)
        (rows,) = (is_car & np.isfinite(tracks.boxes[:, 0])).nonzero()
        if not len(rows):
            return
        self._looked_ns, camera, boxes = frame.stamp_ns, frame.camera, tracks.boxes[rows]
        yaw = yaw_of(ego.world_from_base.rotation) if ego else math.nan
        _, tops, _, bottoms = box_edges(camera, boxes).T
        is_sized = (bottoms - tops > _HEIGHTS[0]) & (bottoms - tops < _HEIGHTS[1])
        is_clear = are_whole(camera, boxes) & (boxes[:, 3] < camera.bonnet_row_px)
        cars = zip(tracks.ids[rows].tolist(), boxes.tolist(), strict=True)
        for car, box in compress(cars, is_sized & is_clear):
            self._cars.setdefault(car, deque(maxlen=_LOOKS_A_CAR)).append((*box, yaw))
        while len(self._cars) > _KEPT_CARS:
            del self._cars[next(iter(self._cars))]

    def estimate(self, camera: Camera) -> CarsEstimate | None:
        """Refine a roughly right camera by all that has been seen, unless that is too little."""
        kept = [looks for looks in self._cars.values() if len(looks) > 1]
        if len(kept) < _LEAST_CARS:
            return None
        looks = np.array([look for each in kept for look in each])
        looks[:, :4] = box_edges(camera, looks[:, :4])
        looks[:, 1] += _roof_spans(looks, float(camera.base_from_camera.translation[2]))
        cars = np.split(looks, np.cumsum([len(each) for each in kept])[:-1])
        if not (plane := _ground_plane(cars)):
            return None
        (horizon, ratio, slant), (horizon_sigma, ratio_sigma, slant_sigma) = plane
        (pitch_rad, yaw_rad), ahead = angles_of(camera), _straight_ahead(cars)
        return CarsEstimate(
            len(cars),
            Angle(pitch_rad - math.atan(horizon), math.hypot(horizon_sigma, _PITCH_FLOOR_RAD)),
            ahead and Angle(yaw_rad + math.atan(ahead[0]), math.hypot(ahead[1], _YAW_FLOOR_RAD)),
            Angle(-math.atan(slant), math.hypot(slant_sigma, _ROLL_FLOOR_RAD)),
            HEIGHTS_M[Label.CAR] * ratio,
            HEIGHTS_M[Label.CAR] * math.hypot(ratio_sigma, _HEIGHT_FLOOR_SHARE * ratio),
        )


def _roof_spans(looks: Floats, camera_m: float) -> Floats:
    """Return how much of each box's height is the roof, which a lorry's camera looks down on."""
    tops, bottoms = looks[:, 1], looks[:, 3]
    if camera_m <= HEIGHTS_M[Label.CAR]:
        return np.zeros(len(looks))
    spans: Floats = np.maximum(tops, 0) * _ROOF_M * bottoms / camera_m
    return spans


def _ground_plane(cars: list[Floats]) -> tuple[list[float], list[float]] | None:
    """Return the lower edge's intercept, its slopes over height and column, and their sigmas."""
    looks = np.concatenate(cars)
    owners = np.repeat(np.arange(len(cars)), [len(car) for car in cars])
    bottoms, heights = looks[:, 3], looks[:, 3] - looks[:, 1]
    if heights.std() < _LEAST_SPREAD:
        return None
    design = np.column_stack([np.ones(len(looks)), heights, (looks[:, 0] + looks[:, 2]) / 2])
    weights = even = 1 / np.bincount(owners)[owners]
    for _ in range(4):  # Cauchy's loss, for vans and for cars on a side road's slope.
        inverse = np.linalg.inv(design.T * weights @ design + _LEVEL_PRIOR)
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
