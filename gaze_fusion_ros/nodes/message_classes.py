"""rclpy's message classes, by name."""

from __future__ import annotations

from array import array
from functools import cache
from importlib import import_module
from typing import Any

from gaze_fusion_ros.formats.ros.outputs import Parts


class _Classes(dict[str, Any]):
    def __missing__(self, kind: str) -> Any:
        module, _, name = kind.rpartition("/")
        self[kind] = getattr(import_module(module.replace("/", ".")), name)
        return self[kind]


CLASSES = _Classes()
"""Under names such as `std_msgs/msg/Header`, imported on first use."""
PARTS = Parts(CLASSES, lambda values: array(values.dtype.char, values.tobytes()))


@cache
def is_installed(kind: str) -> bool:
    """Tell whether a type can be sent and received here. Some inputs' packages are optional."""
    try:
        return bool(CLASSES[kind])
    except (ImportError, AttributeError):
        return False


def missing_package(topic: str, kind: str) -> str:
    """Say what a topic of a type that is not installed needs."""
    package = kind.partition("/")[0]
    return f"{topic} is left out, as {package} is not installed. Install and source that package."
