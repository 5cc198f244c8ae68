"""Runs a trained generator from frame to frame. It needs no torch."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.detection.attention.cadence import Cadence
from gaze_fusion_ros.detection.attention.features import (
    GRID,
    FeatureSource,
    even_places,
    onto_grid,
)
from gaze_fusion_ros.detection.attention.model_file import MEMORY_SHAPE, read_card
from gaze_fusion_ros.detection.attention.shares import shares_of
from gaze_fusion_ros.detection.backends.openvino_cpu import compile_model
from gaze_fusion_ros.detection.bounds import check_weights_size
from gaze_fusion_ros.errors import GazeFusionError, first_line
from gaze_fusion_ros.geometry.camera import Lens
from gaze_fusion_ros.results import FrameResult, PredictedAttention
from gaze_fusion_ros.samples import ImageFeatures


class AttentionPredictor:
    """Takes frames in order. `content` is the generator's file, which errors call `name`."""

    def __init__(self, content: bytes, name: str) -> None:
        self.card, self._name = read_card(content, name), name
        self._cadence = Cadence(self.card.step_s)
        self._memory: Floats = np.zeros(MEMORY_SHAPE, np.float32)
        blank = ImageFeatures(np.zeros((2, 2, self.card.channels), np.float32), even_places(2))
        try:
            # The network is too small for a second thread to pay.
            self._request = compile_model(content, 1, threads=1).create_infer_request()
            attention, _ = self._step(blank)
            if attention.shape != GRID[::-1] or not np.isclose(attention.sum(), 1, atol=1e-3):
                raise ValueError("it gives no map")
        except (RuntimeError, ValueError) as error:
            raise GazeFusionError(
                f"{name} does not run ({first_line(error)}). Copy it anew, or run "
                "`gaze-fusion train attention` again."
            ) from None

    @staticmethod
    def read(path: Path) -> AttentionPredictor:
        """Load a file, or raise `GazeFusionError`."""
        try:
            check_weights_size(path.stat().st_size, path)
            return AttentionPredictor(path.read_bytes(), str(path))
        except OSError as error:
            raise GazeFusionError(
                f"cannot read {path}: {error.strerror}. Set predicted_attention.model to a file "
                "from `gaze-fusion train attention`."
            ) from None

    def check(self, source: FeatureSource) -> None:
        """Refuse features other than those that the generator was trained on."""
        if not self.card.features.fits(source):
            raise GazeFusionError(
                f"{self._name} was trained for {self.card.features}, and the detector gives "
                f"{source}. Use the detector settings of the training, or run "
                "`gaze-fusion train attention` with these."
            )

    def predict(self, stamp_ns: int, features: ImageFeatures) -> Floats | None:
        """Return a frame's map, or None if its features have overflowed.

        A camera that is faster than that of the training still gets a map of every frame, but
        the frames between steps leave nothing in the memory.
        """
        beat = self._cadence.advance(stamp_ns)
        if beat == "start":
            self._memory = np.zeros_like(self._memory)
        attention, memory = self._step(features)
        if not np.isfinite(features.cells.sum() + attention.sum()):
            return None
        if beat != "between":
            self._memory = memory
        return attention

    def added_to(self, result: FrameResult, features: ImageFeatures, lens: Lens) -> FrameResult:
        """Return a finished result with the map, and with each road user's share of it."""
        attention = self.predict(result.stamp_ns, features)
        if attention is None:
            return result
        boxes = np.reshape([user.box for user in result.objects if user.box is not None], (-1, 4))
        shares = iter(shares_of(attention, boxes / ([lens.width, lens.height] * 2)).tolist())
        objects = tuple(
            user if user.box is None else replace(user, predicted_attention=next(shares))
            for user in result.objects
        )
        predicted = PredictedAttention(self.card.phase, attention)
        return replace(result, objects=objects, predicted_attention=predicted)

    def _step(self, features: ImageFeatures) -> tuple[Floats, Floats]:
        inputs = [features.cells, *onto_grid(features), self._memory]
        attention, memory = self._request.infer(inputs, share_inputs=True).to_tuple()
        return attention, memory
