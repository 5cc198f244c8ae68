"""A detection model on disk: how it is found, and what it holds."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from gaze_fusion_ros.cache import cache_folder
from gaze_fusion_ros.config import path_of
from gaze_fusion_ros.detection.bounds import read_names
from gaze_fusion_ros.detection.classes import COCO_CLASSES, Kind, kind_of
from gaze_fusion_ros.detection.darknet import BOX_FIELDS, Network
from gaze_fusion_ros.detection.darknet_cfg import read_network
from gaze_fusion_ros.detection.darknet_weights import Filters, check_weights, read_weights
from gaze_fusion_ros.errors import GazeFusionError

BUNDLED = Path(__file__).parent / "bundled"
"""What comes with the package: calibration tables, and the model `demo`."""


@dataclass(frozen=True, eq=False)
class Model:
    """A Darknet network, its weights, and the classes of it that we use."""

    weights: Path
    network: Network
    kinds: dict[int, Kind]
    """By the network's class number."""

    @property
    def name(self) -> str:
        """The weights file's name without its ending."""
        return self.weights.stem

    @property
    def step_px(self) -> int:
        """The sides of an input are multiples of this."""
        return max(self.network.strides)

    @cached_property
    def sha256(self) -> str:
        """The weights file's checksum."""
        return hashlib.sha256(self.weights.read_bytes()).hexdigest()

    def filters(self) -> dict[int, Filters]:
        """Read the weights, for a BGR input and with the heads cut down to `kinds`."""
        filters = read_weights(self.weights, self.network)
        # Swapping the first layer's kernels converts the colours at no cost.
        filters[0] = Filters(np.ascontiguousarray(filters[0].kernels[:, ::-1]), filters[0].biases)
        fields = [*range(BOX_FIELDS), *(BOX_FIELDS + number for number in self.kinds)]
        for index, head in self.network.heads.items():
            full = filters[index - 1]
            rows = np.arange(len(full.biases)).reshape(len(head.anchors_px), -1)[:, fields].ravel()
            filters[index - 1] = Filters(full.kernels[rows], full.biases[rows])
        return filters


def model_folders() -> list[Path]:
    """Return the folders in which a model's name is looked up, in order."""
    chosen = os.environ.get("GAZE_FUSION_MODELS")
    return [*([path_of(chosen)] if chosen else []), cache_folder() / "models"]


def load_model(name_or_path: str) -> Model:
    """Find a model, parse its description, and check that its weights fit."""
    weights = _find_weights(name_or_path)
    cfg = weights.with_suffix(".cfg")
    if not cfg.is_file():
        raise GazeFusionError(f"{weights} needs its Darknet description beside it, as {cfg.name}")
    network = read_network(cfg)
    check_weights(weights, network)
    return Model(weights, network, _kinds(weights.with_suffix(".names"), network))


def _find_weights(name_or_path: str) -> Path:
    path = path_of(name_or_path)
    stem = path.with_suffix("") if path.suffix in (".weights", ".cfg") else path
    weights = Path(f"{stem}.weights")
    is_name = path == stem and os.sep not in name_or_path
    places = [folder / weights for folder in model_folders()] if is_name else [weights]
    for place in [*places, BUNDLED / weights] if is_name else places:
        if place.is_file():
            return place
    missing = f"there is no model at {' or '.join(map(str, places))}."
    if weights.is_file():
        raise GazeFusionError(f"{missing} For the one in the current folder, give ./{weights}.")
    raise GazeFusionError(
        f"{missing} Download an official one with "
        "`gaze-fusion models fetch`, or set GAZE_FUSION_MODELS to the folder that holds yours. "
        "One from Hugging Face needs `gaze-fusion models export OWNER/NAME` first."
    )


def _kinds(names_file: Path, network: Network) -> dict[int, Kind]:
    classes = next(iter(network.heads.values())).classes
    if names_file.is_file():
        names = read_names(names_file)
    else:
        names = [str(number) for number in range(COCO_CLASSES)]
    if len(names) != classes:
        raise GazeFusionError(
            f"the model has {classes} classes: name each on a line of {names_file}"
        )
    kinds = {n: kind for n, name in enumerate(names) if (kind := kind_of(name)) is not None}
    if not kinds:
        known = ", ".join(kind.name.lower() for kind in Kind)
        raise GazeFusionError(f"{names_file} names none of the classes that we use: {known}")
    return kinds
