"""A video file, as frames with their times."""

from __future__ import annotations

import heapq
import math
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import av
import numpy as np

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.images import eight_bit
from gaze_fusion_ros.support.arrays import Image
from gaze_fusion_ros.support.limits import IMAGE_PIXELS

_MOST_REORDERED = 16  # H.264 shows no frame later than this many after it is stored.

_LIMIT = {"max_pixels": str(IMAGE_PIXELS)}
_LUMA_FIRST = {"gray", "nv12", "yuv420p", "yuv422p", "yuv444p", "yuvj420p", "yuvj422p", "yuvj444p"}
"""Formats whose first plane is the grey image, which then needs no conversion."""
_ASSUMED_PERIOD_NS = 33_333_333
"""For a raw stream, whose frames carry no time."""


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


@dataclass(frozen=True, slots=True, eq=False)
class EyeFrame:
    """One frame, with its time in the file."""

    stamp_ns: int
    grey: Image


def read_eye_video(path: Path) -> Iterator[EyeFrame]:
    """Yield the frames in the order in which they are shown, and raise where they break off."""
    count, fault = 0, None
    # An open file, because FFmpeg would take a name with a colon for an address.
    with path.open("rb") as file:
        try:
            with av.open(file, "r", options=_LIMIT, metadata_errors="replace") as container:
                for frame in _frames(container):
                    untimed_ns = count * _ASSUMED_PERIOD_NS
                    stamp_ns = untimed_ns if frame.pts is None else round(frame.time * 1e9)
                    yield EyeFrame(stamp_ns, _grey(frame))
                    count += 1
        except (av.FFmpegError, OSError) as error:
            fault = error.strerror
        except EOFError as error:
            fault = str(error)
    if not count:
        raise GazeFusionError(
            f"{path} is not an image or a video, is damaged, or has over {IMAGE_PIXELS:,} pixels. "
            "Give JPEG or PNG files, or a video such as MP4 or AVI."
        )
    if fault:
        raise GazeFusionError(
            f"{path} is damaged after {count} frames ({fault}). "
            "Copy it again, or re-encode it with ffmpeg to skip the damage."
        )


def _frames(container: av.container.InputContainer) -> Iterator[av.VideoFrame]:
    """Yield the first video's whole frames, and look for a cut, which FFmpeg takes for the end."""
    for stream in container.streams.video[:1]:
        decoder = stream.codec_context
        if decoder is None:
            return
        # Handing frames this small to other threads costs more than decoding them.
        decoder.thread_count, decoder.options = 1, dict(_LIMIT)
        count, first, end = 0, math.inf, -math.inf
        for packet in container.demux(stream):
            if packet.is_corrupt:
                raise EOFError("a frame is incomplete")
            if (ticks := packet.dts if packet.pts is None else packet.pts) is not None:
                count, first = count + 1, min(first, ticks)
                end = max(end, ticks + (packet.duration or 0))
            yield from stream.decode(packet)
        if count and stream.time_base and not 0 < stream.frames <= count:
            _check_length(container, stream, float((end - first) * stream.time_base), count)


def _check_length(
    container: av.container.InputContainer, stream: av.VideoStream, read_s: float, count: int
) -> None:
    """Go by time, as AVI also counts the frames that a camera dropped."""
    stated_s = 0.0
    if stream.frames and stream.average_rate:
        stated_s = float(stream.frames / stream.average_rate)
    elif container.duration and len(container.streams) == 1:
        stated_s = (container.duration - (container.start_time or 0)) / av.time_base
    if stated_s - read_s > 0.9 * read_s / count:
        raise EOFError(f"it ends at {read_s:.2f} s of {stated_s:.2f} s")


def _grey(frame: av.VideoFrame) -> Image:
    if frame.format.name.startswith("gray16"):
        return eight_bit(frame.to_ndarray())
    if frame.format.name not in _LUMA_FIRST:
        frame = frame.reformat(format="gray")
    plane = frame.planes[0]
    rows = np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)
    return rows[: frame.height, : frame.width]
