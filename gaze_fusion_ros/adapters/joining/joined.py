"""All that other files add to the road camera's recording, as one stream of samples."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from typing import TypeAlias, TypeVar

from gaze_fusion_ros.adapters.joining.gaze import JoinedGaze
from gaze_fusion_ros.adapters.joining.road import RoadRecording
from gaze_fusion_ros.adapters.joining.track import JoinedTrack
from gaze_fusion_ros.config import GazeSettings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.drive_files import DriveFiles
from gaze_fusion_ros.formats.eye_trackers.recording import Recording
from gaze_fusion_ros.formats.outages import Silences
from gaze_fusion_ros.formats.ros.gaze import mapped
from gaze_fusion_ros.formats.summary import storable
from gaze_fusion_ros.formats.video.stamped import StampedVideo
from gaze_fusion_ros.geometry.stamped import stamp_of
from gaze_fusion_ros.samples import (
    CameraImage,
    Frame,
    GazePoint,
    GnssFix,
    GroundVelocity,
    HeadGaze,
    Input,
    SceneImage,
    Twist,
)
from gaze_fusion_ros.support.feedback import Progress

Added: TypeAlias = SceneImage | HeadGaze | GazePoint | GnssFix | GroundVelocity | Twist
T = TypeVar("T", bound=Input)

LEAD_NS = 300_000_000
"""Samples are kept from so long before the first frame, so that it knows the gaze and the speed."""
NEEDS_MAP = (
    "The recording has no scene video, so head turns are unknown. Replay needs the fixed map, "
    "--set gaze.fixed_map=X0,Y0,SCALE: road pixel = (scene pixel - (X0, Y0)) * SCALE. If the gaze "
    "is in the road camera's pixels, give --gaze-in-road-camera."
)
_GLASSES_ROLES: dict[type, str] = {SceneImage: "scene", HeadGaze: "gaze", GazePoint: "gaze"}


class Joined:
    """Aligns an eye tracker's recording and a track, or raises `GazeFusionError`."""

    def __init__(
        self,
        files: DriveFiles,
        recording: Recording | None,
        road: RoadRecording,
        progress: Progress,
    ) -> None:
        self.track = JoinedTrack(files.track, files, road) if files.track else None
        self.gaze = JoinedGaze(recording, files, road, progress) if recording else None
        self.notes = [note for each in (self.gaze, self.track) if each for note in each.notes]
        """A sentence on each offset, and on whatever was assumed."""
        names: dict[str, str] = {}
        self._roles = dict(_GLASSES_ROLES)
        if self.gaze:
            roles = ("gaze", "scene") if self.gaze.scene_video else ("gaze",)
            names |= dict.fromkeys(roles, (files.gaze or files.name).absolute().name)
        if self.track and files.track:
            role = "velocity" if self.track.track.has_positions else "twist"
            names[role] = files.track.name
            self._roles |= dict.fromkeys((GroundVelocity, Twist), role)
        self.topics = {role: storable(name) for role, name in names.items()}
        """The name of the file that takes each role."""

    @property
    def scene_video(self) -> StampedVideo | None:
        """The glasses' video, if their gaze has to be registered to the road camera's images."""
        return self.gaze.scene_video if self.gaze else None

    @property
    def needs_map(self) -> bool:
        """Whether the gaze is in pixels of a scene camera that has left no video."""
        return bool(self.gaze and not (self.gaze.is_in_road_camera or self.scene_video))

    @property
    def losses(self) -> list[str]:
        """A sentence for each piece of damage. Complete once the samples are read."""
        of_track = self.track.track.losses if self.track else ()
        return [*of_track, *(self.scene_video.losses if self.scene_video else ())]

    def samples(self, first_ns: int, last_ns: int) -> Iterator[Added]:
        """Yield the samples for the frames from one stamp to another, in order."""
        span = range(max(first_ns - LEAD_NS, 1), last_ns + 1)
        sources = (each.samples(span) for each in (self.gaze, self.track) if each)
        return heapq.merge(*sources, key=stamp_of)

    def among(
        self, items: Iterable[T], span_ns: tuple[int, int], gaze: GazeSettings, silences: Silences
    ) -> Iterator[T | Added]:
        """Yield the road's inputs, and before each frame the samples up to its stamp."""
        gaze_map = gaze.parsed_map if self.needs_map else ()
        if self.needs_map and not gaze_map:
            raise GazeFusionError(NEEDS_MAP)
        samples = self.samples(*span_ns)
        ahead = next(samples, None)
        for item in items:
            while (
                ahead and isinstance(item, CameraImage | Frame) and ahead.stamp_ns <= item.stamp_ns
            ):
                if role := self._roles.get(type(ahead)):
                    silences.add(ahead, role, ahead.stamp_ns)
                yield (
                    mapped(ahead, gaze_map) if gaze_map and isinstance(ahead, GazePoint) else ahead
                )
                ahead = next(samples, None)
            yield item
