"""What each road user does, from its track: relevance, movement and change."""

from __future__ import annotations

import math

import numpy as np

from gaze_fusion_ros.awareness.gaze_window import WINDOW_S
from gaze_fusion_ros.support.arrays import Floats, Ints
from gaze_fusion_ros.support.compiled import compiled

# Static, walking, town traffic, and faster.
_MOVEMENT_MPS = (0.5, 2.5, 14.0)
_HALF_LANE_M, _LANE_HYSTERESIS_M = 1.75, 0.4
# Our path is an arc of this many seconds, but reaches across a junction even at a standstill.
_AHEAD_S, _LEAST_AHEAD_M = 5.0, 20.0
CRAWL_MPS = 3.0
"""At a crawl the yaw rate says little about the road."""
# A road user moves, or stands, once its speed is beyond these by so many standard deviations.
_MOVING_MPS, _STANDING_MPS, _SIGMAS = 0.5, 2.0, 2.0
# A track's deceleration lags far behind the true one, so a little of it counts as braking. That
# ends at half as much, so that noise makes no stream of changes.
_BRAKING_MPS2 = 1.2
_CHANGE_S = 1.0

_IN_LANE, _MOVING, _BRAKING, _LAST_IN_LANE_S, _CHANGED_S = range(5)
BLANK: Floats = np.array([math.nan, math.nan, math.nan, -math.inf, -math.inf])


@compiled
def observe(
    memory: Floats,
    rows: Ints,
    now_s: float,
    paths: Floats,
    velocities_mps: Floats,
    accelerations_mps2: Floats,
    covariances: Floats,
    speed_mps: float,
    yaw_rate_rps: float,
) -> Floats:
    """Return each road user's relevance, its four movement indicators, and its change."""
    curvature = yaw_rate_rps / max(speed_mps, CRAWL_MPS)
    reach_m = max(speed_mps * _AHEAD_S, _LEAST_AHEAD_M)
    observed = np.zeros((len(rows), 6))
    for index, row in enumerate(rows):
        own, path, out = memory[row], paths[index], observed[index]
        vx, vy = velocities_mps[index, 0], velocities_mps[index, 1]
        speed = math.sqrt(vx**2 + vy**2)
        gain = vx * accelerations_mps2[index, 0] + vy * accelerations_mps2[index, 1]
        sure_mps = speed - _SIGMAS * _sigma_along(covariances[index], vx, vy)
        is_moving = own[_MOVING] == 1
        slowing_mps2 = -gain / max(speed, _MOVING_MPS) if is_moving else 0.0
        inside_m = _HALF_LANE_M - abs(_left_of_arc(path[0, 1], path[0, 2], curvature))

        crossed = _switch(own, _IN_LANE, inside_m, _LANE_HYSTERESIS_M, -_LANE_HYSTERESIS_M) != 0
        # Neither state holds until the track is sure of it, so a young track does not set off.
        was_standing = own[_MOVING] == 0
        if sure_mps > _MOVING_MPS or 2 * speed - sure_mps < _STANDING_MPS:
            own[_MOVING] = sure_mps > _MOVING_MPS
        set_off = was_standing and own[_MOVING] == 1
        braked = _switch(own, _BRAKING, slowing_mps2, _BRAKING_MPS2, _BRAKING_MPS2 / 2) > 0
        is_in_reach = 0 < path[0, 1] < reach_m
        if (crossed and is_in_reach and is_moving) or set_off or braked:
            own[_CHANGED_S] = now_s
        if inside_m > 0 and is_in_reach:
            own[_LAST_IN_LANE_S] = now_s

        out[0] = now_s - own[_LAST_IN_LANE_S] < WINDOW_S or _meets_arc(path, curvature, reach_m)
        pace = 0
        for least_mps in _MOVEMENT_MPS:
            pace += speed >= least_mps
        out[1 + pace] = 1
        out[5] = now_s - own[_CHANGED_S] < _CHANGE_S
    return observed


@compiled
def _switch(own: Floats, column: int, value: float, on: float, off: float) -> int:
    """Return 1 where a state begins and -1 where it ends. Its first value is no change."""
    before = own[column]
    if on < value or value < off or math.isnan(before):
        own[column] = value > (on + off) / 2
    return 0 if math.isnan(before) else int(own[column] - before)


@compiled
def _sigma_along(covariance: Floats, vx: float, vy: float) -> float:
    """Return the standard deviation of the speed."""
    spread = covariance[2, 2] * vx**2 + 2 * covariance[2, 3] * vx * vy + covariance[3, 3] * vy**2
    return math.sqrt(max(spread, 0.0) / max(vx**2 + vy**2, 1e-12))


@compiled
def _left_of_arc(x: float, y: float, curvature: float) -> float:
    """Return the signed distance from a circle, in a form that holds for a straight line too.

    `hazards` has its own, as stages share no compiled code.
    """
    power = 2 * y - curvature * (x**2 + y**2)
    return power / (1 + math.sqrt(max(1 - curvature * power, 0.0)))


@compiled
def _meets_arc(path: Floats, curvature: float, reach_m: float) -> bool:
    before_m = 0.0
    for step in range(len(path)):
        left_m = _left_of_arc(path[step, 1], path[step, 2], curvature)
        if 0 < path[step, 1] < reach_m and (abs(left_m) < _HALF_LANE_M or left_m * before_m < 0):
            return True
        before_m = left_m
    return False
