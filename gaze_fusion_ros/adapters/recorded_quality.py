"""A frame's image quality and delay in a recording, so that it replays without its images."""

from __future__ import annotations

from dataclasses import asdict, fields, replace
from typing import Any

from gaze_fusion_ros.adapters.message_parts import Parts
from gaze_fusion_ros.adapters.roles import OUTPUT_NAMESPACE
from gaze_fusion_ros.adapters.transforms import nanoseconds
from gaze_fusion_ros.samples import Frame, ImageQuality

IMAGE_QUALITY = f"{OUTPUT_NAMESPACE}image_quality"
IMAGE_QUALITY_TYPE = "gaze_fusion_msgs/msg/ImageQuality"
RECORDED_QUALITY = "recorded_quality"
"""Its role."""
_NO_IMAGE = ImageQuality(0.0, 0.0, 0.0, 0.0)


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
