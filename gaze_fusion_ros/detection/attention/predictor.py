"""Runs a trained attention generator from its ONNX file, frame by frame. It needs no torch."""

from __future__ import annotations

from dataclasses import replace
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
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.results import FrameResult, Phase, PredictedAttention
from gaze_fusion_ros.support.arrays import Floats

LONGEST_STEP_S = 0.5
"""After a longer gap, the memory is of another scene."""
# Below 1, so that a camera at the rate of the steps takes each, however its stamps jitter.
_DUE_SHARE = 0.75

# The map is no sharper than the gaze that it was learnt from, so most of a far pedestrian's
# attention lies beside the box.
_MARGIN_CELLS = 2.0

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

    def added_to(
        self, result: FrameResult, features: Floats, intrinsics: Intrinsics
    ) -> FrameResult:
        """Return a finished result with the map, and with each road user's share of it."""
        attention = self.predict(result.stamp_ns, features)
        if attention is None:
            return result
        boxes = np.reshape([user.box for user in result.objects if user.box is not None], (-1, 4))
        shares = iter(
            shares_of(attention, boxes / ([intrinsics.width, intrinsics.height] * 2)).tolist()
        )
        objects = tuple(
            user if user.box is None else replace(user, predicted_attention=next(shares))
            for user in result.objects
        )
        predicted = PredictedAttention(self.card.phase, attention)
        return replace(result, objects=objects, predicted_attention=predicted)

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


def shares_of(attention: Floats, boxes: Floats) -> Floats:
    """Return the sum of the map on and near each box, given in 0 to 1. Overlaps are divided."""
    rows, columns = attention.shape
    down, across = _covered(boxes[:, 1::2], rows), _covered(boxes[:, ::2], columns)
    for_each = attention / np.maximum(down.T @ across, 1)
    return np.asarray(((down @ for_each) * across).sum(axis=1).clip(0, 1))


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


def _covered(spans: Floats, count: int) -> Floats:
    """Return how much of each cell along one axis lies within each widened span."""
    first, last = spans[:, :1] * count - _MARGIN_CELLS, spans[:, 1:] * count + _MARGIN_CELLS
    cells = np.arange(count)
    return np.asarray((np.minimum(last, cells + 1) - np.maximum(first, cells)).clip(0, 1))
