"""The whole data flow, from images and stamped samples to one result a camera frame.

    each camera ─ detection, if due ─ flow, lane marks ┬─────────┐
    pupils ─ gaze in the head ─┬─ head registration ─ gaze rays ─┼─ core ─ predicted attention
    scene images ──────────────┘          ▲                      │    │
    gaze points, ego samples, object lists┼──────────────────────┘    │
                                          └─ last frame's ego motion ─┘

`DataFlow.frames` is that diagram, and `Pipeline.process` is the core. What reads a road image is in
`front_end.py`, and the core's second half in `assessment.py`.

Object lists and further cameras wait for the main camera's next frame. Where there is none, or it
has stopped, each of them gives a result at once.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Protocol, runtime_checkable

from gaze_fusion_ros.assessment import Assessor, Perception
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.attention.prediction import AttentionUse, Prediction
from gaze_fusion_ros.detection.detector import Detector, DetectorInfo
from gaze_fusion_ros.ego.controls import Controls
from gaze_fusion_ros.ego.cross_check import CrossCheck
from gaze_fusion_ros.ego.extrinsics import Extrinsics
from gaze_fusion_ros.ego.facing import Facing
from gaze_fusion_ros.ego.motion import EgoMotion
from gaze_fusion_ros.ego.visual_odometry import VisualOdometry
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.eye.alignment import GazeAlignment
from gaze_fusion_ros.eye.calibration.model import Calibration
from gaze_fusion_ros.eye.gaze import GazeEstimator
from gaze_fusion_ros.eye.glasses import Glasses
from gaze_fusion_ros.front_end import FrontEnd, Measured
from gaze_fusion_ros.further_cameras import FurtherCameras
from gaze_fusion_ros.fusion.fuser import Fuser
from gaze_fusion_ros.fusion.poses import Poses
from gaze_fusion_ros.fusion.stand_in import StandIn
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.parameters import StageParameters, load_parameters
from gaze_fusion_ros.results import (
    NO_GAZE,
    EgoState,
    EgoStep,
    FrameResult,
    GazeState,
    Status,
    Tracks,
)
from gaze_fusion_ros.samples import (
    MAIN_CAMERA,
    Frame,
    GazeRay,
    GazeSample,
    GlassesSample,
    Input,
    ObjectList,
    Sample,
    SettingsChange,
    SkipCounter,
    Skipped,
)
from gaze_fusion_ros.screening import (
    admits,
    with_usable_boxes,
    with_usable_flow,
    with_usable_lane_marks,
    with_usable_objects,
)
from gaze_fusion_ros.support.feedback import silent
from gaze_fusion_ros.support.stopwatch import Stopwatch
from gaze_fusion_ros.timeline import Moment, Timeline
from gaze_fusion_ros.tracking.gaze_lock import gaze_spots
from gaze_fusion_ros.tracking.state import SIZES_M
from gaze_fusion_ros.tracking.tracker import Tracker
from gaze_fusion_ros.vision.blur import CARRIED_S, marked_for_blur
from gaze_fusion_ros.vision.camera_check import CameraCheck


@runtime_checkable
class Recorded(Protocol):
    """A drive that is over, so that its frames may wait for later ones."""

    start_s: float


class DataFlow:
    """The front end, the core and predicted attention. `adapters.run.Run` builds one.

    The detector is loaded only for images, so detections from elsewhere need no model.
    """

    def __init__(
        self,
        settings: Settings,
        calibration: Calibration | None,
        pipeline: Pipeline,
        load_detector: Callable[..., Detector],
        *,
        workers: int,
        attention: AttentionUse,
    ) -> None:
        self.settings, self.pipeline = settings, pipeline
        self.skipped = pipeline.skipped
        self.stopwatch = Stopwatch()
        self.glasses = Glasses(settings.gaze, calibration)
        self.prediction = Prediction(settings.predicted_attention, self.stopwatch, attention)
        self.detector_info: DetectorInfo | None = None
        self._load_detector = load_detector
        self._keeps_features = attention == "features"
        self._front_end = FrontEnd(self._chosen_detector, workers, self.stopwatch, self.skipped)
        self._ego: EgoState | None = None
        """The only feedback from the core: the vehicle's motion at the frame before."""

    def frames(
        self,
        inputs: Iterable[Input],
        warn: Callable[[FrameResult], None] = silent,
        took: Callable[[Frame], None] = silent,
    ) -> Iterator[tuple[Frame, FrameResult]]:
        """Yield each usable frame of the main camera, or its stand-in, with its result.

        `warn` is given the core's result first, so that no warning waits for predicted attention.
        `took` is given each camera frame that is not yielded, such as a further camera's.
        """
        recorded = inputs if isinstance(inputs, Recorded) else None
        frames = self._through_core(inputs, warn, took)
        if self.settings.outputs.blur:
            frames = marked_for_blur(frames, CARRIED_S if recorded else 0.0)
        for frame, result in frames:
            start_s = recorded.start_s if recorded else 0.0
            yield replace(frame, drive_start_s=start_s) if start_s else frame, result

    def perceptions(self, inputs: Iterable[Input]) -> Iterator[Perception]:
        """Run only the core's first half, for a caller that runs `pipeline.assessor` elsewhere."""
        for frame in self._frames_due(inputs, silent):
            with self.stopwatch.timing("tracking"):
                perception = self.pipeline.perceive(frame)
            if perception:
                self._ego = perception.ego
                yield perception

    def _through_core(
        self,
        inputs: Iterable[Input],
        warn: Callable[[FrameResult], None],
        took: Callable[[Frame], None],
    ) -> Iterator[tuple[Frame, FrameResult]]:
        for frame in self._frames_due(inputs, took):
            with self.stopwatch.timing("tracking"):
                result = self.pipeline.process(frame)
            if result:
                self._ego = result.ego
                warn(result)
                yield (
                    frame,
                    result if frame.is_stand_in else self.prediction.added_to(frame, result),
                )
            elif not frame.is_stand_in:
                took(frame)

    def _frames_due(
        self, inputs: Iterable[Input], took: Callable[[Frame], None]
    ) -> Iterator[Frame]:
        items = self._front_end.measured(inputs)
        return (frame for item in items if (frame := self._frame_for(item, took)))

    def _frame_for(self, item: Measured, took: Callable[[Frame], None]) -> Frame | None:
        """Return the frame that is to give a result now, if this input brings one about."""
        if isinstance(item, Frame) and item.source == MAIN_CAMERA:
            return self._register_head(item, self._ego)
        if isinstance(item, Frame):
            self.pipeline.process(item)
            took(item)
        else:
            self._add(item)
        return self.pipeline.stand_in_for(item) if isinstance(item, ObjectList | Frame) else None

    def find_detector(self) -> Detector:
        """Choose the back end and read the model, or raise `GazeFusionError`."""
        return self._front_end.detector

    def prepare(self, camera: Camera, source: str = MAIN_CAMERA) -> None:
        """Load the network for this camera's upright images, so that the first need not wait."""
        info = self._front_end.prepare(camera)
        if source == MAIN_CAMERA or not self.detector_info:
            self.detector_info = info

    def _add(self, item: Sample | GlassesSample | SettingsChange | Skipped) -> None:
        """Hand what is no frame to the stage that holds it until its frame comes."""
        if isinstance(item, Skipped):
            self.skipped.add(item)
        elif isinstance(item, SettingsChange):
            self.pipeline.change(item)
        elif isinstance(item, GlassesSample):
            try:
                if admits(item, self.skipped):
                    self.glasses.add(item)  # Pupils become gaze in the head's axes.
            except BadMessageError as error:
                self.skipped.add(Skipped(error.cause, error.detail))
        # Two sources of gaze in one stream would look like a darting eye.
        elif not (isinstance(item, GazeSample) and self.glasses.follows_pupils):
            self.pipeline.add(item)

    def _register_head(self, frame: Frame, ego: EgoState | None) -> Frame:
        """Give the frame the glasses' gaze in the vehicle's axes. `ego` serves to estimate slip."""
        # A frame that is not admitted is counted once, by the core.
        if not (self.glasses.is_worn and admits(frame, Counter())):
            return frame
        with self.stopwatch.timing("glasses"):
            frame = self.glasses.complete(frame, ego)
        if cause := self.glasses.why_head_is_lost:
            self.skipped.add(Skipped("gaze without a head pose", cause))
        return frame

    def _chosen_detector(self) -> Detector:
        load = self._load_detector
        for_prediction = self.prediction.detector(partial(load, with_features=True))
        return for_prediction or load(with_features=self._keeps_features)


