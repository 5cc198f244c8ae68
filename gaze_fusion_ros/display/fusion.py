"""Laplacian-pyramid fusion: Algorithm 2 of the cooperative perception paper.

Its step 6 swaps the two images. Here the mask selects the patch B, and the image A is the rest.

A pyramid is linear, so the result is A plus the masked pyramid of B - A, collapsed. That sum is
zero beyond the reach of the filters, so one pyramid of a small window does the work of two of the
whole image.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import cv2
import numpy as np

from gaze_fusion_ros.support.arrays import Floats, Image

Window: TypeAlias = tuple[slice, slice]
"""Rows, then columns."""

# In pixels of the coarsest level: the five-tap filter spreads by two going down, and two going up.
_REACH = 4


@dataclass(frozen=True, slots=True)
class Disc:
    """The binary mask, in pixels. It may lie partly or wholly outside the image."""

    x: float
    y: float
    radius: float

    def mask(self, window: Window) -> Floats:
        """Return 1 for each pixel of the window that lies in the disc, and 0 for the others."""
        rows, columns = (np.arange(span.start, span.stop) for span in window)
        is_inside = (columns - self.x) ** 2 <= self.radius**2 - (rows[:, None] - self.y) ** 2
        return np.asarray(is_inside, np.float32)


def fuse(image: Image, patch: Callable[[Window], Image], disc: Disc, levels: int) -> None:
    """Blend another picture into the disc, in place, through so many halvings.

    `patch` returns the other picture's pixels in one window, so the rest need not exist.
    """
    rows = _span(disc.y, disc.radius, image.shape[0], levels)
    columns = _span(disc.x, disc.radius, image.shape[1], levels)
    window = rows, columns
    if rows.start < rows.stop and columns.start < columns.stop:
        difference = cv2.subtract(patch(window), image[window], dtype=cv2.CV_32F)
        change = _masked(difference, disc.mask(window), levels)
        image[window] = cv2.add(image[window], change, dtype=cv2.CV_8U)


def _span(centre: float, radius: float, size: int, levels: int) -> slice:
    """Begin on the coarsest level's grid, so that each halving keeps the whole image's samples."""
    step = 2**levels
    first = math.floor((centre - radius) / step) - _REACH
    last = math.ceil((centre + radius) / step) + _REACH
    return slice(max(first * step, 0), min(last * step, size))


def _masked(level: Any, mask: Any, levels: int) -> Any:
    """Turn a Gaussian level into its Laplacian pyramid, weighted by the mask's and collapsed.

    It works in place, as fresh memory costs more than the arithmetic.
    """
    if not levels:
        return level * mask[..., None]
    size, coarser = mask.shape[::-1], cv2.pyrDown(level)
    spare = cv2.pyrUp(coarser, dstsize=size)
    level -= spare
    level *= cv2.cvtColor(mask, cv2.COLOR_GRAY2BGR, spare)
    level += cv2.pyrUp(_masked(coarser, cv2.pyrDown(mask), levels - 1), spare, size)
    return level
