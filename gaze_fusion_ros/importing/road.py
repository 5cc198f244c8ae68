"""The road camera's recording: an existing bag, or a video with its calibration."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from gaze_fusion_ros.config import Settings, path_of
from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.bags.codec import as_cdr, standard_types
from gaze_fusion_ros.formats.bags.input_records import (
    camera_records,
    camera_schemas,
    schema,
    transform_record,
)
from gaze_fusion_ros.formats.bags.playback import ros2_name
from gaze_fusion_ros.formats.bags.storage import Record, Topic
from gaze_fusion_ros.formats.bags.survey import Survey
from gaze_fusion_ros.formats.bags.writer import Schema
from gaze_fusion_ros.formats.images import decode_image
from gaze_fusion_ros.formats.intrinsics import read_intrinsics
from gaze_fusion_ros.formats.ros.rig import extrinsics_in_settings
from gaze_fusion_ros.formats.ros.transforms import nanoseconds
from gaze_fusion_ros.formats.video.reader import Video, at_most
from gaze_fusion_ros.formats.video.road_camera import CAMERA_FRAME, stamps_of
from gaze_fusion_ros.geometry.camera import Intrinsics, shrink_within
from gaze_fusion_ros.support.arrays import Image, Ints

_HEADER = "std_msgs/msg/Header"
_DISORDER_NS = 10**9

_NAMESPACE, _TRANSFORMS = "/camera", "/tf_static"


class Road(Protocol):
    """Opening raises `GazeFusionError` with what is missing."""

    stamps_ns: Ints
    """Of the camera's frames, rising."""
    has_wall_clock: bool
    intrinsics: Intrinsics
    camera_frame: str
    camera_topic: str
    schemas: dict[str, Schema]

    @property
    def notes(self) -> list[str]:
        """A sentence for each loss. Complete once the records are read."""

    def images(self, width: int) -> Iterator[tuple[int, Image]]:
        """Yield the stamp and the pixels of each frame, at most this wide."""

    def records(self) -> Iterator[Record]:
        """Yield everything that goes into the new bag, in order."""

    def recorded_ns(self, stamp_ns: int) -> int:
        """Return the time in the bag at which a frame with this stamp would be recorded."""


class RoadBag:
    """See `Road`. Stamps are those of the camera's headers, whatever clock recorded the bag."""

    has_wall_clock = True

    def __init__(self, bag: Bag, settings: Settings) -> None:
        # The tracker's gaze is to replace any that the bag has, so several are no obstacle.
        topics = settings.topics.model_copy(update={"gaze": "none"})
        survey = Survey(bag, settings.model_copy(update={"topics": topics}))
        if survey.problems:
            raise GazeFusionError(
                f"The road bag could not be replayed. {' '.join(survey.problems)}"
            )
        self._bag, self._has_images = bag, survey.has_images
        self._camera = survey.roles.topics["camera"]
        self.camera_topic = ros2_name(self._camera)
        self.intrinsics, self.camera_frame = survey.rig.intrinsics(), survey.rig.camera_frame
        self._left_out: Counter[str] = Counter()
        self._stores = {name: _types_of(topic) for name, topic in bag.topics.items()}
        self.schemas = {
            ros2_name(name): Schema.of(topic.type, store)
            if (store := self._stores[name])
            else Schema(topic.type, topic.definition)
            for name, topic in bag.topics.items()
        }

        times = np.array([(stamp_ns, recorded_ns) for stamp_ns, recorded_ns, _ in self._frames()])
        if not len(times):
            raise GazeFusionError(
                f"No message on {self._camera} has a stamp. Record with a driver that sets them."
            )
        self.stamps_ns, self._first_recorded_ns = times[:, 0], int(times[0, 1])
        # Counted from the first frame, so that floats hold each nanosecond.
        self._stamped, self._recorded = (times - times[0]).T.astype(float, order="C")

    @property
    def notes(self) -> list[str]:
        """Sentences on the bag's damage, and on messages that are left out."""
        return self._bag.losses + [
            f"{count} messages on {name} cannot be written for ROS 2, and are left out."
            for name, count in self._left_out.items()
        ]

    def images(self, width: int) -> Iterator[tuple[int, Image]]:
        """Yield nothing where the bag has detections in place of images."""
        if not self._has_images:
            return
        size = at_most((self.intrinsics.width, self.intrinsics.height), width)
        shrink = shrink_within(self.intrinsics.width / size[0])
        for stamp_ns, _, message in self._frames():
            with suppress(BadMessageError):
                image = decode_image(message, self.intrinsics, shrink)
                small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
                yield stamp_ns, np.asarray(small, np.uint8)

    def records(self) -> Iterator[Record]:
        """Yield each record as ROS 2 would have recorded it."""
        names = {name: ros2_name(name) for name in self._bag.topics}
        for record in self._bag.records(names):
            if (data := self._as_cdr(record)) is None:
                self._left_out[record.topic] += 1
            else:
                yield Record(record.recorded_ns, names[record.topic], data)

    def recorded_ns(self, stamp_ns: int) -> int:
        """Follow the camera's own delay, which may change along the bag."""
        since_ns = np.interp(stamp_ns - int(self.stamps_ns[0]), self._stamped, self._recorded)
        return self._first_recorded_ns + int(since_ns)

    def _frames(self) -> Iterator[tuple[int, int, Any]]:
        """Yield the stamp, the recorded time and the message of each frame that moves time on."""
        last_ns = -1
        for record in self._bag.records([self._camera]):
            try:
                message = self._bag.message(record)
            except BadMessageError:
                continue
            stamp_ns = nanoseconds(message.header.stamp)
            if 0 < stamp_ns < last_ns - _DISORDER_NS:
                raise GazeFusionError(
                    f"The stamps on {self._camera} go back by {(last_ns - stamp_ns) / 1e9:.1f} s, "
                    "so no one offset fits the bag. Cut it there, and import each part."
                )
            if stamp_ns > max(last_ns, 0):
                last_ns = stamp_ns
                yield stamp_ns, record.recorded_ns, message

    def _as_cdr(self, record: Record) -> bytes | memoryview | None:
        topic, store = self._bag.topics[record.topic], self._stores[record.topic]
        with suppress(BadMessageError, SerdeError):
            if topic.serialization == "cdr":
                return as_cdr(topic, record.data)
            if topic.serialization == "ros1" and store:
                return store.ros1_to_cdr(record.data, topic.type)
        return None


