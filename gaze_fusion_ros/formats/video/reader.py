"""A video file of any camera, road, scene or eye, as numbered frames with their times."""

from __future__ import annotations

import heapq
import math
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from io import BytesIO
from pathlib import Path

import av
import numpy as np

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.images import eight_bit
from gaze_fusion_ros.support.arrays import Image
from gaze_fusion_ros.support.limits import IMAGE_PIXELS

# FFmpeg itself refuses a larger frame, wherever in the file it comes, before it takes the memory.
_DECODER_OPTIONS = {"max_pixels": str(IMAGE_PIXELS)}
# A playlist must not lead FFmpeg onto the network.
_OPEN_OPTIONS = {**_DECODER_OPTIONS, "protocol_whitelist": "file"}
_MOST_REORDERED = 16  # H.264 shows no frame later than this many after it is stored.
_ONE_THREAD_PIXELS = 640 * 480  # Handing smaller frames to threads costs more than decoding them.
_LUMA_FIRST = {"gray", "nv12", "yuv420p", "yuv422p", "yuv444p", "yuvj420p", "yuvj422p", "yuvj444p"}
"""Formats whose first plane is the grey image, which then needs no conversion."""
_ASSUMED_PERIOD_NS = 33_333_333


class VideoError(GazeFusionError):
    """A video file that cannot be used."""


class Video:
    """Opening goes through the file once, without decoding, because headers lie about length.

    A raw stream, whose frames carry no times, is refused. Without `needs_times` it counts as 30 Hz.
    """

    def __init__(self, path: Path, *, needs_times: bool = True) -> None:
        self.path = path
        if path.is_dir():
            raise _unreadable(path, "it is a folder")
        # A pipe cannot be read twice.
        self._piped = path.read_bytes() if path.is_fifo() else None
        try:
            with self._open() as container:
                if not (container.streams.video and container.streams.video[0].codec_context):
                    raise _unreadable(path, "it holds no pictures")
                stream = container.streams.video[0]
                self.size = stream.codec_context.width, stream.codec_context.height
                self._index = _index_of(container, stream)
                self._is_avi = container.format.name == "avi"
                tick_ns = float((stream.time_base or 0) * 10**9)
                created = container.metadata.get("creation_time", "")
        except (av.FFmpegError, OSError) as error:
            raise _unreadable(path, str(error.strerror)) from error
        if not 0 < math.prod(self.size) <= IMAGE_PIXELS:
            raise _unreadable(path, f"it is damaged, or has over {IMAGE_PIXELS:,} pixels a frame")
        ticks = sorted(self._index.ticks)
        self._numbers: dict[int | None, int] = {tick: n for n, tick in enumerate(ticks)}
        if ticks:
            times_ns = (np.array(ticks) - ticks[0]) * tick_ns
        elif self._index.packets and not needs_times:
            times_ns = np.arange(self._index.packets, dtype=float) * _ASSUMED_PERIOD_NS
        else:
            raise _unreadable(path, "it holds no frames with times")
        self.times_ns = np.rint(times_ns).astype(np.int64)
        """Of each frame, counted from the first."""
        self.created_ns: int | None = None
        """The Unix time in the file's header."""
        with suppress(ValueError):
            self.created_ns = unix_ns(created) if created >= "1971" else None
        self.losses: list[str] = []
        """A sentence on any damage. It is known once the frames have been read to the end."""

    def frames(self, size: tuple[int, int]) -> Iterator[tuple[int, Image]]:
        """Yield each frame's number, and its BGR pixels at this size. Damaged ones are left out."""
        for number, frame in self._numbered():
            scaled = frame.reformat(*size, format="bgr24", interpolation="AREA")
            yield number, np.asarray(scaled.to_ndarray(), np.uint8)

    def grey_frames(self) -> Iterator[tuple[int, Image]]:
        """Yield the same in grey, at full size."""
        for number, frame in self._numbered():
            yield number, _grey(frame)

    def _open(self) -> av.container.InputContainer:
        # An absolute path, because FFmpeg would take a name with a colon for an address.
        source = str(self.path.resolve()) if self._piped is None else BytesIO(self._piped)
        return av.open(source, "r", options=dict(_OPEN_OPTIONS), metadata_errors="replace")

    def _numbered(self) -> Iterator[tuple[int, av.VideoFrame]]:
        is_timed = bool(self._numbers)
        frames = _retimed(self._decoded()) if self._is_avi and is_timed else self._decoded()
        last, count, before_damage = -1, 0, 0
        for frame in frames:
            number = self._numbers.get(frame.pts, -1) if is_timed else count
            if last < number < len(self.times_ns) and frame.pts not in self._index.incomplete:
                before_damage += number == count
                last, count = number, count + 1
                yield number, frame
        if not count:
            raise _unreadable(self.path, "none of its frames can be decoded")
        lost = len(self.times_ns) - count
        if lost or self._index.fault:
            cause = self._index.fault or "frames cannot be decoded"
            left_out = f" Frames left out: {lost}." if lost else ""
            self.losses = [
                f"{self.path} is damaged after {before_damage} frames ({cause}).{left_out}"
            ]

    def _decoded(self) -> Iterator[av.VideoFrame]:
        with self._open() as container, suppress(av.FFmpegError):
            stream = container.streams.video[0]
            stream.codec_context.options = dict(_DECODER_OPTIONS)
            if math.prod(self.size) <= _ONE_THREAD_PIXELS:
                stream.codec_context.thread_count = 1
            else:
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


