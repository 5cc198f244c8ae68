"""Gives the boxes that the node recorded their images again, without running the detector."""

from __future__ import annotations

from collections import deque
from dataclasses import replace
from typing import Any

from gaze_fusion_ros.adapters.images import decode_image
from gaze_fusion_ros.geometry.camera import shrink_within
from gaze_fusion_ros.samples import Frame

RECORDED_IMAGE = "recorded_image"
"""Their role."""
# The node takes the newest image, so few others lie between one and its boxes.
_KEPT = 8
_AMPLE_WIDTH_PX = 1280


class RecordedImages:
    """Keeps the latest image messages. Only those that have boxes are decoded."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[int, Any]] = deque(maxlen=_KEPT)

    def add(self, stamp_ns: int, message: Any) -> None:
        """Take an image as it arrived."""
        self._waiting.appendleft((stamp_ns, message))

    def shown_in(self, frame: Frame) -> Frame:
        """Return the frame with its image, if that was recorded, or raise `BadMessageError`."""
        for stamp_ns, message in self._waiting:
            if stamp_ns == frame.stamp_ns:
                lens = frame.camera.lens
                shrink = shrink_within(lens.width / _AMPLE_WIDTH_PX)
                return replace(frame, image=decode_image(message, lens, shrink))
        return frame
