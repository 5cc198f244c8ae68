"""From a record's bytes to a message object."""

from __future__ import annotations

import re
from collections.abc import Callable
from copy import copy
from functools import cache, partial
from pathlib import Path
from typing import Any

import zstandard
from rosbags.interfaces.typing import Typesdict
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.formats.bags import cdr
from gaze_fusion_ros.formats.bags.layouts import PACKAGES
from gaze_fusion_ros.formats.bags.storage import Topic, unpacked
from gaze_fusion_ros.formats.ros.topics import (
    DETECTED_OBJECTS_TYPES,
    DETECTIONS_3D_TYPE,
    DETECTIONS_TYPE,
    RADAR_TRACKS_TYPE,
    TRACKED_OBJECTS_TYPES,
    VIDEO_TYPES,
)
from gaze_fusion_ros.support.limits import MESSAGE_BYTES, OBJECTS_PER_FRAME

DEFINITIONS = Path(__file__).parent / "msg"
_UNREADABLE = (SerdeError, ValueError)
# Of the types that we read, only these differ between releases, of ROS or of ours.
_CHANGED_TYPES = ("vision_msgs/", "ffmpeg_image_transport_msgs/", "gaze_fusion_msgs/")
_LONGEST_LIST = 10 * OBJECTS_PER_FRAME
"""In a message without pixels. Each entry becomes objects, far larger than its bytes."""
_TWIST = "objects.kinematics.twist_with_covariance"
_OF_TWIST = (f"{_TWIST}.covariance", f"{_TWIST}.twist.angular")
_UNREAD = {
    DETECTIONS_TYPE: ("detections.header", "detections.results.pose"),
    DETECTIONS_3D_TYPE: ("detections.header",),
    RADAR_TRACKS_TYPE: (
        "tracks.acceleration",
        *(f"tracks.{name}_covariance" for name in ("velocity", "acceleration", "size")),
    ),
    **dict.fromkeys(DETECTED_OBJECTS_TYPES, _OF_TWIST),
    **dict.fromkeys(
        TRACKED_OBJECTS_TYPES, (*_OF_TWIST, "objects.kinematics.acceleration_with_covariance")
    ),
}
"""What no converter needs of a list's entries. It would be half of the work, and is left None."""
# Before vision_msgs 4, a detection could hold the data in which it was found.
_BULK = re.compile("sensor_msgs/(Image|PointCloud2)")
# A line that defines a field, and no constant: its type, without the package, and its name.
_FIELD = re.compile(r"^[ \t]*(?:\w+/)*(\w\S*)[ \t]+(\w+)\b(?![ \t]*=)", re.MULTILINE)


@cache
def standard_types() -> Typestore:
    """Return our types, and ROS's as in Humble, the last release whose bags embed none."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    types: Typesdict = {}
    for package, layouts in PACKAGES.items():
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
        has_pixels = "Image" in topic.type or bool(_BULK.search(topic.definition))
        longest = MESSAGE_BYTES if has_pixels or topic.type in VIDEO_TYPES else _LONGEST_LIST
        self._quick: Callable[[memoryview], Any] | None = None
        try:
            store = copy(_types_of(topic))
            store.max_sequence_length = longest
            general = {"cdr": store.deserialize_cdr, "ros1": store.deserialize_ros1}
            self._general = partial(general[topic.serialization], typename=topic.type)
            if topic.serialization == "cdr" and store.fielddefs is standard_types().fielddefs:
                self._quick = _quick_reader(topic.type, longest)
            else:
                store.get_msgdef(topic.type)
        except (TypesysError, KeyError) as error:
            raise GazeFusionError(
                f"{topic.name} cannot be read as {topic.type} in {topic.serialization!r} "
                f"({error}). Choose another topic in the settings under topics."
            ) from error

    def __call__(self, data: bytes | memoryview) -> Any:
        """Return the message, whose arrays are read-only, or raise `BadMessageError`."""
        try:
            if self._quick and data[:2] == cdr.LITTLE_ENDIAN and len(data) <= MESSAGE_BYTES:
                return self._quick(memoryview(data))
            return self._general(_unpacked(data))
        except _UNREADABLE as error:
            raise _unreadable(self._topic, error) from error


@cache
def _quick_reader(kind: str, longest: int) -> Callable[[memoryview], Any]:
    return cdr.reader(standard_types(), kind, longest, _UNREAD.get(kind, ()))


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


def _types_of(topic: Topic) -> Typestore:
    store, is_ros1 = standard_types(), topic.serialization == "ros1"
    if not (topic.definition and (is_ros1 or topic.type.startswith(_CHANGED_TYPES))):
        return store
    # Parsing a definition takes as long as reading a thousand messages.
    if not is_ros1 and topic.type in store.fielddefs:
        ours = store.generate_msgdef(topic.type, ros_version=2)[0]
        if _fields_in(topic.definition) == _fields_in(ours):
            return store
    return _embedded_types(topic)


def _fields_in(definition: str) -> set[tuple[tuple[str, str], ...]]:
    """Return the fields of each type in a definition, in their order."""
    parts = re.split(r"^MSG: .*$", definition, flags=re.MULTILINE)
    return {tuple(_FIELD.findall(part)) for part in parts}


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
