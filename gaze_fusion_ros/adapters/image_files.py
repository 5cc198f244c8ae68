"""Pictures on disk."""

from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from gaze_fusion_ros.adapters.image_header import check_area, stated_size
from gaze_fusion_ros.adapters.images import eight_bit
from gaze_fusion_ros.arrays import Image
from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.limits import MESSAGE_BYTES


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
