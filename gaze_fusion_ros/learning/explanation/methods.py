"""The five methods, as in "Human Attention-Guided Explainable AI for Computer Vision Models"."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import astuple

import numpy as np
import torch
from torch import Tensor

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.learning.explanation.choices import INITIAL, HagParameters, Method
from gaze_fusion_ros.learning.explanation.evidence import Evidence, HeadEvidence
from gaze_fusion_ros.learning.explanation.hag_xai import HagTerms, hag_xai, object_maps, resized
from gaze_fusion_ros.learning.threads import one_thread

_TINY = 1e-30
"""A sure object's gradients are minute, so anything larger would fade it out."""


@one_thread()
def heat_map(
    evidence: Evidence,
    method: Method,
    parameters: HagParameters = INITIAL,
    size: Size | None = None,
) -> Floats:
    """Return a map of the image's size, or of this one. Its peak is 1, unless all of it is 0."""
    size = size or evidence.image_size
    total = torch.zeros(size.height, size.width)
    if method is Method.HAG_XAI:
        total += resized(hag_xai(HagTerms.of(evidence), torch.tensor(astuple(parameters))), size)
    else:
        for head in evidence.heads:
            total += resized(_min_max(_OBJECT_MAPS[method](head).relu()).sum(dim=0), size)
    heat: Floats = np.maximum(total.numpy(), 0)
    return heat / max(float(heat.max()), _TINY)


@one_thread()
def blank_objects(evidence: Evidence, method: Method, parameters: HagParameters = INITIAL) -> int:
    """Count the objects that add nothing to the map, as the method's ReLU cuts all of theirs."""
    if method is Method.HAG_XAI:
        groups = [object_maps(HagTerms.of(evidence), torch.tensor(astuple(parameters)))]
    else:
        groups = [_OBJECT_MAPS[method](head) for head in evidence.heads]
    return sum(int((maps.amax(dim=(1, 2)) <= 0).sum()) for maps in groups)


def _grad_cam(head: HeadEvidence) -> Tensor:
    """Weigh each channel by its mean gradient. The mean's divisor cancels in the scaling."""
    return _weighted(head, head.gradients)


def _grad_cam_plus(head: HeadEvidence) -> Tensor:
    """Use Chattopadhay et al. (2018), Eq. 19, with the squared gradient cancelled."""
    divisors = 2 + head.activations.sum(dim=(1, 2)) * head.gradients
    return _weighted(head, torch.where(divisors != 0, head.gradients.relu() / divisors, 0))


def _fullgrad_cam(head: HeadEvidence) -> Tensor:
    return head.cells * _weighted(head, head.gradients)


def _fullgrad_cam_plus(head: HeadEvidence) -> Tensor:
    return head.cells * _weighted(head, head.gradients.relu())


def _weighted(head: HeadEvidence, weights: Tensor) -> Tensor:
    return torch.tensordot(weights, head.activations, dims=1)  # type: ignore[no-any-return]


def _min_max(maps: Tensor) -> Tensor:
    maps = maps - maps.amin(dim=(1, 2), keepdim=True)
    return maps / (maps.amax(dim=(1, 2), keepdim=True) + _TINY)


_OBJECT_MAPS: dict[Method, Callable[[HeadEvidence], Tensor]] = {
    Method.GRAD_CAM: _grad_cam,
    Method.GRAD_CAM_PLUS: _grad_cam_plus,
    Method.FULLGRAD_CAM: _fullgrad_cam,
    Method.FULLGRAD_CAM_PLUS: _fullgrad_cam_plus,
}
