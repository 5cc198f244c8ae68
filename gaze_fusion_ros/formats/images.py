"""From image messages and files to blue, green and red pixels."""

from __future__ import annotations

import re
import struct
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.Image import DecompressionBombError
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile
from PIL.PpmImagePlugin import PpmImageFile
from PIL.TiffImagePlugin import TiffImageFile
from PIL.WebPImagePlugin import WebPImageFile

from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.support.arrays import Image
from gaze_fusion_ros.support.limits import IMAGE_PIXELS, MESSAGE_BYTES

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

WRONG_SIZE = "image size differs from the camera model"
_UNDECODABLE = "undecodable image"


@dataclass(frozen=True, slots=True)
class _Encoding:
    channels: int
    to_bgr: int | None
    """OpenCV's conversion code."""
    bits: int = 8
    rows_per_line: float = 1
    """Above 1 where the colour planes follow the brightness plane."""


# OpenCV names a Bayer pattern by its second row, and ROS by its first.
_BAYER = {
    "bayer_rggb": cv2.COLOR_BayerBG2BGR,
    "bayer_bggr": cv2.COLOR_BayerRG2BGR,
    "bayer_gbrg": cv2.COLOR_BayerGR2BGR,
    "bayer_grbg": cv2.COLOR_BayerGB2BGR,
}
_LAYOUTS = {
    "bgr": (3, None),
    "rgb": (3, cv2.COLOR_RGB2BGR),
    "bgra": (4, cv2.COLOR_BGRA2BGR),
    "rgba": (4, cv2.COLOR_RGBA2BGR),
    "mono": (1, cv2.COLOR_GRAY2BGR),
    **{name: (1, code) for name, code in _BAYER.items()},
}
_ENCODINGS = {
    **{
        f"{name}{bits}": _Encoding(*layout, bits)
        for name, layout in _LAYOUTS.items()
        for bits in (8, 16)
    },
    **{
        f"{bits}uc{_LAYOUTS[name][0]}": _Encoding(*_LAYOUTS[name], bits)
        for name in ("mono", "bgr", "bgra")
        for bits in (8, 16)
    },
    **dict.fromkeys(("yuv422", "uyvy"), _Encoding(2, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), _Encoding(2, cv2.COLOR_YUV2BGR_YUYV)),
    "nv12": _Encoding(1, cv2.COLOR_YUV2BGR_NV12, rows_per_line=1.5),
    "nv21": _Encoding(1, cv2.COLOR_YUV2BGR_NV21, rows_per_line=1.5),
}
_JPEG_FLAGS = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}


def decode_image(message: Any, intrinsics: Intrinsics | None, shrink: int) -> Image:
    """Return the pixels, which may be a view of the message, or raise `BadMessageError`.

    A JPEG comes out `shrink` times smaller, rounded up. Any other image keeps its size.
    """
    data = np.frombuffer(message.data, np.uint8)
    try:
        if hasattr(message, "encoding"):
            check_size(message.width, message.height, intrinsics)
            return _raw(message, data)
        return _compressed(message.format, data, intrinsics, shrink)
    except cv2.error as error:
        raise BadMessageError(_UNDECODABLE, f"OpenCV refuses it: {error.err}") from error


def read_image(path: Path) -> Image:
    """Return a picture in BGR, upright as a viewer shows it."""
    is_plausible = path.stat().st_size <= 2 * MESSAGE_BYTES  # The largest picture, unpacked.
    content = path.read_bytes() if is_plausible else b""
    if size := stated_size(content):
        try:
            check_area(*size)
            with suppress(cv2.error):
                flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
                if (image := cv2.imdecode(np.frombuffer(content, np.uint8), flags)) is not None:
                    return eight_bit(image)
        except BadMessageError as error:
            raise GazeFusionError(
                f"Cannot use {path}: {error.detail}. Give a JPEG or PNG file of a camera's size."
            ) from error
    raise GazeFusionError(f"{path} is not an image, or is damaged. Give JPEG or PNG files.")


