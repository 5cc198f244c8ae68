"""How sure it is that the driver has lately looked at a road user, and not at its neighbour.

Each moment of steady gaze is shared among the road users, by the probability that the true gaze
lies on each and by how well the eyes follow it. A tracker's bias stays the same from one moment to
the next, so the shares are averaged: watching for longer does not settle an ambiguous look.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.awareness.features import columns
from gaze_fusion_ros.awareness.gaze_window import WINDOW_S
from gaze_fusion_ros.awareness.phases import SHORTEST_FIXATION_S
from gaze_fusion_ros.awareness.slots import Slots
from gaze_fusion_ros.results import GazeState, Tracks
from gaze_fusion_ros.support.arrays import Floats, Ints
from gaze_fusion_ros.support.compiled import compiled
from gaze_fusion_ros.support.parameter_set import Amount, ParameterSet, Positive, Share

# A road user with less weight than this neither hides another nor is hidden.
_NEGLIGIBLE = 0.001
# A longer step between frames is not all spent on the look that ends it.
_LONGEST_STEP_S = 0.25
# Whole pixels repeat by chance, but not for this long. It is too short to make a fixation.
_FROZEN_S = 0.06

_CHANGE, _RELEVANCE = columns("op_change", "op_relevance").tolist()
_PLACE, _OWN_S, _NEAR_S, _CONFIDENCE, _LOOKED_S, _CHANGING, _RELEVANT = range(7)
_BLANK: Floats = np.array([math.nan, 0, 0, 0, 0, 0, 0])


@dataclass(frozen=True)
class LookGateParameters(ParameterSet):
    """The gate's fitted constants. Their values are in `models/parameters.json`."""

    elsewhere_weight: Positive
    """The weight of a look at nothing that is tracked."""
    road_ahead_weight: Amount
    """Eyes rest on the road ahead anyway. This is the weight of such a look, at no road user."""
    road_ahead_sigma_deg: Positive
    """How far to the side such looks spread."""
    reference_width_deg: Positive
    """Weights grow with the root of the width in this unit, so a shared look goes to the wider."""
    opacity: Share
    """A road user does not fill its box, so it hides only this much of what is behind."""
    place_time_s: Positive
    """Eyes that follow keep their place on the box. It is compared with its mean over this time."""
    slip_sigma_deg: Positive
    """How far that place slips while the eyes do follow."""
    slip_sigma_share: Amount
    """How much further it slips, as a share of the box's width."""
    average_s: Positive
    """A road user's shares of the gaze are averaged over about this long."""
    prior_s: Positive
    """The average starts from this much time in which the gaze was not on it."""
    half_life_s: Positive
    """A certain look is worth one half after this long."""
    manoeuvre_lag_s: Amount
    """A track shows a manoeuvre about this long after eyes on the road user would have seen it."""
    turning_in_mps: Amount
    """With less lateral speed, it becomes relevant only as we approach, which is nothing new."""


class LookGate:
    """The most that a classifier may claim for each road user."""

    def __init__(self, parameters: LookGateParameters) -> None:
        _load_compiled_code(parameters)
        self._parameters = parameters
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
        _grow_old(
            memory, rows, self._now_s, step_s, features, sideways_mps, self._parameters.record
        )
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
            _share_look(
                memory,
                rows,
                bounds,
                ranges_m,
                gaze,
                self._now_s,
                step_s,
                steady_s,
                self._parameters.record,
            )
        return _limits(memory, rows, self._now_s, self._parameters.record)


