"""Input messages as the records of a bag, for drives that are imported or simulated."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from gaze_fusion_ros.formats.bags.codec import standard_types
from gaze_fusion_ros.formats.bags.storage import Record
from gaze_fusion_ros.formats.bags.writer import Schema
from gaze_fusion_ros.formats.ros.outputs import Parts
from gaze_fusion_ros.formats.ros.standard_outputs import camera_info_message
from gaze_fusion_ros.formats.video.stamped import StampedVideo
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.support.arrays import Floats, Image

_JPEG_QUALITY = 92
# Below the last, the blocks begin to show.
_QUALITIES, _TIMES_THE_VIDEO = (90, 80, 70, 60, 50), 2
_PARTS = Parts(standard_types().types, np.asarray)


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
    namespace: str,
    frame: str,
    intrinsics: Intrinsics,
    stamp_ns: int,
    image: Image,
    quality: int = _JPEG_QUALITY,
) -> list[Record]:
    """Return a CameraInfo and a JPEG image, as a camera's driver sends them."""
    return [
        _info_record(namespace, frame, intrinsics, stamp_ns),
        jpeg_record(f"{namespace}/image/compressed", frame, stamp_ns, image, quality),
    ]


def packet_records(
    namespace: str, frame: str, intrinsics: Intrinsics, stamp_ns: int, packet: bytes
) -> list[Record]:
    """Return the same with a packet of H.264 for the image."""
    header, data = _PARTS.header(stamp_ns, frame), np.frombuffer(packet, np.uint8)
    message = _PARTS["sensor_msgs/CompressedImage"](header, "h264", data)
    return [
        _info_record(namespace, frame, intrinsics, stamp_ns),
        message_record(f"{namespace}/image/compressed", stamp_ns, message),
    ]


def _info_record(namespace: str, frame: str, intrinsics: Intrinsics, stamp_ns: int) -> Record:
    info = replace(camera_info_message(_PARTS, intrinsics), header=_PARTS.header(stamp_ns, frame))
    return message_record(f"{namespace}/camera_info", stamp_ns, info)


def jpeg_record(
    topic: str, frame: str, stamp_ns: int, image: Image, quality: int = _JPEG_QUALITY
) -> Record:
    """Return a CompressedImage of a colour or a grey image."""
    jpeg = _jpeg(image, quality)
    form = "bgr8; jpeg compressed bgr8" if image.ndim == 3 else "mono8; jpeg compressed mono8"
    message = _PARTS["sensor_msgs/CompressedImage"](_PARTS.header(stamp_ns, frame), form, jpeg)
    return message_record(topic, stamp_ns, message)


def picture_budget(video: StampedVideo) -> float:
    """Return the bytes that a video's frame may take in a bag."""
    size = sum(each.path.stat().st_size for each in video.videos)
    return _TIMES_THE_VIDEO * size / len(video.stamps_ns)


def jpeg_quality(video: StampedVideo, lens: Intrinsics) -> int:
    """Return the best quality at which a video's frames take little more room than in its files."""
    count, budget = len(video.stamps_ns), picture_budget(video)
    tried = (range(number, number + 1) for number in {count // 4, count // 2, 3 * count // 4})
    images = [decode(1) for wanted in tried for _, decode in video.frames(lens, wanted)]
    for quality in _QUALITIES:
        if sum(len(_jpeg(image, quality)) for image in images) <= budget * len(images):
            break
    return quality


def _jpeg(image: Image, quality: int) -> Image:
    options = [
        cv2.IMWRITE_JPEG_QUALITY,
        quality,
        cv2.IMWRITE_JPEG_OPTIMIZE,
        quality < _JPEG_QUALITY,
    ]
    return np.asarray(cv2.imencode(".jpg", image, list(map(int, options)))[1].ravel(), np.uint8)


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
