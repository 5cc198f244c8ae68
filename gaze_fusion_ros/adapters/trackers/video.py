"""A video file, as frames with their times."""

from __future__ import annotations

import heapq
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import av
import numpy as np

from gaze_fusion_ros.arrays import Image
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.limits import IMAGE_PIXELS

_MOST_REORDERED = 16  # H.264 shows no frame later than this many after it is stored.


class VideoError(GazeFusionError):
    """A video file that cannot be used."""


class Video:
    """Opening goes through the file once, without decoding, because headers lie about length."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with av.open(str(path.resolve()), metadata_errors="replace") as container:
                if not container.streams.video:
                    raise _unreadable(path, "it holds no pictures")
                stream = container.streams.video[0]
                self._ticks = _frame_ticks(container)
                self.size = stream.codec_context.width, stream.codec_context.height
                self._is_avi = container.format.name == "avi"
                tick_ns = float((stream.time_base or 0) * 10**9)
                created = container.metadata.get("creation_time", "")
        except av.FFmpegError as error:
            raise _unreadable(path, str(error.strerror)) from error
        if not (self._ticks and all(self.size)):
            raise _unreadable(path, "it holds no frames with times")
        if self.size[0] * self.size[1] > IMAGE_PIXELS:
            raise _unreadable(path, f"its frames have over {IMAGE_PIXELS} pixels")
        ticks = np.array(list(self._ticks))
        self.times_ns = np.rint((ticks - ticks[0]) * tick_ns).astype(np.int64)
        """Of each frame, counted from the first."""
        self.created_ns: int | None = None
        """The Unix time in the file's header."""
        with suppress(ValueError):
            self.created_ns = unix_ns(created) if created >= "1971" else None
        self.losses: list[str] = []
        """A sentence on any damage. It is known once the frames have been read to the end."""

    def frames(self, size: tuple[int, int]) -> Iterator[tuple[int, Image]]:
        """Yield each frame's number, and its pixels at this size. Damaged frames are left out."""
        last, count = -1, 0
        for frame in _retimed(self._decoded()) if self._is_avi else self._decoded():
            if (number := self._ticks.get(frame.pts, -1)) > last:
                last, count = number, count + 1
                scaled = frame.reformat(*size, format="bgr24", interpolation="AREA")
                yield number, np.asarray(scaled.to_ndarray(), np.uint8)
        if not count:
            raise _unreadable(self.path, "none of its frames can be decoded")
        if lost := len(self._ticks) - count:
            self.losses = [f"{self.path} is damaged. Frames left out: {lost}."]

    def _decoded(self) -> Iterator[av.VideoFrame]:
        container = av.open(str(self.path.resolve()), metadata_errors="replace")
        with container, suppress(av.FFmpegError):
            stream = container.streams.video[0]
            stream.thread_type = "AUTO"
            for packet in container.demux(stream):
                with suppress(av.FFmpegError):
                    yield from stream.decode(packet)


def unix_ns(text: str) -> int:
    """Return the Unix time of an ISO 8601 time with its zone, or raise `ValueError`."""
    fraction = ".%f" if "." in text else ""
    return round(datetime.strptime(text, f"%Y-%m-%dT%H:%M:%S{fraction}%z").timestamp() * 1e6) * 1000


def at_most(size: tuple[int, int], width: int) -> tuple[int, int]:
    """Return the size of the same shape that is no wider than this."""
    return size if size[0] <= width else (width, round(size[1] * width / size[0]))


def _frame_ticks(container: av.container.InputContainer) -> dict[int | None, int]:
    """Return the number of the frame at each presentation time, up to any damage."""
    ticks = set()
    with suppress(av.FFmpegError):
        for packet in container.demux(container.streams.video[0]):
            if packet.pts is not None and not packet.is_discard:
                ticks.add(packet.pts)
    return {tick: number for number, tick in enumerate(sorted(ticks))}


def _retimed(frames: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    """Sort the times. AVI gives them to the frames as stored, which is not as they are shown."""
    waiting: deque[av.VideoFrame] = deque()
    ticks: list[int] = []

    def release(keep: int) -> Iterator[av.VideoFrame]:
        while len(waiting) > keep:
            waiting[0].pts = heapq.heappop(ticks)
            yield waiting.popleft()

    for frame in frames:
        if frame.pts is not None:
            waiting.append(frame)
            heapq.heappush(ticks, frame.pts)
            yield from release(_MOST_REORDERED)
    yield from release(0)


def _unreadable(path: Path, cause: str) -> VideoError:
    return VideoError(
        f"Cannot read the video {path}: {cause}. Give a whole video file, such as an MP4."
    )
