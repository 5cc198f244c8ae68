"""Whether this Python can run the nodes. The module itself needs no ROS."""

from __future__ import annotations

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from gaze_fusion_ros.errors import GazeFusionError

_NEEDED = {
    "diagnostic_msgs": "DiagnosticArray",
    "nav_msgs": "Odometry",
    "rosgraph_msgs": "Clock",
    "sensor_msgs": "Image",
    "tf2_msgs": "TFMessage",
    "vision_msgs": "Point2D",  # new in version 4
    "visualization_msgs": "MarkerArray",
}
DEFINITIONS = Path(__file__).parents[1] / "formats" / "bags" / "msg"
_BUILD = (
    "In the checkout, run `colcon build --base-paths gaze_fusion_msgs` and source "
    "install/setup.bash, or without a ROS install, `make setup`."
)


def ros_problems() -> list[str]:
    """Return a cause and a remedy for each thing that stands in the way of the live nodes."""
    try:
        import_module("rclpy.node")
    except ImportError as error:
        python = f"Python {sys.version_info.major}.{sys.version_info.minor}"
        remedy = f"Source an install for {python}, or without one, run `make setup` in the checkout"
        return [f"ROS 2 cannot be imported ({error}). {remedy}."]
    problems = []
    if missing := [name for name, message in _NEEDED.items() if not _loaded(name, message)]:
        debs = " ".join(f"ros-$ROS_DISTRO-{name.replace('_', '-')}" for name in missing)
        problems.append(
            f"ROS 2 lacks {', '.join(missing)}. Run `sudo apt install {debs}`, or without a ROS "
            "install, `make setup` in the checkout."
        )
    built = {path.stem: _loaded("gaze_fusion_msgs", path.stem) for path in _definitions()}
    if not any(built.values()):
        problems.append(f"gaze_fusion_msgs is not built, or not sourced. {_BUILD}")
    elif stale := [path.stem for path in _definitions() if not _agrees(built[path.stem], path)]:
        problems.append(
            f"The built gaze_fusion_msgs differs from this release in {', '.join(stale)}. {_BUILD}"
        )
    return problems


def require_ros() -> None:
    """Raise `GazeFusionError` with all of `ros_problems`, if there are any."""
    if problems := ros_problems():
        raise GazeFusionError(" ".join(problems))


def _definitions() -> list[Path]:
    return sorted(DEFINITIONS.glob("*.msg"))


def _loaded(package: str, name: str) -> Any:
    """Return a message class, or None unless both it and its compiled half load."""
    unsupported = import_module(
        "rosidl_generator_py.import_type_support_impl"
    ).UnsupportedTypeSupport
    try:
        message = getattr(import_module(f"{package}.msg"), name)
        type(message).__import_type_support__()
    except (ImportError, AttributeError, unsupported):
        return None
    return message


def _agrees(message: Any, definition: Path) -> bool:
    """Compare the fields, in order and with their types, and the constants."""
    if message is None:
        return False
    lines = (
        line.partition("#")[0].split(None, 1) for line in definition.read_text("utf-8").splitlines()
    )
    fields = []
    for kind, rest in filter(None, lines):
        name, is_constant, value = (part.strip() for part in rest.partition("="))
        if not is_constant:
            fields.append((name.split()[0], _as_built(kind)))
        elif str(getattr(message, name, None)) != value:
            return False
    return fields == list(message.get_fields_and_field_types().items())


def _as_built(kind: str) -> str:
    """Return a field's type as rclpy spells it: `float64[]` is `sequence<double>`."""
    base, bracket, size = kind.partition("[")
    if base[0].isupper():
        base = f"gaze_fusion_msgs/{base}"
    base = {"bool": "boolean", "float32": "float", "float64": "double"}.get(base, base)
    return f"sequence<{base}>" if size == "]" else f"{base}{bracket}{size}"
