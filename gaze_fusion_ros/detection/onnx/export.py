"""Downloads a Hugging Face detector and exports it to ONNX. Only this needs transformers."""

from __future__ import annotations

import json
import os
import re
import shutil
import warnings
from pathlib import Path

from gaze_fusion_ros.config import path_of
from gaze_fusion_ros.detection.lookup import FOLDER_MODEL
from gaze_fusion_ros.detection.onnx.layouts import CONFIG, PREPROCESSOR
from gaze_fusion_ros.errors import GazeFusionError, first_line
from gaze_fusion_ros.support.extras import require
from gaze_fusion_ros.support.feedback import Note
from gaze_fusion_ros.support.staging import staged_files

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json")


def export_name(source: str) -> str:
    """Return the name by which `--model` will find the export of a hub's model or of a folder."""
    if path_of(source).is_dir():
        return path_of(source).resolve().name
    if not _HUB_NAME.fullmatch(source):
        raise GazeFusionError(
            f"{source} is neither a folder nor the name of a model on Hugging Face, "
            "such as facebook/detr-resnet-50."
        )
    return source


def exported_files(source: str, target: Path) -> tuple[str, ...]:
    """Return what an export writes. The network comes last, since it marks an export as done."""
    is_in_place = path_of(source).resolve() == target.resolve()
    return (FOLDER_MODEL,) if is_in_place else (CONFIG, PREPROCESSOR, FOLDER_MODEL)


def export(source: str, target: Path, report: Note) -> str:
    """Write a model's export into a folder, once it is checked. Return how well it agrees."""
    require("transformers", "export")
    require("torch", "export")
    # These are read on import. The second keeps transformers from fetching compiled kernels.
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", USE_HUB_KERNELS="0")
    original = path_of(source) if path_of(source).is_dir() else _download(source, report)
    if not any((original / name).is_file() for name in _WEIGHTS):
        raise GazeFusionError(
            f"{source} has no {_WEIGHTS[0]}. Other weights are pickles, which can run code, so "
            "they are not loaded. Save the model as safetensors."
        )
    from gaze_fusion_ros.detection.onnx import tracing

    report(f"exporting {source}")
    names = exported_files(source, target)
    with staged_files(target, names) as staged, warnings.catch_warnings():
        # The tracer warns of all that it might get wrong. The comparison tells whether it did.
        warnings.simplefilter("ignore")
        for name in names[:-1]:
            if (original / name).is_file():
                shutil.copyfile(original / name, staged / name)
        agreement = tracing.export_checked(original, staged / FOLDER_MODEL)
    return str(agreement)


def _download(name: str, report: Note) -> Path:
    from huggingface_hub import hf_hub_download, snapshot_download

    report(f"downloading {name} from Hugging Face")
    try:
        config = json.loads(Path(hf_hub_download(name, CONFIG)).read_bytes())
        # Asked before the weights are fetched, as those may be gigabytes.
        if not any(a.endswith("ForObjectDetection") for a in config.get("architectures", [])):
            kind = ", ".join(config.get("architectures", [])) or "of no stated architecture"
            raise GazeFusionError(f"{name} is no object detector: it is {kind}.")
        wanted = [CONFIG, PREPROCESSOR, *_WEIGHTS, "model-*.safetensors"]
        return Path(snapshot_download(name, allow_patterns=wanted))
    except GazeFusionError:
        raise
    except Exception as error:  # The hub's errors and its HTTP client's share no other base class.
        raise GazeFusionError(
            f"cannot download {name}: {first_line(error)}. Check the name and the connection, or "
            "give a folder that holds the model."
        ) from error
