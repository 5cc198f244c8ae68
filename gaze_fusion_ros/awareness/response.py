"""Whether the driver has just begun to brake or to steer."""

from __future__ import annotations

import math
from typing import NamedTuple

from gaze_fusion_ros.awareness.behaviour import CRAWL_MPS
from gaze_fusion_ros.results import EgoState

# The change of a speed that is less sure than this is mostly noise.
_SPEED_SIGMA_MPS = 0.3
# No tyre gives more, so this is a speedometer that has dropped out.
_HARDEST_MPS2 = 11.0


class Driving(NamedTuple):
    """What the driver does with the vehicle."""

    curvature: float = 0.0
    steered_from: float = 0.0
    """The earlier curvature while the driver swerves, and otherwise the present one."""
    is_braking: bool = False
    """Harder than before. Steady braking is no response to anything new."""


class Response:
    """Compares the vehicle's accelerations with their running means."""

    def __init__(self, least_mps2: float, mean_s: float) -> None:
        self._least_mps2, self._mean_s = least_mps2, mean_s
        self._usual: tuple[float, float] | None = None
        """Of the braking and the curvature."""

    def update(self, ego: EgoState | None, step_s: float) -> Driving:
        """Call it for every frame. Motion that is only roughly known shows no response."""
        usual, self._usual = self._usual, None
        if ego is None:
            return Driving()
        speed_mps, braking_mps2 = float(ego.velocity_mps[0]), max(-ego.acceleration_mps2, 0.0)
        curvature = float(ego.yaw_rate_rps / max(speed_mps, CRAWL_MPS))
        is_rough = ego.source == "camera" or ego.covariance[3, 3] > _SPEED_SIGMA_MPS**2
        if is_rough or braking_mps2 > _HARDEST_MPS2:
            return Driving(curvature, curvature)
        usual_mps2, usual_curvature = usual or (braking_mps2, curvature)
        harder_mps2, tighter = braking_mps2 - usual_mps2, curvature - usual_curvature
        share = -math.expm1(-step_s / self._mean_s)
        self._usual = usual_mps2 + share * harder_mps2, usual_curvature + share * tighter
        swerves = abs(tighter) * speed_mps**2 > self._least_mps2
        is_braking = bool(harder_mps2 > self._least_mps2)
        return Driving(curvature, usual_curvature if swerves else curvature, is_braking)
