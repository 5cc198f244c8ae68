"""An encoded picture's size, known before any memory is spent on its pixels."""

from __future__ import annotations

import struct
from contextlib import suppress
from io import BytesIO

from PIL.BmpImagePlugin import BmpImageFile
from PIL.Image import DecompressionBombError
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.PpmImagePlugin import PpmImageFile
from PIL.TiffImagePlugin import TiffImageFile
from PIL.WebPImagePlugin import WebPImageFile

from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.limits import IMAGE_PIXELS

# Not `Image.open`, which has a limit of its own that only a global setting moves.
_FORMATS = JpegImageFile, PngImageFile, BmpImageFile, PpmImageFile, TiffImageFile, WebPImageFile
_NOT_THIS_KIND = (
    SyntaxError,
    OSError,
    ValueError,
    OverflowError,
    struct.error,
    DecompressionBombError,
)


def stated_size(content: bytes) -> tuple[int, int] | None:
    """Return the width and height in a picture's header, or None if it has none that we know."""
    for kind in _FORMATS:
        with suppress(*_NOT_THIS_KIND):
            return kind(BytesIO(content)).size
    return None


def check_area(width: int, height: int) -> None:
    """Raise `BadMessageError` for a size beyond the limit."""
    if width * height > IMAGE_PIXELS:
        raise BadMessageError(
            "image too large", f"{width}x{height} is over the limit of {IMAGE_PIXELS:,} pixels"
        )
