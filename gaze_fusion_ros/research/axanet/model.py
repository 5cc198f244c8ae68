"""A trained AxANet as a folder, and what it says about a picture."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

import torch
from pydantic import BaseModel, field_validator

from gaze_fusion_ros.detection.attention.still import StillGenerator
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.tables.picture_labels import NO_HAZARD
from gaze_fusion_ros.research.axanet.boxes import in_pixels
from gaze_fusion_ros.research.axanet.encoder import ImageEncoder
from gaze_fusion_ros.research.axanet.examples import Inputs, predicted_attention
from gaze_fusion_ros.research.axanet.network import CHOICES, AxANet
from gaze_fusion_ros.research.pretrained import load_weights, trained_files
from gaze_fusion_ros.support.arrays import Floats, Image
from gaze_fusion_ros.support.stored import read_stored

NAME = "axanet"
_REMEDY = "Give a folder that `gaze-fusion train axanet` has written."


class Description(BaseModel):
    """The content of `axanet.json`."""

    format_version: Literal[1]
    encoder: str
    encoder_checksum: str
    aggregation: str
    generator: StillGenerator
    """A copy, so that the maps stay those that it was trained on."""
    needs_maps: bool
    """Whether it has only seen maps that came with the images."""
    hazard_classes: list[str]
    labelled: list[str]
    """The `Targets` that it was trained on."""
    held_out: dict[str, float]

    @field_validator("aggregation")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name not in CHOICES:
            raise ValueError(f"it is none of {', '.join(CHOICES)}")
        return name


class TrainedAxANet:
    """Loads a folder. `encoder` says where its DETR is now, if that has moved."""

    def __init__(self, folder: Path, encoder: str | None = None) -> None:
        weights, text = trained_files(NAME)
        self.description = about = read_stored(folder / text, Description, "the model", _REMEDY)
        self._encoder = ImageEncoder(encoder or about.encoder)
        if self._encoder.checksum != about.encoder_checksum:
            raise GazeFusionError(
                f"{encoder or about.encoder} has other weights or classes than {folder} was "
                "trained on. Give that DETR with --encoder, or train again."
            )
        self._network = AxANet(self._encoder.channels, len(about.hazard_classes), about.aggregation)
        load_weights(self._network, folder / weights, _REMEDY)

    @torch.no_grad()
    def answer(self, image: Image, attention: Floats | None = None) -> dict[str, object]:
        """Return the answers for a BGR picture, with None for what it was given no labels of."""
        about, encoded = self.description, self._encoder.encode(image)
        if attention is None:
            attention = predicted_attention(about.generator, image, encoded)
        hazard, affordance, anomaly = self._network(Inputs.of(encoded, attention))
        free, odd = (round(float(a.logits.softmax(1)[0, 1]), 3) for a in (affordance, anomaly))
        hazard_box, anomaly_box = (
            in_pixels(a.box()[0], image.shape[1], image.shape[0]).round().int().tolist()
            for a in (hazard, anomaly)
        )
        kind = (about.hazard_classes or [""])[int(hazard.logits.argmax())]
        answers = {
            "hazard_box": None if kind == NO_HAZARD else hazard_box,
            "hazard": kind,
            "affordance": free,
            "anomaly": odd,
            "anomaly_box": anomaly_box if odd > 0.5 else None,
        }
        return {name: each if name in about.labelled else None for name, each in answers.items()}
