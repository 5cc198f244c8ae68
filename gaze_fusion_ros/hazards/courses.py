"""Where road users are heading, measured along and across the vehicle's own path."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.arrays import Floats, Ints
from gaze_fusion_ros.hazards.ego_paths import EgoPaths, slowing
from gaze_fusion_ros.results import Tracks

# Traffic keeps its lane, and a noisy sideways speed would carry it out of any conflict, or into
# one. So that speed counts from the first number of standard deviations, and fully at the second.
_DRIFT_SIGMAS = (1.5, 3.0)
# What drives our way at least this fast, and at less than this slope, changes lane and then stays.
_DRIVING_MPS, _LANE_CHANGE_SLOPE = 1.5, 0.35
# From this near the path, it is leaving our lane and not entering it.
_IN_LANE_M = 0.9
# A camera sees a lead's braking late and at first too gently. As the braking seen grows from the
# first value to the second, up to this much is added to it.
_SEEN_BRAKING_MPS2, _UNSEEN_BRAKING_MPS2 = (0.4, 0.9), 2.2


@dataclass(frozen=True, slots=True, eq=False)
class Courses:
    """One row a road user, and one column a time, or a single one for what does not change."""

    along_m: Floats
    left_m: Floats
    left_sigma_m: Floats
    length_m: Floats
    width_m: Floats
    """The footprint's extent along and across the path."""


def courses(
    tracks: Tracks, rows: Ints, paths: EgoPaths, times_s: Floats, *, relative: bool
) -> Courses:
    """Return these tracks' courses. Their velocities may be `relative` to the vehicle's."""
    along_m, left_m = paths.coordinates(*_resampled(tracks.paths[rows], times_s))
    angle = paths.curvature * along_m[:, :1]
    cos, sin = np.cos(angle), np.sin(angle)
    forward_mps, left_mps = _turned(tracks.velocities_mps[rows], cos, sin)
    normal = np.concatenate([-sin, cos], axis=1)
    blocks = tracks.covariances[rows].reshape(-1, 2, 2, 2, 2)
    place_m2, speed_m2ps2 = np.einsum("ni,nbibj,nj->bn", normal, blocks, normal)[..., None]

    drifts = np.interp(np.abs(left_mps) / np.sqrt(speed_m2ps2), _DRIFT_SIGMAS, (0, 1))
    start_m = left_m[:, :1]
    left_m = start_m + drifts * (left_m - start_m)
    is_ahead = (forward_mps > _DRIVING_MPS) & (not relative)
    changes_lane = is_ahead & (np.abs(left_mps) < _LANE_CHANGE_SLOPE * forward_mps)
    has_arrived = changes_lane & (left_m * start_m < 0) & (np.abs(start_m) > _IN_LANE_M)
    left_m[has_arrived] = 0

    seen_mps2 = -_turned(tracks.accelerations_mps2[rows], cos, sin)[0]
    if (brakes := changes_lane & (seen_mps2 > _SEEN_BRAKING_MPS2[0])).any():
        unseen_mps2 = np.interp(seen_mps2, _SEEN_BRAKING_MPS2, (0, _UNSEEN_BRAKING_MPS2))
        braked_m, _ = slowing(forward_mps.clip(0), (seen_mps2 + unseen_mps2).clip(1e-9), times_s)
        along_m = np.where(brakes, along_m[:, :1] + braked_m, along_m)

    # A box says little about the heading of what stands, and most of that lines up with the road.
    askew = drifts * np.arcsin(np.abs(np.sin(tracks.headings_rad[rows, None] - angle)))
    length_m, width_m = tracks.sizes_m[rows, :1], tracks.sizes_m[rows, 1:2]
    return Courses(
        along_m=along_m,
        left_m=left_m,
        left_sigma_m=np.sqrt(place_m2 + speed_m2ps2 * (drifts * times_s) ** 2),
        length_m=length_m * np.cos(askew) + width_m * np.sin(askew),
        width_m=length_m * np.sin(askew) + width_m * np.cos(askew),
    )


def _resampled(paths: Floats, times_s: Floats) -> tuple[Floats, Floats]:
    steps = times_s / paths[0, 1, 0]
    weights = np.maximum(1 - np.abs(np.arange(paths.shape[1])[:, None] - steps), 0)
    return paths[..., 1] @ weights, paths[..., 2] @ weights


def _turned(vectors: Floats, cos: Floats, sin: Floats) -> tuple[Floats, Floats]:
    """Return the parts along and across the path, as columns."""
    x, y = vectors[:, :1], vectors[:, 1:]
    return x * cos + y * sin, y * cos - x * sin
