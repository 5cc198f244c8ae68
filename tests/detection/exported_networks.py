"""Tiny ONNX detectors in other projects' layouts. Each finds the one red rectangle in a picture.

Its score is 0.8 times the red that it is fed, so it shows a wrong colour order or scale too.
"""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper

from gaze_fusion_ros.detection.onnx.nodes import OnnxNodes

NAMES = ("dog", "person", "cone", "car")
IMAGENET_RED = (1 - 0.485) / 0.229


def red_rectangle(size, box):
    picture = np.full((size[1], size[0], 3), (200, 90, 20), np.uint8)
    picture[box[1] : box[3], box[0] : box[2]] = 0, 0, 255
    return picture


class _Finder(OnnxNodes):
    """Every value here is a matrix of one row."""

    def __init__(self, opset, image, full_red=1.0):
        super().__init__(opset)
        self.constants.append(helper.make_tensor("image", TensorProto.INT64, [], [0]))  # A clash.
        pixels = self.node("Gather", self.node("Cast", image, to=TensorProto.FLOAT), "image")
        red = self.node("Div", self.node("Gather", pixels, "image"), self.row(full_red))
        self.score = self.multiply(self._most(red, [0, 1]), self.row(0.8))
        mask = self.node("Cast", self.node("Greater", red, self.row(0.54)), to=TensorProto.FLOAT)
        spans = [self._most(mask, [0]), self.node("Transpose", self._most(mask, [1]))]
        firsts = self.join([self.node("ArgMax", span, axis=1) for span in spans], 1)
        self.corner = self.node("Cast", firsts, to=TensorProto.FLOAT)
        self.size = self.join([self._sum(span) for span in spans], 1)
        self.centre = self.add(self.corner, self.multiply(self.size, self.row(0.5)))
        everywhere = (self.add(self.multiply(s, self.row(0)), self.row(1)) for s in spans)
        self.input_size = self.join([self._sum(ones) for ones in everywhere], 1)

    def row(self, *values):
        return self.constant(np.array([values]))

    def batch(self, name, parts, other_row, order=(0, 1, 2)):
        rows = self.join([self.row(*other_row), self.join(parts, 1)], 0)
        batch = self.node("Reshape", rows, self.array([1, 2, -1]))
        self.node("Transpose", batch, perm=order, name=name)
        return [(1, 2, len(other_row))[axis] for axis in order]

    def save(self, path, inputs, outputs, metadata):
        graph = helper.make_graph(
            self.nodes,
            "finder",
            [helper.make_tensor_value_info(*described) for described in inputs],
            [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in outputs.items()],
            self.constants,
        )
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
        helper.set_model_props(model, {k: str(v) for k, v in metadata.items() if v is not None})
        onnx.save(model, path)
        return path

    def _most(self, x, axes):
        if self.opset >= 18:
            return self.node("ReduceMax", x, self.array(axes))
        return self.node("ReduceMax", x, axes=axes)

    def _sum(self, row):
        return self.node("MatMul", row, self.node("Transpose", row))  # Of zeros and ones.


def write_ultralytics(
    folder, layout, shape=(1, 3, 160, 160), classes=NAMES, opset=17, *, half=False, gain=1, **more
):
    """The rectangle is of the last class. Another box is of the first, where there are several."""
    net = _Finder(opset, "images", full_red=1 / gain)
    last, first = np.eye(len(classes))[-1], np.eye(len(classes))[0] * (len(classes) > 1)
    metadata = {"stride": 32, "names": dict(enumerate(classes))}
    if layout != "v5":
        metadata |= {"task": "detect", "imgsz": [160, 160]}
    if layout == "v5":
        parts = [net.centre, net.size, net.multiply(net.score, net.row(1 / 0.9))]
        output = net.batch("output0", [*parts, net.row(*last * 0.9)], [80, 80, 30, 30, 1, *first])
    elif layout == "v8":
        parts = [net.centre, net.size, net.multiply(net.score, net.row(*last))]
        output = net.batch("output0", parts, [80, 80, 30, 30, *first], order=(0, 2, 1))
    else:
        parts = [net.corner, net.add(net.corner, net.size), net.score, net.row(len(classes) - 1)]
        output = net.batch("output0", parts, [60, 60, 90, 90, first[0], 0])
    if isinstance(shape[-1], str):
        output = ["batch", "unknown", "anchors"]
    inputs = [("images", TensorProto.FLOAT16 if half else TensorProto.FLOAT, shape)]
    return net.save(folder / "finder.onnx", inputs, {"output0": output}, metadata | more)


def write_hugging_face(folder, *, sigmoid=False, mask=False, file="model.onnx", preprocessor=None):
    """The rectangle is a car, and another box is a dog."""
    is_normalised = (preprocessor or {}).get("do_normalize", True)
    net = _Finder(14, "pixel_values", IMAGENET_RED if is_normalised else 1.0)
    inputs = [("pixel_values", TensorProto.FLOAT, ["batch", "channels", "height", "width"])]
    score = net.score
    if mask:
        inputs.append(("pixel_mask", TensorProto.INT64, ["batch", 8, 8]))
        kept = net.node("ReduceMin", net.node("Cast", "pixel_mask", to=1), keepdims=0)
        score = net.multiply(score, kept)
    shares = [net.node("Div", pixels, net.input_size) for pixels in (net.centre, net.size)]
    odds = net.node("Log", net.node("Div", score, net.node("Sub", net.row(1), score)))
    # Adding to all logits changes a sigmoid, but no softmax.
    logits = [net.row(-30, -30, -30), odds if sigmoid else net.add(odds, net.row(2))]
    logits += [] if sigmoid else [net.row(2)]
    outputs = {
        "logits": net.batch("logits", logits, [9] + [-30] * (4 - sigmoid)),
        "pred_boxes": net.batch("pred_boxes", shares, [0.5, 0.5, 0.2, 0.2]),
    }
    (folder / file).parent.mkdir(parents=True, exist_ok=True)
    net.save(folder / file, inputs, outputs, {})
    config = {"model_type": "detr", "id2label": dict(enumerate(NAMES))}
    (folder / "config.json").write_text(json.dumps(config))
    if preprocessor:
        (folder / "preprocessor_config.json").write_text(json.dumps(preprocessor))
    return folder
