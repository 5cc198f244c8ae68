"""How sure it is that the driver has lately looked at a road user, and not at its neighbour.

Each moment of steady gaze is shared among the road users, by the probability that the true gaze
lies on each and by how well the eyes follow it. A tracker's bias stays the same from one moment to
the next, so the shares are averaged: watching for longer does not settle an ambiguous look.

A stare is not a look. Eyes rest on the road ahead whether or not the driver attends to it. So a
look there dates from the last saccade that landed on the road user, or the last pursuit of it.
Braking or steering away with eyes on it counts for hardly longer than it lasts.

A look into a mirror is on no road user's box, so no feature shows it. It counts by itself.
"""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.awareness.features import columns
from gaze_fusion_ros.awareness.gaze_window import WINDOW_S
from gaze_fusion_ros.awareness.phases import SHORTEST_FIXATION_S
from gaze_fusion_ros.awareness.response import Driving, Response
from gaze_fusion_ros.awareness.slots import Slots
from gaze_fusion_ros.geometry.bounds import nearest_turn
from gaze_fusion_ros.results import EgoState, GazeState, Tracks
from gaze_fusion_ros.support.arrays import Floats, Ints
from gaze_fusion_ros.support.compiled import compiled
from gaze_fusion_ros.support.parameter_set import Amount, ParameterSet, Positive, Share

# A road user with less weight than this neither hides another nor is hidden.
_NEGLIGIBLE = 0.001
# A longer step between frames is not all spent on the look that ends it.
_LONGEST_STEP_S = 0.25
# Whole pixels repeat by chance, but not for this long. It is too short to make a fixation.
_FROZEN_S = 0.06
# A fixation's direction is its mean over this long. A tracker's jitter moves that mean too, so a
# jump must stand out from it by this many standard errors.
_AVERAGED_S, _JUMP_SIGMAS = 0.4, 3.0
# Drivers do look into a mirror and fail to see, and nothing tells where in it they looked.
_MIRROR_CONFIDENCE = 0.85

_CHANGE, _RELEVANCE = columns("op_change", "op_relevance").tolist()
_PLACE, _OWN_S, _NEAR_S, _CONFIDENCE, _LOOKED_S, _CHANGING, _RELEVANT = range(7)
# The azimuths of the gaze and of the box, and our heading, from which a pursuit is measured.
_GAZE_FROM, _BOX_FROM, _HEADING_FROM, _FOLLOWED_S = range(7, 11)
# No movement of the eyes before this time went to the road user as it is now.
_NEW_S, _MIRRORED_S = 11, 12
_BLANK: Floats = np.array([math.nan, 0, 0, 0, 0, 0, 0, 0, 0, 0, -math.inf, math.nan, -math.inf])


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
    ahead_deg: Amount
    """Gaze this near to straight ahead, or to our path round a bend, may be a stare."""
    least_saccade_deg: Amount
    """Resting eyes make smaller jumps, which go to nothing."""
    least_pursuit_deg: Amount
    """Resting eyes drift less far than this along with a road user."""
    dwell_s: Amount
    """Scanning eyes cross the path all the time. A look at a road user on it stays this long."""
    detection_lag_s: Amount
    """A driver may find a road user this long before it has a track."""
    response_mps2: Positive
    """A driver who brakes or steers this much more than before is responding to something."""
    response_mean_s: Positive
    """Before means on average over this long."""
    response_age_s: Amount
    """It may be a response to something else, so it counts as a look of this age, nearly over."""


