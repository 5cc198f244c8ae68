"""From pupils, or a vendor's gaze, to one calibrated line of sight, and the glasses' slip.

On a straight road at speed, a driver looks mostly at the road ahead. If that place moves for
minutes on end, it is the glasses that have moved.
"""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.eye.calibration.model import (
    EYES,
    Calibration,
    Mapping,
    angles_of,
    direction_of,
)
from gaze_fusion_ros.results import EgoState
from gaze_fusion_ros.samples import HeadGaze, PupilSample
from gaze_fusion_ros.support.arrays import Floats

# The two eye cameras run freely. An older reading of the other eye would smear a saccade.
_TOGETHER_NS = 20_000_000
# Up to this age, it still shows that the other eye is being followed.
_ALIVE_NS = 70_000_000
# One camera's samples may arrive this many behind the other's.
_KEPT_READINGS = 32
# The pupil node may start this much later than the vendor's gaze.
_PATIENCE_NS = 1_000_000_000
# A calibration does not show what driving adds: vibration, sunlight and a changing pupil.
_LEAST_SIGMA_DEG = 0.5
# Two eyes that differ by more than this cannot both be right.
_SQUINT_DEG = 6.0
# Not every reading has a partner to be compared with, so a disagreement holds for this long.
_DISAGREEMENT_NS = 200_000_000

# Slip is measured in stretches: a minute of straight, fast driving, sampled ten times a second.
_SAMPLE_EVERY_NS, _SAMPLES = 90_000_000, 600
# The first stretches are the reference. The median of the last few outvotes one odd stretch.
_FIRST_STRETCHES, _LAST_STRETCHES = 2, 3
_SLOWEST_MPS, _TIGHTEST_BEND_M = 8.0, 500.0
# The usual place wanders by about this much without any slip.
_WANDER_DEG = 1.5


class LineOfSight:
    """Without a calibration, the vendor's gaze is taken as it is, and pupils are of no use."""

    def __init__(self, calibration: Calibration | None) -> None:
        self._calibration = calibration
        self._eyes = [deque[_Reading](maxlen=_KEPT_READINGS) for _ in EYES]
        self._has_vendor_gaze = False
        self._squint_ns: int | None = None
        self._used_ns: int | None = None

    def of(self, sample: HeadGaze | PupilSample) -> HeadGaze | None:
        """Return the gaze, or None for a source that is not in use, or raise `BadMessageError`."""
        mappings = self._calibration.mappings if self._calibration else {}
        uses_pupils = bool(self._calibration and self._calibration.uses_pupils)
        if isinstance(sample, HeadGaze):
            self._has_vendor_gaze = True
            if not uses_pupils:
                return _corrected(sample, mappings.get("tracker"))
        elif not (uses_pupils or self._has_vendor_gaze):
            raise BadMessageError("pupils without a calibration", "they give no gaze")
        elif mapping := mappings.get(EYES[sample.eye]):
            self._used_ns = sample.stamp_ns
            return self._from_pupil(sample, mapping)
        if self._used_ns is None:
            self._used_ns = sample.stamp_ns
        if uses_pupils and sample.stamp_ns - self._used_ns > _PATIENCE_NS:
            raise BadMessageError(
                "calibration of a silent eye camera",
                f"it needs {' or '.join(mappings)}; send those images, or calibrate without them",
            )
        return None

    def _from_pupil(self, sample: PupilSample, mapping: Mapping) -> HeadGaze | None:
        eye, stamp_ns = EYES[sample.eye], sample.stamp_ns
        if sample.image_size != mapping.image_size:
            raise BadMessageError(
                "eye image of another size",
                f"{eye} is {sample.image_size}, and was calibrated at {mapping.image_size}",
            )
        own = mapping.apply(sample.pupil.center_px) if sample.pupil else None
        self._eyes[sample.eye].append(_Reading(stamp_ns, own))
        other, apart_ns = self._nearest(1 - sample.eye, stamp_ns)
        looks = [look for look in (own, other if apart_ns <= _TOGETHER_NS else None) if look]
        if len(looks) == 2:
            is_squint = np.hypot(*looks[0][0] - looks[1][0]) > _SQUINT_DEG
            self._squint_ns = stamp_ns if is_squint else None
        if other and not looks:
            return None  # The other eye's own samples carry the gaze.
        eyes_disagree = (
            self._squint_ns is not None and abs(stamp_ns - self._squint_ns) < _DISAGREEMENT_NS
        )
        if not looks or eyes_disagree:
            return HeadGaze(stamp_ns, None)
        angles_deg, sigmas_deg = map(np.array, zip(*looks, strict=True))
        sigmas_deg = np.maximum(sigmas_deg, _LEAST_SIGMA_DEG)
        weights = sigmas_deg**-2 / (sigmas_deg**-2).sum()
        # The eyes share most of their error, so a second one does not lessen it.
        return HeadGaze(stamp_ns, direction_of(weights @ angles_deg), float(weights @ sigmas_deg))

    def _nearest(self, eye: int, stamp_ns: int) -> tuple[tuple[Floats, float] | None, int]:
        """Return an eye's look at about this time, if it has one, and how far off in time."""
        readings = reversed(self._eyes[eye])
        nearest = min(readings, key=lambda each: abs(each.stamp_ns - stamp_ns), default=None)
        if nearest is None or (apart_ns := abs(nearest.stamp_ns - stamp_ns)) > _ALIVE_NS:
            return None, 0
        return nearest.look, apart_ns


