"""What every way of estimating awareness offers, and the choice between them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from gaze_fusion_ros.awareness.classifier import Classifier
from gaze_fusion_ros.awareness.fixation_rule import FixationRule
from gaze_fusion_ros.awareness.look_gate import LookGate, LookGateParameters
from gaze_fusion_ros.config import AwarenessSettings, path_of
from gaze_fusion_ros.results import GazeState, Tracks
from gaze_fusion_ros.support.arrays import Floats

DEFAULT_MODEL = Path(__file__).parent / "bundled" / "awareness-simulated.json"


class AwarenessEstimator(Protocol):
    """Called once a frame, also while gaze is unknown, so that it can keep its history."""

    def update(
        self, stamp_ns: int, tracks: Tracks, gaze_state: GazeState, features: Floats, /
    ) -> Floats | None:
        """Return the probability that each track has been noticed, or None if gaze is unknown."""


class Classified:
    """The classifier's probability. With a gate, never more than the measured looks support."""

    def __init__(self, classifier: Classifier, gate: LookGateParameters | None) -> None:
        self._classifier = classifier
        self._gate = LookGate(gate) if gate else None

    def update(
        self, stamp_ns: int, tracks: Tracks, gaze_state: GazeState, features: Floats
    ) -> Floats | None:
        """Return the probability that each track has been noticed, or None if gaze is unknown."""
        limits = self._gate.update(stamp_ns, tracks, gaze_state, features) if self._gate else 1.0
        if gaze_state.state != "ok":
            return None
        return np.minimum(self._classifier.probabilities(features), limits)


def load_method(
    settings: AwarenessSettings, gate: LookGateParameters
) -> Callable[[], AwarenessEstimator]:
    """Read the model, or raise `GazeFusionError`. Return what makes a fresh estimator from it."""
    if settings.method == "fixation_rule":
        return partial(FixationRule, settings)
    classifier = Classifier.load(path_of(settings.model) if settings.model else DEFAULT_MODEL)
    return partial(Classified, classifier, gate if settings.gate else None)
