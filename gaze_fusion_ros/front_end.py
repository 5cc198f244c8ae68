"""Turns each road image into a frame of numbers: boxes, optical flow, lane marks and quality.

It runs ahead of the core, and never depends on tracks or on measured time. So results are the same
with any number of workers, and a recording replays without its images.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Protocol, TypeAlias, runtime_checkable

from gaze_fusion_ros.detection.aim import Aim, Focus, Schedule
from gaze_fusion_ros.detection.box_check import BoxCheck
from gaze_fusion_ros.detection.detector import Detector, DetectorInfo
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.detection.workers import run_ahead
from gaze_fusion_ros.eye.frozen import is_same_picture
from gaze_fusion_ros.geometry.boxes import turned_size
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.samples import (
    MAIN_CAMERA,
    CameraImage,
    Detections,
    Frame,
    GlassesSample,
    ImageQuality,
    Input,
    Sample,
    SettingsChange,
    SkipCounter,
    Skipped,
)
from gaze_fusion_ros.screening import (
    admits,
    with_usable_boxes,
)
from gaze_fusion_ros.support.arrays import Floats, Image
from gaze_fusion_ros.support.stopwatch import Stopwatch
from gaze_fusion_ros.vision.camera_check import measure_quality
from gaze_fusion_ros.vision.flow import FlowImage, FlowTracker, allowed_shrink
from gaze_fusion_ros.vision.lane_marks import find_lane_marks

Measured: TypeAlias = Sample | GlassesSample | Frame | SettingsChange | Skipped
"""The inputs, once each road image has become a frame."""
Measure: TypeAlias = Callable[[Iterable[Input]], Iterator[Measured]]
"""Puts inputs through the front end."""


@runtime_checkable
class LooksAhead(Protocol):
    """A recording that learns about its camera from its first frames, before the core has any."""

    def through(self, measure: Measure) -> Iterator[Measured]:
        """Put each of its inputs through the front end once, in order, in one or more parts."""


class FrontEnd:
    """Measures the images of all road cameras. The detector is loaded when it is first needed."""

    def __init__(
        self,
        load_detector: Callable[[], Detector],
        workers: int,
        stopwatch: Stopwatch,
        skipped: SkipCounter,
    ) -> None:
        self._load_detector, self._workers = load_detector, workers
        self._stopwatch, self._skipped = stopwatch, skipped
        self._cameras: dict[str, _CameraState] = defaultdict(_CameraState)

    @cached_property
    def detector(self) -> Detector:
        """The one that all cameras share."""
        return self._load_detector()

    def prepare(self, camera: Camera) -> DetectorInfo:
        """Load the network for this camera's upright images."""
        return self.detector.prepare(_upright_size(camera))

    def measured(self, inputs: Iterable[Input]) -> Iterator[Measured]:
        """Yield the inputs in their order, with a frame in the place of each image."""
        measure = partial(self._measure, defaultdict(Aim))
        return inputs.through(measure) if isinstance(inputs, LooksAhead) else measure(inputs)

    def _measure(self, aims: dict[str, Aim], inputs: Iterable[Input]) -> Iterator[Measured]:
        jobs, checked = partial(self._job_for, aims), map(self._with_boxes_checked, inputs)
        # Only the jobs run on the workers. From here on, all is in order and on this thread.
        for item in run_ahead(checked, jobs, self._workers):
            yield self._compare_with_previous(item) if isinstance(item, _Examined | Frame) else item

    def _with_boxes_checked(self, item: Input) -> Input:
        if isinstance(item, Frame) and (fault := self._cameras[item.source].boxes.fault(item)):
            self._skipped.add(fault)
        return item

    def _job_for(self, aims: dict[str, Aim], image: CameraImage) -> Callable[[], _Examined]:
        """Return what a worker is to do: examine the image, and search it if that is due."""
        if self._schedules[image.source].picks(image.stamp_ns):
            return partial(self._search, image, aims[image.source].focus(image.camera))
        return lambda: self._examine(_unsearched(image), self._decode(image))

    def _decode(self, image: CameraImage) -> Image:
        size = _upright_size(image.camera)
        with self._stopwatch.timing("decoding"):
            return image.decode(min(self.detector.allowed_shrink(size), allowed_shrink(*size)))

    def _search(self, image: CameraImage, focus: Focus) -> _Examined:
        size = Size(image.camera.lens.width, image.camera.lens.height)
        with closing(focus):
            pixels = self._decode(image)
            with self._stopwatch.timing("detection"):
                found, features = self.detector.search(pixels, size, focus)
        found = self.detector.for_tracking(found)
        frame = replace(_unsearched(image), detections=found, features=features, is_searched=True)
        return self._examine(frame, pixels)

    def _examine(self, frame: Frame, pixels: Image) -> _Examined:
        """Run the stages that need no other image, and so no order."""
        with self._stopwatch.timing("image quality"):
            quality = measure_quality(pixels)
        with self._stopwatch.timing("corners"):
            flow_image = FlowImage.of(pixels)
        # Marks change slowly, and only a searched image tells which edges are a road user's.
        if frame.is_searched and frame.source == MAIN_CAMERA and admits(frame, Counter()):
            with self._stopwatch.timing("lane marks"):
                marks = find_lane_marks(with_usable_boxes(frame, Counter()), flow_image.grey)
            frame = replace(frame, lane_marks=marks)
        return _Examined(frame, pixels, quality, flow_image)

    def _compare_with_previous(self, item: _Examined | Frame) -> Frame:
        """Run the stages that compare an image with the one before, and so need them in order."""
        if isinstance(item, Frame):
            # A recorded frame brings what the vehicle measured, and a frame of boxes has no pixels.
            if item.quality or item.image is None or not item.image.size:
                return item
            item = self._examine(item, item.image)
        frame, image, camera = item.frame, item.image, self._cameras[item.frame.source]
        previous, camera.image = camera.image, image
        is_repeat = previous is not None and is_same_picture(image, previous)
        quality = replace(item.quality, is_repeat=is_repeat)
        with self._stopwatch.timing("optical flow"):
            # What is unusable is counted once, by the core.
            usable = with_usable_boxes(frame, Counter()) if admits(frame, Counter()) else None
            flow = camera.flow.update(usable, item.flow_image) if usable else None
        if frame.is_searched:
            camera.features = frame.features
        return replace(frame, image=image, quality=quality, flow=flow, features=camera.features)

    @cached_property
    def _schedules(self) -> dict[str, Schedule]:
        return defaultdict(partial(Schedule, self.detector.search_rate_hz))


@dataclass(slots=True, eq=False)
class _CameraState:
    """What the front end keeps of one camera from image to image."""

    boxes: BoxCheck = field(default_factory=BoxCheck)
    flow: FlowTracker = field(default_factory=FlowTracker)
    image: Image | None = None
    features: Floats | None = None


@dataclass(frozen=True, slots=True, eq=False)
class _Examined:
    """What a worker has made of one image."""

    frame: Frame
    image: Image
    quality: ImageQuality
    flow_image: FlowImage


def _unsearched(image: CameraImage) -> Frame:
    empty = Frame(image.stamp_ns, image.camera, Detections.none(), source=image.source)
    return replace(empty, delay_s=image.delay_s, is_searched=False)


def _upright_size(camera: Camera) -> Size:
    return Size(*turned_size((camera.lens.width, camera.lens.height), camera.quarter_turns))
