"""The perception node's publishers."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from rclpy.lifecycle import LifecycleNode
from rclpy.serialization import serialize_message

from gaze_fusion_ros.adapters.live.outlets import LIVE_TYPES
from gaze_fusion_ros.nodes.message_classes import CLASSES, PARTS

_DEPTH = 10


class Publishers:
    """A `Wire`. They are reliable, which serves both kinds of subscriber."""

    parts = PARTS

    def __init__(self, node: LifecycleNode) -> None:
        self._publishers = {}
        for topic, kind in LIVE_TYPES.items():
            with suppress(ImportError):  # Autoware's messages are optional.
                self._publishers[topic] = node.create_lifecycle_publisher(
                    CLASSES[kind], topic, _DEPTH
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
