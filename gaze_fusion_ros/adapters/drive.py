"""A recorded drive, as the stream of inputs that the core takes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Literal, TypeAlias, TypeVar

import numpy as np

from gaze_fusion_ros.adapters.joining.gaze import scene_video
from gaze_fusion_ros.adapters.joining.joined import LEAD_NS, Added, Joined
from gaze_fusion_ros.adapters.joining.road import Road, bag_footage, video_footage
from gaze_fusion_ros.adapters.look_ahead import look_ahead
from gaze_fusion_ros.config import CAMERAS, CameraSettings, Settings, path_of
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.bags.camera import BagCamera
from gaze_fusion_ros.formats.bags.drive_events import SETTINGS_CHANGES, DriveEvents
from gaze_fusion_ros.formats.bags.drive_record import DriveRecord
from gaze_fusion_ros.formats.bags.input_stream import Cut, inputs_of, led_by_the_camera
from gaze_fusion_ros.formats.bags.survey import Survey
from gaze_fusion_ros.formats.calibration_file import read_calibration
from gaze_fusion_ros.formats.drive_files import DriveFiles
from gaze_fusion_ros.formats.eye_trackers.recording import Recording
from gaze_fusion_ros.formats.eye_trackers.scene_camera import find_scene_camera
from gaze_fusion_ros.formats.outages import Outage, Silences
from gaze_fusion_ros.formats.ros.inputs import EYE_ROLES, LIST_ROLES, ROLES, TF
from gaze_fusion_ros.formats.ros.recorded_frames import FRAME_NOTES, RECORDED_IMAGE
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.formats.ros.roles import lead_role
from gaze_fusion_ros.formats.ros.topics import PICTURE_TYPES, is_rectified
from gaze_fusion_ros.formats.summary import DriveChange, DriveClock, DriveMarker, storable
from gaze_fusion_ros.formats.video.reader import Video, is_video
from gaze_fusion_ros.formats.video.road_camera import (
    CAMERA_FRAME,
    HEAD_WORN,
    UNDATED_START_NS,
    head_camera,
    video_camera,
)
from gaze_fusion_ros.formats.video.split_files import as_one
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.pipeline import FrontEnd, Measured
from gaze_fusion_ros.samples import CameraImage, Frame, Input
from gaze_fusion_ros.support.feedback import Progress, silent

_LOOK_AHEAD_NS = 4 * 10**9
_LASTING_ROLES = {name for name, role in ROLES.items() if role.describes_rig and role is not TF}
_OF_GLASSES, _OF_TRACK = ("gaze", "scene", "pupils", *EYE_ROLES), ("fix", "velocity", "twist")

T = TypeVar("T", Input, Measured)

Source: TypeAlias = DriveFiles | Path | Video
ImageUse: TypeAlias = Literal["none", "shown", "detected"]
"""What becomes of the images in the node's own recording, which holds their boxes too.

