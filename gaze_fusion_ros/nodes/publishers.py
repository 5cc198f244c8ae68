"""The perception node's publishers."""

from __future__ import annotations

from array import array
from contextlib import suppress
from typing import Any

import cv2
from rclpy.lifecycle import LifecycleNode
from rclpy.serialization import serialize_message

from gaze_fusion_ros.adapters.live.outlets import LIVE_TYPES, OVERLAY
from gaze_fusion_ros.display.overlay import draw_overlay
from gaze_fusion_ros.nodes.message_classes import CLASSES, PARTS
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.samples import Frame

_DEPTH = 10
_JPEG_QUALITY = 85
_JPEG_FORMAT = "bgr8; jpeg compressed bgr8"  # In the words of compressed_image_transport.


class Publishers:
    """A `Wire`. They are reliable, which serves both kinds of subscriber."""

    parts = PARTS

    def __init__(self, node: LifecycleNode) -> None:
        self._publishers = {}
        for topic, kind in LIVE_TYPES.items():
            with suppress(ImportError):  # Autoware's messages are optional.
                self._publishers[topic] = node.create_lifecycle_publisher(
                    CLASSES[kind], topic, 1 if topic == OVERLAY else _DEPTH
                )

    def offers(self, topic: str) -> bool:
        """Tell whether this topic's message package is installed."""
        return topic in self._publishers

    def is_heard(self, topic: str) -> bool:
        """Tell whether anyone subscribes."""
        return bool(self._publishers[topic].get_subscription_count())

    def publish(self, topic: str, message: Any) -> None:
        """Send a message, if the node is active."""
        self._publishers[topic].publish(message)

    def serialize(self, message: Any) -> bytes:
        """Return a message as it is sent."""
        return bytes(serialize_message(message))

    def draw(self, frame: Frame, result: FrameResult, image_frame: str) -> Any:
        """Return the overlay's message."""
        quality = [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY]
        _, jpeg = cv2.imencode(".jpg", draw_overlay(frame, result), quality)
        return CLASSES[LIVE_TYPES[OVERLAY]](
            header=PARTS.header(result.stamp_ns, image_frame),
            format=_JPEG_FORMAT,
            data=array("B", jpeg.tobytes()),
        )