class Pipeline:
    """The core. It reads no clock, so the same calls in the same order give the same results."""

    def __init__(self, settings: Settings, parameters: StageParameters | None = None) -> None:
        self.skipped = SkipCounter()
        """Everything that was dropped, by cause. The stages ahead of the core count here too."""
        self.resets = 0
        """How often time has jumped, as it does when a bag loops."""
        self.extrinsics = Extrinsics()
        self._parameters = parameters or load_parameters(settings.tracking)
        self._settings = settings
        self.assessor = Assessor(settings, self._parameters)
        self._scenes = itertools.count()
        self._ids = itertools.count(1)
        self._timeline = Timeline(self.skipped)
        self._cross_check = CrossCheck()
        """A sensor that was wrong stays distrusted when the scene is forgotten."""
        self._fuser = Fuser(settings.vehicle, SIZES_M, self._ids, self.skipped)
        self._stand_in = StandIn(settings.vehicle)
        self.start_afresh()

    @property
    def settings(self) -> Settings:
        """Those in force, with every change so far."""
        return self._settings

    def change(self, change: SettingsChange) -> None:
        """Take changed settings. Those of `warnings` hold from the next frame on."""
        for key, value in change.values.items():
            section, _, name = key.partition(".")
            changed = getattr(self._settings, section).model_copy(update={name: value})
            self._settings = self._settings.model_copy(update={section: changed})

    def add(self, sample: Sample) -> None:
        """Take a sample of gaze or ego motion, or an object list, as it arrives."""
        if not admits(sample, self.skipped):
            return
        if isinstance(sample, ObjectList):
            sample = with_usable_objects(sample, self.skipped)
        elif isinstance(sample, GazeRay) and sample.origin_m is not None:
            self._stand_in.follow_eyes(sample.origin_m)
        self._timeline.add(sample)

    def stand_in_for(self, item: ObjectList | Frame) -> Frame | None:
        """Return a frame to process, if the list or further frame just taken gives a result."""
        if admits(item, Counter()) and self._timeline.stands_in(item):
            return self._stand_in.frame(int(item.stamp_ns), item.source)
        return None

    def process(self, frame: Frame) -> FrameResult | None:
        """Return all that is known at this frame, or None if it is repeated, late or absurd.

        A further camera's frame gives None too, and goes into the next result.
        """
        perception = self.perceive(frame)
        return self.assessor.assess(perception) if perception else None

    def perceive(self, frame: Frame) -> Perception | None:
        """Run the first half of `process`: the gaze, the vehicle's motion and the tracks."""
        if not (moment := self._advance(frame)):
            return None
        stamp_ns, warnings = frame.stamp_ns, self._settings.warnings
        frame = with_usable_flow(with_usable_boxes(frame, self.skipped), self.skipped)
        frame = with_usable_lane_marks(frame, self.skipped)
        camera_motion = None
        if self._stand_in.real:
            frame, camera_motion = self.extrinsics.correct(frame, self._odometry)
        gaze_due = self.extrinsics.correct_gaze(moment.gaze)
        gaze_state = self._gaze.update(frame, gaze_due, self._alignment.bias_rad)
        step = self._ego.update(stamp_ns, moment.ego, camera_motion)
        step = self._controls.update(stamp_ns, moment.controls.samples, step)
        tracks = self._track(
            frame, moment, step, gaze_state, is_blind=warnings.mode == "gaze-blind"
        )

        self._alignment.observe(stamp_ns, gaze_state, tracks)
        camera = self._stand_in.state if frame.is_stand_in else self._camera.update(frame)
        sources = *self._fuser.states.items(), *self._further.states.items()
        perception = Perception(
            frame,
            tracks,
            gaze_state,
            step.state,
            Status(gaze_state.state, step.input_state, camera, sources),
            step.faults + self._alignment.advice + self._fuser.faults + self._further.faults,
            self.extrinsics.corrected,
            frame.is_stand_in or self._facing.is_ahead(stamp_ns, frame.camera, camera_motion),
            warnings,
            self._scene,
        )
        # A box that was drawn from another source says nothing of the main camera's extrinsics.
        self.extrinsics.observe(
            frame, tracks.fused.pictured if tracks.fused else tracks, step.state
        )
        return perception

    def _advance(self, frame: Frame) -> Moment | None:
        """Move on to the frame, if it is to give a result."""
        for ray in frame.rays:
            self.add(ray)
        if not admits(frame, self.skipped):
            return None
        if frame.source == MAIN_CAMERA:
            self._stand_in.real = frame.camera
            self._timeline.hear(MAIN_CAMERA, frame.stamp_ns)
        elif not frame.is_stand_in:
            self._timeline.add(replace(frame, image=None, features=None))
            return None
        if (moment := self._timeline.advance(frame.stamp_ns)) and moment.jumped:
            self.resets += 1
            self.start_afresh()
        return moment

    def _track(
        self, frame: Frame, moment: Moment, step: EgoStep, gaze_state: GazeState, *, is_blind: bool
    ) -> Tracks:
        """Return the road users of all sources."""
        self._poses.advance(frame.stamp_ns, step)
        pictured = self._tracker.update(frame, step, NO_GAZE if is_blind else gaze_state)
        further = self._further.update(frame.stamp_ns, moment.frames, self._poses)
        tracks = self._fuser.update(frame, pictured, moment.lists, further, self._poses)
        if tracks.fused or is_blind:
            spots = gaze_spots(gaze_state, tracks.bounds, self._parameters.tracking)
            return replace(tracks, gaze_spots=spots)
        return tracks

    def _new_tracker(self) -> Tracker:
        settings, parameters = self._settings, self._parameters.tracking
        return Tracker(settings.tracking, parameters, settings.vehicle, self._ids, self.skipped)

    def start_afresh(self) -> None:
        """Forget the scene. Ids are still never used twice."""
        settings = self._settings
        self._scene, self._camera = next(self._scenes), CameraCheck()
        self._gaze = GazeEstimator(settings.gaze, self.skipped)
        self._alignment = GazeAlignment()
        self._odometry = VisualOdometry()
        self._facing = Facing()
        self._ego = EgoMotion(self._cross_check, self.skipped)
        self._controls = Controls()
        self._poses, self._tracker = Poses(), self._new_tracker()
        self._further = FurtherCameras(self._new_tracker, self.skipped)
        self._fuser.start_afresh()
