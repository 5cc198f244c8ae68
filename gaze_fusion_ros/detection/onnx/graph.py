"""The detector as an ONNX graph from bytes to candidates: Darknet's layers, or a wrapped export."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto, ValueInfoProto, compose, helper

from gaze_fusion_ros.detection.calibration_table import CalibrationTable
from gaze_fusion_ros.detection.darknet.network import (
    LEAKY_SLOPE,
    CandidateFinder,
    Convolution,
    MaxPool,
    Network,
    Part,
    Route,
    Shortcut,
)
from gaze_fusion_ros.detection.onnx.exported_model import ExportedModel, Layout
from gaze_fusion_ros.detection.onnx.file import OnnxFile, check_tensors, shape_of
from gaze_fusion_ros.detection.onnx.nodes import IR_VERSION, OnnxNodes
from gaze_fusion_ros.detection.plan import CANDIDATES, IMAGE, Plan, Size, content_size

_THEIRS = "network/"
"""Keeps the file's names apart from ours."""
_PADDING_GREY = 114
"""What Ultralytics pads with in training."""
_IR_VERSION = 7
"""From version 4, weights need not be listed as inputs. Opset 13 needs this one."""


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


def onnx_model(plan: Plan) -> bytes:
    """Return the serialised model, converting it on first use."""
    if isinstance(plan.model, ExportedModel):
        # Not cached: wrapping is quick, and would store all the weights again for each size.

        return wrap(plan.model, plan)
    return plan.cache_entry(".onnx").read_or_build(lambda: _convert(plan))


def wrap(model: ExportedModel, plan: Plan) -> bytes:
    """Return the model with the input and the output that every back end expects."""
    file = OnnxFile(model.path)
    nodes = _Wrapper(model, plan, file.opset)
    graph = compose.add_prefix(file.proto, _THEIRS, inplace=True).graph
    nodes.feed(file.image, file.mask)
    for index, node in enumerate(nodes.nodes):
        graph.node.insert(index, node)
    fed = len(nodes.nodes)
    nodes.decode([_THEIRS + name for name in model.interface.outputs])
    graph.node.extend(nodes.nodes[fed:])
    graph.initializer.extend(nodes.constants)

    # The shapes noted inside the graph may be those of another input size.
    del graph.input[:], graph.output[:], graph.value_info[:]
    graph.input.append(helper.make_tensor_value_info(IMAGE, TensorProto.UINT8, plan.image_shape))
    graph.output.append(
        helper.make_tensor_value_info(CANDIDATES, TensorProto.FLOAT, plan.output_shape)
    )
    file.proto.ir_version = max(file.proto.ir_version, _IR_VERSION)
    check_tensors(file.proto, f"{model.path} at {plan.input_size.text}")
    return bytes(file.proto.SerializeToString())


class _Int8Graph(OnnxGraph):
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


def _convert(plan: Plan) -> bytes:
    # onnx is slow to import, and a cached model has no need of it.

    return (_Int8Graph(plan, plan.table) if plan.table else OnnxGraph(plan)).export()


class _Wrapper(OnnxNodes):
    def __init__(self, model: ExportedModel, plan: Plan, opset: int) -> None:
        super().__init__(opset)
        self._interface, self._plan = model.interface, plan
        self._content = content_size(model, plan.image_size, plan.input_size)
        self._margins = np.subtract(plan.input_size, self._content) // 2
        """Left of the picture and above it."""

    def feed(self, image: ValueInfoProto, mask: ValueInfoProto | None) -> None:
        """Compute the network's inputs from the BGR bytes."""
        plan, pictures = self._plan, self._interface.input
        x = self.node("Cast", IMAGE, to=TensorProto.FLOAT)
        x = self.node("Transpose", x, perm=(0, 3, 1, 2))
        if plan.image_size != self._content:
            x = self.resize(x, self._content)
        x = self.node("Gather", x, self.array([2, 1, 0]), axis=1)
        if plan.input_size != self._content:
            left, top = self._margins
            right, bottom = np.subtract(plan.input_size, self._content) - self._margins
            pads = self.array([0, 0, top, left, 0, 0, bottom, right])
            x = self.node("Pad", x, pads, self.array(_PADDING_GREY, np.float32))
        x = self.multiply(x, self.constant(np.reshape(pictures.gains, (1, 3, 1, 1))))
        x = self.add(x, self.constant(np.reshape(pictures.offsets, (1, 3, 1, 1))))
        self.node("Cast", x, name=image.name, to=image.type.tensor_type.elem_type)
        if mask:
            rows, columns = shape_of(mask)[-2:]
            size = Size(columns, rows) if rows and columns else plan.input_size
            everywhere = self.constant(np.ones((1, size.height, size.width)))
            self.node("Cast", everywhere, name=mask.name, to=mask.type.tensor_type.elem_type)

    def decode(self, outputs: list[str]) -> None:
        """Compute the candidates from the network's outputs."""
        floats = (self.node("Cast", output, to=TensorProto.FLOAT) for output in outputs)
        boxes, scores = self._boxes_and_scores(
            *(self.node("Gather", batch, self.array(0), axis=0) for batch in floats)
        )
        # Empty rows fill the output up, so its shape is known whatever the network's own is.
        shape = self._plan.output_shape
        rows = self.join([self.join([boxes, scores], 1), self.constant(np.zeros(shape))], 0)
        best = self.best_rows(rows, self.part(rows, 4, shape[1]), shape[0])
        self.node("Reshape", best, self.array(shape), name=CANDIDATES)

    def _boxes_and_scores(self, rows: str, logits: str = "") -> tuple[str, str]:
        match self._interface.layout:
            case Layout.YOLO_V5:
                scores = self.multiply(self.part(rows, 4, 5), self._our_classes(rows, first=5))
                return self._in_picture(self.part(rows, 0, 4)), scores
            case Layout.YOLO_V8:
                rows = self.node("Transpose", rows, perm=(1, 0))
                return self._in_picture(self.part(rows, 0, 4)), self._our_classes(rows, first=4)
            case Layout.END_TO_END:
                first, last = self.part(rows, 0, 2), self.part(rows, 2, 4)
                centres = self.multiply(self.add(first, last), self.constant(np.array(0.5)))
                boxes = self.join([centres, self.node("Sub", last, first)], 1)
                numbers = self.constant(np.array(list(self._interface.kinds)))
                is_kind = self.node("Equal", self.part(rows, 5, 6), numbers)
                weights = self.node("Cast", is_kind, to=TensorProto.FLOAT)
                return self._in_picture(boxes), self.multiply(self.part(rows, 4, 5), weights)
            case Layout.SOFTMAX_QUERIES:
                return rows, self._our_classes(self.node("Softmax", logits, axis=1))
            case Layout.SIGMOID_QUERIES:
                return rows, self._our_classes(self.sigmoid(logits))

    def _our_classes(self, rows: str, first: int = 0) -> str:
        columns = self.array([first + number for number in self._interface.kinds])
        return self.node("Gather", rows, columns, axis=1)

    def _in_picture(self, boxes_px: str) -> str:
        """Turn centres and sizes in the padded input into shares of the picture."""
        moved = self.add(boxes_px, self.constant(np.append(-self._margins, [0, 0])))
        return self.multiply(moved, self.constant(1 / np.tile(self._content, 2)))
