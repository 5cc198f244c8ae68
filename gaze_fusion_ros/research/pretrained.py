"""A frozen model from Hugging Face or from a folder, and the weights that are trained on top."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from gaze_fusion_ros.config import path_of
from gaze_fusion_ros.errors import GazeFusionError, first_line
from gaze_fusion_ros.support.staging import staged_files


def from_pretrained(kind: str, source: str, **options: Any) -> Any:
    """Call the `from_pretrained` of a transformers class, with a model's name or folder."""
    is_folder = path_of(source).is_dir()
    if not is_folder and source.startswith(("/", ".", "~")):
        raise GazeFusionError(f"cannot load {source}: no such folder. Say where the model is now.")
    # These are read on import. The second keeps transformers from fetching compiled kernels.
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", USE_HUB_KERNELS="0")
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    place = path_of(source) if is_folder else source
    load = partial(getattr(transformers, kind).from_pretrained, trust_remote_code=False, **options)
    # Asking the hub first would take over a minute without a network, and might swap the model.
    with suppress(OSError, ValueError):
        return load(place, local_files_only=True)
    try:
        return load(place)
    except Exception as error:  # The hub's errors and its HTTP client's share no other base class.
        raise GazeFusionError(
            f"cannot load {source}: {first_line(error)}. Check the name and the connection, or "
            "give a folder that holds the model."
        ) from error


def frozen_model(kind: str, source: str, **options: Any) -> Any:
    """Return a whole model that nothing will train. Pickled weights are never loaded."""
    model, loading = from_pretrained(
        kind, source, use_safetensors=True, output_loading_info=True, **options
    )
    # transformers would go on with random values in their place.
    if missing := sorted(loading["missing_keys"]):
        raise GazeFusionError(
            f"{source} lacks {len(missing)} of the weights, such as {missing[0]}. "
            "Give another model."
        )
    return model.requires_grad_(requires_grad=False).eval()


def trained_files(name: str) -> tuple[str, str]:
    """Return the names of a trained model's weights and of its description."""
    return f"{name}.safetensors", f"{name}.json"


def write_trained(
    out: Path, name: str, network: torch.nn.Module, description: BaseModel, *, force: bool
) -> None:
    """Write both files into a folder, or neither."""
    weights, text = names = trained_files(name)
    with staged_files(out, names, force=force) as scratch:
        (scratch / weights).write_bytes(save(network.state_dict()))
        (scratch / text).write_text(description.model_dump_json(indent=1), "utf-8")


def load_weights(network: torch.nn.Module, path: Path, remedy: str) -> None:
    """Put a file's weights into the network, or raise `GazeFusionError` with this remedy."""
    try:
        network.load_state_dict(load_file(path))
    except (OSError, SafetensorError) as error:
        raise GazeFusionError(f"Cannot use {path}: {first_line(error)}. {remedy}") from error
    except RuntimeError as error:
        raise GazeFusionError(f"{path} holds the weights of another network. {remedy}") from error
    network.eval()
