"""Records ONNX nodes. Tensors are the names of their values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.support.arrays import Floats

OPSET = 17
"""The newest that TensorRT 10.3 and onnxruntime's CUDA kernels both cover in full."""
IR_VERSION = 8


class OnnxNodes:
    """Those of `forward.Ops` that serve any network, for opset 11 and later."""

    def __init__(self, opset: int = OPSET) -> None:
        self.opset = opset
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def node(self, operator: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        """Add a node, and return the name of its output."""
        name = name or f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def array(self, values: ArrayLike, dtype: DTypeLike = np.int64) -> str:
        """Add a constant, and return its name."""
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def resize(self, x: str, size: Size) -> str:
        shape = self.array([1, 3, size.height, size.width])
        unused = "" if self.opset >= 13 else self.array([], np.float32)
        return self.node("Resize", x, unused, unused, shape, mode="linear")

    def flatten(self, x: str) -> str:
        return self.node("Reshape", x, self.array([1, -1]))

    def part(self, x: str, start: int, stop: int) -> str:
        return self.node("Slice", x, self.array([start]), self.array([stop]), self.array([1]))

    def join(self, xs: Sequence[str], axis: int) -> str:
        return self.node("Concat", *xs, axis=axis)

    def constant(self, values: Floats) -> str:
        return self.array(values, np.float32)

    def add(self, a: str, b: str) -> str:
        return self.node("Add", a, b)

    def multiply(self, a: str, b: str) -> str:
        return self.node("Mul", a, b)

    def sigmoid(self, x: str) -> str:
        return self.node("Sigmoid", x)

    def exp(self, x: str) -> str:
        return self.node("Exp", x)

    def best_rows(self, rows: str, scores: str, count: int) -> str:
        if self.opset >= 18:
            highest = self.node("ReduceMax", scores, self.array([1]), keepdims=0)
        else:
            highest = self.node("ReduceMax", scores, axes=[1], keepdims=0)
        order = f"{self.node('TopK', highest, self.array([count]), axis=0)}_indices"
        self.nodes[-1].output.append(order)
        return self.node("Gather", rows, order, axis=0)