def eight_bit(pixels: Any) -> Image:
    """Return samples of any depth in 8 bits, or raise `BadMessageError`."""
    if pixels.dtype.kind != "u":
        raise BadMessageError(_UNDECODABLE, f"its samples are {pixels.dtype}")
    if pixels.itemsize > 1:
        # Sensors of 10 and 12 bits fill only the low bits, and would come out black.
        peak = pixels.max()
        bits = next((bits for bits in (10, 12) if peak < 2**bits), 16)
        pixels = (pixels >> (bits - 8)).astype(np.uint8)
    return np.asarray(pixels)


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


def check_area(width: int, height: int) -> None:
    """Raise `BadMessageError` for a size beyond the limit."""
    if width * height > IMAGE_PIXELS:
        raise BadMessageError(
            "image too large", f"{width}x{height} is over the limit of {IMAGE_PIXELS:,} pixels"
        )


def _compressed(format_text: str, data: Image, intrinsics: Intrinsics | None, shrink: int) -> Image:
    # The format text is often wrong, so it is asked only what the bytes cannot say: whether one
    # channel is a Bayer mosaic.
    mosaic = next((code for name, code in _BAYER.items() if format_text.startswith(name)), None)
    if mosaic is not None or data[:2].tobytes() != b"\xff\xd8":
        flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
    else:
        flags = _JPEG_FLAGS[shrink]
    pixels = None
    if size := stated_size(data.tobytes()):
        check_size(*size, intrinsics)
        # The calibration is of the sensor's own rows and columns, whatever EXIF says.
        pixels = cv2.imdecode(data, flags | cv2.IMREAD_IGNORE_ORIENTATION)
    if pixels is None:
        raise BadMessageError(
            _UNDECODABLE, f"{len(data)} bytes of format {format_text!r} are no whole JPEG or PNG"
        )
    if pixels.ndim == 3:
        return _bgr(pixels, None)
    return _bgr(pixels, cv2.COLOR_GRAY2BGR if mosaic is None else mosaic)


def _raw(message: Any, data: Image) -> Image:
    encoding = _ENCODINGS.get(message.encoding.lower())
    if encoding is None:
        raise BadMessageError("unknown image encoding", f"{message.encoding!r} is not supported")
    rows = int(message.height * encoding.rows_per_line)
    row_bytes = message.width * encoding.channels * encoding.bits // 8
    step = message.step
    if step < row_bytes:
        # Drivers leave `step` at 0 or count it in pixels. The length then has to settle it.
        padded = step == 0 and len(data) % rows == 0
        step = len(data) // rows if padded or len(data) == rows * row_bytes else 0
    if step < row_bytes or len(data) < step * (rows - 1) + row_bytes:
        raise BadMessageError(
            "image data does not fit its size",
            f"{message.width}x{message.height} {message.encoding} needs {rows} rows of "
            f"{row_bytes} bytes, but step is {message.step} and there are {len(data)} bytes",
        )
    sample = np.dtype(f"{'>' if message.is_bigendian else '<'}u{encoding.bits // 8}")
    shape = rows, message.width, encoding.channels
    strides = step, encoding.channels * sample.itemsize, sample.itemsize
    return _bgr(np.ndarray(shape, sample, data, strides=strides), encoding.to_bgr)


def _bgr(pixels: Any, to_bgr: int | None) -> Image:
    pixels = eight_bit(pixels)
    return np.asarray(pixels if to_bgr is None else cv2.cvtColor(pixels, to_bgr))


def check_size(width: int, height: int, intrinsics: Intrinsics | None) -> None:
    """Refuse another size than CameraInfo's: nothing says whether it was scaled or cropped."""
    if not (width and height):
        raise BadMessageError(_UNDECODABLE, f"its size is {width}x{height}")
    check_area(width, height)
    if intrinsics and (width, height) != (intrinsics.width, intrinsics.height):
        raise BadMessageError(
            WRONG_SIZE,
            f"the image is {width}x{height} and the camera model is for "
            f"{intrinsics.width}x{intrinsics.height}",
        )


def _jpeg_size(content: bytes) -> tuple[int, int] | None:
    at = 0
    while segment := _JPEG_SEGMENT.search(content, at):
        if ord(segment[1]) in _JPEG_FRAMES:
            height, width = struct.unpack_from(">xHH", content, segment.end())
            return width, height
        at = segment.end() + max(int.from_bytes(segment[2], "big") - 2, 0)
    return None
