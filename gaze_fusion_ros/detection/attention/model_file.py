"""The generator's ONNX file: one step of the network, and a card that says what it is for."""

from __future__ import annotations

from typing import Literal

import onnx
from google.protobuf.message import DecodeError
from pydantic import BaseModel, Field, ValidationError

from gaze_fusion_ros.detection.attention.cadence import LONGEST_STEP_S
from gaze_fusion_ros.detection.attention.features import GRID, FeatureSource
from gaze_fusion_ros.detection.onnx_bounds import check_tensors, external_tensors
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.results import Phase

CARD_KEY = "gaze_fusion_attention"
"""The entry of the model's metadata that holds the card, as JSON."""
INPUTS = ("cells", "onto_rows", "onto_columns", "memory")
OUTPUTS = ("map", "next_memory")
MEMORY_CHANNELS = 8
MEMORY_SHAPE = (1, 2 * MEMORY_CHANNELS, GRID.height, GRID.width)
"""The ConvLSTM's hidden state, then its cell state."""


class Card(BaseModel):
    """What a generator was trained for."""

    format_version: Literal[1] = 1
    phase: Phase
    features: FeatureSource
    channels: int = Field(gt=0, le=4096)
    step_s: float = Field(gt=0, le=LONGEST_STEP_S)
    """The time between the frames that it was trained on."""


def read_card(content: bytes, name: str) -> Card:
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
