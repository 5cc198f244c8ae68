"""Decides which box belongs to which track."""

from __future__ import annotations

import math

import numpy as np

from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.support import kalman
from gaze_fusion_ros.support.arrays import Floats, Ints
from gaze_fusion_ros.support.compiled import compiled
from gaze_fusion_ros.tracking.box_noise import edge_covariance
from gaze_fusion_ros.tracking.state import CAR, LEFT, RIGHT
from gaze_fusion_ros.tracking.view import Measurements

# A pair is plausible if the boxes overlap this much, or lie within the track's uncertainty.
_LEAST_OVERLAP, _GATE_CHI2 = 0.3, 16.0
# A detector takes a van for a truck, or a cyclist for a person, but hardly a car for a person.
_OTHER_FAMILY_OVERLAP = 0.6
# What counts against a pair, in units of overlap.
_DISTANCE_COST, _DOUBT_COST, _UNSEEN_COST = 0.005, 0.3, 1.6


def associate(
    expected: kalman.Gaussians,
    visible: Floats,
    labels: Ints,
    handicaps: Floats,
    measurements: Measurements,
    sigmas: Floats,
) -> tuple[Ints, Ints]:
    """Return the rows of the tracks that were seen, and the row of each one's sighting.

    `expected` holds the tracks' predicted edges, and `visible` their part in the image. Where
    tracks compete for a box, the one with the lower handicap (0 to 1) has the advantage.
    """
    costs = iou(visible, measurements.edges)
    _weigh(costs, visible, expected, labels, handicaps, measurements, sigmas)
    tracks, boxes = (costs < np.inf).nonzero()
    order = costs[tracks, boxes].argsort(kind="stable")
    return _cheapest_first(tracks[order], boxes[order])


@compiled
def _weigh(
    overlaps: Floats,
    visible: Floats,
    expected: kalman.Gaussians,
    labels: Ints,
    handicaps: Floats,
    measurements: Measurements,
    sigmas: Floats,
) -> None:
    """Replace each pair's overlap with its cost, which is infinite unless it is plausible."""
    for track, own in enumerate(visible):
        mean, spread = expected.mean[track], expected.covariance[track]
        slack = 3 * math.sqrt(min(spread[LEFT, LEFT], spread[RIGHT, RIGHT]))
        for box, edges in enumerate(measurements.edges):
            overlap, overlaps[track, box] = overlaps[track, box], math.inf
            is_near = own[LEFT] - slack < edges[RIGHT] and edges[LEFT] < own[RIGHT] + slack
            if not is_near or own[LEFT] >= own[RIGHT]:
                continue
            distance = _squared_distance(edges, sigmas[box], mean, spread)
            is_other = (labels[track] >= CAR) != (measurements.labels[box] >= CAR)
            fits = overlap > _LEAST_OVERLAP or distance < _GATE_CHI2
            if overlap > _OTHER_FAMILY_OVERLAP or (fits and not is_other):
                cost = _DISTANCE_COST * min(distance, 2 * _GATE_CHI2) - overlap + is_other
                cost += _UNSEEN_COST * handicaps[track] - _DOUBT_COST * measurements.scores[box]
                overlaps[track, box] = cost


@compiled
def _squared_distance(edges: Floats, sigmas: Floats, mean: Floats, spread: Floats) -> float:
    errors = np.zeros(4)
    for edge in range(4):
        errors[edge] = edges[edge] - mean[edge]
    kalman.whiten(spread, edge_covariance(sigmas), errors, np.zeros((4, 0)))
    return float(errors[0] ** 2 + errors[1] ** 2 + errors[2] ** 2 + errors[3] ** 2)


def _cheapest_first(tracks: Ints, boxes: Ints) -> tuple[Ints, Ints]:
    box_of: dict[int, int] = {}
    taken: set[int] = set()
    for track, box in zip(tracks.tolist(), boxes.tolist(), strict=True):
        if track not in box_of and box not in taken:
            box_of[track] = box
            taken.add(box)
    return np.array(list(box_of), int), np.array(list(box_of.values()), int)
