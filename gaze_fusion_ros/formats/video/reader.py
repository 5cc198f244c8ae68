"""A video file of any camera, road, scene or eye, as numbered frames with their times."""

from __future__ import annotations

import heapq
import math
import threading
from array import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import VideoReformatter

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.images import eight_bit
from gaze_fusion_ros.support.arrays import Image
from gaze_fusion_ros.support.limits import IMAGE_PIXELS, LATEST_NS, VIDEO_DAYS

# FFmpeg itself refuses a larger frame, wherever in the file it comes, before it takes the memory.
DECODER_OPTIONS = {"max_pixels": str(IMAGE_PIXELS)}
# A playlist must not lead FFmpeg onto the network.
_OPEN_OPTIONS = {**DECODER_OPTIONS, "protocol_whitelist": "file"}
# Cameras put any bytes into their tags. PyAV takes those unasked from 19 on, which Humble's Python
# 3.10 cannot install.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}
MOST_REORDERED = 16  # H.264 shows no frame later than this many after it is stored.
_ONE_THREAD_PIXELS = 640 * 480  # Handing smaller frames to threads costs more than decoding them.
_LUMA_FIRST = {"gray", "nv12", "yuv420p", "yuv422p", "yuv444p", "yuvj420p", "yuvj422p", "yuvj444p"}
"""Formats whose first plane is the grey image, which then needs no conversion."""
_SCALED_BY_PLANE = {"yuv420p", "yuvj420p"}
_CONVERTIBLE, _UNSPECIFIED = {0, 1, 4, 5, 6, 7, 9}, 2
"""Colour matrices, as ITU-T H.273 numbers them. FFmpeg refuses to convert from any other."""
_ASSUMED_PERIOD_NS = 33_333_333
_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".lrv", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".ogv", ".h264", ".h265", ".hevc", ".mjpeg"),
}
_JOINABLE = ("mpegts", "mpeg")
"""Formats whose files may be put end to end, so that the clock starts again in the middle."""
_PACKETS_AT_A_JOINT = 2  # FFmpeg calls one of these corrupt, as the next file's counter is off.
_WIDEST_PIXEL = 4


class VideoError(GazeFusionError):
    """A video file that cannot be used."""


def is_video(path: Path) -> bool:
    """Tell by its name whether this is meant to be a video file."""
    return path.suffix.lower() in _SUFFIXES and not path.is_dir()


def open_container(source: Path | BytesIO) -> av.container.InputContainer:
    """Open a file for reading, within the limits and without any access to the network."""
    # An absolute path, because FFmpeg would take a name with a colon for an address.
    file = str(source.resolve()) if isinstance(source, Path) else source
    container = av.open(file, "r", options=dict(_OPEN_OPTIONS), **_ANY_TAGS)
    assert isinstance(container, av.container.InputContainer)
    return container