class RoadVideo:
    """See `Road`."""

    camera_frame = CAMERA_FRAME
    camera_topic = f"{_NAMESPACE}/image/compressed"

    def __init__(self, path: Path, settings: Settings) -> None:
        self._video, self._settings = Video(path), settings
        wanted = {
            "--set camera.calibration_file=FILE": settings.camera.calibration_file,
            "--set camera.height_m=METRES (with camera.forward_m, left_m, roll_deg, pitch_deg "
            "and yaw_deg where they are not 0)": settings.camera.height_m,
        }
        if missing := [option for option, value in wanted.items() if not value]:
            raise GazeFusionError(
                f"A video has no camera model or mounting, and without them there are no metres. "
                f"Add {' and '.join(missing)}, or put that in a --config file."
            )
        self.intrinsics = read_intrinsics(
            path_of(settings.camera.calibration_file), rectified=False
        )
        width, height = self._video.size
        if (width, height) != (self.intrinsics.width, self.intrinsics.height):
            raise GazeFusionError(
                f"{path} is {width}x{height}, and camera.calibration_file is for "
                f"{self.intrinsics.width}x{self.intrinsics.height}. "
                "Give a calibration of this video's size."
            )
        self.has_wall_clock = self._video.created_ns is not None
        self.stamps_ns = stamps_of(self._video)
        self.schemas = camera_schemas(_NAMESPACE)
        self.schemas[_TRANSFORMS] = schema("tf2_msgs/TFMessage")

    @property
    def notes(self) -> list[str]:
        """Sentences on the video's damage."""
        return self._video.losses

    def images(self, width: int) -> Iterator[tuple[int, Image]]:
        """Yield the frames that can be decoded."""
        for number, image in self._video.frames(at_most(self._video.size, width)):
            yield int(self.stamps_ns[number]), image

    def records(self) -> Iterator[Record]:
        """Yield the extrinsics, then each frame with its CameraInfo."""
        base, place = (
            self._settings.vehicle.base_frame,
            extrinsics_in_settings(self._settings.camera),
        )
        start_ns = int(self.stamps_ns[0])
        yield transform_record(_TRANSFORMS, base, self.camera_frame, start_ns, place)
        for frame in self.images(self.intrinsics.width):
            yield from camera_records(_NAMESPACE, self.camera_frame, self.intrinsics, *frame)

    def recorded_ns(self, stamp_ns: int) -> int:
        """Return the stamp itself."""
        return stamp_ns


def _types_of(topic: Topic) -> Typestore | None:
    """Return a store that knows the topic's type in its ROS 2 form, if one can be had."""
    store, is_ros1 = standard_types(), topic.serialization == "ros1"
    # ROS 1's sensor messages have ROS 2's layout under other names, such as K for k.
    is_standard = is_ros1 and topic.type.startswith("sensor_msgs/")
    try:
        if topic.definition and not is_standard:
            types = get_types_from_msg(topic.definition, topic.type)
            types[_HEADER] = store.fielddefs[_HEADER]
            store = get_typestore(Stores.EMPTY)
            store.register(types)
        store.get_msgdef(topic.type)
    except (TypesysError, KeyError):
        return None
    return store
