"""An ONNX file of unknown origin: its inputs, outputs and metadata, held to the stated limits."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, TypeAlias

import onnx
from google.protobuf.message import Error as ProtobufError
from google.protobuf.message import Message
from onnx import ModelProto, TensorProto, external_data_helper, helper
from onnx.utils import Extractor
from pydantic import Field

from gaze_fusion_ros.detection.backends.openvino_cpu import openvino
from gaze_fusion_ros.detection.bounds import check_activations, check_weights_size
from gaze_fusion_ros.detection.classes import COCO_CLASSES, Kind, kind_of
from gaze_fusion_ros.errors import GazeFusionError, first_line
from gaze_fusion_ros.support.limits import NETWORK_SIDE_PX

_SHAPE_VALUES = 1024
"""A constant that decides a shape is far shorter than this."""

Shape: TypeAlias = tuple[int, ...]
"""A length that is left open is 0."""
SidePx: TypeAlias = Annotated[int, Field(gt=0, le=NETWORK_SIDE_PX)]

_PIXEL_MASK = "pixel_mask"
"""A second input of some Hugging Face exports. It marks the pixels that are not padding."""
_OLDEST_OPSET = 11
_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16)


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


class OnnxFile:
    """A network that takes one colour image. Any other file is refused."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.proto = _load_onnx(path)
        except (OSError, ValueError, ProtobufError, onnx.checker.ValidationError) as error:
            raise self.error(f"cannot be read as ONNX ({first_line(error)})") from None
        graph = self.proto.graph
        if not graph.output:
            raise self.error("holds no ONNX graph")
        versions = (o.version for o in self.proto.opset_import if o.domain in ("", "ai.onnx"))
        self.opset: int = max(versions, default=0)
        if self.opset < _OLDEST_OPSET:
            raise self.error(f"has opset {self.opset}", f"Export with {_OLDEST_OPSET} or later.")
        self.metadata = {entry.key: entry.value for entry in self.proto.metadata_props}
        self.outputs = {value.name: shape_of(value) for value in graph.output}
        # Early versions of the format list the weights among the inputs.
        weights = {tensor.name for tensor in graph.initializer}
        inputs = {value.name: value for value in graph.input if value.name not in weights}
        self.mask = inputs.pop(_PIXEL_MASK, None)
        self.image = self._only_image(list(inputs.values()))
        shapes = {value.name: shape_of(value) for value in (self.image, self.mask) if value}
        if any(length > NETWORK_SIDE_PX for shape in shapes.values() for length in shape):
            remedy = f"Export it with sides of at most {NETWORK_SIDE_PX:,} pixels."
            raise self.error(f"takes {describe(shapes)}", remedy)

    @property
    def fixed_size(self) -> tuple[int, int] | None:
        """The input's width and height, unless they are left open."""
        height, width = shape_of(self.image)[2:]
        return (width, height) if width and height else None

    def sha256(self) -> str:
        """Return the checksum, with any weights that lie in files of their own."""
        return hashlib.sha256(self.proto.SerializeToString()).hexdigest()

    def output_shape(self, name: str, size: tuple[int, int]) -> Shape:
        """Return an output's shape for one image. An open length is worked out for this size."""
        if (declared := self.outputs[name]) and all(declared[1:]):
            return declared
        try:
            network = openvino.Core().read_model(self.proto.SerializeToString())
            network.reshape({self.image.name: [1, 3, size[1], size[0]]})
        except (RuntimeError, UnicodeDecodeError) as error:
            raise self.error(f"cannot take an image ({first_line(error)})") from None
        lengths = network.output(name).get_partial_shape()
        if lengths.rank.is_dynamic:
            return declared
        return tuple(length.get_length() if length.is_static else 0 for length in lengths)

    def cut_at(self, name: str) -> None:
        """Make this tensor the only output, and drop the nodes that it does not need."""
        graph = self.proto.graph
        del graph.output[:], graph.value_info[:]
        graph.output.append(
            helper.make_tensor_value_info(name, self.image.type.tensor_type.elem_type, None)
        )
        self.proto = Extractor(self.proto).extract_model([self.image.name], [name])
        self.image, self.outputs = self.proto.graph.input[0], {name: ()}

    def error(self, fault: str, remedy: str = "Export it again.") -> GazeFusionError:
        """Return an error that names the file."""
        return GazeFusionError(f"{self.path} {fault}. {remedy}")

    def no_detector(self, reason: str) -> GazeFusionError:
        """Return the error for a sound network of another sort."""
        return self.error(
            f"is no detector that we can read: {reason}",
            "Give a detector that Ultralytics, YOLOX or `gaze-fusion models export` has exported.",
        )

    def _only_image(self, inputs: list[onnx.ValueInfoProto]) -> onnx.ValueInfoProto:
        shapes = [shape_of(value) for value in inputs]
        if [len(shape) for shape in shapes] != [4] or shapes[0][1] not in (0, 3):
            found = describe(dict(zip((value.name for value in inputs), shapes, strict=True)))
            raise self.no_detector(f"it takes {found}, not one image of 1 x 3 x rows x columns")
        if inputs[0].type.tensor_type.elem_type not in _FLOATS:
            raise self.no_detector("its input is not float32 or float16")
        if (batch := shapes[0][0]) > 1:
            raise self.error(f"takes {batch} images at once", "Export it with a batch of 1.")
        return inputs[0]


def shape_of(value: onnx.ValueInfoProto) -> Shape:
    """Return the shape that a file declares for an input or output."""
    return tuple(max(length.dim_value, 0) for length in value.type.tensor_type.shape.dim)


def describe(shapes: Mapping[str, Shape]) -> str:
    """Return names and shapes, for a message."""
    texts = (f"{name} ({' x '.join(str(n or '?') for n in s)})" for name, s in shapes.items())
    return ", ".join(texts) or "nothing"


def kinds_among(names: Mapping[int, str], source: Path, remedy: str) -> dict[int, Kind]:
    """Return the classes that we use. Bare numbers are COCO's only where there are as many."""
    kinds = {
        number: kind
        for number, name in sorted(names.items())
        if (kind := kind_of(name)) is not None
        and (len(names) == COCO_CLASSES or not name.strip().isdigit())
    }
    if not kinds:
        theirs = ", ".join(list(names.values())[:5]) + ", ..." * (len(names) > 5)
        ours = ", ".join(kind.name.lower() for kind in Kind)
        raise GazeFusionError(
            f"{source} names none of the classes that we use ({ours}), but {theirs}. {remedy}"
        )
    return kinds


def _load_onnx(path: Path) -> ModelProto:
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


def _tensors(message: Message) -> Iterator[TensorProto]:
    """Yield every tensor, those of attributes, subgraphs and sparse constants included."""
    if isinstance(message, TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if isinstance(value, Message) else value:
                yield from _tensors(part)
