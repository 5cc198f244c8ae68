"""Finds the samples at which the eye looks at nothing: saccades, their wobble, and blinks' edges.

Speed alone cannot tell: an eye that holds an object through a head turn is as fast as a small
saccade. But it gathers that speed gradually, so a saccade is motion that is fast and abrupt.
"""

from __future__ import annotations

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from gaze_fusion_ros.arrays import Bools, Floats, Ints

Points: TypeAlias = NDArray[np.complex128]
"""Azimuth is the real part and elevation the imaginary one, which halves the calls to NumPy."""

# Times lie a little off the usual sampling periods, so that rounding decides nothing.

# Speed is judged over the shortest span in which this speed would stand out from the jitter.
_RESOLVED_RPS = math.radians(100)
_SHORTEST_SPAN_S = 0.0035
# The trend is the velocity over this long, which is about the shortest saccade.
_TREND_S = 0.029
# White noise all but never makes a step of this many median bends.
_STEP_JITTERS = 3.5
# Abrupt is unlike the trend before it, by more than a head turn (1000 degrees/s^2) could make it.
_ABRUPT_RPS = math.radians(30)
# A flicker of the tracker is abrupt too, but goes nowhere.
_LEAST_TREND_RPS = math.radians(10)
# No head turn is countered faster than this, so the even middle of a long saccade counts too.
_FASTEST_SMOOTH_RPS = math.radians(300)
# Fast is faster than a fixation's drift and most pursuit, and than the usual jitter.
_FAST_RPS = math.radians(35)
_FAST_JITTERS = 1.5
# Fast motion this long before or after an abrupt change is part of the same saccade.
_RISE_S = 0.007
_FALL_S = 0.019
# A saccade begins and ends more slowly than what counts as fast.
_EDGE_S = 0.0055
# The pupil wobbles after a large saccade, and stands still for an instant at each turn.
_LARGE_RPS = math.radians(150)
_WOBBLE_S = 0.021
_PAUSE_S = 0.0175
# A silence of this length, and of this many sampling periods, is a blink.
_BLINK_S = 0.04
_BLINK_PERIODS = 2.5
# While the lid rises it hides part of the pupil, and the reported gaze glides for a while.
_REOPENING_S = 0.25
_GLIDE_RPS = math.radians(20)
# A lone outlier shows only at the next sample. This, _RISE_S and _PAUSE_S are the whole delay.
_SPIKE_WAIT_S = 0.021
# A poor head-worn tracker. More is the eye's own motion, and fewer samples give no median.
_WORST_JITTER_RAD = math.radians(0.9)
_FEWEST_BENDS = 8


def bends(times_s: Floats, points: Points) -> Floats:
    """Return how far each sample lies from where the two before it pointed."""
    earlier = _earlier(times_s, _SHORTEST_SPAN_S)
    spans_s, velocities = _velocities(times_s, points, earlier)
    return np.abs(velocities - velocities[earlier]) * spans_s


def jitter(recent_bends: Floats) -> float:
    """Return the tracker's noise as the median bend, which neither pursuit nor saccades raise."""
    if len(recent_bends) < _FEWEST_BENDS:
        return _WORST_JITTER_RAD
    middle = len(recent_bends) // 2
    return min(float(np.partition(recent_bends, middle)[middle]), _WORST_JITTER_RAD)


def without_spikes(times_s: Floats, directions: Floats) -> Points:
    """Return the median of each sample and its neighbours, which leaves steps and slopes alone."""
    before, here, after = directions[:-2], directions[1:-1], directions[2:]
    medians = np.minimum(np.maximum(here, np.minimum(before, after)), np.maximum(before, after))
    is_prompt = times_s[2:] - times_s[1:-1] <= _SPIKE_WAIT_S
    cleaned = directions.copy()
    np.copyto(cleaned[1:-1], medians, where=is_prompt[:, None])
    return as_points(cleaned)


def as_points(directions: Floats) -> Points:
    """Return azimuth and elevation as one complex number a sample."""
    return np.ascontiguousarray(directions, dtype=np.float64).view(np.complex128)[:, 0]


def is_reopening(times_s: Floats) -> Bools:
    """Tell which samples come just after a blink. The times are those of open-eyed samples."""
    periods_s = times_s[1:] - times_s[:-1]
    ends_blink = np.zeros(len(times_s), dtype=bool)
    ends_blink[2:] = periods_s[1:] > np.maximum(_BLINK_S, _BLINK_PERIODS * periods_s[:-1])
    return _since(times_s, ends_blink) <= _REOPENING_S


def is_unsteady(times_s: Floats, points: Points, jitter_rad: Floats | float) -> Bools:
    """Tell which samples are in flight. Times rise strictly, and every sample is open-eyed."""
    step_rad = _STEP_JITTERS * jitter_rad
    span_s = np.minimum(np.maximum(step_rad / _RESOLVED_RPS, _SHORTEST_SPAN_S), _TREND_S)
    earlier = _earlier(times_s, span_s)
    spans_s, velocities = _velocities(times_s, points, earlier)
    trend_spans_s, trends = _velocities(times_s, points, _earlier(times_s, _TREND_S))
    speeds, trend_speeds, noise_rps = np.abs(velocities), np.abs(trends), step_rad / spans_s

    abrupt = np.abs(velocities - trends[earlier]) > np.hypot(_ABRUPT_RPS, noise_rps)
    abrupt &= earlier > 0  # The first sample has no trend.
    abrupt |= speeds > _FASTEST_SMOOTH_RPS + noise_rps
    abrupt &= trend_speeds > _LEAST_TREND_RPS
    flying = speeds > np.maximum(_FAST_RPS, _FAST_JITTERS * jitter_rad / spans_s)
    flying &= (_until(times_s, abrupt) <= _RISE_S) | (_since(times_s, abrupt) <= _FALL_S)
    gliding = trend_speeds > np.maximum(_GLIDE_RPS, step_rad / trend_spans_s)
    moving = flying | (gliding & is_reopening(times_s))

    since_s, until_s = _since(times_s, moving), _until(times_s, moving)
    unsteady: Bools = np.minimum(since_s, until_s) <= _EDGE_S
    unsteady |= np.maximum(since_s, until_s) <= _PAUSE_S
    unsteady |= _since(times_s, flying & (trend_speeds > _LARGE_RPS)) <= _WOBBLE_S
    return unsteady


def _earlier(times_s: Floats, span_s: Floats | float) -> Ints:
    """Return for each sample the latest that is a span older, or else the first."""
    return np.maximum(times_s.searchsorted(times_s - span_s, side="right") - 1, 0)


def _velocities(times_s: Floats, points: Points, earlier: Ints) -> tuple[Floats, Points]:
    spans_s = np.maximum(times_s - times_s[earlier], _SHORTEST_SPAN_S)
    return spans_s, (points - points[earlier]) / spans_s


def _since(times_s: Floats, marks: Bools) -> Floats:
    """Return the time since the last marked sample, which is infinite before the first."""
    return times_s - np.maximum.accumulate(np.where(marks, times_s, -np.inf))


def _until(times_s: Floats, marks: Bools) -> Floats:
    return _since(-times_s[::-1], marks[::-1])[::-1]
