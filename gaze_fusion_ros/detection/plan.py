"""What a back end is asked to run: a model, at one size and precision."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from gaze_fusion_ros.detection.calibration_table import CalibrationTable
from gaze_fusion_ros.detection.darknet.layers import Network
from gaze_fusion_ros.detection.darknet.model import Model
from gaze_fusion_ros.detection.lookup import AnyModel, darknet_only
from gaze_fusion_ros.detection.onnx.exported_model import ExportedModel
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.cache import CacheEntry, digest

Precision: TypeAlias = Literal["fp32", "fp16", "int8"]

IMAGE, CANDIDATES = "image", "candidates"
"""The names of the ONNX model's input and output."""
MAX_CANDIDATES = 1024
"""Boxes that leave the network, before suppression. An object draws about five."""

# Against the input that the network was trained on. Road cameras span much the same angle from
# side to side, so one width gives them all about the same range. The area bounds the time.
MAX_SIDE_RATIO, MAX_AREA_RATIO = 1.55, 1.2


class Size(NamedTuple):
    """In pixels, and in OpenCV's order."""

    width: int
    height: int

    @property
    def text(self) -> str:
        """As `parse` reads it."""
        return f"{self.width}x{self.height}"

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

    model: AnyModel
    image_size: Size
    """Of the images that the back end is given. It scales them if `input_size` differs."""
    input_size: Size
    precision: Precision
    table: CalibrationTable | None = None
    """Given exactly when the precision is int8."""
    feature_layer: int | None = None
    """A convolution whose output comes out too, for the attention generator."""

    @property
    def darknet(self) -> Model:
        """The model, for code that walks its layers."""
        return darknet_only(self.model, "running layer by layer")

    @property
    def image_shape(self) -> tuple[int, int, int, int]:
        """The shape of the bytes that go in."""
        return 1, self.image_size.height, self.image_size.width, 3

    @property
    def output_shape(self) -> tuple[int, int]:
        """The shape of the float32 values that come out.

        Features follow the candidates in the same buffer, so a GPU still makes one download.
        """
        if self.feature_layer is None:
            return self.candidates_shape
        return 1, math.prod(self.candidates_shape) + math.prod(self._shape_of(self.feature_layer))

    def split(self, output: Floats) -> tuple[Floats, Floats | None]:
        """Return a back end's candidates, and any features as rows x columns x channels."""
        if self.feature_layer is None:
            return output, None
        count, shape = math.prod(self.candidates_shape), self._shape_of(self.feature_layer)
        return output[0, :count].reshape(self.candidates_shape), output[0, count:].reshape(shape)

    def _shape_of(self, index: int) -> tuple[int, int, int]:
        network = self.darknet.network
        columns, rows = (side // network.strides[index] for side in self.input_size)
        return rows, columns, network.channels[index]

    @property
    def candidates_shape(self) -> tuple[int, int]:
        """The number of candidates, and of the values of each."""
        if isinstance(self.model, ExportedModel):
            return MAX_CANDIDATES, 4 + len(self.model.kinds)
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
        model = self.model
        form = model.interface if isinstance(model, ExportedModel) else model.network
        content = (model.sha256, form, model.kinds, self.image_size, self.table, self.feature_layer)
        label = f"{model.name}-{self.input_size.text}-{self.precision}"
        return CacheEntry(label, (_code_version(), repr(content), *more), suffix)


def input_size_for(model: AnyModel, image_size: Size, side_px: int = 0) -> Size:
    """Return the size at which a model sees such an image."""
    if isinstance(model, Model):
        return input_size_for_network(model.network, image_size, side_px)
    pictures, step = model.interface.input, model.step_px
    if pictures.fixed_size:
        return Size(*pictures.fixed_size)
    size = _scaled(image_size, side_px, pictures.side_px, pictures.area_px, step)
    if not pictures.is_letterboxed:
        return size
    # Rounding the shorter side down would shrink the whole picture.
    steps = (math.ceil(side * max(size) / max(image_size) / step) for side in image_size)
    return Size(*(count * step for count in steps))


def input_size_for_network(network: Network, image_size: Size, side_px: int = 0) -> Size:
    """Return a size of the image's own shape whose longer side is about `side_px`, unless 0.

    Darknet stretches every image to a square, which costs a wide camera most of its small objects.
    """
    limits = MAX_SIDE_RATIO * network.side_px, MAX_AREA_RATIO * network.side_px**2
    return _scaled(image_size, side_px, *limits, max(network.strides))


def _scaled(size: Size, side_px: int, max_side_px: float, max_area_px: float, step: int) -> Size:
    scale = side_px / max(size) or min(
        max_side_px / max(size), math.sqrt(max_area_px / math.prod(size))
    )
    return Size(*(max(round(side * scale / step), 1) * step for side in size))


def content_size(model: AnyModel, image_size: Size, input_size: Size) -> Size:
    """Return the size to which an image is scaled. The rest of the input is padding."""
    if isinstance(model, Model) or not model.interface.input.is_letterboxed:
        return input_size
    scale = min(input_size.width / image_size.width, input_size.height / image_size.height)
    return Size(*(max(round(side * scale), 1) for side in image_size))


def corners(candidates: Floats) -> Floats:
    """Return the boxes of a back end's candidates as [x1, y1, x2, y2], in 0 to 1."""
    centres, halves = candidates[:, :2], candidates[:, 2:4] / 2
    return np.hstack([centres - halves, centres + halves]).astype(float)


@cache
def _code_version() -> str:
    """Return a checksum of the code that shapes a graph, so that none outlives an upgrade."""
    folder = Path(__file__).parent
    sources = [
        Path(__file__),
        *sorted(folder.glob("darknet/*.py")),
        *sorted(folder.glob("onnx/*.py")),
    ]
    return digest(b"".join(source.read_bytes() for source in sources))
