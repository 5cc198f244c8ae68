"""One drive tracked twice, with and without gaze, on the same detections."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from gaze_fusion_ros.adapters.inputs import Input
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.samples import Frame, Sample


@dataclass(frozen=True, slots=True, eq=False)
class Pair:
    """The two results of one frame."""

    camera: Camera
    detector: FrameResult
    fused: FrameResult


def paired_results(settings: Settings, inputs: Iterable[Input]) -> Iterator[Pair]:
    """Yield both results for each usable frame, whatever the settings say about fusion."""
    twins = _Twins(settings)
    # Detections that gaze had steered would lend its help to the twin that is to have none.
    run = Run(_fusing(settings, fuse_gaze=False), pipeline=twins)
    for frame, fused in run.frames(inputs):
        if twins.without_gaze:
            yield Pair(frame.camera, twins.without_gaze, fused)


class _Twins(Pipeline):
    """Fuses gaze, and gives all that it takes to a second pipeline that does not."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(_fusing(settings, fuse_gaze=True))
        self._twin = Pipeline(_fusing(settings, fuse_gaze=False))
        self.without_gaze: FrameResult | None = None

    def add(self, sample: Sample) -> None:
        super().add(sample)
        self._twin.add(sample)

    def process(self, frame: Frame) -> FrameResult | None:
        # The frame's own rays reach the twin through `add`.
        fused = super().process(frame)
        self.without_gaze = self._twin.process(replace(frame, rays=()))
        return fused


def _fusing(settings: Settings, *, fuse_gaze: bool) -> Settings:
    changes = {
        "tracking": settings.tracking.model_copy(update={"fuse_gaze": fuse_gaze}),
        "warnings": settings.warnings.model_copy(update={"mode": "gaze-aware"}),
    }
    return settings.model_copy(update=changes)
