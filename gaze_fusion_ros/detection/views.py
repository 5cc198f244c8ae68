"""Two views of an image that together have about as many pixels as the plain input.

The overview keeps the road at the plain scale, and squeezes the sky. The pixels saved pay for a
close-up of the horizon. So where the focus lies makes no difference to what is near.
"""

from __future__ import annotations

import math

import cv2
import numpy as np

from gaze_fusion_ros.detection.plan import Size, corners
from gaze_fusion_ros.samples import Focus
from gaze_fusion_ros.support.arrays import Floats, Image

_SAVED_SHARE = 1 / 6
"""Of the plain input's rows."""
_HEADROOM = 0.02
"""Above the horizon, in image widths, that is not squeezed. People's heads lie in it."""
_MOST_SQUEEZE = 0.45
"""Of the sky's rows. Where a camera sees little sky, the road gives up the rest."""
_SKY_KNOTS = np.linspace(0, 1, 17)
_ZOOM = 1.8
_CLOSE_UP_ASPECT = 2.3
_SHARE_ABOVE_HORIZON = 0.42
_MARGIN = 0.03
"""In heights of the close-up. A box that comes closer to a border may be of something cut off."""
_TALLEST = 0.6
"""In the same unit. The overview sees anything taller well enough, and sees all of it."""
_SURE_SCORE, _NEAR_RATIO = 0.5, 3.0
"""A near thing is at least so sure, and so many times as tall as the box that it hides."""
_CELL_PX = 16
"""The close-up moves by whole cells of the network's grid, so a box does not jitter with gaze."""


