"""DETR as AxANet's frozen image encoder. What it makes of a picture is kept in the user's cache."""

from __future__ import annotations

from dataclasses import dataclass, fields
from pathlib import Path

import cv2
import torch
from safetensors.torch import load, save
from torch import Tensor

from gaze_fusion_ros.detection.classes import Kind, kind_of
from gaze_fusion_ros.detection.onnx.timm_resnet import without_timm
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.research.pretrained import from_pretrained, frozen_model
from gaze_fusion_ros.support.arrays import Image
from gaze_fusion_ros.support.cache import CacheEntry, cache_folder, digest

GRID = (11, 20)
"""The rows and columns of image tokens. Every picture is stretched to fit them."""
_STRIDE_PX = 32
_MEAN, _SIGMA = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


@dataclass(frozen=True, eq=False)
class Encoded:
    """One picture, as DETR sees it."""

    tokens: Tensor
    """Its encoder's, row by row."""
    boxes: Tensor
    """Of its decoder's queries: centre, width and height, in shares of the picture."""
    scores: Tensor
    """Each query's probability of each `Kind`, and last of any other object."""


def feature_folder() -> Path:
    """Return the part of the cache that has a file for each encoded picture."""
    return cache_folder() / "axanet"


class ImageEncoder:
    """A pretrained DETR, by its name on Hugging Face or from a folder."""

    def __init__(self, source: str) -> None:
        config = from_pretrained("AutoConfig", source)
        if config.model_type != "detr" or config.dilation:
            raise GazeFusionError(
                f"{source} is no plain DETR. Give one such as facebook/detr-resnet-50."
            )
        as_stored, _ = config.get_config_dict(config.name_or_path, local_files_only=True)
        stored, names = without_timm(as_stored)
        self._detr = frozen_model(
            "DetrForObjectDetection",
            source,
            config=config.from_dict(stored),
            key_mapping=names,
            dtype=torch.float32,
        )
        self.channels: int = config.d_model
        kinds = [kind_of(config.id2label[number]) for number in range(config.num_labels)]
        self._columns = torch.tensor([len(Kind) if kind is None else kind for kind in kinds])
        # Without the weights' names, which transformers changes between its releases.
        tensors = *self._detr.state_dict().values(), self._columns
        self.checksum = digest(
            "".join(sorted(digest(t.numpy().tobytes()) for t in tensors)).encode()
        )
        self._detr.to(memory_format=torch.channels_last)

    @torch.no_grad()
    def encode(self, image: Image) -> Encoded:
        """Run DETR on a BGR picture."""
        size_px = GRID[1] * _STRIDE_PX, GRID[0] * _STRIDE_PX
        rgb = torch.from_numpy(cv2.resize(image, size_px, interpolation=cv2.INTER_AREA)).flip(2)
        found = self._detr(((rgb / 255 - _MEAN) / _SIGMA)[None].permute(0, 3, 1, 2))
        by_class = found.logits[0].softmax(1)[:, :-1]
        scores = torch.zeros(len(by_class), len(Kind) + 1).index_add(1, self._columns, by_class)
        return Encoded(found.encoder_last_hidden_state[0].half(), found.pred_boxes[0], scores)

    def cached(self, image: Image) -> Encoded:
        """Do the same, unless these weights and classes have met these pixels before."""

        def build() -> bytes:
            encoded = self.encode(image)
            return save({field.name: getattr(encoded, field.name) for field in fields(Encoded)})

        key = self.checksum, digest(image.tobytes()), repr((image.shape, GRID))
        entry = CacheEntry("image", key, ".safetensors", feature_folder())
        return Encoded(**load(entry.read_or_build(build)))
