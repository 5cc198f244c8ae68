"""Reads the settings that lie beside a Hugging Face detector: its classes and its pictures."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveFloat

from gaze_fusion_ros.detection.bounds import check_description_size
from gaze_fusion_ros.detection.exported.model import InputFormat, Interface, Layout
from gaze_fusion_ros.detection.exported.onnx_file import OnnxFile, SidePx, describe, kinds_among
from gaze_fusion_ros.stored import read_stored

CONFIG, PREPROCESSOR = "config.json", "preprocessor_config.json"
PIXELS, OUTPUTS = "pixel_values", ("pred_boxes", "logits")

_PREPARED_LIKE_DETR = ("detr", "conditional_detr", "deformable_detr", "dab-detr")
_STEP_PX = 32
_AREA_SHARE = 0.6
"""Of the square of the shorter side that a model is tested at. For DETR, a 16:9 camera then has
about 480 rows, which is the least that it was trained on."""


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


def read_interface(file: OnnxFile, folder: Path) -> Interface:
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


def _read(path: Path, form: type[Settings]) -> Settings:
    check_description_size(path)
    remedy = f"A Hugging Face export needs the original model's {path.name} beside it."
    return read_stored(path, form, "the model's settings", remedy)
