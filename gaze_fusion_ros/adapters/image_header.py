"""An encoded picture's size, known before any memory is spent on its pixels."""

from __future__ import annotations

import re
import struct
from contextlib import suppress
from io import BytesIO

from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.Image import DecompressionBombError
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile
from PIL.PpmImagePlugin import PpmImageFile
from PIL.TiffImagePlugin import TiffImageFile
from PIL.WebPImagePlugin import WebPImageFile

from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.limits import IMAGE_PIXELS

# Not `Image.open`, which has a limit of its own that only a global setting moves.
_FORMATS = BmpImageFile, PpmImageFile, TiffImageFile, WebPImageFile, GifImageFile, Jpeg2KImageFile
_NOT_THIS_KIND = (
    SyntaxError,
    OSError,
    ValueError,
    OverflowError,
    struct.error,
    DecompressionBombError,
)
_PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
# The markers that have a length, and those of them that start a frame (ITU-T T.81, table B.1).
_JPEG_SEGMENT = re.compile(rb"\xff([\x02-\xcf\xda-\xfe])(..)", re.DOTALL)
_JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def stated_size(content: bytes) -> tuple[int, int] | None:
    """Return the width and height in a picture's header, or None if it has none that we know."""
    # Pillow would read these two's metadata as well, and refuse flaws that the decoder passes over.
    with suppress(struct.error):
        if content.startswith(b"\xff\xd8"):
            return _jpeg_size(content)
        if content.startswith(_PNG_START):
            return struct.unpack_from(">II", content, len(_PNG_START))
    for kind in _FORMATS:
        with suppress(*_NOT_THIS_KIND):
            return kind(BytesIO(content)).size
    return None


def _jpeg_size(content: bytes) -> tuple[int, int] | None:
    at = 0
    while segment := _JPEG_SEGMENT.search(content, at):
        if ord(segment[1]) in _JPEG_FRAMES:
            height, width = struct.unpack_from(">xHH", content, segment.end())
            return width, height
        at = segment.end() + max(int.from_bytes(segment[2], "big") - 2, 0)
    return None


def check_area(width: int, height: int) -> None:
    """Raise `BadMessageError` for a size beyond the limit."""
    if width * height > IMAGE_PIXELS:
        raise BadMessageError(
            "image too large", f"{width}x{height} is over the limit of {IMAGE_PIXELS:,} pixels"
        )
