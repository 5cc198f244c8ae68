"""A map of levels as colour over a picture."""

import cv2
import numpy as np

from gaze_fusion_ros.arrays import Floats, Image

_DIMMED = np.full((3, 3), 0.2)
"""Takes a colour to 60% of its grey."""


def tinted(background: Image, level: Floats, max_opacity: float = 0.9) -> Image:
    """Return levels from 0 to 1 in colour, over a dimmed grey picture of the same size."""
    colours = cv2.applyColorMap((255 * level).astype(np.uint8), cv2.COLORMAP_INFERNO)
    opacity = np.minimum(3 * level, max_opacity, dtype=np.float32)
    grey = cv2.transform(background, _DIMMED)
    return np.asarray(cv2.blendLinear(colours, grey, opacity, 1 - opacity), np.uint8)
