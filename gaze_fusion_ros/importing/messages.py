"""The input messages that an import makes, among them the topics of `/glasses`."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter
from typing import Any

import cv2
import numpy as np

from gaze_fusion_ros.formats.bags.codec import standard_types
from gaze_fusion_ros.formats.bags.storage import Record
from gaze_fusion_ros.formats.bags.writer import Schema
from gaze_fusion_ros.formats.eye_trackers.recording import Recording
from gaze_fusion_ros.formats.eye_trackers.scene_camera import gaze_pixels, gaze_rays
from gaze_fusion_ros.formats.ros.outputs import Parts
from gaze_fusion_ros.formats.ros.standard_outputs import camera_info_message
from gaze_fusion_ros.formats.video.reader import at_most
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.importing.road import Road
from gaze_fusion_ros.support.arrays import Floats, Image, Ints

_JPEG_QUALITY = 92
_PARTS = Parts(standard_types().types, np.asarray)

GAZE = "/glasses/gaze"
SCENE_FRAME = "scene_camera"
_SCENE = "/glasses/scene"
_SCENE_WIDTH_PX = 960
_LEAD_NS = 10**9  # Kept from before the first road frame, so that gaze is known on it.


def schema(kind: str) -> Schema:
    """Describe a type with a name such as `std_msgs/Header`."""
    return Schema.of(kind.replace("/", "/msg/"), standard_types())


def camera_schemas(namespace: str) -> dict[str, Schema]:
    """Return the topics of `camera_records`."""
    return {
        f"{namespace}/camera_info": schema("sensor_msgs/CameraInfo"),
        f"{namespace}/image/compressed": schema("sensor_msgs/CompressedImage"),
    }


def camera_records(
    namespace: str, frame: str, intrinsics: Intrinsics, stamp_ns: int, image: Image
) -> list[Record]:
    """Return a CameraInfo and a JPEG image, as a camera's driver sends them."""
    info = replace(camera_info_message(_PARTS, intrinsics), header=_PARTS.header(stamp_ns, frame))
    return [
        message_record(f"{namespace}/camera_info", stamp_ns, info),
        jpeg_record(f"{namespace}/image/compressed", frame, stamp_ns, image),
    ]


def jpeg_record(topic: str, frame: str, stamp_ns: int, image: Image) -> Record:
    """Return a CompressedImage of a colour or a grey image."""
    jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].ravel()
    form = "bgr8; jpeg compressed bgr8" if image.ndim == 3 else "mono8; jpeg compressed mono8"
    message = _PARTS["sensor_msgs/CompressedImage"](_PARTS.header(stamp_ns, frame), form, jpeg)
    return message_record(topic, stamp_ns, message)


def transform_record(topic: str, parent: str, child: str, stamp_ns: int, place: Rigid) -> Record:
    """Return a TFMessage with one transform."""
    transform = _PARTS["geometry_msgs/Transform"](
        _PARTS.vector(*place.translation), _PARTS.quaternion(place.rotation)
    )
    header = _PARTS.header(stamp_ns, parent)
    stamped = _PARTS["geometry_msgs/TransformStamped"](header, child, transform)
    return message_record(topic, stamp_ns, _PARTS["tf2_msgs/TFMessage"]([stamped]))


def gaze_record(topic: str, frame: str, stamp_ns: int, gaze: Floats) -> Record:
    """Return a PointStamped for a pixel, or a GazeSample for a direction. NaN is lost gaze."""
    header = _PARTS.header(stamp_ns, frame)
    if len(gaze) == 2:
        message = _PARTS["geometry_msgs/PointStamped"](header, _PARTS.point(*gaze))
    else:
        is_valid = bool(np.isfinite(gaze).all())
        message = _PARTS["gaze_fusion_msgs/GazeSample"](
            header=header,
            is_valid=is_valid,
            origin=_PARTS.point(),
            direction=_PARTS.vector(*gaze) if is_valid else _PARTS.vector(),
            sigma_deg=0.0,
        )
    return message_record(topic, stamp_ns, message)


def message_record(topic: str, stamp_ns: int, message: Any) -> Record:
    """Return any message, serialised."""
    return Record(stamp_ns, topic, standard_types().serialize_cdr(message, message.__msgtype__))


class Glasses:
    """Gaze in the camera with this lens and frame: a direction with a scene video, else pixels."""

    def __init__(self, recording: Recording, intrinsics: Intrinsics, frame: str) -> None:
        self._recording, self.intrinsics, self._frame = recording, intrinsics, frame
        if recording.clips:
            self._gaze = gaze_rays(recording, intrinsics)
            self.schemas = camera_schemas(_SCENE)
            self.schemas[GAZE] = schema("gaze_fusion_msgs/GazeSample")
        else:
            self._gaze = gaze_pixels(recording, intrinsics)
            self.schemas = {GAZE: schema("geometry_msgs/PointStamped")}

    @property
    def scene_stamps_ns(self) -> Ints:
        """The scene frames' stamps, rising."""
        return np.unique(np.concatenate([clip.stamps_ns for clip in self._recording.clips]))

    def images(self, width: int) -> Iterator[tuple[int, Image]]:
        """Yield the scene frames at most this wide, with rising stamps on the tracker's clock."""
        size, last_ns = at_most((self.intrinsics.width, self.intrinsics.height), width), -(2**63)
        for clip in self._recording.clips:
            for number, image in clip.video.frames(size):
                if number < len(clip.stamps_ns) and clip.stamps_ns[number] > last_ns:
                    last_ns = int(clip.stamps_ns[number])
                    yield last_ns, image

    def records(self, road: Road, shift_ns: int) -> Iterator[Record]:
        """Yield what falls within the road's time, once `shift_ns` is added to each stamp."""
        first_ns = max(int(road.stamps_ns[0]) - _LEAD_NS, 1)
        span = range(first_ns, int(road.stamps_ns[-1]) + 1)
        streams = self._scene_records(span, shift_ns), self._gaze_records(span, shift_ns)
        for record in heapq.merge(*streams, key=attrgetter("recorded_ns")):
            yield record._replace(recorded_ns=road.recorded_ns(record.recorded_ns))

    def _scene_records(self, span: range, shift_ns: int) -> Iterator[Record]:
        intrinsics = self.intrinsics.resized(
            *at_most((self.intrinsics.width, self.intrinsics.height), _SCENE_WIDTH_PX)
        )
        for own_ns, image in self.images(intrinsics.width):
            if (stamp_ns := own_ns + shift_ns) >= span.stop:
                return
            if stamp_ns in span:
                yield from camera_records(_SCENE, self._frame, intrinsics, stamp_ns, image)

    def _gaze_records(self, span: range, shift_ns: int) -> Iterator[Record]:
        for own_ns, gaze in zip(self._recording.stamps_ns.tolist(), self._gaze, strict=True):
            if own_ns + shift_ns in span:
                yield gaze_record(GAZE, self._frame, own_ns + shift_ns, gaze)
