"""The whole computation from an image's bytes to candidate boxes, written once.

It is expressed in `Ops`. `onnx/graph.py` records those as an ONNX graph, and `torch_network`
carries them out, so every back end scales, infers and decodes in the same way.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Generic, Protocol, TypeVar

import numpy as np

from gaze_fusion_ros.detection.darknet.layers import (
    BOX_FIELDS,
    Convolution,
    MaxPool,
    Network,
    Part,
    Route,
    Shortcut,
    Upsample,
)
from gaze_fusion_ros.detection.plan import Plan, Size
from gaze_fusion_ros.support.arrays import Floats

T = TypeVar("T")


class Ops(Protocol[T]):
    """Operations on tensors of type T. Feature maps are batch x channels x rows x columns."""

    def to_features(self, image: T) -> T:
        """Turn bytes, channels last, into a feature map of the network's number type, in 0 to 1."""

    def resize(self, x: T, size: Size) -> T:
        """Scale bilinearly, as `cv2.resize` does."""

    def convolve(self, x: T, index: int, layer: Convolution) -> T:
        """Apply the convolution with this layer number, and its activation."""

    def max_pool(self, x: T, layer: MaxPool) -> T:
        """Take the maximum of each window."""

    def upsample(self, x: T, factor: int) -> T:
        """Repeat each value in both directions."""

    def after_layer(self, x: T, index: int, /) -> T:
        """Return a layer's output as later layers read it: the place to round or observe it."""

    def to_rows(self, x: T, width: int) -> T:
        """Lay a feature map out cell by cell, in float32 rows of this width."""

    def flatten(self, x: T) -> T:
        """Lay all values out in one row."""

    def part(self, x: T, start: int, stop: int) -> T:
        """Take a range of the second axis: channels, or the columns of rows."""

    def join(self, xs: Sequence[T], axis: int) -> T:
        """Concatenate."""

    def constant(self, values: Floats) -> T:
        """Return these values as a float32 tensor."""

    def add(self, a: T, b: T) -> T:
        """Add, with broadcasting."""

    def multiply(self, a: T, b: T) -> T:
        """Multiply, with broadcasting."""

    def sigmoid(self, x: T) -> T:
        """Apply the logistic function."""

    def exp(self, x: T) -> T:
        """Apply the exponential function."""

    def best_rows(self, rows: T, scores: T, count: int) -> T:
        """Keep the `count` rows whose highest score is greatest."""


class CandidateFinder(Generic[T]):
    """Maps an image to rows: centre x and y, width and height in 0 to 1, and each kind's score."""

    def __init__(self, ops: Ops[T], plan: Plan) -> None:
        self._ops, self._network = ops, plan.darknet.network
        self._resize_to = plan.input_size if plan.image_size != plan.input_size else None
        self._count, self._feature_layer = plan.candidates_shape[0], plan.feature_layer
        self._fields = BOX_FIELDS + len(plan.model.kinds)
        shares = priors_px(self._network, plan.input_size) / np.tile(plan.input_size, 3)
        self._priors = [ops.constant(columns) for columns in np.hsplit(shares, 3)]

    def __call__(self, image: T) -> T:
        """Return the best candidates in a batch of one image, as `Plan.split` reads them."""
        features = self._ops.to_features(image)
        if self._resize_to:
            features = self._ops.resize(features, self._resize_to)
        ops, outputs = self._ops, _run_layers(self._ops, self._network, features)
        candidates = self._decode([outputs[index] for index in self._network.heads])
        if self._feature_layer is None:
            return candidates
        cells = ops.to_rows(outputs[self._feature_layer], 1)
        return ops.join([ops.flatten(candidates), ops.flatten(cells)], axis=1)

    def _decode(self, heads: list[T]) -> T:
        """Return boxes and scores. They stay in float32: float16 would blur the centres."""
        ops = self._ops
        rows = ops.join([ops.to_rows(head, self._fields) for head in heads], axis=0)
        squashed = ops.sigmoid(rows)
        centres, sizes = centres_and_sizes(ops, rows, squashed, self._priors)
        objectness, classes = ops.part(squashed, 4, 5), ops.part(squashed, 5, self._fields)
        scores = ops.multiply(objectness, classes)
        return ops.best_rows(ops.join([centres, sizes, scores], axis=1), scores, self._count)


def centres_and_sizes(ops: Ops[T], rows: T, squashed: T, priors: Sequence[T]) -> tuple[T, T]:
    """Apply Darknet's box equations to raw rows, given their sigmoid too."""
    offsets, gains, anchors = priors
    centres = ops.add(ops.multiply(ops.part(squashed, 0, 2), gains), offsets)
    return centres, ops.multiply(ops.exp(ops.part(rows, 2, 4)), anchors)


def run_network(ops: Ops[T], network: Network, x: T) -> list[T]:
    """Return each head's raw predictions."""
    outputs = _run_layers(ops, network, x)
    return [outputs[index] for index in network.heads]


def _run_layers(ops: Ops[T], network: Network, x: T) -> list[T]:
    outputs: list[T] = []
    for index, layer in enumerate(network.layers):
        match layer:
            case Convolution():
                x = ops.convolve(x, index, layer)
            case Route(sources=(source,)):
                x = outputs[source]
            case Route():
                x = ops.join([outputs[source] for source in layer.sources], axis=1)
            case Part():
                x = ops.part(outputs[layer.source], layer.start, layer.stop)
            case Shortcut():
                x = ops.add(x, outputs[layer.source])
            case MaxPool():
                x = ops.max_pool(x, layer)
            case Upsample():
                x = ops.upsample(x, layer.factor)
        x = ops.after_layer(x, index)
        outputs.append(x)
    return outputs


def priors_px(network: Network, input_size: Size) -> Floats:
    """Return a row for each prediction: its centre offset, centre gain and anchor, in x and y."""
    blocks = []
    for index, head in network.heads.items():
        stride = network.strides[index]
        columns, rows = (side // stride for side in input_size)
        block = np.empty((rows, columns, len(head.anchors_px), 3, 2))
        cells = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1)
        block[..., 0, :] = (cells[:, :, None] - (head.scale_xy - 1) / 2) * stride
        block[..., 1, :] = head.scale_xy * stride
        block[..., 2, :] = head.anchors_px
        blocks.append(block.reshape(-1, 6))
    return np.concatenate(blocks)