class LookGate:
    """The least and the most that a classifier may claim for each road user."""

    def __init__(self, parameters: LookGateParameters) -> None:
        _load_compiled_code(parameters)
        self._parameters = parameters
        self._slots = Slots(_BLANK, round(WINDOW_S * 1e9))
        self._stamp_ns: int | None = None
        self._now_s = self._heading_rad = 0.0
        self._saccades = _Saccades(math.radians(parameters.least_saccade_deg))
        self._response = Response(parameters.response_mps2, parameters.response_mean_s)

    def update(
        self,
        stamp_ns: int,
        tracks: Tracks,
        gaze_state: GazeState,
        features: Floats,
        ego: EgoState | None,
    ) -> tuple[Floats, Floats]:
        """Return what mirrors give each track, and a limit, over 0.5 only after its own look."""
        step_s = 0.0 if self._stamp_ns is None else (stamp_ns - self._stamp_ns) / 1e9
        self._stamp_ns, self._now_s = stamp_ns, self._now_s + step_s
        rows, memory = self._slots.rows(stamp_ns, tracks.ids), self._slots.memory
        sideways_mps = np.abs(tracks.velocities_mps[:, 1])
        _grow_old(
            memory, rows, self._now_s, step_s, features, sideways_mps, self._parameters.record
        )
        if gaze_state.mirrored:
            memory[rows[np.isin(tracks.ids, gaze_state.mirrored)], _MIRRORED_S] = self._now_s
        self._saccades.update(self._now_s, gaze_state)
        driving = self._response.update(ego, step_s)
        self._heading_rad += float(ego.yaw_rate_rps) * step_s if ego else 0.0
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
                (self._heading_rad, driving),
                self._now_s,
                step_s,
                steady_s,
                self._saccades.landed_s,
                self._parameters.record,
            )
        return _limits(memory, rows, self._now_s, self._parameters.record)


class _Saccades:
    """Finds the last jump from one fixation to another, which a blink may have hidden."""

    def __init__(self, least_rad: float) -> None:
        self.landed_s = -math.inf
        self._least_rad = least_rad
        self._samples: deque[tuple[float, complex]] = deque()
        """The latest of the present look: a time, and azimuth and elevation as one number."""
        self._origin: tuple[complex, float] | None = None
        self._fixation: tuple[complex, float] | None = None
        """A mean direction and its variance, as is that of the fixation before."""
        self._fixated_s = -math.inf

    def update(self, now_s: float, gaze_state: GazeState) -> None:
        began_s, samples = now_s - gaze_state.steady_s, self._samples
        times_s, directions = gaze_state.sample_times_s, gaze_state.sample_directions
        for time_s, (azimuth, elevation) in zip(times_s.tolist(), directions.tolist(), strict=True):
            if not math.isnan(azimuth):
                samples.append((now_s + time_s, complex(azimuth, elevation)))
        while samples and samples[0][0] < max(began_s, now_s - _AVERAGED_S):
            samples.popleft()
        if not samples or gaze_state.steady_s < SHORTEST_FIXATION_S:
            return
        if began_s > self._fixated_s - SHORTEST_FIXATION_S:
            self._origin = self._fixation
        mean = sum(point for _, point in samples) / len(samples)
        variance = sum(abs(point - mean) ** 2 for _, point in samples) / len(samples) ** 2
        self._fixation, self._fixated_s = (mean, variance), now_s
        if self._origin and gaze_state.steady_s <= _AVERAGED_S + SHORTEST_FIXATION_S:
            origin, origin_variance = self._origin
            margin_rad = _JUMP_SIGMAS * math.sqrt(variance + origin_variance)
            if abs(mean - origin) >= math.hypot(self._least_rad, margin_rad):
                self.landed_s = began_s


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
        if math.isnan(own[_NEW_S]):
            own[_NEW_S] = now_s - parameters.detection_lag_s
        if changing > own[_CHANGING] or turned_in:
            own[_NEW_S] = now_s - parameters.manoeuvre_lag_s
            if own[_LOOKED_S] < own[_NEW_S]:
                own[_CONFIDENCE] = own[_OWN_S] = own[_NEAR_S] = 0
            if own[_MIRRORED_S] < own[_NEW_S]:
                own[_MIRRORED_S] = -math.inf
        own[_CHANGING], own[_RELEVANT] = changing, relevant


@compiled
def _share_look(
    memory: Floats,
    rows: Ints,
    bounds: Floats,
    ranges_m: Floats,
    gaze: tuple[float, float, float],
    course: tuple[float, Driving],
    now_s: float,
    step_s: float,
    steady_s: float,
    landed_s: float,
    parameters: LookGateParameters,
) -> None:
    (azimuth, elevation, sigma), (heading, driving) = gaze, course
    weights, nearness, bounds = np.zeros(len(rows)), np.zeros(len(rows)), bounds.copy()
    for index, row in enumerate(rows):
        turns = azimuth - nearest_turn(azimuth, bounds[index])
        bounds[index, 0], bounds[index, 2] = bounds[index, 0] + turns, bounds[index, 2] + turns
        right, bottom, left, top = bounds[index]
        across, near_across = _within(azimuth, right, left, sigma)
        if near_across > 0:
            up, near_up = _within(elevation, bottom, top, sigma)
            place = azimuth - (left + right) / 2
            angles = azimuth, (left + right) / 2, heading
            _note_pursuit(memory[row], angles, now_s, step_s, steady_s, parameters)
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
        if steady_s >= SHORTEST_FIXATION_S and share > 0.5:
            where = azimuth, (bounds[index, 0] + bounds[index, 2]) / 2, ranges_m[index]
            looked_s = _time_of_look(own, where, driving, now_s, landed_s, parameters)
            if _faded(confidence, now_s - looked_s, parameters) > _limit(own, now_s, parameters):
                own[_CONFIDENCE], own[_LOOKED_S] = confidence, looked_s


