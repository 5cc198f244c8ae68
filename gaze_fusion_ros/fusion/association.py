"""Which rows of two tables are one road user: global nearest neighbour, cheapest pair first."""

from __future__ import annotations

import heapq
import math
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.samples import UNKNOWN_CLASS, Label
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.compiled import compiled

NO_KEY = -1
_PERSON, _CAR = Label.PERSON.value, Label.CAR.value
# Sources disagree on whether a road user is a person or a rider, and a rider or a car.
_OTHER_CLASS_COST = 3.0
# Last time's partner stays unless another fits clearly better, or it is this many gates away.
_SAME_KEY_BONUS, _SAME_KEY_GATES = 6.0, 2.0
# A camera may be wrong about a new track's velocity, so a difference costs at most this.
_MOST_VELOCITY_COST = 4.0
# Two vehicles or riders are seldom this close, so whatever the covariances say, they may be one.
_SAME_VEHICLE_M = 1.5


class Candidates(NamedTuple):
    """One side of an association. Covariances are 2x2, and hold all that may set two apart."""

    positions_m: Floats
    position_covariances: Floats
    velocities_mps: Floats
    """NaN where it is not known."""
    velocity_variances: Floats
    labels: Ints
    keys: Ints
    """Equal keys were one road user before. `NO_KEY` equals none."""


class Pairs(NamedTuple):
    """For each row of the second side."""

    partners: Ints
    """Its row on the first side, or -1."""
    distances: Floats
    """The squared Mahalanobis distance to that partner."""
    is_near: Bools
    """It lies in the gate of some row, which may have gone to another."""


@compiled
def associate(first: Candidates, second: Candidates, gate: float, velocity_gate: float) -> Pairs:
    """Pair the rows. The gates are squared Mahalanobis distances."""
    count = len(second.labels)
    partners, distances, is_near = np.full(count, -1), np.zeros(count), np.zeros(count, np.bool_)
    options = []
    for j in range(count):
        for i in range(len(first.labels)):
            x_m = second.positions_m[j, 0] - first.positions_m[i, 0]
            y_m = second.positions_m[j, 1] - first.positions_m[i, 1]
            xx = first.position_covariances[i, 0, 0] + second.position_covariances[j, 0, 0]
            xy = first.position_covariances[i, 0, 1] + second.position_covariances[j, 0, 1]
            yy = first.position_covariances[i, 1, 1] + second.position_covariances[j, 1, 1]
            determinant = xx * yy - xy**2
            distance = (yy * x_m**2 - 2 * xy * x_m * y_m + xx * y_m**2) / determinant
            is_same = first.keys[i] == second.keys[j] != NO_KEY
            overlaps = x_m**2 + y_m**2 < _SAME_VEHICLE_M**2
            overlaps &= min(first.labels[i], second.labels[j]) > _PERSON
            if not (overlaps or distance < gate * (_SAME_KEY_GATES if is_same else 1.0)):
                continue
            x_mps = second.velocities_mps[j, 0] - first.velocities_mps[i, 0]
            y_mps = second.velocities_mps[j, 1] - first.velocities_mps[i, 1]
            variance = first.velocity_variances[i] + second.velocity_variances[j]
            unlike = 0.0 if math.isnan(x_mps) else (x_mps**2 + y_mps**2) / variance
            cost = distance + math.log(determinant) + min(unlike, _MOST_VELOCITY_COST)
            cost += _class_cost(first.labels[i], second.labels[j]) - _SAME_KEY_BONUS * is_same
            if cost < math.inf and unlike < velocity_gate:
                options.append((cost, i, j, distance))
                is_near[j] = True
    is_taken = np.zeros(len(first.labels), np.bool_)
    heapq.heapify(options)
    while options:
        _, i, j, distance = heapq.heappop(options)
        if not is_taken[i] and partners[j] < 0:
            is_taken[i], partners[j], distances[j] = True, i, distance
    return Pairs(partners, distances, is_near)


@compiled
def may_be_one(first_labels: Ints, second_labels: Ints) -> Bools:
    """Tell for each pair of classes whether two sources may give them to one road user."""
    fits = np.zeros((len(first_labels), len(second_labels)), np.bool_)
    for i, one in enumerate(first_labels):
        for j, other in enumerate(second_labels):
            fits[i, j] = _class_cost(one, other) < math.inf
    return fits


@compiled
def _class_cost(one: int, other: int) -> float:
    least, most = min(one, other), max(one, other)
    if least in (most, UNKNOWN_CLASS) or least >= _CAR:
        return 0.0
    return math.inf if least == _PERSON and most >= _CAR else _OTHER_CLASS_COST
