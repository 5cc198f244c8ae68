"""Time to collision, from the two footprints along their paths.

For a lead vehicle and constant speeds this is Eq. 7 of the cooperative perception paper: the gap
over the closing speed.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.arrays import Bools, Floats, Ints
from gaze_fusion_ros.config import VehicleSettings
from gaze_fusion_ros.hazards.courses import courses
from gaze_fusion_ros.hazards.ego_paths import EgoPathPredictor, EgoPaths
from gaze_fusion_ros.results import EgoState, Tracks
from gaze_fusion_ros.samples import Label

# Fine enough that no car can pass through the vehicle between two of them.
_TIMES_S = np.linspace(0, 5, 101)
# Sideways, the footprints must overlap by this many standard deviations of the road user's course,
# but never by more than this share of the most that they can. In a conflict, touching is enough.
_OVERLAP_SIGMAS, _MOST_OVERLAP_SHARE = 1.0, 0.5
# There is ever less time for that benefit of the doubt from here on.
_IMMINENT_S = 1.5
# A driver who is standing, or will be by then, can do nothing about what comes.
_STANDING_MPS = 1.0
# A closing speed that is not this many standard deviations above zero may be noise. Once a
# conflict has begun, less keeps it going.
_CLOSING_SIGMAS, _STILL_CLOSING_SIGMAS = 1.7, 1.2


@dataclass(frozen=True, slots=True, eq=False)
class Conflicts:
    """Parallel to the tracks."""

    ttc_s: Floats
    """Infinite where no collision is predicted."""
    closing_mps: Floats
    """How fast the gap along the vehicle's axis shrinks now."""


class ConflictFinder:
    """Compares each road user's path with the vehicle's."""

    def __init__(self, vehicle: VehicleSettings) -> None:
        self._vehicle = vehicle
        self._ego_paths = EgoPathPredictor()
        self._ongoing: set[int] = set()

    def update(self, stamp_ns: int, tracks: Tracks, ego: EgoState | None) -> Conflicts:
        """Return each track's conflict with the vehicle."""
        self._ego_paths.observe(stamp_ns, ego)
        speed_mps = 0.0 if ego is None else ego.velocity_mps[0]
        closing_mps = speed_mps - tracks.velocities_mps[:, 0]
        ongoing = np.array([i in self._ongoing for i in tracks.ids.tolist()], bool)
        suspect = _surely_closing(tracks, closing_mps, ongoing)
        suspect &= tracks.positions_m[:, 0] > self._vehicle.front_m
        ttc_s: Floats = np.full(len(tracks), np.inf)
        if suspect.any() and (ego is None or speed_mps >= _STANDING_MPS):
            (rows,) = suspect.nonzero()
            ttc_s[rows] = self._first_contacts(tracks, rows, ongoing[rows], ego)
        self._ongoing = set(tracks.ids[ttc_s < np.inf].tolist())
        return Conflicts(ttc_s, closing_mps)

    def _first_contacts(
        self, tracks: Tracks, rows: Ints, ongoing: Bools, ego: EgoState | None
    ) -> Floats:
        """Return when each of these tracks first touches the vehicle on all of its paths."""
        vehicle, paths = self._vehicle, self._ego_paths.predict(ego, _TIMES_S)
        theirs = courses(tracks, rows, paths, _TIMES_S, relative=ego is None)
        # The vehicle's rectangle grows by the road user's, which then is a point (Minkowski sum).
        gap_m = theirs.along_m - theirs.length_m / 2 - paths.travel_m - vehicle.front_m
        abreast = (gap_m <= 0) & (gap_m >= -(vehicle.front_m + vehicle.rear_m + theirs.length_m))
        reach_m = (vehicle.width_m + theirs.width_m) / 2
        margin_m = np.minimum(_OVERLAP_SIGMAS * theirs.left_sigma_m, _MOST_OVERLAP_SHARE * reach_m)
        margin_m *= np.minimum(_TIMES_S / _IMMINENT_S, 1) * ~ongoing[:, None]
        apart_m = np.abs(theirs.left_m - paths.strays_m[:, None])
        touches = abreast & (apart_m <= reach_m - margin_m)
        if not touches[0].any():
            return np.full(len(rows), np.inf)
        touches &= ~_shielded(tracks, rows, paths, vehicle.width_m)[:, None]
        if ego is not None:
            touches &= paths.speed_mps >= _STANDING_MPS

        each, first = np.arange(len(rows)), touches[0].argmax(axis=1)
        before_m, after_m = gap_m[each, np.maximum(first - 1, 0)], gap_m[each, first]
        early = np.where(before_m > 0, after_m / np.minimum(after_m - before_m, -1e-9), 0)
        return np.where(touches.any(axis=2).all(axis=0), (first - early) * _TIMES_S[1], np.inf)


def _surely_closing(tracks: Tracks, closing_mps: Floats, ongoing: Bools) -> Bools:
    sigma_mps = np.sqrt(tracks.covariances[:, 2, 2])
    sigmas = np.where(ongoing, _STILL_CLOSING_SIGMAS, _CLOSING_SIGMAS)
    closing: Bools = closing_mps > sigmas * sigma_mps
    return closing


def _shielded(tracks: Tracks, rows: Ints, paths: EgoPaths, width_m: float) -> Bools:
    """Return which of these are vehicles behind a nearer one on the path, which is hit first.

    Little but its roof shows of such a one, so its range is a guess.
    """
    along_m, left_m = paths.coordinates(*tracks.positions_m.T)
    is_vehicle = tracks.labels >= Label.CAR
    (shields,) = (is_vehicle & (np.abs(left_m) < width_m / 2)).nonzero()
    right, left = tracks.bounds[:, 0], tracks.bounds[:, 2]
    middle = (right + left)[rows, None] / 2
    behind = along_m[rows, None] > along_m[shields] + tracks.sizes_m[shields, 0]
    hidden = behind & (right[shields] < middle) & (middle < left[shields])
    shielded: Bools = is_vehicle[rows] & hidden.any(axis=1)
    return shielded
