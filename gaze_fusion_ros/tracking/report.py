"""From the filter's modes to the tracks that the other stages see."""

from __future__ import annotations

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.geometry.boxes import area
from gaze_fusion_ros.results import Sight, Tracks
from gaze_fusion_ros.tracking import kalman
from gaze_fusion_ros.tracking.gaze_lock import gaze_spots
from gaze_fusion_ros.tracking.measurement import outline
from gaze_fusion_ros.tracking.paths import path_covariances, predict_paths
from gaze_fusion_ros.tracking.state import (
    ACCELERATION,
    AX,
    HEADING,
    POSITION,
    SIZE,
    STANDING,
    VELOCITY,
    VX,
    VY,
)
from gaze_fusion_ros.tracking.table import TrackTable
from gaze_fusion_ros.tracking.view import View

# Errors that no number of frames removes: a detector's habit of drawing boxes too large or too
# small, as a share of the range, and the difference between a road user and a cuboid. Both grow
# with the detector's roughness.
_RANGE_BIAS_SHARE, _SHAPE_SIGMA_M = 0.016, 0.06
# A coasting road user with less than this share of its box in view has left the image.
_LEAST_IN_VIEW = 0.5


def report(table: TrackTable, view: View, roughness: float, sight: Sight) -> Tracks:
    """Return the tracks that are published."""
    table = table[table.reported]
    merged = kalman.merge(table.modes, table.mode_probabilities)
    states, covariances = merged.mean, merged.covariance
    offsets_m = states[:, POSITION] - view.origin_m
    covariances[:, POSITION, POSITION] += roughness**2 * _lasting_error(offsets_m)
    edges = outline(states, view).value
    bounds = view.bounds(np.where(table.seen[:, None], table.edges, edges))
    standing = table.mode_probabilities[:, STANDING]
    return Tracks(
        ids=table.ids,
        labels=table.labels,
        scores=table.scores,
        seen=table.seen,
        ages_s=table.ages_s,
        boxes=_boxes(table, edges, view),
        bounds=bounds,
        gaze_spots=gaze_spots(sight, bounds),
        positions_m=states[:, POSITION],
        velocities_mps=states[:, VELOCITY],
        accelerations_mps2=states[:, ACCELERATION],
        covariances=covariances[:, :AX, :AX],
        sizes_m=states[:, SIZE],
        headings_rad=_headings(states),
        paths=predict_paths(states),
        path_covariances=path_covariances(covariances, table.labels, standing),
    )


def _boxes(table: TrackTable, edges: Floats, view: View) -> Floats:
    """Return the detection as far as its score trusts it, and for the rest the filter's box."""
    filtered, seen = view.boxes(edges), table.seen
    filtered[area(view.clip(edges)) < _LEAST_IN_VIEW * area(edges)] = np.nan
    doubt = np.maximum(1 - table.scores, 0)[:, None]
    shift = doubt * (filtered - table.boxes)
    return np.where(seen[:, None], table.boxes + np.where(np.isnan(shift), 0, shift), filtered)


def _lasting_error(offsets_m: Floats) -> Floats:
    return kalman.outer(_RANGE_BIAS_SHARE * offsets_m) + _SHAPE_SIGMA_M**2 * np.eye(2)


def _headings(states: Floats) -> Floats:
    """A box does not tell front from back, so the front is the end that leads."""
    cos, sin = np.cos(states[:, HEADING]), np.sin(states[:, HEADING])
    sign = np.where(states[:, VX] * cos + states[:, VY] * sin < -1, -1, 1)
    headings: Floats = np.arctan2(sign * sin, sign * cos)
    return headings
