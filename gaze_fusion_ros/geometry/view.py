"""Boxes as a level pinhole camera would see them, so that the filter needs no intrinsics.

That camera sits where the real one does and faces the same way, but has no roll, pitch or
distortion, and a focal length of 1. A box in it is called *edges*: left, top, right and bottom.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from gaze_fusion_ros.geometry.angles import turn
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.compiled import compiled

LEFT, TOP, RIGHT, BOTTOM = range(4)

# Takes a box to the middle of its left, top, right and bottom side: (x, y) four times.
_MIDPOINTS = (
    np.array(
        [
            [2, 0, 1, 0, 0, 0, 1, 0],
            [0, 1, 0, 2, 0, 1, 0, 0],
            [0, 0, 1, 0, 2, 0, 1, 0],
            [0, 1, 0, 0, 0, 1, 0, 2],
        ]
    )
    / 2
)
# Detectors stop a little short of the border when it cuts an object: this share of the box.
_BORDER_SHARE, _BORDER_PX = 0.03, 2.0
# Directions further than 84 degrees from the axis are held there.
_LEAST_DEPTH = 0.1
# A camera nearer to the bumper than this, or hardly above the bonnet, does not have it in view.
_SHORTEST_BONNET_M, _LEAST_DROP_M = 0.3, 0.1


class Viewpoint(NamedTuple):
    """Where the level camera is in `base_link`, and which way it faces."""

    x_m: float
    y_m: float
    height_m: float
    yaw_rad: float
    horizon_sigma_rad: float = 0.0


class Measurements(NamedTuple):
    """A frame's detections of road users, as parallel arrays."""

    boxes: Floats
    scores: Floats
    labels: Ints
    edges: Floats
    cut: Bools
    """For each edge, whether it may be the image's border or the bonnet, not the road user's."""

    @staticmethod
    def none() -> Measurements:
        """Return no rows."""
        boxes = np.empty((0, 4))
        return Measurements(boxes, np.empty(0), np.empty(0, int), boxes, np.empty((0, 4), bool))

    def take(self, rows: Bools | Ints) -> Measurements:
        """Return these rows."""
        return Measurements(*(column[rows] for column in self))  # type: ignore[arg-type]


class _Body(Protocol):
    """What `VehicleSettings` says of the bonnet."""

    @property
    def front_m(self) -> float: ...
    @property
    def width_m(self) -> float: ...
    @property
    def bonnet_height_m(self) -> float: ...


class _Detected(Protocol):
    """The columns of `Detections`."""

    @property
    def boxes(self) -> Floats: ...
    @property
    def scores(self) -> Floats: ...
    @property
    def labels(self) -> Ints: ...


class View:
    """The level camera that stands in for one real camera."""

    def __init__(self, camera: Camera, vehicle: _Body) -> None:
        self.camera = camera
        x, y, _ = camera.base_from_camera.rotation[:, 2]
        x_m, y_m, height_m = camera.base_from_camera.translation.astype(float).tolist()
        self.point = Viewpoint(
            x_m, y_m, height_m, math.atan2(y, x), float(camera.horizon_sigma_rad)
        )
        self.pixel_rad = 1 / float(camera.lens.matrix[1, 1])
        (fx, lx), (fy, ly) = turn(self.point.yaw_rad)
        self._base_from_level = np.array([[-lx, 0, fx], [-ly, 0, fy], [0, -1, 0]])
        self._sides = np.roll(np.arange(4), -camera.quarter_turns)
        """The side of a box in the image that each edge is."""
        self._own_coordinates: Ints = 2 * self._sides.argsort() + np.array([0, 1, 0, 1])
        """Of the eight numbers of the edges' midpoints in the image, those that are its box."""
        self.image_box = np.array([0.0, 0.0, camera.lens.width, camera.lens.height])
        self._field = self.edges(self.image_box[None])[0]
        self._bonnet = self._bonnet_edges(vehicle)

    @staticmethod
    @lru_cache(maxsize=4)
    def of(camera: Camera, vehicle: _Body) -> View:
        """Return this camera's view, without building it again for every frame."""
        return View(camera, vehicle)

    def in_image(self, boxes: Floats) -> Bools:
        """Return which boxes have at least a pixel each way within the image."""
        parts = clipped(boxes.astype(float, order="C"), self.image_box)
        inside: Bools = (parts[:, 2:] - parts[:, :2]).min(axis=1) >= 1
        return inside

    def measurements_of(self, detections: _Detected) -> Measurements:
        """Return detections that lie in the image with their edges."""
        boxes = clipped(detections.boxes.astype(float, order="C"), self.image_box)
        edges = self.edges(boxes)
        cut = cut_edges(
            boxes.take(self._sides, 1), edges, self.image_box[self._sides], self._bonnet
        )
        cut[:, BOTTOM] |= boxes[:, BOTTOM] > self.camera.bonnet_row_px
        scores, labels = detections.scores.astype(float), detections.labels.astype(int)
        # A lens squeezes boxes at the rim of its reach to nothing.
        edges[:, 2:] = np.maximum(edges[:, 2:], edges[:, :2] + self.pixel_rad / 2)
        return Measurements(boxes, scores, labels, edges, cut)

    def clip(self, edges: Floats) -> Floats:
        """Return the part of each box that is in view. One outside has no area."""
        return clipped(edges, self._field)

    def boxes(self, edges: Floats) -> Floats:
        """Return boxes in the real image, or NaN for those outside it."""
        points = np.ones((4 * len(edges), 3))
        points[:, :2] = (self.clip(edges) @ _MIDPOINTS).reshape(-1, 2)
        pixels = self.camera.pixels(points @ self._base_from_level.T)
        boxes = clipped(pixels.reshape(-1, 8).take(self._own_coordinates, axis=1), self.image_box)
        boxes[~(boxes[:, 2:] - boxes[:, :2] >= 1).all(axis=1)] = np.nan
        return boxes

    def bounds(self, edges: Floats) -> Floats:
        """Return each box's least azimuth and elevation, then its greatest."""
        return angular_bounds(edges, self.point.yaw_rad)

    def _bonnet_edges(self, vehicle: _Body) -> Floats:
        """Return the left, top and right edge of the bonnet's front, if the camera sees over it."""
        corners_m = [[vehicle.front_m, side * vehicle.width_m / 2] for side in (1, -1)]
        x_m, y_m, height_m, yaw_rad, _ = self.point
        depths_m, lefts_m = ((np.array(corners_m) - (x_m, y_m)) @ turn(yaw_rad)).T
        drop_m = height_m - vehicle.bonnet_height_m
        if depths_m.min() < _SHORTEST_BONNET_M or drop_m < _LEAST_DROP_M:
            return np.array([0.0, math.inf, 0.0])
        left, right = -lefts_m / depths_m
        return np.array([left, drop_m / depths_m.mean(), right])

    def edges(self, boxes: Floats) -> Floats:
        """Return the edges of boxes in the real image."""
        return level_edges(self.camera, boxes, self._base_from_level)


