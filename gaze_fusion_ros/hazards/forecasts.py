"""The published paths: vehicles and riders that drive along the road take its bends."""

from __future__ import annotations

import math

from gaze_fusion_ros.hazards.curves import at_distance, coordinates, ramp
from gaze_fusion_ros.hazards.draws import TIMES_S
from gaze_fusion_ros.hazards.road_course import RoadCourse
from gaze_fusion_ros.hazards.traffic import Traffic
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.compiled import compiled

_PERSON = Label.PERSON.value
# What is this far askew of the road, or this far beside us, is on another.
_ASKEW_RAD, _BESIDE_M = (0.4, 0.7), (8.0, 12.0)
# A track's own forecast misses its direction by this much more with each second.
_TURN_SIGMA_RPS = 0.1
# From this rate on, a track's own turn is no noise, and the road does not undo it. It may be
# turning off, and what is known of the road may be its own trail.
_OWN_TURN_RPS = 0.05, 0.1


@compiled
def road_forecasts(traffic: Traffic, road: RoadCourse) -> Floats:
    """Return the paths, each step turned towards the road as far as that is the better known."""
    paths = traffic.paths.copy()
    for row, own in enumerate(traffic.paths):
        path = paths[row]
        _, left_m, heading = coordinates(road.curve, own[0, 1], own[0, 2])
        askew = _askew(traffic.velocities_mps[row, 0], traffic.velocities_mps[row, 1], heading)
        follows = (1 - ramp(abs(askew), _ASKEW_RAD)) * (1 - ramp(abs(left_m), _BESIDE_M))
        if traffic.labels[row] == _PERSON or not follows * road.known_shares.max():
            continue
        first_m, second_m = own[1, 1:] - own[0, 1:], own[2, 1:] - own[1, 1:]
        turn_rps = _askew(second_m[0], second_m[1], math.atan2(first_m[1], first_m[0])) / TIMES_S[1]
        for step in range(1, len(own)):
            x_m, y_m = own[step, 1] - own[step - 1, 1], own[step, 2] - own[step - 1, 2]
            middle_m = path[step - 1, 1] + x_m / 2, path[step - 1, 2] + y_m / 2
            along_m, _, heading = coordinates(road.curve, *middle_m)
            variance = (_TURN_SIGMA_RPS * TIMES_S[step]) ** 2
            gain = variance / (variance + at_distance(road.heading_sigmas_rad, along_m) ** 2)
            share = follows * gain * at_distance(road.known_shares, along_m)
            turn = -share * _askew(x_m, y_m, heading)
            if turn * turn_rps < 0:
                turn *= 1 - ramp(abs(turn_rps), _OWN_TURN_RPS)
            path[step, 1] = path[step - 1, 1] + x_m * math.cos(turn) - y_m * math.sin(turn)
            path[step, 2] = path[step - 1, 2] + x_m * math.sin(turn) + y_m * math.cos(turn)
    return paths


@compiled
def _askew(x: float, y: float, heading_rad: float) -> float:
    """Return the angle from a heading to a vector, whichever way along it that points."""
    return (math.atan2(y, x) - heading_rad + math.pi / 2) % math.pi - math.pi / 2
