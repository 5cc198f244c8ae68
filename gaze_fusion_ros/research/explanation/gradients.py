"""One pass of the network, which gives the activations and gradients for each reported object."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from torch import Tensor

from gaze_fusion_ros.detection.classes import Kind
from gaze_fusion_ros.detection.darknet.forward import CandidateFinder
from gaze_fusion_ros.detection.darknet.layers import Convolution
from gaze_fusion_ros.detection.darknet.torch_network import TorchNetwork
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.detection.lookup import darknet_only
from gaze_fusion_ros.detection.plan import Plan, Size, corners
from gaze_fusion_ros.detection.suppression import family_membership
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.samples import Detections
from gaze_fusion_ros.support.arrays import Bools, Floats, Image, Ints
from gaze_fusion_ros.support.torch_threads import one_thread

_PARTS = {
    Kind.CYCLIST: (Kind.PERSON, Kind.BICYCLE),
    Kind.MOTORCYCLIST: (Kind.PERSON, Kind.MOTORCYCLE),
}
"""A rider may be joined from two predictions, and then has the score of the surer one."""
_SAME_OBJECT_IOU = 0.5
_SAME_PLACE_IOU = 0.3
"""Low enough for one part of a rider."""


@dataclass(frozen=True, slots=True, eq=False)
class Targets:
    """The scores that are explained, one row an object."""

    boxes: Floats
    """As the network predicted them, in 0 to 1."""
    kinds: Bools
    """Objects x the model's kinds: those whose scores add up to the object's."""

    def confidences(self, candidates: Floats) -> Floats:
        """Return each object's best score among a back end's candidates, or 0 if it is gone."""
        scores = np.minimum(self.kinds @ candidates[:, 4:].T, 1)
        is_same = iou(self.boxes, corners(candidates).clip(0, 1)) >= _SAME_OBJECT_IOU
        best: Floats = (scores * is_same).max(axis=1)
        return best


def trace(
    found: Detections, candidates: Floats, kinds: Sequence[Kind], size: Size
) -> tuple[Ints, Targets]:
    """Return each object's row among the candidates: the one most like it in box and score.

    None is exactly like it, since boxes are averaged and the detector may run in INT8.
    """
    membership = family_membership(kinds)
    scores = np.clip(candidates[:, 4:] @ membership, 1e-12, 1)
    boxes = corners(candidates).clip(0, 1)
    overlaps = iou(found.boxes / [*size, *size], boxes)
    rows, families = np.zeros((2, len(found)), np.intp)
    for number, (label, score) in enumerate(zip(found.labels, found.scores, strict=True)):
        kind = Kind(label)
        is_allowed = family_membership([kind, *_PARTS.get(kind, ())]).any(axis=0)
        # Where only the band was sure of an object, a neighbour's score is more like its own.
        overlap = overlaps[number, :, None]
        is_in_place = overlap >= min(_SAME_PLACE_IOU, overlap.max())
        likeness = is_in_place * overlap * np.minimum(scores / score, score / scores)
        best = np.where(is_allowed & membership.any(axis=0), likeness, -1).argmax()
        rows[number], families[number] = divmod(int(best), membership.shape[1])
    return rows, Targets(boxes[rows], membership.T[families] > 0)


@dataclass(frozen=True, slots=True, eq=False)
class HeadGradients:
    """The layer that feeds one head, and the objects that this head detected."""

    activations: Tensor
    """Channels x rows x columns."""
    gradients: Tensor
    """Objects x channels: of each object's score, in its own cell. Elsewhere they are zero."""
    cells: Tensor
    """Objects x rows x columns: 1 in each object's own cell, and 0 elsewhere."""


@dataclass(frozen=True, slots=True, eq=False)
class BackwardPass:
    """What the network computed for some objects in one image."""

    found: Detections
    targets: Targets
    heads: tuple[HeadGradients, ...]
    """Only those that detected any of the objects."""
    image_size: Size
    input_size: Size


class Explainer:
    """Finds the gradients of what a detector reports, in the same network in float32."""

    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        plan = detector.plan(Size(1, 1))
        darknet_only(plan.model, "Explaining")
        self._network = _TappedNetwork(plan.in_fp32())

    @one_thread()
    def backpropagate(self, image: Image, found: Detections | None = None) -> BackwardPass:
        """Return the backward pass for these objects of a BGR image, by default all of them."""
        found = self.detector.detect_in_one_view(image) if found is None else found
        size = Size(image.shape[1], image.shape[0])
        plan = self.detector.plan(size)
        plan = replace(plan, image_size=plan.input_size)
        picture = torch.from_numpy(cv2.resize(image, plan.input_size))
        self._network.tapped.clear()
        with torch.enable_grad():
            candidates = CandidateFinder(self._network, plan)(picture[None])
            kinds = list(plan.model.kinds.values())
            rows, targets = trace(found, candidates.detach().numpy(), kinds, size)
            scores = (candidates[rows.tolist(), 4:] * torch.from_numpy(targets.kinds)).sum(dim=1)
            heads, first_row = [], 0
            layers = zip(plan.darknet.network.heads.values(), self._network.tapped, strict=True)
            for head, layer in layers:
                # A head's rows run through the anchors of each cell in turn.
                anchors, cell_count = len(head.anchors_px), layer[0, 0].numel()
                cells = (rows - first_row) // anchors
                if own := np.flatnonzero((cells >= 0) & (cells < cell_count)).tolist():
                    heads.append(_head_gradients(layer, scores[own], cells[own].tolist()))
                first_row += anchors * cell_count
        return BackwardPass(found, targets, tuple(heads), size, plan.input_size)


def _head_gradients(layer: Tensor, scores: Tensor, cells: list[int]) -> HeadGradients:
    gradients = [
        torch.autograd.grad(score, layer, retain_graph=True)[0][0].flatten(1)[:, cell].clone()
        for score, cell in zip(scores, cells, strict=True)
    ]
    marks = torch.nn.functional.one_hot(torch.tensor(cells), layer[0, 0].numel()).float()
    activations = layer.detach()[0].contiguous()
    return HeadGradients(activations, torch.stack(gradients), marks.view(-1, *layer.shape[2:]))


class _TappedNetwork(TorchNetwork):
    """Records gradients only from each head's input on, so a backward pass is one small layer."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan, torch.device("cpu"))
        self.tapped: list[Tensor] = []
        self._last_layers = {index - 1 for index in plan.darknet.network.heads}
        if any(self.kernels[index].shape[2:] != (1, 1) for index in self._last_layers):
            raise GazeFusionError(
                f"{plan.model.name} cannot be explained: the convolution before each [yolo] layer "
                "must have size=1."
            )

    def convolve(self, x: Tensor, index: int, layer: Convolution) -> Tensor:
        if index in self._last_layers:
            self.tapped.append(x := x.detach().requires_grad_())
        return super().convolve(x, index, layer)

    def best_rows(self, rows: Tensor, _scores: Tensor, _count: int) -> Tensor:
        """Keep every row, so that a row's number tells its head and cell."""
        return rows
