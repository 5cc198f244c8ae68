"""From the filter's modes to the tracks that the other stages see."""

from __future__ import annotations

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.geometry.boxes import area
from gaze_fusion_ros.results import Tracks
from gaze_fusion_ros.tracking import kalman
from gaze_fusion_ros.tracking.measurement import outline
from gaze_fusion_ros.tracking.paths import path_covariances, predict_paths
from gaze_fusion_ros.tracking.state import (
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
# small, as a share of the range, and the difference between a road user and a cuboid.
_RANGE_BIAS_SHARE, _SHAPE_SIGMA_M = 0.025, 0.1
_TRUST, _POW, _VIS = 1.0, 1.0, 0.5


def report(table: TrackTable, view: View, roughness: float) -> Tracks:
    """Return the tracks that are published."""
    table = table[table.reported]
    merged = kalman.merge(table.modes, table.mode_probabilities)
    states, covariances = merged.mean, merged.covariance
    covariances[:, POSITION, POSITION] += roughness**2 * _lasting_error(
        states[:, POSITION] - view.origin_m
    )
    seen = table.unseen_s == 0
    filtered = outline(states, view).value
    trust = np.where(seen, np.minimum(_TRUST * table.scores**_POW, 1), 0)[:, None]
    table.edges = trust * table.edges + (1 - trust) * np.where(
        seen[:, None], view.clip(filtered), filtered
    )
    table.boxes = view.boxes(table.edges)
    table.boxes[area(view.clip(table.edges)) < _VIS * area(table.edges)] = np.nan
    standing = table.mode_probabilities[:, STANDING]
    return Tracks(
        ids=table.ids,
        labels=table.labels,
        scores=table.scores,
        seen=seen,
        boxes=table.boxes,
        bounds=view.bounds(table.edges),
        positions_m=states[:, POSITION],
        velocities_mps=states[:, VELOCITY],
        covariances=covariances[:, :AX, :AX],
        sizes_m=states[:, SIZE],
        headings_rad=_headings(states),
        paths=predict_paths(states),
        path_covariances=path_covariances(covariances, table.labels, standing),
    )


def _lasting_error(offsets_m: Floats) -> Floats:
    return kalman.outer(_RANGE_BIAS_SHARE * offsets_m) + _SHAPE_SIGMA_M**2 * np.eye(2)


def _headings(states: Floats) -> Floats:
    """A box does not tell front from back, so the front is the end that leads."""
    cos, sin = np.cos(states[:, HEADING]), np.sin(states[:, HEADING])
    sign = np.where(states[:, VX] * cos + states[:, VY] * sin < -1, -1, 1)
    headings: Floats = np.arctan2(sign * sin, sign * cos)
    return headings
