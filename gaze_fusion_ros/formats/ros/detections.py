"""From the `vision_msgs/Detection2DArray` of a user's own detector to the core's detections."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gaze_fusion_ros.config import TrackingSettings
from gaze_fusion_ros.detection.classes import (
    COCO_CLASSES,
    Kind,
    are_ridden,
    kind_of,
    road_users,
    without_machines,
)
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.geometry.boxes import turned_boxes, turned_size
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.samples import Detections
from gaze_fusion_ros.support.arrays import Floats, Ints
from gaze_fusion_ros.support.limits import OBJECTS_PER_FRAME

# The numbers of a person, a car, a bus and a truck. Counted from 0, the second set is a bicycle and
# a motorcycle that nobody rides, a train and a boat. No street shows mostly those for long.
_USUAL_FROM_0, _USUAL_FROM_1 = {"0", "2", "5", "7"}, {"1", "3", "6", "8"}
_LEAST_FRAMES, _LEAST_MAJORITY = 10, 2
_KINDS_FROM_1 = {
    str(n + 1): kind for n in range(COCO_CLASSES) if (kind := kind_of(str(n))) is not None
}

NORMALISED_BOXES, CLASSES_FROM_1 = "boxes in shares of the image", "class numbers counted from 1"
_SHARES = NORMALISED_BOXES, "no box is larger than two pixels, or further from the corner"
_FROM_1 = CLASSES_FROM_1, "most boxes are of class 1 or 3, and none is of class 0"

# A detector's boxes may overhang the image, but not by more than its size.
_OVERHANG = 1.0
# After this many boxes without one that could be tracked, the classes or scores must be foreign.
_BOXES_IN_VAIN = 50
# A rider and the machine are two boxes. Pairing them takes memory by the square of their number.
_MOST_BOXES = 2 * OBJECTS_PER_FRAME


class DetectionReader:
    """Reads one detector's messages, and notices the conventions in which it differs from ours."""

    def __init__(self, settings: TrackingSettings) -> None:
        self._least_score = max(settings.start_score, settings.clutter_score)
        self._has_found = False
        self._boxes = self._corrected = 0
        self._numbers = _ClassNumbers()

    def read(self, message: Any, camera: Camera) -> tuple[Detections, BadMessageError | None]:
        """Return the road users, and the fault if there is one: the usable boxes still count."""
        intrinsics = camera.lens
        boxes = [_box_of(detection) for detection in message.detections if detection.results]
        self._numbers.observe([box.name for box in boxes if box.score > self._least_score])
        are_shares = bool(boxes) and all(box.is_in_shares for box in boxes)
        if are_shares:
            boxes = [box.scaled(intrinsics.width, intrinsics.height) for box in boxes]
        detections, fault = _detections(boxes, self._numbers, camera)
        self._has_found = self._has_found or bool(
            (without_machines(detections).scores > self._least_score).any()
        )
        self._boxes += len(message.detections)
        if not (fault or self._has_found) and message.detections and self._boxes > _BOXES_IN_VAIN:
            fault = BadMessageError(
                "no box so far is a confident road user",
                "class_id must be a name such as car, or a COCO number counted from 0, and scores "
                f"must pass {self._least_score}, which tracking.clutter_score sets",
            )
        # A frame has room for one fault, so two corrections take turns.
        corrections = [_SHARES] * are_shares + [_FROM_1] * self._numbers.count_from_1
        if corrections and not fault:
            self._corrected += 1
            fault = BadMessageError(*corrections[self._corrected % len(corrections)])
        return detections, fault


class _ClassNumbers:
    """Takes COCO class numbers as counted from 0, until the frames so far say otherwise."""

    def __init__(self) -> None:
        self._has_zero = False
        self._frames_from_0 = self._frames_from_1 = 0

    @property
    def count_from_1(self) -> bool:
        """The verdict so far. One class 0 ends it for good."""
        least = max(_LEAST_FRAMES, _LEAST_MAJORITY * self._frames_from_0)
        return not self._has_zero and self._frames_from_1 >= least

    def observe(self, classes: Sequence[str]) -> None:
        """Take the classes of one frame's confident boxes."""
        self._has_zero = self._has_zero or "0" in classes
        lead = sum((name in _USUAL_FROM_1) - (name in _USUAL_FROM_0) for name in classes)
        self._frames_from_0 += lead < 0
        self._frames_from_1 += lead > 0

    def kind(self, name_or_number: str) -> Kind | None:
        """Return a class's kind. A number that means nothing from 1 keeps its meaning from 0."""
        if self.count_from_1 and name_or_number in _KINDS_FROM_1:
            return _KINDS_FROM_1[name_or_number]
        return kind_of(name_or_number)


