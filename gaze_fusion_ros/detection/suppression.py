"""From a network's overlapping candidates to one box for each road user."""

from collections.abc import Sequence

import cv2
import numpy as np

from gaze_fusion_ros.detection.classes import Kind, road_users
from gaze_fusion_ros.detection.plan import Size, corners
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.samples import Detections
from gaze_fusion_ros.support.arrays import Floats

_FAMILIES = (
    (Kind.CAR, Kind.TRUCK, Kind.BUS),
    (Kind.BICYCLE, Kind.MOTORCYCLE),
    (Kind.CYCLIST, Kind.MOTORCYCLIST),
    (Kind.PERSON,),
    (Kind.TRAFFIC_LIGHT,),
)
"""Kinds that a network confuses. They compete for one box, so a van is not a car and a truck."""
_SAME_OBJECT_IOU = 0.45
_VOTING_IOU = 0.5
_MIN_SIDE_PX = 1.0


def family_membership(kinds: Sequence[Kind]) -> Floats:
    """Return 1 where a kind (rows) belongs to a family (columns), and 0 elsewhere."""
    return np.array([[kind in family for family in _FAMILIES] for kind in kinds], float)


def suppress(candidates: Floats, kinds: Sequence[Kind], size: Size, min_score: float) -> Detections:
    """Return road users and traffic lights in pixels of an image of this size, best first."""
    membership = family_membership(kinds)
    # A network that is torn between car and truck is still sure of a vehicle.
    family_scores = np.minimum(candidates[:, 4:] @ membership, 1)
    rows, families = np.nonzero(family_scores >= min_score)
    boxes = corners(candidates[rows]).clip(0, 1) * [*size, *size]
    has_area = (boxes[:, 2:] - boxes[:, :2] >= _MIN_SIDE_PX).all(axis=1)
    rows, families, boxes = rows[has_area], families[has_area], boxes[has_area]
    scores = family_scores[rows, families]

    # Moving each family to its own stretch of the plane lets one pass serve them all.
    apart = boxes + families[:, None] * 2 * max(size)
    corner_and_size = np.hstack([apart[:, :2], apart[:, 2:] - apart[:, :2]])
    survivors = cv2.dnn.NMSBoxes(corner_and_size.tolist(), scores.tolist(), 0, _SAME_OBJECT_IOU)
    kept = np.array(survivors, np.intp).ravel()

    # Box voting (Gidaris and Komodakis, 2015): the mean of the close candidates jitters less.
    voted = np.empty((len(kept), 4))
    for family in np.unique(families[kept]):
        winners, voters = families[kept] == family, families == family
        votes = (iou(boxes[kept[winners]], boxes[voters]) >= _VOTING_IOU) * scores[voters]
        voted[winners] = votes @ boxes[voters] / votes.sum(axis=1, keepdims=True)
    best = (candidates[rows[kept], 4:] * membership.T[families[kept]]).argmax(axis=1)
    found = road_users(voted, scores[kept], np.array(kinds)[best])
    return found[np.argsort(-found.scores, kind="stable")]
