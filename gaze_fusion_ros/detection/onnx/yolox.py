"""Recognises YOLOX (Ge et al., 2021) in an ONNX file, as its authors and Autoware export it.

All its exports join the heads' grids into one row a cell. Some go on to decode those rows, to
suppress boxes with a TensorRT plugin, or to segment the image. We cut the graph at the rows, so
one decoder serves them all, on every back end and at any input size.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from onnx import NodeProto, helper

from gaze_fusion_ros.detection.bounds import read_names
from gaze_fusion_ros.detection.classes import COCO_CLASSES, Kind
from gaze_fusion_ros.detection.onnx.exported_model import InputFormat, Interface, Layout
from gaze_fusion_ros.detection.onnx.file import OnnxFile, describe, kinds_among
from gaze_fusion_ros.detection.plan import MAX_AREA_RATIO, MAX_SIDE_RATIO
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.arrays import Floats

_STRIDES_PX = ((8, 16, 32), (8, 16, 32, 64), (8, 16, 32, 4))
"""The usual heads, P6, and Autoware's with a fourth for small objects."""
_USUAL_SIZE = (640, 640)
_BOX_FIELDS = 5
_AUTOWARE_LABELS = "label.txt"
_WITH_RIDER = {Kind.BICYCLE: Kind.CYCLIST, Kind.MOTORCYCLE: Kind.MOTORCYCLIST}


def undecoded_rows(file: OnnxFile) -> str | None:
    """Return the name of the tensor with a row for each cell, or None for another network."""
    nodes = file.proto.graph.node
    joined = {name for node in nodes if _is(node, "Concat", axis=2) for name in node.output}
    rows = [
        name
        for node in nodes
        if _is(node, "Transpose", perm=[0, 2, 1]) and joined.intersection(node.input)
        for name in node.output
    ]
    # Ultralytics names a task. Networks that join boxes and scores apart have two such tensors.
    return rows[0] if len(rows) == 1 and "task" not in file.metadata else None


def yolox_interface(file: OnnxFile, rows: str) -> Interface:
    """Cut the file at its rows, and return how to use it."""
    file.cut_at(rows)
    size = file.fixed_size or _USUAL_SIZE
    shape = file.output_shape(rows, size)
    strides_px = next((s for s in _STRIDES_PX if _cell_count(size, s) == shape[1]), None)
    if not strides_px or shape[2] <= _BOX_FIELDS:
        raise file.no_detector(f"its head is like YOLOX's, but gives {describe({rows: shape})}")
    pictures = InputFormat(
        None if _takes_any_size(file, rows, size, strides_px) else size,
        round(MAX_SIDE_RATIO * max(size)),
        MAX_AREA_RATIO * math.prod(size),
        max(strides_px),
        is_letterboxed=True,
        gains=(1.0,) * 3,
        is_bgr=True,
        is_centred=False,
    )
    kinds = _kinds(file, shape[2] - _BOX_FIELDS)
    return Interface(pictures, Layout.YOLOX, (rows,), kinds, strides_px)


def grid_cells(size: tuple[int, int], strides_px: Sequence[int]) -> Floats:
    """Return the column, the row and the stride of the cell that each of the rows is for."""
    grids = []
    for stride in strides_px:
        rows, columns = np.indices((size[1] // stride, size[0] // stride)).reshape(2, -1)
        grids.append(np.column_stack([columns, rows, np.full(len(rows), stride)]))
    return np.vstack(grids).astype(float)


def _cell_count(size: tuple[int, int], strides_px: Sequence[int]) -> int:
    return sum((size[0] // stride) * (size[1] // stride) for stride in strides_px)


def _is(node: NodeProto, operator: str, **attributes: object) -> bool:
    return node.op_type == operator and attributes == {
        attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute
    }


def _takes_any_size(
    file: OnnxFile, rows: str, size: tuple[int, int], strides_px: Sequence[int]
) -> bool:
    """The exporter declares one size, but only a constant shape inside would hold it to that."""
    larger = size[0] + 2 * max(strides_px), size[1] + max(strides_px)
    try:
        return file.output_shape(rows, larger)[1] == _cell_count(larger, strides_px)
    except GazeFusionError:
        return False


def _kinds(file: OnnxFile, classes: int) -> dict[int, Kind]:
    """Read NAME.names, or else Autoware's label file. Its folder may hold COCO models too."""
    source, shared = file.path.with_suffix(".names"), file.path.with_name(_AUTOWARE_LABELS)
    remedy = f"Name each on a line of {source}."
    if source.is_file():
        names = read_names(source)
    elif shared.is_file() and len(names := read_names(shared)) == classes:
        source = shared
    else:
        names = [str(number) for number in range(COCO_CLASSES)]
    if len(names) != classes:
        raise file.error(f"has {classes} classes", remedy)
    kinds = kinds_among(dict(enumerate(names)), source, remedy)
    # Autoware has pedestrians and no riders: its two-wheelers are road users, rider and all.
    words = {name.strip().lower() for name in names}
    if "pedestrian" in words and words.isdisjoint({"person", "rider", "cyclist"}):
        return {number: _WITH_RIDER.get(kind, kind) for number, kind in kinds.items()}
    return kinds
