"""Whether a detector counts COCO's classes from 0, as YOLO does, or from 1, as COCO itself does."""

from __future__ import annotations

from collections.abc import Sequence

from gaze_fusion_ros.detection.classes import COCO_CLASSES, Kind, kind_of

# The numbers of a person, a car, a bus and a truck. Counted from 0, the second set is a bicycle and
# a motorcycle that nobody rides, a train and a boat. Neither is long the most of a street.
_USUAL_FROM_0, _USUAL_FROM_1 = {"0", "2", "5", "7"}, {"1", "3", "6", "8"}
_LEAST_FRAMES, _LEAST_MAJORITY = 10, 2
_FROM_1 = {str(n + 1): kind for n in range(COCO_CLASSES) if (kind := kind_of(str(n))) is not None}


class ClassNumbers:
    """Takes them as counted from 0 until the frames so far say otherwise."""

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
        if self.count_from_1 and name_or_number in _FROM_1:
            return _FROM_1[name_or_number]
        return kind_of(name_or_number)
