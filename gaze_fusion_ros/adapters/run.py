"""One run of the data flow over a stream of inputs, as every shell and Python caller starts it."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.attention.prediction import AttentionUse
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.formats.calibration_file import read_calibration
from gaze_fusion_ros.formats.summary import Tally
from gaze_fusion_ros.pipeline import DataFlow, Pipeline
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.samples import Frame, Input
from gaze_fusion_ros.support.feedback import Note, silent


class Run(DataFlow):
    """The data flow with the gaze calibration that the settings name, and totals of its results."""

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
        super().__init__(
            settings,
            read_calibration(settings.gaze),
            pipeline or Pipeline(settings),
            partial(load_detector, settings.detector, workers, report),
            workers=workers,
            attention=attention,
        )
        self.tally = Tally()
        _exempt_loaded_code_from_collection()

    def results(self, inputs: Iterable[Input]) -> Iterator[FrameResult]:
        """Yield a result for each usable camera frame among the inputs."""
        return (result for _, result in self.frames(inputs))

    def frames(
        self,
        inputs: Iterable[Input],
        warn: Callable[[FrameResult], None] = silent,
        took: Callable[[Frame], None] = silent,
    ) -> Iterator[tuple[Frame, FrameResult]]:
        """Yield the same results, each with what was detected in its frame."""

        def count_and_warn(result: FrameResult) -> None:
            self.tally.add(result)
            warn(result)

        return super().frames(inputs, count_and_warn, took)


@cache
def _exempt_loaded_code_from_collection() -> None:
    """A full garbage collection over the libraries' objects would hold a frame up for 80 ms."""
    gc.freeze()
