"""An eye camera's video file, as grey frames."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from gaze_fusion_ros.adapters.images import eight_bit
from gaze_fusion_ros.arrays import Image
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.limits import IMAGE_PIXELS

_LIMIT = {"max_pixels": str(IMAGE_PIXELS)}
_LUMA_FIRST = {"gray", "nv12", "yuv420p", "yuv422p", "yuv444p", "yuvj420p", "yuvj422p", "yuvj444p"}
"""Formats whose first plane is the grey image, which then needs no conversion."""
_ASSUMED_PERIOD_NS = 33_333_333
"""For a raw stream, whose frames carry no time."""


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