def view_sizes(plain: Size, step_px: int) -> tuple[Size, Size] | None:
    """Return the sizes of the overview and the close-up, or None for an input too low to share."""

    def whole_steps(length_px: float) -> int:
        return round(length_px / step_px) * step_px

    saved_rows = whole_steps(plain.height * _SAVED_SHARE)
    height = whole_steps(math.sqrt(saved_rows * plain.width / _CLOSE_UP_ASPECT))
    if not height:
        return None
    # Rounded down, since a second run of the network costs more than its pixels alone.
    close_up = Size(max(saved_rows * plain.width // height // step_px, 1) * step_px, height)
    return Size(plain.width, plain.height - saved_rows), close_up


class Overview:
    """The whole image, with fewer rows above the horizon."""

    def __init__(self, focus: Focus, full_size: Size, plain: Size, size: Size) -> None:
        self._size = size
        sky = (focus.horizon_row_px - _HEADROOM * full_size.width) / full_size.height
        sky_rows = min(max(sky, 0), 1) * plain.height
        lost_rows = min(plain.height - size.height, _MOST_SQUEEZE * sky_rows)
        # The squeeze sets in gently, so that a hill or wrong extrinsics do little harm.
        rows = _SKY_KNOTS * sky_rows - lost_rows * (1 - (1 - _SKY_KNOTS) ** 2)
        self._image_knots = np.append(_SKY_KNOTS * sky_rows / plain.height, 1)
        self._input_knots = np.append(rows / size.height, 1)

    def picture(self, image: Image) -> Image:
        """Return the network's input. The image may have been shrunk."""
        width, height = self._size
        return _resample(image, _centres(width) / width, self.row_places(height))

    def row_places(self, rows: int) -> Floats:
        """Return the middles of so many even rows of the view, in 0 to 1 of the image."""
        return np.asarray(np.interp(_centres(rows) / rows, self._input_knots, self._image_knots))

    def restore(self, candidates: Floats) -> Floats:
        """Return the candidates with their boxes in 0 to 1 of the whole image."""
        boxes = corners(candidates)
        boxes[:, 1::2] = np.interp(boxes[:, 1::2], self._input_knots, self._image_knots)
        return _with_boxes(candidates, boxes)


class CloseUp:
    """Two magnified halves, one on the path and one on the gaze. If they can, they join up."""

    def __init__(self, focus: Focus, full_size: Size, plain: Size, size: Size) -> None:
        self._size, self._half = size, size.width // 2
        # Places below are in pixels of the whole image as if it were magnified to this size.
        self._zoomed = np.maximum(np.multiply(plain, _ZOOM), size)
        zoom_x, zoom_y = self._zoomed / full_size
        top = focus.horizon_row_px * zoom_y - _SHARE_ABOVE_HORIZON * size.height
        self._top = np.clip(top, 0, self._zoomed[1] - size.height)

        path = gaze = focus.path_column_px * zoom_x
        # A look far above or below the horizon is at something near, or inside the vehicle.
        if focus.gaze_px and abs(focus.gaze_px[1] - focus.horizon_row_px) * zoom_y <= size.height:
            gaze = focus.gaze_px[0] * zoom_x
        middle, apart = (path + gaze) / 2, max(abs(path - gaze), self._half)
        left = self._on_grid(middle - (apart + self._half) / 2, room_px=size.width)
        right = self._on_grid(middle + (apart - self._half) / 2, room_px=self._half)
        self._is_split = apart > self._half and right > left + self._half
        self._shifts = np.array([left, right - self._half if self._is_split else left])
        """What to add to a column of each half."""

    def picture(self, image: Image) -> Image:
        """Return the network's input. The image may have been shrunk."""
        columns = _centres(self._size.width)
        columns += self._shift_at(columns)
        rows = _centres(self._size.height) + self._top
        return _resample(image, columns / self._zoomed[0], rows / self._zoomed[1])

    def restore(self, candidates: Floats) -> Floats:
        """Return the candidates that are small and whole, in 0 to 1 of the whole image."""
        width, height = self._size
        boxes = corners(candidates) * [*self._size, *self._size]
        left, top, right, bottom = (boxes + np.array([-1, -1, 1, 1]) * _MARGIN * height).T
        counts = (left > 0) & (top > 0) & (right < width) & (bottom < height)
        counts &= candidates[:, 3] <= _TALLEST
        if self._is_split:
            counts &= (right < self._half) | (left > self._half)
        boxes = boxes[counts]
        boxes[:, ::2] += self._shift_at(boxes[:, :1])
        boxes[:, 1::2] += self._top
        return _with_boxes(candidates[counts], boxes / np.tile(self._zoomed, 2))

    def _on_grid(self, left_px: float, room_px: int) -> int:
        last_cell = int(self._zoomed[0] - room_px) // _CELL_PX
        return min(max(round(left_px / _CELL_PX), 0), last_cell) * _CELL_PX

    def _shift_at(self, columns: Floats) -> Floats:
        shifts: Floats = np.where(columns < self._half, *self._shifts)
        return shifts


def merged(overview: Floats, close_up: Floats) -> Floats:
    """Join the restored candidates, less those of the close-up that stand behind something near.

    Such a box is a roof, or a part of the near thing itself, and so would give a wrong range.
    """
    near = overview[overview[:, 4:].sum(axis=1) >= _SURE_SCORE]
    feet = close_up[:, None, :2] + close_up[:, None, 2:4] * [0, 0.5]
    covers = (abs(feet - near[:, :2]) < near[:, 2:4] / 2).all(axis=2)
    covers &= near[:, 3] > _NEAR_RATIO * close_up[:, 3:4]
    return np.vstack([overview, close_up[~covers.any(axis=1)]])


def _centres(pixels: int) -> Floats:
    return np.arange(pixels) + 0.5


def _resample(image: Image, columns: Floats, rows: Floats) -> Image:
    """Read an image on a grid given in 0 to 1. OpenCV counts from the first pixel's centre."""
    xs, ys = np.empty((2, len(rows), len(columns)), np.float32)
    xs[:] = (columns * image.shape[1] - 0.5).astype(np.float32)
    ys[:] = (rows * image.shape[0] - 0.5).astype(np.float32)[:, None]
    picture = cv2.remap(image, xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(picture, np.uint8)


def _with_boxes(candidates: Floats, boxes: Floats) -> Floats:
    first, last = boxes[:, :2], boxes[:, 2:]
    return np.hstack([(first + last) / 2, last - first, candidates[:, 4:]])
