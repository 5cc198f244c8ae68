"""From pupils, or a vendor's gaze, to one calibrated line of sight in the scene camera."""

from __future__ import annotations

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.eye.calibration.model import (
    EYES,
    Calibration,
    Mapping,
    Source,
    angles_of,
    direction_of,
)
from gaze_fusion_ros.samples import HeadGaze, PupilSample

# The two eye cameras run freely. An older reading of the other eye would smear a saccade.
_TOGETHER_NS = 20_000_000
# A calibration does not show what driving adds: vibration, sunlight and a changing pupil.
_LEAST_SIGMA_DEG = 0.5
# Two eyes that differ by more than this cannot both be right.
_SQUINT_DEG = 6.0


class LineOfSight:
    """Without a calibration, the vendor's gaze is taken as it is, and pupils are of no use."""

    def __init__(self, calibration: Calibration | None) -> None:
        self._calibration = calibration
        self._eyes: dict[Source, tuple[int, Floats, float]] = {}
        self._has_vendor_gaze = False

    def of(self, sample: HeadGaze | PupilSample) -> HeadGaze | None:
        """Return the gaze, or None for a source that is not in use, or raise `BadMessageError`."""
        mappings = self._calibration.mappings if self._calibration else {}
        uses_pupils = bool(self._calibration and self._calibration.uses_pupils)
        if isinstance(sample, HeadGaze):
            self._has_vendor_gaze = True
            return None if uses_pupils else _corrected(sample, mappings.get("tracker"))
        if not (uses_pupils or self._has_vendor_gaze):
            raise BadMessageError("pupils without a calibration", "they give no gaze")
        mapping = mappings.get(EYES[sample.eye])
        return self._from_pupil(sample, mapping) if mapping else None

    def _from_pupil(self, sample: PupilSample, mapping: Mapping) -> HeadGaze:
        eye, stamp_ns = EYES[sample.eye], sample.stamp_ns
        if sample.image_size != mapping.image_size:
            raise BadMessageError(
                "eye image of another size",
                f"{eye} is {sample.image_size}, and was calibrated at {mapping.image_size}",
            )
        self._eyes.pop(eye, None)
        if sample.pupil:
            self._eyes[eye] = stamp_ns, *mapping.apply(sample.pupil.center_px)
        recent = [e[1:] for e in self._eyes.values() if abs(stamp_ns - e[0]) <= _TOGETHER_NS]
        if not recent or np.hypot(*recent[0][0] - recent[-1][0]) > _SQUINT_DEG:
            return HeadGaze(stamp_ns, None)
        angles_deg, sigmas_deg = map(np.array, zip(*recent, strict=True))
        sigmas_deg = np.maximum(sigmas_deg, _LEAST_SIGMA_DEG)
        weights = sigmas_deg**-2 / (sigmas_deg**-2).sum()
        # The eyes share most of their error, so a second one does not lessen it.
        return HeadGaze(stamp_ns, direction_of(weights @ angles_deg), float(weights @ sigmas_deg))


def _corrected(gaze: HeadGaze, mapping: Mapping | None) -> HeadGaze:
    if mapping is None or gaze.direction is None:
        return gaze
    right_deg, down_deg = angles_of(gaze.direction)
    angles_deg, sigma_deg = mapping.apply((right_deg, down_deg))
    return HeadGaze(gaze.stamp_ns, direction_of(angles_deg), max(sigma_deg, _LEAST_SIGMA_DEG))
