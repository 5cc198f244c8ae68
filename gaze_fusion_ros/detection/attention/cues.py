"""What draws a driver's eyes in a still picture, each as a map on the generator's grid.

Above all that is the road's vanishing point (Deng, Yang, Li and Yan, 2016). Places are in 0 to 1 of
the picture, and lengths in the root of its area, so that a round spot is round at any shape.
"""

from __future__ import annotations

import math
from typing import Literal, TypeAlias

import cv2
import numpy as np

from gaze_fusion_ros.detection.attention.features import GRID, even_places
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.samples import Detections, Label
from gaze_fusion_ros.support.arrays import Floats, Image

Cues: TypeAlias = dict[str, Floats]
Given: TypeAlias = Literal["pixels and boxes", "pixels", "boxes"]
"""What there is to go by."""

_PLACE = ("right", "down", "off_middle", "off_middle_row")
_VANISHING = ("from_vanishing", "beside_vanishing", "off_horizon", "below_horizon")
_PIXELS = ("convergence", "edges", "colour")
_BOXES = ("road_users", "traffic_lights")
CUE_NAMES: dict[Given, tuple[str, ...]] = {
    "pixels and boxes": _PLACE + _VANISHING + _PIXELS + _BOXES,
    "pixels": _PLACE + _VANISHING + _PIXELS,
    "boxes": _PLACE + _VANISHING + _BOXES,
}

_X, _Y = np.meshgrid(*(even_places(count).astype(np.float32) for count in GRID))
_SPOT = 0.033
"""The spread of looks at one thing: about 1 degree on the viewers' screen."""
_SIDE_PX, _MOST_ASPECT = 240, 4.0
# Of the structure tensor. The noise is in squared grey levels a pixel.
_WINDOW_PX, _STRIDE_PX, _NOISE, _LEAST_COHERENCE = 5, 3, 1.0, 0.7
_LEAST_SLANT = 0.12, 0.25
"""Of an edge's normal, across and down. Level and upright edges say nothing of the road."""
_FROM_ABOVE = 0.3
"""The say of roofs and wires, beside that of the lines on the ground."""
_VANISHING_SIGMA, _SHARPNESS = 0.28, 4.0
"""How far from the middle the point is expected, and how much the best place outweighs others."""
_SURROUND_PX = 27


def picture_cues(image: Image) -> tuple[Cues, tuple[float, float]]:
    """Return the cues in an upright BGR picture's pixels, and its vanishing point."""
    size = Size(image.shape[1], image.shape[0])
    small = _shrunk(image, Size(*(round(_SIDE_PX * side) for side in _sides(size))))
    grey, *colours = cv2.split(cv2.cvtColor(small, cv2.COLOR_BGR2YCrCb).astype(np.float32))
    across, down = (
        np.asarray(cv2.Scharr(grey, -1, dx, 1 - dx, scale=1 / 32), np.float32) for dx in (1, 0)
    )
    convergence = _convergence(across, down, size)
    contrast = sum((each - cv2.blur(each, (_SURROUND_PX,) * 2)) ** 2 for each in colours)
    cues = {
        "convergence": convergence,
        "edges": _conspicuity(np.sqrt(across**2 + down**2), size),
        "colour": _conspicuity(np.asarray(contrast), size),
    }
    score = convergence - ((_X - 0.5) ** 2 + (_Y - 0.5) ** 2) / (2 * _VANISHING_SIGMA**2)
    weights = np.exp(_SHARPNESS * (score - score.max()))
    x, y = (float(np.average(each, weights=weights)) for each in (_X, _Y))
    return cues, (x, y)


def place_cues(size: Size, vanishing: tuple[float, float]) -> Cues:
    """Return where each cell lies: in the picture, and from the vanishing point."""
    width, height = _sides(size)
    beside, below = (_X - vanishing[0]) * width, (_Y - vanishing[1]) * height
    return {
        "right": _X - 0.5,
        "down": _Y - 0.5,
        "off_middle": np.hypot((_X - 0.5) * width, _SPOT),
        "off_middle_row": (_Y - 0.5) ** 2,
        "from_vanishing": np.log(beside**2 + below**2 + _SPOT**2),
        "beside_vanishing": np.hypot(beside, _SPOT),
        "off_horizon": np.hypot(below, _SPOT),
        "below_horizon": below,
    }


