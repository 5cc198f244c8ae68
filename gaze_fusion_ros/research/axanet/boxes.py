"""Boxes as DETR gives them: centre, width and height on the last axis, in shares of the picture."""

import torch
from torch import Tensor


def from_pixels(box: tuple[float, ...], width: int, height: int) -> Tensor:
    """Take x1, y1, x2 and y2, cut to the picture."""
    low, high = (torch.tensor(box).view(2, 2) / torch.tensor([width, height])).clamp(0, 1)
    return torch.cat([(low + high) / 2, high - low])


def in_pixels(boxes: Tensor, width: int, height: int) -> Tensor:
    """Return x1, y1, x2 and y2, cut to the picture."""
    return torch.cat(_corners(boxes), -1).clamp(0, 1) * torch.tensor([width, height] * 2)


def iou(a: Tensor, b: Tensor) -> Tensor:
    """Return the intersection over union. Like the others here, it broadcasts."""
    shared, union, _ = _areas(a, b)
    return shared / union


def box_loss(predicted: Tensor, true: Tensor) -> Tensor:
    """Return the paper's L2 + Lg: mean square error, and GIoU loss (Rezatofighi et al., 2019)."""
    shared, union, hull = _areas(predicted, true)
    return (predicted - true).square().mean(-1) + 1 - shared / union + (hull - union) / hull


def is_hit(predicted: Tensor, true: Tensor) -> Tensor:
    """Tell whether the predicted centre is in the true box. Box Accuracy is the mean (Eq. 1)."""
    return ((predicted[..., :2] - true[..., :2]).abs() <= true[..., 2:] / 2).all(-1)


def _corners(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2


def _areas(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return those of the intersection, the union and the enclosing box."""
    (a_low, a_high), (b_low, b_high) = _corners(a), _corners(b)
    shared = _area((a_high.minimum(b_high) - a_low.maximum(b_low)).clamp(min=0))
    hull = _area(a_high.maximum(b_high) - a_low.minimum(b_low))
    return shared, _area(a[..., 2:]) + _area(b[..., 2:]) - shared, hull


def _area(sizes: Tensor) -> Tensor:
    return sizes[..., 0] * sizes[..., 1]
