"""The core's second half: what the driver has noticed, what is in conflict, and what to warn of.

Nothing here feeds back into the first half, so a replay may run the two on different cores.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from gaze_fusion_ros.awareness.estimator import load_method
from gaze_fusion_ros.awareness.eyes_off_road import EyesOffRoad, road_bounds_deg
from gaze_fusion_ros.awareness.features import FeatureWindow
from gaze_fusion_ros.awareness.phases import Phases
from gaze_fusion_ros.config import Settings, WarningSettings
from gaze_fusion_ros.eye.glances import GlanceTimer
from gaze_fusion_ros.eye.mirrors import Mirrors
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.hazards.conflicts import ConflictFinder, Conflicts
from gaze_fusion_ros.hazards.parameters import HazardParameters
from gaze_fusion_ros.hazards.policy import WarningPolicy
from gaze_fusion_ros.parameters import StageParameters
from gaze_fusion_ros.results import (
    DriverWarning,
    EgoState,
    FrameResult,
    Fused,
    GazeState,
    RoadUser,
    Status,
    Tracks,
)
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.support.arrays import Floats


class Perception(NamedTuple):
    """What the first half knows at one frame. `FrameResult` describes the fields that it shares."""

    frame: Frame
    """With the camera that was used, and without what is unusable."""
    tracks: Tracks
    gaze_state: GazeState
    ego: EgoState | None
    status: Status
    input_faults: tuple[str, ...]
    base_from_camera: Rigid | None
    faces_ahead: bool
    """False while a camera on the driver's head looks aside."""
    warnings: WarningSettings
    """Those in force."""
    scene: int
    """It changes whenever the scene is forgotten."""


class Warner:
    """Finds the conflicts of one scene, and warns of them. Give it each perception in turn."""

    def __init__(self, settings: Settings, parameters: HazardParameters) -> None:
        self._conflicts = ConflictFinder(settings.vehicle, parameters)
        self._policy = WarningPolicy(settings.warnings, settings.vehicle, parameters)

    @property
    def held_back(self) -> tuple[DriverWarning, ...]:
        """The advisories that awareness muted in the last update."""
        return self._policy.held_back

    def update(
        self, perception: Perception, awareness: Floats | None
    ) -> tuple[Conflicts, tuple[DriverWarning, ...]]:
        """Return each track's conflict, and the warnings."""
        frame, tracks, ego = perception.frame, perception.tracks, perception.ego
        conflicts = self._conflicts.update(frame, tracks, ego)
        if not perception.faces_ahead:
            conflicts = conflicts.dismissed()
        self._policy.settings = perception.warnings
        # Awareness is then estimated for the study, but no warning uses it.
        heeded = None if perception.warnings.mode == "gaze-blind" else awareness
        return conflicts, self._policy.update(frame.stamp_ns, tracks, conflicts, heeded, ego)


class Assessor:
    """Give it each perception in turn."""

    def __init__(self, settings: Settings, parameters: StageParameters) -> None:
        self._settings, self._parameters = settings, parameters
        self._new_estimator = load_method(settings.awareness, parameters.look_gate)
        self._start_afresh(0)

    def assess(self, perception: Perception) -> FrameResult:
        """Return all that is known at its frame."""
        if perception.scene != self._scene:
            self._start_afresh(perception.scene)
        frame, tracks, ego = perception.frame, perception.tracks, perception.ego
        stamp_ns, mode = frame.stamp_ns, perception.warnings.mode
        gaze_state = self._mirrors.update(stamp_ns, perception.gaze_state, tracks)
        # Under the fixation rule too: training compares it with a model of the same frames.
        features = self._features.update(frame, tracks, gaze_state, ego)
        awareness = self._awareness.update(stamp_ns, tracks, gaze_state, features, ego)
        conflicts, warnings = self._warner.update(perception, awareness)

        phases = self._phases.update(stamp_ns, tracks, gaze_state)
        gaze = self._eyes_off_road.update(stamp_ns, gaze_state.gaze, tracks, ego)
        objects = replace(tracks, paths=conflicts.forecasts).road_users(
            conflicts.ttc_s, conflicts.probabilities, awareness, features if gaze else None, phases
        )
        if tracks.fused:
            objects = _without_clutter(objects, tracks.fused, warnings + self._warner.held_back)
        return FrameResult(
            stamp_ns,
            perception.status,
            gaze,
            ego,
            objects,
            warnings,
            self._warner.held_back,
            input_faults=perception.input_faults,
            base_from_camera=perception.base_from_camera,
            glances=self._glances.update(stamp_ns, gaze_state, tracks, road_bounds_deg(ego)),
            mode=mode,
        )

    def _start_afresh(self, scene: int) -> None:
        self._scene, settings = scene, self._settings
        self._mirrors = Mirrors(settings.gaze, settings.vehicle)
        self._features = FeatureWindow()
        self._awareness = self._new_estimator()
        self._phases, self._eyes_off_road = Phases(), EyesOffRoad()
        self._glances = GlanceTimer(settings.gaze, settings.study)
        self._warner = Warner(settings, self._parameters.hazards)


def _without_clutter(
    objects: tuple[RoadUser, ...], fused: Fused, warnings: tuple[DriverWarning, ...]
) -> tuple[RoadUser, ...]:
    warned = {warning.id for warning in warnings}
    pairs = zip(objects, fused.is_doubted.tolist(), strict=True)
    return tuple(u for u, is_doubted in pairs if not is_doubted or u.id in warned)
