"""A lead's braking, read from the speed that its track has lost.

The filter's acceleration fades between measurements, so one poor box can wipe it out in the middle
of a stop. The speed keeps all that the measurements have shown.
"""

from __future__ import annotations

import math

import numpy as np

from gaze_fusion_ros.results import EgoState, Tracks
from gaze_fusion_ros.support.arrays import Floats

# Once braking has lasted for the mean's time, the mean lags the speed by the second time.
_MEAN_S = 1.0
_LAG_S = _MEAN_S * (1 - 1 / math.e)
# A speed with a greater sigma is still settling, which looks like braking.
_SETTLED_MPS = 1.5
# The detector's errors last, and so let a steady lead seem to close by nearly this many sigmas.
_CLOSING_SIGMAS = 4.5
# A loss under this share of the closing speed is the noise of a lead that was slower all along.
_LOST_SHARE = 0.25


class Slowdowns:
    """Compares each track's speed with its recent mean."""

    def __init__(self) -> None:
        self._stamp_ns = 0
        self._means_mps: dict[int, float] = {}

    def update(self, stamp_ns: int, tracks: Tracks, ego: EgoState | None) -> Floats:
        """Return by how much harder than the vehicle each track brakes, or 0 unless it is clear."""
        elapsed_s = (stamp_ns - self._stamp_ns) / 1e9
        before, self._means_mps, self._stamp_ns = self._means_mps, {}, stamp_ns
        slowdowns_mps2 = np.zeros(len(tracks))
        if ego is None:
            return slowdowns_mps2
        own_mps, variances = float(ego.velocity_mps[0]), tracks.covariances[:, 2, 2]
        speeds_mps = np.hypot(*tracks.velocities_mps.T).tolist()
        for row in (variances <= _SETTLED_MPS**2).nonzero()[0].tolist():
            track_id, speed_mps = tracks.ids.item(row), speeds_mps[row]
            lost_mps = before.get(track_id, speed_mps) - speed_mps
            lost_mps *= math.exp(-abs(elapsed_s) / _MEAN_S)
            self._means_mps[track_id], closing_mps = speed_mps + lost_mps, own_mps - speed_mps
            is_closing = closing_mps > _CLOSING_SIGMAS * math.sqrt(variances[row])
            if is_closing and lost_mps > _LOST_SHARE * closing_mps:
                # A driver who slows down with the traffic is answering it already.
                slowdowns_mps2[row] = max(lost_mps / _LAG_S + min(ego.acceleration_mps2, 0.0), 0.0)
        return slowdowns_mps2
