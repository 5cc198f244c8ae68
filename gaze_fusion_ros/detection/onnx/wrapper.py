"""Puts nodes before and after another project's network: bytes go in, and candidates come out."""

from __future__ import annotations

import numpy as np
from onnx import TensorProto, ValueInfoProto, compose, helper

from gaze_fusion_ros.detection.onnx.exported_model import ExportedModel, Layout
from gaze_fusion_ros.detection.onnx.file import OnnxFile, check_tensors, shape_of
from gaze_fusion_ros.detection.onnx.nodes import OnnxNodes
from gaze_fusion_ros.detection.onnx.yolox import grid_cells
from gaze_fusion_ros.detection.plan import CANDIDATES, IMAGE, Plan, Size, content_size

_THEIRS = "network/"
"""Keeps the file's names apart from ours."""
_PADDING_GREY = 114
"""What Ultralytics and YOLOX pad with in training."""
_IR_VERSION = 7
"""From version 4, weights need not be listed as inputs. Opset 13 needs this one."""


def wrap(model: ExportedModel, plan: Plan) -> bytes:
    """Return the model with the input and the output that every back end expects."""
    file = OnnxFile(model.path)
    if model.interface.layout is Layout.YOLOX:
        file.cut_at(*model.interface.outputs)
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


class _Wrapper(OnnxNodes):
    def __init__(self, model: ExportedModel, plan: Plan, opset: int) -> None:
        super().__init__(opset)
        self._interface, self._plan = model.interface, plan
        self._content = content_size(model, plan.image_size, plan.input_size)
        padding = np.subtract(plan.input_size, self._content)
        self._margins = padding // 2 * model.interface.input.is_centred
        """Left of the picture and above it."""

    def feed(self, image: ValueInfoProto, mask: ValueInfoProto | None) -> None:
        """Compute the network's inputs from the BGR bytes."""
        plan, pictures = self._plan, self._interface.input
        x = self.node("Cast", IMAGE, to=TensorProto.FLOAT)
        x = self.node("Transpose", x, perm=(0, 3, 1, 2))
        if plan.image_size != self._content:
            x = self.resize(x, self._content)
        if not pictures.is_bgr:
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
                return self._in_picture(self.part(rows, 0, 4)), self._with_objectness(rows)
            case Layout.YOLOX:
                cells = grid_cells(self._plan.input_size, self._interface.strides_px)
                centres = self.add(self.part(rows, 0, 2), self.constant(cells[:, :2]))
                boxes = self.join([centres, self.exp(self.part(rows, 2, 4))], 1)
                boxes = self.multiply(boxes, self.constant(cells[:, 2:]))
                return self._in_picture(boxes), self._with_objectness(rows)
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

    def _with_objectness(self, rows: str) -> str:
        return self.multiply(self.part(rows, 4, 5), self._our_classes(rows, first=5))

    def _our_classes(self, rows: str, first: int = 0) -> str:
        columns = self.array([first + number for number in self._interface.kinds])
        return self.node("Gather", rows, columns, axis=1)

    def _in_picture(self, boxes_px: str) -> str:
        """Turn centres and sizes in the padded input into shares of the picture."""
        moved = self.add(boxes_px, self.constant(np.append(-self._margins, [0, 0])))
        return self.multiply(moved, self.constant(1 / np.tile(self._content, 2)))
