"""What an image sensor adds."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from gaze_fusion_ros.arrays import Image

_OFFSETS = 4096


class Sensor:
    """Adds noise. Without it, the image of a standing vehicle would pass for a frozen camera."""

    def __init__(self, rng: Generator, sigma: float) -> None:
        self._rng, self._sigma = rng, sigma
        self._noise = np.empty(0, np.uint8)

    def expose(self, image: Image) -> Image:
        """Return one exposure of a picture."""
        # Drawing the noise costs more than the picture, so each image takes a slice of one draw.
        if len(self._noise) != image.size + _OFFSETS:
            draws = self._rng.standard_normal(image.size + _OFFSETS, np.float32)
            self._noise = np.rint(128 + self._sigma * draws).astype(np.uint8)
        noise = self._noise[self._rng.integers(_OFFSETS) :][: image.size].reshape(image.shape)
        return np.asarray(cv2.addWeighted(image, 1, noise, 1, -128), np.uint8)
