"""Finds the one track that the driver's eyes follow, so that the gaze can measure it.

A tracker's bias and the spot that the driver picks are far larger than a detector's error, but
they stay the same during one fixation. So their sum is learnt while the detector sees the road
user, and from then on a turn of the eyes measures a change of its direction.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.geometry.angles import wrap
from gaze_fusion_ros.geometry.bounds import angle_to, angles_to, nearest_turn
from gaze_fusion_ros.results import GazeState
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.compiled import compiled
from gaze_fusion_ros.tracking.parameters import TrackingParameters


def gaze_spots(gaze_state: GazeState, bounds: Floats, parameters: TrackingParameters) -> Floats:
    """Return where in its box a fixation or pursuit rests, from the top left. The rest are NaN."""
    gaze, direction = gaze_state.gaze, gaze_state.direction
    if not gaze or direction is None or gaze_state.steady_s < parameters.shortest_look_s:
        return np.full((len(bounds), 2), np.nan)
    azimuth, elevation = direction.tolist()
    return spots_at(np.ascontiguousarray(bounds), azimuth, elevation, math.radians(gaze.sigma_deg))


@compiled
def spots_at(bounds: Floats, azimuth: float, elevation: float, sigma_rad: float) -> Floats:
    """Give the spot to the box with the nearest middle, among those within one sigma."""
    spots, best, least = np.full((len(bounds), 2), math.nan), -1, math.inf
    for row, own in enumerate(bounds):
        across = nearest_turn(azimuth, own) - (own[0] + own[2]) / 2
        to_middle = math.hypot(across, elevation - (own[1] + own[3]) / 2)
        if to_middle < least and angle_to(own, azimuth, elevation) < sigma_rad:
            best, least = row, to_middle
    if best >= 0:
        own = bounds[best]
        for axis, angle in enumerate((nearest_turn(azimuth, own), elevation)):
            share = (own[axis + 2] - angle) / max(own[axis + 2] - own[axis], 1e-9)
            spots[best, axis] = min(max(share, 0.0), 1.0)
    return spots


@dataclass(frozen=True, slots=True)
class GazeBearing:
    """The gaze's measurement of one track's azimuth."""

    row: int
    azimuth_rad: float
    sigma_rad: float


@dataclass(slots=True)
class _Lock:
    id: int
    offset_rad: float
    error_rad: float = 0.0
    held_s: float = 0.0
    has_blinked: bool = False


class GazeLock:
    """Holds on to a track from one saccade to the next."""

    def __init__(self, parameters: TrackingParameters) -> None:
        self._parameters = parameters
        self._lock: _Lock | None = None

    def is_steady(self, gaze_state: GazeState, dt_s: float) -> bool:
        """Return whether the eyes are open and may have held on. If not, the lock is gone.

        It outlasts a blink, after which the eyes must be found where the track has gone meanwhile.
        """
        lock = self._lock
        if lock and gaze_state.gaze and gaze_state.gaze.event == "lost":
            lock.has_blinked = True
            return False
        has_blinked = bool(lock and lock.has_blinked)
        steady = gaze_state.direction is not None and (gaze_state.steady_s >= dt_s or has_blinked)
        if not steady:
            self._lock = None
        return steady

    def update(
        self,
        gaze_state: GazeState,
        dt_s: float,
        ids: Ints,
        azimuths: Floats,
        bounds: Floats,
        seen: Bools,
    ) -> GazeBearing | None:
        """Return the gaze's measurement, if the eyes follow one of these tracks."""
        if gaze_state.gaze is None or gaze_state.direction is None:
            return None
        gaze_rad, lock = (
            _latest_azimuth(gaze_state, float(gaze_state.direction[0]), self._parameters),
            self._lock,
        )
        if lock and lock.id in (present := ids.tolist()):
            row = present.index(lock.id)
            error_rad = wrap(gaze_rad - lock.offset_rad - float(azimuths[row]))
            # Unseen, the prediction may drift from the eyes, but the eyes may not jump.
            if abs(error_rad - (0.0 if seen[row] else lock.error_rad)) < math.radians(
                self._parameters.gaze_gate_deg
            ):
                lock.error_rad, lock.has_blinked = error_rad, False
                # A box is several times as precise, so beside one the gaze could only do harm.
                if seen[row]:
                    learnt_rad = -math.expm1(-dt_s / self._parameters.gaze_window_s) * error_rad
                    lock.offset_rad += learnt_rad
                    lock.error_rad -= learnt_rad
                    lock.held_s += dt_s
                elif lock.held_s >= self._parameters.gaze_lock_s:
                    sigma_rad = math.radians(self._parameters.gaze_sigma_deg) * (
                        1 + (self._parameters.gaze_settling_s / lock.held_s) ** 2
                    )
                    return GazeBearing(row, gaze_rad - lock.offset_rad, sigma_rad)
                return None
        self._lock = None
        (angles,) = angles_to(bounds, gaze_state.direction.reshape(1, 2))
        (rows,) = (seen & (angles < math.radians(gaze_state.gaze.sigma_deg))).nonzero()
        if len(rows) == 1:
            self._lock = _Lock(int(ids[rows[0]]), gaze_rad - float(azimuths[rows[0]]))
        return None


def _latest_azimuth(
    gaze_state: GazeState, smoothed_rad: float, parameters: TrackingParameters
) -> float:
    """The smoothed direction is a line through the samples, which makes a motion of a hop."""
    times_s, azimuths = gaze_state.sample_times_s, gaze_state.sample_directions[:, 0]
    latest = azimuths.tolist()[bisect_right(times_s.tolist(), -parameters.gaze_window_s) :]
    mean_rad = sum(latest) / len(latest) if latest else math.nan
    return smoothed_rad if math.isnan(mean_rad) else mean_rad
