"""Training pictures: one or four cuts from the images, each scaled, mirrored and recoloured."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from gaze_fusion_ros.detection.darknet.layers import Network
from gaze_fusion_ros.detection.plan import Size, input_size_for_network
from gaze_fusion_ros.evaluation.images.dataset import LabelledImage
from gaze_fusion_ros.formats.images import read_image
from gaze_fusion_ros.geometry.boxes import area
from gaze_fusion_ros.support.arrays import Floats, Image, Ints

_WINDOW = Size(384, 224)
"""The network is convolutional, so it can learn from parts of its input, which cost less."""
_LOG_ZOOM = np.log([0.6, 1.0, 2.0])
"""Least, commonest and most, against the plain input. The band magnifies by 2."""
_LOG_STRETCH = 0.12
_AIMED_SHARE = 0.75
"""Of the cuts, those placed on a labelled box. The rest lie anywhere, and teach the background."""
_MIN_VISIBLE_SHARE, _MIN_SIDE_PX = 0.3, 3
"""A box that a cut leaves with less is unjudged."""
_BORDER_GREY = (114, 114, 114)
_KEPT_BYTES = 4 << 30
"""Of decoded images. Any beyond are decoded each time."""


@dataclass(frozen=True, slots=True, eq=False)
class TrainingPicture:
    """What the network sees, in BGR, and what it should find there."""

    pixels: Image
    boxes: Floats
    kinds: Ints
    unjudged: Floats


class TrainingPictures:
    """Draws pictures of one size, at the scales at which the detector will see the images."""

    def __init__(self, images: Sequence[LabelledImage], network: Network) -> None:
        self._images = images
        self._inputs = np.array([input_size_for_network(network, each.size) for each in images])
        step_px = max(network.strides)
        sides = np.minimum(self._inputs.max(axis=0), _WINDOW)
        self.size = Size(*(-(-sides // step_px) * step_px).tolist())
        counts = np.bincount(np.concatenate([each.kinds for each in images]))
        self._rarity = 1 / np.sqrt(np.maximum(counts, 1))
        self._decoded: dict[int, Image] = {}
        self._spare_bytes = _KEPT_BYTES

    def draw(self, random: np.random.Generator, mosaic_share: float) -> TrainingPicture:
        """Return a picture that depends on nothing but the arguments."""
        width, height = self.size
        tiles = [(0, 0, width, height)]
        if random.random() < mosaic_share:
            x, y = (random.uniform(0.25, 0.75, 2) * self.size).astype(int)
            tiles = [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]
        pixels = np.empty((height, width, 3), np.uint8)
        boxes, kinds, unjudged = [], [], []
        for left, top, right, bottom in tiles:
            cut = self._cut(random, Size(right - left, bottom - top))
            pixels[top:bottom, left:right] = cut.pixels
            corner = np.array([left, top, left, top])
            boxes.append(cut.boxes + corner)
            kinds.append(cut.kinds)
            unjudged.append(cut.unjudged + corner)
        return TrainingPicture(pixels, np.vstack(boxes), np.hstack(kinds), np.vstack(unjudged))

    def _cut(self, random: np.random.Generator, size: Size) -> TrainingPicture:
        number = int(random.integers(len(self._images)))
        image, pixels = self._images[number], self._pixels(number)
        zoom = np.exp(random.triangular(*_LOG_ZOOM) + random.uniform(-1, 1, 2) * _LOG_STRETCH)
        scale = zoom * self._inputs[number] / image.size
        spare = scale * image.size - size
        corner = random.random(2) * spare
        if len(image.kinds) and random.random() < _AIMED_SHARE:
            odds = self._rarity[image.kinds]
            box = image.boxes[random.choice(len(odds), p=odds / odds.sum())]
            corner = (box[:2] + box[2:]) / 2 * scale - random.uniform(0.1, 0.9, 2) * size
            corner = corner.clip(np.minimum(spare, 0), np.maximum(spare, 0))
        shift = -corner
        if random.random() < 0.5:
            scale[0], shift[0] = -scale[0], size.width - shift[0]

        # Boxes count from the first pixel's corner, and OpenCV from its centre.
        gain = scale * image.size / pixels.shape[1::-1]
        matrix = np.column_stack([np.diag(gain), shift + (gain - 1) / 2])
        warped = cv2.warpAffine(pixels, matrix, size, borderValue=_BORDER_GREY)

        whole = _moved(np.vstack([image.boxes, image.unjudged]), scale, shift)
        boxes = whole.clip(0, [*size, *size])
        shortest = (boxes[:, 2:] - boxes[:, :2]).min(axis=1)
        counts = (area(boxes) >= _MIN_VISIBLE_SHARE * area(whole)) & (shortest >= _MIN_SIDE_PX)
        counts[len(image.kinds) :] = False
        return TrainingPicture(
            np.asarray(cv2.transform(warped, _recolouring(random)), np.uint8),
            boxes[counts],
            image.kinds[counts[: len(image.kinds)]],
            boxes[~counts & (shortest > 0)],
        )

    def _pixels(self, number: int) -> Image:
        """Return an image, with no more pixels than the greatest zoom can use."""
        if number in self._decoded:
            return self._decoded[number]
        image = self._images[number]
        pixels, most = read_image(image.path), self._inputs[number] * np.exp(_LOG_ZOOM[-1])
        if (most < image.size).all():
            pixels = np.asarray(cv2.resize(pixels, most.astype(int).tolist()), np.uint8)
        if pixels.nbytes <= self._spare_bytes:
            self._decoded[number] = pixels
            self._spare_bytes -= pixels.nbytes
        return pixels


def _moved(boxes: Floats, scale: Floats, shift: Floats) -> Floats:
    """Sort the corners afresh, since a mirror swaps left and right."""
    return np.sort(boxes.reshape(-1, 2, 2) * scale + shift, axis=1).reshape(-1, 4)


def _recolouring(random: np.random.Generator) -> Floats:
    """Return an affine map of colours that changes saturation, tint, contrast and brightness."""
    saturation = random.uniform(0.5, 1.5)
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    gains = np.exp(random.uniform(-0.35, 0.3) + random.uniform(-0.08, 0.08, 3))
    return np.column_stack([gains[:, None] * mixing, np.full(3, random.uniform(-15, 15))])