@compiled
def _grow_old(
    memory: Floats,
    rows: Ints,
    now_s: float,
    step_s: float,
    features: Floats,
    sideways_mps: Floats,
    parameters: LookGateParameters,
) -> None:
    """Let time pass, and void a look that ended before the road user did something new."""
    kept = math.exp(-step_s / parameters.average_s)
    for index, row in enumerate(rows):
        own, changing = memory[row], features[index, _CHANGE]
        own[_OWN_S] *= kept
        own[_NEAR_S] *= kept
        relevant = features[index, _RELEVANCE]
        turned_in = relevant > own[_RELEVANT] and sideways_mps[index] > parameters.turning_in_mps
        if (changing > own[_CHANGING] or turned_in) and now_s - own[
            _LOOKED_S
        ] > parameters.manoeuvre_lag_s:
            own[_CONFIDENCE] = own[_OWN_S] = own[_NEAR_S] = 0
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
    parameters: LookGateParameters,
) -> None:
    azimuth, elevation, sigma = gaze
    weights, nearness = np.zeros(len(rows)), np.zeros(len(rows))
    for index, row in enumerate(rows):
        right, bottom, left, top = bounds[index]
        across, near_across = _within(azimuth, right, left, sigma)
        if near_across > 0:
            up, near_up = _within(elevation, bottom, top, sigma)
            place = azimuth - (left + right) / 2
            following = _following(memory[row], place, left - right, step_s, steady_s, parameters)
            weights[index] = (
                across
                * up
                * following
                * math.sqrt((left - right) / math.radians(parameters.reference_width_deg))
            )
            nearness[index] = near_across * near_up * following
        else:
            memory[row, _PLACE] = math.nan
    _discount_hidden(weights, bounds, ranges_m, gaze, parameters)
    elsewhere = parameters.elsewhere_weight + parameters.road_ahead_weight * math.exp(
        -0.5 * (azimuth / math.radians(parameters.road_ahead_sigma_deg)) ** 2
    )
    total, span_s = weights.sum() + elsewhere, min(step_s, steady_s, _LONGEST_STEP_S)
    for index, row in enumerate(rows):
        own, share = memory[row], weights[index] / total
        own[_OWN_S] += span_s * nearness[index] * share
        own[_NEAR_S] += span_s * nearness[index]
        confidence = own[_OWN_S] / (own[_NEAR_S] + parameters.prior_s)
        if (
            steady_s >= SHORTEST_FIXATION_S
            and share > 0.5
            and confidence > _limit(own, now_s, parameters)
        ):
            own[_CONFIDENCE], own[_LOOKED_S] = confidence, now_s


@compiled
def _discount_hidden(
    weights: Floats,
    bounds: Floats,
    ranges_m: Floats,
    gaze: tuple[float, float, float],
    parameters: LookGateParameters,
) -> None:
    """Where two boxes overlap, the eyes see the nearer road user."""
    (near,) = np.nonzero(weights > _NEGLIGIBLE)
    for back in near:
        hidden = 0.0
        for front in near:
            if ranges_m[front] < ranges_m[back]:
                hidden = max(hidden, _covered(bounds[back], bounds[front], gaze))
        weights[back] *= 1 - parameters.opacity * hidden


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
def _following(
    own: Floats,
    place: float,
    width: float,
    step_s: float,
    steady_s: float,
    parameters: LookGateParameters,
) -> float:
    """Return 1 while the gaze keeps its place on the box, and less the faster it slips."""
    if steady_s < step_s or math.isnan(own[_PLACE]):
        own[_PLACE] = place
    slip: float = place - own[_PLACE]
    own[_PLACE] -= slip * math.expm1(-step_s / parameters.place_time_s)
    return math.exp(
        -0.5
        * slip**2
        / (
            math.radians(parameters.slip_sigma_deg) ** 2
            + (parameters.slip_sigma_share * width) ** 2
        )
    )


@compiled
def _limit(own: Floats, now_s: float, parameters: LookGateParameters) -> float:
    limit: float = own[_CONFIDENCE] * 0.5 ** (
        ((now_s - own[_LOOKED_S]) / parameters.half_life_s) ** 4
    )
    return limit


@compiled
def _limits(memory: Floats, rows: Ints, now_s: float, parameters: LookGateParameters) -> Floats:
    limits = np.empty(len(rows))
    for index, row in enumerate(rows):
        limits[index] = _limit(memory[row], now_s, parameters)
    return limits


def _load_compiled_code(parameters: LookGateParameters) -> None:
    rows, table = np.empty(0, np.int64), np.empty((0, 0))
    _grow_old(table, rows, 0.0, 0.0, table, np.empty(0), parameters.record)
    _share_look(table, rows, table, np.empty(0), (0.0, 0.0, 1.0), 0.0, 0.0, 0.0, parameters.record)
    _limits(table, rows, 0.0, parameters.record)
