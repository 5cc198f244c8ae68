"""Gives recorded boxes their images, image quality, optical flow and lane marks again."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np

from gaze_fusion_ros.formats.ros.outputs import Parts
from gaze_fusion_ros.formats.ros.pictures import Picture, Pictures
from gaze_fusion_ros.formats.ros.topics import OUTPUT_NAMESPACE
from gaze_fusion_ros.formats.ros.transforms import nanoseconds, stamp_of_message
from gaze_fusion_ros.geometry.camera import shrink_within
from gaze_fusion_ros.samples import Flow, Frame, ImageQuality
from gaze_fusion_ros.support.arrays import Floats

RECORDED_IMAGE = "recorded_image"
"""Their role."""
# The node takes the newest image, so few others lie between one and its boxes.
_KEPT = 8
_AMPLE_WIDTH_PX = 1280

IMAGE_QUALITY = f"{OUTPUT_NAMESPACE}image_quality"
IMAGE_QUALITY_TYPE = "gaze_fusion_msgs/msg/ImageQuality"
OPTICAL_FLOW = f"{OUTPUT_NAMESPACE}optical_flow"
OPTICAL_FLOW_TYPE = "gaze_fusion_msgs/msg/OpticalFlow"
LANE_MARKS = f"{OUTPUT_NAMESPACE}lane_marks"
LANE_MARKS_TYPE = "gaze_fusion_msgs/msg/LaneMarks"
FRAME_NOTES = {
    "recorded_quality": (IMAGE_QUALITY, IMAGE_QUALITY_TYPE),
    "recorded_flow": (OPTICAL_FLOW, OPTICAL_FLOW_TYPE),
    "recorded_lane_marks": (LANE_MARKS, LANE_MARKS_TYPE),
}
"""The topics and types that a recording holds ahead of a frame's boxes, by their roles."""
_NO_FLOW = Flow(0, np.empty((0, 2)), np.empty((0, 2)), 0.0)
_NO_IMAGE = ImageQuality(0.0, 0.0, 0.0, 0.0)


class RecordedImages:
    """Keeps the latest image messages. Only those that have boxes are decoded."""

    def __init__(self) -> None:
        self._pictures = Pictures()
        self._waiting: deque[Picture] = deque(maxlen=_KEPT)

    def add(self, message: Any) -> None:
        """Take an image or a packet as it arrived."""
        ready = self._pictures.read(message, stamp_of_message(message))
        self._waiting.extendleft(each for each in ready if isinstance(each, Picture))

    def shown_in(self, frame: Frame) -> Frame:
        """Return the frame with its image, if that was recorded, or raise `BadMessageError`."""
        for picture in self._waiting:
            if picture.stamp_ns == frame.stamp_ns:
                intrinsics = frame.camera.lens
                shrink = shrink_within(intrinsics.width / _AMPLE_WIDTH_PX)
                return replace(frame, image=picture.decode(intrinsics, shrink))
        return frame


def quality_message(parts: Parts, frame: Frame) -> Any:
    """Return the message of `IMAGE_QUALITY`."""
    return parts["gaze_fusion_msgs/ImageQuality"](
        header=parts.header(frame.stamp_ns, ""),
        delay_s=frame.delay_s,
        has_image=frame.quality is not None,
        **asdict(frame.quality or _NO_IMAGE),
    )


def flow_message(parts: Parts, frame: Frame) -> Any:
    """Return the message of `OPTICAL_FLOW`."""
    flow = frame.flow or _NO_FLOW
    return parts["gaze_fusion_msgs/OpticalFlow"](
        header=parts.header(frame.stamp_ns, ""),
        is_searched=frame.is_searched,
        has_flow=frame.flow is not None,
        since_ns=flow.since_ns,
        before=flow.before.astype(np.float32).ravel(),
        after=flow.after.astype(np.float32).ravel(),
        noise_px=flow.noise_px,
    )


def lane_marks_message(parts: Parts, stamp_ns: int, marks: Floats) -> Any:
    """Return the message of `LANE_MARKS`."""
    return parts["gaze_fusion_msgs/LaneMarks"](
        header=parts.header(stamp_ns, ""), pieces=marks.astype(np.float32).ravel()
    )


def as_recorded(frame: Frame, notes: Iterable[Any]) -> Frame:
    """Return the frame with what the messages of `FRAME_NOTES` say of it."""
    for message in notes:
        if nanoseconds(message.header.stamp) == frame.stamp_ns:
            frame = _with_note(frame, message)
    return frame


def _with_note(frame: Frame, message: Any) -> Frame:
    if message.__msgtype__ == LANE_MARKS_TYPE:
        return replace(frame, lane_marks=_rows(message.pieces, 4))
    if message.__msgtype__ == OPTICAL_FLOW_TYPE:
        flow = _flow_of(message) if message.has_flow else None
        return replace(frame, flow=flow, is_searched=message.is_searched)
    quality = ImageQuality(*(getattr(message, field.name) for field in fields(ImageQuality)))
    return replace(frame, quality=quality if message.has_image else None, delay_s=message.delay_s)


def _flow_of(message: Any) -> Flow:
    before, after = _rows(message.before, 2), _rows(message.after, 2)
    return Flow(message.since_ns, before, after, message.noise_px)


def _rows(numbers: Floats, width: int) -> Floats:
    """What is damaged is passed on as it is, for the core to count and leave out."""
    return np.array(numbers, float).reshape(-1, 1 if len(numbers) % width else width)
