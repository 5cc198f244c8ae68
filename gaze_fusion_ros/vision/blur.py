"""Finds the parts of each road image that may show a person or a vehicle, and blurs them.

Any box will do, however weak. The optical flow carries it on through the images in which the
detector misses its road user or does not search, and back through those before it was first found.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from gaze_fusion_ros.geometry.box_motion import box_motions
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.samples import Flow, Frame, Label
from gaze_fusion_ros.screening import with_usable_boxes, with_usable_flow
from gaze_fusion_ros.support.arrays import Floats, Image

CARRIED_S = 1.0
"""How far a box is carried, either way."""
_MOST_WAITING = 64  # Each keeps its image in memory.
_SAME_IOU = 0.5
_MARGIN, _MARGIN_PER_S = 0.15, 0.5
"""On each side, in shares of the box's mean side. A carried box is ever less sure."""
_CELLS = 6
"""Along a box's longer side. A face or a number plate is then smaller than one or two."""


@dataclass(slots=True)
class _Waiting:
    frame: Frame
    result: FrameResult
    flow: Flow | None
    boxes: list[Floats]

    def marked(self) -> tuple[Frame, FrameResult]:
        # The detector never searches the glasses' image, which may also show the passengers.
        return replace(self.frame, to_blur=np.vstack(self.boxes), scene=None), self.result


def marked_for_blur(
    frames: Iterable[tuple[Frame, FrameResult]], ahead_s: float
) -> Iterator[tuple[Frame, FrameResult]]:
    """Give each frame its `to_blur`, once the frames of the next `ahead_s` are known."""
    waiting: deque[_Waiting] = deque()
    carried, found_ns = np.empty((0, 4)), np.empty(0, np.int64)
    for frame, result in frames:
        usable = with_usable_flow(with_usable_boxes(frame, Counter()), Counter())
        found = usable.detections.boxes[usable.detections.labels != Label.TRAFFIC_LIGHT]
        carried = _moved(carried, usable.flow)
        is_same = iou(found, carried) > _SAME_IOU
        ages_s = np.abs(frame.stamp_ns - found_ns) / 1e9
        # One that had been lost for a while is carried back too, as its box may have drifted.
        is_new = ~is_same[:, ages_s < CARRIED_S / 4].any(axis=1)
        tracked = np.reshape([user.box for user in result.objects if user.box is not None], (-1, 4))
        latest = _Waiting(frame, result, usable.flow, [_widened(np.vstack([found, tracked]), 0.0)])
        _carry_back(found[is_new], latest, waiting)

        stays = ~is_same.any(axis=0) & (ages_s <= CARRIED_S)
        latest.boxes.append(_widened(carried[stays], ages_s[stays, None]))
        carried = np.vstack([carried[stays], found])
        found_ns = np.append(found_ns[stays], np.full(len(found), frame.stamp_ns))

        waiting.append(latest)
        while waiting and (
            _between_s(waiting[0], latest) >= ahead_s or len(waiting) > _MOST_WAITING
        ):
            yield waiting.popleft().marked()
    yield from (each.marked() for each in waiting)


def blur(picture: Image, boxes: Floats) -> None:
    """Leave only a few mean colours of each box, in place. The boxes are in its pixels."""
    limits = np.tile(picture.shape[1::-1], 2)
    whole = np.hstack([np.floor(boxes[:, :2]), np.ceil(boxes[:, 2:])]).clip(0, limits).astype(int)
    # By the box and not by the part of it that shows, which may be little more than a face.
    cells_px = np.maximum((boxes[:, 2:] - boxes[:, :2]).max(axis=1) / _CELLS, 2)
    for (left, top, right, bottom), cell_px in zip(whole.tolist(), cells_px.tolist(), strict=True):
        if (patch := picture[top:bottom, left:right]).size:
            size = right - left, bottom - top
            cells = [max(round(side / cell_px), 1) for side in size]
            means = cv2.resize(patch, cells, interpolation=cv2.INTER_AREA)
            patch[:] = cv2.resize(means, size)


def _carry_back(boxes: Floats, latest: _Waiting, waiting: deque[_Waiting]) -> None:
    flow = latest.flow
    for earlier in reversed(waiting) if len(boxes) else ():
        boxes = _moved(boxes, flow and replace(flow, before=flow.after, after=flow.before))
        earlier.boxes.append(_widened(boxes, min(_between_s(earlier, latest), CARRIED_S)))
        flow = earlier.flow


def _between_s(one: _Waiting, other: _Waiting) -> float:
    return abs(other.frame.stamp_ns - one.frame.stamp_ns) / 1e9


def _moved(boxes: Floats, flow: Flow | None) -> Floats:
    if flow is None:
        return boxes
    return box_motions(boxes, flow.before, flow.after, flow.noise_px).moved(boxes)


def _widened(boxes: Floats, age_s: Floats | float) -> Floats:
    sides = np.sqrt(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1, keepdims=True))
    return boxes + sides * (_MARGIN + _MARGIN_PER_S * age_s) * [-1, -1, 1, 1]
