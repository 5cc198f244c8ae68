"""The data flow after detection: stamped samples go in, and one result a camera frame comes out."""

from __future__ import annotations

import itertools
from collections import Counter

from gaze_fusion_ros.awareness.estimator import load_method
from gaze_fusion_ros.awareness.eyes_off_road import EyesOffRoad
from gaze_fusion_ros.awareness.features import FeatureWindow
from gaze_fusion_ros.awareness.phases import Phases
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.ego.cross_check import CrossCheck
from gaze_fusion_ros.ego.extrinsics import ExtrinsicsCheck
from gaze_fusion_ros.ego.motion import EgoMotion
from gaze_fusion_ros.eye.gaze import GazeEstimator
from gaze_fusion_ros.hazards.conflicts import ConflictFinder
from gaze_fusion_ros.hazards.policy import WarningPolicy
from gaze_fusion_ros.results import FrameResult, Status
from gaze_fusion_ros.samples import Frame, Sample
from gaze_fusion_ros.screening import admits, with_usable_boxes
from gaze_fusion_ros.timeline import Timeline
from gaze_fusion_ros.tracking.tracker import Tracker
from gaze_fusion_ros.vision.camera_check import CameraCheck


class Pipeline:
    """The core. It reads no clock, so the same calls in the same order give the same results."""

    def __init__(self, settings: Settings) -> None:
        self.skipped: Counter[str] = Counter()
        """Everything that was dropped, by cause."""
        self.resets = 0
        """How often time has jumped, as it does when a bag loops."""
        self.extrinsics = ExtrinsicsCheck(settings.vehicle)
        self._settings = settings
        self._is_blind = settings.warnings.mode == "gaze-blind"
        """Awareness is then estimated for the study, but neither tracks nor warnings use gaze."""
        self._new_estimator = load_method(settings.awareness)
        self._ids = itertools.count(1)
        self._timeline = Timeline(self.skipped)
        self._cross_check = CrossCheck()
        """A sensor that was wrong stays distrusted when the scene is forgotten."""
        self.start_afresh()

    def add(self, sample: Sample) -> None:
        """Take a gaze or ego motion sample as it arrives."""
        if admits(sample, self.skipped):
            self._timeline.add(sample)

    def process(self, frame: Frame) -> FrameResult | None:
        """Return all that is known at this frame, or None if it is repeated, late or absurd."""
        stamp_ns = frame.stamp_ns
        for ray in frame.rays:
            self.add(ray)
        moment = self._timeline.advance(stamp_ns) if admits(frame, self.skipped) else None
        if moment is None:
            return None
        if moment.jumped:
            self.resets += 1
            self.start_afresh()

        frame = with_usable_boxes(frame, self.skipped)
        gaze_state = self._gaze.update(frame, moment.gaze)
        step = self._ego.update(stamp_ns, moment.ego)
        tracks = self._tracker.update(frame, step, gaze_state)
        # Under the fixation rule too: training compares it with a model of the same frames.
        features = self._features.update(frame, tracks, gaze_state, step.state)
        awareness = self._awareness.update(stamp_ns, tracks, gaze_state, features)
        conflicts = self._conflicts.update(frame, tracks, step.state)
        heeded = None if self._is_blind else awareness
        warnings = self._policy.update(stamp_ns, tracks, conflicts, heeded, step.state)

        phases = self._phases.update(stamp_ns, tracks, gaze_state)
        gaze = self._eyes_off_road.update(stamp_ns, gaze_state.gaze, tracks, step.state)
        status = Status(
            gaze=gaze_state.state, ego=step.input_state, camera=self._camera.update(frame)
        )
        objects = tracks.road_users(conflicts.ttc_s, awareness, features if gaze else None, phases)
        held_back = self._policy.held_back
        result = FrameResult(
            stamp_ns, status, gaze, step.state, objects, warnings, held_back, ego_faults=step.faults
        )
        self.extrinsics.observe(frame.camera, result)
        return result

    def start_afresh(self) -> None:
        """Forget the scene. Ids are still never used twice."""
        settings, tracking = self._settings, self._settings.tracking
        if self._is_blind:
            tracking = tracking.model_copy(update={"fuse_gaze": False})
        self._camera = CameraCheck()
        self._gaze = GazeEstimator(settings.gaze, self.skipped)
        self._ego = EgoMotion(self._cross_check, self.skipped)
        self._tracker = Tracker(tracking, settings.vehicle, self._ids, self.skipped)
        self._features = FeatureWindow()
        self._awareness = self._new_estimator()
        self._phases, self._eyes_off_road = Phases(), EyesOffRoad()
        self._conflicts = ConflictFinder(settings.vehicle)
        self._policy = WarningPolicy(settings.warnings)
