"""What an adapter is given of pictures. All of it comes from their pixels, and none from labels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load, save
from torch import Tensor

from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.detection.attention.still import StillGenerator
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.formats.images import read_image
from gaze_fusion_ros.research.language.smolvlm import SmolVlm
from gaze_fusion_ros.samples import Detections, Label
from gaze_fusion_ros.support.arrays import Floats, Image
from gaze_fusion_ros.support.cache import CacheEntry, cache_folder, digest, keep_newest
from gaze_fusion_ros.support.feedback import Progress, silent
from gaze_fusion_ros.support.limits import LABELLED_PICTURES

OBJECT_FEATURES = 5 + len(Label)
"""The box in shares of the picture, the score, and the class."""
_MOST_OBJECTS, _BATCH = 8, 16


@dataclass(frozen=True, slots=True, eq=False)
class Pictures:
    """Parallel tensors, a row a picture."""

    tokens: Tensor
    """The vision tower's."""
    objects: Tensor
    """The detector's surest, and then rows of zeros."""
    attention: Tensor

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, rows: Tensor | slice) -> Pictures:
        return Pictures(self.tokens[rows], self.objects[rows], self.attention[rows])

    def batches(self) -> Iterator[Pictures]:
        """Yield a few at a time, which bounds a network's memory."""
        return (self[start : start + _BATCH] for start in range(0, len(self), _BATCH))


def look_at(
    paths: Sequence[Path], model: SmolVlm, detector_name: str, progress: Progress = silent
) -> Pictures:
    """Run the vision tower, whose output is kept in the cache, the detector and the generator."""
    detector = Detector(DetectorSettings(model=detector_name), one_camera=False)
    generator, cache, rows = StillGenerator.bundled(), cache_folder() / "pictures", []
    for path in paths:
        image = read_image(path)
        key = model.fingerprint, str(image.shape), digest(image.tobytes())
        entry = CacheEntry("tokens", key, ".safetensors", cache)
        tokens = load(entry.read_or_build(partial(_stored_tokens, model, image)))["tokens"]
        found = detector.detect(image)
        objects, attention = _objects(found, image), generator.for_image(image, found)
        rows.append((tokens, torch.from_numpy(objects), torch.from_numpy(attention)))
        progress(len(rows), len(paths))
    keep_newest(cache, LABELLED_PICTURES)
    return Pictures(*(torch.stack(column).float() for column in zip(*rows, strict=True)))


def _stored_tokens(model: SmolVlm, image: Image) -> bytes:
    return save({"tokens": model.picture_tokens(image)})


def _objects(found: Detections, image: Image) -> Floats:
    found = found[np.argsort(-found.scores)[:_MOST_OBJECTS]]
    boxes = found.boxes / np.tile(image.shape[1::-1], 2)
    rows = np.column_stack([boxes, found.scores, np.eye(len(Label))[found.labels]])
    return np.pad(rows, ((0, _MOST_OBJECTS - len(rows)), (0, 0)))