class SlipEstimator:
    """Angles are azimuth and elevation in degrees, before any correction."""

    def __init__(self, bound_deg: float) -> None:
        self.slip_deg = 0.0
        """How far the usual place has moved, if further than it wanders by itself."""
        self.correction_deg: Floats = np.zeros(2)
        self._bound_deg = bound_deg
        self._stretch: list[Floats] = []
        self._first: list[Floats] = []
        self._last: deque[Floats] = deque(maxlen=_LAST_STRETCHES)
        self._sampled_ns = 0

    @property
    def is_past_bound(self) -> bool:
        """Whether it is time to calibrate again."""
        return self.slip_deg > self._bound_deg

    def observe(self, stamp_ns: int, angles_deg: Floats, ego: EgoState | None) -> None:
        """Take a look whose direction is sure."""
        if ego is None or abs(stamp_ns - self._sampled_ns) < _SAMPLE_EVERY_NS:
            return
        if ego.velocity_mps[0] < max(_SLOWEST_MPS, _TIGHTEST_BEND_M * abs(ego.yaw_rate_rps)):
            return
        self._sampled_ns = stamp_ns
        self._stretch.append(angles_deg)
        if len(self._stretch) == _SAMPLES:
            self._end_stretch()

    def _end_stretch(self) -> None:
        stretches = self._first if len(self._first) < _FIRST_STRETCHES else self._last
        stretches.append(np.median(self._stretch, axis=0))
        self._stretch = []
        if len(self._last) == _LAST_STRETCHES:
            # On each axis, only a shift from every one of the first stretches counts.
            now = np.median(self._last, axis=0)
            shift = now - now.clip(np.min(self._first, axis=0), np.max(self._first, axis=0))
            size_deg = math.hypot(*shift)
            self.slip_deg = size_deg if size_deg > _WANDER_DEG else 0.0
            self.correction_deg = -shift * min(self.slip_deg, self._bound_deg) / max(size_deg, 1e-9)


class _Reading(NamedTuple):
    stamp_ns: int
    look: tuple[Floats, float] | None
    """The two angles and their standard deviation, if the pupil was found."""


def _corrected(gaze: HeadGaze, mapping: Mapping | None) -> HeadGaze:
    if mapping is None or gaze.direction is None:
        return gaze
    right_deg, down_deg = angles_of(gaze.direction)
    angles_deg, sigma_deg = mapping.apply((right_deg, down_deg))
    return HeadGaze(gaze.stamp_ns, direction_of(angles_deg), max(sigma_deg, _LEAST_SIGMA_DEG))
