"""A recorded drive, as the stream of inputs that the core takes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

from gaze_fusion_ros.adapters.look_ahead import look_ahead
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.bags.drive_record import DriveRecord
from gaze_fusion_ros.formats.bags.storage import Record
from gaze_fusion_ros.formats.bags.survey import Survey
from gaze_fusion_ros.formats.calibration_file import read_calibration
from gaze_fusion_ros.formats.camera_delay import CameraDelay
from gaze_fusion_ros.formats.drive_files import DriveFiles
from gaze_fusion_ros.formats.outages import Outage, Silences
from gaze_fusion_ros.formats.ros.inputs import (
    CAMERA_INFO,
    EYE_ROLES,
    ROLES,
    SCENE_INFO,
    InputConverter,
)
from gaze_fusion_ros.formats.ros.recorded_frames import (
    FRAME_NOTES,
    RECORDED_IMAGE,
    as_recorded,
)
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.formats.ros.topics import IMAGE_TYPES, is_rectified
from gaze_fusion_ros.formats.summary import DriveMarker, storable
from gaze_fusion_ros.formats.video.reader import Video, is_video
from gaze_fusion_ros.formats.video.road_camera import (
    CAMERA_FRAME,
    camera_images,
    stamps_of,
    video_camera,
)
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.pipeline import FrontEnd, Measured
from gaze_fusion_ros.samples import CameraImage, Frame, Input, Skipped
from gaze_fusion_ros.support.batches import batches

# In CDR and in ROS 1 alike, a message's header has its stamp behind it after this many bytes.
_STAMP_END = 12
_BATCH_BYTES = 2**16
_LOOK_AHEAD_NS = 4 * 10**9
_INFO_ROLES = (CAMERA_INFO.name, SCENE_INFO.name)

T = TypeVar("T", Input, Measured)

Source: TypeAlias = DriveFiles | Path | Video
ImageUse: TypeAlias = Literal["none", "shown", "detected"]
"""What becomes of the images in the node's own recording, which holds their boxes too.

They are passed over, given to the frames of the recorded boxes, or put through the detector again.
A video's images are always searched, and with "none" they are then let go.
"""


class Drive:
    """Opens a bag or a video for replay, or raises `GazeFusionError` with what is missing."""

    settings: Settings
    """Those given, on top of the drive's own if the live node recorded it."""
    record: DriveRecord | None = None
    topics: Mapping[str, str]
    """The topic of each role that is read. A video's camera has the file's name."""
    needs_detector = True
    """False where a bag holds detections in place of images."""
    camera: Camera
    camera_frame: str
    frames: int
    start_s = 0.0
    """The time of its first frame in the uncut drive, for `DriveClock`."""
    first_frame = 0
    """That frame's number."""
    markers: Sequence[DriveMarker] = ()
    _silences: Silences

    def __new__(cls, path: Source, settings: Settings, images: ImageUse = "none") -> Drive:  # noqa: ARG004
        """Choose the subclass, as `pathlib.Path` does."""
        is_bag = not (isinstance(path, Video) or is_video(DriveFiles.of(path).name))
        return super().__new__(_BagDrive if is_bag else VideoDrive)

    def __enter__(self) -> Drive:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def __iter__(self) -> Iterator[Input]:
        raise NotImplementedError

    @property
    def has_images(self) -> bool:
        """Whether the frames will have images, as far as those were recorded."""
        return self.needs_detector or RECORDED_IMAGE in self.topics

    @property
    def losses(self) -> list[str]:
        """A sentence for each piece of damage to the files. Complete after iteration."""
        raise NotImplementedError

    @property
    def outages(self) -> list[Outage]:
        """Each time for which a sensor gave nothing usable. Complete after iteration."""
        found = self._silences.outages(role for role in self.topics if ROLES[role].is_sensor)
        if self.record and self.topics["camera"] == self.record.detections_topic:
            # The node records its other inputs while it is still loading the detector.
            return [outage for outage in found if outage.start_s >= 0]
        return found

    @property
    def assumptions(self) -> list[str]:
        """A sentence for each thing that had to be assumed. Complete after iteration."""
        raise NotImplementedError


