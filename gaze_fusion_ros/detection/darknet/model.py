"""A Darknet model on disk: how it is found, and its `.weights` file."""

from __future__ import annotations

import hashlib
import math
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from gaze_fusion_ros.config import path_of
from gaze_fusion_ros.detection.bounds import read_names
from gaze_fusion_ros.detection.classes import COCO_CLASSES, Kind, kind_of
from gaze_fusion_ros.detection.darknet.cfg import read_network
from gaze_fusion_ros.detection.darknet.layers import BATCH_NORM_EPSILON, BOX_FIELDS, Network
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.cache import cache_folder

_HEADER = np.array([0, 2, 5, 0, 0], "<i4").tobytes()
"""Darknet's version, and a count of images seen that we leave at 0."""

BUNDLED = Path(__file__).parents[1] / "bundled"
"""What comes with the package: calibration tables, and the model `demo`."""


@dataclass(frozen=True, slots=True, eq=False)
class Filters:
    """A convolution's weights, with its batch normalisation folded in."""

    kernels: Floats
    biases: Floats


@dataclass(frozen=True, slots=True, eq=False)
class StoredFilters:
    """A convolution's weights as a file has them, and as training needs them."""

    kernels: Floats
    vectors: Floats
    """One row of biases. With batch normalisation, rows of scales, means and variances follow."""

    def folded(self) -> Filters:
        """Return weights that do the same with no batch normalisation."""
        if len(self.vectors) == 1:
            return Filters(self.kernels, self.vectors[0])
        shifts, scales, means, variances = self.vectors
        gains = scales / np.sqrt(variances + np.float32(BATCH_NORM_EPSILON))
        return Filters(self.kernels * gains[:, None, None, None], shifts - means * gains)


def read_stored(weights: Path, network: Network) -> dict[int, StoredFilters]:
    """Return each convolution's numbers as the file has them, by layer number."""
    numbers = np.fromfile(weights, "<f4", offset=_check_weights(weights, network))
    if not np.isfinite(numbers).all():
        raise GazeFusionError(f"{weights} is damaged: it holds numbers that are not finite")
    stored = {}
    for index, layer in network.convolutions.items():
        own, numbers = np.split(numbers, [layer.floats])
        vectors, kernels = np.split(own, [-math.prod(layer.kernel_shape)])
        vectors = vectors.reshape(-1, layer.kernel_shape[0])
        if (vectors[3:] <= -BATCH_NORM_EPSILON).any():
            raise GazeFusionError(
                f"{weights} is damaged, or belongs to another .cfg: layer {index} has a negative "
                "variance. Copy both files again."
            )
        stored[index] = StoredFilters(kernels.reshape(layer.kernel_shape), vectors)
    return stored


def weights_bytes(stored: dict[int, StoredFilters]) -> bytes:
    """Return the content of a `.weights` file."""
    parts = (part for each in stored.values() for part in (each.vectors, each.kernels))
    return _HEADER + b"".join(part.astype("<f4").tobytes() for part in parts)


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
        filters = _read_weights(self.weights, self.network)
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
    _check_weights(weights, network)
    return Model(weights, network, _kinds(weights.with_suffix(".names"), network))


def _check_weights(weights: Path, network: Network) -> int:
    """Refuse a file of the wrong length, which Darknet would accept. Return its header's length."""
    with weights.open("rb") as file:
        major, minor = (int.from_bytes(file.read(4), "little") for _ in range(2))
    header = 20 if major * 10 + minor >= 2 else 16
    needed = header + 4 * network.floats
    found = weights.stat().st_size
    if found != needed:
        cause = "It is cut short, or" if found < needed else "It"
        raise GazeFusionError(
            f"{weights} has {found:,} bytes, but its .cfg describes {needed:,}. {cause} belongs to "
            "another network. Copy it again, or download one with `gaze-fusion models fetch`."
        )
    return header


def _read_weights(weights: Path, network: Network) -> dict[int, Filters]:
    """Return each convolution's weights by layer number."""
    return {index: each.folded() for index, each in read_stored(weights, network).items()}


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
