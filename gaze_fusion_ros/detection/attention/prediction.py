"""Predicted attention in one run, and what a fault of it does to the run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal, TypeAlias

from gaze_fusion_ros.config import BUNDLED_NAME, PredictedAttentionSettings, path_of
from gaze_fusion_ros.detection.attention.shares import with_attention
from gaze_fusion_ros.detection.attention.still import StillGenerator, StillPredictor
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.support.stopwatch import Stopwatch

if TYPE_CHECKING:
    from gaze_fusion_ros.detection.attention.predictor import AttentionPredictor

AttentionUse: TypeAlias = Literal["none", "features", "predicted", "live"]
"""What a run does for predicted attention. Only the last two read the generator.

- `features` gives each frame what a generator is trained on.
- `predicted` adds the prediction to each result, and raises a fault.
- `live` adds it too, but a fault ends only the prediction, so that the warnings go on.
"""


def read_predictor(settings: PredictedAttentionSettings) -> AttentionPredictor | StillPredictor:
    """Load the generator that the settings name, or raise `GazeFusionError`."""
    if settings.model == BUNDLED_NAME:
        return StillPredictor(StillGenerator.bundled())
    if not settings.reads_features:
        return StillPredictor(StillGenerator.read(path_of(settings.model)))
    # onnx and OpenVINO are slow to import, and a bag of boxes needs neither.
    from gaze_fusion_ros.detection.attention.predictor import AttentionPredictor

    return AttentionPredictor.read(path_of(settings.model))


class Prediction:
    """Adds predicted attention to finished results, if the settings and the use ask for it.

    Live, the detector loads on another thread, and a fault on either thread drops the predictor.
    """

    def __init__(
        self, settings: PredictedAttentionSettings, stopwatch: Stopwatch, use: AttentionUse
    ) -> None:
        self.fault: str | None = None
        """Why nothing is predicted any more: the first fault."""
        self._stopwatch, self._may_fail = stopwatch, use == "live"
        self._predictor: AttentionPredictor | StillPredictor | None = None
        if settings.model and use in ("predicted", "live"):
            with self._guarded():
                self._predictor = read_predictor(settings)

    def detector(self, with_features: Callable[[], Detector]) -> Detector | None:
        """Return the detector that this function makes, for a generator that reads its features."""
        if (predictor := self._predictor) and not isinstance(predictor, StillPredictor):
            with self._guarded():
                detector = with_features()
                assert detector.feature_source
                predictor.check(detector.feature_source)
                return detector
        return None

    def added_to(self, frame: Frame, result: FrameResult) -> FrameResult:
        """Return the frame's result with the map and the shares, or else as it is."""
        if predictor := self._predictor:
            with self._guarded(), self._stopwatch.timing("attention"):
                if attention := predictor.attention_of(frame):
                    return with_attention(result, attention, frame.camera.lens)
        return result

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self._may_fail:
                raise
            self._predictor = None
            cause = str(error) if isinstance(error, GazeFusionError) else repr(error)
            self.fault = self.fault or cause
