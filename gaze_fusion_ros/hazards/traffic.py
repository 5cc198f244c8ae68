"""The tracks in the form that compiled code takes, and which of them are parked."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.hazards.curves import KNOTS_M, coordinates
from gaze_fusion_ros.results import Tracks
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.compiled import compiled

_CAR = Label.CAR.value
# A parked car's track may move this fast, or towards us at the second speed.
_PARKED_MPS, _CREEPING_MPS = 1.5, 4.0
_ROADSIDE_M = 5.0


class Traffic(NamedTuple):
    """Fields of `Tracks`, for compiled code."""

    labels: Ints
    bounds: Floats
    positions_m: Floats
    velocities_mps: Floats
    accelerations_mps2: Floats
    covariances: Floats
    sizes_m: Floats
    headings_rad: Floats
    paths: Floats
    is_pictured: Bools
    """The main camera has it."""
    is_ranged: Bools
    slowdowns_mps2: Floats
    """As `Slowdowns` finds them."""

    @staticmethod
    def of(tracks: Tracks, slowdowns_mps2: Floats) -> Traffic:
        """Return copies, so that compiled code meets one kind of array."""
        columns = [getattr(tracks, name).copy() for name in Traffic._fields[:-3]]
        is_pictured = np.full(len(tracks), not tracks.fused)
        if fused := tracks.fused:
            is_pictured[fused.rows[fused.rows >= 0]] = True
        is_ranged = fused.is_ranged if fused else ~is_pictured
        return Traffic._make((*columns, is_pictured, is_ranged, slowdowns_mps2))


@compiled
def shows_road(traffic: Traffic, row: int) -> bool:
    """Tell whether it may be a cue to the road ahead. What only a further camera has may not."""
    x_m, y_m = traffic.positions_m[row, 0], traffic.positions_m[row, 1]
    is_ahead = 0 < x_m < KNOTS_M[-1] and abs(y_m) < x_m + _ROADSIDE_M
    return bool(traffic.is_pictured[row] or (traffic.is_ranged[row] and is_ahead))


@compiled
def stand_still(traffic: Traffic, which: Bools) -> None:
    """Stop those of these that seem to creep towards us."""
    for row in range(len(which)):
        if which[row] and creeps(traffic, row):
            traffic.velocities_mps[row, 0] = traffic.velocities_mps[row, 1] = 0.0
            for step in range(traffic.paths.shape[1]):
                for axis in range(2):
                    traffic.paths[row, step, 1 + axis] = traffic.positions_m[row, axis]


@compiled
def is_beside(traffic: Traffic, curve: Floats, width_m: float) -> Bools:
    """Tell which have their middle outside a band of this width along a curve."""
    beside = np.zeros(len(traffic.labels), np.bool_)
    for row in range(len(beside)):
        x_m, y_m = traffic.positions_m[row, 0], traffic.positions_m[row, 1]
        beside[row] = abs(coordinates(curve, x_m, y_m)[1]) > width_m / 2
    return beside


@compiled
def creeps(traffic: Traffic, row: int) -> bool:
    """Tell whether it is a vehicle that slowly nears, as one that emerges from a row seems to."""
    forward_mps, left_mps = traffic.velocities_mps[row, 0], traffic.velocities_mps[row, 1]
    seems_to = 2 * abs(left_mps) < -forward_mps < _CREEPING_MPS and not traffic.is_ranged[row]
    return bool(traffic.labels[row] >= _CAR and seems_to)


@compiled
def parked(traffic: Traffic) -> Bools:
    """Tell which are vehicles that stand."""
    stands = np.zeros(len(traffic.labels), np.bool_)
    for row, label in enumerate(traffic.labels):
        speed_mps = math.hypot(traffic.velocities_mps[row, 0], traffic.velocities_mps[row, 1])
        stands[row] = label >= _CAR and speed_mps < _PARKED_MPS
    return stands
