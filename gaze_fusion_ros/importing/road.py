"""The road camera's part of a new bag: an existing bag, or a video."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from gaze_fusion_ros.adapters.bag_drive import BagDrive
from gaze_fusion_ros.adapters.video_drive import VideoDrive
from gaze_fusion_ros.config import CameraSettings
from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.formats.bags.codec import as_cdr, standard_types
from gaze_fusion_ros.formats.bags.input_records import (
    camera_schemas,
    packet_records,
    picture_budget,
    schema,
    transform_record,
)
from gaze_fusion_ros.formats.bags.playback import ros2_name
from gaze_fusion_ros.formats.bags.storage import Record, Topic
from gaze_fusion_ros.formats.bags.writer import Schema
from gaze_fusion_ros.formats.video.encoder import PacketEncoder
from gaze_fusion_ros.support.feedback import Progress

_HEADER = "std_msgs/msg/Header"
_NAMESPACE, _TRANSFORMS = "/camera", "/tf_static"
_SHORTEST_PERIOD_NS = 1_000_000  # A video of one frame has none.


class RoadBag:
    """A copy of every topic. Stamps are the camera's own, whatever clock recorded it."""

    def __init__(self, drive: BagDrive) -> None:
        bag = self._bag = drive.bag
        self._camera, self._frames = drive.times.topic, drive.frames
        self._left_out: Counter[str] = Counter()
        self._stores = {name: _types_of(topic) for name, topic in bag.topics.items()}
        self.schemas = {
            ros2_name(name): Schema.of(topic.type, store)
            if (store := self._stores[name])
            else Schema(topic.type, topic.definition)
            for name, topic in bag.topics.items()
        }

        times = np.array([drive.times.stamps_ns, drive.times.recorded_ns]).T[drive.times.rising()]
        self._first_stamp_ns, self._first_recorded_ns = times[0].tolist()
        # Counted from the first frame, so that floats hold each nanosecond.
        self._stamped, self._recorded = (times - times[0]).T.astype(float, order="C")

    @property
    def notes(self) -> list[str]:
        """Sentences on messages that are left out. Complete once the records are read."""
        return [
            f"{count} messages on {name} cannot be written for ROS 2, and are left out."
            for name, count in self._left_out.items()
        ]

    def records(self, progress: Progress) -> Iterator[Record]:
        """Yield each record as ROS 2 would have recorded it."""
        names, done = {name: ros2_name(name) for name in self._bag.topics}, 0
        for record in self._bag.records(names):
            if (data := self._as_cdr(record)) is None:
                self._left_out[record.topic] += 1
            else:
                yield Record(record.recorded_ns, names[record.topic], data)
            if record.topic == self._camera:
                progress(done := done + 1, self._frames)

    def recorded_ns(self, stamp_ns: int) -> int:
        """Return when a frame with this stamp would be recorded. The delay may change."""
        since_ns = np.interp(stamp_ns - self._first_stamp_ns, self._stamped, self._recorded)
        return int(self._first_recorded_ns) + int(since_ns)

    def _as_cdr(self, record: Record) -> bytes | memoryview | None:
        topic, store = self._bag.topics[record.topic], self._stores[record.topic]
        with suppress(BadMessageError, SerdeError):
            if topic.serialization == "cdr":
                return as_cdr(topic, record.data)
            if topic.serialization == "ros1" and store:
                return store.ros1_to_cdr(record.data, topic.type)
        return None


class RoadVideo:
    """A video as a camera's driver would send it."""

    notes = ()

    def __init__(self, drive: VideoDrive) -> None:
        self._drive = drive
        self.schemas = {**camera_schemas(_NAMESPACE), _TRANSFORMS: schema("tf2_msgs/TFMessage")}

    def records(self, progress: Progress) -> Iterator[Record]:
        """Yield the extrinsics, then each frame with its CameraInfo."""
        drive, frame, lens = self._drive, self._drive.camera_frame, self._drive.camera.lens
        base, place = drive.settings.vehicle.base_frame, drive.camera.base_from_camera
        yield transform_record(_TRANSFORMS, base, frame, drive.span_ns[0], place)
        period_ns = max(drive.video.videos[0].period_ns, _SHORTEST_PERIOD_NS)
        encoder = PacketEncoder((lens.width, lens.height), period_ns, picture_budget(drive.video))
        for done, each in enumerate(drive.images(), 1):
            packet = encoder.encode(each.stamp_ns, each.decode(1))
            yield from packet_records(_NAMESPACE, frame, lens, each.stamp_ns, packet)
            progress(done, drive.frames)

    def recorded_ns(self, stamp_ns: int) -> int:
        """Return the stamp itself."""
        return stamp_ns


def check_camera(settings: CameraSettings) -> None:
    """Refuse to guess a video's camera, since a bag cannot say that it is a guess."""
    wanted = {
        "--set camera.calibration_file=FILE": settings.calibration_file or settings.fov_deg,
        "--set camera.height_m=METRES": settings.height_m,
    }
    if missing := [option for option, value in wanted.items() if not value]:
        raise GazeFusionError(
            "A video has no camera model or mounting, and a bag needs both. "
            f"Add {' and '.join(missing)}, or put that in a --config file. "
            "`gaze-fusion replay VIDEO --gaze RECORDING` needs neither."
        )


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
