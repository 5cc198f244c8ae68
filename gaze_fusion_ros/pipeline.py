"""The whole data flow, from images and stamped samples to one result a camera frame.

    road image ─ detection, if due ─ flow, lane marks ┬──────────┐
    pupils ─ gaze in the head ─┬─ head registration ─ gaze rays ─┼─ core ─ predicted attention
    scene images ──────────────┘          ▲                      │    │
    gaze points, ego samples ─────────────┼──────────────────────┘    │
                                          └─ last frame's ego motion ─┘

`DataFlow.frames` is that diagram, and `Pipeline.process` is the core. Whatever reads pixels runs
ahead of the core and hands it numbers. It never depends on tracks or on measured time, so results
are the same with any number of workers, and a recording replays without its images.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol, TypeAlias, runtime_checkable

import numpy as np

from gaze_fusion_ros.awareness.estimator import load_method
from gaze_fusion_ros.awareness.eyes_off_road import EyesOffRoad, road_bounds_deg
from gaze_fusion_ros.awareness.features import FeatureWindow
from gaze_fusion_ros.awareness.phases import Phases
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.aim import Aim, Focus, Schedule
from gaze_fusion_ros.detection.attention.prediction import AttentionUse, Prediction
from gaze_fusion_ros.detection.box_check import BoxCheck
from gaze_fusion_ros.detection.detector import Detector, DetectorInfo
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.detection.workers import run_ahead
from gaze_fusion_ros.ego.controls import Controls
from gaze_fusion_ros.ego.cross_check import CrossCheck
from gaze_fusion_ros.ego.extrinsics import Extrinsics
from gaze_fusion_ros.ego.facing import Facing
from gaze_fusion_ros.ego.motion import EgoMotion
from gaze_fusion_ros.ego.visual_odometry import VisualOdometry
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.eye.alignment import GazeAlignment
from gaze_fusion_ros.eye.calibration.model import Calibration
from gaze_fusion_ros.eye.frozen import is_same_picture
from gaze_fusion_ros.eye.gaze import GazeEstimator
from gaze_fusion_ros.eye.glances import GlanceTimer
from gaze_fusion_ros.eye.glasses import Glasses
from gaze_fusion_ros.geometry.boxes import turned_size
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.hazards.conflicts import ConflictFinder
from gaze_fusion_ros.hazards.policy import WarningPolicy
from gaze_fusion_ros.parameters import StageParameters, load_parameters
from gaze_fusion_ros.results import EgoState, FrameResult, Status
from gaze_fusion_ros.samples import (
    CameraImage,
    Detections,
    Frame,
    GazeSample,
    GlassesSample,
    ImageQuality,
    Input,
    Sample,
    SkipCounter,
    Skipped,
)
from gaze_fusion_ros.screening import (
    admits,
    with_usable_boxes,
    with_usable_flow,
    with_usable_lane_marks,
)
from gaze_fusion_ros.support.arrays import Floats, Image
from gaze_fusion_ros.support.feedback import silent
from gaze_fusion_ros.support.stopwatch import Stopwatch
from gaze_fusion_ros.timeline import Timeline
from gaze_fusion_ros.tracking.tracker import Tracker
from gaze_fusion_ros.vision.blur import CARRIED_S, marked_for_blur
from gaze_fusion_ros.vision.camera_check import CameraCheck, measure_quality
from gaze_fusion_ros.vision.flow import FlowImage, FlowTracker, allowed_shrink
from gaze_fusion_ros.vision.lane_marks import find_lane_marks

Measured: TypeAlias = Sample | GlassesSample | Frame | Skipped
"""The inputs, once each road image has become a frame."""
FrontEnd: TypeAlias = Callable[[Iterable[Input]], Iterator[Measured]]


@runtime_checkable
class LooksAhead(Protocol):
    """A recording that learns about its camera from its first frames, before the core has any."""

    def through(self, front_end: FrontEnd) -> Iterator[Measured]:
        """Put each of its inputs through the front end once, in order, in one or more parts."""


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
        self._load_detector, self._workers = load_detector, workers
        self._keeps_features = attention == "features"
        self._box_check = BoxCheck()
        self._flow = FlowTracker()
        self._previous_image: Image | None = None
        self._features: Floats | None = None
        self._ego: EgoState | None = None
        """The only feedback from the core: the vehicle's motion at the frame before."""

    def frames(
        self, inputs: Iterable[Input], warn: Callable[[FrameResult], None] = silent
    ) -> Iterator[tuple[Frame, FrameResult]]:
        """Yield each usable camera frame with its result.

        `warn` is given the core's result first, so that no warning waits for predicted attention.
        """
        recorded = inputs if isinstance(inputs, Recorded) else None
        frames = self._through_core(inputs, warn)
        if self.settings.outputs.blur:
            frames = marked_for_blur(frames, CARRIED_S if recorded else 0.0)
        for frame, result in frames:
            start_s = recorded.start_s if recorded else 0.0
            yield replace(frame, drive_start_s=start_s) if start_s else frame, result

    def _through_core(
        self, inputs: Iterable[Input], warn: Callable[[FrameResult], None]
    ) -> Iterator[tuple[Frame, FrameResult]]:
        front_end = partial(self._front_end, Aim())
        for item in (
            inputs.through(front_end) if isinstance(inputs, LooksAhead) else front_end(inputs)
        ):
            if not isinstance(item, Frame):
                self._add(item)
                continue
            frame = self._register_head(item, self._ego)
            with self.stopwatch.timing("tracking"):
                result = self.pipeline.process(frame)
            if result:
                self._ego = result.ego
                warn(result)
                yield frame, self.prediction.added_to(frame, result)

    def find_detector(self) -> Detector:
        """Choose the back end and read the model, or raise `GazeFusionError`."""
        return self._detector

    def prepare(self, camera: Camera) -> None:
        """Load the network for this camera's upright images, so that the first need not wait."""
        self.detector_info = self._detector.prepare(_upright_size(camera))

    def _front_end(self, aim: Aim, inputs: Iterable[Input]) -> Iterator[Measured]:
        jobs = partial(self._job_for, aim)
        # Only the jobs run on the workers. From here on, all is in order and on this thread.
        for item in run_ahead(map(self._with_boxes_checked, inputs), jobs, self._workers):
            yield self._compare_with_previous(item) if isinstance(item, _Examined | Frame) else item

    def _with_boxes_checked(self, item: Input) -> Input:
        if isinstance(item, Frame) and (fault := self._box_check.fault(item)):
            self.skipped.add(fault)
        return item

    def _job_for(self, aim: Aim, image: CameraImage) -> Callable[[], _Examined]:
        """Return what a worker is to do: examine the image, and search it if that is due."""
        if self._schedule.picks(image.stamp_ns):
            return partial(self._search, image, aim.focus(image.camera))
        return lambda: self._examine(_unsearched(image), self._decode(image))

    def _decode(self, image: CameraImage) -> Image:
        size = _upright_size(image.camera)
        with self.stopwatch.timing("decoding"):
            return image.decode(min(self._detector.allowed_shrink(size), allowed_shrink(*size)))

    def _search(self, image: CameraImage, focus: Focus) -> _Examined:
        size = Size(image.camera.lens.width, image.camera.lens.height)
        with closing(focus):
            pixels = self._decode(image)
            with self.stopwatch.timing("detection"):
                found, features = self._detector.search(pixels, size, focus)
        found = self._detector.for_tracking(found)
        frame = replace(_unsearched(image), detections=found, features=features, is_searched=True)
        return self._examine(frame, pixels)

    def _examine(self, frame: Frame, pixels: Image) -> _Examined:
        """Run the stages that need no other image, and so no order."""
        with self.stopwatch.timing("image quality"):
            quality = measure_quality(pixels)
        with self.stopwatch.timing("corners"):
            flow_image = FlowImage.of(pixels)
        # Marks change slowly, and only a searched image tells which edges are a road user's.
        if frame.is_searched and admits(frame, Counter()):
            with self.stopwatch.timing("lane marks"):
                marks = find_lane_marks(with_usable_boxes(frame, Counter()), flow_image.grey)
            frame = replace(frame, lane_marks=marks)
        return _Examined(frame, pixels, quality, flow_image)

    def _add(self, item: Sample | GlassesSample | Skipped) -> None:
        """Hand what is no frame to the stage that holds it until its frame comes."""
        if isinstance(item, Skipped):
            self.skipped.add(item)
        elif isinstance(item, GlassesSample):
            try:
                if admits(item, self.skipped):
                    self.glasses.add(item)  # Pupils become gaze in the head's axes.
            except BadMessageError as error:
                self.skipped.add(Skipped(error.cause, error.detail))
        # Two sources of gaze in one stream would look like a darting eye.
        elif not (isinstance(item, GazeSample) and self.glasses.follows_pupils):
            self.pipeline.add(item)

    def _compare_with_previous(self, item: _Examined | Frame) -> Frame:
        """Run the stages that compare an image with the one before, and so need them in order."""
        if isinstance(item, Frame):
            # A recorded frame brings what the vehicle measured, and a frame of boxes has no pixels.
            if item.quality or item.image is None or not item.image.size:
                return item
            item = self._examine(item, item.image)
        frame, image, previous = item.frame, item.image, self._previous_image
        self._previous_image = image
        is_repeat = previous is not None and is_same_picture(image, previous)
        quality = replace(item.quality, is_repeat=is_repeat)
        with self.stopwatch.timing("optical flow"):
            # What is unusable is counted once, by the core.
            usable = with_usable_boxes(frame, Counter()) if admits(frame, Counter()) else None
            flow = self._flow.update(usable, item.flow_image) if usable else None
        if frame.is_searched:
            self._features = frame.features
        return replace(frame, image=image, quality=quality, flow=flow, features=self._features)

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

    @cached_property
    def _schedule(self) -> Schedule:
        return Schedule(self._detector.search_rate_hz)

    @cached_property
    def _detector(self) -> Detector:
        load = self._load_detector
        for_prediction = self.prediction.detector(partial(load, with_features=True))
        return for_prediction or load(with_features=self._keeps_features)


