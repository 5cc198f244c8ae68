"""Recognises the detector in an ONNX file, as Hugging Face, Ultralytics and YOLOX export them."""

from __future__ import annotations

import ast
import math
from pathlib import Path
from typing import Any, TypeVar

from onnx import TensorProto
from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveFloat, TypeAdapter

from gaze_fusion_ros.detection.bounds import check_description_size, read_names
from gaze_fusion_ros.detection.onnx.exported_model import (
    ExportedModel,
    InputFormat,
    Interface,
    Layout,
)
from gaze_fusion_ros.detection.onnx.file import OnnxFile, SidePx, describe, kinds_among
from gaze_fusion_ros.detection.onnx.yolox import undecoded_rows, yolox_interface
from gaze_fusion_ros.support.limits import NETWORK_TEXT_BYTES
from gaze_fusion_ros.support.stored import read_stored

CONFIG, PREPROCESSOR = "config.json", "preprocessor_config.json"
PIXELS, OUTPUTS = "pixel_values", ("pred_boxes", "logits")

_PREPARED_LIKE_DETR = ("detr", "conditional_detr", "deformable_detr", "dab-detr")
_STEP_PX = 32
_AREA_SHARE = 0.6
"""Of the square of the shorter side that a model is tested at. For DETR, a 16:9 camera then has
about 480 rows, which is the least that it was trained on."""

T = TypeVar("T")

_USUAL_SIDE_PX, _USUAL_STRIDE_PX = 640, 32
_GRID_STRIDES_PX = (8, 16, 32)

_VARYING_OPERATORS = {"NonMaxSuppression", "NonZero"}


class _Config(BaseModel):
    model_type: str = ""
    id2label: dict[NonNegativeInt, str]


class _Size(BaseModel):
    shortest_edge: SidePx = 800
    longest_edge: SidePx | None = None
    width: SidePx | None = None
    height: SidePx | None = None


class _Preprocessor(BaseModel):
    """The defaults are DETR's."""

    model_config = ConfigDict(allow_inf_nan=False)

    size: _Size | SidePx = _Size()
    max_size: SidePx | None = None
    do_rescale: bool = True
    rescale_factor: PositiveFloat = 1 / 255
    do_normalize: bool = True
    image_mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    image_std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.229, 0.224, 0.225)


Settings = TypeVar("Settings", _Config, _Preprocessor)


def read_input_format(folder: Path, fixed_size: tuple[int, int] | None = None) -> InputFormat:
    """Return the pictures that the model in this folder was trained on."""
    is_like_detr = _read(folder / CONFIG, _Config).model_type in _PREPARED_LIKE_DETR
    if is_like_detr and not (folder / PREPROCESSOR).exists():
        given = _Preprocessor()
    else:
        given = _read(folder / PREPROCESSOR, _Preprocessor)
    size = given.size if isinstance(given.size, _Size) else _Size(shortest_edge=given.size)
    if size.width and size.height:
        fixed_size = fixed_size or (size.width, size.height)
    side_px = size.longest_edge or given.max_size or math.ceil(size.shortest_edge * 5 / 3)
    scale = given.rescale_factor if given.do_rescale else 1.0
    means, stds = (given.image_mean, given.image_std) if given.do_normalize else ([0] * 3, [1] * 3)
    return InputFormat(
        fixed_size,
        side_px,
        _AREA_SHARE * size.shortest_edge**2,
        _STEP_PX,
        is_letterboxed=False,
        gains=tuple(scale / std for std in stds),
        offsets=tuple(-mean / std for mean, std in zip(means, stds, strict=True)),
    )


def read_exported(path: Path) -> ExportedModel:
    """Tell by its outputs which project a file comes from, and read it in that project's way."""
    file, name = OnnxFile(path), path.stem
    sha256 = file.sha256()
    if set(OUTPUTS) <= set(file.outputs):
        # Repositories on the hub keep their exports in a folder below the settings.
        folder = path.absolute().parent
        if folder.name == "onnx" and not (folder / CONFIG).exists():
            folder = folder.parent
        interface = _hugging_face_interface(file, folder)
        name = folder.resolve().name if name == "model" else name
    elif rows := undecoded_rows(file):
        interface = yolox_interface(file, rows)
    else:
        interface = _ultralytics_interface(file)
    graph = file.proto.graph
    return ExportedModel(
        path,
        name,
        sha256,
        interface,
        is_half=any(tensor.data_type == TensorProto.FLOAT16 for tensor in graph.initializer),
        has_varying_shapes=any(node.op_type in _VARYING_OPERATORS for node in graph.node),
    )


