"""From a record's bytes to a message object."""

from __future__ import annotations

from copy import copy
from functools import cache
from pathlib import Path
from typing import Any

import zstandard
from rosbags.interfaces.typing import Typesdict
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.formats.bags.storage import Topic, unpacked
from gaze_fusion_ros.support.limits import OBJECTS_PER_FRAME

DEFINITIONS = Path(__file__).parent / "msg"
_UNREADABLE = (SerdeError, ValueError)
_CHANGED_TYPES = (
    "vision_msgs/",
    "gaze_fusion_msgs/msg/InputStatus",
    "gaze_fusion_msgs/msg/EgoState",
    "gaze_fusion_msgs/msg/RoadUserArray",
)
_LONGEST_LIST = 10 * OBJECTS_PER_FRAME
"""In a message without pixels. Each entry becomes objects, far larger than its bytes."""
# Layouts that are not part of a base install, and so not known to rosbags. This is vision_msgs 4.
_VISION_MSGS = {
    "Point2D": "float64 x\nfloat64 y",
    "Pose2D": "Point2D position\nfloat64 theta",
    "BoundingBox2D": "Pose2D center\nfloat64 size_x\nfloat64 size_y",
    "ObjectHypothesis": "string class_id\nfloat64 score",
    "ObjectHypothesisWithPose": (
        "ObjectHypothesis hypothesis\ngeometry_msgs/PoseWithCovariance pose"
    ),
    "Detection2D": (
        "std_msgs/Header header\nObjectHypothesisWithPose[] results\nBoundingBox2D bbox\nstring id"
    ),
    "Detection2DArray": "std_msgs/Header header\nDetection2D[] detections",
}
_GPS_FIX_NUMBERS = (
    "latitude longitude altitude track speed climb pitch roll dip time gdop pdop hdop vdop tdop "
    "err err_horz err_vert err_track err_speed err_climb err_time err_pitch err_roll err_dip"
)
_GPS_MSGS = {
    "GPSStatus": (
        "std_msgs/Header header\nuint16 satellites_used\nint32[] satellite_used_prn\n"
        "uint16 satellites_visible\nint32[] satellite_visible_prn\nint32[] satellite_visible_z\n"
        "int32[] satellite_visible_azimuth\nint32[] satellite_visible_snr\nint16 status\n"
        "uint16 motion_source\nuint16 orientation_source\nuint16 position_source"
    ),
    "GPSFix": (
        "std_msgs/Header header\nGPSStatus status\n"
        + "".join(f"float64 {name}\n" for name in _GPS_FIX_NUMBERS.split())
        + "float64[9] position_covariance\nuint8 position_covariance_type"
    ),
}
_VEHICLE_MSGS = {
    "VelocityReport": (
        "std_msgs/Header header\nfloat32 longitudinal_velocity\nfloat32 lateral_velocity\n"
        "float32 heading_rate"
    ),
    "SteeringReport": "builtin_interfaces/Time stamp\nfloat32 steering_tire_angle",
    "TurnIndicatorsReport": (
        "uint8 DISABLE=1\nuint8 ENABLE_LEFT=2\nuint8 ENABLE_RIGHT=3\n"
        "builtin_interfaces/Time stamp\nuint8 report"
    ),
}
_PACKAGES = {
    "vision_msgs": _VISION_MSGS,
    "gps_msgs": _GPS_MSGS,
    "autoware_vehicle_msgs": _VEHICLE_MSGS,
    "autoware_auto_vehicle_msgs": _VEHICLE_MSGS,
}


@cache
def standard_types() -> Typestore:
    """Return our types, and ROS's as in Humble, the last release whose bags embed none."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    types: Typesdict = {}
    for package, layouts in _PACKAGES.items():
        for name, text in layouts.items():
            types |= get_types_from_msg(text, f"{package}/msg/{name}")
    for path in sorted(DEFINITIONS.glob("*.msg")):
        types |= get_types_from_msg(path.read_text("utf-8"), f"gaze_fusion_msgs/msg/{path.stem}")
    store.register(types)
    return store


class Decoder:
    """Deserialises one topic."""

    def __init__(self, topic: Topic) -> None:
        self._topic = topic
        # Of the types that we read, only these differ between releases, of ROS or of ours.
        may_differ = topic.serialization == "ros1" or topic.type.startswith(_CHANGED_TYPES)
        try:
            store = _embedded_types(topic) if may_differ and topic.definition else standard_types()
            store.get_msgdef(topic.type)
            if "Image" not in topic.type and "sensor_msgs/Image" not in topic.definition:
                store = copy(store)
                store.max_sequence_length = _LONGEST_LIST
            self._deserialize = {"cdr": store.deserialize_cdr, "ros1": store.deserialize_ros1}[
                topic.serialization
            ]
        except (TypesysError, KeyError) as error:
            raise GazeFusionError(
                f"{topic.name} cannot be read as {topic.type} in {topic.serialization!r} "
                f"({error}). Choose another topic in the settings under topics."
            ) from error

    def __call__(self, data: bytes | memoryview) -> Any:
        """Return the message, whose arrays are views of `data`, or raise `BadMessageError`."""
        try:
            return self._deserialize(_unpacked(data), self._topic.type)
        except _UNREADABLE as error:
            raise _unreadable(self._topic, error) from error


def as_cdr(topic: Topic, data: bytes | memoryview) -> bytes:
    """Return a record as ROS 2 sends it, or raise `BadMessageError`."""
    try:
        if topic.serialization == "ros1":
            return bytes(standard_types().ros1_to_cdr(_unpacked(data), topic.type))
        return bytes(_unpacked(data))
    except _UNREADABLE as error:
        raise _unreadable(topic, error) from error


def _unreadable(topic: Topic, error: Exception) -> BadMessageError:
    is_long = "sequence length" in str(error)
    limit = f" A list may have {_LONGEST_LIST:,} entries, and must fit its message" * is_long
    return BadMessageError("unreadable message", f"{topic.name}: {error}{limit}")


def _unpacked(data: bytes | memoryview) -> memoryview:
    # No CDR message starts like this, so metadata.yaml is not needed to tell.
    return unpacked("zstd" if data[:4] == zstandard.FRAME_HEADER else "", data)


def _embedded_types(topic: Topic) -> Typestore:
    """Return the topic's types with ROS 2's lower-case field names: CameraInfo's K becomes k."""
    types = get_types_from_msg(topic.definition, topic.type)
    if all(standard_types().fielddefs.get(name) == types[name] for name in types):
        return standard_types()
    store = get_typestore(Stores.EMPTY)
    store.register(
        {
            name: (constants, [(field.lower(), kind) for field, kind in fields])
            for name, (constants, fields) in types.items()
        }
    )
    return store
