"""A drive that was recorded as video."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TypeVar

from gaze_fusion_ros.adapters.drive import Drive, ImageUse, Source, files_of
from gaze_fusion_ros.adapters.joining.gaze import scene_video
from gaze_fusion_ros.adapters.joining.joined import Added, Joined
from gaze_fusion_ros.adapters.joining.road import RoadRecording, video_footage
from gaze_fusion_ros.adapters.look_ahead import look_ahead
from gaze_fusion_ros.config import CameraSettings, Settings, path_of
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.drive_files import DriveFiles
from gaze_fusion_ros.formats.eye_trackers.recording import Recording
from gaze_fusion_ros.formats.eye_trackers.scene_camera import find_scene_camera
from gaze_fusion_ros.formats.outages import Silences
from gaze_fusion_ros.formats.summary import storable
from gaze_fusion_ros.formats.video.reader import Video
from gaze_fusion_ros.formats.video.road_camera import (
    CAMERA_FRAME,
    HEAD_WORN,
    UNDATED_START_NS,
    head_camera,
    video_camera,
)
from gaze_fusion_ros.formats.video.split_files import as_one
from gaze_fusion_ros.front_end import Measure, Measured
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.samples import CameraImage, Frame, Input
from gaze_fusion_ros.support.feedback import Progress, silent

_LOOK_AHEAD_NS = 4 * 10**9

T = TypeVar("T", Input, Measured)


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
            road = RoadRecording(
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

    def through(self, measure: Measure) -> Iterator[Measured]:
        """See `LooksAhead`. Other inputs join afterwards, so that no scene image has to wait."""
        return self._timed(self._measured(measure))

    def _timed(self, items: Iterable[T]) -> Iterator[T | Added]:
        self._silences = Silences()
        for item in self._with_joined(items):
            if isinstance(item, CameraImage | Frame):
                self._silences.add(item, "camera", item.stamp_ns)
            yield item

    def _measured(self, measure: Measure) -> Iterator[Measured]:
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
            for item in measure(first_inputs()):
                waiting.append(_without_image(item))
                if isinstance(item, Frame) and item.image is not None:
                    shrinks[item.stamp_ns] = round(item.camera.lens.width / item.image.shape[1])
                    yield item

        camera = look_ahead(first_frames()) or self.camera
        first = (_with_camera(item, camera) for item in waiting)
        rest = measure(_with_camera(item, camera) for item in chain(beyond, inputs))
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


def _is_scene_video(path: Path, recording: Recording) -> bool:
    return any(clip.video.path.resolve() == path.resolve() for clip in recording.clips)


def _without_image(item: Measured) -> Measured:
    return replace(item, image=None) if isinstance(item, Frame) else item


def _with_camera(item: T, camera: Camera) -> T:
    return replace(item, camera=camera) if isinstance(item, CameraImage | Frame) else item
