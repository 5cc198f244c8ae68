"""Holds an ONNX model of unknown origin to the stated limits, and to its own folder."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import Message
from onnx import ModelProto, TensorProto, external_data_helper, helper

from gaze_fusion_ros.detection.bounds import check_activations, check_weights_size
from gaze_fusion_ros.errors import GazeFusionError, first_line

_SHAPE_VALUES = 1024
"""A constant that decides a shape is far shorter than this."""


def load_onnx(path: Path) -> ModelProto:
    """Return a model with all its weights in it, so that no back end opens a file that it names."""
    size_bytes = path.stat().st_size
    check_weights_size(size_bytes, path)
    model, folder = onnx.load(path, format="protobuf", load_external_data=False), path.parent
    external = external_tensors(model)
    for tensor in external:
        place = external_data_helper.ExternalDataInfo(tensor)
        file = (folder / place.location).resolve()
        if not file.is_relative_to(folder.resolve()):
            raise GazeFusionError(
                f"{path} takes weights from {file}, which is outside its folder and is not read. "
                "Export it again, with its weights in it or beside it."
            )
        size_bytes += place.length or file.stat().st_size
    check_weights_size(size_bytes, path)
    for tensor in external:
        external_data_helper.load_external_data_for_tensor(tensor, str(folder))
        tensor.data_location = TensorProto.DEFAULT
    return model


def external_tensors(model: ModelProto) -> list[TensorProto]:
    """Return the tensors whose values lie in other files."""
    return list(filter(external_data_helper.uses_external_data, _tensors(model)))


def check_tensors(model: ModelProto, origin: object) -> None:
    """Refuse a model by the shapes that follow from those of its inputs."""
    graph, outline = model.graph, ModelProto(ir_version=model.ir_version)
    outline.opset_import.extend(model.opset_import)
    outline.graph.node.extend(graph.node)
    outline.graph.input.extend(graph.input)
    # The weights' shapes stand in for them, which spares copying them twice.
    for tensor in graph.initializer:
        if math.prod(tensor.dims) <= _SHAPE_VALUES:
            outline.graph.initializer.append(tensor)
        else:
            shape = helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            outline.graph.input.append(shape)
    try:
        inferred = onnx.shape_inference.infer_shapes(outline).graph
    except (ValueError, onnx.shape_inference.InferenceError) as error:
        raise GazeFusionError(f"{origin} is damaged ({first_line(error)}). Copy it anew.") from None
    shapes = (value.type.tensor_type.shape for value in (*inferred.input, *inferred.value_info))
    check_activations([math.prod(max(n.dim_value, 1) for n in s.dim) for s in shapes], origin)


def _tensors(message: Message) -> Iterator[TensorProto]:
    """Yield every tensor, those of attributes, subgraphs and sparse constants included."""
    if isinstance(message, TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if isinstance(value, Message) else value:
                yield from _tensors(part)
