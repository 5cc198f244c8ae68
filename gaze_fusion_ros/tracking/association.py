"""Decides which box belongs to which track."""

from __future__ import annotations

import math

import numpy as np

from gaze_fusion_ros.geometry.view import LEFT, RIGHT, Measurements, overlap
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
    pairs, costs = _plausible_pairs(
        visible, is_carried, expected, labels, handicaps, measurements, sigmas, parameters.record
    )
    return _cheapest_first(pairs, costs.argsort(kind="stable"), len(labels), len(sigmas))


@compiled
def _plausible_pairs(
    visible: Floats,
    is_carried: Bools,
    expected: kalman.Gaussians,
    labels: Ints,
    handicaps: Floats,
    measurements: Measurements,
    sigmas: Floats,
    parameters: TrackingParameters,
) -> tuple[Ints, Floats]:
    """Return rows of a track and a box that may belong together, and the cost of each."""
    most = len(labels) * len(sigmas)
    pairs, costs, count = np.empty((most, 2), np.int64), np.empty(most), 0
    for track, own in enumerate(visible):
        mean, covariance = expected.mean[track], expected.covariance[track]
        slack = 3 * math.sqrt(min(covariance[LEFT, LEFT], covariance[RIGHT, RIGHT]))
        same_iou = parameters.other_family_iou
        if is_carried[track] and handicaps[track] > parameters.unsettled_handicap:
            same_iou = parameters.carried_other_family_iou
        for box, edges in enumerate(measurements.edges):
            is_near = own[LEFT] - slack < edges[RIGHT] and edges[LEFT] < own[RIGHT] + slack
            if not is_near or own[LEFT] >= own[RIGHT]:
                continue
            distance = _squared_distance(edges, sigmas[box], mean, covariance, parameters)
            is_other = (labels[track] >= CAR) != (measurements.labels[box] >= CAR)
            # The flow knows better than a filter's wide gate where the road user is not.
            iou = overlap(own, edges)
            is_in_gate = distance < parameters.gate_chi2 and (iou > 0.1 or not is_carried[track])
            fits = iou > parameters.gate_iou or is_in_gate
            if iou > same_iou or (fits and not is_other):
                cost = parameters.distance_cost * min(distance, 2 * parameters.gate_chi2) - iou
                cost += is_other
                cost += (
                    parameters.handicap_cost * handicaps[track]
                    - parameters.low_score_cost * measurements.scores[box]
                )
                pairs[count, 0], pairs[count, 1], costs[count] = track, box, cost
                count += cost < math.inf
    return pairs, costs[:count]


@compiled
def _squared_distance(
    edges: Floats, sigmas: Floats, mean: Floats, covariance: Floats, parameters: TrackingParameters
) -> float:
    errors = np.zeros(4)
    for edge in range(4):
        errors[edge] = edges[edge] - mean[edge]
    kalman.whiten(covariance, edge_covariance(sigmas, parameters), errors, np.zeros((4, 0)))
    return float(errors[0] ** 2 + errors[1] ** 2 + errors[2] ** 2 + errors[3] ** 2)


@compiled
def _cheapest_first(pairs: Ints, order: Ints, tracks: int, boxes: int) -> tuple[Ints, Ints]:
    has_box, has_track = np.zeros(tracks, np.bool_), np.zeros(boxes, np.bool_)
    chosen, count = np.empty((2, tracks), np.int64), 0
    for pair in order:
        track, box = pairs[pair, 0], pairs[pair, 1]
        if not (has_box[track] or has_track[box]):
            has_box[track] = has_track[box] = True
            chosen[0, count], chosen[1, count] = track, box
            count += 1
    return chosen[0, :count], chosen[1, :count]