@compiled
def _note_pursuit(
    own: Floats,
    angles: tuple[float, float, float],
    now_s: float,
    step_s: float,
    steady_s: float,
    parameters: LookGateParameters,
) -> None:
    """Note the time whenever the gaze and the box have moved far enough, and together."""
    gaze, box, heading = angles
    if steady_s >= step_s and not math.isnan(own[_PLACE]):
        gaze_moved, box_moved = gaze - own[_GAZE_FROM], box - own[_BOX_FROM]
        # A stare holds its place in the world by reflex while the vehicle sways.
        moved_in_world = gaze_moved + heading - own[_HEADING_FROM]
        least = min(abs(gaze_moved), abs(box_moved), abs(moved_in_world))
        if least < math.radians(parameters.least_pursuit_deg):
            return
        if abs(gaze_moved - box_moved) <= abs(box_moved) / 2:
            own[_FOLLOWED_S] = now_s
    own[_GAZE_FROM], own[_BOX_FROM], own[_HEADING_FROM] = gaze, box, heading


@compiled
def _time_of_look(
    own: Floats,
    where: tuple[float, float, float],
    driving: Driving,
    now_s: float,
    landed_s: float,
    parameters: LookGateParameters,
) -> float:
    """Return when the present gaze last showed attention to a road user. It may be never."""
    azimuth, bearing, range_m = where
    path_azimuth = driving.curvature * range_m / 2
    # Steering that brings it onto the path follows the road's bend, and is no response to it.
    steers_away = abs(bearing - path_azimuth) > abs(bearing - driving.steered_from * range_m / 2)
    responds = own[_RELEVANT] > 0 and (driving.is_braking or steers_away)
    has_stayed = not own[_RELEVANT] or now_s - landed_s >= parameters.dwell_s
    aside = abs(azimuth - path_azimuth / 2) - abs(path_azimuth / 2)
    if has_stayed and aside > math.radians(parameters.ahead_deg):
        return now_s
    moved_s: float = max(own[_FOLLOWED_S], landed_s if has_stayed else -math.inf)
    moved_s = moved_s if moved_s >= own[_NEW_S] else -math.inf
    return max(moved_s, now_s - parameters.response_age_s) if has_stayed and responds else moved_s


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
def _faded(confidence: float, age_s: float, parameters: LookGateParameters) -> float:
    faded: float = confidence * 0.5 ** ((age_s / parameters.half_life_s) ** 4)
    return faded


@compiled
def _limit(own: Floats, now_s: float, parameters: LookGateParameters) -> float:
    return _faded(own[_CONFIDENCE], now_s - own[_LOOKED_S], parameters)


@compiled
def _limits(
    memory: Floats, rows: Ints, now_s: float, parameters: LookGateParameters
) -> tuple[Floats, Floats]:
    least, most = np.zeros(len(rows)), np.zeros(len(rows))
    for index, row in enumerate(rows):
        least[index] = _faded(_MIRROR_CONFIDENCE, now_s - memory[row, _MIRRORED_S], parameters)
        most[index] = _limit(memory[row], now_s, parameters)
    return least, most


def _load_compiled_code(parameters: LookGateParameters) -> None:
    rows, table = np.empty(0, np.int64), np.empty((0, 0))
    _grow_old(table, rows, 0.0, 0.0, table, np.empty(0), parameters.record)
    gaze, course, times_s = (0.0, 0.0, 1.0), (0.0, Driving()), (0.0, 0.0, 0.0, 0.0)
    _share_look(table, rows, table, np.empty(0), gaze, course, *times_s, parameters.record)
    _limits(table, rows, 0.0, parameters.record)
