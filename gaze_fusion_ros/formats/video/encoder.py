"""Pictures as H.264 packets, one each and at once, as a camera's encoder sends them."""

from fractions import Fraction
from typing import cast

import av
from av.video.frame import PictureType

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.arrays import Image

_ENCODER = "libx264"
# Whoever joins the stream, or loses a packet, is blind until the next key frame.
_KEY_EVERY_NS = 10**9
# A reader takes a pause in the stamps for lost packets.
_PAUSE_PERIODS = 3


def h264_encoder() -> str:
    """Return the encoder's name, or raise `GazeFusionError`."""
    if _ENCODER not in av.codecs_available:
        raise GazeFusionError(
            f"this build of PyAV has no {_ENCODER} to write video with. "
            "Install its wheel: pip install --force-reinstall --only-binary av av"
        )
    return _ENCODER


class PacketEncoder:
    """Keeps a quality that looks lossless, as far as the bytes allow."""

    def __init__(self, size: tuple[int, int], period_ns: int, bytes_a_picture: float) -> None:
        context = self._context = cast(
            "av.VideoCodecContext", av.CodecContext.create(h264_encoder(), "w")
        )
        context.width, context.height = size
        context.pix_fmt = "yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p"
        context.framerate = Fraction(10**9, period_ns).limit_denominator(1001)
        context.time_base = 1 / context.framerate
        most_bps = max(round(8e9 * bytes_a_picture / period_ns), 100_000)
        context.options = {
            "preset": "veryfast",
            "tune": "zerolatency",
            "crf": "18",
            "maxrate": str(most_bps),
            "bufsize": str(2 * most_bps),
            "forced-idr": "1",
        }
        self._pause_ns = _PAUSE_PERIODS * period_ns
        self._count = self._key_ns = self._last_ns = 0

    def encode(self, stamp_ns: int, image: Image) -> bytes:
        """Return the next picture's packet, in Annex B form."""
        frame = av.VideoFrame.from_ndarray(image, format="bgr24")
        if stamp_ns - self._key_ns >= _KEY_EVERY_NS or stamp_ns - self._last_ns > self._pause_ns:
            frame.pict_type, self._key_ns = PictureType.I, stamp_ns
        frame.pts, self._count, self._last_ns = self._count, self._count + 1, stamp_ns
        (packet,) = self._context.encode(frame)
        return bytes(packet)
