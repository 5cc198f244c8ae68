"""rclpy's message classes, by name."""

from __future__ import annotations

from array import array
from importlib import import_module
from typing import Any

from gaze_fusion_ros.adapters.message_parts import Parts


class _Classes(dict[str, Any]):
    def __missing__(self, kind: str) -> Any:
        module, _, name = kind.rpartition("/")
        self[kind] = getattr(import_module(module.replace("/", ".")), name)
        return self[kind]


CLASSES = _Classes()
"""Under names such as `std_msgs/msg/Header`, imported on first use."""
PARTS = Parts(CLASSES, lambda values: array(values.dtype.char, values.tobytes()))