class Video:
    """Opening goes through the file once, without decoding, because headers lie about length.

    A raw stream, whose frames carry no times, is refused. Without `needs_times` it counts as 30 Hz.
    Frames are turned and mirrored as the header says, so they stand as a player shows them.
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
                self._stored_size = stream.codec_context.width, stream.codec_context.height
                pixel_aspect = float(stream.sample_aspect_ratio or 1)
                self._index = _index_of(container, stream)
                self._is_avi = container.format.name == "avi"
                tick_ns = float((stream.time_base or 0) * 10**9)
                created = container.metadata.get("creation_time", "")
        except (av.FFmpegError, OSError) as error:
            raise _unreadable(path, str(error.strerror)) from error
        if not 0 < math.prod(self._stored_size) <= IMAGE_PIXELS:
            raise _unreadable(path, f"it is damaged, or has over {IMAGE_PIXELS:,} pixels a frame")
        self._orientation = _Orientation.of(next(self._decoded(), None))
        self.size = self._orientation.size(self._stored_size)
        self.shown_size = self._orientation.size(
            _with_square_pixels(self._stored_size, pixel_aspect)
        )
        """The same, but for a video whose pixels are not square."""
        self._colours = ColourConverter()
        self._ticks = np.unique(self._index.ticks)
        if len(self._ticks):
            times_ns = (self._ticks - self._ticks[0]) * tick_ns
        elif self._index.packets and not needs_times:
            times_ns = np.arange(self._index.packets, dtype=float) * _ASSUMED_PERIOD_NS
        else:
            raise _unreadable(path, "it holds no frames with times")
        if not 0 <= times_ns[-1] <= VIDEO_DAYS * 86_400e9:
            raise _unreadable(path, f"its frames' times span over {VIDEO_DAYS} days")
        self.times_ns = np.rint(times_ns).astype(np.int64)
        """Of each frame, counted from the first."""
        self.period_ns = int(np.median(np.diff(self.times_ns))) if len(times_ns) > 1 else 2
        self.created_ns = _date_ns(created)
        """The Unix time in the file's header."""
        self.losses: list[str] = []
        """A sentence on any damage. It is known once the frames have been read to the end."""

    def frames(self, size: tuple[int, int]) -> Iterator[tuple[int, Image]]:
        """Yield each frame's number, and its BGR pixels at this size. Damaged ones are left out."""
        return ((number, convert(size)) for number, convert in self.unconverted_frames())

    def unconverted_frames(
        self, numbers: range | None = None
    ) -> Iterator[tuple[int, Callable[[tuple[int, int]], Image]]]:
        """Yield the same, each as a function of the size, which any thread may call later.

        Given `numbers`, decoding begins at the key frame before the first of them.
        """
        for number, frame in self._numbered(numbers):
            yield number, partial(self._bgr, frame)

    def grey_frames(self) -> Iterator[tuple[int, Image]]:
        """Yield the same in grey, at full size."""
        for number, frame in self._numbered():
            yield number, self._orientation.applied(_grey(frame))

    def _bgr(self, frame: av.VideoFrame, size: tuple[int, int]) -> Image:
        return self._orientation.applied(self._colours.bgr(frame, self._orientation.size(size)))

    def _open(self) -> av.container.InputContainer:
        return open_container(self.path if self._piped is None else BytesIO(self._piped))

    def _numbered(self, numbers: range | None = None) -> Iterator[tuple[int, av.VideoFrame]]:
        every, is_timed = range(len(self.times_ns)), bool(len(self._ticks))
        wanted = every if numbers is None else numbers
        frames = self._decoded(self._key_packet(wanted.start) if wanted.start and is_timed else 0)
        last, count, before_damage = wanted.start - 1, 0, wanted.start
        for place, frame in enumerate(_retimed(frames) if self._is_avi and is_timed else frames):
            number = self._number_of(frame.pts) if is_timed else place
            if number >= wanted.stop:
                break
            if number > last and frame.pts not in self._index.incomplete:
                before_damage += number == wanted.start + count
                last, count = number, count + 1
                yield number, frame
        if not count and wanted == every:
            raise _unreadable(self.path, "none of its frames can be decoded")
        lost = len(wanted) - count
        if lost or (self._index.fault and wanted.stop == every.stop):
            cause = self._index.fault or "frames cannot be decoded"
            left_out = f" Frames left out: {lost}." if lost else ""
            self.losses = [
                f"{self.path} is damaged after {before_damage} frames ({cause}).{left_out}"
            ]

    def _number_of(self, tick: int | None) -> int:
        number = -1 if tick is None else int(self._ticks.searchsorted(tick, "right")) - 1
        return number if self._ticks[number] == tick else -1

    def _key_packet(self, number: int) -> int:
        """Return the packet from which this frame can be decoded."""
        tick = self._ticks[max(number - MOST_REORDERED * self._is_avi, 0)]
        keys = np.array(self._index.keys).reshape(-1, 2)
        return int(keys[keys[:, 1] <= tick, 0].max(initial=0))

    def _decoded(self, first_packet: int = 0) -> Iterator[av.VideoFrame]:
        with self._open() as container, suppress(av.FFmpegError):
            stream = container.streams.video[0]
            stream.codec_context.options = dict(DECODER_OPTIONS)
            if math.prod(self._stored_size) <= _ONE_THREAD_PIXELS:
                stream.codec_context.thread_count = 1
            else:
                stream.codec_context.thread_type = "AUTO"
            # FFmpeg's own seeking goes by time, which starts again in files that were joined.
            for packet, _ in islice(_packets(container, stream), first_packet, None):
                with suppress(av.FFmpegError):
                    yield from stream.decode(packet)


class ColourConverter:
    """Turns one stream's frames into BGR pixels, on any thread."""

    def __init__(self) -> None:
        self._converters = threading.local()

    def bgr(self, frame: av.VideoFrame, size: tuple[int, int]) -> Image:
        """Return a frame at this size."""
        # Setting a converter up costs more than using it, and it serves one size and one thread.
        converter = vars(self._converters).setdefault(str(size), VideoReformatter())
        width, height = size
        if frame.format.name in _SCALED_BY_PLANE and width < frame.width:
            frame = _scaled_by_plane(frame, width, height)
        scaled = converter.reformat(
            _convertible(frame), width, height, "bgr24", interpolation="AREA"
        )
        return np.asarray(scaled.to_ndarray(), np.uint8)


def unix_ns(text: str) -> int:
    """Return the Unix time of an ISO 8601 time with its zone, or raise `ValueError`."""
    fraction = ".%f" if "." in text else ""
    return round(datetime.strptime(text, f"%Y-%m-%dT%H:%M:%S{fraction}%z").timestamp() * 1e6) * 1000


def _date_ns(text: str) -> int | None:
    """A camera whose clock was never set writes 1904 or 1970, and a damaged header anything."""
    with suppress(ValueError):
        return unix_ns(text) if text >= "1971" and unix_ns(text) < LATEST_NS else None
    return None


def at_most(size: tuple[int, int], width: int) -> tuple[int, int]:
    """Return the size of the same shape that is no wider than this."""
    return size if size[0] <= width else (width, round(size[1] * width / size[0]))


