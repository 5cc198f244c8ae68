"""A road user's shift and growth in the image, as measurements of its filter.

Both say where a point on it was a moment ago. The growth is the ratio of the two depths, whatever
the focal length and the road user's size, and so gives the time to contact.
"""

from __future__ import annotations

import math

import numpy as np

from gaze_fusion_ros.geometry.box_motion import BoxMotions
from gaze_fusion_ros.geometry.view import BOTTOM, LEFT, RIGHT, TOP, Viewpoint
from gaze_fusion_ros.support import kalman
from gaze_fusion_ros.support.arrays import Floats, Ints
from gaze_fusion_ros.support.compiled import compiled
from gaze_fusion_ros.tracking.correction import keep_scale_unknown
from gaze_fusion_ros.tracking.motion import Step
from gaze_fusion_ros.tracking.parameters import TrackingParameters
from gaze_fusion_ros.tracking.state import (
    AX,
    AY,
    CAR,
    HEADING,
    LENGTH,
    MODES,
    STATES,
    VX,
    VY,
    WIDTH,
    Filters,
    X,
    Y,
)

_NEAREST_M = 1.0
_NUDGE = 1e-4
# The flow has outliers more often than this. So one that only a rarer mode explains, as a fast
# lead's sudden standstill would, is more likely an outlier.
_PLAUSIBLE = 1e-3

GROWTH, SHIFT, GROWTH_VARIANCE, SHIFT_VARIANCE = range(4)
"""The columns of a box's displacement, which add up from frame to frame.

The growth is a logarithm, and the shift is that of the box's middle in the level camera.
"""


def displacements(before: Floats, now: Floats, motions: BoxMotions, pixel_rad: float) -> Floats:
    """Return a row for each box, from its edges in two frames."""
    growths = np.log((now[:, BOTTOM] - now[:, TOP]) / (before[:, BOTTOM] - before[:, TOP]))
    shifts = (now[:, LEFT] + now[:, RIGHT] - before[:, LEFT] - before[:, RIGHT]) / 2
    sigmas = motions.growth_sigmas, motions.shift_sigmas_px * pixel_rad
    return np.column_stack([growths, shifts, sigmas[0] ** 2, sigmas[1] ** 2])


@compiled
def with_flow(
    filters: Filters,
    rows: Ints,
    edges: Floats,
    summed: Floats,
    window_rad: float,
    viewpoint: Viewpoint,
    step: Step,
    parameters: TrackingParameters,
) -> None:
    """Update the filters, which have been predicted to this frame.

    `edges` are these rows' boxes now, and `summed` their displacements over the `step`.
    """
    innovations, jacobians = np.zeros((MODES, 2)), np.zeros((MODES, 2, STATES))
    noise, log_likelihoods = np.zeros((2, 2)), np.zeros(MODES)
    for pair, row in enumerate(rows):
        bearing = (edges[pair, LEFT] + edges[pair, RIGHT]) / 2
        measured = summed[pair, GROWTH], bearing - summed[pair, SHIFT]
        # What no plausible mode explains is an outlier, and gets that much more noise.
        excess = np.full(2, math.inf)
        for mode in range(MODES):
            state, jacobian = filters.means[row, mode], jacobians[mode]
            depth_m = expect_flow(state, bearing, viewpoint, step, innovations[mode], jacobian)
            spread = kalman.propagate(jacobian, filters.covariances[row, mode])
            for i in range(2):
                innovations[mode, i] = measured[i] - innovations[mode, i]
                surprise = (innovations[mode, i] / parameters.flow_outlier_sigmas) ** 2
                if filters.probabilities[row, mode] >= _PLAUSIBLE:
                    excess[i] = min(excess[i], surprise - spread[i, i])
        narrowness = min(window_rad / (edges[pair, RIGHT] - edges[pair, LEFT]), 1.5) ** 2
        narrow_noises = parameters.narrow_box_noises
        if filters.labels[row] >= CAR:
            narrow_noises = parameters.narrow_vehicle_noises
        # Points wander over a road user, with its limbs and with reflections.
        wander = parameters.flow_wander_m[filters.labels[row]] / depth_m
        for i in range(2):
            variance = parameters.flow_noise_factors[i] ** 2 * summed[pair, GROWTH_VARIANCE + i]
            variance += (parameters.flow_scale_errors[i] * summed[pair, i]) ** 2
            variance += (narrow_noises[i] * narrowness * step.dt_s) ** 2
            if i:
                turn_rad = step.turn_uncertainty * parameters.unmeasured_yaw_noise_rad
                variance += (wander**2 + turn_rad**2 + parameters.ego_yaw_noise_rad**2) * step.dt_s
            else:
                variance += parameters.flow_growth_noise**2 * step.dt_s
            noise[i, i] = max(variance, excess[i])
        for mode in range(MODES):
            mean, covariance = filters.means[row, mode], filters.covariances[row, mode]
            before = mean.copy()
            log_likelihoods[mode] = kalman.update(
                mean, covariance, innovations[mode], jacobians[mode], noise
            )
            keep_scale_unknown(before, mean, covariance)
        kalman.reweigh(filters.probabilities[row], log_likelihoods)


