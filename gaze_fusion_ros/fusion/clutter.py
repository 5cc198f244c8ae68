"""Which of the main camera's tracks are probably clutter, given that a sound list lacks them.

Such a track is still followed, and is published as soon as it is in conflict with the vehicle.
"""

from __future__ import annotations

import numpy as np

from gaze_fusion_ros.fusion.association import may_be_one
from gaze_fusion_ros.fusion.merging import Merged
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.results import Tracks
from gaze_fusion_ros.support.arrays import Bools, Ints

# Each second, a track gains its detections' score less the first number. It is published from the
# second number on, and banks no more than the third against a bad spell.
_CLUTTER_SCORE, _PUBLISHED_S, _MOST_S = 0.55, 0.06, 0.25
# A camera's track repeats a listed road user from this overlap on.
_COPY_IOU = 0.45


class Clutter:
    """A second track score, with a higher threshold than the camera's own tracker has."""

    def __init__(self) -> None:
        self._scores_s: dict[int, float] = {}

    def update(self, tracks: Tracks, dt_s: float) -> None:
        """Take the main camera's tracks."""
        ids = tracks.ids.tolist()
        before_s = np.array([self._scores_s.get(each, 0.0) for each in ids])
        gains_s = (tracks.scores - _CLUTTER_SCORE) * tracks.seen * dt_s
        scores_s = np.clip(before_s + gains_s, -_PUBLISHED_S, _MOST_S)
        self._scores_s = dict(zip(ids, scores_s.tolist(), strict=True))

    def among(
        self, tracks: Tracks, merged: Merged, pictured: Tracks, rows: Ints, is_covered: Bools
    ) -> tuple[Bools, Bools]:
        """Return the road users that are weak or on a listed one's box, and those that are both.

        `rows` gives the road user of each track of the last update, and `is_covered` tells whether
        the list reaches that far.
        """
        either, both = np.zeros((2, len(tracks)), bool)
        if (is_alone := np.append(merged.is_single, values=False)[rows]).any():
            is_weak = is_covered & (np.fromiter(self._scores_s.values(), float) < _PUBLISHED_S)
            is_copy = (iou(pictured.boxes, tracks.boxes[merged.is_ranged]) > _COPY_IOU).any(axis=1)
            is_part = _is_cut_off_part(pictured, tracks, merged.is_ranged)
            either[rows[is_alone & (is_weak | is_copy | is_part)]] = True
            both[rows[is_alone & is_weak & is_copy]] = True
        return either, both


def _is_cut_off_part(pictured: Tracks, tracks: Tracks, is_ranged: Bools) -> Bools:
    """Tell which of the camera's tracks lie on a listed road user that is mostly out of its view.

    A box that the image's border cuts gives too wrong a place for the two to be paired.
    """
    is_outside = is_ranged & np.isnan(tracks.boxes[:, 0])
    middles_rad, theirs = pictured.bounds[:, ::2].mean(axis=1)[:, None], tracks.bounds[is_outside]
    is_within = (theirs[:, 0] < middles_rad) & (middles_rad < theirs[:, 2])
    is_within &= may_be_one(pictured.labels.copy(), tracks.labels[is_outside])
    return np.asarray(is_within.any(axis=1))
