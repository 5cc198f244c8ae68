"""What a track's motion says about boxes that the detector alone leaves in doubt.

Clutter and parked two-wheelers stand still beside the road. What crosses, or comes at the vehicle,
is worth publishing on less.
"""

from __future__ import annotations

import numpy as np

from gaze_fusion_ros.geometry.view import BOTTOM, TOP, Measurements, View
from gaze_fusion_ros.results import EgoStep
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.tracking.state import CAR, SIZES_M, VX, VY, X, Y
from gaze_fusion_ros.tracking.table import TrackTable

# So many detections change the verdict on whether a machine is ridden.
_LONGEST_LEAD = 5
_CRAWL_MPS = 2.0


def motion_support(
    table: TrackTable, rows: Ints, matched: Measurements, view: View, step: EgoStep
) -> Floats:
    """Return what each of these rows' boxes adds to its track score, beyond its own score."""
    parameters, support = table.parameters, np.zeros(len(rows))
    (weak,) = (matched.scores < parameters.weak_score).nonzero()
    if len(weak):
        rows = rows[weak]
        if (is_carried := table.is_carried[rows]).any():
            usual = parameters.carried_support * (matched.labels[weak] < CAR)
            is_threat = _miss_distances_m(table, rows, view, step) < parameters.on_path_m
            support[weak] = is_carried * np.where(is_threat, parameters.on_path_support, usual)
        if step.turn_uncertainty < 1:
            crosses = table.moves(rows, VY, parameters.crossing_sigmas)
            support[weak] += parameters.crossing_support * crosses
    return support


def crossing_into_path(table: TrackTable, view: View, step: EgoStep) -> Ints:
    """Return the people and riders, lately detected, whom the flow shows on a collision course.

    They must clearly cross, as no pole does. Waiting for more boxes would cost them 0.1 to 0.3 s.
    """
    parameters = table.parameters
    is_fresh = table.is_carried & (table.unseen_s < parameters.crossing_fresh_s)
    (rows,) = (is_fresh & ~table.saturated & (table.labels < CAR)).nonzero()
    if step.turn_uncertainty >= 1 or not len(rows):
        return rows[:0]
    rows = rows[table.moves(rows, VY, parameters.crossing_sigmas)]
    states, times_s = _arrivals(table, rows, view, step)
    hits = abs(states[:, Y] + states[:, VY] * times_s) < parameters.on_path_m
    return np.asarray(rows[hits & (times_s < parameters.on_path_s)])


def on_our_path(table: TrackTable, view: View, step: EgoStep) -> Bools:
    """Return which tracks the vehicle may soon meet. A lead counts before it brakes."""
    rows, is_vehicle = np.arange(len(table)), table.labels >= CAR
    misses_m = _miss_distances_m(table, rows, view, step, any_time=is_vehicle)
    return misses_m < table.parameters.on_path_m


def seat_riders(measurements: Measurements, view: View, height_ratio: float) -> Bools:
    """Turn each box of a two-wheeler alone into that of a rider. Return which those are."""
    is_machine: Bools = measurements.labels >= Label.BICYCLE.value
    if is_machine.any():
        measurements.labels[is_machine] += Label.CYCLIST - Label.BICYCLE
        edges = measurements.edges[is_machine]
        edges[:, TOP] = edges[:, BOTTOM] - (edges[:, BOTTOM] - edges[:, TOP]) * height_ratio
        measurements.edges[is_machine] = edges
        taller = view.boxes(edges)
        own = measurements.boxes[is_machine]
        measurements.boxes[is_machine] = np.where(np.isnan(taller), own, taller)
    return is_machine


def find_parked(
    table: TrackTable, seen: Ints, is_machine: Bools, view: View, step: EgoStep, width_m: float
) -> None:
    """Mark the tracks that are mostly detected as a machine alone, and that do not move.

    `is_machine` is parallel to the rows that were `seen`, and `width_m` is the vehicle's.
    """
    leads = table.machine_leads[seen] + np.where(is_machine, 1, -1)
    table.machine_leads[seen] = leads.clip(-_LONGEST_LEAD, _LONGEST_LEAD)
    (rows,) = (table.machine_leads > 0).nonzero()
    sigmas, least_mps = table.parameters.moving_sigmas, table.parameters.slowest_ride_mps
    counts = table.moves(rows, VY, sigmas, least_mps)
    if step.state:
        # What stands seems to move by a share of the ego speed, if its range is off by that.
        counts |= table.moves(rows, VX, sigmas, least_mps + abs(step.state.velocity_mps[0]) / 2)
    reach_m = (width_m + SIZES_M[Label.MOTORCYCLIST, 1]) / 2
    counts |= _miss_distances_m(table, rows, view, step) < reach_m  # Parked or not, it is hit.
    table.is_parked[:] = False
    table.is_parked[rows] = ~counts


def _miss_distances_m(
    table: TrackTable, rows: Ints, view: View, step: EgoStep, *, any_time: Bools | bool = False
) -> Floats:
    """Return how near each of these comes to the line or the arc ahead, if that is soon."""
    states, times_s = _arrivals(table, rows, view, step)
    misses_m = np.minimum(abs(states[:, Y]), abs(states[:, Y] + states[:, VY] * times_s))
    if step.state:
        curvature = step.state.yaw_rate_rps / max(step.state.velocity_mps[0], _CRAWL_MPS)
        misses_m = np.minimum(misses_m, abs(states[:, Y] - curvature * states[:, X] ** 2 / 2))
    return np.where(any_time | (times_s < table.parameters.on_path_s), misses_m, np.inf)


def _arrivals(table: TrackTable, rows: Ints, view: View, step: EgoStep) -> tuple[Floats, Floats]:
    """Return these tracks' states, and how soon each is level with the camera."""
    states = (table.mode_probabilities[rows, None] @ table.means[rows])[:, 0]
    closing_mps = (step.state.velocity_mps[0] if step.state else 0.0) - states[:, VX]
    return states, (states[:, X] - view.point.x_m) / np.maximum(closing_mps, 1e-3)
