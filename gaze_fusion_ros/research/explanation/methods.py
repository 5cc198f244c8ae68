"""The five methods of "Human Attention-Guided Explainable AI for Computer Vision Models"."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import astuple, dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.research.explanation.gradients import Evidence, HeadEvidence
from gaze_fusion_ros.research.explanation.parameters import INITIAL, HagParameters, Method
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.torch_threads import one_thread

CELL_PX = 8
"""Input pixels to a cell of the grid: the paper's finest head, for which it gives the variances."""
_KERNEL_RADIUS = 10
_EPSILON = 1e-6

_TINY = 1e-30
"""A sure object's gradients are minute, so anything larger would fade it out."""


@dataclass(frozen=True, slots=True, eq=False)
class HagTerms:
    """All that HAG-XAI needs of an image, on one grid for all heads.

    An object's gradient lies in one cell, and the learned activations are linear on each side of
    zero. So the sum over the channels can be taken once, before the parameters are known.
    """

    products: Tensor
    """Objects x 2 x 2 x rows x columns: the sum over channels of gradient times activation, for
    the positive and the negative part of the first, and then of the second."""
    cells: Tensor
    """Objects x rows x columns: where each object's gradient lies."""

    @staticmethod
    def of(evidence: Evidence) -> HagTerms:
        """Return the terms of an image."""
        grid = Size(*(max(side // CELL_PX, 1) for side in evidence.input_size))
        products, cells = [torch.zeros(0, 2, 2, *grid[::-1])], [torch.zeros(0, *grid[::-1])]
        for head in evidence.heads:
            # The scale cancels in the end. Without it, epsilon would fade out the surest objects.
            gradients = _by_sign(functional.normalize(head.gradients, eps=1e-30))
            sums = torch.einsum("gok,akyx->ogayx", gradients, _by_sign(head.activations))
            products.append(resized(sums, grid))
            cells.append(resized(head.cells, grid))
        return HagTerms(torch.cat(products), torch.cat(cells))


def hag_xai(terms: HagTerms, parameters: Tensor) -> Tensor:
    """Return the unscaled map on the grid. The parameters are in the order of `HagParameters`."""
    objects = object_maps(terms, parameters)
    # Each object weighs the same, since people look no less at a small one.
    objects = objects / (objects.sum(dim=(1, 2), keepdim=True) + _EPSILON)
    return _smoothed(objects.sum(dim=0), parameters[-2:])


def object_maps(terms: HagTerms, parameters: Tensor) -> Tensor:
    """Return each object's map, before it is scaled and smoothed."""
    activation_slopes, gradient_slopes, gradient_kernel, _ = parameters.view(4, 2)
    slopes = torch.outer(gradient_slopes, activation_slopes)
    responses = (terms.products * slopes[:, :, None, None]).sum(dim=(1, 2))
    return (_smoothed(terms.cells, gradient_kernel) * responses).relu()


def resized(maps: Tensor, size: Size) -> Tensor:
    """Scale the last two axes bilinearly."""
    flat = maps.reshape(1, -1, *maps.shape[-2:])
    scaled: Tensor = functional.interpolate(flat, (size.height, size.width), mode="bilinear")
    return scaled.reshape(*maps.shape[:-2], size.height, size.width)


def _by_sign(values: Tensor) -> Tensor:
    return torch.stack([values.clamp(min=0), values.clamp(max=0)])


def _smoothed(maps: Tensor, kernel: Tensor) -> Tensor:
    """Convolve with a 21 x 21 Gaussian, as one banded matrix for each axis."""
    amplitude, variance = kernel

    def band(length: int) -> Tensor:
        offsets = torch.arange(length)[:, None] - torch.arange(length)
        # The floor keeps out denormal numbers, which are very slow.
        exponents = (-offsets.square() / (2 * variance.abs() + _EPSILON)).clamp(min=-30)
        weights: Tensor = exponents.exp() * (offsets.abs() <= _KERNEL_RADIUS)
        return weights

    smoothed: Tensor = amplitude * (band(maps.shape[-2]) @ maps @ band(maps.shape[-1]))
    return smoothed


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