def level_edges(camera: Camera, boxes: Floats, base_from_level: Floats) -> Floats:
    """Return the edges of a camera's boxes in a level camera with these optical axes."""
    return enclosing_edges(camera.directions((boxes @ _MIDPOINTS).reshape(-1, 2)) @ base_from_level)


@compiled
def enclosing_edges(rays: Floats) -> Floats:
    """Return the edges round each four rays. A camera on its side or upside down swaps them."""
    edges = np.zeros((len(rays) // 4, 4))
    for row in range(len(edges)):
        for axis in range(2):
            least, most = math.inf, -math.inf
            for ray in range(4 * row, 4 * row + 4):
                place = rays[ray, axis] / max(rays[ray, 2], _LEAST_DEPTH)
                least, most = min(least, place), max(most, place)
            edges[row, axis], edges[row, axis + 2] = least, most
    return edges


@compiled
def cut_edges(boxes: Floats, edges: Floats, image: Floats, bonnet: Floats) -> Bools:
    """Return which edges may be the image's border or the bonnet. All are in the edges' order."""
    cut = np.zeros(boxes.shape, np.bool_)
    for row, box in enumerate(boxes):
        for edge in range(4):
            side_px = abs(box[edge % 2 + 2] - box[edge % 2])
            cut[row, edge] = abs(box[edge] - image[edge]) <= _BORDER_PX + _BORDER_SHARE * side_px
        is_over_bonnet = edges[row, RIGHT] > bonnet[LEFT] and edges[row, LEFT] < bonnet[RIGHT]
        cut[row, BOTTOM] |= is_over_bonnet and edges[row, BOTTOM] > bonnet[TOP]
    return cut


@compiled
def angular_bounds(edges: Floats, yaw_rad: float) -> Floats:
    """Return what `View.bounds` does, for a camera that faces this way."""
    bounds = np.zeros(edges.shape)
    for row, own in enumerate(edges):
        slant = math.hypot(1, (own[LEFT] + own[RIGHT]) / 2)
        for edge in range(4):
            tangent = -own[(edge + 2) % 4]
            bounds[row, edge] = (
                math.atan(tangent / slant) if edge % 2 else math.atan(tangent) + yaw_rad
            )
    return bounds


@compiled
def clipped(boxes: Floats, frame: Floats) -> Floats:
    """Return each box's part within a frame. NaN stays."""
    parts = boxes.copy()
    for row in range(len(boxes)):
        for edge in range(4):
            if boxes[row, edge] < frame[edge % 2]:
                parts[row, edge] = frame[edge % 2]
            elif boxes[row, edge] > frame[edge % 2 + 2]:
                parts[row, edge] = frame[edge % 2 + 2]
    return parts