class VideoDrive(Drive):
    """A road camera's video, with no other sensor.

    In a `Run`, its first seconds tell the camera's angles and its bonnet, and all its frames get
    that camera. They keep their images unless `images` is "none".
    """

    def __init__(self, path: Source, settings: Settings, images: ImageUse = "none") -> None:
        self._keeps_images = images != "none" or bool(settings.awareness.model)
        self._video = path if isinstance(path, Video) else Video(DriveFiles.of(path).name)
        self.settings = settings
        self.topics = {"camera": storable(self._video.path.name)}
        self.camera, self._assumptions = video_camera(self._video, settings.camera)
        self.camera_frame = CAMERA_FRAME
        self.frames = len(self._video.times_ns)
        self._silences = Silences()

    def __iter__(self) -> Iterator[Input]:
        self._silences = Silences()
        for image in camera_images(self._video, self.camera):
            self._silences.add(image, "camera", image.stamp_ns)
            yield image

    def through(self, front_end: FrontEnd) -> Iterator[Measured]:
        """See `LooksAhead`. Nothing is searched twice, and the frames wait without their images."""
        inputs, end_ns = iter(self), int(stamps_of(self._video)[0]) + _LOOK_AHEAD_NS
        beyond: list[Input] = []
        waiting: list[Measured] = []
        shrinks: dict[int, int] = {}

        def first_inputs() -> Iterator[Input]:
            for item in inputs:
                if isinstance(item, CameraImage) and item.stamp_ns >= end_ns:
                    beyond.append(item)
                    return
                yield item

        def first_frames() -> Iterator[Frame]:
            for item in front_end(first_inputs()):
                waiting.append(_without_image(item))
                if isinstance(item, Frame) and item.image is not None:
                    shrinks[item.stamp_ns] = round(item.camera.lens.width / item.image.shape[1])
                    yield item

        camera = look_ahead(first_frames()) or self.camera
        first = (_with_camera(item, camera) for item in waiting)
        rest = front_end(_with_camera(item, camera) for item in chain(beyond, inputs))
        yield from self._with_images(first, shrinks) if self._keeps_images else first
        waiting.clear()
        yield from rest if self._keeps_images else map(_without_image, rest)

    def _with_images(
        self, items: Iterable[Measured], shrinks: Mapping[int, int]
    ) -> Iterator[Measured]:
        """Decode the video anew, for frames from its start. `shrinks` is by stamp."""
        images = camera_images(self._video, self.camera)
        for item in items:
            if isinstance(item, Frame):
                image = next(each for each in images if each.stamp_ns == item.stamp_ns)
                yield replace(item, image=image.decode(shrinks[item.stamp_ns]))
            else:
                yield item

    @property
    def has_images(self) -> bool:
        """See `Drive`."""
        return self._keeps_images

    @property
    def losses(self) -> list[str]:
        """See `Drive`."""
        return self._video.losses

    @property
    def assumptions(self) -> list[str]:
        """See `Drive`."""
        return self._assumptions


