"""Slip of the glasses, from the drift of where the driver usually looks.

On a straight road at speed, a driver looks mostly at the road ahead. If that place moves for
minutes on end, it is the glasses that have moved.
"""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.results import EgoState

# A stretch is a minute of such driving, sampled ten times a second.
_SAMPLE_EVERY_NS, _SAMPLES = 90_000_000, 600
# The first stretches are the reference. The median of the last few outvotes one odd stretch.
_FIRST_STRETCHES, _LAST_STRETCHES = 2, 3
_SLOWEST_MPS, _TIGHTEST_BEND_M = 8.0, 500.0
# The usual place wanders by about this much without any slip.
_WANDER_DEG = 1.5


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
