"""What every way of estimating awareness offers, and the choice between them."""

from __future__ import annotations

from typing import Protocol

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.awareness.fixation_rule import FixationRule
from gaze_fusion_ros.config import AwarenessSettings
from gaze_fusion_ros.results import Sight, Tracks


class AwarenessEstimator(Protocol):
    """Called once a frame, also while gaze is unknown, so that it can keep its history."""

    def update(self, stamp_ns: int, tracks: Tracks, sight: Sight) -> Floats | None:
        """Return the probability that each track has been noticed, or None if gaze is unknown."""


def create_estimator(settings: AwarenessSettings) -> AwarenessEstimator:
    """Return the estimator that `awareness.method` names."""
    return {"fixation_rule": FixationRule}[settings.method](settings)
