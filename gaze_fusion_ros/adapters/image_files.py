"""Pictures on disk."""

from pathlib import Path

import cv2
import numpy as np

from gaze_fusion_ros.arrays import Image
from gaze_fusion_ros.errors import GazeFusionError


def read_image(path: Path) -> Image:
    """Return a picture in BGR, upright as a viewer shows it."""
    content = np.frombuffer(path.read_bytes(), np.uint8)
    image = cv2.imdecode(content, cv2.IMREAD_COLOR) if content.size else None
    if image is None:
        raise GazeFusionError(f"{path} is not an image, or is damaged. Give JPEG or PNG files.")
    return np.asarray(image, np.uint8)
