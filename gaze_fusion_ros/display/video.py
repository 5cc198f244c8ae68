"""The overlay as a replay's video."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2

from gaze_fusion_ros.adapters.replay import Output
from gaze_fusion_ros.display.overlay import Timecodes, draw_overlay
from gaze_fusion_ros.formats.replay_folder import VIDEO
from gaze_fusion_ros.formats.video.encoder import h264_encoder
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.support.arrays import Image

_OPTIONS = {
    "preset": "superfast",
    "crf": "23",
    "bf": "0",
    "g": "60",
    # OpenCV converts by BT.601. Untagged, players would take a large picture for BT.709.
    "x264-params": "colormatrix=smpte170m:colorprim=bt709:transfer=bt709",
}
_TICKS_PER_S = 90_000
_LONGEST_STEP_S = 5  # More is a clock that jumps, and nobody wants to sit through it.
_USUAL_RATE_HZ = 10  # Holds until two stamps tell.


class VideoFile:
    """An H.264 file that browsers play. It takes its size from its first picture."""

    def __init__(self, path: Path) -> None:
        self._encoder = h264_encoder()
        # FFmpeg would take what comes before a colon in a relative path for a protocol.
        self._file = av.open(str(path.absolute()), "w", "mp4", options={"movflags": "+faststart"})
        self._stream: Any = None
        self._stamp_ns = self._ticks = 0
        self._step_ticks = _TICKS_PER_S // _USUAL_RATE_HZ

    def add(self, stamp_ns: int, picture: Image) -> None:
        """Append a picture. Where the stamps go back or jump, the video goes on at its pace."""
        if self._stream is None:
            self._begin(picture)
        else:
            step_s = (stamp_ns - self._stamp_ns) / 1e9
            if 0 < step_s <= _LONGEST_STEP_S:
                self._step_ticks = max(round(step_s * _TICKS_PER_S), 1)
            self._ticks += self._step_ticks
        self._stamp_ns = stamp_ns
        planes: Any = cv2.cvtColor(self._fitted(picture), cv2.COLOR_BGR2YUV_I420)
        frame = av.VideoFrame.from_ndarray(planes, format="yuv420p")
        frame.pts, frame.time_base = self._ticks, Fraction(1, _TICKS_PER_S)
        self._encode(frame)

    def close(self) -> None:
        """Write what the encoder still holds, and the index."""
        with self._file:
            if self._stream is not None:
                self._encode(None)

    def _begin(self, picture: Image) -> None:
        stream: Any = self._file.add_stream(self._encoder, rate=_USUAL_RATE_HZ, options=_OPTIONS)
        context = stream.codec_context
        context.height, context.width = (size + size % 2 for size in picture.shape[:2])
        context.pix_fmt = "yuv420p"
        stream.time_base = context.time_base = Fraction(1, _TICKS_PER_S)
        context.thread_type = "FRAME"  # Encodes while the next frame is processed.
        self._stream = stream

    def _fitted(self, picture: Image) -> Any:
        """Colour is stored for squares of four pixels, so an odd side repeats its last line."""
        width, height = self._stream.codec_context.width, self._stream.codec_context.height
        rows, columns = height - picture.shape[0], width - picture.shape[1]
        if not {rows, columns} <= {0, 1}:
            return cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)
        if rows or columns:
            return cv2.copyMakeBorder(picture, 0, rows, 0, columns, cv2.BORDER_REPLICATE)
        return picture

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._step_ticks  # Without one, players leave the last frame out.
            self._file.mux(packet)


@contextmanager
def _filming(path: Path) -> Iterator[Callable[[Frame, FrameResult], None]]:
    timecodes = Timecodes()
    with closing(VideoFile(path)) as video:
        yield lambda frame, result: video.add(
            result.stamp_ns, draw_overlay(frame, result, timecodes.add(frame))
        )


OVERLAY_VIDEO = Output(VIDEO, _filming)
"""For the `outputs` of `replay`."""
