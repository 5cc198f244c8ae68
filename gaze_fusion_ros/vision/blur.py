"""Finds the parts of each road image that may show a person or a vehicle, and blurs them.

Any box will do, however weak. The optical flow carries it on through the images in which the
detector misses its road user or does not search, and back through those before it was first found.
"""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from gaze_fusion_ros.geometry.box_motion import box_motions
from gaze_fusion_ros.geometry.boxes import area, iou
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.samples import Flow, Frame, Label
from gaze_fusion_ros.screening import with_usable_boxes, with_usable_flow
from gaze_fusion_ros.support.arrays import Floats, Image, Ints

CARRIED_S = 1.0
"""How far a box is carried, either way."""
_MOST_WAITING = 64  # Each keeps its image in memory.
_SAME_IOU = 0.5
_NEIGHBOURS = 7
_MARGIN, _MARGIN_PER_S = 0.15, 0.5
"""On each side, in shares of the box's mean side. A carried box is ever less sure."""
_LARGEST_SIDE = 0.2
"""Of the image's height. The margin of a larger box, which is often a false one, grows no more."""
_CELL_SHARES = np.array([1 / 256, 1 / 128, 1 / 64, 1 / 32])
"""Of the picture's longer side. The last leaves five cells of a face at about arm's length."""
_MOST_CELLS = 20
"""Along a box's longer side. That leaves about two for a head, and one for a plate's height."""


@dataclass(slots=True)
class _Waiting:
    frame: Frame
    result: FrameResult
    flow: Flow | None
    boxes: list[Floats] = field(default_factory=list)

    def cover(self, boxes: Floats, age_s: Floats | float) -> None:
        sides = np.sqrt(area(boxes)).clip(0, _LARGEST_SIDE * self.frame.camera.lens.height)
        margins = sides * (_MARGIN + _MARGIN_PER_S * age_s)
        self.boxes.append(boxes + np.outer(margins, [-1, -1, 1, 1]))

    def marked(self) -> tuple[Frame, FrameResult]:
        # The detector never searches the glasses' image, which may also show the passengers.
        return replace(self.frame, to_blur=np.vstack(self.boxes), scene=None), self.result


def marked_for_blur(
    frames: Iterable[tuple[Frame, FrameResult]], ahead_s: float
) -> Iterator[tuple[Frame, FrameResult]]:
    """Give each frame its `to_blur`, once the frames of the next `ahead_s` are known."""
    waiting: deque[_Waiting] = deque()
    carried: Floats = np.empty((0, 4))
    found_ns: Ints = np.empty(0, np.int64)
    for frame, result in frames:
        usable = with_usable_flow(with_usable_boxes(frame, Counter()), Counter())
        found = usable.detections.boxes[usable.detections.labels != Label.TRAFFIC_LIGHT]
        carried = _moved(carried, usable.flow)
        is_same = iou(found, carried) > _SAME_IOU
        ages_s = np.abs(frame.stamp_ns - found_ns) / 1e9
        # One that had been lost for a while is carried back too, as its box may have drifted.
        is_new = ~is_same[:, ages_s < CARRIED_S / 4].any(axis=1)
        tracked = np.reshape([user.box for user in result.objects if user.box is not None], (-1, 4))
        latest = _Waiting(frame, result, usable.flow)
        latest.cover(np.vstack([found, tracked]), 0.0)
        _carry_back(found[is_new], latest, waiting)

        stays = ~is_same.any(axis=0) & (ages_s <= CARRIED_S)
        latest.cover(carried[stays], ages_s[stays])
        carried = np.vstack([carried[stays], found])
        found_ns = np.append(found_ns[stays], np.full(len(found), frame.stamp_ns))

        waiting.append(latest)
        while waiting and (
            _between_s(waiting[0], latest) >= ahead_s or len(waiting) > _MOST_WAITING
        ):
            yield waiting.popleft().marked()
    yield from (each.marked() for each in waiting)


def blur(picture: Image, boxes: Floats) -> None:
    """Blur each box in place, a larger one more strongly. The boxes are in the picture's pixels."""
    size = picture.shape[1::-1]
    cells_px = _CELL_SHARES * max(size)
    needed_px = (boxes[:, 2:] - boxes[:, :2]).max(axis=1) / _MOST_CELLS
    levels = np.searchsorted(cells_px[:-1], needed_px)
    whole = np.hstack([np.floor(boxes[:, :2]), np.ceil(boxes[:, 2:])]).clip(0, np.tile(size, 2))
    means: Any = picture
    for level, cell_px in enumerate(cells_px[: levels.max(initial=-1) + 1]):
        cells = [math.ceil(side / cell_px) for side in size]
        means = cv2.resize(means, cells, interpolation=cv2.INTER_AREA)
        blurred = cv2.resize(cv2.GaussianBlur(means, (3, 3), 0.6), size)
        for left, top, right, bottom in whole[levels == level].astype(int).tolist():
            picture[top:bottom, left:right] = blurred[top:bottom, left:right]


def _carry_back(boxes: Floats, latest: _Waiting, waiting: deque[_Waiting]) -> None:
    flow = latest.flow
    for earlier in reversed(waiting) if len(boxes) else ():
        boxes = _moved(boxes, flow and replace(flow, before=flow.after, after=flow.before))
        earlier.cover(boxes, min(_between_s(earlier, latest), CARRIED_S))
        flow = earlier.flow


def _between_s(one: _Waiting, other: _Waiting) -> float:
    return abs(other.frame.stamp_ns - one.frame.stamp_ns) / 1e9


def _moved(boxes: Floats, flow: Flow | None) -> Floats:
    if flow is None or not len(flow.before):
        return boxes
    motions = box_motions(boxes, flow.before, flow.after, flow.noise_px)
    # Few points lie on what is small or not yet detected. It moves with its surroundings.
    centres = boxes[~motions.is_known].reshape(-1, 2, 2).mean(axis=1)
    nearest = cdist(centres, flow.before).argsort(axis=1)[:, :_NEIGHBOURS]
    motions.shifts_px[~motions.is_known] = np.median((flow.after - flow.before)[nearest], axis=1)
    return motions.moved(boxes)
