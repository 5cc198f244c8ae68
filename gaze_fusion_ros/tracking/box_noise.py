"""How far each edge of a box can be trusted. Detectors differ severalfold, so it is learnt."""

from __future__ import annotations

import math

import numpy as np

from gaze_fusion_ros.geometry.view import BOTTOM, LEFT, RIGHT, TOP, Measurements
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.compiled import compiled
from gaze_fusion_ros.tracking.parameters import TrackingParameters
from gaze_fusion_ros.tracking.state import SIZES_M

# So large that an edge counts for nothing.
UNMEASURED_SIGMA = 1e3
# They keep the adaptation from running away.
_NOISE_SCALE_LIMITS = 0.5, 8.0


def freshness(dt_s: float, parameters: TrackingParameters) -> float:
    """Return for how much of a frame one counts that comes this long after the last."""
    return min(max(dt_s / parameters.decorrelation_s, 1e-3), 1.0)


class BoxNoise:
    """The noise of one detector's boxes."""

    def __init__(self, parameters: TrackingParameters) -> None:
        self._parameters = parameters
        self.noise_scale = self._parameters.initial_noise_scale
        """The factor on each class's `edge_noise`."""
        self._boxes = self._parameters.initial_noise_scale_boxes
        self._waited_s = 0.0

    def is_due(self, dt_s: float) -> bool:
        """Count a frame. Return whether errors have had time to change since the last `learn`."""
        self._waited_s += dt_s
        if is_due := self._waited_s >= self._parameters.decorrelation_s:
            self._waited_s = 0.0
        return is_due

    def learn(self, changes: Floats, counts: Bools, rows: Ints, sigmas: Floats) -> None:
        """Steer towards the median of how much the edges' errors have changed since then.

        The errors themselves would not do: a filter that lags behind a braking car would blame
        the detector, and then lag more. `sigmas` are those of the tracks in `rows`.
        """
        parameters = self._parameters.record
        measured, large = count_large_changes(changes, counts, rows, sigmas, parameters)
        self._boxes = min(
            self._boxes + measured, max(self._parameters.noise_scale_memory_boxes, measured)
        )
        factor = math.exp(2 * (2 * large - measured) / self._boxes)
        least, most = _NOISE_SCALE_LIMITS
        self.noise_scale = min(max(self.noise_scale * factor, least), most)


@compiled
def count_large_changes(
    changes: Floats, counts: Bools, rows: Ints, sigmas: Floats, parameters: TrackingParameters
) -> tuple[int, int]:
    """Return how many boxes have a measured height, and how many changed it more than usual."""
    measured = large = 0
    for box, row in enumerate(rows):
        sigma = max(sigmas[box, TOP], sigmas[box, BOTTOM])
        if counts[row] and sigma < UNMEASURED_SIGMA:
            measured += 1
            large += (
                abs(changes[row, BOTTOM] - changes[row, TOP])
                > parameters.median_height_change * sigma
            )
    return measured, large


@compiled
def edge_sigmas(
    measurements: Measurements, noise_scale: float, pixel_rad: float, parameters: TrackingParameters
) -> Floats:
    """Return the standard deviation of each edge. One that the border cuts says nothing."""
    sigmas = np.zeros(measurements.edges.shape)
    for row, edges in enumerate(measurements.edges):
        height = edges[BOTTOM] - edges[TOP]
        share = _share(measurements.labels[row], height, parameters) * (
            1 + parameters.low_score_noise * (1 - measurements.scores[row])
        )
        for edge in range(4):
            side = height if edge % 2 else max(edges[RIGHT] - edges[LEFT], height)
            sigma = math.hypot(parameters.edge_sigma_px * pixel_rad, noise_scale * share * side)
            sigmas[row, edge] = UNMEASURED_SIGMA if measurements.cut[row, edge] else sigma
    return sigmas


@compiled
def bias_sigma(
    label: int, edge: int, range_m: float, noise_scale: float, parameters: TrackingParameters
) -> float:
    """Return the standard deviation of an edge's bias state, as a share of the box's side."""
    height_rad = SIZES_M[label, 2] / max(range_m, 1.0)
    return float(
        parameters.bias_factors[edge % 2] * noise_scale * _share(label, height_rad, parameters)
    )


@compiled
def _share(label: int, height_rad: float, parameters: TrackingParameters) -> float:
    return float(
        parameters.edge_noise[label]
        * (parameters.reference_height_rad / height_rad) ** parameters.small_box_exponent
    )


@compiled
def edge_covariance(sigmas: Floats, parameters: TrackingParameters) -> Floats:
    """Return the covariance of what is new in one box's four edges."""
    covariance = np.zeros((4, 4))
    # With the height cut off, as for a car just ahead, only the width shows the range change.
    has_height = max(sigmas[TOP], sigmas[BOTTOM]) < UNMEASURED_SIGMA
    width = (
        (parameters.width_noise_factor * min(sigmas[LEFT], sigmas[RIGHT])) ** 2
        if has_height
        else 0.0
    )
    for edge in range(4):
        shared = parameters.pitch_sigma_rad**2 if edge % 2 else width
        covariance[edge, edge] = (
            parameters.white_noise_factors[edge % 2] * sigmas[edge]
        ) ** 2 + shared
        covariance[edge, (edge + 2) % 4] = shared if edge % 2 else -shared
    return covariance


@compiled
def softened_covariance(
    sigmas: Floats, errors: Floats, spread: Floats, parameters: TrackingParameters
) -> Floats:
    """Return it with more noise on each edge whose error is too large for the expected `spread`.

    The box's width and height are judged too, since they are known far better than its place.
    """
    usual = edge_covariance(sigmas, parameters)
    covariance = usual.copy()
    for edge in range(4):
        other = (edge + 2) % 4
        own = spread[edge, edge] + usual[edge, edge]
        side = own + spread[other, other] + usual[other, other]
        side -= 2 * (spread[edge, other] + usual[edge, other])
        side_excess = ((errors[edge] - errors[other]) / parameters.outlier_sigmas) ** 2 - side
        blame = errors[edge] ** 2 / (errors[edge] ** 2 + errors[other] ** 2 + 1e-18)
        own_excess = (errors[edge] / parameters.outlier_sigmas) ** 2 - own
        covariance[edge, edge] += max(own_excess, blame * side_excess, 0.0)
    return covariance