They are passed over, given to the frames of the recorded boxes, or put through the detector again.
A video's images are always searched, and with "none" they are then let go.
"""


class Drive:
    """Opens a drive's files for replay, or raises `GazeFusionError` with what is missing."""

    settings: Settings
    """Those given, on top of the drive's own if the live node recorded it."""
    record: DriveRecord | None = None
    topics: Mapping[str, str]
    """The topic of each role that is read. A video's camera has the file's name."""
    needs_detector = True
    """False where a bag holds only detections or object lists in place of images."""
    camera_frame: str
    frames: int
    """How many results to expect."""
    _camera: Camera | None
    start_s = 0.0
    """The time of its first frame in the uncut drive, for `DriveClock`."""
    span_ns: tuple[int, int]
    """The stamps of its first frame and its last. A bag has it only if it is joined."""
    joined: Joined | None = None
    """What an eye tracker's recording and a track add."""
    _silences: Silences

    def __new__(
        cls,
        path: Source,
        settings: Settings,  # noqa: ARG004
        images: ImageUse = "none",  # noqa: ARG004
        progress: Progress = silent,  # noqa: ARG004
    ) -> Drive:
        """Choose the subclass, as `pathlib.Path` does. `progress` follows the clocks' alignment."""
        files = files_of(path)
        return super().__new__(
            VideoDrive if is_video(files.name) or files.is_recording else BagDrive
        )

    def __enter__(self) -> Drive:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def __iter__(self) -> Iterator[Input]:
        raise NotImplementedError

    @property
    def camera(self) -> Camera:
        """The main camera, or else a further one. A drive with none raises `GazeFusionError`."""
        if self._camera is None:
            raise GazeFusionError("This needs a road camera, and the bag has only object lists.")
        return self._camera

    @property
    def has_images(self) -> bool:
        """Whether the frames will have images, as far as those were recorded."""
        raise NotImplementedError

    @property
    def markers(self) -> list[DriveMarker]:
        """The eye tracker's events, and the moments that the operator has named."""
        return self.joined.gaze.markers if self.joined and self.joined.gaze else []

    @property
    def changes(self) -> list[DriveChange]:
        """The settings that were changed while it was driven."""
        return []

    @property
    def losses(self) -> list[str]:
        """A sentence for each piece of damage to the files. Complete after iteration."""
        return self.joined.losses if self.joined else []

    @property
    def outages(self) -> list[Outage]:
        """Each time for which a sensor gave nothing usable. Complete after iteration."""
        found = self._silences.outages(role for role in self.topics if ROLES[role].is_sensor)
        if self._repeats_the_node:
            # The node records its other inputs while it is still loading the detector.
            return [outage for outage in found if outage.start_s >= 0]
        return found

    @property
    def assumptions(self) -> list[str]:
        """A sentence for each thing that had to be assumed. Complete after iteration."""
        return self.joined.notes if self.joined else []

    @property
    def _repeats_the_node(self) -> bool:
        """Whether the frames are those that the live node processed, and no others."""
        return bool(self.record and self.topics.get("camera", "") == self.record.detections_topic)

    def _with_joined(self, items: Iterable[T]) -> Iterator[T | Added]:
        if not self.joined:
            return iter(items)
        return self.joined.among(items, self.span_ns, self.settings.gaze, self._silences)


class VideoDrive(Drive):
    """A road camera's video files, or the scene video of an eye tracker's recording.

    In a `Run`, its first seconds tell the camera's angles and its bonnet, and all its frames get
    that camera. They keep their images unless `images` is "none".
    """

    camera_frame = CAMERA_FRAME

    def __init__(
        self,
        path: Source,
        settings: Settings,
        images: ImageUse = "none",
        progress: Progress = silent,
    ) -> None:
        files = files_of(path)
        recording = files.recording()
        if recording and (files.is_recording or _is_scene_video(files.name, recording)):
            is_dated = self._open_scene_video(files, recording, settings.camera)
        else:
            videos = [path] if isinstance(path, Video) else list(map(Video, files.road))
            is_dated = self._open_videos(videos, settings.camera)
        stamps_ns = self.video.stamps_ns
        self._kept = files.cut((stamps_ns - stamps_ns[0]) / 1e9)
        self.frames = len(self._kept)
        self.span_ns = int(stamps_ns[self._kept[0]]), int(stamps_ns[self._kept[-1]])
        self.start_s = (self.span_ns[0] - int(stamps_ns[0])) / 1e9
        self.settings, self._silences = settings, Silences()
        self.topics = {"camera": storable(self.video.videos[0].path.name)}
        self._keeps_images = images != "none" or bool(settings.awareness.model)
        if recording or files.track:
            road = Road(
                self.camera, video_footage(self.video, self.camera.lens, progress), is_dated
            )
            self.joined = Joined(files, recording, road, progress)
            self.topics |= self.joined.topics
            self._keeps_images |= self.joined.scene_video is not None

    def _open_videos(self, videos: Sequence[Video], settings: CameraSettings) -> bool:
        """Return whether the stamps are a wall clock's, as the next method does."""
        self._camera, of_camera = video_camera(videos[0], settings)
        self.video, of_joints = as_one(videos, videos[0].created_ns or UNDATED_START_NS)
        self._assumptions = [*of_camera, *map(storable, of_joints)]
        return videos[0].created_ns is not None

    def _open_scene_video(
        self, files: DriveFiles, recording: Recording, settings: CameraSettings
    ) -> bool:
        if files.is_recording and (files.gaze or not recording.clips):
            raise GazeFusionError(
                " ".join([*recording.notes, f"{files.name} is an eye tracker's recording."])
                + " Alone, it needs its scene video, or --scene-video. With a road camera, replay "
                "VIDEO --gaze RECORDING."
            )
        file = settings.calibration_file
        calibration = files.scene_calibration or (path_of(file) if file else None)
        fov_deg = files.scene_fov_deg or settings.fov_deg or None
        scene = find_scene_camera(recording, calibration, fov_deg)
        self._camera = head_camera(scene.intrinsics, settings)
        self._assumptions = [HEAD_WORN, scene.source]
        shift_ns = recording.to_unix_ns
        self.video = scene_video(
            recording, UNDATED_START_NS - recording.start_ns if shift_ns is None else shift_ns
        )
        return shift_ns is not None

    def __iter__(self) -> Iterator[Input]:
        return self._timed(self.images())

    def images(self) -> Iterator[CameraImage]:
        """Yield the road camera's frames alone."""
        for stamp_ns, decode in self.video.frames(self.camera.lens, self._kept):
            yield CameraImage(stamp_ns, self.camera, decode)

    def through(self, front_end: FrontEnd) -> Iterator[Measured]:
        """See `LooksAhead`. Other inputs join afterwards, so that no scene image has to wait."""
        return self._timed(self._measured(front_end))

    def _timed(self, items: Iterable[T]) -> Iterator[T | Added]:
        self._silences = Silences()
        for item in self._with_joined(items):
            if isinstance(item, CameraImage | Frame):
                self._silences.add(item, "camera", item.stamp_ns)
            yield item

    def _measured(self, front_end: FrontEnd) -> Iterator[Measured]:
        """Nothing is searched twice, and the frames wait without their images."""
        inputs, end_ns = self.images(), self.span_ns[0] + _LOOK_AHEAD_NS
        beyond: list[Input] = []
        waiting: list[Measured] = []
        shrinks: dict[int, int] = {}

        def first_inputs() -> Iterator[Input]:
            for item in inputs:
                if item.stamp_ns >= end_ns:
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
        images = self.images()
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
        return [*self.video.losses, *super().losses]

    @property
    def assumptions(self) -> list[str]:
        """See `Drive`."""
        return [*self._assumptions, *super().assumptions]


