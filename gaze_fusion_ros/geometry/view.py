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
from gaze_fusion_ros.geometry.camera import Camera, Intrinsics
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.compiled import compiled

LEFT, TOP, RIGHT, BOTTOM = range(4)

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
        boxes, scores, labels, edges, cut = self
        return Measurements(boxes[rows], scores[rows], labels[rows], edges[rows], cut[rows])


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
        base_from_level = np.array([[-lx, 0, fx], [-ly, 0, fy], [0, -1, 0]])
        self._camera_from_level = camera.base_from_camera.rotation.T @ base_from_level
        self._sides = np.roll(np.arange(4), -camera.quarter_turns)
        """The side of a box in the image that each edge is."""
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
        return _are_inside(boxes.astype(float, order="C"), self.image_box)

    def measurements_of(self, detections: _Detected) -> Measurements:
        """Return detections that lie in the image with their edges."""
        boxes = clipped(detections.boxes.astype(float, order="C"), self.image_box)
        edges, bonnet_row_px = self.edges(boxes), float(self.camera.bonnet_row_px)
        cut = _cut_edges(boxes, edges, self._sides, self.image_box, self._bonnet, bonnet_row_px)
        scores, labels = detections.scores.astype(float), detections.labels.astype(int)
        # A lens squeezes boxes at the rim of its reach to nothing.
        np.maximum(edges[:, 2:], edges[:, :2] + self.pixel_rad / 2, out=edges[:, 2:])
        return Measurements(boxes, scores, labels, edges, cut)

    def clip(self, edges: Floats) -> Floats:
        """Return the part of each box that is in view. One outside has no area."""
        return clipped(edges, self._field)

    def boxes(self, edges: Floats) -> Floats:
        """Return boxes in the real image, or NaN for those outside it."""
        lens = self.camera.lens
        plane = lens.distorted(_midpoints_of_edges(self.clip(edges), self._camera_from_level))
        return _boxes_through(plane, self._sides, lens.focal_px, lens.centre_px, self.image_box)

    def bounds(self, edges: Floats) -> Floats:
        """Return each box's least azimuth and elevation, then its greatest."""
        return _angular_bounds(edges, self.point.yaw_rad)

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
        return level_edges(self.camera.lens, boxes, self._camera_from_level)


def level_edges(lens: Intrinsics, boxes: Floats, camera_from_level: Floats) -> Floats:
    """Return the edges of a camera's boxes in a level camera."""
    plane = _midpoints_of_boxes(boxes.astype(float, order="C"), lens.focal_px, lens.centre_px)
    return _enclosing_edges(lens.undistorted(plane), camera_from_level)


def load_compiled_code() -> None:
    """Call each entry point on no boxes, so that no frame waits for it."""
    table, row, sides = np.empty((0, 4)), np.ones(4), np.arange(4)
    _enclosing_edges(_midpoints_of_boxes(table, row, row), table)
    _boxes_through(_midpoints_of_edges(clipped(table, row), table), sides, row, row, row)
    _cut_edges(table, table, sides, row, row, 0.0)
    _are_inside(table, row)
    _angular_bounds(table, 0.0)


@compiled
def overlap(one: Floats, other: Floats) -> float:
    """Return the intersection over union of two boxes, for compiled code."""
    shared = own = others = 1.0
    for axis in range(2):
        shared *= max(min(one[axis + 2], other[axis + 2]) - max(one[axis], other[axis]), 0.0)
        own *= one[axis + 2] - one[axis]
        others *= other[axis + 2] - other[axis]
    return shared / max(own + others - shared, 1e-9)


@compiled
def _midpoint(box: Floats, side: int, axis: int) -> float:
    """Return one coordinate of the middle of a box's side."""
    return float(box[side] if side % 2 == axis else (box[axis] + box[axis + 2]) / 2)


