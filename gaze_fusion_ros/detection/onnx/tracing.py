"""Traces a transformers model into ONNX, and compares the result with the model itself."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from gaze_fusion_ros.detection.agreement import Agreement, compare, drawn_street
from gaze_fusion_ros.detection.backends.openvino_cpu import compile_model
from gaze_fusion_ros.detection.onnx.exported_model import InputFormat, Interface, Layout
from gaze_fusion_ros.detection.onnx.layouts import (
    CONFIG,
    OUTPUTS,
    PIXELS,
    read_exported,
    read_input_format,
)
from gaze_fusion_ros.detection.onnx.nodes import OPSET
from gaze_fusion_ros.detection.onnx.timm_resnet import without_timm
from gaze_fusion_ros.detection.onnx.wrapper import wrap
from gaze_fusion_ros.detection.plan import Plan, Size
from gaze_fusion_ros.errors import GazeFusionError, first_line
from gaze_fusion_ros.support.arrays import Floats, Image

_TRACED_SIZE, _CHECKED_SIZE = Size(256, 320), Size(512, 288)
"""They differ, so that a size which the trace has frozen shows."""


class _BoxesAndLogits(torch.nn.Module):
    def __init__(self, detector: torch.nn.Module) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        found = self.detector(pixel_values=pixels)
        return tuple(found[name] for name in OUTPUTS)


@torch.no_grad()
def export_checked(original: Path, path: Path) -> Agreement:
    """Export the model in a folder. It is refused unless it gives the original's boxes."""
    pictures = read_input_format(original)
    transformers.logging.set_verbosity_error()
    try:
        network = _BoxesAndLogits(_load(original)).eval()
        torch.onnx.export(
            network,
            (_pixels(drawn_street(Size(*pictures.fixed_size or _TRACED_SIZE)), pictures),),
            path,
            input_names=[PIXELS],
            output_names=list(OUTPUTS),
            dynamic_axes=None if pictures.fixed_size else {PIXELS: {2: "height", 3: "width"}},
            opset_version=OPSET,
            dynamo=False,
        )
        model, size = read_exported(path), Size(*pictures.fixed_size or _CHECKED_SIZE)
        street = drawn_street(size)
        found = compile_model(wrap(model, Plan(model, size, size, "fp32")), 1)(street[None])[0]
    except GazeFusionError:
        raise
    except Exception as error:  # These libraries' errors share no other base class.
        raise GazeFusionError(
            f"cannot export {original}: {first_line(error)}. An export from another tool, in a "
            f"folder with its {CONFIG}, can be given to --model."
        ) from error
    agreement = compare(found, _candidates(network, street, model.interface), "fp32")
    if not agreement:
        raise GazeFusionError(
            f"the export of {original} is refused: its boxes disagree with the model's own "
            f"({agreement}). This architecture cannot be traced."
        )
    return agreement


def _load(folder: Path) -> Any:
    stored = json.loads((folder / CONFIG).read_bytes())
    if stored.get("model_type") not in transformers.CONFIG_MAPPING:
        raise GazeFusionError(
            f"transformers does not know the model type {stored.get('model_type')} of {folder}, "
            "and code that comes with a model is never run. Try a later transformers."
        )
    stored, names = without_timm(stored)
    detector, loading = transformers.AutoModelForObjectDetection.from_pretrained(
        folder,
        config=transformers.CONFIG_MAPPING[stored["model_type"]].from_dict(stored),
        key_mapping=names,
        dtype=torch.float32,
        attn_implementation="eager",
        use_safetensors=True,
        trust_remote_code=False,
        local_files_only=True,
        output_loading_info=True,
    )
    # transformers would go on with random values in their place.
    if missing := sorted(loading["missing_keys"]):
        raise GazeFusionError(
            f"{folder} is no trained detector: it lacks {len(missing)} of the weights, "
            f"such as {missing[0]}."
        )
    return detector


def _pixels(image: Image, pictures: InputFormat) -> Tensor:
    values = image[None, ..., ::-1] * np.array(pictures.gains) + pictures.offsets
    return torch.from_numpy(values).float().permute(0, 3, 1, 2)


def _candidates(network: torch.nn.Module, image: Image, interface: Interface) -> Floats:
    boxes, logits = (batch[0] for batch in network(_pixels(image, interface.input)))
    scores = logits.softmax(1) if interface.layout is Layout.SOFTMAX_QUERIES else logits.sigmoid()
    return torch.hstack([boxes, scores[:, list(interface.kinds)]]).numpy()
