"""Measures how much an image shows, on a thumbnail, so that the cost is the same at any size."""

from __future__ import annotations

import cv2
import numpy as np

from gaze_fusion_ros.samples import ImageQuality
from gaze_fusion_ros.support.arrays import Floats, Image

_WIDTH_PX, _TILE_PX = 320, 16
_TALLEST_PX = 320
_WHITE = 245
# In grey levels, after smoothing. Sensor noise and vignetting stay below this within a tile.
_LEAST_CONTRAST = 12
# At full gain there is more noise. Its contrast stays below so many times its own slope.
_NOISE_MARGIN = 3
# An edge's slope is compared with its whole height, which is taken over this span.
_EDGE_SPAN = np.ones((9, 9), np.uint8)
_NEIGHBOURS = np.ones((2, 2), np.uint8)


def measure_quality(image: Image, *, is_repeat: bool = False) -> ImageQuality:
    """Return the quality of a BGR or grey image."""
    grey = _thumbnail(image)
    smooth = np.asarray(cv2.blur(grey, (3, 3)), np.uint8)
    heights, slopes = _tile_contrasts(smooth, _EDGE_SPAN), _tile_contrasts(smooth, _NEIGHBOURS)
    noise = np.sort(slopes)[len(slopes) // 10]
    is_textured = heights >= max(_LEAST_CONTRAST, _NOISE_MARGIN * noise)
    return ImageQuality(
        brightness=cv2.mean(grey)[0] / 255,
        saturated_share=int(np.count_nonzero(grey >= _WHITE)) / grey.size,
        textured_share=float(is_textured.mean()),
        sharpness=_sharpness(slopes[is_textured], heights[is_textured]),
        is_repeat=is_repeat,
    )


def _thumbnail(image: Image) -> Image:
    """Sample it without averaging, which would have to read every pixel."""
    height_px = min(_WIDTH_PX * image.shape[0] / image.shape[1], _TALLEST_PX)
    size = _WIDTH_PX, _TILE_PX * max(round(height_px / _TILE_PX), 1)
    small = cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)
    return np.asarray(
        cv2.cvtColor(small, cv2.COLOR_BGR2GRAY) if small.ndim == 3 else small, np.uint8
    )


def _tile_contrasts(grey: Image, window: Image) -> Floats:
    """Return each tile's greatest difference of grey within such a window."""
    contrasts = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, window)
    rows = contrasts.reshape(-1, _TILE_PX, _WIDTH_PX).max(axis=1)
    return np.asarray(rows.reshape(-1, _TILE_PX).max(axis=1), float)


def _sharpness(slopes: Floats, heights: Floats) -> float:
    """Return the slope over the height of the strongest edges, which noise alters least."""
    if not len(heights):
        return 0.0
    strongest = np.argsort(heights, kind="stable")[len(heights) // 2 :]
    # Smoothing has spread a perfect step over three pixels.
    return float(3 * slopes[strongest].sum() / heights[strongest].sum())