@compiled
def _midpoints_of_boxes(boxes: Floats, focal_px: Floats, centre_px: Floats) -> Floats:
    """Return the middle of each side, on the real camera's plane z = 1."""
    plane = np.zeros((4 * len(boxes), 2))
    for point in range(len(plane)):
        for axis in range(2):
            place_px = _midpoint(boxes[point // 4], point % 4, axis)
            plane[point, axis] = (place_px - centre_px[axis]) / focal_px[axis]
    return plane


@compiled
def _midpoints_of_edges(edges: Floats, camera_from_level: Floats) -> Floats:
    """Return the same for edges, or NaN for a point that is behind the real camera."""
    plane, turn = np.zeros((4 * len(edges), 2)), camera_from_level
    for point in range(len(plane)):
        x, y = (
            _midpoint(edges[point // 4], point % 4, 0),
            _midpoint(edges[point // 4], point % 4, 1),
        )
        depth = turn[2, 0] * x + turn[2, 1] * y + turn[2, 2]
        for axis in range(2):
            place = turn[axis, 0] * x + turn[axis, 1] * y + turn[axis, 2]
            plane[point, axis] = place / depth if depth > 0 else math.nan
    return plane


@compiled
def _enclosing_edges(plane: Floats, camera_from_level: Floats) -> Floats:
    """Return the edges round each four points. A camera on its side or upside down swaps them."""
    edges, turn = np.zeros((len(plane) // 4, 4)), camera_from_level
    for row in range(len(edges)):
        for axis in range(2):
            least, most = math.inf, -math.inf
            for point in range(4 * row, 4 * row + 4):
                x, y = plane[point, 0], plane[point, 1]
                depth = max(x * turn[0, 2] + y * turn[1, 2] + turn[2, 2], _LEAST_DEPTH)
                place = (x * turn[0, axis] + y * turn[1, axis] + turn[2, axis]) / depth
                least, most = min(least, place), max(most, place)
            edges[row, axis], edges[row, axis + 2] = least, most
    return edges


@compiled
def _boxes_through(
    plane: Floats, sides: Ints, focal_px: Floats, centre_px: Floats, image: Floats
) -> Floats:
    """Return the box in the image whose sides go through each four points, or NaN if none is."""
    boxes = np.zeros((len(plane) // 4, 4))
    for point in range(len(plane)):
        side = sides[point % 4]
        boxes[point // 4, side] = plane[point, side % 2] * focal_px[side % 2] + centre_px[side % 2]
    for row, is_inside in enumerate(_are_inside(boxes, image)):
        for side in range(0 if is_inside else 4):
            boxes[row, side] = math.nan
    return clipped(boxes, image)


@compiled
def _are_inside(boxes: Floats, image: Floats) -> Bools:
    inside = np.zeros(len(boxes), np.bool_)
    for row, part in enumerate(clipped(boxes, image)):
        inside[row] = part[RIGHT] - part[LEFT] >= 1 and part[BOTTOM] - part[TOP] >= 1
    return inside


@compiled
def _cut_edges(
    boxes: Floats, edges: Floats, sides: Ints, image: Floats, bonnet: Floats, bonnet_row_px: float
) -> Bools:
    """Return which edges may be the image's border or the bonnet."""
    cut = np.zeros(boxes.shape, np.bool_)
    for row, box in enumerate(boxes):
        for edge, side in enumerate(sides):
            side_px = abs(box[side % 2 + 2] - box[side % 2])
            cut[row, edge] = abs(box[side] - image[side]) <= _BORDER_PX + _BORDER_SHARE * side_px
        cut[row, BOTTOM] |= box[BOTTOM] > bonnet_row_px
        is_over_bonnet = edges[row, RIGHT] > bonnet[LEFT] and edges[row, LEFT] < bonnet[RIGHT]
        cut[row, BOTTOM] |= is_over_bonnet and edges[row, BOTTOM] > bonnet[TOP]
    return cut


@compiled
def _angular_bounds(edges: Floats, yaw_rad: float) -> Floats:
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