@dataclass(frozen=True, slots=True)
class _Orientation:
    """What stands a stored frame upright: first the transposition, then the flips."""

    transposes: bool = False
    flips_columns: bool = False
    flips_rows: bool = False

    @classmethod
    def of(cls, frame: av.VideoFrame | None) -> _Orientation:
        """Read the display matrix, by which (x, y) is shown at (a x + c y, b x + d y)."""
        if not (frame and (matrix := frame.side_data.get("DISPLAYMATRIX"))):
            return cls()
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        transposes = abs(b) > abs(a)
        across, down = (c, b) if transposes else (a, d)
        return cls(transposes, across < 0, down < 0)

    def size(self, size: tuple[int, int]) -> tuple[int, int]:
        return size[::-1] if self.transposes else size

    def applied(self, image: Image) -> Image:
        turned = cv2.transpose(image) if self.transposes else image
        if self.flips_columns or self.flips_rows:
            is_both = self.flips_columns and self.flips_rows
            turned = cv2.flip(turned, -1 if is_both else int(self.flips_columns))
        return np.asarray(turned, np.uint8)


def _with_square_pixels(size: tuple[int, int], pixel_aspect: float) -> tuple[int, int]:
    """Stretch the width, as players do. An absurd ratio is a fault of the header."""
    is_credible = 1 / _WIDEST_PIXEL <= pixel_aspect <= _WIDEST_PIXEL
    return (max(round(size[0] * pixel_aspect), 1), size[1]) if is_credible else size


def _packets(
    container: av.container.InputContainer, stream: av.VideoStream
) -> Iterator[tuple[av.Packet[av.VideoStream], bool]]:
    """Yield each packet on one clock, and whether the file's own clock starts again with it."""
    is_joinable = container.format.name in _JOINABLE
    shift, step, end = 0, 1, 0
    last_dts: int | None = None
    for packet in container.demux(stream):
        restarts = False
        if is_joinable and packet.dts is not None and packet.pts is not None:
            if last_dts is not None and packet.dts < last_dts:
                restarts, shift = True, end - packet.pts
            elif last_dts is not None:
                step = packet.dts - last_dts or step
            last_dts = packet.dts
            packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
            end = max(end, packet.pts + (packet.duration or step))
        yield packet, restarts


@dataclass(slots=True)
class _Index:
    """What a video's packets say. Times are in ticks of the stream's time base."""

    packets: int = 0
    ticks: array[int] = field(default_factory=lambda: array("q"))
    """The presentation time of each frame."""
    keys: array[int] = field(default_factory=lambda: array("q"))
    """For each key frame, the number of its packet and then its time."""
    incomplete: set[int | None] = field(default_factory=set)
    fault: str | None = None


def _index_of(container: av.container.InputContainer, stream: av.VideoStream) -> _Index:
    """Read the packets up to any damage, and look for a cut, which FFmpeg takes for the end."""
    index, first, end = _Index(), math.inf, -math.inf
    corrupt: dict[int, int | None] = {}  # The time of each, by its number.
    try:
        for number, (packet, restarts) in enumerate(_packets(container, stream)):
            for back in range(_PACKETS_AT_A_JOINT if restarts else 0):
                corrupt.pop(index.packets - back, None)
            index.packets += packet.size > 0
            if packet.is_corrupt:
                corrupt[index.packets] = packet.pts
            if packet.pts is not None:
                first, end = min(first, packet.pts), max(end, packet.pts + (packet.duration or 0))
                if not packet.is_discard:
                    index.ticks.append(packet.pts)
                index.keys.extend((number, packet.pts) if packet.is_keyframe else ())
    except av.FFmpegError as error:
        index.fault = str(error.strerror)
    if corrupt:
        index.incomplete = set(corrupt.values())
        index.fault = index.fault or "a frame is incomplete"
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
            yield from release(MOST_REORDERED)
    yield from release(0)


def _convertible(frame: av.VideoFrame) -> av.VideoFrame:
    """A picture in slightly wrong colours is better than none."""
    if frame.colorspace not in _CONVERTIBLE:
        frame.colorspace = _UNSPECIFIED
    return frame


def _grey(frame: av.VideoFrame) -> Image:
    if frame.format.name.startswith("gray16"):
        return eight_bit(frame.to_ndarray())
    if frame.format.name not in _LUMA_FIRST:
        frame = _convertible(frame).reformat(format="gray")
    return _pixels(frame.planes[0])


def _scaled_by_plane(frame: av.VideoFrame, width: int, height: int) -> av.VideoFrame:
    """OpenCV halves a frame in a third of FFmpeg's time."""
    small = av.VideoFrame(width, height, frame.format.name)
    small.colorspace, small.color_range = frame.colorspace, frame.color_range
    for source, plane in zip(frame.planes, small.planes, strict=True):
        size = plane.width, plane.height
        _pixels(plane)[:] = cv2.resize(_pixels(source), size, interpolation=cv2.INTER_AREA)
    return small


def _pixels(plane: VideoPlane) -> Image:
    rows = np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)
    return rows[: plane.height, : plane.width]


def _unreadable(path: Path, cause: str) -> VideoError:
    return VideoError(
        f"Cannot read the video {path}: {cause}. Give a whole video file, such as an MP4."
    )
