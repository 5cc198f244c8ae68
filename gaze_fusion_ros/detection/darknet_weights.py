"""Reads and writes Darknet's `.weights` file."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.detection.darknet import (
    BATCH_NORM_EPSILON,
    Network,
)
from gaze_fusion_ros.errors import GazeFusionError

_HEADER = np.array([0, 2, 5, 0, 0], "<i4").tobytes()
"""Darknet's version, and a count of images seen that we leave at 0."""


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


def check_weights(weights: Path, network: Network) -> int:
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


def read_stored(weights: Path, network: Network) -> dict[int, StoredFilters]:
    """Return each convolution's numbers as the file has them, by layer number."""
    numbers = np.fromfile(weights, "<f4", offset=check_weights(weights, network))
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


def read_weights(weights: Path, network: Network) -> dict[int, Filters]:
    """Return each convolution's weights by layer number."""
    return {index: each.folded() for index, each in read_stored(weights, network).items()}


def weights_bytes(stored: dict[int, StoredFilters]) -> bytes:
    """Return the content of a `.weights` file."""
    parts = (part for each in stored.values() for part in (each.vectors, each.kernels))
    return _HEADER + b"".join(part.astype("<f4").tobytes() for part in parts)