class _Box(NamedTuple):
    """One detection as it was sent, with its best hypothesis."""

    name: str
    x: float
    y: float
    width: float
    height: float
    score: float

    @property
    def is_in_shares(self) -> bool:
        """In pixels, it would be a speck in the image's very corner."""
        numbers = abs(self.x), abs(self.y), self.width, self.height
        return min(self.width, self.height) > 0 and all(n <= 1 + _OVERHANG for n in numbers)

    def scaled(self, across: float, down: float) -> _Box:
        return self._replace(
            x=self.x * across, y=self.y * down, width=self.width * across, height=self.height * down
        )


def _box_of(detection: Any) -> _Box:
    name, score, _ = best_guess(detection.results)
    box = detection.bbox
    centre = getattr(box.center, "position", box.center)  # It was flat before vision_msgs 4.
    return _Box(name, centre.x, centre.y, box.size_x, box.size_y, score)


def best_guess(results: Sequence[Any]) -> tuple[str, float, Any]:
    """Return the class and the score of a detection's likeliest result, and that result."""
    best = results[0] if len(results) == 1 else max(results, key=lambda r: _hypothesis(r).score)
    guess = _hypothesis(best)
    name = guess.class_id.strip() if hasattr(guess, "class_id") else str(guess.id)
    return name, guess.score, best


def _hypothesis(result: Any) -> Any:
    # Before vision_msgs 4, its two values sat one level higher, and `class_id` was `id`.
    return getattr(result, "hypothesis", result)


def _detections(
    sent: list[_Box], numbers: _ClassNumbers, camera: Camera
) -> tuple[Detections, BadMessageError | None]:
    intrinsics = camera.lens
    boxes, scores, kinds, fault = [], [], [], None
    for name, x, y, width, height, score in sent:
        if (kind := numbers.kind(name)) is None:
            continue
        if (
            _fits(x, width, intrinsics.width)
            and _fits(y, height, intrinsics.height)
            and 0 < score <= 1
        ):
            boxes.append((x - width / 2, y - height / 2, x + width / 2, y + height / 2))
            scores.append(score)
            kinds.append(int(kind))
        elif not fault:
            fault = BadMessageError(
                "unusable detection",
                f"centre, size and score are {[x, y, width, height, score]}, where pixels of a "
                f"{intrinsics.width}x{intrinsics.height} image and a score "
                "above 0 and up to 1 are expected",
            )
    found = np.array(boxes, float).reshape(-1, 4), np.array(scores, float), np.array(kinds, int)
    if len(scores) > _MOST_BOXES:
        best_first = np.argsort(-found[1], kind="stable")[:_MOST_BOXES]
        found = found[0][best_first], found[1][best_first], found[2][best_first]
        fault = BadMessageError(
            "too many boxes", f"of {len(scores)}, the {_MOST_BOXES} with the best scores are kept"
        )
    return _joined(*found, numbers, camera), fault


def _joined(
    boxes: Floats, scores: Floats, kinds: Ints, numbers: _ClassNumbers, camera: Camera
) -> Detections:
    """Join riders to their machines. A rider is above the machine only in an upright image."""
    if max(kinds.tolist(), default=0) < Kind.BICYCLE:
        return Detections(boxes, scores, kinds)
    size, turns = (camera.lens.width, camera.lens.height), camera.quarter_turns
    upright = turned_boxes(boxes, size, turns)
    if numbers.count_from_1:
        _keep_possible_cars(upright, kinds)
    found = road_users(upright, scores, kinds)
    return replace(found, boxes=turned_boxes(found.boxes, turned_size(size, turns), -turns))


def _keep_possible_cars(boxes: Floats, kinds: Ints) -> None:
    """A bicycle counted from 1 is a car counted from 0, and a wrong verdict must not hide a car."""
    (bicycles,) = (kinds == Kind.BICYCLE).nonzero()
    kinds[bicycles[~are_ridden(boxes[bicycles], boxes[kinds == Kind.PERSON])]] = Kind.CAR


def _fits(centre_px: float, size_px: float, image_px: int) -> bool:
    """Tell whether a box is in pixels of this image, along one axis."""
    reach_px = (0.5 + _OVERHANG) * image_px
    return 1 <= size_px <= 2 * reach_px and abs(centre_px - image_px / 2) <= reach_px
