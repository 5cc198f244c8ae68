"""The two ways to estimate awareness, and the choice between them."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from gaze_fusion_ros.awareness.classifier import Classifier
from gaze_fusion_ros.awareness.look_gate import LookGate, LookGateParameters
from gaze_fusion_ros.config import AwarenessSettings, path_of
from gaze_fusion_ros.geometry.bounds import angles_to
from gaze_fusion_ros.results import EgoState, GazeState, Tracks
from gaze_fusion_ros.samples import LONGEST_GAZE_GAP_S
from gaze_fusion_ros.support.arrays import Bools, Floats

DEFAULT_MODEL = Path(__file__).parent / "bundled" / "awareness-simulated.json"


class AwarenessEstimator(Protocol):
    """Called once a frame, also while gaze is unknown, so that it can keep its history."""

    def update(
        self,
        stamp_ns: int,
        tracks: Tracks,
        gaze_state: GazeState,
        features: Floats,
        ego: EgoState | None,
        /,
    ) -> Floats | None:
        """Return the probability that each track has been noticed, or None if gaze is unknown."""


def load_method(
    settings: AwarenessSettings, gate: LookGateParameters
) -> Callable[[], AwarenessEstimator]:
    """Read the model, or raise `GazeFusionError`. Return what makes a fresh estimator from it."""
    if settings.method == "fixation_rule":
        return partial(FixationRule, settings)
    classifier = Classifier.load(path_of(settings.model) if settings.model else DEFAULT_MODEL)
    return partial(Classified, classifier, gate, is_gated=settings.gate)


class Classified:
    """The classifier's probability. If gated, never more than the measured looks support."""

    def __init__(self, classifier: Classifier, gate: LookGateParameters, *, is_gated: bool) -> None:
        self._classifier = classifier
        self._gate, self._is_gated = LookGate(gate), is_gated

    def update(
        self,
        stamp_ns: int,
        tracks: Tracks,
        gaze_state: GazeState,
        features: Floats,
        ego: EgoState | None,
    ) -> Floats | None:
        """Return the probability that each track has been noticed, or None if gaze is unknown."""
        least, most = self._gate.update(stamp_ns, tracks, gaze_state, features, ego)
        if gaze_state.state != "ok":
            return None
        claimed = self._classifier.probabilities(features)
        return np.maximum(np.minimum(claimed, most) if self._is_gated else claimed, least)


class FixationRule:
    """A road user is noticed if the gaze has lately stayed near it for long enough.

    This is baseline 1 of the situation awareness paper (section V-B1).
    """

    def __init__(self, settings: AwarenessSettings) -> None:
        self._settings = settings
        self._sample_ns: int | None = None
        self._dwells_s: dict[int, float] = {}
        """For each road user that the last sample was near, how long the gaze has stayed there."""
        self._fixated_ns: dict[int, int] = {}

    def update(
        self,
        stamp_ns: int,
        tracks: Tracks,
        gaze_state: GazeState,
        _features: Floats,
        _ego: EgoState | None,
    ) -> Floats | None:
        """Return 1 for each track that was fixated within the window, else 0."""
        ids = tracks.ids.tolist()
        if len(gaze_state.sample_times_s):
            self._follow(stamp_ns, ids, gaze_state.sample_times_s, self._near(tracks, gaze_state))
        self._fixated_ns |= dict.fromkeys(gaze_state.mirrored, stamp_ns)
        oldest_ns = stamp_ns - round(self._settings.window_s * 1e9)
        self._fixated_ns = {i: ns for i, ns in self._fixated_ns.items() if ns >= oldest_ns}
        if gaze_state.state != "ok":
            return None
        return np.array([i in self._fixated_ns for i in ids], float)

    def _near(self, tracks: Tracks, gaze_state: GazeState) -> Bools:
        """Return whether each sample (rows) lies near each track (columns)."""
        angles = angles_to(tracks.bounds.copy(), gaze_state.sample_directions.copy())
        return (angles <= math.radians(self._settings.radius_deg)) & gaze_state.sample_on_road[
            :, None
        ]

    def _follow(self, stamp_ns: int, ids: list[int], times_s: Floats, near: Bools) -> None:
        samples, columns = near.nonzero()
        looked_at: list[list[int]] = [[] for _ in times_s]
        for sample, column in zip(samples.tolist(), columns.tolist(), strict=True):
            looked_at[sample].append(ids[column])
        for time_s, near_ids in zip(times_s.tolist(), looked_at, strict=True):
            self._dwell(stamp_ns + round(time_s * 1e9), near_ids)

    def _dwell(self, sample_ns: int, near_ids: list[int]) -> None:
        interval_s = math.inf if self._sample_ns is None else (sample_ns - self._sample_ns) / 1e9
        before = self._dwells_s if interval_s <= LONGEST_GAZE_GAP_S else {}
        self._sample_ns = sample_ns
        self._dwells_s = {i: before[i] + interval_s if i in before else 0.0 for i in near_ids}
        for i, dwell_s in self._dwells_s.items():
            if dwell_s > self._settings.dwell_s:
                self._fixated_ns[i] = sample_ns
