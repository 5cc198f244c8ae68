"""From the `vision_msgs/Detection2DArray` of a user's own detector to the core's detections."""

from __future__ import annotations

from operator import attrgetter
from typing import Any

import numpy as np

from gaze_fusion_ros.config import TrackingSettings
from gaze_fusion_ros.detection.classes import kind_of, road_users
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.geometry.camera import Lens
from gaze_fusion_ros.limits import OBJECTS_PER_FRAME
from gaze_fusion_ros.samples import Detections

# A detector's boxes may overhang the image, but not by more than its size.
_OVERHANG = 1.0
# After this many boxes without one that could be tracked, the detector speaks another language.
_BOXES_IN_VAIN = 50
# A rider and the machine are two boxes. Pairing them takes memory by the square of their number.
_MOST_BOXES = 2 * OBJECTS_PER_FRAME


class DetectionReader:
    """Reads one detector's messages, and notices if none of its boxes can ever be tracked."""

    def __init__(self, settings: TrackingSettings) -> None:
        self._least_score = max(settings.start_score, settings.clutter_score)
        self._has_found = False
        self._boxes = 0

    def read(self, message: Any, lens: Lens) -> tuple[Detections, BadMessageError | None]:
        """Return the road users, and the fault if there is one: the usable boxes still count."""
        detections, fault = _detections(message, lens)
        self._has_found = self._has_found or bool((detections.scores > self._least_score).any())
        self._boxes += len(message.detections)
        if not (fault or self._has_found) and message.detections and self._boxes > _BOXES_IN_VAIN:
            fault = BadMessageError(
                "no box so far is a confident road user",
                "class_id must be a name such as car, or a COCO number counted from 0, and scores "
                f"must pass {self._least_score}, which tracking.clutter_score sets",
            )
        return detections, fault


def _detections(message: Any, lens: Lens) -> tuple[Detections, BadMessageError | None]:
    boxes, scores, kinds, fault = [], [], [], None
    for detection in message.detections:
        # Before vision_msgs 4, these two values sat one level higher and `class_id` was `id`.
        guesses = [getattr(result, "hypothesis", result) for result in detection.results]
        if not guesses:
            continue
        best = max(guesses, key=attrgetter("score"))
        kind = kind_of(best.class_id if hasattr(best, "class_id") else str(best.id))
        if kind is None:
            continue
        box = detection.bbox
        centre = getattr(box.center, "position", box.center)
        x, y, width, height, score = centre.x, centre.y, box.size_x, box.size_y, best.score
        if _fits(x, width, lens.width) and _fits(y, height, lens.height) and 0 < score <= 1:
            boxes.append((x - width / 2, y - height / 2, x + width / 2, y + height / 2))
            scores.append(score)
            kinds.append(kind.value)
        elif not fault:
            fault = BadMessageError(
                "unusable detection",
                f"centre, size and score are {[x, y, width, height, score]}, where pixels of a "
                f"{lens.width}x{lens.height} image and a score above 0 and up to 1 are expected",
            )
    found = np.array(boxes, float).reshape(-1, 4), np.array(scores, float), np.array(kinds, int)
    if len(scores) > _MOST_BOXES:
        best_first = np.argsort(-found[1], kind="stable")[:_MOST_BOXES]
        found = found[0][best_first], found[1][best_first], found[2][best_first]
        fault = BadMessageError(
            "too many boxes", f"of {len(scores)}, the {_MOST_BOXES} with the best scores are kept"
        )
    return road_users(*found), fault


def _fits(centre_px: float, size_px: float, image_px: int) -> bool:
    """Tell whether a box is in pixels of this image, along one axis."""
    reach_px = (0.5 + _OVERHANG) * image_px
    return 1 <= size_px <= 2 * reach_px and abs(centre_px - image_px / 2) <= reach_px
