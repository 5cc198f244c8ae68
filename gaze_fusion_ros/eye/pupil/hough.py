"""Where a pupil may be: guided filter, Canny's edges and Hough's circles.

These are Eq. 1 and Algorithm 1 of the cooperative-perception paper, with one change: an edge votes
only towards its dark side, not along a whole circle.
"""

import math

import cv2
import numpy as np

from gaze_fusion_ros.eye.pupil.ellipse import Ellipse
from gaze_fusion_ros.support.arrays import Floats, Image, Ints
from gaze_fusion_ros.support.compiled import compiled

_SIDE_PX = 96
"""The search runs on a copy with the area of this square."""
_RADII_PX = np.array([2.75, 4.25, 6.0, 8.5, 12.0, 16.5, 22.5])
_CELLS_PX = np.array([2, 2, 2, 2, 4, 4, 4])
"""The accumulator's layers. Their cells are coarse enough to gather an ellipse's votes too."""
_WINDOW = (3, 3)
_NOISE_VARIANCE = 30.0
"""The guided filter's epsilon, in grey levels squared."""
_CANNY_THRESHOLDS = (6, 12)
"""Low enough for a pupil that is ten grey levels below a dark iris."""
_BLUR = (0.7, 1.0, 0.7)
"""What a cell takes of its neighbours' votes."""
_MIN_VOTES = 2
"""A cell with fewer is no peak. That spares most of them."""
_ONE_SIDED_PENALTY = 0.7
"""Votes that all come from one side are a lid's, and count for this much less."""
_SMALL_RADIUS_PX = 3.0
"""Added to the radius by which votes are divided, since small circles arise by chance."""
_HALVING_LEVELS = 40.0
"""A circle whose centre is this far above the image's darkest level counts half."""
_TWIN_RATIO = 1.7
"""Overlapping circles whose radii differ by less are one. An iris and its pupil differ by more."""
_MIN_STRENGTH = 0.6
"""Pupils reach about 3, and 0.9 at the least. Most circles on a closed eye stay below this."""
_GUESSES = 6


def dark_circles(grey: Image) -> list[Ellipse]:
    """Return the roundest dark spots, the best first."""
    height, width = grey.shape
    scale = _SIDE_PX / math.sqrt(width * height)
    size = round(width * scale), round(height * scale)
    smooth = guided_filter(np.asarray(cv2.resize(grey, size, interpolation=cv2.INTER_AREA)))
    dx, dy = (np.asarray(slope, np.int16) for slope in cv2.spatialGradient(smooth))
    edges = np.asarray(cv2.Canny(dx, dy, *_CANNY_THRESHOLDS, L2gradient=True), np.uint8)
    circles = _peaks(_votes(edges, dx, dy), smooth)
    return [
        Ellipse(
            (x + 0.5) * width / size[0] - 0.5,
            (y + 0.5) * height / size[1] - 0.5,
            radius / scale,
            radius / scale,
            0.0,
        )
        for x, y, radius, strength in circles.tolist()
        if strength > _MIN_STRENGTH
    ]


def guided_filter(grey: Image) -> Image:
    """Smooth what varies no more than noise, and keep the edges (He, Sun and Tang 2010)."""
    image = grey.astype(np.float32)
    mean = cv2.blur(image, _WINDOW)
    variance = cv2.blur(image * image, _WINDOW) - mean * mean
    gain = variance / (variance + _NOISE_VARIANCE)
    smooth = cv2.blur(gain, _WINDOW) * image + cv2.blur(mean - gain * mean, _WINDOW)
    return np.asarray(cv2.convertScaleAbs(smooth), np.uint8)


@compiled
def _votes(edges: Image, dx: Ints, dy: Ints) -> Floats:
    """Return, for each layer and cell, the count of votes and the sum of their directions."""
    height, width = edges.shape
    votes = np.zeros((len(_RADII_PX), height // 2 + 3, width // 2 + 3, 3), np.float32)
    for row in range(height):
        for column in range(width):
            if not edges[row, column]:
                continue
            u, v = float(dx[row, column]), float(dy[row, column])
            length = math.sqrt(u * u + v * v)
            u, v = u / length, v / length
            for layer in range(len(_RADII_PX)):
                radius, cell = _RADII_PX[layer], _CELLS_PX[layer]
                x, y = column - radius * u, row - radius * v
                if not (0 <= x < width and 0 <= y < height):
                    break
                i, j = int(y / cell) + 1, int(x / cell) + 1
                votes[layer, i, j, 0] += 1
                votes[layer, i, j, 1] += u
                votes[layer, i, j, 2] += v
    return votes


@compiled
def _peaks(votes: Floats, smooth: Image) -> Floats:
    """Return x, y, radius and strength of the strongest distinct circles."""
    height, width = smooth.shape
    darkest = 255.0
    for row in range(height):
        for column in range(width):
            darkest = min(darkest, smooth[row, column])
    best = np.zeros((_GUESSES, 4))
    for layer in range(len(votes)):
        radius, cell = _RADII_PX[layer], _CELLS_PX[layer]
        for i in range(1, (height - 1) // cell + 2):
            for j in range(1, (width - 1) // cell + 2):
                if votes[layer, i, j, 0] < _MIN_VOTES:
                    continue
                count = u = v = x = y = 0.0
                for di in range(-1, 2):
                    for dj in range(-1, 2):
                        weight = _BLUR[di + 1] * _BLUR[dj + 1]
                        n = weight * votes[layer, i + di, j + dj, 0]
                        count, x, y = count + n, x + dj * n, y + di * n
                        u += weight * votes[layer, i + di, j + dj, 1]
                        v += weight * votes[layer, i + di, j + dj, 2]
                x, y = (j - 0.5 + x / count) * cell, (i - 0.5 + y / count) * cell
                level = smooth[min(int(y + 0.5), height - 1), min(int(x + 0.5), width - 1)]
                strength = (count - _ONE_SIDED_PENALTY * math.sqrt(u * u + v * v)) / (
                    radius + _SMALL_RADIUS_PX
                )
                _keep(best, x, y, radius, strength / (1 + (level - darkest) / _HALVING_LEVELS))
    return best


@compiled
def _keep(best: Floats, x: float, y: float, radius: float, strength: float) -> None:
    """Put a circle in the ordered list, in place of its twin or else of the weakest."""
    place = len(best) - 1
    if strength <= best[place, 3]:
        return
    for i in range(len(best)):
        smaller, larger = min(radius, best[i, 2]), max(radius, best[i, 2])
        if (
            larger < _TWIN_RATIO * smaller
            and (x - best[i, 0]) ** 2 + (y - best[i, 1]) ** 2 < larger**2
        ):
            if strength <= best[i, 3]:
                return
            place = i
            break
    while place > 0 and best[place - 1, 3] < strength:
        for k in range(4):
            best[place, k] = best[place - 1, k]
        place -= 1
    best[place, 0], best[place, 1], best[place, 2], best[place, 3] = x, y, radius, strength
