"""An eye camera's video file, as grey frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from gaze_fusion_ros.arrays import Image
from gaze_fusion_ros.errors import GazeFusionError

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
    """Yield the frames in the order in which they are shown."""
    count = 0
    # An open file, because FFmpeg would take a name with a colon for an address.
    with path.open("rb") as file:
        try:
            with av.open(file, "r") as container:
                for stream in container.streams.video[:1]:
                    # Handing frames this small to other threads costs more than decoding them.
                    stream.codec_context.thread_count = 1
                    for frame in container.decode(stream):
                        untimed_ns = count * _ASSUMED_PERIOD_NS
                        stamp_ns = untimed_ns if frame.pts is None else round(frame.time * 1e9)
                        yield EyeFrame(stamp_ns, _grey(frame))
                        count += 1
        except (av.FFmpegError, OSError) as error:
            if count:
                raise GazeFusionError(
                    f"{path} is damaged after {count} frames ({error.strerror}). "
                    "Copy it again, or re-encode it with ffmpeg to skip the damage."
                ) from error
    if not count:
        raise GazeFusionError(
            f"{path} is not an image or a video, or is damaged. "
            "Give JPEG or PNG files, or a video such as MP4 or AVI."
        )


def _grey(frame: av.VideoFrame) -> Image:
    if frame.format.name not in _LUMA_FIRST:
        frame = frame.reformat(format="gray")
    plane = frame.planes[0]
    rows = np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)
    return rows[: frame.height, : frame.width]
