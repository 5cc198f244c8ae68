"""The detector's forward pass over weights that learn, and YOLOv4's loss on its outputs."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from gaze_fusion_ros.detection.classes import Kind
from gaze_fusion_ros.detection.darknet.forward import centres_and_sizes, priors_px, run_network
from gaze_fusion_ros.detection.darknet.layers import (
    BATCH_NORM_EPSILON,
    BOX_FIELDS,
    Convolution,
    Network,
)
from gaze_fusion_ros.detection.darknet.model import StoredFilters
from gaze_fusion_ros.detection.darknet.torch_network import TorchOps
from gaze_fusion_ros.detection.plan import Size, corners
from gaze_fusion_ros.geometry.boxes import area, intersection, iou
from gaze_fusion_ros.learning.detector.mosaic import TrainingPicture
from gaze_fusion_ros.support.arrays import Bools, Floats, Image, Ints
from gaze_fusion_ros.support.torch_precision import cpu_has_bfloat16

_STATISTICS_MOMENTUM = 0.03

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


def fastest_hardware() -> tuple[torch.device, torch.dtype]:
    """Return where to train, and in bfloat16 where the hardware has it: emulation is slower."""
    if torch.cuda.is_available():
        device, is_native = "cuda", torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        device, is_native = "cpu", cpu_has_bfloat16()
    return torch.device(device), torch.bfloat16 if is_native else torch.float32


class TrainableNetwork(TorchOps):
    """Carries out `Ops` with batch normalisation unfolded. Weights and heads stay in float32."""

    def __init__(
        self,
        layout: Network,
        stored: dict[int, StoredFilters],
        frozen_stride: int,
        hardware: tuple[torch.device, torch.dtype],
    ) -> None:
        super().__init__(*hardware)
        self.layout = layout
        self.is_learning = True
        """If so, batch normalisation uses each batch's statistics, and updates its own."""
        coarser = (i for i, stride in enumerate(layout.strides) if stride > frozen_stride)
        self._before_heads = {index - 1 for index in layout.heads}
        self._first_learning = min(next(coarser, len(layout.layers)), *self._before_heads)
        self._kernels: dict[int, Tensor] = {}
        self._vectors: dict[int, list[Tensor]] = {}
        for index, filters in stored.items():
            kernels = self.constant(filters.kernels).contiguous(memory_format=torch.channels_last)
            self._kernels[index] = kernels
            self._vectors[index] = [self.constant(row) for row in filters.vectors]
            for tensor in (kernels, *self._vectors[index][:2]):
                tensor.requires_grad_(index >= self._first_learning)

    @property
    def tensors(self) -> list[Tensor]:
        """Every number of the network, learning or not."""
        return [*self._kernels.values(), *(row for rows in self._vectors.values() for row in rows)]

    def predict(self, pictures: Image) -> Tensor:
        """Map a batch of BGR pictures to raw rows: pictures x predictions x fields."""
        rgb = torch.from_numpy(np.take(pictures, (2, 1, 0), axis=-1)).to(self.device)
        heads = run_network(self, self.layout, self.to_features(rgb))
        fields = BOX_FIELDS + next(iter(self.layout.heads.values())).classes
        return self.join([self.to_rows(x, fields).view(len(rgb), -1, fields) for x in heads], 1)

    def convolve(self, x: Tensor, index: int, layer: Convolution) -> Tensor:
        """Apply the convolution with this layer number, its normalisation and its activation."""
        x = x.to(torch.float32 if index in self._before_heads else self.dtype)
        shifts, *normalisation = self._vectors[index]
        kernels, biases = self._kernels[index], None if normalisation else shifts.to(x.dtype)
        x = functional.conv2d(
            x, kernels.to(x.dtype), biases, layer.stride, layer.padding, groups=layer.groups
        )
        if normalisation:
            scales, means, variances = normalisation
            learns = self.is_learning and index >= self._first_learning
            x = functional.batch_norm(
                x,
                means,
                variances,
                scales,
                shifts,
                learns,
                _STATISTICS_MOMENTUM,
                BATCH_NORM_EPSILON,
            )
        return self.activate(x, layer)

    def stored(self) -> dict[int, StoredFilters]:
        """Return the weights as a file has them."""
        return {
            index: StoredFilters(
                kernels.numpy(force=True), torch.stack(self._vectors[index]).numpy(force=True)
            )
            for index, kernels in self._kernels.items()
        }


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

    def __call__(self, rows: Tensor, pictures: Sequence[TrainingPicture]) -> Tensor:
        """Return the loss for each true box. `rows` is pictures x predictions x fields."""
        pairs = [self._assign(picture.boxes) for picture in pictures]
        which = np.repeat(np.arange(len(pairs)), [len(places) for places, _ in pairs])
        places = np.hstack([places for places, _ in pairs])
        owners = [(picture, truths) for picture, (_, truths) in zip(pictures, pairs, strict=True)]
        boxes = self._ops.constant(np.vstack([each.boxes[truths] for each, truths in owners]))
        kinds = np.hstack([each.kinds[truths] for each, truths in owners])

        chosen = rows[which, places]
        overlaps, box_losses = complete_iou_loss(*self._decode(chosen, places), boxes)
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
        total = _BOX_WEIGHT * box_losses.sum() + object_loss + class_loss
        return total / max(len(places), len(pictures))

    def _assign(self, boxes: Floats) -> tuple[Ints, Ints]:
        """Return the predictions that are to find a box, and each one's box."""
        centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
        near = abs(centres[:, :1] - self._middles_px[:, 0]) <= self._reaches_px
        near &= abs(centres[:, 1:] - self._middles_px[:, 1]) <= self._reaches_px
        truths, places = np.nonzero(near)
        log_ratios = abs(np.log(sizes[truths] / self._anchors_px[places])).max(axis=1)
        least = np.full(len(boxes), np.inf)
        np.minimum.at(least, truths, log_ratios)
        fits = log_ratios <= np.maximum(least[truths], math.log(_MAX_ANCHOR_RATIO))
        # Where two boxes want one prediction, the nearer gets it.
        distances = np.hypot(*(centres[truths] - self._middles_px[places]).T)
        order = np.flatnonzero(fits)[np.argsort(distances[fits], kind="stable")]
        taken, firsts = np.unique(places[order], return_index=True)
        return taken, truths[order][firsts]

    def _spared(self, rows: Tensor, pictures: Sequence[TrainingPicture]) -> Bools:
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
