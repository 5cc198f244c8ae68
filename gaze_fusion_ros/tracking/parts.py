"""Tells a road user from a second box on a part of a surer one, such as its legs or a door."""

from __future__ import annotations

import numpy as np

from gaze_fusion_ros.geometry.view import BOTTOM, LEFT, RIGHT, TOP
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.compiled import compiled
from gaze_fusion_ros.tracking.parameters import TrackingParameters
from gaze_fusion_ros.tracking.state import CAR

# A box that shows a part of another road user has this share of its area within that one's, and
# ends less than this share of that one's height below it. A far weaker box is drawn more roughly.
_PART, _WEAK_PART = (0.7, 0.0), (0.6, 0.15)


@compiled
def may_be_part(row: int, mean_scores: Floats, boxes: Floats, hosts: Ints) -> bool:
    """Tell whether a track lies within one of these hosts that scores higher."""
    for host in hosts:
        is_surer = mean_scores[host] > mean_scores[row]
        if is_surer and _lies_within(boxes[row], boxes[host], *_PART):
            return True
    return False


@compiled
def weak_parts(
    labels: Ints,
    mean_scores: Floats,
    boxes: Floats,
    is_threat: Bools,
    hosts: Ints,
    parameters: TrackingParameters,
) -> Bools:
    """Return which tracks lie within a host that scores far higher."""
    is_part = np.zeros(len(labels), np.bool_)
    for host in hosts:
        for row in range(len(labels)):
            is_weak = mean_scores[row] < parameters.part_score_share * mean_scores[host]
            # Someone who steps out from behind a vehicle looks just like a part of it.
            may_step_out = labels[row] < CAR <= labels[host]
            if is_weak and not may_step_out:
                # A car that follows a truck ends only a little below it, and is met first.
                limits = _PART if is_threat[row] else _WEAK_PART
                is_part[row] |= _lies_within(boxes[row], boxes[host], *limits)
    return is_part


@compiled
def _lies_within(box: Floats, host: Floats, least_share: float, most_lower: float) -> bool:
    """Tell whether a box lies mostly within another, and does not stand in front of it."""
    shared = own = 1.0
    for low, high in ((LEFT, RIGHT), (TOP, BOTTOM)):
        shared *= max(min(box[high], host[high]) - max(box[low], host[low]), 0.0)
        own *= box[high] - box[low]
    is_in_front = box[BOTTOM] - host[BOTTOM] >= most_lower * (host[BOTTOM] - host[TOP])
    return bool(shared > least_share * own and not is_in_front)
