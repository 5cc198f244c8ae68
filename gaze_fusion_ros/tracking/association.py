"""Decides which box belongs to which track."""

from __future__ import annotations

import numpy as np

from gaze_fusion_ros.arrays import Floats, Ints
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.tracking import kalman
from gaze_fusion_ros.tracking.box_noise import edge_covariance
from gaze_fusion_ros.tracking.measurement import LEFT, RIGHT
from gaze_fusion_ros.tracking.view import Sightings, View

# A pair is plausible if the boxes overlap this much, or lie within the track's uncertainty.
_LEAST_OVERLAP, _GATE_CHI2 = 0.3, 16.0
# A detector takes a van for a truck, or a cyclist for a person, but hardly a car for a person.
_OTHER_FAMILY_OVERLAP = 0.6
# What counts against a pair, in units of overlap.
_DISTANCE_COST, _DOUBT_COST, _UNSEEN_COST = 0.01, 0.3, 1.05


def associate(
    expected: kalman.Gaussians,
    labels: Ints,
    handicaps: Floats,
    sightings: Sightings,
    sigmas: Floats,
    view: View,
) -> tuple[Ints, Ints]:
    """Return the rows of the tracks that were seen, and the row of each one's sighting.

    `expected` holds the tracks' predicted edges. Where tracks compete for a box, the one with the
    lower handicap (0 to 1) has the advantage.
    """
    visible = view.clip(expected.mean)
    tracks, boxes = _neighbours(visible, expected.covariance, sightings.edges)
    overlap = iou(visible, sightings.edges)[tracks, boxes]
    innovation = sightings.edges[boxes] - expected.mean[tracks]
    spread = expected.covariance[tracks] + edge_covariance(sigmas)[boxes]
    distance = (innovation * np.linalg.solve(spread, innovation[..., None])[..., 0]).sum(axis=1)

    same_family = (labels[tracks] >= Label.CAR) == (sightings.labels[boxes] >= Label.CAR)
    plausible = same_family & ((overlap > _LEAST_OVERLAP) | (distance < _GATE_CHI2))
    plausible |= overlap > _OTHER_FAMILY_OVERLAP
    cost = _DISTANCE_COST * np.minimum(distance, 2 * _GATE_CHI2) - overlap
    cost += _UNSEEN_COST * handicaps[tracks] - _DOUBT_COST * sightings.scores[boxes] + ~same_family
    order = cost.argsort(kind="stable")
    order = order[plausible[order]]
    return _cheapest_first(tracks[order], boxes[order])


def _neighbours(expected: Floats, covariance: Floats, edges: Floats) -> tuple[Ints, Ints]:
    """Return the pairs that are close enough, from left to right, to be worth weighing."""
    slack = 3 * np.sqrt(covariance[:, [LEFT, RIGHT], [LEFT, RIGHT]].min(axis=1))
    near = (expected[:, LEFT] - slack)[:, None] < edges[:, RIGHT]
    near &= (expected[:, RIGHT] + slack)[:, None] > edges[:, LEFT]
    near &= (expected[:, RIGHT] > expected[:, LEFT])[:, None]
    tracks, boxes = near.nonzero()
    return tracks, boxes


def _cheapest_first(tracks: Ints, boxes: Ints) -> tuple[Ints, Ints]:
    box_of: dict[int, int] = {}
    taken: set[int] = set()
    for track, box in zip(tracks.tolist(), boxes.tolist(), strict=True):
        if track not in box_of and box not in taken:
            box_of[track] = box
            taken.add(box)
    return np.array(list(box_of), int), np.array(list(box_of.values()), int)
