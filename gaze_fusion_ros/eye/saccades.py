"""Finds the samples at which the eye looks at nothing: saccades, their wobble, and blinks' edges.

Speed alone cannot tell: an eye that holds an object through a head turn is as fast as a small
saccade. But it gathers that speed gradually, so a saccade is motion that is fast and abrupt.
"""

from __future__ import annotations

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from gaze_fusion_ros.support.arrays import Bools, Floats
from gaze_fusion_ros.support.compiled import compiled

Points: TypeAlias = NDArray[np.complex128]
"""Azimuth is the real part and elevation the imaginary one."""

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


@compiled
def bends(times_s: Floats, points: Points) -> Floats:
    """Return how far each sample lies from where the two before it pointed."""
    distances = np.empty(len(times_s))
    for n in range(len(times_s)):
        earlier, span_s, velocity = _step(times_s, points, n, _SHORTEST_SPAN_S)
        _, _, before = _step(times_s, points, earlier, _SHORTEST_SPAN_S)
        distances[n] = abs(velocity - before) * span_s
    return distances


def jitter(recent_bends: Floats) -> float:
    """Return the tracker's noise as the median bend, which neither pursuit nor saccades raise."""
    if len(recent_bends) < _FEWEST_BENDS:
        return _WORST_JITTER_RAD
    ordered, middle = recent_bends.copy(), len(recent_bends) // 2
    ordered.partition(middle)
    return min(float(ordered[middle]), _WORST_JITTER_RAD)


@compiled
def without_spikes(times_s: Floats, points: Points) -> Points:
    """Return the median of each sample and its neighbours, which leaves steps and slopes alone."""
    cleaned = np.empty(len(points), np.complex128)
    for n in range(len(points)):
        cleaned[n] = points[n]
        if 0 < n < len(points) - 1 and times_s[n + 1] - times_s[n] <= _SPIKE_WAIT_S:
            a, b, c = points[n - 1], points[n], points[n + 1]
            cleaned[n] = complex(_median(a.real, b.real, c.real), _median(a.imag, b.imag, c.imag))
    return cleaned


def as_points(directions: Floats) -> Points:
    """Return azimuth and elevation as one complex number a sample."""
    return np.ascontiguousarray(directions, dtype=np.float64).view(np.complex128)[:, 0]


@compiled
def is_reopening(times_s: Floats) -> Bools:
    """Tell which samples come just after a blink. The times are those of open-eyed samples."""
    reopening = np.empty(len(times_s), np.bool_)
    opened_s = -math.inf
    for n in range(len(times_s)):
        if n >= 2:
            silence_s, period_s = times_s[n] - times_s[n - 1], times_s[n - 1] - times_s[n - 2]
            if silence_s > max(_BLINK_S, _BLINK_PERIODS * period_s):
                opened_s = times_s[n]
        reopening[n] = times_s[n] - opened_s <= _REOPENING_S
    return reopening


@compiled
def is_unsteady(times_s: Floats, points: Points, jitters_rad: Floats) -> Bools:
    """Tell which samples are in flight. Times rise strictly, and every sample is open-eyed."""
    count = len(times_s)
    abrupt, fast = np.empty(count, np.bool_), np.empty(count, np.bool_)
    large, moving = np.empty(count, np.bool_), is_reopening(times_s)
    for n in range(count):
        step_rad = _STEP_JITTERS * jitters_rad[n]
        resolved_s = min(max(step_rad / _RESOLVED_RPS, _SHORTEST_SPAN_S), _TREND_S)
        earlier, span_s, velocity = _step(times_s, points, n, resolved_s)
        _, trend_span_s, trend = _step(times_s, points, n, _TREND_S)
        _, _, trend_before = _step(times_s, points, earlier, _TREND_S)
        speed, trend_speed, noise_rps = abs(velocity), abs(trend), step_rad / span_s
        # The first sample has no trend.
        swerves = earlier > 0 and abs(velocity - trend_before) > math.hypot(_ABRUPT_RPS, noise_rps)
        races = speed > _FASTEST_SMOOTH_RPS + noise_rps
        abrupt[n] = (swerves or races) and trend_speed > _LEAST_TREND_RPS
        fast[n] = speed > max(_FAST_RPS, _FAST_JITTERS * jitters_rad[n] / span_s)
        large[n] = trend_speed > _LARGE_RPS
        moving[n] &= trend_speed > max(_GLIDE_RPS, step_rad / trend_span_s)

    since_s, until_s = _times_to_marks(times_s, abrupt)
    for n in range(count):
        flying = fast[n] and (until_s[n] <= _RISE_S or since_s[n] <= _FALL_S)
        moving[n] |= flying
        large[n] &= flying

    since_s, until_s = _times_to_marks(times_s, moving)
    since_large_s, _ = _times_to_marks(times_s, large)
    unsteady = np.empty(count, np.bool_)
    for n in range(count):
        unsteady[n] = (
            min(since_s[n], until_s[n]) <= _EDGE_S
            or max(since_s[n], until_s[n]) <= _PAUSE_S
            or since_large_s[n] <= _WOBBLE_S
        )
    return unsteady


@compiled
def _median(a: float, b: float, c: float) -> float:
    return min(max(b, min(a, c)), max(a, c))


@compiled
def _step(times_s: Floats, points: Points, n: int, least_s: float) -> tuple[int, float, complex]:
    """Return the latest sample that is so much older (or the first), its age and the velocity."""
    earlier = n
    while earlier > 0 and times_s[earlier] > times_s[n] - least_s:
        earlier -= 1
    span_s = max(times_s[n] - times_s[earlier], _SHORTEST_SPAN_S)
    return earlier, span_s, (points[n] - points[earlier]) * (1 / span_s)


@compiled
def _times_to_marks(times_s: Floats, marks: Bools) -> tuple[Floats, Floats]:
    """Return the time since the last marked sample and until the next. It may be infinite."""
    since_s, until_s = np.empty(len(times_s)), np.empty(len(times_s))
    last_s, next_s = -math.inf, math.inf
    for n in range(len(times_s)):
        back = len(times_s) - 1 - n
        last_s = times_s[n] if marks[n] else last_s
        next_s = times_s[back] if marks[back] else next_s
        since_s[n], until_s[back] = times_s[n] - last_s, next_s - times_s[back]
    return since_s, until_s
