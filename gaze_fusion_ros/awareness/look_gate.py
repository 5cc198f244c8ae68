"""How sure it is that the driver has lately looked at a road user, and not at its neighbour.

Each moment of steady gaze is shared among the road users, by the probability that the true gaze
lies on each and by how well the eyes follow it. A tracker's bias stays the same from one moment to
the next, so the shares are averaged: watching for longer does not settle an ambiguous look.
"""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from gaze_fusion_ros.awareness.features import columns
from gaze_fusion_ros.awareness.gaze_window import WINDOW_S
from gaze_fusion_ros.awareness.phases import SHORTEST_FIXATION_S
from gaze_fusion_ros.awareness.slots import Slots
from gaze_fusion_ros.results import GazeState, Tracks
from gaze_fusion_ros.support.arrays import Floats, Ints
from gaze_fusion_ros.support.compiled import compiled

# The weight of a look at nothing that we track, and the weight below which nothing is hidden.
_ELSEWHERE, _NEGLIGIBLE = 0.005, 0.001
# Eyes rest on the road ahead anyway, so a look there may well be past a distant road user. This is
# the weight of such a look, and how far to the side they spread.
_AHEAD, _AHEAD_RAD = 0.018, math.radians(3)
# In doubt, a look goes to the wider road user, so that a car cannot vouch for a pedestrian. A
# weight is multiplied by the root of the width, in units of this.
_USUAL_WIDTH_RAD = math.radians(2)
# A road user does not fill its box, so it hides only this much of what is behind.
_OPACITY = 0.8
# Eyes that follow keep their place on the box, up to its noise. One that merely passes through a
# resting gaze slips from the place that it had a moment ago.
_PLACE_S, _SLIP_RAD, _SLIP_SHARE = 0.3, math.radians(0.8), 0.12
# Shares are averaged over about this long, from a start of this much time that was not its own.
_AVERAGE_S, _DOUBT_S = 1.5, 0.015
# A sure look is worth one half after this long.
_FADE_S = 5.0
# A track shows a manoeuvre about this long after eyes on the road user would have seen it begin.
_CHANGE_LAG_S = 0.5
# With less sideways speed, a road user becomes relevant only as we come nearer, which is not new.
_TURNED_IN_MPS = 0.3
# A longer step between frames is not all spent on the look that ends it.
_LONGEST_STEP_S = 0.25
# Whole pixels repeat by chance, but not for this long. It is too short to make a fixation.
_FROZEN_S = 0.06

_CHANGE, _RELEVANCE = columns("op_change", "op_relevance").tolist()
_PLACE, _OWN_S, _NEAR_S, _SURENESS, _LOOKED_S, _CHANGING, _RELEVANT = range(7)
_BLANK: Floats = np.array([math.nan, 0, 0, 0, 0, 0, 0])


class LookGate:
    """The most that a classifier may claim for each road user."""

    def __init__(self) -> None:
        _load_compiled_code()
        self._slots = Slots(_BLANK, round(WINDOW_S * 1e9))
        self._stamp_ns: int | None = None
        self._now_s = 0.0

    def update(
        self, stamp_ns: int, tracks: Tracks, gaze_state: GazeState, features: Floats
    ) -> Floats:
        """Return a limit for each track's awareness. It passes 0.5 only after a look of its own."""
        step_s = 0.0 if self._stamp_ns is None else (stamp_ns - self._stamp_ns) / 1e9
        self._stamp_ns, self._now_s = stamp_ns, self._now_s + step_s
        rows, memory = self._slots.rows(stamp_ns, tracks.ids), self._slots.memory
        sideways_mps = np.abs(tracks.velocities_mps[:, 1])
        _grow_old(memory, rows, self._now_s, step_s, features, sideways_mps)
        is_live = gaze_state.held_s < _FROZEN_S
        if (
            is_live
            and gaze_state.gaze
            and gaze_state.direction is not None
            and gaze_state.gaze.event != "saccade"
        ):
            azimuth, elevation = gaze_state.direction.tolist()
            gaze = azimuth, elevation, math.radians(gaze_state.gaze.sigma_deg)
            bounds = np.ascontiguousarray(tracks.bounds)
            ranges_m, steady_s = np.hypot(*tracks.positions_m.T), float(gaze_state.steady_s)
            _share_look(memory, rows, bounds, ranges_m, gaze, self._now_s, step_s, steady_s)
        return _limits(memory, rows, self._now_s)


@compiled
def _grow_old(
    memory: Floats, rows: Ints, now_s: float, step_s: float, features: Floats, sideways_mps: Floats
) -> None:
    """Let time pass, and void a look that ended before the road user did something new."""
    kept = math.exp(-step_s / _AVERAGE_S)
    for index, row in enumerate(rows):
        own, changing = memory[row], features[index, _CHANGE]
        own[_OWN_S] *= kept
        own[_NEAR_S] *= kept
        relevant = features[index, _RELEVANCE]
        turned_in = relevant > own[_RELEVANT] and sideways_mps[index] > _TURNED_IN_MPS
        if (changing > own[_CHANGING] or turned_in) and now_s - own[_LOOKED_S] > _CHANGE_LAG_S:
            own[_SURENESS] = own[_OWN_S] = own[_NEAR_S] = 0
        own[_CHANGING], own[_RELEVANT] = changing, relevant


