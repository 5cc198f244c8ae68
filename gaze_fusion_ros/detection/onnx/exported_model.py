"""What has to be known of another project's detector in order to feed it and to read it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from gaze_fusion_ros.detection.classes import Kind


class Layout(Enum):
    """What a network gives for each prediction."""

    YOLO_V5 = auto()
    """A row: centre and size in pixels, objectness, and each class's probability."""
    YOLO_V8 = auto()
    """A column: centre and size in pixels, and each class's score."""
    YOLOX = auto()
    """As YOLOv5's, but a row a grid cell, with an offset and a log size in that cell's strides."""
    END_TO_END = auto()
    """A row: corners in pixels, a score and a class number."""
    SOFTMAX_QUERIES = auto()
    """Centre and size in 0 to 1. Apart from them, a logit for each class and one for nothing."""
    SIGMOID_QUERIES = auto()
    """The same with independent logits, and none for nothing."""


@dataclass(frozen=True, slots=True)
class InputFormat:
    """The pictures that a network expects."""

    fixed_size: tuple[int, int] | None
    """Width and height, where it takes no other."""
    side_px: int
    """The longer side is at most this by default."""
    area_px: float
    """And the area at most this."""
    step_px: int
    """Both sides are multiples of this."""
    is_letterboxed: bool
    """An image keeps its shape and is padded, where it would otherwise be stretched."""
    gains: tuple[float, ...] = (1 / 255,) * 3
    offsets: tuple[float, ...] = (0.0,) * 3
    """A colour's value is its byte times its gain, plus its offset."""
    is_bgr: bool = False
    is_centred: bool = True
    """The padding is shared between both sides. Otherwise it is on the right and below."""


@dataclass(frozen=True, slots=True)
class Interface:
    """Both ends of a network."""

    input: InputFormat
    layout: Layout
    outputs: tuple[str, ...]
    """The name of the predictions, or those of the boxes and the logits."""
    kinds: dict[int, Kind]
    """The classes that we use, by the network's class number."""
    strides_px: tuple[int, ...] = ()
    """Of YOLOX's grids, in the order of their rows."""


@dataclass(frozen=True, slots=True, eq=False)
class ExportedModel:
    """An ONNX file that holds a detector."""

    path: Path
    name: str
    sha256: str
    interface: Interface
    is_half: bool
    """Its weights are float16."""
    has_varying_shapes: bool
    """Shapes inside it depend on the picture, as with suppression. No CUDA graph can hold that."""

    @property
    def kinds(self) -> dict[int, Kind]:
        """The classes that we use, by the network's class number."""
        return self.interface.kinds

    @property
    def step_px(self) -> int:
        """The sides of an input are multiples of this."""
        return self.interface.input.step_px

    @property
    def is_overconfident(self) -> bool:
        """Tell whether even its uncertain boxes score near 1, as a softmax's do."""
        return self.interface.layout is Layout.SOFTMAX_QUERIES

    @property
    def suits_focus(self) -> bool:
        """Tell whether it can take the band: only a grid of any size sees it as a crop."""
        is_grid = self.interface.layout in (Layout.YOLO_V5, Layout.YOLO_V8, Layout.YOLOX)
        return is_grid and not self.interface.input.fixed_size
