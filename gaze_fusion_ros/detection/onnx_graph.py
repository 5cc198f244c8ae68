"""The detector as an ONNX graph. Tensors are the names of its values."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto, helper

from gaze_fusion_ros.detection.darknet import LEAKY_SLOPE, Convolution, MaxPool
from gaze_fusion_ros.detection.forward import CandidateFinder
from gaze_fusion_ros.detection.onnx_nodes import IR_VERSION, OnnxNodes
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
