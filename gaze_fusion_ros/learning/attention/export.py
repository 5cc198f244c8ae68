"""One step of a trained generator as an ONNX file, for features of any number of cells."""

from __future__ import annotations

from onnx import TensorProto, ValueInfoProto, helper
from torch import Tensor

from gaze_fusion_ros.detection.attention.features import GRID
from gaze_fusion_ros.detection.attention.model_file import (
    CARD_KEY,
    INPUTS,
    MEMORY_CHANNELS,
    MEMORY_SHAPE,
    OUTPUTS,
    Card,
)
from gaze_fusion_ros.detection.onnx_nodes import IR_VERSION, OnnxNodes
from gaze_fusion_ros.learning.attention.generator import READOUT_GAIN, Generator


def export(generator: Generator, card: Card) -> bytes:
    """Return the file's content. torch's own exporter would need a further package."""
    step = _Step(generator)
    inputs = ("rows", "columns", card.channels), (GRID.height, "rows"), (GRID.width, "columns")

    def described(names: tuple[str, ...], *shapes: tuple[int | str, ...]) -> list[ValueInfoProto]:
        pairs = zip(names, shapes, strict=True)
        return [helper.make_tensor_value_info(n, TensorProto.FLOAT, shape) for n, shape in pairs]

    graph = helper.make_graph(
        step.nodes,
        "attention",
        described(INPUTS, *inputs, MEMORY_SHAPE),
        described(OUTPUTS, GRID[::-1], MEMORY_SHAPE),
        step.constants,
    )
    opsets = [helper.make_opsetid("", step.opset)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    helper.set_model_props(model, {CARD_KEY: card.model_dump_json()})
    return bytes(model.SerializeToString())


class _Step(OnnxNodes):
    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self._generator = generator
        cells, onto_rows, onto_columns, memory = INPUTS
        hidden, cell = self._remembered(self._reduced(cells, onto_rows, onto_columns), memory)
        self.node("Identity", self._map(hidden), name=OUTPUTS[0])
        self.node("Concat", hidden, cell, axis=1, name=OUTPUTS[1])

    def _reduced(self, cells: str, onto_rows: str, onto_columns: str) -> str:
        weights, biases = self._generator.standardising()
        x = self.node("MatMul", onto_columns, self.node("MatMul", cells, self._values(weights.T)))
        x = self.node("MatMul", onto_rows, self._shaped(x, -1, GRID.width * len(biases)))
        x = self.add(self._shaped(x, 1, *GRID[::-1], len(biases)), self._values(biases))
        for layer in (self._generator.second, self._generator.third):
            x = self.node("MatMul", self.node("Relu", x), self._values(layer.weight.T))
            x = self.add(x, self._values(layer.bias))
        return self.node("Transpose", x, perm=(0, 3, 1, 2))

    def _remembered(self, x: str, memory: str) -> tuple[str, str]:
        layer, (hidden, cell) = self._generator.gates, self._chunks(memory, 2)
        assert layer.bias is not None
        weights = self._values(layer.weight), self._values(layer.bias)
        gates = self.node("Conv", self.join([x, hidden], axis=1), *weights, pads=[1] * 4)
        let_in, keep, let_out, new = self._chunks(gates, 4)
        added = self.multiply(self.sigmoid(let_in), self.node("Tanh", new))
        cell = self.add(self.multiply(self.sigmoid(keep), cell), added)
        return self.multiply(self.sigmoid(let_out), self.node("Tanh", cell)), cell

    def _map(self, hidden: str) -> str:
        down, across = map(self._values, self._generator.smoothing)
        x = self.node("Conv", hidden, self._values(self._generator.readout.weight * READOUT_GAIN))
        x = self.node("MatMul", self.node("MatMul", down, self._shaped(x, *GRID[::-1])), across)
        return self._shaped(self.node("Softmax", self.flatten(x), axis=1), *GRID[::-1])

    def _chunks(self, x: str, count: int) -> list[str]:
        return [self.part(x, i * MEMORY_CHANNELS, (i + 1) * MEMORY_CHANNELS) for i in range(count)]

    def _shaped(self, x: str, *shape: int) -> str:
        return self.node("Reshape", x, self.array(shape))

    def _values(self, tensor: Tensor) -> str:
        return self.constant(tensor.detach().numpy())