@compiled
def _share_look(
    memory: Floats,
    rows: Ints,
    bounds: Floats,
    ranges_m: Floats,
    gaze: tuple[float, float, float],
    now_s: float,
    step_s: float,
    steady_s: float,
) -> None:
    azimuth, elevation, sigma = gaze
    weights, nearness = np.zeros(len(rows)), np.zeros(len(rows))
    for index, row in enumerate(rows):
        right, bottom, left, top = bounds[index]
        across, near_across = _within(azimuth, right, left, sigma)
        if near_across > 0:
            up, near_up = _within(elevation, bottom, top, sigma)
            place = azimuth - (left + right) / 2
            following = _following(memory[row], place, left - right, step_s, steady_s)
            weights[index] = across * up * following * math.sqrt((left - right) / _USUAL_WIDTH_RAD)
            nearness[index] = near_across * near_up * following
        else:
            memory[row, _PLACE] = math.nan
    _discount_hidden(weights, bounds, ranges_m, gaze)
    elsewhere = _ELSEWHERE + _AHEAD * math.exp(-0.5 * (azimuth / _AHEAD_RAD) ** 2)
    total, span_s = weights.sum() + elsewhere, min(step_s, steady_s, _LONGEST_STEP_S)
    for index, row in enumerate(rows):
        own, share = memory[row], weights[index] / total
        own[_OWN_S] += span_s * nearness[index] * share
        own[_NEAR_S] += span_s * nearness[index]
        sureness = own[_OWN_S] / (own[_NEAR_S] + _DOUBT_S)
        if steady_s >= SHORTEST_FIXATION_S and share > 0.5 and sureness > _limit(own, now_s):
            own[_SURENESS], own[_LOOKED_S] = sureness, now_s


@compiled
def _discount_hidden(
    weights: Floats, bounds: Floats, ranges_m: Floats, gaze: tuple[float, float, float]
) -> None:
    """Where two boxes overlap, the eyes see the nearer road user."""
    (near,) = np.nonzero(weights > _NEGLIGIBLE)
    for back in near:
        hidden = 0.0
        for front in near:
            if ranges_m[front] < ranges_m[back]:
                hidden = max(hidden, _covered(bounds[back], bounds[front], gaze))
        weights[back] *= 1 - _OPACITY * hidden


@compiled
def _covered(back: Floats, front: Floats, gaze: tuple[float, float, float]) -> float:
    """Return how much of a box's probability lies in its overlap with another."""
    share = 1.0
    for axis in range(2):
        least, most = back[axis], back[axis + 2]
        shared = _between(gaze[axis], max(least, front[axis]), min(most, front[axis + 2]), gaze[2])
        share *= max(shared, 0.0) / max(_between(gaze[axis], least, most, gaze[2]), 1e-9)
    return share


@compiled
def _between(angle: float, least: float, most: float, sigma: float) -> float:
    scale = sigma * math.sqrt(2)
    return (math.erf((most - angle) / scale) - math.erf((least - angle) / scale)) / 2


@compiled
def _within(angle: float, least: float, most: float, sigma: float) -> tuple[float, float]:
    """Return the probability that the true angle is between the two, and that over its peak."""
    off, half = abs(angle - (least + most) / 2), (most - least) / 2
    if not (half > 0 and off < half + 4 * sigma):
        return 0.0, 0.0
    probability = _between(off, -half, half, sigma)
    return probability, probability / _between(0.0, -half, half, sigma)


@compiled
def _following(own: Floats, place: float, width: float, step_s: float, steady_s: float) -> float:
    """Return 1 while the gaze keeps its place on the box, and less the faster it slips."""
    if steady_s < step_s or math.isnan(own[_PLACE]):
        own[_PLACE] = place
    slip: float = place - own[_PLACE]
    own[_PLACE] -= slip * math.expm1(-step_s / _PLACE_S)
    return math.exp(-0.5 * slip**2 / (_SLIP_RAD**2 + (_SLIP_SHARE * width) ** 2))


@compiled
def _limit(own: Floats, now_s: float) -> float:
    limit: float = own[_SURENESS] * 0.5 ** (((now_s - own[_LOOKED_S]) / _FADE_S) ** 4)
    return limit


@compiled
def _limits(memory: Floats, rows: Ints, now_s: float) -> Floats:
    limits = np.empty(len(rows))
    for index, row in enumerate(rows):
        limits[index] = _limit(memory[row], now_s)
    return limits


@cache
def _load_compiled_code() -> None:
    rows, table = np.empty(0, np.int64), np.empty((0, 0))
    _grow_old(table, rows, 0.0, 0.0, table, np.empty(0))
    _share_look(table, rows, table, np.empty(0), (0.0, 0.0, 1.0), 0.0, 0.0, 0.0)
    _limits(table, rows, 0.0)