def _hugging_face_interface(file: OnnxFile, folder: Path) -> Interface:
    """Return how to use the file, from the settings in this folder."""
    names = _read(folder / CONFIG, _Config).id2label
    pictures = read_input_format(folder, file.fixed_size)
    size = pictures.fixed_size or (10 * _STEP_PX,) * 2
    boxes, logits = (file.output_shape(name, size) for name in OUTPUTS)
    if boxes[2:] != (4,) or len(logits) != 3:
        raise file.no_detector(f"it gives {describe(file.outputs)}")
    classes = max(names, default=0) + 1
    layout = {classes + 1: Layout.SOFTMAX_QUERIES, classes: Layout.SIGMOID_QUERIES}.get(logits[2])
    if not layout:
        raise file.error(
            f"gives {logits[2]} logits a box, but {folder / CONFIG} names {classes} classes",
            f"Give it the {CONFIG} of the model that it was exported from.",
        )
    kinds = kinds_among(names, folder / CONFIG, "Rename them in its id2label.")
    return Interface(pictures, layout, OUTPUTS, kinds)


def _read(path: Path, form: type[Settings]) -> Settings:
    check_description_size(path)
    remedy = f"A Hugging Face export needs the original model's {path.name} beside it."
    return read_stored(path, form, "the model's settings", remedy)


def _ultralytics_interface(file: OnnxFile) -> Interface:
    """Return how to use the file, from its metadata and the shape of its first output."""
    if (task := file.metadata.get("task", "detect")) != "detect":
        raise file.no_detector(f"its task is {task}")
    # Its rows look like the end-to-end layout, but hold other things.
    if file.metadata.get("head") == "RTDETRDecoder":
        raise file.no_detector("it is Ultralytics' RT-DETR, whose layout is not supported")
    step_px = _entry(file, "stride", SidePx, _USUAL_STRIDE_PX)
    side_px = max(_entry(file, "imgsz", tuple[SidePx, SidePx], (_USUAL_SIDE_PX,) * 2))
    size = file.fixed_size or (side_px, side_px)
    output = next(iter(file.outputs))
    shape = file.output_shape(output, size)
    if len(shape) != 3:
        raise file.no_detector(f"it gives {describe(file.outputs | {output: shape})}")

    names = _names(file)
    layout = _layout(file, shape[1], shape[2], len(names), size)
    if not layout:
        raise file.no_detector(
            f"it gives {describe({output: shape})}, where {len(names)} classes make "
            f"1 x N x {len(names) + 5} with anchors, 1 x {len(names) + 4} x N, or 1 x N x 6"
        )
    names_file = file.path.with_suffix(".names")
    source = names_file if names_file.is_file() else file.path
    kinds = kinds_among(names, source, f"Rename them, a class a line, in {names_file}.")
    pictures = InputFormat(file.fixed_size, side_px, math.inf, step_px, is_letterboxed=True)
    return Interface(pictures, layout, (output,), kinds)


def _layout(
    file: OnnxFile, rows: int, columns: int, classes: int, size: tuple[int, int]
) -> Layout | None:
    # With one class, YOLOv5's rows are six long too. Its exporter alone names no task.
    if columns == 6 and (classes > 1 or "task" in file.metadata):
        return Layout.END_TO_END
    if rows == classes + 4:
        return Layout.YOLO_V8
    # YOLOv5 has a row for each anchor. Other networks with one a cell take other colours.
    cells = sum(math.prod(size) // stride**2 for stride in _GRID_STRIDES_PX)
    return Layout.YOLO_V5 if columns == classes + 5 and rows != cells else None


def _names(file: OnnxFile) -> dict[int, str]:
    names_file = file.path.with_suffix(".names")
    names: Any = _entry(file, "names", dict[int, str] | list[str], None)
    own = list(names.values()) if isinstance(names, dict) else names
    if names_file.is_file():
        names = read_names(names_file)
        if own and len(names) != len(own):
            raise file.error(f"has {len(own)} classes", f"Name each on a line of {names_file}.")
    if not names:
        raise file.error("does not name its classes", f"Name each on a line of {names_file}.")
    names = names if isinstance(names, dict) else dict(enumerate(names))
    if sorted(names) != list(range(len(names))):
        raise file.error("does not number its classes from 0 without gaps")
    return dict(names)


def _entry(file: OnnxFile, key: str, form: Any, default: T) -> T:
    """Return an entry of the metadata, which the exporters write as Python literals."""
    if key not in file.metadata:
        return default
    try:
        literal = ast.literal_eval(file.metadata[key][:NETWORK_TEXT_BYTES])
        value: T = TypeAdapter(form).validate_python(literal)
    # Python's parser gives the last two for what is nested too deeply.
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        raise file.error(f"has metadata whose `{key}` cannot be read, or is too large") from None
    return value
