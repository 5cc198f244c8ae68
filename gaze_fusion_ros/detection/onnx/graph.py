"""The detector as an ONNX graph, in floats or with 8-bit weights and activations."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto, helper

from gaze_fusion_ros.detection.calibration_table import CalibrationTable
from gaze_fusion_ros.detection.darknet.forward import CandidateFinder
from gaze_fusion_ros.detection.darknet.layers import (
    LEAKY_SLOPE,
    Convolution,
    MaxPool,
    Network,
    Part,
    Route,
    Shortcut,
)
from gaze_fusion_ros.detection.onnx.nodes import IR_VERSION, OnnxNodes
from gaze_fusion_ros.detection.plan import CANDIDATES, IMAGE, Plan


class OnnxGraph(OnnxNodes):
    """Records `Ops` as ONNX nodes, in float32 or float16."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.plan = plan
        self.filters = plan.darknet.filters()
        self.dtype = np.dtype(np.float16 if plan.precision == "fp16" else np.float32)
        self.layer_outputs: dict[int, str] = {}

    def export(self) -> bytes:
        """Return the model that takes an image's bytes and gives candidate boxes."""
        self.node("Identity", CandidateFinder(self, self.plan)(IMAGE), name=CANDIDATES)
        return self.serialise({CANDIDATES: self.plan.output_shape})

    def serialise(self, outputs: dict[str, Sequence[int] | None]) -> bytes:
        """Return the model recorded so far, with these float32 outputs and their shapes."""
        graph = helper.make_graph(
            self.nodes,
            self.plan.model.name,
            [helper.make_tensor_value_info(IMAGE, TensorProto.UINT8, self.plan.image_shape)],
            [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in outputs.items()],
            self.constants,
        )
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        return bytes(model.SerializeToString())

    def kernels(self, index: int) -> str:
        """Add a convolution's kernels, and return their name."""
        return self.array(self.filters[index].kernels, self.dtype)

    def to_features(self, image: str) -> str:
        # TensorRT can do nothing with bytes but cast them.
        x = self.node("Cast", image, to=helper.np_dtype_to_tensor_dtype(self.dtype))
        x = self.node("Transpose", x, perm=(0, 3, 1, 2))
        return self.node("Div", x, self.array(255, self.dtype))

    def convolve(self, x: str, index: int, layer: Convolution) -> str:
        x = self.node(
            "Conv",
            x,
            self.kernels(index),
            self.array(self.filters[index].biases, self.dtype),
            strides=[layer.stride] * 2,
            pads=[layer.padding] * 4,
            group=layer.groups,
        )
        if layer.activation == "leaky":
            x = self.node("LeakyRelu", x, alpha=LEAKY_SLOPE)
        elif layer.activation == "mish":
            x = self.multiply(x, self.node("Tanh", self.node("Softplus", x)))
        return x

    def max_pool(self, x: str, layer: MaxPool) -> str:
        before, after = layer.padding
        return self.node(
            "MaxPool",
            x,
            kernel_shape=[layer.size] * 2,
            strides=[layer.stride] * 2,
            pads=[before, before, after, after],
        )

    def upsample(self, x: str, factor: int) -> str:
        return self.node(
            "Resize",
            x,
            "",
            self.array([1, 1, factor, factor], np.float32),
            mode="nearest",
            nearest_mode="floor",
            coordinate_transformation_mode="asymmetric",
        )

    def after_layer(self, x: str, index: int) -> str:
        self.layer_outputs[index] = x
        return x

    def to_rows(self, x: str, width: int) -> str:
        x = self.node("Transpose", self.node("Cast", x, to=TensorProto.FLOAT), perm=(0, 2, 3, 1))
        return self.node("Reshape", x, self.array([-1, width]))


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
