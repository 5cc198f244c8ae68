"""The gaze's distance from each road user, summed over the last ten seconds.

The window is a ring of tenths of a second with running totals, so a frame costs the same whatever
the window holds. Each sample weighs the time since the one before it, and a lost one nothing.
"""

from __future__ import annotations

import math

import numpy as np

from gaze_fusion_ros.geometry.bounds import angle_to
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.compiled import compiled

WINDOW_S = 10.0
BIN_NS = 100_000_000
RADII_DEG = (2.5, 4.1, 9.1, 15.0)
"""Fovea, parafovea, perifovea and macula."""
FAR_DEG = 60.0
"""Distances end here. A look into a mirror is this far from every road user."""

_BINS = round(WINDOW_S * 1e9 / BIN_NS)
# A road user's memory has a row for each bin, then these two.
_TOTAL, _LATEST = _BINS, _BINS + 1
# The columns of a bin and of the total. The last two have one for each radius.
_LEAST, _VISIBLE, _MEASURED, _DISTANCE, _DWELL, _NEAR_DISTANCE = 0, 1, 2, 3, 4, 8
# The columns of the latest values. The last has one for each radius.
_BIN, _PAUSE, _ELAPSE = 0, 1, 2
# What rounding leaves of a total whose parts have all been taken out again is far below this.
_NOTHING_S = 1e-7

BLANK: Floats = np.zeros((_BINS + 2, _NEAR_DISTANCE + len(RADII_DEG)))
BLANK[:, _LEAST] = BLANK[_LATEST, _PAUSE] = FAR_DEG
BLANK[_LATEST, _BIN] = -1


@compiled
def advance(memory: Floats, rows: Ints, now: int, visible: Bools, frame_s: float) -> None:
    """Move each window on to the bin `now`, and count this frame for those that are in view."""
    for index, row in enumerate(rows):
        own = memory[row]
        before = int(own[_LATEST, _BIN])
        for expired in range(max(before + 1, now - _BINS + 1), now + 1):
            _empty(own, expired % _BINS)
        own[_LATEST, _BIN] = now
        if visible[index]:
            _count(own, now % _BINS, _VISIBLE, frame_s)


@compiled
def add_samples(
    memory: Floats, rows: Ints, bounds: Floats, directions: Floats, on_road: Bools, spans_s: Floats
) -> None:
    """Add a frame's gaze samples to the newest bin of each road user."""
    for index, row in enumerate(rows):
        own = memory[row]
        newest = int(own[_LATEST, _BIN]) % _BINS
        for sample, span_s in enumerate(spans_s):
            azimuth, elevation = directions[sample, 0], directions[sample, 1]
            if math.isnan(azimuth):
                continue
            distance = degrees_to(bounds[index], azimuth, elevation) if on_road[sample] else FAR_DEG
            own[_LATEST, _PAUSE] = distance
            own[newest, _LEAST] = min(own[newest, _LEAST], distance)
            own[_TOTAL, _LEAST] = min(own[_TOTAL, _LEAST], distance)
            _count(own, newest, _MEASURED, span_s)
            _count(own, newest, _DISTANCE, span_s * distance)
            for ring in range(len(RADII_DEG)):
                if distance < RADII_DEG[ring]:
                    own[_LATEST, _ELAPSE + ring] = 0
                    _count(own, newest, _DWELL + ring, span_s)
                    _count(own, newest, _NEAR_DISTANCE + ring, span_s * distance)
                else:
                    own[_LATEST, _ELAPSE + ring] += span_s


@compiled
def summarise(memory: Floats, rows: Ints) -> Floats:
    """Return the three gaze point features, the twelve sensory ones, and the time in view."""
    summary = np.empty((len(rows), 4 + 3 * len(RADII_DEG)))
    for index, row in enumerate(rows):
        total, latest, out = memory[row, _TOTAL], memory[row, _LATEST], summary[index]
        average = _mean(total[_DISTANCE], total[_MEASURED], FAR_DEG)
        out[0], out[1], out[2], out[-1] = latest[_PAUSE], total[_LEAST], average, total[_VISIBLE]
        for ring in range(len(RADII_DEG)):
            was_near, dwell_s = total[_LEAST] < RADII_DEG[ring], total[_DWELL + ring]
            out[3 + 3 * ring] = min(latest[_ELAPSE + ring], WINDOW_S) if was_near else WINDOW_S
            out[4 + 3 * ring] = dwell_s if was_near else 0.0
            out[5 + 3 * ring] = _mean(total[_NEAR_DISTANCE + ring], dwell_s, average)
    return summary


@compiled
def degrees_to(bounds: Floats, azimuth: float, elevation: float) -> float:
    """Return how far a direction lies from the nearest edge of a box, or 0 inside it."""
    return min(FAR_DEG, math.degrees(angle_to(bounds, azimuth, elevation)))


@compiled
def _mean(weighted: float, weight_s: float, otherwise: float) -> float:
    return max(weighted / weight_s, 0.0) if weight_s > _NOTHING_S else otherwise


@compiled
def _count(own: Floats, newest: int, column: int, amount: float) -> None:
    own[newest, column] += amount
    own[_TOTAL, column] += amount


@compiled
def _empty(own: Floats, oldest: int) -> None:
    for column in range(_VISIBLE, own.shape[1]):
        own[_TOTAL, column] = max(own[_TOTAL, column] - own[oldest, column], 0.0)
        own[oldest, column] = 0
    held_least = own[oldest, _LEAST] == own[_TOTAL, _LEAST] < FAR_DEG
    own[oldest, _LEAST] = FAR_DEG
    if held_least:
        least = FAR_DEG
        for each in range(_BINS):
            least = min(least, own[each, _LEAST])
        own[_TOTAL, _LEAST] = least
