"""H.264 and H.265 that arrive as one packet a picture, in Annex B form."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

import av

from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.formats.video.h264 import FrameNumbers
from gaze_fusion_ros.formats.video.reader import DECODER_OPTIONS, MOST_REORDERED
from gaze_fusion_ros.samples import Skipped

Codec: TypeAlias = Literal["h264", "hevc"]

_START = re.compile(b"\0\0\1(?=..)", re.DOTALL)
_FIRST_START = re.compile(b"\0{2,8}\1")
# The headers of H.265's first two parameter sets. In H.264 they are types that no camera uses.
_HEVC_PARAMETERS = b"\x40\x01", b"\x42\x01"
_H264_SEQUENCE = 7
_MOST_UNITS = 2000  # Of a packet. The highest level allows 600 slices a picture.
_UNIT_BYTES = 1024  # Any header that we read ends sooner.
_MOST_PREAMBLE_BYTES = 2**16
# Counters in the stream wrap after as few as 16 pictures, so a longer loss shows only in the time.
_LOST_STEPS = 10

WAITING = Skipped(
    "video waits for a key frame",
    "the stream was joined in the middle, or a packet before this one was lost or damaged",
)


@dataclass(frozen=True, slots=True)
class Decoded:
    """A whole picture, in the codec's own pixel format."""

    stamp_ns: int
    frame: av.VideoFrame


def is_annex_b(data: memoryview) -> bool:
    """Tell whether these bytes begin as a packet does, and as no still image does."""
    return bool(_FIRST_START.match(data))


def is_entry_point(data: memoryview) -> bool:
    """Tell whether a packet brings its own parameter sets and a key frame."""
    units = list(_units(data))
    if not (codec := _codec_of(units)):
        return False
    keys = range(16, 22) if codec == "hevc" else (5,)
    return any(_type_of(unit, codec) in keys for unit in units)