@compiled
def expect_flow(
    state: Floats,
    bearing: float,
    viewpoint: Viewpoint,
    step: Step,
    expected: Floats,
    jacobian: Floats,
) -> float:
    """Set the growth and the earlier bearing that a state predicts. Return the point's depth."""
    depth_m, half_s = _surface_depth_m(state, bearing, viewpoint), step.dt_s / 2
    vx, vy = state[VX] - state[AX] * half_s, state[VY] - state[AY] * half_s
    here = _before_step(depth_m, bearing, vx, vy, viewpoint, step)
    deeper = _before_step(depth_m + _NUDGE, bearing, vx, vy, viewpoint, step)
    faster = _before_step(depth_m, bearing, vx + _NUDGE, vy, viewpoint, step)
    leftwards = _before_step(depth_m, bearing, vx, vy + _NUDGE, viewpoint, step)
    for i in range(2):
        expected[i], by_depth = here[i], (deeper[i] - here[i]) / _NUDGE
        jacobian[i, X] = by_depth * math.cos(viewpoint.yaw_rad)
        jacobian[i, Y] = by_depth * math.sin(viewpoint.yaw_rad)
        jacobian[i, VX] = (faster[i] - here[i]) / _NUDGE
        jacobian[i, VY] = (leftwards[i] - here[i]) / _NUDGE
        jacobian[i, AX], jacobian[i, AY] = -half_s * jacobian[i, VX], -half_s * jacobian[i, VY]
    return depth_m


@compiled
def _surface_depth_m(state: Floats, bearing: float, viewpoint: Viewpoint) -> float:
    """Return the depth at which the ray of this bearing enters the footprint."""
    cos, sin = math.cos(viewpoint.yaw_rad), math.sin(viewpoint.yaw_rad)
    x, y = state[X] - viewpoint.x_m, state[Y] - viewpoint.y_m
    centre_m = x * cos + y * sin
    ray_x, ray_y, inside_m = cos + bearing * sin, sin - bearing * cos, math.inf
    heading_rad = state[HEADING]
    for side_m, angle_rad in (
        (state[LENGTH], heading_rad),
        (state[WIDTH], heading_rad + math.pi / 2),
    ):
        rate = abs(ray_x * math.cos(angle_rad) + ray_y * math.sin(angle_rad))
        inside_m = min(inside_m, side_m / 2 / max(rate, 1e-6))
    return float(max(centre_m - inside_m, _NEAREST_M))


@compiled
def _before_step(
    depth_m: float, bearing: float, vx: float, vy: float, viewpoint: Viewpoint, step: Step
) -> tuple[float, float]:
    """Return the growth since then of what is at this depth and bearing, and its bearing then."""
    cos, sin = math.cos(viewpoint.yaw_rad), math.sin(viewpoint.yaw_rad)
    x = viewpoint.x_m + depth_m * (cos + bearing * sin) - vx * step.dt_s
    y = viewpoint.y_m + depth_m * (sin - bearing * cos) - vy * step.dt_s
    turn_cos, turn_sin = math.cos(step.turn_rad), math.sin(step.turn_rad)
    x, y = x * turn_cos - y * turn_sin, x * turn_sin + y * turn_cos
    x, y = x + step.ahead_m - viewpoint.x_m, y + step.aside_m - viewpoint.y_m
    earlier_m = max(x * cos + y * sin, depth_m / 4)
    return math.log(earlier_m / depth_m), (x * sin - y * cos) / earlier_m
