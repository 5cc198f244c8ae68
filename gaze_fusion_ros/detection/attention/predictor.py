"""Runs a trained attention generator from its ONNX file, frame by frame. It needs no torch."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from pydantic import BaseModel, Field, ValidationError

from gaze_fusion_ros.detection.attention.features import (
    GRID,
    FeatureSource,
    onto_grid,
)
from gaze_fusion_ros.detection.backends.openvino_cpu import compile_model
from gaze_fusion_ros.detection.bounds import check_weights_size
from gaze_fusion_ros.detection.onnx.file import check_tensors, external_tensors
from gaze_fusion_ros.errors import GazeFusionError, first_line
from gaze_fusion_ros.results import Phase, PredictedAttention
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.support.arrays import Floats

LONGEST_STEP_S = 0.5
"""After a longer gap, the memory is of another scene."""
# Below 1, so that a camera at the rate of the steps takes each, however its stamps jitter.
_DUE_SHARE = 0.75

CARD_KEY = "gaze_fusion_attention"
"""The entry of the model's metadata that holds the card, as JSON."""
INPUTS = ("cells", "onto_rows", "onto_columns", "memory")
OUTPUTS = ("map", "next_memory")
MEMORY_CHANNELS = 8
MEMORY_SHAPE = (1, 2 * MEMORY_CHANNELS, GRID.height, GRID.width)
"""The ConvLSTM's hidden state, then its cell state."""


class AttentionPredictor:
    """Takes frames in order. `content` is the generator's file, which errors call `name`."""

    def __init__(self, content: bytes, name: str) -> None:
        self.card, self._name = _read_card(content, name), name
        self._cadence = Cadence(self.card.step_s)
        self._memory: Floats = np.zeros(MEMORY_SHAPE, np.float32)
        blank = np.zeros((2, 2, self.card.channels), np.float32)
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

    def predict(self, stamp_ns: int, features: Floats) -> Floats | None:
        """Return a frame's map, or None if its features have overflowed.

        A camera that is faster than that of the training still gets a map of every frame, but
        the frames between steps leave nothing in the memory.
        """
        beat = self._cadence.advance(stamp_ns)
        if beat == "start":
            self._memory = np.zeros_like(self._memory)
        attention, memory = self._step(features)
        if not np.isfinite(features.sum() + attention.sum()):
            return None
        if beat != "between":
            self._memory = memory
        return attention

    def attention_of(self, frame: Frame) -> PredictedAttention | None:
        """Return the prediction for the next frame of a drive."""
        if frame.features is None:
            if not frame.is_searched:  # The first image that was to be searched was damaged.
                return None
            raise GazeFusionError(
                "Attention is predicted from images, and the camera's topic holds boxes. Name an "
                "image topic in topics.camera, or set predicted_attention.model to bundled."
            )
        attention = self.predict(frame.stamp_ns, frame.features)
        return None if attention is None else PredictedAttention(self.card.phase, attention)

    def _step(self, features: Floats) -> tuple[Floats, Floats]:
        inputs = [features, *onto_grid(features), self._memory]
        attention, memory = self._request.infer(inputs, share_inputs=True).to_tuple()
        return attention, memory


class Card(BaseModel):
    """What a generator was trained for."""

    format_version: Literal[1] = 1
    phase: Phase
    features: FeatureSource
    channels: int = Field(gt=0, le=4096)
    step_s: float = Field(gt=0, le=LONGEST_STEP_S)
    """The time between the frames that it was trained on."""


class Cadence:
    """Picks frames about `step_s` apart, in training and in use alike."""

    def __init__(self, step_s: float) -> None:
        self._due_ns = _DUE_SHARE * step_s * 1e9
        self._frame_ns: int | None = None
        self._step_ns = 0

    def advance(self, stamp_ns: int) -> Literal["start", "step", "between"]:
        """Say what a frame is. After a gap or a jump in time, it is a new start."""
        last_ns, self._frame_ns = self._frame_ns, stamp_ns
        is_start = last_ns is None or not 0 < stamp_ns - last_ns <= LONGEST_STEP_S * 1e9
        if not is_start and stamp_ns - self._step_ns < self._due_ns:
            return "between"
        self._step_ns = stamp_ns
        return "start" if is_start else "step"


def _read_card(content: bytes, name: str) -> Card:
    """Return the card in a file's content, or raise `GazeFusionError`."""
    try:
        model = onnx.load_from_string(content)
        if external_tensors(model):
            raise GazeFusionError(
                f"{name} takes weights from other files, as no generator does. Set "
                "predicted_attention.model to a file from `gaze-fusion train attention`."
            )
        check_tensors(model, name)
        return Card.model_validate_json({e.key: e.value for e in model.metadata_props}[CARD_KEY])
    except (DecodeError, KeyError):
        raise GazeFusionError(
            f"{name} is no attention generator, or is damaged. Set predicted_attention.model to a "
            "file from `gaze-fusion train attention`."
        ) from None
    except ValidationError:
        raise GazeFusionError(
            f"{name} is not in version 1 of the generator's format, which this release reads. "
            "Upgrade gaze_fusion_ros, or run `gaze-fusion train attention` again."
        ) from None
