"""Turns the tracker's time into the host's, from questions whose answers take a while."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

# Beyond this, a float no longer holds a tenth of a millisecond.
LARGEST_TIME_S = 1e11

# The quickest answer of each second is kept, for as long as a crystal's drift stays the same.
_SLOT_S = 1.0
_SLOTS = 60
# A slower answer could put the gaze 6 degrees off in a head turn.
_SLOWEST_ANSWER_S = 0.2
# No answer is trusted more than this, however quick.
_LEAST_ERROR_S = 1e-4
# Crystals differ by up to 100 ppm, and NTP slews by up to 500.
_DRIFT_SIGMA = 5e-4
# A miss beyond the known errors by this much is a step.
_STEP_S = 0.002


@dataclass(frozen=True, slots=True)
class _Reading:
    tracker_s: float
    host_s: float
    error_s: float
    """The tracker read its clock within this of `host_s`, however uneven the network is."""


class TrackerClock:
    """A line through the quickest recent readings (Cristian's method, with drift)."""

    def __init__(self) -> None:
        self.steps = 0
        self.drift = 0.0
        """Host seconds gained in a second of the tracker."""
        self.error_s = math.inf
        """Half of the quickest recent round trip."""
        self._readings: deque[_Reading] = deque(maxlen=_SLOTS)
        self._tracker_s = self._host_s = 0.0

    @property
    def is_known(self) -> bool:
        """Whether `host_time` means anything yet."""
        return math.isfinite(self.error_s)

    def host_time(self, tracker_s: float) -> float:
        """Return when the tracker's clock showed this."""
        return self._host_s + (tracker_s - self._tracker_s) * (1 + self.drift)

    def observe(self, asked_s: float, tracker_s: float, answered_s: float) -> None:
        """Take the tracker's answer, with the host's times before and after."""
        reading = _Reading(tracker_s, (asked_s + answered_s) / 2, (answered_s - asked_s) / 2)
        miss_s = abs(self.host_time(tracker_s) - reading.host_s)
        if miss_s > reading.error_s + self.error_s + _STEP_S:
            self._readings.clear()
            self.error_s = math.inf
            self.steps += 1
        if answered_s - asked_s > _SLOWEST_ANSWER_S:
            return
        if self._readings and self._readings[-1].host_s // _SLOT_S == reading.host_s // _SLOT_S:
            if self._readings[-1].error_s <= reading.error_s:
                return
            self._readings.pop()
        self._readings.append(reading)
        self._fit()

    def _fit(self) -> None:
        last = self._readings[-1]
        ages_s = np.array([r.tracker_s - last.tracker_s for r in self._readings])
        gains_s = np.array([r.host_s - last.host_s for r in self._readings]) - ages_s
        errors_s = np.array([r.error_s for r in self._readings])
        weights = (errors_s + _LEAST_ERROR_S) ** -2
        age_s, gain_s = np.average([ages_s, gains_s], axis=1, weights=weights).tolist()
        leverage = weights * (ages_s - age_s)
        self.drift = float(leverage @ gains_s / (leverage @ ages_s + _DRIFT_SIGMA**-2))
        self._tracker_s, self._host_s = last.tracker_s + age_s, last.host_s + age_s + gain_s
        self.error_s = float(errors_s.min())