class BagDrive(Drive):
    """A bag. An eye tracker's recording or a track takes the place of its topics of that kind."""

    def __init__(
        self,
        path: Source,
        settings: Settings,
        images: ImageUse = "none",
        progress: Progress = silent,
    ) -> None:
        files = files_of(path)
        replaced = (*_OF_GLASSES * bool(files.gaze), *_OF_TRACK * bool(files.track))
        topics = settings.topics.model_copy(update=dict.fromkeys(replaced, "none"))
        settings = settings.model_copy(update={"topics": topics}) if replaced else settings
        with ExitStack() as on_failure:
            self.bag = on_failure.enter_context(Bag(files.name))
            survey = Survey(self.bag, settings, from_images=images == "detected")
            if survey.problems:
                causes = " ".join([*survey.problems, *self.bag.losses])
                raise GazeFusionError(f"Cannot replay {files.name}. {causes}")
            self._take_survey(survey, images)
            self._events = DriveEvents(self.bag, self.record, settings, self.topics)
            self._cut_and_join(files, progress)
            on_failure.pop_all()

    def _take_survey(self, survey: Survey, images: ImageUse) -> None:
        self.settings = survey.settings
        self.record = survey.record
        self._rig = survey.rig
        self._base_frame = self.settings.vehicle.base_frame
        self.topics = _in_use(survey.roles.topics, self.settings)
        self.needs_detector = survey.has_images
        cameras = [survey.rig.cameras[role] for role in CAMERAS if role in self.topics]
        self._camera = cameras[0].camera() if cameras else None
        self.camera_frame = survey.rig.camera_frame
        self._left_out = survey.left_out
        leading = ["camera"] if "camera" in self.topics else self.topics.keys() & set(LIST_ROLES)
        self.frames = sum(self.bag.topics[self.topics[role]].messages for role in leading)
        self._silences = Silences()
        self._unlisted: dict[str, str] = {}
        if self.record and self._repeats_the_node:
            held = self.bag.recorded()
            self._unlisted = {role: each[0] for role, each in FRAME_NOTES.items() if each in held}
            # The user's own awareness model may have learnt from the images.
            if images == "shown" or self.settings.awareness.model:
                self._add_recorded_images(self.record.camera_topic)
            # The live node could not look ahead for a late transform, so neither may its replay.
            self._rig = Rig(self.settings, rectified=is_rectified(self.topics.get("camera", "")))
            for role, camera in self._rig.cameras.items():
                camera.add_image_frame(survey.rig.cameras[role].image_frame)
            self._rig.scene.set_topic(self.topics.get("scene", ""))

    def _cut_and_join(self, files: DriveFiles, progress: Progress) -> None:
        self._roles = {**self.topics, **self._unlisted}
        self._cut: Cut | None = None
        if not (files.gaze or files.track or files.start_s or files.end_s):
            return
        camera = self.times = BagCamera(self.bag, self.topics[lead_role(self.topics)])
        clock = DriveClock()
        times_s = np.fromiter(map(clock.time_s, camera.stamps_ns.tolist()), float)
        kept = files.cut(times_s)
        self.span_ns = int(camera.stamps_ns[kept[0]]), int(camera.stamps_ns[kept[-1]])
        if len(kept) < len(times_s):
            self.start_s = round(float(times_s[kept[0]]), 9)
            since = int(times_s.searchsorted(self.start_s - LEAD_NS / 1e9)) - 1
            rig = {topic for role, topic in self._roles.items() if role in _LASTING_ROLES}
            stamps_ns = set(camera.stamps_ns[kept].tolist()) if camera.is_video else None
            within = partial(camera.within, kept, since, {*rig, SETTINGS_CHANGES})
            self.frames, self._cut = len(kept), Cut(within, stamps_ns)
        if files.gaze or files.track:
            if "camera" not in self.topics:
                raise GazeFusionError(
                    "--gaze and --track are aligned to the road camera, and the bag has none. "
                    "Record gaze and ego motion as topics."
                )
            road = Road(self.camera, bag_footage(camera, self.camera.lens, progress), is_dated=True)
            self.joined = Joined(files, files.recording(), road, progress)
            self.topics = {**self.topics, **self.joined.topics}

    def __exit__(self, *_: object) -> None:
        self.bag.close()

    def __iter__(self) -> Iterator[Input]:
        self._silences = Silences()
        inputs = inputs_of(
            self.bag, self._roles, self._rig, self._silences, self._cut, self._events
        )
        has_others = not self.topics.keys().isdisjoint((*LIST_ROLES, *CAMERAS[1:]))
        if has_others and "camera" in self.topics and not self._repeats_the_node:
            inputs = led_by_the_camera(inputs)
        return self._with_joined(inputs)

    @property
    def has_images(self) -> bool:
        """See `Drive`."""
        shown = (self.topics.get(role) for role in ("camera", RECORDED_IMAGE))
        return any(name and self.bag.topics[name].type in PICTURE_TYPES for name in shown)

    @property
    def markers(self) -> list[DriveMarker]:
        """See `Drive`."""
        return [*self._events.markers, *super().markers]

    @property
    def changes(self) -> list[DriveChange]:
        """See `Drive`."""
        return self._events.changes

    @property
    def losses(self) -> list[str]:
        """See `Drive`."""
        return [*self.bag.losses, *super().losses]

    @property
    def assumptions(self) -> list[str]:
        """See `Drive`."""
        return [*super().assumptions, *self._left_out] + [
            f"/tf_static does not place {frame}, so it is taken to be at {self._base_frame}, "
            "with the same axes."
            for frame in sorted(self._rig.unplaced_frames)
        ]

    def _add_recorded_images(self, name: str) -> None:
        if (topic := self.bag.topics.get(name)) and topic.type in PICTURE_TYPES:
            self.topics = {**self.topics, RECORDED_IMAGE: name}


def files_of(source: Source | str) -> DriveFiles:
    """Return the files of whatever names a drive."""
    return DriveFiles.of(source.path if isinstance(source, Video) else source)


def _is_scene_video(path: Path, recording: Recording) -> bool:
    return any(clip.video.path.resolve() == path.resolve() for clip in recording.clips)


def _without_image(item: Measured) -> Measured:
    return replace(item, image=None) if isinstance(item, Frame) else item


def _with_camera(item: T, camera: Camera) -> T:
    return replace(item, camera=camera) if isinstance(item, CameraImage | Frame) else item


def _in_use(topics: Mapping[str, str], settings: Settings) -> Mapping[str, str]:
    """Leave out eye images where the vendor's gaze serves, and pupils that are found anew."""
    calibration = read_calibration(settings.gaze)
    unused: tuple[str, ...] = () if topics.keys().isdisjoint(EYE_ROLES) else ("pupils",)
    if "gaze" in topics and not (calibration and calibration.uses_pupils):
        unused = ("pupils", *EYE_ROLES)
    return {role: topic for role, topic in topics.items() if role not in unused}
