"""An eye tracker's recording, and where it lies on the road camera's clock."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gaze_fusion_ros.adapters.joining.road import RoadRecording, video_footage
from gaze_fusion_ros.adapters.joining.shared_motion import align
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.drive_files import DriveFiles
from gaze_fusion_ros.formats.eye_trackers.recording import Recording
from gaze_fusion_ros.formats.eye_trackers.scene_camera import (
    find_scene_camera,
    gaze_pixels,
    gaze_rays,
)
from gaze_fusion_ros.formats.summary import DriveMarker
from gaze_fusion_ros.formats.video.reader import at_most
from gaze_fusion_ros.formats.video.stamped import StampedVideo
from gaze_fusion_ros.geometry.stamped import stamp_of
from gaze_fusion_ros.samples import GazePoint, HeadGaze, SceneImage
from gaze_fusion_ros.support.feedback import Progress

_SCENE_WIDTH_PX = 960
_BLOCK = 4096
_GIVE_IT = "Give --offset, the seconds from the first road frame to the start of the recording"
_GIVE_EITHER = f"{_GIVE_IT}, or --wall-clock if both clocks were set right."


class JoinedGaze:
    """Raises `GazeFusionError` if the time offset is unsure, or leaves nothing shared."""

    def __init__(
        self, recording: Recording, files: DriveFiles, road: RoadRecording, progress: Progress
    ) -> None:
        self.recording = recording
        self.is_in_road_camera = files.gaze_in_road_camera or road.camera.is_head_worn
        self.scene_video: StampedVideo | None = None
        """With one, the gaze is a direction in the head. Without, it is in pixels."""
        lost = np.isnan(recording.gaze[:, 0]).mean()
        self.notes = [
            f"{recording.tracker}: {len(recording.gaze)} gaze samples, {lost:.0%} of them lost.",
            *recording.notes,
        ]
        self._lens = road.camera.lens
        if recording.clips and files.gaze_in_road_camera and not road.camera.is_head_worn:
            raise GazeFusionError(
                "This recording has a scene video, so its gaze is not in the road camera. Leave "
                "out --gaze-in-road-camera."
            )
        if not self.is_in_road_camera:
            scene = find_scene_camera(recording, files.scene_calibration, files.scene_fov_deg)
            self._lens = scene.intrinsics
            self.notes += [scene.source] if recording.clips or recording.unit != "pixel" else []
            self.scene_video = scene_video(recording) if recording.clips else None
        self._shift_ns, source = self._find_shift(files, road, progress)
        """Added to a stamp of the tracker, this gives the road's."""
        self._zero_ns = road.start_ns - self._shift_ns
        self.offset_s = self._time_s(recording.start_ns)
        self.notes += self._overlap(road, source)

    @property
    def markers(self) -> list[DriveMarker]:
        """The tracker's events, in seconds from the first road frame."""
        return [
            DriveMarker(name=marker.name, time_s=round(self._time_s(marker.stamp_ns), 3))
            for marker in self.recording.markers
        ]

    def samples(self, span: range) -> Iterator[SceneImage | HeadGaze | GazePoint]:
        """Yield what falls within these stamps of the road, in order."""
        bounds_ns = [span.start - self._shift_ns, span.stop - self._shift_ns]
        return heapq.merge(self._scene_images(bounds_ns), self._looks(bounds_ns), key=stamp_of)

    def _scene_images(self, bounds_ns: list[int]) -> Iterator[SceneImage]:
        if video := self.scene_video:
            size = at_most((self._lens.width, self._lens.height), _SCENE_WIDTH_PX)
            lens, wanted = self._lens.resized(*size), video.stamps_ns.searchsorted(bounds_ns)
            for stamp_ns, decode in video.frames(lens, range(*wanted)):
                yield SceneImage(stamp_ns + self._shift_ns, lens, decode)

    def _looks(self, bounds_ns: list[int]) -> Iterator[HeadGaze | GazePoint]:
        recording = self.recording
        first, stop = recording.stamps_ns.searchsorted(bounds_ns).tolist()
        for start in range(first, stop, _BLOCK):
            rows = slice(start, min(start + _BLOCK, stop))
            block = replace(
                recording, stamps_ns=recording.stamps_ns[rows], gaze=recording.gaze[rows]
            )
            values = (gaze_rays if self.scene_video else gaze_pixels)(block, self._lens)
            stamps_ns, are_known = block.stamps_ns + self._shift_ns, np.isfinite(values.sum(axis=1))
            for stamp_ns, value, is_known in zip(
                stamps_ns.tolist(), values, are_known, strict=True
            ):
                if self.scene_video:
                    yield HeadGaze(stamp_ns, value if is_known else None)
                else:
                    yield GazePoint(stamp_ns, tuple(value.tolist()) if is_known else None)

    def _time_s(self, stamp_ns: int) -> float:
        return (int(stamp_ns) - self._zero_ns) / 1e9

    def _find_shift(
        self, files: DriveFiles, road: RoadRecording, progress: Progress
    ) -> tuple[int, str]:
        recording = self.recording
        together_ns = road.start_ns - recording.start_ns
        if files.offset_s is not None:
            return together_ns + round(files.offset_s * 1e9), "as given"
        if road.camera.is_head_worn:
            return together_ns, "since the road camera is the tracker's own"
        if not files.wall_clock:
            return self._from_motion(road, progress)
        if recording.to_unix_ns is None or not road.is_dated:
            which = "tracker's recording" if road.is_dated else "road video"
            raise GazeFusionError(f"The {which} does not say when it was made. {_GIVE_IT}.")
        return recording.to_unix_ns, "from the wall clocks"

    def _from_motion(self, road: RoadRecording, progress: Progress) -> tuple[int, str]:
        if not self.scene_video:
            cause = "The recording has no scene video to estimate the time offset from."
            raise GazeFusionError(" ".join([*self.recording.notes, cause, _GIVE_EITHER]))
        if next(road.footage.images(), None) is None:
            raise GazeFusionError(
                f"The road bag has no images to estimate the time offset from. {_GIVE_EITHER}"
            )
        fit = align(road.footage, video_footage(self.scene_video, self._lens, progress))
        if not (fit and fit.is_sure):
            finding = (
                f"only {fit.agreeing} of {fit.keys} moments agree on one"
                if fit
                else "the scene video and the road's images show nothing in common"
            )
            raise GazeFusionError(
                f"The time offset is unsure: {finding}. The recordings may not overlap in time, "
                f"or the vehicle hardly moves in them. {_GIVE_EITHER}"
            )
        return fit.shift_ns, (
            f"from the videos' shared motion ({fit.agreeing} of {fit.keys} moments agree, with a "
            f"scatter of {fit.scatter_ns / 1e6:.0f} ms)"
        )

    def _overlap(self, road: RoadRecording, source: str) -> list[str]:
        first_s, last_s = map(self._time_s, self.recording.stamps_ns[[0, -1]])
        shared_s = min(last_s, road.length_s) - max(first_s, 0)
        if shared_s <= 0:
            raise GazeFusionError(
                f"The recordings do not overlap in time. With an offset of {self.offset_s:.3f} s, "
                f"{source}, gaze runs from {first_s:.1f} to {last_s:.1f} s and the road from 0 to "
                f"{road.length_s:.1f} s. Check that they are of one drive. {_GIVE_IT}."
            )
        return [
            f"Offset: {self.offset_s:.3f} s, {source}.",
            f"Gaze covers {shared_s:.1f} s of the road's {road.length_s:.1f} s.",
        ]


def scene_video(recording: Recording, shift_ns: int = 0) -> StampedVideo:
    """Return a recording's scene video, with this added to the tracker's stamps."""
    return StampedVideo((clip.video, clip.stamps_ns + shift_ns) for clip in recording.clips)
