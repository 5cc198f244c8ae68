"""What every tracker's files are read into."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.intrinsics import Calibration
from gaze_fusion_ros.formats.video.reader import Video
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.support.arrays import Floats, Ints
from gaze_fusion_ros.support.limits import LATEST_NS

_SPARE_FRAMES = 3  # A recorder that stops may leave the video or its times a little longer.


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
        if not len(self.stamps_ns) or abs(frames - len(self.stamps_ns)) > _SPARE_FRAMES:
            raise GazeFusionError(
                f"{self.video.path} has {frames} frames, and the recording has the times of "
                f"{len(self.stamps_ns)}. Use the video as the tracker's software wrote it."
            )

    @staticmethod
    def starting(video: Video, start_ns: int) -> Clip:
        """Return a clip whose frames are timed by the video itself."""
        return Clip(video, video.times_ns + start_ns)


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


@dataclass(frozen=True, slots=True, eq=False)
class Recording:
    """Gaze, and what is known of the scene camera. Stamps are on the tracker's own clock."""

    tracker: str
    stamps_ns: Ints
    gaze: Floats
    """N x 2, NaN where lost."""
    unit: Literal["pixel", "share", "degree"]
    """Pixels and shares of the scene image are from its top left, and distorted by its lens.

    Degrees are the azimuth to the right and the elevation upwards.
    """
    nominal_intrinsics: Sequence[NominalIntrinsics]
    """The video's size chooses among them. Without a match, the first is taken."""
    intrinsics: Sequence[Intrinsics] = ()
    """The recording's own calibrations, one for each size of image."""
    confidence: Floats | None = None
    clips: Sequence[Clip] = ()
    zero_ns: int | None = None
    """When the recording began, where the format says so without a video."""
    to_unix_ns: int | None = None
    """Added to a stamp, this gives the time on the tracker's wall clock."""
    markers: Sequence[TrackerMarker] = ()
    """In the order of time."""
    notes: Sequence[str] = ()
    """A sentence for each loss or assumption."""

    @property
    def start_ns(self) -> int:
        """The moment that the offset to the road camera refers to."""
        if self.clips:
            return int(self.clips[0].stamps_ns[0])
        return int(self.stamps_ns[0]) if self.zero_ns is None else self.zero_ns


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
