"""Gives recorded boxes their images and image quality again, without running the detector."""

from __future__ import annotations

from collections import deque
from dataclasses import asdict, fields, replace
from typing import Any

from gaze_fusion_ros.formats.images import decode_image
from gaze_fusion_ros.formats.ros.outputs import Parts
from gaze_fusion_ros.formats.ros.topics import OUTPUT_NAMESPACE
from gaze_fusion_ros.formats.ros.transforms import nanoseconds
from gaze_fusion_ros.geometry.camera import shrink_within
from gaze_fusion_ros.samples import Frame, ImageQuality

RECORDED_IMAGE = "recorded_image"
"""Their role."""
# The node takes the newest image, so few others lie between one and its boxes.
_KEPT = 8
_AMPLE_WIDTH_PX = 1280

IMAGE_QUALITY = f"{OUTPUT_NAMESPACE}image_quality"
IMAGE_QUALITY_TYPE = "gaze_fusion_msgs/msg/ImageQuality"
RECORDED_QUALITY = "recorded_quality"
"""Its role."""
_NO_IMAGE = ImageQuality(0.0, 0.0, 0.0, 0.0)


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
                intrinsics = frame.camera.lens
                shrink = shrink_within(intrinsics.width / _AMPLE_WIDTH_PX)
                return replace(frame, image=decode_image(message, intrinsics, shrink))
        return frame


def quality_message(parts: Parts, frame: Frame) -> Any:
    """Return the message of `IMAGE_QUALITY`."""
    return parts["gaze_fusion_msgs/ImageQuality"](
        header=parts.header(frame.stamp_ns, ""),
        delay_s=frame.delay_s,
        has_image=frame.quality is not None,
        **asdict(frame.quality or _NO_IMAGE),
    )


def as_recorded(frame: Frame, message: Any) -> Frame:
    """Return the frame with what the message says of it, if that is about this frame."""
    if nanoseconds(message.header.stamp) != frame.stamp_ns:
        return frame
    quality = ImageQuality(*(getattr(message, field.name) for field in fields(ImageQuality)))
    return replace(frame, quality=quality if message.has_image else None, delay_s=message.delay_s)
