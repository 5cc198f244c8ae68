"""Recognises the layouts in which Ultralytics exports YOLOv5 and its successors."""

from __future__ import annotations

import ast
import math
from typing import Any, TypeVar

from pydantic import TypeAdapter

from gaze_fusion_ros.detection.bounds import read_names
from gaze_fusion_ros.detection.exported.model import InputFormat, Interface, Layout
from gaze_fusion_ros.detection.exported.onnx_file import OnnxFile, SidePx, describe, kinds_among
from gaze_fusion_ros.limits import NETWORK_TEXT_BYTES

T = TypeVar("T")

_USUAL_SIDE_PX, _USUAL_STRIDE_PX = 640, 32
_GRID_STRIDES_PX = (8, 16, 32)


def read_interface(file: OnnxFile) -> Interface:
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
    # One row a cell is YOLOX, whose boxes are not decoded. YOLOv5 has a row for each anchor.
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
