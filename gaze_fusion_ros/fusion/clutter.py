"""Which of the main camera's tracks are probably clutter, given that a sound list lacks them.

Such a track is still followed, and is published as soon as it is in conflict with the vehicle.
"""

from __future__ import annotations

import numpy as np

from gaze_fusion_ros.results import Tracks
from gaze_fusion_ros.support.arrays import Bools

# Each second, a track gains its detections' score less the first number. It is published from the
# second number on, and banks no more than the third against a bad spell.
_CLUTTER_SCORE, _PUBLISHED_S, _MOST_S = 0.55, 0.06, 0.25


class Clutter:
    """A second track score, with a higher threshold than the camera's own tracker has."""

    def __init__(self) -> None:
        self._scores_s: dict[int, float] = {}

    def update(self, tracks: Tracks, dt_s: float) -> Bools:
        """Return which tracks are too weak to stand against a list."""
        ids = tracks.ids.tolist()
        before_s = np.array([self._scores_s.get(each, 0.0) for each in ids])
        gains_s = (tracks.scores - _CLUTTER_SCORE) * tracks.seen * dt_s
        scores_s = np.clip(before_s + gains_s, -_PUBLISHED_S, _MOST_S)
        self._scores_s = dict(zip(ids, scores_s.tolist(), strict=True))
        is_weak: Bools = scores_s < _PUBLISHED_S
        return is_weak
