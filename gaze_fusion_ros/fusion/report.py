"""From merged estimates to tracks: a class and a shape for each, its outline and its path."""

from __future__ import annotations

import math

import numpy as np

from gaze_fusion_ros.fusion.estimates import FLOOR, HEIGHT, LENGTH, WIDTH, Estimates
from gaze_fusion_ros.fusion.filter import ACCELERATION, VELOCITY
from gaze_fusion_ros.geometry.view import Viewpoint
from gaze_fusion_ros.results import Tracks
from gaze_fusion_ros.samples import UNKNOWN_CLASS, Label
from gaze_fusion_ros.support.arrays import Floats, Ints
from gaze_fusion_ros.support.compiled import compiled

_STEPS, _STEP_S = 11, 0.5
_PERSON, _CYCLIST, _CAR = Label.PERSON.value, Label.CYCLIST.value, Label.CAR.value
# What has no class and moves is taken for a person or a rider up to these lengths and speeds.
_PERSON_M, _RIDER_M, _STANDING_MPS, _RUNNING_MPS = 1.2, 2.5, 0.5, 3.0
# Faster than this, a road user points the way that it goes.
_ROLLING_MPS = 1.0
# A stated heading is kept if its cosine with that way is above this, which is 25 degrees.
_ALIGNED = 0.9
# Vehicles stand along the road, but a rider may face any way. At this angle to the line of sight,
# its outline has the mean width.
_ANY_WAY_RAD = 0.6
# Steering and speeding up are over in about these times. Braking may go on to a stand.
_STEERING_S, _THROTTLE_S = 2.0, 0.5
# The acceleration that a road user may yet choose: one that stands, and one that moves.
_UNDECIDED_MPS2 = 0.1, 0.5
_NEAREST_M = 0.1


def report(estimates: Estimates, viewpoint: Viewpoint, usual_sizes_m: Floats) -> Tracks:
    """Return the tracks, with bounds from their shapes, and outlines in the place of boxes."""
    labels, shapes_m, headings_rad = completed(estimates, usual_sizes_m)
    states = estimates.states
    edges, bounds = outlines(states, shapes_m, headings_rad, viewpoint)
    paths, path_covariances = predicted(states, estimates.covariances)
    return Tracks(
        ids=estimates.ids,
        labels=labels,
        scores=estimates.scores,
        existences=estimates.existences.copy(),
        seen=estimates.seen,
        boxes=edges,
        bounds=bounds,
        gaze_spots=np.full((len(labels), 2), np.nan),
        positions_m=states[:, :VELOCITY].copy(),
        velocities_mps=states[:, VELOCITY:ACCELERATION].copy(),
        accelerations_mps2=states[:, ACCELERATION:].copy(),
        covariances=estimates.covariances,
        sizes_m=shapes_m[:, :FLOOR],
        headings_rad=headings_rad,
        paths=paths,
        path_covariances=path_covariances,
    )


@compiled
def completed(estimates: Estimates, usual_sizes_m: Floats) -> tuple[Ints, Floats, Floats]:
    """Return labels, shapes and headings, with a guess for each that no source gives."""
    labels, shapes_m = estimates.labels.copy(), estimates.shapes_m.copy()
    headings_rad = estimates.headings_rad.copy()
    for row in range(len(labels)):
        x_mps, y_mps = estimates.states[row, VELOCITY], estimates.states[row, VELOCITY + 1]
        speed_mps, length_m = math.hypot(x_mps, y_mps), shapes_m[row, LENGTH]
        if labels[row] == UNKNOWN_CLASS:
            labels[row] = _CAR
            if speed_mps > _STANDING_MPS and length_m < _RIDER_M:
                is_on_foot = length_m < _PERSON_M and speed_mps < _RUNNING_MPS
                labels[row] = _PERSON if is_on_foot else _CYCLIST
        for axis in range(FLOOR):
            if math.isnan(shapes_m[row, axis]):
                shapes_m[row, axis] = usual_sizes_m[labels[row], axis]
        heading = headings_rad[row]
        if math.isnan(heading):
            sight = math.atan2(estimates.states[row, 1], estimates.states[row, 0])
            heading = sight + _ANY_WAY_RAD if _PERSON < labels[row] < _CAR else 0.0
        variance = estimates.covariances[row, 2, 2] + estimates.covariances[row, 3, 3]
        if speed_mps**2 > _ROLLING_MPS**2 + 4 * variance:
            course = math.atan2(y_mps, x_mps)
            heading = heading if math.cos(headings_rad[row] - course) > _ALIGNED else course
        headings_rad[row] = math.atan2(math.sin(heading), math.cos(heading))
    return labels, shapes_m, headings_rad


