"""Where the lines of the road meet.

That comes from the orientation of edges, by the structure tensor (Bigun and Granlund, 1987). In the
mean of a few images of a straight drive, lane marks and kerbs stay, and all else is smeared along
lines through the same point. Unlike the focus of expansion, it needs no corners and no rotation.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from gaze_fusion_ros.support.arrays import Floats, Image

# Lengths count the pixels of pictures that are about 480 wide. Every second row and column votes.
_WINDOW_PX, _NOISE, _LEAST_COHERENCE = 9, 0.05, 0.85
_AVERAGED = 5
# Level and upright edges belong to other things than the road.
_LEAST_SLANT = 0.2, 0.25
# The angle by which an edge may miss the point, at each iteration of Geman and McClure's loss.
_SCALES_RAD = 0.2, 0.15, 0.1, 0.1, 0.06, 0.06, 0.04, 0.04, 0.04
_NEAR_PX, _START_WEIGHTS = 20.0, (1e-4, 3e-3)
# It takes this many agreeing edges on each side, and this share of all.
_LEAST_EDGES, _LEAST_SHARE = 200, 0.1


class VanishingPoint(NamedTuple):
    """A place in the pictures."""

    pixel: Floats
    share: float
    """Of the slanted edges on the ground, those that point at it."""


def vanishing_point(
    pictures: Sequence[Image], start_px: Floats, bottom_px: float
) -> VanishingPoint | None:
    """Refine a rough point by grey pictures of a straight drive, which show road down to a row."""
    groups = [pictures[at : at + _AVERAGED] for at in range(0, len(pictures), _AVERAGED)]
    if not (edges := [_edges(np.mean(each, axis=0)) for each in groups if len(each) == _AVERAGED]):
        return None
    places, normals = np.hsplit(np.vstack(edges), 2)
    is_road = (np.abs(normals) > _LEAST_SLANT).all(axis=1)
    is_road &= (places[:, 1] > start_px[1] + _WINDOW_PX / 2) & (places[:, 1] < bottom_px)
    places, normals, point = places[is_road], normals[is_road], start_px
    for scale_rad in _SCALES_RAD:
        offsets = places - point
        ranges, misses = np.hypot(*offsets.T) + _NEAR_PX, (offsets * normals).sum(axis=1)
        votes = 1 / (1 + (misses / ranges / scale_rad) ** 2) ** 2
        weighted = normals.T * votes / ranges**2
        pull = weighted @ misses + _START_WEIGHTS * (start_px - point)
        point = point + np.linalg.solve(weighted @ normals + np.diag(_START_WEIGHTS), pull)
    left, total = float(votes[offsets[:, 0] < 0].sum()), float(votes.sum())
    if min(left, total - left) < _LEAST_EDGES or total < _LEAST_SHARE * len(votes):
        return None
    return VanishingPoint(point, total / len(votes))


def _edges(picture: Floats) -> Floats:
    """Return a row for each place with one clear orientation: x, y and the unit normal."""
    down, across = np.gradient(cv2.GaussianBlur(picture.astype(np.float32), (0, 0), 1))
    xx, xy, yy = (
        cv2.blur(each, (_WINDOW_PX, _WINDOW_PX))[::2, ::2]
        for each in (across * across, across * down, down * down)
    )
    rows, columns = (np.hypot(xx - yy, 2 * xy) > _LEAST_COHERENCE * (xx + yy + _NOISE)).nonzero()
    angles = np.arctan2(2 * xy[rows, columns], (xx - yy)[rows, columns]) / 2
    return np.column_stack([2 * columns, 2 * rows, np.cos(angles), np.sin(angles)])