@dataclass(slots=True)
class _Index:
    """What a video's packets say. Times are in ticks of the stream's time base."""

    packets: int = 0
    ticks: set[int] = field(default_factory=set)
    """The presentation time of each frame."""
    incomplete: set[int] = field(default_factory=set)
    fault: str | None = None


def _index_of(container: av.container.InputContainer, stream: av.VideoStream) -> _Index:
    """Read the packets up to any damage, and look for a cut, which FFmpeg takes for the end."""
    index, first, end = _Index(), math.inf, -math.inf
    try:
        for packet in container.demux(stream):
            index.packets += packet.size > 0
            if packet.is_corrupt:
                index.fault = "a frame is incomplete"
            if packet.pts is not None:
                first, end = min(first, packet.pts), max(end, packet.pts + (packet.duration or 0))
                if not packet.is_discard:
                    index.ticks.add(packet.pts)
                if packet.is_corrupt:
                    index.incomplete.add(packet.pts)
    except av.FFmpegError as error:
        index.fault = str(error.strerror)
    count = index.packets
    # The lengths are compared in time, as AVI also counts the frames that a camera dropped.
    if count and index.ticks and stream.time_base and not 0 < stream.frames <= count:
        read_s, stated_s = float((end - first) * stream.time_base), _stated_s(container, stream)
        if stated_s - read_s > 0.9 * read_s / count:
            index.fault = index.fault or f"it ends at {read_s:.2f} s of {stated_s:.2f} s"
    return index


def _stated_s(container: av.container.InputContainer, stream: av.VideoStream) -> float:
    """Return the video's length by the file's header, or 0 if that does not give it."""
    if stream.frames and stream.average_rate:
        return float(stream.frames / stream.average_rate)
    if container.duration and len(container.streams) == 1:
        return (container.duration - (container.start_time or 0)) / av.time_base
    return 0.0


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


def _grey(frame: av.VideoFrame) -> Image:
    if frame.format.name.startswith("gray16"):
        return eight_bit(frame.to_ndarray())
    if frame.format.name not in _LUMA_FIRST:
        frame = frame.reformat(format="gray")
    plane = frame.planes[0]
    rows = np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)
    return rows[: frame.height, : frame.width]


def _unreadable(path: Path, cause: str) -> VideoError:
    return VideoError(
        f"Cannot read the video {path}: {cause}. Give a whole video file, such as an MP4."
    )