class _BagDrive(Drive):
    def __init__(
        self, path: DriveFiles | Path, settings: Settings, images: ImageUse = "none"
    ) -> None:
        path = DriveFiles.of(path).name
        with ExitStack() as on_failure:
            self._bag = on_failure.enter_context(Bag(path))
            survey = Survey(self._bag, settings, from_images=images == "detected")
            if survey.problems:
                causes = " ".join([*survey.problems, *self._bag.losses])
                raise GazeFusionError(f"Cannot replay {path}. {causes}")
            on_failure.pop_all()
        self.settings = survey.settings
        self.record = survey.record
        self._rig = survey.rig
        self._base_frame = self.settings.vehicle.base_frame
        self.topics = _in_use(survey.roles.topics, self.settings)
        self.needs_detector = survey.has_images
        self.camera = survey.rig.camera()
        self.camera_frame = survey.rig.camera_frame
        self.frames = self._bag.topics[self.topics["camera"]].messages
        self._silences = Silences()
        self._unlisted: dict[str, str] = {}
        if self.record and self.topics["camera"] == self.record.detections_topic:
            held = self._bag.recorded()
            self._unlisted = {role: each[0] for role, each in FRAME_NOTES.items() if each in held}
            # The user's own awareness model may have learnt from the images.
            if images == "shown" or self.settings.awareness.model:
                self._add_recorded_images(self.record.camera_topic)
            # The live node could not look ahead for a late transform, so neither may its replay.
            self._rig = Rig(self.settings, rectified=is_rectified(self.topics["camera"]))
            self._rig.add_image_frame(survey.rig.image_frame)
            self._rig.scene.set_topic(self.topics.get("scene", ""))

    def __exit__(self, *_: object) -> None:
        self._bag.close()

    def __iter__(self) -> Iterator[Input]:
        self._silences = Silences()
        return inputs_of(self._bag, {**self.topics, **self._unlisted}, self._rig, self._silences)

    @property
    def losses(self) -> list[str]:
        return self._bag.losses

    @property
    def assumptions(self) -> list[str]:
        return [
            f"/tf_static does not place {frame}, so it is taken to be at {self._base_frame}, "
            "with the same axes."
            for frame in sorted(self._rig.unplaced_frames)
        ]

    def _add_recorded_images(self, name: str) -> None:
        if (topic := self._bag.topics.get(name)) and topic.type in IMAGE_TYPES:
            self.topics = {**self.topics, RECORDED_IMAGE: name}


def _without_image(item: Measured) -> Measured:
    return replace(item, image=None) if isinstance(item, Frame) else item


def _with_camera(item: T, camera: Camera) -> T:
    return replace(item, camera=camera) if isinstance(item, CameraImage | Frame) else item


def inputs_of(
    bag: Bag, topics: Mapping[str, str], rig: Rig, silences: Silences | None = None
) -> Iterator[Input]:
    """Yield what these roles' topics hold, in recorded order. `silences` is shown it too."""
    converter, delay = InputConverter(rig), CameraDelay()
    notes: dict[str, Any] = {}
    roles = {topic: role for role, topic in topics.items()}
    known_infos: dict[str, bytes] = {}

    def convert(record: Record) -> list[Input]:
        role = roles[record.topic]
        # Cameras repeat their model with every image.
        info = bytes(record.data[_STAMP_END:]) if role in _INFO_ROLES else None
        if info and known_infos.get(role) == info:
            return []
        try:
            message = bag.message(record)
        except BadMessageError as error:
            return [Skipped(error.cause, error.detail)]
        if role in FRAME_NOTES:
            notes[role] = message
            return []
        inputs = converter.convert(role, message)
        if info and not inputs:
            known_infos[role] = info
        return inputs

    def timed(item: Input, record: Record) -> Input:
        role = roles[record.topic]
        item = delay.noted_in(item, role, record.recorded_ns)
        if silences:
            silences.add(item, role, record.recorded_ns)
        return as_recorded(item, notes.values()) if isinstance(item, Frame) else item

    for batch in batches(bag.records(roles), lambda record: len(record.data), _BATCH_BYTES):
        yield from [timed(item, record) for record in batch for item in convert(record)]


def _in_use(topics: Mapping[str, str], settings: Settings) -> Mapping[str, str]:
    """Leave out eye images where the vendor's gaze serves, and pupils that are found anew."""
    calibration = read_calibration(settings.gaze)
    unused: tuple[str, ...] = () if topics.keys().isdisjoint(EYE_ROLES) else ("pupils",)
    if "gaze" in topics and not (calibration and calibration.uses_pupils):
        unused = ("pupils", *EYE_ROLES)
    return {role: topic for role, topic in topics.items() if role not in unused}
