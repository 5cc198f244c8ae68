"""Decides which box belongs to which track."""

from __future__ import annotations

import math

import numpy as np

from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.geometry.view import LEFT, RIGHT, Measurements
from gaze_fusion_ros.support import kalman
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.compiled import compiled
from gaze_fusion_ros.tracking.box_noise import edge_covariance
from gaze_fusion_ros.tracking.parameters import TrackingParameters
from gaze_fusion_ros.tracking.state import CAR


def associate(
    expected: kalman.Gaussians,
    visible: Floats,
    is_carried: Bools,
    labels: Ints,
    handicaps: Floats,
    measurements: Measurements,
    sigmas: Floats,
    parameters: TrackingParameters,
) -> tuple[Ints, Ints]:
    """Return the rows of the tracks that were seen, and the row of each one's measurement.

    `expected` holds the tracks' predicted edges, and `visible` where each should be in the image,
    which `is_carried` there by the flow or else predicted too. Where
    tracks compete for a box, the one with the lower handicap (0 to 1) has the advantage.
    """
    costs = iou(visible, measurements.edges)
    _overlaps_to_costs(
        costs,
        visible,
        is_carried,
        expected,
        labels,
        handicaps,
        measurements,
        sigmas,
        parameters.record,
    )
    tracks, boxes = (costs < np.inf).nonzero()
    order = costs[tracks, boxes].argsort(kind="stable")
    return _cheapest_first(tracks[order], boxes[order])


@compiled
def _overlaps_to_costs(
    overlaps: Floats,
    visible: Floats,
    is_carried: Bools,
    expected: kalman.Gaussians,
    labels: Ints,
    handicaps: Floats,
    measurements: Measurements,
    sigmas: Floats,
    parameters: TrackingParameters,
) -> None:
    """Replace each pair's overlap with its cost, which is infinite unless it is plausible."""
    for track, own in enumerate(visible):
        mean, covariance = expected.mean[track], expected.covariance[track]
        slack = 3 * math.sqrt(min(covariance[LEFT, LEFT], covariance[RIGHT, RIGHT]))
        same_iou = parameters.other_family_iou
        if is_carried[track] and handicaps[track] > parameters.unsettled_handicap:
            same_iou = parameters.carried_other_family_iou
        for box, edges in enumerate(measurements.edges):
            overlap, overlaps[track, box] = overlaps[track, box], math.inf
            is_near = own[LEFT] - slack < edges[RIGHT] and edges[LEFT] < own[RIGHT] + slack
            if not is_near or own[LEFT] >= own[RIGHT]:
                continue
            distance = _squared_distance(edges, sigmas[box], mean, covariance, parameters)
            is_other = (labels[track] >= CAR) != (measurements.labels[box] >= CAR)
            # The flow knows better than a filter's wide gate where the road user is not.
            is_in_gate = distance < parameters.gate_chi2 and (
                overlap > 0.1 or not is_carried[track]
            )
            fits = overlap > parameters.gate_iou or is_in_gate
            if overlap > same_iou or (fits and not is_other):
                cost = (
                    parameters.distance_cost * min(distance, 2 * parameters.gate_chi2)
                    - overlap
                    + is_other
                )
                cost += (
                    parameters.handicap_cost * handicaps[track]
                    - parameters.low_score_cost * measurements.scores[box]
                )
                overlaps[track, box] = cost


@compiled
def _squared_distance(
    edges: Floats, sigmas: Floats, mean: Floats, covariance: Floats, parameters: TrackingParameters
) -> float:
    errors = np.zeros(4)
    for edge in range(4):
        errors[edge] = edges[edge] - mean[edge]
    kalman.whiten(covariance, edge_covariance(sigmas, parameters), errors, np.zeros((4, 0)))
    return float(errors[0] ** 2 + errors[1] ** 2 + errors[2] ** 2 + errors[3] ** 2)


def _cheapest_first(tracks: Ints, boxes: Ints) -> tuple[Ints, Ints]:
    box_of: dict[int, int] = {}
    taken: set[int] = set()
    for track, box in zip(tracks.tolist(), boxes.tolist(), strict=True):
        if track not in box_of and box not in taken:
            box_of[track] = box
            taken.add(box)
    return np.array(list(box_of), int), np.array(list(box_of.values()), int)
