"""What shows the road's direction: lane marks, the trails of traffic, and rows of parked cars.

Each cue is a chord on the ground that should run along the road, with the error of its direction.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.hazards.traffic import Traffic, creeps, parked, shows_road
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.compiled import compiled

X1, Y1, X2, Y2, SIGMA, UNTIL = range(6)
"""A chord's row: its ends, its direction's standard deviation, and when it is forgotten."""
_CYCLIST = Label.CYCLIST.value

_MARK_NOISE_PX, _NOISE_WIDTH_PX, _MARK_REACH_M, _VAGUEST_MARK_RAD = 0.7, 960, 50.0, 0.1
# Ground that a wrong pitch has shrunk further than this lies too near the horizon.
_LEAST_STRETCH = 0.6
TRAIL_EVERY_S, _VAGUEST_TRAIL_RAD = 0.25, 0.3
# What leaves a trail is clearly driving. If it comes towards us, it is also fast and near.
_DRIVING_MPS, _DRIVING_SIGMAS, _ONCOMING_MPS, _ONCOMING_M = 2.0, 2.0, 5.0, 45.0
# Neighbours in a row stand so far apart and so far out of line, and a row turns by so much at one.
_ROW_GAP_M, _PARKING_SIGMA_M, _ROW_TURN_RAD = (3.5, 18.0), 0.25, 0.25


class Cues(NamedTuple):
    """Chords in `base_link`, by their kind."""

    marks: Floats
    trails: Floats
    rows: Floats


def new_memory(rows: int) -> Floats:
    """Return a place for so many chords, in the ego motion's local frame."""
    return np.full((rows, UNTIL + 1), -math.inf)


def marks_of(pixels: Floats, camera: Camera) -> Floats:
    """Return the chords of `Frame.lane_marks`."""
    noise_px = _MARK_NOISE_PX * max(camera.lens.width / _NOISE_WIDTH_PX, 1)
    place_m = np.array(camera.base_from_camera.translation, float)
    rays = camera.directions(pixels.reshape(-1, 2))
    return on_ground(rays, place_m, float(noise_px / camera.lens.matrix[0, 0]))


