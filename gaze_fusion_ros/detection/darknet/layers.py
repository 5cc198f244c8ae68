"""A Darknet network's layers."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TypeAlias

LEAKY_SLOPE = 0.1
BATCH_NORM_EPSILON = 1e-5
BOX_FIELDS = 5
"""What a head predicts for each anchor before the classes: x, y, width, height and objectness."""


@dataclass(frozen=True, slots=True)
class Convolution:
    """A convolution, optional batch normalisation, and an activation."""

    kernel_shape: tuple[int, int, int, int]
    """Filters, input channels of one group, rows, columns."""
    stride: int
    padding: int
    groups: int
    normalised: bool
    activation: str

    @property
    def floats(self) -> int:
        """How many numbers it takes up in a weights file."""
        return math.prod(self.kernel_shape) + self.kernel_shape[0] * (4 if self.normalised else 1)


@dataclass(frozen=True, slots=True)
class Route:
    """Earlier layers' outputs, joined along the channels."""

    sources: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Part:
    """A range of an earlier layer's channels."""

    source: int
    start: int
    stop: int


@dataclass(frozen=True, slots=True)
class Shortcut:
    """The previous layer's output plus an earlier one's."""

    source: int


@dataclass(frozen=True, slots=True)
class MaxPool:
    """The maximum over a square window."""

    size: int
    stride: int

    @property
    def padding(self) -> tuple[int, int]:
        """Before and after. Darknet pads size - 1 in all, but never reads the last stride - 1."""
        before = (self.size - 1) // 2
        return before, max(self.size - self.stride - before, 0)


@dataclass(frozen=True, slots=True)
class Upsample:
    """Each value repeated in both directions."""

    factor: int


@dataclass(frozen=True, slots=True)
class Head:
    """Marks the previous convolution's output as box predictions."""

    anchors_px: tuple[tuple[float, float], ...]
    classes: int
    scale_xy: float


Layer: TypeAlias = Convolution | Route | Part | Shortcut | MaxPool | Upsample | Head


@dataclass(frozen=True, slots=True)
class Network:
    """Layers in order. One that names no source takes the output of the one before."""

    side_px: int
    """The side of a square with the area of the input that it was trained on."""
    layers: tuple[Layer, ...]
    strides: tuple[int, ...]
    """Input pixels for each cell of each layer's output."""
    channels: tuple[int, ...]
    """Of each layer's output."""

    @property
    def floats(self) -> int:
        """How many numbers its weights file holds."""
        return sum(layer.floats for layer in self.convolutions.values())

    def activations(self, pixels: int) -> list[int]:
        """Return how many values each layer gives, for an input of so many pixels."""
        shapes = zip(self.channels, self.strides, strict=True)
        return [channels * pixels // stride**2 for channels, stride in shapes]

    @property
    def heads(self) -> dict[int, Head]:
        """The heads by layer number."""
        return {i: layer for i, layer in enumerate(self.layers) if isinstance(layer, Head)}

    @property
    def convolutions(self) -> dict[int, Convolution]:
        """The convolutions by layer number."""
        return {i: layer for i, layer in enumerate(self.layers) if isinstance(layer, Convolution)}
