"""One camera's pictures, whether its messages are still images or packets of a video."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gaze_fusion_ros.formats.images import check_size, decode_image
from gaze_fusion_ros.formats.ros.topics import COMPRESSED_IMAGE_TYPE, VIDEO_TYPES
from gaze_fusion_ros.formats.video.packets import Decoded, PacketDecoder, is_annex_b
from gaze_fusion_ros.formats.video.reader import ColourConverter
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.samples import Skipped
from gaze_fusion_ros.support.arrays import Image


@dataclass(frozen=True, slots=True, eq=False)
class Picture:
    """It costs no more until its pixels are asked for."""

    stamp_ns: int
    decode: Callable[[Intrinsics, int], Image]
    """As `CameraImage.decode`, given the intrinsics whose size it must have."""


def is_packet(message: Any) -> bool:
    """Tell whether a message is part of a video, so that later ones cannot do without it."""
    kind = message.__msgtype__
    return kind in VIDEO_TYPES or (kind == COMPRESSED_IMAGE_TYPE and is_annex_b(message.data.data))


class Pictures:
    """Takes every message of one topic, in order."""

    def __init__(self) -> None:
        self._video, self._colours = PacketDecoder(), ColourConverter()

    def read(self, message: Any, stamp_ns: int) -> list[Picture | Skipped]:
        """Return the pictures that are ready. A video's may be those of earlier messages."""
        if is_packet(message):
            return self._pictures(self._video.decode(message.data.data, stamp_ns))
        return [Picture(stamp_ns, partial(decode_image, message))]

    def flush(self) -> list[Picture | Skipped]:
        """Return those that are still held back. A video goes on from its next key frame."""
        return self._pictures(self._video.flush())

    def _pictures(self, ready: Iterable[Decoded | Skipped]) -> list[Picture | Skipped]:
        return [
            each if isinstance(each, Skipped) else Picture(each.stamp_ns, partial(self._bgr, each))
            for each in ready
        ]

    def _bgr(self, decoded: Decoded, intrinsics: Intrinsics, shrink: int) -> Image:
        width, height = decoded.frame.width, decoded.frame.height
        check_size(width, height, intrinsics)
        size = -(-width // shrink), -(-height // shrink)
        return np.ascontiguousarray(self._colours.bgr(decoded.frame, size))
