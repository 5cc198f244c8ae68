"""The generator for single pictures, of which one is bundled. It needs only NumPy and OpenCV."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import BaseModel, Field, field_validator

from gaze_fusion_ros.detection.attention.cues import (
    CUE_NAMES,
    Cues,
    Given,
    box_cues,
    picture_cues,
    place_cues,
)
from gaze_fusion_ros.detection.attention.features import GRID
from gaze_fusion_ros.detection.darknet.model import BUNDLED
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.geometry.boxes import turned_boxes, turned_points, turned_size
from gaze_fusion_ros.results import Phase, PredictedAttention
from gaze_fusion_ros.samples import Detections, Frame, Label
from gaze_fusion_ros.screening import with_usable_boxes
from gaze_fusion_ros.support.arrays import Floats, Image
from gaze_fusion_ros.support.stored import read_stored

BUNDLED_FILE = BUNDLED / "attention.json"


class StillGenerator(BaseModel):
    """A softmax over a weighted sum of `cues`, and the content of its JSON file.

    Its maps are 36 rows of 64 cells over the whole picture, with a sum of 1. Boxes are
    `Detections`, or rows of x1, y1, x2 and y2 in pixels, which are taken for sure road users.
    """

    format_version: Literal[1]
    trained_on: str
    credit: str
    phase: Phase | None
    """None if it was trained on all fixations."""
    weights: dict[Given, dict[str, Annotated[float, Field(ge=-1e4, le=1e4, allow_inf_nan=False)]]]
    held_out: dict[str, float]
    """Correlations with the fixations, by cross-validation."""

    @field_validator("weights")
    @classmethod
    def _are_of_the_cues(
        cls, weights: dict[Given, dict[str, float]]
    ) -> dict[Given, dict[str, float]]:
        for given, names in CUE_NAMES.items():
            if odd := sorted(weights.get(given, {}).keys() ^ set(names)):
                raise ValueError(f"missing or unknown for {given}: {', '.join(odd)}")
        return weights

    @staticmethod
    def read(path: Path) -> StillGenerator:
        """Load a file, or raise `GazeFusionError`."""
        remedy = "Give a file that `gaze-fusion train attention` has written."
        return read_stored(path, StillGenerator, "the attention generator", remedy)

    @staticmethod
    def bundled() -> StillGenerator:
        """Load the one that was trained on drivers' fixations (Deng, Yang, Li and Yan, 2016)."""
        return StillGenerator.read(BUNDLED_FILE)

    def for_image(self, image: Image, boxes: Detections | Floats | None = None) -> Floats:
        """Return the map of an upright BGR picture. Without a detector, give no boxes."""
        if image.ndim != 3 or image.shape[2] != 3 or image.dtype != np.uint8 or not image.size:
            raise GazeFusionError(
                f"an image is rows x columns x 3 of uint8, not {image.shape} of {image.dtype}"
            )
        given: Given = "pixels" if boxes is None else "pixels and boxes"
        found = Detections.none() if boxes is None else _detections(boxes)
        return weighed(self.weights[given], cues_of(image, found))

    def for_scene(
        self, size: tuple[int, int], boxes: Detections | Floats, vanishing_px: tuple[float, float]
    ) -> Floats:
        """Return the map without pixels, from a picture's width and height and what is in it."""
        size = Size(*size)
        vanishing = vanishing_px[0] / size.width, vanishing_px[1] / size.height
        cues = place_cues(size, vanishing) | box_cues(size, _detections(boxes))
        return weighed(self.weights["boxes"], cues)


class StillPredictor:
    """Takes a drive's frames in order. One that was not searched keeps the map before it."""

    def __init__(self, generator: StillGenerator) -> None:
        self.generator = generator
        self._latest: PredictedAttention | None = None

    def attention_of(self, frame: Frame) -> PredictedAttention | None:
        """Return the prediction. It goes by detections and not tracks, which the gaze has moved."""
        if frame.is_searched:
            attention = self._upright_map(with_usable_boxes(frame, Counter()))
            if turns := frame.camera.quarter_turns:
                attention = np.asarray(cv2.resize(np.rot90(attention, -turns), GRID))
                attention /= attention.sum()
            self._latest = PredictedAttention(self.generator.phase, attention)
        return self._latest

    def _upright_map(self, frame: Frame) -> Floats:
        camera, image, turns = frame.camera, frame.image, frame.camera.quarter_turns
        size = camera.lens.width, camera.lens.height
        upright = turned_size(size, turns)
        found = replace(frame.detections, boxes=turned_boxes(frame.detections.boxes, size, turns))
        if image is not None and image.size:
            shrunk = replace(found, boxes=found.boxes * image.shape[1] / size[0])
            return self.generator.for_image(np.rot90(image, turns), shrunk)
        ahead = turned_points(camera.pixels(np.array([[1.0, 0, 0]])), size, turns)[0]
        x, y = np.where(np.isfinite(ahead), ahead, np.divide(upright, 2))
        return self.generator.for_scene(upright, found, (x, y))


def cues_of(image: Image, found: Detections) -> Cues:
    """Return all cues of a picture."""
    size = Size(image.shape[1], image.shape[0])
    cues, vanishing = picture_cues(image)
    return cues | place_cues(size, vanishing) | box_cues(size, found)


def weighed(weights: dict[str, float], cues: Cues) -> Floats:
    """Return the map that these weights make of the cues."""
    logits = np.asarray(sum(weight * cues[name] for name, weight in weights.items()))
    odds = np.exp(logits - logits.max())
    return np.asarray(odds / odds.sum(), np.float32)


def _detections(boxes: Detections | Floats) -> Detections:
    if isinstance(boxes, Detections):
        return boxes
    rows = np.reshape(boxes, (-1, 4))
    return Detections(rows, np.ones(len(rows)), np.full(len(rows), Label.CAR))
