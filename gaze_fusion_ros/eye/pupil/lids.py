"""Whether a lid has reached the pupil."""

import numpy as np

from gaze_fusion_ros.eye.pupil.outline import Outline
from gaze_fusion_ros.eye.pupil.rays import RAYS, RIM

_NEAR, _FAR = RIM + 3, RIM + 7
"""A lid is bright at both these samples, a glint only at the first, sclera only at the second."""
_LID_RAYS = RAYS // 8
_SKIN_OVER_IRIS = 1.4
"""In infrared a lid is brighter than the iris by at least this factor."""


def is_under_lid(outline: Outline) -> bool:
    """Say whether an eighth of the outline borders on skin, not on iris."""
    outside = np.sort(np.minimum(outline.levels[:, _NEAR], outline.levels[:, _FAR]))
    return bool(outside[-_LID_RAYS] > _SKIN_OVER_IRIS * outside[RAYS // 2])
