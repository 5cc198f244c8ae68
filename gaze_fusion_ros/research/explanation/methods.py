"""Heat maps of what a detector responded to, and their faithfulness.

The five methods are those of "Human Attention-Guided Explainable AI for Computer Vision Models".
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import astuple, dataclass, fields

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.detection.workers import WorkerPool
from gaze_fusion_ros.geometry.boxes import area
from gaze_fusion_ros.research.explanation.gradients import BackwardPass, HeadGradients
from gaze_fusion_ros.research.explanation.parameters import INITIAL, HagParameters
from gaze_fusion_ros.support.arrays import Floats, Image, Ints
from gaze_fusion_ros.support.explanation_method import Method
from gaze_fusion_ros.support.torch_threads import one_thread

CELL_PX = 8
"""Input pixels to a cell of the grid: the paper's finest head, for which it gives the variances."""
_KERNEL_RADIUS = 10
_EPSILON = 1e-6

_TINY = 1e-30
"""A sure object's gradients are minute, so anything larger would fade it out."""

STEPS = 100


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
    def of(backward: BackwardPass) -> HagTerms:
        """Return the terms of an image."""
        grid = Size(*(max(side // CELL_PX, 1) for side in backward.input_size))
        products, cells = [torch.zeros(0, 2, 2, *grid[::-1])], [torch.zeros(0, *grid[::-1])]
        for head in backward.heads:
            # The scale cancels in the end. Without it, epsilon would fade out the surest objects.
            gradients = _by_sign(functional.normalize(head.gradients, eps=1e-30))
            sums = torch.einsum("gok,akyx->ogayx", gradients, _by_sign(head.activations))
            products.append(resized(sums, grid))
            cells.append(resized(head.cells, grid))
        return HagTerms(torch.cat(products), torch.cat(cells))


def hag_xai(terms: HagTerms, parameters: Tensor) -> Tensor:
    """Return the unscaled map on the grid. The parameters are in the order of `HagParameters`."""
    objects = _object_maps(terms, parameters)
    # Each object weighs the same, since people look no less at a small one.
    objects = objects / (objects.sum(dim=(1, 2), keepdim=True) + _EPSILON)
    return _smoothed(objects.sum(dim=0), parameters[-2:])


def resized(maps: Tensor, size: Size) -> Tensor:
    """Scale the last two axes bilinearly."""
    flat = maps.reshape(1, -1, *maps.shape[-2:])
    scaled: Tensor = functional.interpolate(flat, (size.height, size.width), mode="bilinear")
    return scaled.reshape(*maps.shape[:-2], size.height, size.width)


@one_thread()
def heat_map(
    backward: BackwardPass,
    method: Method,
    parameters: HagParameters = INITIAL,
    size: Size | None = None,
) -> Floats:
    """Return a map of the image's size, or of this one. Its peak is 1, unless all of it is 0."""
    size = size or backward.image_size
    total = torch.zeros(size.height, size.width)
    if method is Method.HAG_XAI:
        total += resized(hag_xai(HagTerms.of(backward), torch.tensor(astuple(parameters))), size)
    else:
        for head in backward.heads:
            total += resized(_min_max(_OBJECT_MAPS[method](head).relu()).sum(dim=0), size)
    heat: Floats = np.maximum(total.numpy(), 0)
    return heat / max(float(heat.max()), _TINY)


@one_thread()
def blank_objects(
    backward: BackwardPass, method: Method, parameters: HagParameters = INITIAL
) -> int:
    """Count the objects that add nothing to the map, as the method's ReLU cuts all of theirs."""
    if method is Method.HAG_XAI:
        groups = [_object_maps(HagTerms.of(backward), torch.tensor(astuple(parameters)))]
    else:
        groups = [_OBJECT_MAPS[method](head) for head in backward.heads]
    return sum(int((maps.amax(dim=(1, 2)) <= 0).sum()) for maps in groups)


@dataclass(frozen=True, slots=True)
class Faithfulness:
    """Areas under the curves of the objects' mean score, each between 0 and 1."""

    insertion_auc: float
    """As pixels appear on black. Higher is better."""
    deletion_auc: float
    """As pixels turn into random colours. Lower is better."""


def faithfulness(
    detector: Detector, image: Image, backward: BackwardPass, heat: Floats, steps: int = STEPS
) -> Faithfulness | None:
    """Insert and delete as many pixels as the boxes hold, hottest first. None without objects."""
    if not len(backward.found):
        return None
    plan = detector.plan(backward.image_size)
    backend = detector.backend(plan)
    # The pixels are those that the back end is given, so no step has to scale the image again.
    picture = np.asarray(cv2.resize(image, plan.image_size), np.uint8)
    share = min(area(backward.found.boxes).sum() / np.prod(backward.image_size), 1)
    noise = np.random.default_rng(0).integers(0, 256, picture.shape, np.uint8)
    ranks = pixel_ranks(np.asarray(cv2.resize(heat, plan.image_size), np.float32))
    counts = np.linspace(0, share * ranks.size, steps + 1).round().tolist()

    def area_under_curve(before: Image, after: Image) -> float:
        def score(count: float) -> float:
            mixed = before.copy()
            cv2.copyTo(after, (ranks < count).view(np.uint8), mixed)
            return float(backward.targets.confidences(backend.run(mixed)).mean())

        with WorkerPool(detector.workers) as pool:
            curve = np.array([job.result() for job in [pool.submit(score, n) for n in counts]])
        return float((curve[1:] + curve[:-1]).mean() / 2)

    insertion = area_under_curve(np.zeros_like(picture), picture)
    return Faithfulness(insertion, area_under_curve(picture, noise))


def json_fields(areas: Faithfulness | None) -> dict[str, float | None]:
    """Return the areas as a line of JSON has them."""
    names = (field.name for field in fields(Faithfulness))
    return {name: round(getattr(areas, name), 4) if areas else None for name in names}


def pixel_ranks(heat: Floats) -> Ints:
    """Return each pixel's turn: by its heat, then by its distance from any heat, then by lot.

    A sparse map runs out before the boxes' area is used up. Going on at random would sprinkle
    the whole picture, and measure how the detector takes that noise.
    """
    distances = cv2.distanceTransform((heat <= 0).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    lots = np.random.default_rng(0).permutation(heat.size)
    order = np.lexsort((lots, distances.ravel(), -heat.ravel()))
    return np.argsort(order).reshape(heat.shape)


def _object_maps(terms: HagTerms, parameters: Tensor) -> Tensor:
    """Return each object's map, before it is scaled and smoothed."""
    activation_slopes, gradient_slopes, gradient_kernel, _ = parameters.view(4, 2)
    slopes = torch.outer(gradient_slopes, activation_slopes)
    responses = (terms.products * slopes[:, :, None, None]).sum(dim=(1, 2))
    return (_smoothed(terms.cells, gradient_kernel) * responses).relu()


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


def _grad_cam(head: HeadGradients) -> Tensor:
    """Weigh each channel by its mean gradient. The mean's divisor cancels in the scaling."""
    return _weighted(head, head.gradients)


def _grad_cam_plus(head: HeadGradients) -> Tensor:
    """Use Chattopadhay et al. (2018), Eq. 19, with the squared gradient cancelled."""
    divisors = 2 + head.activations.sum(dim=(1, 2)) * head.gradients
    return _weighted(head, torch.where(divisors != 0, head.gradients.relu() / divisors, 0))


def _fullgrad_cam(head: HeadGradients) -> Tensor:
    return head.cells * _weighted(head, head.gradients)


def _fullgrad_cam_plus(head: HeadGradients) -> Tensor:
    return head.cells * _weighted(head, head.gradients.relu())


def _weighted(head: HeadGradients, weights: Tensor) -> Tensor:
    return torch.tensordot(weights, head.activations, dims=1)  # type: ignore[no-any-return]


def _min_max(maps: Tensor) -> Tensor:
    maps = maps - maps.amin(dim=(1, 2), keepdim=True)
    return maps / (maps.amax(dim=(1, 2), keepdim=True) + _TINY)


_OBJECT_MAPS: dict[Method, Callable[[HeadGradients], Tensor]] = {
    Method.GRAD_CAM: _grad_cam,
    Method.GRAD_CAM_PLUS: _grad_cam_plus,
    Method.FULLGRAD_CAM: _fullgrad_cam,
    Method.FULLGRAD_CAM_PLUS: _fullgrad_cam_plus,
}