class PacketDecoder:
    """Takes every packet in order. Each gives one picture or one `Skipped`, at once or later.

    A picture that is built on a lost or damaged one would be smeared, so after any fault the
    decoder is emptied. FFmpeg then gives nothing until the stream has recovered.
    """

    def __init__(self) -> None:
        self._codec: Codec | None = None
        self._context: av.VideoCodecContext | None = None
        self._frame_numbers = FrameNumbers()
        self._preamble = b""
        """Parameter sets that came in a message of their own."""
        self._count = 0
        self._pending: dict[int, int] = {}
        """The stamp of each packet whose picture has not come out, by the packet's number."""
        self._is_flowing = False
        self._newest_ns: int | None = None
        self._steps_ns: deque[int] = deque(maxlen=MOST_REORDERED)

    def decode(self, data: memoryview, stamp_ns: int) -> list[Decoded | Skipped]:
        """Return the pictures that are ready, in the order in which they are shown."""
        try:
            units = list(_units(data))
        except BadMessageError as error:
            return [*self.flush(), Skipped(error.cause, error.detail)]
        ready = self._follow_codec(_codec_of(units))
        if not (self._codec and self._context):
            return [WAITING]
        is_whole = self._codec != "h264" or self._frame_numbers.follow(units)
        if not any(_is_slice(unit, self._codec) for unit in units):
            self._preamble = (self._preamble + data)[-_MOST_PREAMBLE_BYTES:]
            return ready
        if self._is_after_a_pause(stamp_ns) or not is_whole:
            ready += self.flush()
        packet, self._preamble = av.Packet(self._preamble + data), b""
        packet.pts = self._count = self._count + 1
        self._pending[self._count] = stamp_ns
        try:
            return ready + self._stamped(self._context.decode(packet))
        except av.FFmpegError as error:
            del self._pending[self._count]
            fault = Skipped("undecodable video", f"FFmpeg refuses a packet: {error.strerror}")
            fault = fault if self._is_flowing or is_entry_point(data) else WAITING
            return [*ready, *self.flush(), fault]

    def flush(self) -> list[Decoded | Skipped]:
        """Return the pictures that are held back for reordering, and wait for a key frame."""
        ready: list[Decoded | Skipped] = []
        if self._context:
            try:
                ready = self._stamped(self._context.decode(None))
            except av.FFmpegError:
                ready = []
            self._context.flush_buffers()
        ready += [WAITING] * len(self._pending)
        self._pending, self._is_flowing = {}, False
        return ready

    def _follow_codec(self, codec: Codec | None) -> list[Decoded | Skipped]:
        """The bytes tell it, since format texts name encoders as often as codecs."""
        if codec in (None, self._codec):
            return []
        ready = self.flush()
        self._codec, self._context = codec, av.VideoCodecContext.create(codec, "r")
        # Each further thread would hold a picture back. Without `explode`, damage is painted over.
        self._context.thread_count = 1
        self._context.options = {**DECODER_OPTIONS, "err_detect": "explode"}
        return ready

    def _is_after_a_pause(self, stamp_ns: int) -> bool:
        step_ns = 0 if self._newest_ns is None else stamp_ns - self._newest_ns
        is_pause = bool(self._steps_ns) and abs(step_ns) > _LOST_STEPS * max(self._steps_ns)
        if step_ns > 0:
            self._steps_ns.append(step_ns)
        if step_ns >= 0 or is_pause:
            self._newest_ns = stamp_ns
        return is_pause

    def _stamped(self, frames: list[av.VideoFrame]) -> list[Decoded | Skipped]:
        ready: list[Decoded | Skipped] = []
        for frame in frames:
            if frame.pts in self._pending and not frame.is_corrupt:
                ready += self._given_up(frame.pts)
                ready.append(Decoded(self._take_stamp(frame.pts), frame))
                self._is_flowing = True
        overdue = [number for number in self._pending if number < self._count - MOST_REORDERED]
        return ready + self._without(overdue)

    def _given_up(self, shown: int) -> list[Skipped]:
        """The first picture after a fault tells which packets were of no use."""
        if self._is_flowing:
            return []
        stamp_ns = self._pending[shown]
        return self._without([n for n, ns in self._pending.items() if n < shown or ns < stamp_ns])

    def _take_stamp(self, shown: int) -> int:
        """Some drivers stamp packets as they send them, which B-frames put out of order."""
        if self._context and self._context.has_b_frames:
            pending = self._pending
            first = min((number for number in pending if number <= shown), key=pending.__getitem__)
            pending[first], pending[shown] = pending[shown], pending[first]
        return self._pending.pop(shown)

    def _without(self, numbers: list[int]) -> list[Skipped]:
        for number in numbers:
            del self._pending[number]
        return [WAITING] * len(numbers)


def _units(data: memoryview) -> Iterator[bytes]:
    """Yield the beginning of each NAL unit, or raise `BadMessageError`."""
    if not is_annex_b(data):
        raise BadMessageError("undecodable video", "a packet is not H.264 or H.265 in Annex B form")
    for number, start in enumerate(_START.finditer(data)):
        if number == _MOST_UNITS:
            raise BadMessageError("undecodable video", f"a packet has over {number:,} NAL units")
        yield bytes(data[start.end() : start.end() + _UNIT_BYTES])


def _codec_of(units: list[bytes]) -> Codec | None:
    """Only parameter sets tell. Nothing can be decoded ahead of the first ones anyway."""
    if any(unit.startswith(_HEVC_PARAMETERS) for unit in units):
        return "hevc"
    return "h264" if any(_type_of(unit, "h264") == _H264_SEQUENCE for unit in units) else None


def _type_of(unit: bytes, codec: Codec) -> int:
    return unit[0] >> 1 & 63 if codec == "hevc" else unit[0] & 31


def _is_slice(unit: bytes, codec: Codec) -> bool:
    return _type_of(unit, codec) in (range(32) if codec == "hevc" else range(1, 6))