def box_cues(size: Size, found: Detections) -> Cues:
    """Return a Gaussian on each box, given in pixels of a picture of this size."""
    is_light = found.labels == Label.TRAFFIC_LIGHT
    return {
        "road_users": _spots(size, found[~is_light]),
        "traffic_lights": _spots(size, found[is_light]),
    }


def _sides(size: Size) -> tuple[float, float]:
    aspect = min(max(size.width / size.height, 1 / _MOST_ASPECT), _MOST_ASPECT)
    return math.sqrt(aspect), 1 / math.sqrt(aspect)


def _shrunk(image: Image, size: Size) -> Image:
    """Average four samples a pixel. Averaging all would cost more than the rest together."""
    double = cv2.resize(image, (2 * size.width, 2 * size.height))
    return np.asarray(cv2.resize(double, size, interpolation=cv2.INTER_AREA), np.uint8)


def _convergence(across: Floats, down: Floats, size: Size) -> Floats:
    """Return how strongly straight edges point at each cell, from the left and the right alike."""
    xx, xy, yy = (
        cv2.blur(each, (_WINDOW_PX,) * 2)[1::_STRIDE_PX, 1::_STRIDE_PX]
        for each in (across * across, across * down, down * down)
    )
    coherence = np.sqrt((xx - yy) ** 2 + 4 * xy**2) / (xx + yy + _NOISE)
    rows, columns = (coherence > _LEAST_COHERENCE).nonzero()
    angles = np.arctan2(2 * xy[rows, columns], (xx - yy)[rows, columns]) / 2
    is_slanted = (np.cos(angles) > _LEAST_SLANT[0]) & (abs(np.sin(angles)) > _LEAST_SLANT[1])
    rows, columns, slopes = rows[is_slanted], columns[is_slanted], -np.tan(angles[is_slanted])
    # Each edge votes once in each row of cells, where its line crosses that row.
    height_px, width_px = across.shape
    offsets_px = _Y[:, :1] * height_px - (_STRIDE_PX * rows + 1.5).astype(np.float32)
    crossings_px = (_STRIDE_PX * columns + 1.5).astype(np.float32) + slopes * offsets_px
    # A column on each side takes the votes that miss the picture.
    cells = (crossings_px * (GRID.width / width_px) + 1).clip(0, GRID.width + 1).astype(np.int32)
    shape = 2, 2, GRID.height, GRID.width + 2
    sides = 2 * (offsets_px > 0) + (slopes > 0)
    places = (sides * shape[2] + np.arange(shape[2])[:, None]) * shape[3] + cells
    weights = np.broadcast_to(coherence[rows, columns] ** 2 * np.hypot(1, slopes), places.shape)
    votes = np.bincount(places.ravel(), weights.ravel(), math.prod(shape)).reshape(4, *shape[2:])
    spread = np.array([_spread(each[:, 1:-1].astype(np.float32), size) for each in votes])
    # A sum of logarithms asks for both sides, so that one long kerb makes no point.
    support = np.log(spread / (spread.mean() + 1e-3) + 0.5)
    return np.asarray(support[:2].sum(axis=0) + _FROM_ABOVE * support[2:].sum(axis=0))


def _conspicuity(strength: Floats, size: Size) -> Floats:
    """Return how far each cell stands out from the picture's mean, whatever the exposure."""
    cells = _spread(np.asarray(cv2.resize(strength, GRID, interpolation=cv2.INTER_AREA)), size)
    return np.asarray(np.log1p(cells / (cells.mean() + 0.5)))


def _spread(cells: Floats, size: Size) -> Floats:
    across, down = (_SPOT * count / side for count, side in zip(GRID, _sides(size), strict=True))
    return np.asarray(cv2.GaussianBlur(cells, (0, 0), across, sigmaY=down))


def _spots(size: Size, found: Detections) -> Floats:
    corners = found.boxes.reshape(-1, 2, 2) / size
    middles = corners.mean(axis=1)
    sigmas = np.hypot((corners[:, 1] - corners[:, 0]) / 4, _SPOT / np.array(_sides(size)))
    across, down = (
        np.exp(-(((even_places(count) - middles[:, [axis]]) / sigmas[:, [axis]]) ** 2) / 2)
        for axis, count in enumerate(GRID)
    )
    spots = (np.sqrt(found.scores)[:, None] * down)[:, :, None] * across[:, None]
    return np.asarray(spots.max(axis=0, initial=0))
