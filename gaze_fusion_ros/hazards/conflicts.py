"""Time to collision, from the two footprints along their paths.

For a lead vehicle and constant speeds this is Eq. 7 of the cooperative perception paper: the gap
over the closing speed.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.arrays import Bools, Floats
from gaze_fusion_ros.config import VehicleSettings
from gaze_fusion_ros.hazards.ego_paths import EgoPathPredictor, EgoPaths
from gaze_fusion_ros.results import EgoState, Tracks

# Sideways, the footprints must overlap by this many standard deviations of the road user's path,
# but never by more than this share of the most that they can. One that is squarely in the lane
# already, or in a conflict, gets no such benefit of the doubt.
_OVERLAP_SIGMAS, _MOST_OVERLAP_SHARE = 0.5, 0.5
# A driver who is standing, or will be by then, can do nothing about what comes.
_STANDING_MPS = 1.0
# A closing speed that is not this many standard deviations above zero may be noise. Once a
# conflict has begun, less keeps it going.
_CLOSING_SIGMAS, _STILL_CLOSING_SIGMAS = 2.0, 1.2
# A road user beside the lane must be heading for it by this many.
_CROSSING_SIGMAS = 3.0
# Until its speed is known this well, or it is this old, a track may as well drive as stand.
_SETTLED_MPS, _SETTLED_S = 2.0, 1.2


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
        if ego is not None:
            suspect &= _is_settled(tracks)
        suspect &= tracks.positions_m[:, 0] > self._vehicle.front_m
        ttc_s: Floats = np.full(len(tracks), np.inf)
        if suspect.any() and (ego is None or speed_mps >= _STANDING_MPS):
            ttc_s = self._times_to_collision(tracks, suspect, ongoing, ego)
        self._ongoing = set(tracks.ids[ttc_s < np.inf].tolist())
        return Conflicts(ttc_s, closing_mps)

    def _times_to_collision(
        self, tracks: Tracks, suspect: Bools, ongoing: Bools, ego: EgoState | None
    ) -> Floats:
        width_m, times_s = self._vehicle.width_m, tracks.paths[0, :, 0]
        paths = self._ego_paths.predict(ego, times_s)
        x_m, y_m = tracks.positions_m.T
        offsets_m = np.abs(y_m - paths.curvature * x_m**2 / 2)
        in_lane = offsets_m + paths.curvature_doubt * x_m**2 / 2 < width_m / 2
        beside = offsets_m > width_m + tracks.sizes_m[:, 1] / 2
        real = suspect & (~beside | _surely_crossing(tracks, paths.curvature))
        if not real.any():
            return np.full(len(tracks), np.inf)
        contacts_s = self._first_contacts(tracks, paths, in_lane | ongoing)
        real &= np.isfinite(contacts_s).all(axis=0)
        if paths.speed_mps is not None:
            real &= np.interp(contacts_s[0], times_s, paths.speed_mps) >= _STANDING_MPS
        return np.where(real, contacts_s[0], np.inf)

    def _first_contacts(self, tracks: Tracks, paths: EgoPaths, no_margin: Bools) -> Floats:
        """Return when each track (columns) first touches the vehicle on each path (rows)."""
        vehicle, times_s = self._vehicle, tracks.paths[0, :, 0]
        heading = paths.heading_rad[:, None]
        cos, sin = np.cos(heading), np.sin(heading)
        dx, dy = (
            tracks.paths[..., 1] - paths.x_m[:, None],
            tracks.paths[..., 2] - paths.y_m[:, None],
        )
        ahead = dx * cos + dy * sin - (vehicle.front_m - vehicle.rear_m) / 2
        aside = dy * cos - dx * sin

        # The vehicle's rectangle grows by the road user's, which then is a point (Minkowski sum).
        angle = tracks.headings_rad[:, None] - heading[0]
        along, across = np.abs(np.cos(angle)), np.abs(np.sin(angle))
        length, width = tracks.sizes_m[:, :1], tracks.sizes_m[:, 1:2]
        half_length = (vehicle.front_m + vehicle.rear_m + length * along + width * across) / 2
        half_width = (vehicle.width_m + length * across + width * along) / 2
        sigma_m = np.sqrt(tracks.path_covariances[..., 1, 1])
        margin_m = np.minimum(_OVERLAP_SIGMAS * sigma_m, _MOST_OVERLAP_SHARE * half_width)
        half_width -= margin_m * ~no_margin[:, None]

        enter_x, leave_x = _within(ahead, half_length)
        enter_y, leave_y = _within(aside, half_width)
        enter = np.maximum(np.maximum(enter_x, enter_y), 0)
        touches = enter <= np.minimum(np.minimum(leave_x, leave_y), 1)
        contacts_s: Floats = np.where(touches, times_s[:-1] + enter * times_s[1], np.inf).min(
            axis=2
        )
        return contacts_s


def _surely_crossing(tracks: Tracks, curvature: float) -> Bools:
    """An error in range points at the camera, and so looks just like a collision course."""
    forward_mps, left_mps = tracks.velocities_mps.T
    across_mps = left_mps - curvature * tracks.positions_m[:, 0] * forward_mps
    crossing: Bools = across_mps**2 > _CROSSING_SIGMAS**2 * tracks.covariances[:, 3, 3]
    return crossing


def _surely_closing(tracks: Tracks, closing_mps: Floats, ongoing: Bools) -> Bools:
    sigma_mps = np.sqrt(tracks.covariances[:, 2, 2])
    sigmas = np.where(ongoing, _STILL_CLOSING_SIGMAS, _CLOSING_SIGMAS)
    closing: Bools = closing_mps > sigmas * sigma_mps
    return closing


def _is_settled(tracks: Tracks) -> Bools:
    settled: Bools = (tracks.covariances[:, 2, 2] < _SETTLED_MPS**2) | (tracks.ages_s > _SETTLED_S)
    return settled


def _within(offsets: Floats, limits: Floats) -> tuple[Floats, Floats]:
    """Return the shares of each time step at which an offset enters and leaves +-limit.

    This is the slab test of ray tracing. It is exact between the samples, however fast the pass.
    """
    start, limit = offsets[..., :-1], limits[..., 1:]
    change = offsets[..., 1:] - start
    change[change == 0] = 1e-12
    middle, half = -start / change, limit / np.abs(change)
    return middle - half, middle + half
