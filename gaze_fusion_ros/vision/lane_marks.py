"""Straight pieces of the edges that may be lane marks, kerbs or the road's border.

Canny's edges are cut into pieces by Douglas and Peucker's method. A video's horizon is not yet
known here, so the core decides which pieces run along the road.
"""

from __future__ import annotations

import cv2
import numpy as np

from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.support.arrays import Floats, Image
from gaze_fusion_ros.support.limits import LANE_MARKS

# Lengths count pixels of the flow's working image, which has about 960 x 540.
_CANNY_THRESHOLDS = 40, 100
_BEND_PX, _SHORTEST_PX, _LEAST_ROWS = 1.2, 10, 2
# What is more upright than this is a post or a wall, or a mark that runs under the camera.
_LEAST_SLANT = 0.3
# A guessed horizon may be too low by about this share of the height.
_GUESSED_MARGIN = 0.1


def find_lane_marks(frame: Frame, grey: Image) -> Floats:
    """Return `Frame.lane_marks`, from the frame's image in grey and at any size."""
    camera, height = frame.camera, len(grey)
    to_full = np.tile([camera.lens.width / grey.shape[1], camera.lens.height / height], 2)
    horizon = camera.pixels(np.array([[1.0, 0, 0]]))[0, 1] / to_full[1]
    horizon -= _GUESSED_MARGIN * height * bool(camera.horizon_sigma_rad)
    top = int(np.nan_to_num(horizon, nan=height).clip(0, height))
    bottom = int(min(height, camera.bonnet_row_px / to_full[1]))
    if camera.quarter_turns or bottom - top < _SHORTEST_PX:
        return np.empty((0, 4))
    edges = cv2.Canny(cv2.GaussianBlur(grey[top:bottom], (5, 5), 0), *_CANNY_THRESHOLDS)
    for box in (frame.detections.boxes / to_full - (0, top, 0, top)).clip(-1, 1e4).astype(int):
        cv2.rectangle(edges, box[:2].tolist(), box[2:].tolist(), (0,), cv2.FILLED)
    pieces = _straight_pieces(np.asarray(edges, np.uint8)) + np.array([0, top, 0, top])
    across, down = np.abs(pieces[:, 2:] - pieces[:, :2]).T
    lengths = np.hypot(across, down)
    # An outline runs along both sides of a thin edge, so the way down repeats the way up.
    rises = pieces[:, 1] - pieces[:, 3] >= _LEAST_ROWS
    (rows,) = (rises & (lengths >= _SHORTEST_PX) & (across >= _LEAST_SLANT * down)).nonzero()
    longest = rows[np.argsort(-lengths[rows], kind="stable")[:LANE_MARKS]]
    # Rounded as a recording stores them, so that it replays alike.
    return np.asarray(((pieces[longest] + 0.5) * to_full - 0.5).astype("f4"), float)


def _straight_pieces(edges: Image) -> Floats:
    outlines, _ = cv2.findContours(edges, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    polygons = [
        cv2.approxPolyDP(each, _BEND_PX, closed=True)[:, 0]
        for each in outlines
        if len(each) >= 2 * _SHORTEST_PX
    ]
    if not polygons:
        return np.empty((0, 4))
    corners, counts = np.concatenate(polygons), np.array([len(each) for each in polygons])
    following, ends = np.arange(1, len(corners) + 1), counts.cumsum()
    following[ends - 1] = ends - counts
    return np.hstack([corners, corners[following]], dtype=float)
