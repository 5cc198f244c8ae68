"""The road camera's recording, as far as other files are aligned to it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np

from gaze_fusion_ros.adapters.joining.shared_motion import Footage
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.formats.bags.camera import BagCamera
from gaze_fusion_ros.formats.video.reader import at_most
from gaze_fusion_ros.formats.video.stamped import StampedVideo
from gaze_fusion_ros.geometry.camera import Camera, Intrinsics, shrink_within
from gaze_fusion_ros.support.arrays import Image
from gaze_fusion_ros.support.feedback import Progress

_COMPARED_WIDTH_PX = 640


@dataclass(frozen=True, slots=True, eq=False)
class RoadRecording:
    """The whole of it, however the drive is cut."""

    camera: Camera
    footage: Footage
    is_dated: bool
    """Whether the stamps are those of a wall clock."""

    @property
    def start_ns(self) -> int:
        """The first frame's stamp."""
        return int(self.footage.stamps_ns[0])

    @property
    def length_s(self) -> float:
        """From the first frame to the last."""
        return (int(self.footage.stamps_ns[-1]) - self.start_ns) / 1e9


def video_footage(video: StampedVideo, lens: Intrinsics, progress: Progress) -> Footage:
    """Return a video's frames, small enough to be compared."""
    small = lens.resized(*at_most((lens.width, lens.height), _COMPARED_WIDTH_PX))

    def images() -> Iterator[tuple[int, Image]]:
        for done, (stamp_ns, decode) in enumerate(video.frames(small), 1):
            yield stamp_ns, decode(1)
            progress(done, len(video.stamps_ns))

    return Footage(lens, video.stamps_ns, images)


def bag_footage(camera: BagCamera, lens: Intrinsics, progress: Progress) -> Footage:
    """Return the same of a bag. One with detections in place of images has only their stamps."""
    stamps_ns = camera.stamps_ns[camera.rising()]
    size = at_most((lens.width, lens.height), _COMPARED_WIDTH_PX)

    def images() -> Iterator[tuple[int, Image]]:
        for done, picture in enumerate(camera.images(), 1):
            with suppress(BadMessageError):
                image = picture.decode(lens, shrink_within(lens.width / size[0]))
                small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
                yield picture.stamp_ns, np.asarray(small, np.uint8)
            progress(done, len(stamps_ns))

    return Footage(lens, stamps_ns, images)
