"""YOLOv4's loss: CIoU for boxes, and cross-entropy for objectness and for smoothed classes."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from gaze_fusion_ros.detection.classes import Kind
from gaze_fusion_ros.detection.darknet.forward import centres_and_sizes, priors_px
from gaze_fusion_ros.detection.darknet.layers import BOX_FIELDS
from gaze_fusion_ros.detection.plan import Size, corners
from gaze_fusion_ros.geometry.boxes import area, intersection, iou
from gaze_fusion_ros.learning.detector.mosaic import Picture
from gaze_fusion_ros.learning.detector.trainable import TrainableNetwork
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints

_BOX_WEIGHT = 4.0
_MAX_ANCHOR_RATIO = 2.2
"""Besides the anchor that fits a box best, all learn it whose sides are within this ratio."""
_REACH = 0.4
"""Of the range of a prediction's centre, to each side. Beyond it, the sigmoid saturates."""
_SPARED_IOU, _SPARED_INSIDE = 0.7, 0.5
"""A prediction goes unpunished if it fits a box so well, or lies so far in an unjudged region."""
_FAINT_LOGIT = -4.0
"""A prediction with less objectness loses too little to be worth sparing."""
_MAX_LOGIT = 8.0
"""Keeps the size of a wild prediction finite."""


class Loss:
    """For pictures of one size."""

    def __init__(
        self, network: TrainableNetwork, kinds: Sequence[Kind], size: Size, smoothing: float
    ) -> None:
        self._ops, self._kinds, self._smoothing = network, np.array(kinds), smoothing
        layout = network.layout
        priors = priors_px(layout, size)
        self._priors = network.constant(priors)
        offsets, gains, self._anchors_px = np.hsplit(priors, 3)
        self._middles_px = offsets + gains / 2
        strides = [(layout.strides[i], len(head.anchors_px)) for i, head in layout.heads.items()]
        cells_px = np.hstack([np.full(n * math.prod(size) // s**2, s) for s, n in strides])
        self._reaches_px = np.maximum(cells_px / 2, _REACH * gains[:, 0])

    def __call__(self, rows: Tensor, pictures: Sequence[Picture]) -> Tensor:
        """Return the loss for each true box. `rows` is pictures x predictions x fields."""
        pairs = [self._assign(picture.boxes) for picture in pictures]
        which = np.repeat(np.arange(len(pairs)), [len(places) for places, _ in pairs])
        places = np.hstack([places for places, _ in pairs])
        owners = [(picture, truths) for picture, (_, truths) in zip(pictures, pairs, strict=True)]
        boxes = self._ops.constant(np.vstack([each.boxes[truths] for each, truths in owners]))
        kinds = np.hstack([each.kinds[truths] for each, truths in owners])

        chosen = rows[which, places]
        overlaps, misfits = complete_iou_loss(*self._decode(chosen, places), boxes)
        classes = (kinds[:, None] == self._kinds) * (1 - self._smoothing) + self._smoothing / 2
        class_loss = cross_entropy(
            chosen[:, BOX_FIELDS:], self._ops.constant(classes), reduction="sum"
        )
        weights = self._ops.constant(1.0 - self._spared(rows.detach(), pictures))
        weights[which, places] = 1
        # A better box is to score higher, so that it wins the suppression.
        objectness = torch.zeros_like(weights)
        objectness[which, places] = (1 + overlaps.detach()) / 2
        object_loss = cross_entropy(rows[..., 4], objectness, weights, reduction="sum")
        total = _BOX_WEIGHT * misfits.sum() + object_loss + class_loss
        return total / max(len(places), len(pictures))

    def _assign(self, boxes: Floats) -> tuple[Ints, Ints]:
        """Return the predictions that are to find a box, and each one's box."""
        centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
        near = abs(centres[:, :1] - self._middles_px[:, 0]) <= self._reaches_px
        near &= abs(centres[:, 1:] - self._middles_px[:, 1]) <= self._reaches_px
        truths, places = np.nonzero(near)
        misfits = abs(np.log(sizes[truths] / self._anchors_px[places])).max(axis=1)
        least = np.full(len(boxes), np.inf)
        np.minimum.at(least, truths, misfits)
        fits = misfits <= np.maximum(least[truths], math.log(_MAX_ANCHOR_RATIO))
        # Where two boxes want one prediction, the nearer gets it.
        distances = np.hypot(*(centres[truths] - self._middles_px[places]).T)
        order = np.flatnonzero(fits)[np.argsort(distances[fits], kind="stable")]
        taken, firsts = np.unique(places[order], return_index=True)
        return taken, truths[order][firsts]

    def _spared(self, rows: Tensor, pictures: Sequence[Picture]) -> Bools:
        spared: Bools = (rows[..., 4] > _FAINT_LOGIT).cpu().numpy()
        which, places = np.nonzero(spared)
        boxes = corners(torch.cat(self._decode(rows[which, places], places), 1).cpu().numpy())
        for number, picture in enumerate(pictures):
            own = boxes[which == number]
            fits = iou(own, picture.boxes).max(axis=1, initial=0) > _SPARED_IOU
            inside = intersection(own, picture.unjudged).max(axis=1, initial=0)
            spared[number, places[which == number]] = fits | (inside > _SPARED_INSIDE * area(own))
        return spared

    def _decode(self, rows: Tensor, places: Ints) -> tuple[Tensor, Tensor]:
        rows = rows.clamp(max=_MAX_LOGIT)
        return centres_and_sizes(self._ops, rows, rows.sigmoid(), self._priors[places].chunk(3, 1))


def complete_iou_loss(centres: Tensor, sizes: Tensor, truths: Tensor) -> tuple[Tensor, Tensor]:
    """Return each prediction's IoU with its true box, and its CIoU loss (Zheng et al., 2020)."""
    first, last = centres - sizes / 2, centres + sizes / 2
    true_first, true_last = truths[:, :2], truths[:, 2:]
    true_sizes = true_last - true_first
    shared = (last.minimum(true_last) - first.maximum(true_first)).clamp(min=0).prod(dim=1)
    overlaps = shared / (sizes.prod(dim=1) + true_sizes.prod(dim=1) - shared)
    hull = last.maximum(true_last) - first.minimum(true_first)
    apart = (centres - (true_first + true_last) / 2).square().sum(dim=1) / hull.square().sum(dim=1)
    shape = (2 / math.pi * (torch.atan2(*sizes.T) - torch.atan2(*true_sizes.T))).square()
    trade_off = (shape / (1 - overlaps + shape + 1e-7)).detach()
    return overlaps, 1 - overlaps + apart + trade_off * shape
