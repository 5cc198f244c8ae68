"""Pictures and their labels as tensors. `Inputs` are made without the labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TypeVar

import cv2
import numpy as np
import torch
from torch import Tensor

from gaze_fusion_ros.detection.attention.still import StillGenerator
from gaze_fusion_ros.detection.classes import Kind, road_users, without_machines
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.attention_maps import read_map
from gaze_fusion_ros.formats.images import read_image
from gaze_fusion_ros.formats.tables.picture_labels import Box, PictureLabels
from gaze_fusion_ros.research.axanet.boxes import from_pixels, in_pixels, iou
from gaze_fusion_ros.research.axanet.encoder import GRID, Encoded, ImageEncoder, feature_folder
from gaze_fusion_ros.support.arrays import Floats, Image
from gaze_fusion_ros.support.cache import keep_newest
from gaze_fusion_ros.support.feedback import Progress, silent
from gaze_fusion_ros.support.limits import LABELLED_PICTURES

UNKNOWN = -100
"""A class that is not labelled."""
_MAP_SIZE = (4 * GRID[1], 4 * GRID[0])
_SURE_SCORE = 0.9
"""DETR's usual threshold."""
_LEAST_FIT = 0.002

_Self = TypeVar("_Self", bound="_Rows")


@dataclass(frozen=True, eq=False)
class _Rows:
    """Tensors that have a row for each picture."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self: _Self, rows: Tensor | slice) -> _Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def joined(cls: type[_Self], parts: Sequence[_Self]) -> _Self:
        return cls(*(torch.cat([getattr(p, field.name) for p in parts]) for field in fields(cls)))


@dataclass(frozen=True, eq=False)
class Inputs(_Rows):
    """What the network sees. The first three have a column for each cell of `GRID`."""

    tokens: Tensor
    boxes: Tensor
    """Of the object that DETR finds there, or of the cell itself where it finds none."""
    scores: Tensor
    """That object's, as in `Encoded`."""
    maps: Tensor
    """Of attention."""

    @staticmethod
    def of(encoded: Encoded, attention: Floats) -> Inputs:
        """Return one row."""
        centres = torch.cartesian_prod(*((torch.arange(n) + 0.5) / n for n in GRID)).flip(1)
        cells = torch.cat([centres, (1 / torch.tensor(GRID[::-1])).expand_as(centres)], 1)
        fit, best = (iou(cells[:, None], encoded.boxes) * encoded.scores.sum(1)).max(1)
        is_found = (fit > _LEAST_FIT)[:, None]
        return Inputs(
            encoded.tokens[None],
            encoded.boxes[best].where(is_found, cells)[None],
            (encoded.scores[best] * is_found)[None],
            torch.from_numpy(_resized(attention))[None],
        )


@dataclass(frozen=True, eq=False)
class Targets(_Rows):
    """The labels: classes that may be `UNKNOWN`, and boxes that may be NaN."""

    hazard: Tensor
    hazard_box: Tensor
    affordance: Tensor
    anomaly: Tensor
    anomaly_box: Tensor

    def labelled(self) -> list[str]:
        """Return the fields that are known for any picture."""
        return [each.name for each in fields(self) if is_known(getattr(self, each.name)).any()]


def is_known(labels: Tensor) -> Tensor:
    """Tell which pictures have this class or box."""
    return labels[:, 0].isfinite() if labels.ndim == 2 else labels != UNKNOWN


def predicted_attention(generator: StillGenerator, image: Image, encoded: Encoded) -> Floats:
    """Return the generator's map, given the pixels and all that DETR is sure of."""
    scores, kinds = encoded.scores.max(1)
    is_sure = (scores > _SURE_SCORE) & (kinds < len(Kind))
    boxes = in_pixels(encoded.boxes[is_sure], image.shape[1], image.shape[0])
    found = road_users(boxes.numpy(), scores[is_sure].numpy(), kinds[is_sure].numpy())
    return generator.for_image(image, without_machines(found))


def hazard_classes(rows: Sequence[PictureLabels]) -> list[str]:
    """Return the names that the table uses."""
    return sorted({row.hazard for row in rows if row.hazard})


def read_inputs(
    rows: Sequence[PictureLabels],
    encoder: ImageEncoder,
    generator: StillGenerator,
    progress: Progress = silent,
) -> Inputs:
    """Encode the pictures, by way of the cache. Each gets its own map, or else the generator's."""
    # These come first, so that a bad one shows before the long work.
    own_maps = [_resized(read_map(row.attention)) if row.attention else None for row in rows]
    inputs = []
    for row, own in zip(rows, own_maps, strict=True):
        image = read_image(row.image)
        encoded = encoder.cached(image)
        attention = predicted_attention(generator, image, encoded) if own is None else own
        inputs.append(Inputs.of(encoded, attention))
        progress(len(inputs), len(rows))
    keep_newest(feature_folder(), LABELLED_PICTURES)
    return Inputs.joined(inputs)


def read_targets(rows: Sequence[PictureLabels]) -> Targets:
    """Return the labels. Every picture is opened, so a bad one shows before the long work."""
    classes = hazard_classes(rows)
    return Targets.joined([_targets(row, classes) for row in rows])


def _resized(attention: Floats) -> Floats:
    return np.asarray(cv2.resize(attention, _MAP_SIZE, interpolation=cv2.INTER_AREA))


def _targets(row: PictureLabels, classes: list[str]) -> Targets:
    height, width, _ = read_image(row.image).shape

    def box(corners: Box | None) -> Tensor:
        if corners is None:
            return torch.full((1, 4), torch.nan)
        shares = from_pixels(corners, width, height)
        if (shares[2:] * torch.tensor([width, height]) <= 1).any():
            raise GazeFusionError(
                f"The box {', '.join(f'{c:g}' for c in corners)} covers next to nothing of "
                f"{row.image}, which is {width}x{height}. Give its left, top, right and bottom "
                "in pixels."
            )
        return shares[None]

    def label(number: int | None) -> Tensor:
        return torch.tensor([UNKNOWN if number is None else int(number)])

    hazard = label(classes.index(row.hazard) if row.hazard else None)
    return Targets(
        hazard, box(row.hazard_box), label(row.affordance), label(row.anomaly), box(row.anomaly_box)
    )
