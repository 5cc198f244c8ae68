"""From a reported object back to the prediction that gave it its score."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.arrays import Bools, Floats, Ints
from gaze_fusion_ros.detection.classes import Kind
from gaze_fusion_ros.detection.plan import Size, corners
from gaze_fusion_ros.detection.suppression import family_membership
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.samples import Detections

_PARTS = {
    Kind.CYCLIST: (Kind.PERSON, Kind.BICYCLE),
    Kind.MOTORCYCLIST: (Kind.PERSON, Kind.MOTORCYCLE),
}
"""A rider may be joined from two predictions, and then has the score of the surer one."""
_SAME_OBJECT_IOU = 0.5
_SAME_PLACE_IOU = 0.3
"""Low enough for one part of a rider."""


@dataclass(frozen=True, slots=True, eq=False)
class Targets:
    """The scores that are explained, one row an object."""

    boxes: Floats
    """As the network predicted them, in 0 to 1."""
    kinds: Bools
    """Objects x the model's kinds: those whose scores add up to the object's."""

    def confidences(self, candidates: Floats) -> Floats:
        """Return each object's best score among a back end's candidates, or 0 if it is gone."""
        scores = np.minimum(self.kinds @ candidates[:, 4:].T, 1)
        is_same = iou(self.boxes, corners(candidates).clip(0, 1)) >= _SAME_OBJECT_IOU
        best: Floats = (scores * is_same).max(axis=1)
        return best


def trace(
    found: Detections, candidates: Floats, kinds: Sequence[Kind], size: Size
) -> tuple[Ints, Targets]:
    """Return each object's row among the candidates: the one most like it in box and score.

    None is exactly like it, since boxes are averaged and the detector may run in INT8.
    """
    membership = family_membership(kinds)
    scores = np.clip(candidates[:, 4:] @ membership, 1e-12, 1)
    boxes = corners(candidates).clip(0, 1)
    overlaps = iou(found.boxes / [*size, *size], boxes)
    rows, families = np.zeros((2, len(found)), np.intp)
    for number, (label, score) in enumerate(zip(found.labels, found.scores, strict=True)):
        kind = Kind(label)
        is_allowed = family_membership([kind, *_PARTS.get(kind, ())]).any(axis=0)
        # Where only the close-up was sure of an object, a neighbour's score is more like its own.
        overlap = overlaps[number, :, None]
        is_in_place = overlap >= min(_SAME_PLACE_IOU, overlap.max())
        likeness = is_in_place * overlap * np.minimum(scores / score, score / scores)
        best = np.where(is_allowed & membership.any(axis=0), likeness, -1).argmax()
        rows[number], families[number] = divmod(int(best), membership.shape[1])
    return rows, Targets(boxes[rows], membership.T[families] > 0)
