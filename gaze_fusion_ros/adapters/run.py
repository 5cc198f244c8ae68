"""One run of the detector, the glasses and the core over a stream of inputs, timed and counted."""

from __future__ import annotations

import gc
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property, partial

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.aim import Aim
from gaze_fusion_ros.detection.attention.prediction import AttentionUse, Prediction
from gaze_fusion_ros.detection.detector import Detector, DetectorInfo
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.detection.workers import run_ahead
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.eye.frozen import is_same_picture
from gaze_fusion_ros.eye.glasses import Glasses
from gaze_fusion_ros.formats.calibration_file import read_calibration
from gaze_fusion_ros.formats.ros.inputs import Input
from gaze_fusion_ros.formats.summary import Tally
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.results import EgoState, FrameResult
from gaze_fusion_ros.samples import CameraImage, Frame, GazeSample, GlassesSample, Skipped
from gaze_fusion_ros.screening import admits
from gaze_fusion_ros.support.arrays import Image
from gaze_fusion_ros.support.feedback import Note, silent
from gaze_fusion_ros.support.stopwatch import Stopwatch
from gaze_fusion_ros.vision.image_quality import measure_quality


class Run:
    """What every shell does between its inputs and its outputs.

    The detector is loaded only for images, so detections from elsewhere need no model.
    """

    def __init__(
        self,
        settings: Settings,
        workers: int = 1,
        report: Note = silent,
        *,
        attention: AttentionUse = "none",
        pipeline: Pipeline | None = None,
        load_detector: Callable[..., Detector] = Detector,
    ) -> None:
        self.settings = settings
        self.glasses = Glasses(settings.gaze, read_calibration(settings.gaze))
        self.aim = Aim(settings)
        self.pipeline = pipeline or Pipeline(settings)
        self.stopwatch = Stopwatch()
        self.prediction = Prediction(settings.predicted_attention, self.stopwatch, attention)
        self.tally = Tally()
        self.detector_info: DetectorInfo | None = None
        self._workers = workers
        self._load_detector = partial(load_detector, settings.detector, workers, report)
        self._ego: EgoState | None = None
        self._image: Image | None = None
        self._attention = attention
        _spare_loaded_code_the_collector()

    def find_detector(self) -> Detector:
        """Choose the back end and read the model, or raise `GazeFusionError`."""
        return self._detector

    def prepare(self, intrinsics: Intrinsics) -> None:
        """Load the detector for this camera, so that its first image need not wait."""
        self.detector_info = self._detector.prepare(Size(intrinsics.width, intrinsics.height))

    def results(self, inputs: Iterable[Input]) -> Iterator[FrameResult]:
        """Yield a result for each usable camera frame among the inputs."""
        return (result for _, result in self.frames(inputs))

    def frames(self, inputs: Iterable[Input]) -> Iterator[tuple[Frame, FrameResult]]:
        """Yield the same results, each with what was detected in its frame."""
        for item in run_ahead(self.aim.focused(inputs), self._detect, self._workers):
            if isinstance(item, Skipped):
                self.tally.skip(item)
            elif isinstance(item, GlassesSample):
                self._add_to_glasses(item)
            elif not isinstance(item, Frame):
                # Two sources of gaze in one stream would look like a darting eye.
                if not (isinstance(item, GazeSample) and self.glasses.follows_pupils):
                    self.pipeline.add(item)
            elif result := self._process(frame := self._with_looks(self._with_quality(item))):
                self._ego = result.ego
                self.tally.add(result)
                if self._attention == "predicted":
                    result = self.prediction.added_to(frame, result)
                yield frame, result

    @cached_property
    def _detector(self) -> Detector:
        load = self._load_detector
        for_prediction = self.prediction.detector(partial(load, with_features=True))
        return for_prediction or load(with_features=self._attention == "features")

    def _detect(self, image: CameraImage) -> Frame:
        size = Size(image.camera.lens.width, image.camera.lens.height)
        with self.stopwatch.timing("decoding"):
            pixels = image.decode(self._detector.allowed_shrink(size))
        with self.stopwatch.timing("detection"):
            found, features = self._detector.detect_with_features(pixels, size, image.focus)
        detections = self._detector.for_tracking(found)
        frame = Frame(image.stamp_ns, image.camera, detections, pixels)
        return replace(frame, features=features, delay_s=image.delay_s)

    def _with_quality(self, frame: Frame) -> Frame:
        """A recording brings the quality that the vehicle measured."""
        if frame.image is None or not frame.image.size or frame.quality:
            return frame
        with self.stopwatch.timing("image quality"):
            is_repeat = self._image is not None and is_same_picture(frame.image, self._image)
            self._image = frame.image
            return replace(frame, quality=measure_quality(frame.image, is_repeat=is_repeat))

    def _add_to_glasses(self, sample: GlassesSample) -> None:
        try:
            if admits(sample, self.pipeline.skipped):
                self.glasses.add(sample)
        except BadMessageError as error:
            self.tally.skip(Skipped(error.cause, error.detail))

    def _with_looks(self, frame: Frame) -> Frame:
        # The pipeline counts a frame that is not admitted.
        if not (self.glasses.is_worn and admits(frame, Counter())):
            return frame
        with self.stopwatch.timing("glasses"):
            frame = self.glasses.complete(frame, self._ego)
        if cause := self.glasses.why_head_is_lost:
            self.tally.skip(Skipped("gaze without a head pose", cause))
        return frame

    def _process(self, frame: Frame) -> FrameResult | None:
        with self.stopwatch.timing("tracking"):
            return self.pipeline.process(frame)


@cache
def _spare_loaded_code_the_collector() -> None:
    """A full collection over numba's and the libraries' objects would hold a frame up for 80 ms."""
    gc.freeze()
