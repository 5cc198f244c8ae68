"""The pupil in one image, and from frame to frame."""

import math

import numpy as np

from gaze_fusion_ros.arrays import Image
from gaze_fusion_ros.eye.pupil.hough import dark_circles
from gaze_fusion_ros.eye.pupil.outline import Pyramid, trace
from gaze_fusion_ros.eye.pupil.rays import RIM
from gaze_fusion_ros.samples import Pupil


def find_pupil(grey: Image) -> Pupil | None:
    """Return the pupil in an infrared image of one eye, or None if there is none to see."""
    image = Pyramid(np.ascontiguousarray(grey))
    for guess in dark_circles(image.grey):
        outline = trace(image, guess)
        if outline and (support := float(np.mean(abs(outline.edges - RIM) < 0.8))) > 0.7:
            x, y, major, minor, angle = outline.ellipse
            return Pupil((x, y), (2 * major, 2 * minor), math.degrees(angle) % 180, support)
    return None


class PupilTracker:
    """Follows one eye's pupil."""

    def update(self, stamp_ns: int, grey: Image) -> Pupil | None:  # noqa: ARG002
        """Return the pupil in the next frame."""
        return find_pupil(grey)
