"""What every tracker's files are read into."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.intrinsics import Calibration
from gaze_fusion_ros.formats.tables.table import Table
from gaze_fusion_ros.formats.video.reader import Video
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.support.arrays import Floats, Ints
from gaze_fusion_ros.support.limits import LATEST_NS

SPARE_FRAMES = 3  # A recorder that stops may leave the video or its times a little longer.


@dataclass(frozen=True, slots=True, eq=False)
class Clip:
    """A file of the scene video."""

    video: Video
    stamps_ns: Ints
    """Of each frame, on the gaze's clock."""

    def __post_init__(self) -> None:
        if self.stamps_ns.ndim != 1:
            raise ValueError("the times of the frames are no list")
        frames = len(self.video.times_ns)
        if not len(self.stamps_ns) or abs(frames - len(self.stamps_ns)) > SPARE_FRAMES:
            raise GazeFusionError(
                f"{self.video.path} has {frames} frames, and the recording has the times of "
                f"{len(self.stamps_ns)}. Use the video as the tracker's software wrote it."
            )


@dataclass(frozen=True, slots=True)
class NominalIntrinsics:
    """A make of scene camera, for recordings without a calibration."""

    name: str
    size: tuple[int, int]
    fov_deg: float
    """From the left edge to the right."""
    is_fisheye: bool


@dataclass(frozen=True, slots=True)
class TrackerMarker:
    """A moment that the tracker or its operator named, such as the start of a task."""

    name: str
    stamp_ns: int
    """On the gaze's clock."""


@dataclass(frozen=True, slots=True)
class FrameTimes:
    """A file with the stamp of each scene frame."""

    path: Path
    read_ns: Callable[[], Ints]


@dataclass(frozen=True, slots=True)
class SceneFile:
    """Where the tracker puts a scene video. Nothing is opened until the frames are wanted."""

    path: Path
    times: FrameTimes | None = None
    start_ns: int = 0
    """Without `times`, the stamp of the first frame. The video itself then times the rest."""
    may_be_renamed: bool = True

    @property
    def is_timed(self) -> bool:
        """Whether the frames' stamps can be had."""
        return not self.times or self.times.path.exists()

    def clip(self) -> Clip:
        """Open the video, and read its times."""
        video = Video(self.path)
        return Clip(video, self.times.read_ns() if self.times else video.times_ns + self.start_ns)


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Description:
    """All that a recording holds but its samples. Stamps are on the tracker's own clock."""

    tracker: str
    unit: Literal["pixel", "share", "degree"]
    """Pixels and shares of the scene image are from its top left, and distorted by its lens.

    Degrees are the azimuth to the right and the elevation upwards.
    """
    nominal_intrinsics: Sequence[NominalIntrinsics]
    """The video's size chooses among them. Without a match, the first is taken."""
    intrinsics: Sequence[Intrinsics] = ()
    """The recording's own calibrations, one for each size of image."""
    scene_files: Sequence[SceneFile] = ()
    scene_size: tuple[int, int] | None = None
    """Of the scene video, or as a table states it."""
    zero_ns: int | None = None
    """When the recording began, where the format says so without a video."""
    to_unix_ns: int | None = None
    """Added to a stamp, this gives the time on the tracker's wall clock."""
    markers: Sequence[TrackerMarker] = ()
    """In the order of time."""
    notes: Sequence[str] = ()
    """A sentence for each loss or assumption."""


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Recording(Description):
    """A description with its gaze, or with a part of that."""

    stamps_ns: Ints
    gaze: Floats
    """N x 2, NaN where lost."""
    angles_deg: Floats | None = None
    """The same in degrees, where the file gives both."""
    clips: Sequence[Clip] = ()

    @property
    def start_ns(self) -> int:
        """The moment that the offset to the road camera refers to."""
        if self.clips:
            return int(self.clips[0].stamps_ns[0])
        return int(self.stamps_ns[0]) if self.zero_ns is None else self.zero_ns


def times_in(path: Path, name: str, unit_ns: int) -> FrameTimes:
    """Return the frames' times in this column of a table."""
    return FrameTimes(path, partial(_stamps_in, path, name, unit_ns))


def _stamps_in(path: Path, name: str, unit_ns: int) -> Ints:
    return Table(path).columns(name)[0].stamps_ns(unit_ns)


def markers_in(path: Path, time: str, unit_ns: int, name: str) -> list[TrackerMarker]:
    """Return the events of a table, if it is there and is the tracker's."""
    if not (path.exists() and {time, name} <= set((table := Table(path)).names)):
        return []
    times, names = table.columns(time, name)
    return list(map(TrackerMarker, names, times.stamps_ns(unit_ns).tolist()))


def json_in(path: Path) -> Any:
    """Return a file's content, or an empty mapping if there is none."""
    return json.loads(path.read_bytes()) if path.exists() else {}


def seconds_as_ns(seconds: Any) -> Ints:
    """Return times as whole nanoseconds, or raise `ValueError`."""
    scaled = np.asarray(seconds, float) * 1e9
    if not (np.abs(scaled) < LATEST_NS).all():
        raise ValueError("a time is not a usable number")
    stamps_ns: Ints = np.rint(scaled).astype(np.int64)
    return stamps_ns


def checked_intrinsics(
    size: Sequence[float], matrix: Any, distortion: Any, model: str
) -> Intrinsics:
    """Return a vendor's calibration in OpenCV's terms, or raise `BadMessageError`."""
    d, k = (tuple(np.array(part, float).ravel().tolist()) for part in (distortion, matrix))
    return Calibration(int(size[0]), int(size[1]), model, d, k, ()).intrinsics(rectified=False)
