"""The ONNX graph with 8-bit weights and activations, in QuantizeLinear-DequantizeLinear form."""

from __future__ import annotations

import numpy as np

from gaze_fusion_ros.detection.calibration_table import CalibrationTable
from gaze_fusion_ros.detection.darknet import Convolution, Network, Part, Route, Shortcut
from gaze_fusion_ros.detection.onnx_graph import OnnxGraph
from gaze_fusion_ros.detection.plan import Plan


class Int8Graph(OnnxGraph):
    """Rounds each convolution's kernels and output to bytes. The heads' outputs stay exact."""

    def __init__(self, plan: Plan, table: CalibrationTable) -> None:
        super().__init__(plan)
        self._ranges = _shared_ranges(plan.darknet.network, table.ranges)

    def to_features(self, image: str) -> str:
        return self._rounded(super().to_features(image), 0, 1)

    def kernels(self, index: int) -> str:
        kernels = self.filters[index].kernels
        # Without VNNI, a CPU sums pairs of products in 16 bits. Bright pixels would overflow that
        # in the first layer, so its kernels get seven bits.
        steps = np.maximum(abs(kernels).max(axis=(1, 2, 3)), 1e-12) / (127 if index else 63)
        return self.node(
            "DequantizeLinear",
            self.array(np.round(kernels / steps[:, None, None, None]), np.int8),
            self.array(steps, np.float32),
            self.array(np.zeros(len(steps)), np.int8),
            axis=0,
        )

    def after_layer(self, x: str, index: int) -> str:
        return self._rounded(x, *self._ranges[index]) if index in self._ranges else x

    def _rounded(self, x: str, low: float, high: float) -> str:
        step = (high - low) / 255
        grid = self.array(step, np.float32), self.array(round(-low / step), np.uint8)
        return self.node("DequantizeLinear", self.node("QuantizeLinear", x, *grid), *grid)


def _shared_ranges(
    network: Network, ranges: dict[int, tuple[float, float]]
) -> dict[int, tuple[float, float]]:
    """Give one range to all layers whose outputs are joined.

    Bytes on different scales cannot be joined as they are, and the convolution after such a join
    would run in float32, at a quarter of the speed.
    """
    groups: list[set[int]] = []
    for index, layer in enumerate(network.layers):
        match layer:
            case Convolution() | Shortcut():
                joined = {index}
            case Route():
                joined = {index}.union(*(groups[source] for source in layer.sources))
            case Part():
                joined = {index} | groups[layer.source]
            case _:
                joined = {index} | groups[-1]
        groups = [joined if i in joined else group for i, group in enumerate([*groups, joined])]
    shared = {}
    for index in ranges:
        lows, highs = zip(*(ranges[i] for i in groups[index] if i in ranges), strict=True)
        shared[index] = min(0, *lows), max(1e-6, *highs)
    return shared
