"""Finds the model that `--model` means: a Darknet one, or another project's ONNX export."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TypeAlias

from gaze_fusion_ros.config import path_of
from gaze_fusion_ros.detection.darknet.model import BUNDLED, Model, load_model, model_folders
from gaze_fusion_ros.detection.onnx.exported_model import ExportedModel
from gaze_fusion_ros.errors import GazeFusionError

AnyModel: TypeAlias = Model | ExportedModel

FOLDER_MODEL = "model.onnx"
"""The network in a Hugging Face export's folder."""


def load_any_model(name_or_path: str) -> AnyModel:
    """Find a model of either sort, and check it. Nothing is downloaded."""
    path = _find_onnx(name_or_path)
    if not path:
        return load_model(name_or_path)
    # onnx is slow to import, and a cached Darknet model has no need of it.
    from gaze_fusion_ros.detection.onnx.layouts import read_exported

    return read_exported(path)


def darknet_only(model: AnyModel, feature: str) -> Model:
    """Return the model, for a feature that has to know its layers."""
    if isinstance(model, ExportedModel):
        raise GazeFusionError(f"{feature} needs a Darknet model, and {model.path} is an ONNX file.")
    return model


def _find_onnx(name_or_path: str) -> Path | None:
    path = path_of(name_or_path)
    if path.suffix in (".pt", ".pth"):
        raise GazeFusionError(
            f"{path} is a pickle, which can run code, so it is not loaded. Export it to ONNX: "
            f"for an Ultralytics model, with `yolo export model={path.name} format=onnx`."
        )
    stored = [folder / path for folder in model_folders()]
    # Like Darknet's, a bare name means a stored model first.
    is_path = os.sep in name_or_path or path.suffix
    places = [path, *stored] if is_path else [*stored, BUNDLED / path, path]
    for place in places:
        if Path(f"{place}.weights").is_file():
            return None
        files = [place] if path.suffix == ".onnx" else [Path(f"{place}.onnx")]
        for file in (*files, place / FOLDER_MODEL, place / "onnx" / FOLDER_MODEL):
            if file.is_file():
                return file
        if (place / "config.json").is_file():
            raise GazeFusionError(
                f"{place} holds no {FOLDER_MODEL}. Give the path of its ONNX file, or make one "
                f"with `gaze-fusion models export {place}`."
            )
    if path.suffix == ".onnx":
        raise GazeFusionError(f"there is no model at {path}. Check the path.")
    return None