@compiled
def on_ground(rays: Floats, camera_m: Floats, noise_rad: float) -> Floats:
    """Return the chords that pairs of rays mark on level ground, if their direction is clear."""
    chords, count, height_m = np.empty((len(rays) // 2, UNTIL)), 0, camera_m[2]
    for row in range(0, len(rays), 2):
        near, far = -height_m / rays[row, 2], -height_m / rays[row + 1, 2]
        x1, y1 = near * rays[row, 0], near * rays[row, 1]
        x2, y2 = far * rays[row + 1, 0], far * rays[row + 1, 1]
        near_m, far_m = math.hypot(x1, y1), math.hypot(x2, y2)
        length_m = math.hypot(x2 - x1, y2 - y1)
        # An error of a row moves an end along its ray, the more so the further off it is.
        slant = abs(x1 * y2 - x2 * y1) / length_m / height_m
        sigma = noise_rad * math.hypot(near_m, far_m) * math.hypot(1, slant) / length_m
        is_in_reach = min(near, far) > 0 and max(near_m, far_m) < _MARK_REACH_M
        if is_in_reach and sigma < _VAGUEST_MARK_RAD:
            x_m, y_m = camera_m[0], camera_m[1]
            chords[count] = x_m + x1, y_m + y1, x_m + x2, y_m + y2, sigma
            count += 1
    return chords[:count]


@compiled
def levelled(chords: Floats, camera_m: float, fan_rad_per_m: float) -> Floats:
    """Undo the stretch of the ground that comes with this fan, in place."""
    count = 0
    for row in range(len(chords)):
        near = 1 + fan_rad_per_m * (chords[row, X1] - camera_m)
        far = 1 + fan_rad_per_m * (chords[row, X2] - camera_m)
        if min(near, far) > _LEAST_STRETCH:
            x1, x2 = (chords[row, X1] - camera_m) / near, (chords[row, X2] - camera_m) / far
            y1, y2 = chords[row, Y1] / near, chords[row, Y2] / far
            chords[count] = camera_m + x1, y1, camera_m + x2, y2, chords[row, SIGMA]
            count += 1
    return chords[:count]


@compiled
def trails(traffic: Traffic) -> Floats:
    """Return the chords that vehicles and riders have just driven."""
    chords, count = np.empty((len(traffic.labels), UNTIL)), 0
    for row, label in enumerate(traffic.labels):
        x_m, y_m = traffic.positions_m[row, 0], traffic.positions_m[row, 1]
        vx, vy = traffic.velocities_mps[row, 0], traffic.velocities_mps[row, 1]
        covariance, speed_mps = traffic.covariances[row, 2:, 2:], math.hypot(vx, vy)
        # An error of range makes a standing car seem to near, along the line of sight.
        nears = vx * x_m + vy * y_m < 0
        is_sure = not nears or (speed_mps > _ONCOMING_MPS and math.hypot(x_m, y_m) < _ONCOMING_M)
        if label >= _CYCLIST and is_sure and speed_mps > _DRIVING_MPS and shows_road(traffic, row):
            sigma = math.sqrt(_across(covariance, vx, vy)) / speed_mps
            drives = speed_mps**2 > _DRIVING_SIGMAS**2 * _across(covariance, vy, -vx)
            if drives and sigma < _VAGUEST_TRAIL_RAD:
                before_m = x_m - vx * TRAIL_EVERY_S, y_m - vy * TRAIL_EVERY_S
                chords[count] = before_m[0], before_m[1], x_m, y_m, sigma
                count += 1
    return chords[:count]


@compiled
def parked_rows(traffic: Traffic) -> tuple[Floats, Bools, Bools]:
    """Return the chords between four or more parked in a line, which those are, and which lead on.

    Three may be a car that has stopped in our lane, between two at opposite kerbs.
    """
    count, is_parked = len(traffic.labels), parked(traffic)
    for row in range(count):
        is_parked[row] = (is_parked[row] or creeps(traffic, row)) and shows_road(traffic, row)
    chords, onward = np.zeros((count, UNTIL)), np.full(count, -1)
    for row in range(count):
        least_m, x1, y1 = _ROW_GAP_M[1], traffic.positions_m[row, 0], traffic.positions_m[row, 1]
        for other in range(count if is_parked[row] else 0):
            x2, y2 = traffic.positions_m[other, 0], traffic.positions_m[other, 1]
            x_m, y_m, gap_m = x2 - x1, y2 - y1, math.hypot(x2 - x1, y2 - y1)
            if x_m > abs(y_m) / 2 and _ROW_GAP_M[0] < gap_m < least_m and is_parked[other]:
                least_m, onward[row] = gap_m, other
                variance = 2 * _PARKING_SIGMA_M**2 + _across(traffic.covariances[row], x_m, y_m)
                variance += _across(traffic.covariances[other], x_m, y_m)
                chords[row] = x1, y1, x2, y2, math.sqrt(variance) / gap_m
    leads_on, is_in_row = np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    for second, third in enumerate(onward):
        for first in range(count if _continues(chords, onward, second) else 0):
            if onward[first] == second and _continues(chords, onward, first):
                for row in (first, second, third):
                    leads_on[row] = is_in_row[row] = is_in_row[onward[row]] = True
    return chords[leads_on], is_in_row, leads_on


@compiled
def keep(memory: Floats, chords: Floats, pose: tuple[float, float, float], until_s: float) -> None:
    """Put chords in `base_link` at the top of a memory, from whose bottom the oldest fall."""
    count = min(len(chords), len(memory))
    memory[count:] = memory[: len(memory) - count].copy()
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    for row in range(count):
        for end in (X1, X2):
            x_m, y_m = chords[row, end], chords[row, end + 1]
            memory[row, end] = pose[0] + cos * x_m - sin * y_m
            memory[row, end + 1] = pose[1] + sin * x_m + cos * y_m
        memory[row, SIGMA], memory[row, UNTIL] = chords[row, SIGMA], until_s


@compiled
def recall(memory: Floats, pose: tuple[float, float, float], time_s: float) -> Floats:
    """Return a memory's chords that still last, in `base_link`."""
    chords = memory[: np.count_nonzero(memory[:, UNTIL] > time_s), :UNTIL].copy()
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    for row in range(len(chords)):
        for end in (X1, X2):
            x_m, y_m = chords[row, end] - pose[0], chords[row, end + 1] - pose[1]
            chords[row, end], chords[row, end + 1] = cos * x_m + sin * y_m, cos * y_m - sin * x_m
    return chords


@compiled
def _across(covariance: Floats, x: float, y: float) -> float:
    """Return the variance at right angles to a direction, from the first two rows and columns."""
    variance = y**2 * covariance[0, 0] - 2 * x * y * covariance[0, 1] + x**2 * covariance[1, 1]
    return float(variance / (x**2 + y**2))


@compiled
def _continues(chords: Floats, onward: Ints, row: int) -> bool:
    """Tell whether a vehicle's chord to the next is followed by one in much the same direction."""
    if onward[row] < 0 or onward[onward[row]] < 0:
        return False
    return abs(_direction(chords[onward[row]]) - _direction(chords[row])) < _ROW_TURN_RAD


@compiled
def _direction(chord: Floats) -> float:
    return math.atan2(chord[Y2] - chord[Y1], chord[X2] - chord[X1])
