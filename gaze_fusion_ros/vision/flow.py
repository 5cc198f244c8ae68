"""Sparse optical flow between consecutive images, by pyramidal Lucas-Kanade.

Points are tracked on the background, for the ego motion, and on whatever has lately been detected,
for its shift and growth. Which track a point belongs to is left to the core.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from gaze_fusion_ros.geometry.box_motion import CORE, box_motions
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.geometry.camera import shrink_within
from gaze_fusion_ros.samples import Flow, Frame, Label
from gaze_fusion_ros.support.arrays import Bools, Floats, Image

# Larger images are shrunk to about this many pixels, and every length below counts those.
_WORKING_PIXELS = 960 * 540
_WINDOW_PX, _LEVELS = (11, 11), 3
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.02)
# A point must come back to within this of its start, plus a share of its way, when tracked back.
_ROUND_TRIP_PX, _ROUND_TRIP_SHARE = 0.5, 0.05
_NOISE_PX = 0.08
# The background gives the strongest corner of each cell.
_CELL_PX, _LEAST_CORNER = 40, 2e-5
# After a longer time, two images have too little in common.
_LONGEST_STEP_S = 0.35
# A box is followed for this long after its detection, unless a new one overlaps it this much.
MEMORY_S, _SAME_OVERLAP, _MOST_REGIONS = 1.0, 0.4, 32
GRID = np.stack(
    np.meshgrid(np.linspace(CORE[0], CORE[2], 4), np.linspace(CORE[1], CORE[3], 5)), axis=-1
).reshape(-1, 2)


class FlowImage(NamedTuple):
    """All that the flow needs of one image. Any thread may make it, in any order."""

    grey: Image
    corners: Floats

    @staticmethod
    def of(image: Image) -> FlowImage:
        """Take a BGR or grey image."""
        grey = _working_image(image)
        return FlowImage(grey, _corners(grey))


class _Regions(NamedTuple):
    """The boxes that get points, in working pixels."""

    boxes: Floats
    ages_s: Floats
    shifts_px_per_s: Floats


class _Previous(NamedTuple):
    stamp_ns: int
    to_full: Floats
    image: FlowImage
    regions: _Regions

    def has_size(self, grey: Image, to_full: Floats) -> bool:
        """Images of two sizes may be shrunk to the same one, but their pixels do not compare."""
        return self.image.grey.shape == grey.shape and np.array_equal(self.to_full, to_full)


class FlowTracker:
    """Give it the frames in order."""

    def __init__(self) -> None:
        self._previous: _Previous | None = None

    def update(self, frame: Frame, image: FlowImage) -> Flow | None:
        """Return the flow from the last image to this one, unless they are far apart."""
        grey, previous, lens = image.grey, self._previous, frame.camera.lens
        to_full = np.array([lens.width / grey.shape[1], lens.height / grey.shape[0]])
        step_s = (frame.stamp_ns - previous.stamp_ns) / 1e9 if previous else 0.0
        flow, regions = None, _Regions(np.empty((0, 4)), np.empty(0), np.empty((0, 2)))
        if previous and 0 < step_s <= _LONGEST_STEP_S and previous.has_size(grey, to_full):
            before, after = _tracked(previous, grey, step_s)
            boxes, ages_s, _ = previous.regions
            motions = box_motions(boxes, before, after, _NOISE_PX)
            moved = motions.moved(boxes), ages_s + step_s, motions.shifts_px / step_s
            regions = _Regions(*(each[moved[1] <= MEMORY_S] for each in moved))
            # Rounded as a recording stores them, so that it replays alike.
            starts, ends = (((each + 0.5) * to_full - 0.5).astype("f4") for each in (before, after))
            noise_px = float(np.float32(_NOISE_PX * to_full[0]))
            flow = Flow(previous.stamp_ns, starts.astype(float), ends.astype(float), noise_px)
        found = frame.detections[frame.detections.labels != Label.TRAFFIC_LIGHT]
        boxes = found.boxes[np.argsort(-found.scores, kind="stable")] / np.tile(to_full, 2)
        self._previous = _Previous(frame.stamp_ns, to_full, image, _renewed(regions, boxes))
        return flow


def allowed_shrink(width: int, height: int) -> int:
    """Return by how much an image may be shrunk as it is decoded, at no loss to the flow."""
    return shrink_within(math.sqrt(width * height / _WORKING_PIXELS))


def _working_image(image: Image) -> Image:
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image
    scale = math.sqrt(_WORKING_PIXELS / grey.size)
    while scale <= 0.5:
        grey, scale = cv2.resize(grey, None, None, 0.5, 0.5, cv2.INTER_AREA), 2 * scale
    if scale < 0.9:
        grey = cv2.resize(grey, None, None, scale, scale)
    return np.asarray(grey, np.uint8)


def _renewed(regions: _Regions, boxes: Floats) -> _Regions:
    """Put the detected boxes first, each in the place of the region that it overlaps."""
    overlaps, shifts = iou(boxes, regions.boxes), np.zeros((len(boxes), 2))
    if overlaps.size:
        is_same = overlaps.max(axis=1, keepdims=True) > _SAME_OVERLAP
        shifts = is_same * regions.shifts_px_per_s[overlaps.argmax(axis=1)]
    stays = overlaps.max(axis=0, initial=0) <= _SAME_OVERLAP
    pairs = zip((boxes, np.zeros(len(boxes)), shifts), regions, strict=True)
    return _Regions(*(np.concatenate([new, old[stays]])[:_MOST_REGIONS] for new, old in pairs))


def _tracked(previous: _Previous, grey: Image, step_s: float) -> tuple[Floats, Floats]:
    """Return the points that could be followed there and back, in the two images."""
    boxes, _, shifts_px_per_s = previous.regions
    on_boxes = (boxes[:, None, :2] + GRID * (boxes[:, None, 2:] - boxes[:, None, :2])).reshape(
        -1, 2
    )
    before = np.vstack([on_boxes, previous.image.corners]).astype(np.float32)
    if not len(before):
        return np.empty((0, 2)), np.empty((0, 2))
    guess = np.zeros_like(before)
    guess[: len(on_boxes)] = np.repeat(shifts_px_per_s * step_s, len(GRID), axis=0)
    after, is_found = _lucas_kanade(previous.image.grey, grey, before, before + guess, _LEVELS)
    if not is_found.any():
        return np.empty((0, 2)), np.empty((0, 2))
    before, after = before[is_found], after[is_found]
    # Starting the way back a pixel off leaves a point without texture lost.
    back, is_back = _lucas_kanade(grey, previous.image.grey, after, before + 1, 1)
    slack_px = _ROUND_TRIP_PX + _ROUND_TRIP_SHARE * np.hypot(*(after - before).T)
    is_good = is_back & (np.hypot(*(back - before).T) <= slack_px)
    return before[is_good].astype(float), after[is_good].astype(float)


def _lucas_kanade(
    first: Image, second: Image, points: Floats, guess: Floats, levels: int
) -> tuple[Floats, Bools]:
    found, status, _ = cv2.calcOpticalFlowPyrLK(
        first,
        second,
        points,
        guess,
        winSize=_WINDOW_PX,
        maxLevel=levels,
        criteria=_STOP,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW | cv2.OPTFLOW_LK_GET_MIN_EIGENVALS,
        minEigThreshold=2e-5,
    )
    return np.asarray(found, np.float32), status.ravel() == 1


def _corners(grey: Image) -> Floats:
    """Return each cell's strongest corner (Shi and Tomasi), found at half the size."""
    cell = _CELL_PX // 2
    rows, columns = grey.shape[0] // _CELL_PX, grey.shape[1] // _CELL_PX
    if not rows * columns:
        return np.empty((0, 2))
    strength = cv2.cornerMinEigenVal(cv2.resize(grey, None, None, 0.5, 0.5, cv2.INTER_AREA), 3)
    blocks = strength[: rows * cell, : columns * cell].reshape(rows, cell, columns, cell)
    cells = blocks.transpose(0, 2, 1, 3).reshape(rows, columns, -1)
    best = cells.argmax(axis=2)
    row, column = (np.take_along_axis(cells, best[..., None], 2)[..., 0] > _LEAST_CORNER).nonzero()
    y, x = np.divmod(best[row, column], cell)
    return np.asarray(2.0 * np.column_stack([column * cell + x, row * cell + y]) + 0.5)
