"""What a back end is asked to run: a model, at one size and precision."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.detection.cache import CacheEntry, digest
from gaze_fusion_ros.detection.calibration_table import CalibrationTable
from gaze_fusion_ros.detection.model import Model
from gaze_fusion_ros.errors import GazeFusionError

Precision: TypeAlias = Literal["fp32", "fp16", "int8"]

IMAGE, CANDIDATES = "image", "candidates"
"""The names of the ONNX model's input and output."""
MAX_CANDIDATES = 1024
"""Boxes that leave the network, before suppression. An object draws about five."""

# Against the input that the network was trained on. Road cameras span much the same angle from
# side to side, so one width gives them all about the same range. The area bounds the time.
_MAX_SIDE_RATIO, _MAX_AREA_RATIO = 1.55, 1.2


class Size(NamedTuple):
    """In pixels, and in OpenCV's order."""

    width: int
    height: int

    @staticmethod
    def parse(text: str) -> Size:
        """Read a size such as 1920x1080."""
        match = re.fullmatch(r"([1-9]\d{1,3})x([1-9]\d{1,3})", text.strip().lower())
        if not match:
            raise GazeFusionError(f"{text} is no image size. Write it like 1920x1080.")
        return Size(*map(int, match.groups()))


@dataclass(frozen=True, slots=True)
class Plan:
    """Fixes every shape, so that a back end can allocate once."""

    model: Model
    image_size: Size
    """Of the images that the back end is given. It scales them if `input_size` differs."""
    input_size: Size
    precision: Precision
    table: CalibrationTable | None = None
    """Given exactly when the precision is int8."""

    @property
    def image_shape(self) -> tuple[int, int, int, int]:
        """The shape of the bytes that go in."""
        return 1, self.image_size.height, self.image_size.width, 3

    @property
    def output_shape(self) -> tuple[int, int]:
        """The shape of the float32 candidates that come out."""
        network, pixels = self.model.network, math.prod(self.input_size)
        predictions = sum(
            len(head.anchors_px) * pixels // network.strides[index] ** 2
            for index, head in network.heads.items()
        )
        return min(predictions, MAX_CANDIDATES), 4 + len(self.model.kinds)

    def in_fp32(self) -> Plan:
        """Return the same plan at full precision."""
        return replace(self, precision="fp32", table=None)

    def cache_entry(self, suffix: str, *more: str) -> CacheEntry:
        """Return the place of a file that is built from this plan, and depends on `more` too."""
        model, (width, height) = self.model, self.input_size
        content = (model.sha256, model.network, model.kinds, self.image_size, self.table)
        label = f"{model.name}-{width}x{height}-{self.precision}"
        return CacheEntry(label, (_code_version(), repr(content), *more), suffix)


def input_size_for(model: Model, image_size: Size, side_px: int = 0) -> Size:
    """Return a size of the image's own shape whose longer side is about `side_px`, unless 0.

    Darknet stretches every image to a square, which costs a wide camera most of its small objects.
    """
    trained_px, step = model.network.side_px, max(model.network.strides)
    scale = side_px / max(image_size) or min(
        _MAX_SIDE_RATIO * trained_px / max(image_size),
        trained_px * math.sqrt(_MAX_AREA_RATIO / math.prod(image_size)),
    )
    return Size(*(max(round(side * scale / step), 1) * step for side in image_size))


def corners(candidates: Floats) -> Floats:
    """Return the boxes of a back end's candidates as [x1, y1, x2, y2], in 0 to 1."""
    centres, halves = candidates[:, :2], candidates[:, 2:4] / 2
    return np.hstack([centres - halves, centres + halves]).astype(float)


@cache
def _code_version() -> str:
    """Return a checksum of the code that shapes a graph, so that none outlives an upgrade."""
    modules = ("darknet", "model", "plan", "forward", "onnx_graph", "onnx_int8")
    return digest(b"".join(Path(__file__).with_name(f"{m}.py").read_bytes() for m in modules))
