"""The gaze and image messages of Pupil Capture's network interface, checked and converted."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cv2
import msgpack
import numpy as np

from gaze_fusion_ros.errors import BadMessageError

MALFORMED = "malformed"

# Beyond this, a float no longer holds a tenth of a millisecond.
LARGEST_TIME_S = 1e11
# Good gaze may lie beside the image, but a diverged eye model reports thousands of image widths.
FARTHEST_WIDTHS = 3
# JPEG's own limit.
_LARGEST_SIDE_PX = 65500
_JPEG_START = b"\xff\xd8"
_JPEG_QUALITY = 95


@dataclass(frozen=True, slots=True)
class GazeRecord:
    """One gaze sample, on the tracker's clock."""

    tracker_s: float
    topic: bytes
    position: tuple[float, float] | None
    """In widths and heights of the scene image, from its top left. None where the eye is lost."""

    @property
    def is_binocular(self) -> bool:
        """Whether both eyes went into it, as in `gaze.3d.01.`."""
        return b"01" in self.topic.split(b".")


@dataclass(frozen=True, slots=True)
class FrameRecord:
    """One image as the tracker sent it, on the tracker's clock."""

    tracker_s: float
    width: int
    height: int
    format: str
    data: bytes

    def jpeg(self) -> bytes:
        """Return the image as JPEG, or raise `BadMessageError`."""
        area, size = self.width * self.height, len(self.data)
        if self.format == "jpeg" and self.data.startswith(_JPEG_START):
            return self.data
        # yuv is planar and does not name its subsampling, so only its brightness is used.
        is_grey = size == area if self.format == "gray" else self.format == "yuv" and size >= area
        if not (is_grey or (self.format == "bgr" and size == 3 * area)):
            shape = f"{self.width}x{self.height}"
            raise BadMessageError(MALFORMED, f"{size} bytes are no {shape} {self.format!r} image")
        pixels = np.frombuffer(self.data, np.uint8, count=area if is_grey else size)
        image = pixels.reshape(self.height, self.width, -1)
        return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()


def read_gaze(parts: list[bytes], min_confidence: float) -> GazeRecord:
    """Return a gaze message's content, or raise `BadMessageError`."""
    fields = _fields(parts)
    match fields.get("norm_pos"), fields.get("confidence"):
        case [int(x) | float(x), int(y) | float(y)], int(confidence) | float(confidence):
            is_near = abs(x - 0.5) < FARTHEST_WIDTHS and abs(y - 0.5) < FARTHEST_WIDTHS
            position = (x, 1 - y) if is_near and confidence >= min_confidence else None
            return GazeRecord(_timestamp(fields), parts[0], position)
    raise BadMessageError(MALFORMED, "gaze without norm_pos or confidence")


def read_frame(parts: list[bytes]) -> FrameRecord:
    """Return an image message's content, or raise `BadMessageError`."""
    fields = _fields(parts)
    match fields, parts:
        case {"width": int(width), "height": int(height), "format": str(name)}, [_, _, data]:
            if 0 < width <= _LARGEST_SIDE_PX and 0 < height <= _LARGEST_SIDE_PX:
                return FrameRecord(_timestamp(fields), int(width), int(height), name, data)
    raise BadMessageError(MALFORMED, "an image without size, format or pixels")


def _fields(parts: list[bytes]) -> dict[Any, Any]:
    try:
        # Older versions of Pupil Capture key the two eyes by integer.
        fields = msgpack.unpackb(parts[1], strict_map_key=False)
    except (IndexError, TypeError, ValueError, OverflowError, msgpack.UnpackException):
        fields = None
    if not isinstance(fields, dict):
        raise BadMessageError(MALFORMED, "no msgpack map follows the topic")
    return fields


def _timestamp(fields: dict[Any, Any]) -> float:
    seconds = fields.get("timestamp")
    if not (isinstance(seconds, int | float) and abs(seconds) < LARGEST_TIME_S):
        raise BadMessageError(MALFORMED, "no timestamp")
    return float(seconds)
