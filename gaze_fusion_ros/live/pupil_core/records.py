"""Checks and converts the tracker's messages, and makes one ordered stream of its gaze.

When it has poor sight of one eye, the tracker sends that eye's worthless samples at once, and the
other eye's good ones some ten samples late. Each eye alone also has a bias of its own.
"""

from __future__ import annotations

import math
from bisect import insort
from dataclasses import dataclass
from typing import Any

import cv2
import msgpack
import numpy as np

from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.live.pupil_core.link import LARGEST_TIME_S

MALFORMED = "malformed"

# Good gaze may lie beside the image, but a diverged eye model reports thousands of image widths.
FARTHEST_WIDTHS = 3
# JPEG's own limit.
_LARGEST_SIDE_PX = 65500
_JPEG_START = b"\xff\xd8"
_JPEG_QUALITY = 95

# A good sample waits only for the rest of its burst, and a lost one for the other eye's.
_BURST_S = 0.005
_OTHER_EYE_S = 0.1
# A source gives way to one that is no better after this silence: over one period at 30 Hz.
_HANDOVER_S = 0.05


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


@dataclass(frozen=True, slots=True)
class TimedGaze:
    """A gaze record with its times on the host's clock."""

    record: GazeRecord
    seen_s: float
    arrived_s: float

    @property
    def eyes(self) -> int:
        """How many eyes it rests on."""
        return 0 if self.record.position is None else 1 + self.record.is_binocular

    @property
    def due_s(self) -> float:
        """When it has waited long enough."""
        return self.arrived_s + (_BURST_S if self.eyes else _OTHER_EYE_S)


class GazeMerger:
    """Prefers two eyes to one and one to none, and otherwise stays with the source that it has."""

    def __init__(self) -> None:
        self._waiting: list[TimedGaze] = []
        self._last: TimedGaze | None = None

    def add(self, gaze: TimedGaze) -> None:
        """Take a sample, in any order."""
        insort(self._waiting, gaze, key=lambda each: each.seen_s)

    def release(self, now_s: float) -> list[TimedGaze]:
        """Return the samples to publish, each later than all before it."""
        due_until_s = max((g.seen_s for g in self._waiting if g.due_s <= now_s), default=-math.inf)
        released = []
        while self._waiting and self._waiting[0].seen_s <= due_until_s:
            gaze = self._waiting.pop(0)
            if self._last is None or _follows(gaze, self._last):
                released.append(gaze)
                self._last = gaze
        return released


def _follows(gaze: TimedGaze, last: TimedGaze) -> bool:
    is_same_source = gaze.record.topic == last.record.topic and gaze.eyes == last.eyes
    is_welcome = is_same_source or gaze.eyes > last.eyes
    return gaze.seen_s - last.seen_s > (0 if is_welcome else _HANDOVER_S)
