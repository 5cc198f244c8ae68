"""A chain of arcs that leads away from `base_link`, and places measured along and across it."""

from __future__ import annotations

import math

import numpy as np

from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.compiled import compiled

KNOTS, STEP_M = 15, 5.0
KNOTS_M: Floats = STEP_M * np.arange(KNOTS)
X, Y, HEADING, COS, SIN, CURVATURE = range(6)
"""A curve has a row for each knot. The curvature holds to the next, and the last one's for ever."""
_STRAIGHT_PER_M = 1e-6


@compiled
def curve_of(headings_rad: Floats, last_curvature: float) -> Floats:
    """Return the curve that has these headings at its knots."""
    curve, x_m, y_m = np.empty((len(headings_rad), CURVATURE + 1)), 0.0, 0.0
    for knot, heading in enumerate(headings_rad):
        is_last = knot + 1 == len(headings_rad)
        bend = last_curvature if is_last else (headings_rad[knot + 1] - heading) / STEP_M
        bend = math.copysign(max(abs(bend), _STRAIGHT_PER_M), bend)
        curve[knot] = x_m, y_m, heading, math.cos(heading), math.sin(heading), bend
        half_turn = bend * STEP_M / 2
        chord_m = 2 * math.sin(half_turn) / bend
        x_m += chord_m * math.cos(heading + half_turn)
        y_m += chord_m * math.sin(heading + half_turn)
    return curve


@compiled
def from_knot(curve: Floats, knot: int, x_m: float, y_m: float) -> tuple[float, float]:
    """Return how far ahead of a knot a point lies, and how far to its left."""
    cos, sin = curve[knot, COS], curve[knot, SIN]
    x_m, y_m = x_m - curve[knot, X], y_m - curve[knot, Y]
    return x_m * cos + y_m * sin, y_m * cos - x_m * sin


@compiled
def coordinates(curve: Floats, x_m: float, y_m: float) -> tuple[float, float, float]:
    """Return how far along the curve a point lies, how far to its left, and the heading there."""
    knot = 0
    while knot + 1 < len(curve) and from_knot(curve, knot + 1, x_m, y_m)[0] > 0:
        knot += 1
    ahead_m, left_m = from_knot(curve, knot, x_m, y_m)
    bend = curve[knot, CURVATURE]
    sin, cos = bend * ahead_m, 1 - bend * left_m
    turn = math.atan2(sin, cos)
    along_m = knot * STEP_M + turn / bend
    return along_m, (1 - math.sqrt(sin**2 + cos**2)) / bend, curve[knot, HEADING] + turn


@compiled
def at_distance(values: Floats, along_m: float) -> float:
    """Interpolate between the knots' values, and hold the first and the last."""
    place = min(max(along_m / STEP_M, 0.0), KNOTS - 1.0)
    knot = min(int(place), KNOTS - 2)
    return float(values[knot] + (place - knot) * (values[knot + 1] - values[knot]))


@compiled
def ramp(value: float, ends: tuple[float, float]) -> float:
    """Return 0 up to the first end, and 1 from the second."""
    return min(max((value - ends[0]) / (ends[1] - ends[0]), 0.0), 1.0)
