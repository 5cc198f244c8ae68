"""From one eye camera's messages to its pupils, for replay and the pupil node alike."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np

from gaze_fusion_ros.adapters.images import decode_image
from gaze_fusion_ros.samples import PupilSample


class EyeCamera:
    """The first (0) or the second (1)."""

    def __init__(self, eye: int) -> None:
        # Imported here, as its compiled code takes a while to load and most drives need none.
        from gaze_fusion_ros.eye.pupil.tracker import PupilTracker

        self._eye, self._tracker = eye, PupilTracker()

    def read(self, message: Any, stamp_ns: int) -> PupilSample:
        """Track the pupil into this image, or raise `BadMessageError`."""
        grey = np.asarray(
            cv2.cvtColor(decode_image(message, None, 1), cv2.COLOR_BGR2GRAY), np.uint8
        )
        height, width = grey.shape
        return PupilSample(
            stamp_ns, self._eye, (width, height), self._tracker.update(stamp_ns, grey)
        )
