"""Notices that another detector's boxes are not in pixels of the camera model's image.

Boxes of another resolution leave the image, or else hover above the road or sink into it. Neither
tells the right scale well enough to correct them.
"""

from __future__ import annotations

import math
from collections import deque
from statistics import median

import numpy as np

from gaze_fusion_ros.geometry.boxes import turned_boxes, turned_points, turned_size
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.samples import Frame, Label, Skipped

BOXES_OF_ANOTHER_SIZE = "boxes that do not fit the camera model"

_LOOK_EVERY_NS = 190_000_000
_LEAST_SCORE = 0.5
_LEAST_LOOKS, _KEPT_LOOKS = 10, 100
# A box may overhang the image, but no detector finds what is wholly outside it.
_OUTSIDE_LOOKS = 3
# Between a car's height and a person's. In a box of up to this angle, the difference hardly counts.
_HEIGHT_M, _TALLEST_RAD = 1.6, 0.25
# The road ahead seldom tilts against the vehicle by the larger angle, a change of grade of 7%.
# Two thirds of the resolution move the horizon of a usual camera by 4.5 to 6 degrees.
_AGREEING_DEG, _DISAGREEING_DEG = 2.0, 4.0


class BoxCheck:
    """Give it each frame of boxes. Once they have stood on the road, no later hill is a fault."""

    def __init__(self) -> None:
        self._looked_ns = 0
        self._camera: Camera | None = None
        self._is_settled = False
        self._outside: deque[bool] = deque(maxlen=_KEPT_LOOKS)
        self._lifts_deg: deque[float] = deque(maxlen=_KEPT_LOOKS)

    def fault(self, frame: Frame) -> Skipped | None:
        """Return what is wrong with the boxes so far, a few times a second."""
        if abs(frame.stamp_ns - self._looked_ns) < _LOOK_EVERY_NS:
            return None
        self._looked_ns, intrinsics = frame.stamp_ns, frame.camera.lens
        if frame.camera is not self._camera:
            self._start(frame.camera)
        if self._is_settled:
            return None
        self._look(frame)
        image = f"the camera model's image of {intrinsics.width}x{intrinsics.height}"
        if sum(self._outside) >= _OUTSIDE_LOOKS:
            return Skipped(BOXES_OF_ANOTHER_SIZE, f"they lie outside {image}")
        if len(self._lifts_deg) < _LEAST_LOOKS:
            return None
        lift_deg = median(self._lifts_deg)
        self._is_settled = abs(lift_deg) < _AGREEING_DEG
        if abs(lift_deg) <= _DISAGREEING_DEG:
            return None
        place = f"{abs(lift_deg):.0f} degrees {'above' if lift_deg > 0 else 'below'} the road"
        return Skipped(BOXES_OF_ANOTHER_SIZE, f"in {image}, road users stand {place}")

    def _start(self, camera: Camera) -> None:
        self._camera, self._is_settled = camera, False
        self._outside.clear()
        self._lifts_deg.clear()

    def _look(self, frame: Frame) -> None:
        camera, found = frame.camera, frame.detections
        size, turns = (camera.lens.width, camera.lens.height), camera.quarter_turns
        is_sure = (found.scores >= _LEAST_SCORE) & np.isfinite(found.boxes).all(axis=1)
        is_outside = (found.boxes[:, :2] >= size).any(axis=1)
        self._outside.append(bool((is_sure & is_outside).any()))

        rows = is_sure & ~is_outside & np.isin(found.labels, (Label.CAR, Label.PERSON))
        left, top, right, bottom = turned_boxes(found.boxes[rows], size, turns).T
        ends = np.column_stack([np.tile((left + right) / 2, 2), np.r_[top, bottom]])
        x, y, z = camera.directions(turned_points(ends, turned_size(size, turns), -turns)).T
        heads, feet = np.arctan2(z, np.hypot(x, y)).reshape(2, -1)
        # Feet lie below the horizon by the box's height times the camera's over the road user's.
        lifts = feet + (heads - feet) * camera.base_from_camera.translation[2] / _HEIGHT_M
        if len(lifts := lifts[heads - feet < _TALLEST_RAD]):
            self._lifts_deg.append(math.degrees(np.median(lifts)))