@dataclass(frozen=True, slots=True, eq=False)
class _Examined:
    """What a worker has made of one image."""

    frame: Frame
    image: Image
    quality: ImageQuality
    flow_image: FlowImage


def _unsearched(image: CameraImage) -> Frame:
    nothing = Detections(np.empty((0, 4)), np.empty(0), np.empty(0, int))
    return Frame(image.stamp_ns, image.camera, nothing, delay_s=image.delay_s, is_searched=False)


def _upright_size(camera: Camera) -> Size:
    return Size(*turned_size((camera.lens.width, camera.lens.height), camera.quarter_turns))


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
        self._is_blind = settings.warnings.mode == "gaze-blind"
        """Awareness is then estimated for the study, but neither tracks nor warnings use gaze."""
        self._new_estimator = load_method(settings.awareness, self._parameters.look_gate)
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

        frame = with_usable_flow(with_usable_boxes(frame, self.skipped), self.skipped)
        frame = with_usable_lane_marks(frame, self.skipped)
        frame, camera_motion = self.extrinsics.correct(frame, self._odometry)
        gaze_due = self.extrinsics.correct_gaze(moment.gaze)
        gaze_state = self._gaze.update(frame, gaze_due, self._alignment.bias_rad)
        step = self._ego.update(stamp_ns, moment.ego, camera_motion)
        step = self._controls.update(stamp_ns, moment.controls.samples, step)
        tracks = self._tracker.update(frame, step, gaze_state)
        # Under the fixation rule too: training compares it with a model of the same frames.
        features = self._features.update(frame, tracks, gaze_state, step.state)
        awareness = self._awareness.update(stamp_ns, tracks, gaze_state, features, step.state)
        conflicts = self._conflicts.update(frame, tracks, step.state)
        if not self._facing.is_ahead(stamp_ns, frame.camera, camera_motion):
            conflicts = conflicts.dismissed()
        heeded = None if self._is_blind else awareness
        warnings = self._policy.update(stamp_ns, tracks, conflicts, heeded, step.state)

        self._alignment.observe(stamp_ns, gaze_state, tracks)
        phases = self._phases.update(stamp_ns, tracks, gaze_state)
        gaze = self._eyes_off_road.update(stamp_ns, gaze_state.gaze, tracks, step.state)
        status = Status(
            gaze=gaze_state.state, ego=step.input_state, camera=self._camera.update(frame)
        )
        objects = replace(tracks, paths=conflicts.forecasts).road_users(
            conflicts.ttc_s, conflicts.probabilities, awareness, features if gaze else None, phases
        )
        held_back, faults = self._policy.held_back, step.faults + self._alignment.advice
        result = FrameResult(
            stamp_ns,
            status,
            gaze,
            step.state,
            objects,
            warnings,
            held_back,
            input_faults=faults,
            base_from_camera=self.extrinsics.corrected,
            glances=self._glances.update(stamp_ns, gaze_state, tracks, road_bounds_deg(step.state)),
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
        self._alignment = GazeAlignment()
        self._odometry = VisualOdometry()
        self._facing = Facing()
        self._ego = EgoMotion(self._cross_check, self.skipped)
        self._controls = Controls()
        self._tracker = Tracker(
            tracking, self._parameters.tracking, settings.vehicle, self._ids, self.skipped
        )
        self._features = FeatureWindow()
        self._awareness = self._new_estimator()
        self._phases, self._eyes_off_road = Phases(), EyesOffRoad()
        self._glances = GlanceTimer(settings.gaze, settings.study)
        self._conflicts = ConflictFinder(settings.vehicle, self._parameters.hazards)
        self._policy = WarningPolicy(settings.warnings, settings.vehicle, self._parameters.hazards)