@compiled
def outlines(
    states: Floats, shapes_m: Floats, headings_rad: Floats, viewpoint: Viewpoint
) -> tuple[Floats, Floats]:
    """Return each cuboid's edges in the level camera, NaN behind it, and its bounds all round."""
    edges, bounds = np.full((len(states), 4), np.nan), np.zeros((len(states), 4))
    ahead_x, ahead_y = math.cos(viewpoint.yaw_rad), math.sin(viewpoint.yaw_rad)
    for row in range(len(states)):
        x_m, y_m = states[row, 0] - viewpoint.x_m, states[row, 1] - viewpoint.y_m
        cos, sin = math.cos(headings_rad[row]), math.sin(headings_rad[row])
        floor_m = shapes_m[row, FLOOR] - viewpoint.height_m
        roof_m = floor_m + shapes_m[row, HEIGHT]
        left = top = least = nearest_m = math.inf
        right = bottom = most = -math.inf
        for corner in range(4):
            along_m = (corner // 2 - 0.5) * shapes_m[row, LENGTH]
            across_m = (corner % 2 - 0.5) * shapes_m[row, WIDTH]
            x, y = x_m + cos * along_m - sin * across_m, y_m + sin * along_m + cos * across_m
            aside = math.atan2(x_m * y - y_m * x, x_m * x + y_m * y)
            least, most = min(least, aside), max(most, aside)
            nearest_m = min(nearest_m, math.sqrt(x**2 + y**2))
            depth_m = max(ahead_x * x + ahead_y * y, _NEAREST_M)
            column = (ahead_y * x - ahead_x * y) / depth_m
            left, right = min(left, column), max(right, column)
            top, bottom = min(top, -roof_m / depth_m), max(bottom, -floor_m / depth_m)
        azimuth = math.atan2(y_m, x_m)
        low, high = math.atan2(floor_m, nearest_m), math.atan2(roof_m, nearest_m)
        bounds[row] = azimuth + least, low, azimuth + most, high
        if ahead_x * x_m + ahead_y * y_m > 0:
            edges[row] = left, top, right, bottom
    return edges, bounds


@compiled
def predicted(states: Floats, covariances: Floats) -> tuple[Floats, Floats]:
    """Return the paths and their covariances. What brakes stops, and does not reverse."""
    count = len(states)
    paths, spreads = np.zeros((count, _STEPS, 3)), np.zeros((count, _STEPS, 2, 2))
    fade, throttle_fade = math.exp(-_STEP_S / _STEERING_S), math.exp(-_STEP_S / _THROTTLE_S)
    for row in range(count):
        x_m, y_m, x_mps, y_mps, x_mps2, y_mps2 = states[row]
        speed_mps, course = math.hypot(x_mps, y_mps), math.atan2(y_mps, x_mps)
        cos, sin = math.cos(course), math.sin(course)
        pedal_mps2 = cos * x_mps2 + sin * y_mps2
        curvature = (cos * y_mps2 - sin * x_mps2) / (speed_mps**2 + _RUNNING_MPS**2)
        undecided_mps2 = _UNDECIDED_MPS2[int(speed_mps > _STANDING_MPS)]
        for step in range(_STEPS):
            time_s, covariance = step * _STEP_S, covariances[row]
            paths[row, step] = time_s, x_m, y_m
            for i in range(2):
                for j in range(2):
                    rate = covariance[i, VELOCITY + j] + covariance[VELOCITY + i, j]
                    rate += time_s * covariance[VELOCITY + i, VELOCITY + j]
                    spreads[row, step, i, j] = covariance[i, j] + time_s * rate
                spreads[row, step, i, i] += (undecided_mps2 * time_s**2 / 2) ** 2
            before_mps, speed_mps = speed_mps, max(speed_mps + pedal_mps2 * _STEP_S, 0.0)
            travel_m = (before_mps + speed_mps) / 2 * _STEP_S
            chord = course + curvature * travel_m / 2
            x_m, y_m = x_m + travel_m * math.cos(chord), y_m + travel_m * math.sin(chord)
            course, curvature = course + curvature * travel_m, curvature * fade
            pedal_mps2 *= throttle_fade if pedal_mps2 > 0 else 1.0
    return paths, spreads
