"""From one eye camera's messages to its pupils, for replay and the pupil node alike."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np

from gaze_fusion_ros.adapters.images import decode_image
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.eye.frozen import Repeats, is_same_picture
from gaze_fusion_ros.samples import PupilSample

# A frozen picture would pass for a steady look, once it has lasted about this long.
_FROZEN_S = 0.1


class EyeCamera:
    """The first (0) or the second (1)."""

    def __init__(self, eye: int) -> None:
        # Imported here, as its compiled code takes a while to load and most drives need none.
        from gaze_fusion_ros.eye.pupil.tracker import PupilTracker

        self._eye, self._tracker = eye, PupilTracker()
        self._repeats = Repeats(is_same_picture)

    def read(self, message: Any, stamp_ns: int) -> PupilSample:
        """Track the pupil into this image, or raise `BadMessageError`."""
        grey = np.asarray(
            cv2.cvtColor(decode_image(message, None, 1), cv2.COLOR_BGR2GRAY), np.uint8
        )
        if self._repeats.take(stamp_ns, grey) > _FROZEN_S:
            raise BadMessageError("frozen eye image", "the camera repeats one picture")
        height, width = grey.shape
        return PupilSample(
            stamp_ns, self._eye, (width, height), self._tracker.update(stamp_ns, grey)
        )
