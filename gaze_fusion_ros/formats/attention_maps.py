"""Maps of attention as files: grey pictures, and NumPy arrays."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.images import read_image
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.limits import IMAGE_PIXELS
from gaze_fusion_ros.support.names import distinct_names


def map_names(pictures: Iterable[Path]) -> list[str]:
    """Return the name of each picture's map."""
    return distinct_names((picture.stem for picture in pictures), ".png")


def grey_png(attention: Floats, size: tuple[int, int]) -> bytes:
    """Return a map at this width and height, in proportion to it, with white at its peak."""
    levels = cv2.resize(attention * (255 / attention.max()), size, interpolation=cv2.INTER_CUBIC)
    levels *= 255 / levels.max()
    return cv2.imencode(".png", cv2.convertScaleAbs(np.maximum(levels, 0, out=levels)))[1].tobytes()


def read_map(path: Path) -> Floats:
    """Return the rows and columns of a grey picture or a .npy file, or raise `GazeFusionError`."""
    if path.suffix.lower() != ".npy":
        blue, green, red = cv2.split(read_image(path))
        if not (np.array_equal(blue, green) and np.array_equal(blue, red)):
            raise GazeFusionError(f"{path} is in colour, so it is no map. Give grey ones, or .npy.")
        # A camera's picture is cut to 8 bits, which would leave nothing of small counts in 16.
        return np.asarray(
            cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH), np.float32
        )
    try:
        values = np.lib.format.open_memmap(path, mode="r")
    except ValueError:
        raise GazeFusionError(f"{path} is damaged, or no array of numbers. Save it anew.") from None
    is_map = values.ndim == 2 and values.dtype.kind in "buif" and 0 < values.size <= IMAGE_PIXELS
    if not (is_map and np.isfinite(values).all()):
        raise GazeFusionError(
            f"{path} holds {values.shape} of {values.dtype}. Give rows x columns of finite numbers."
        )
    return np.array(values, np.float32)
