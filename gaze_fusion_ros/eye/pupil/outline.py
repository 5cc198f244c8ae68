"""From a rough guess to a sub-pixel ellipse, by the edges on rays from its centre.

Distances along a ray are in radii of that ellipse, so nothing here depends on the pupil's size,
and every threshold is a share of its own contrast.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from gaze_fusion_ros.eye.pupil.ellipse import Ellipse, fit_ellipse
from gaze_fusion_ros.support.arrays import Floats, Image
from gaze_fusion_ros.support.compiled import compiled

_MIN_RADIUS_PX = 2.0
_MAX_RADIUS = 0.4
"""As a share of the image's shorter side. A larger pupil would leave no iris in view."""
_MIN_ROUNDNESS = 0.3
"""Width over length, as seen from 72° off the pupil's axis."""
_GOOD_GUESS, _NEAR_RIM = 0.8, 1.5
"""With this share of its edges within so many samples, a guess needs no rough fit first."""
_ROUGH_TOLERANCE, _TOLERANCE = 0.15, 0.08
"""How far an edge may lie from the first fit and from the later ones, in radii."""
_SETTLED = 0.04
"""A fit that moves by less, in radii, is the last."""
_MAX_FITS = 3
"""With more, a faint outline drifts."""

_MAX_RADIUS_PX = 16
"""A larger pupil is measured at a halved size, so that the rays skip no pixels."""
_MARGIN_PX = 8
"""Room for the ellipse to move before another patch is needed."""
_GLINT = np.ones((5, 5), np.uint8)
"""Bright spots smaller than this are taken out. Rays that meet a larger one are outliers."""

RAYS = 40
RIM = 12
"""The sample that lies on the ellipse."""
_SAMPLES = 2 * RIM + 3
_RAY_LENGTH = (_SAMPLES - 1) / RIM
_COS = np.cos(np.arange(RAYS) * 2 * np.pi / RAYS)
_SIN = np.sin(np.arange(RAYS) * 2 * np.pi / RAYS)
_RISE = 0.45
"""The share of the contrast at which a ray has left the pupil."""
_REACH = 3
"""How far from a fitted outline its edge is sought, and how far an edge's blur goes, in samples."""
_MIN_STEP, _MAX_STEP = 0.3, 1.45
"""A smaller share of the contrast leads onto a lash, and a larger one onto a glint or a lid."""
_MAX_INSIDE = 0.6
"""An edge that starts from a brighter level is the far side of something else."""


@dataclass(frozen=True, slots=True, eq=False)
class Outline:
    """A fitted ellipse, and what its rays show."""

    ellipse: Ellipse
    levels: Floats
    edges: Floats


def trace(grey: Image, guess: Ellipse) -> Outline | None:
    """Return the outline of the dark spot that holds the guess's centre, if it is an ellipse."""
    patch = _Patch(grey, guess)
    ellipse, levels = guess, patch.rays(guess)
    edges, tolerance = _nearest_edges(levels), _TOLERANCE
    if share_on_rim(edges, _NEAR_RIM) < _GOOD_GUESS:
        edges, tolerance = _first_edges(levels), _ROUGH_TOLERANCE
    for _ in range(_MAX_FITS):
        fitted = fit_ellipse(edge_points(edges, *ellipse), ellipse, tolerance)
        if fitted is None or not _could_be_pupil(fitted, grey):
            return None
        shift = math.dist(fitted[:4], ellipse[:4]) / fitted.radius
        is_settled = tolerance == _TOLERANCE and shift < _SETTLED
        if not patch.suits(fitted):
            patch = _Patch(grey, fitted)
        levels = patch.rays(fitted)
        ellipse, edges, tolerance = fitted, _nearest_edges(levels), _TOLERANCE
        if is_settled:
            break
    return Outline(ellipse, levels, edges)


@compiled
def edge_points(
    edges: Floats, x: float, y: float, major: float, minor: float, angle: float
) -> Floats:
    """Return the pixel of the place `edges` on each ray."""
    points = np.empty((RAYS, 2))
    cos, sin = math.cos(angle) / RIM, math.sin(angle) / RIM
    for ray in range(RAYS):
        along, across = edges[ray] * major * _COS[ray], edges[ray] * minor * _SIN[ray]
        points[ray, 0] = x + along * cos - across * sin
        points[ray, 1] = y + along * sin + across * cos
    return points


@compiled
def share_on_rim(edges: Floats, tolerance: float) -> float:
    """Return the share of rays whose edge is within so many samples of the ellipse."""
    count = 0
    for edge in edges:
        count += abs(edge - RIM) < tolerance
    return count / RAYS


@compiled
def inner_and_outer_levels(levels: Floats) -> tuple[float, float, float, float]:
    """Return the usual level inside and outside the ellipse, then the darkest in each.

    They are taken clear of the rim's blur. Inside, one ray alone may have met noise.
    """
    darkest_inside = darkest_outside = math.inf
    for i in range(RIM - _REACH):
        lowest = second = math.inf
        for level in levels[:, i]:
            lowest, second = min(lowest, level), min(second, max(lowest, level))
        darkest_inside = min(darkest_inside, second)
    for ray in range(RAYS):
        for i in range(RIM + _REACH + 1, 7 * RIM // 4 + 1):
            darkest_outside = min(darkest_outside, levels[ray, i])
    inside, outside = levels[:, RIM // 2], levels[:, RIM + _REACH + 1]
    return quantile(inside, 0.5), quantile(outside, 0.5), darkest_inside, darkest_outside


@compiled
def quantile(values: Floats, share: float) -> float:
    """Return the value that has this share of the others below it."""
    # An insertion sort: at this length it is as quick as NumPy's, and compiles in far less time.
    ordered = np.empty(len(values))
    for count in range(len(values)):
        i = count
        while i > 0 and ordered[i - 1] > values[count]:
            ordered[i] = ordered[i - 1]
            i -= 1
        ordered[i] = values[count]
    return float(ordered[int(share * len(values))])


def _could_be_pupil(ellipse: Ellipse, grey: Image) -> bool:
    height, width = grey.shape
    return (
        0 <= ellipse.x < width
        and 0 <= ellipse.y < height
        and ellipse.semi_minor >= max(_MIN_RADIUS_PX, _MIN_ROUNDNESS * ellipse.semi_major)
        and ellipse.radius < _MAX_RADIUS * min(width, height)
    )


class _Patch:
    """The image round an ellipse: smoothed, without small glints, and at a size that suits it."""

    def __init__(self, grey: Image, ellipse: Ellipse) -> None:
        self._x, self._y = x, y = int(ellipse.x), int(ellipse.y)
        self._step = step = _step_for(ellipse)
        self._reach = reach = int(_RAY_LENGTH * ellipse.semi_major) + _MARGIN_PX * step
        # Halving keeps the image's own grid, or a resting pupil would jitter with the patch.
        self._left, self._top = max(x - reach, 0) // step * step, max(y - reach, 0) // step * step
        image = grey[self._top : y + reach + 1, self._left : x + reach + 1]
        for _ in range(step.bit_length() - 1):
            image = np.asarray(cv2.pyrDown(image), np.uint8)
        without_glints = cv2.morphologyEx(image, cv2.MORPH_OPEN, _GLINT)
        self._image = np.asarray(cv2.GaussianBlur(without_glints, (3, 3), 0), np.uint8)

    def suits(self, ellipse: Ellipse) -> bool:
        """Say whether it holds the rays of another ellipse, at the right size."""
        shift = max(abs(ellipse.x - self._x), abs(ellipse.y - self._y))
        fits = shift + _RAY_LENGTH * ellipse.semi_major <= self._reach
        return fits and _step_for(ellipse) == self._step

    def rays(self, ellipse: Ellipse) -> Floats:
        """Return the grey levels on the rays of an ellipse, given in pixels of the whole image."""
        x, y, major, minor, angle = ellipse
        step = self._step
        x, y = (x - self._left) / step, (y - self._top) / step
        return _unwrap(self._image, x, y, major / step, minor / step, angle)


def _step_for(ellipse: Ellipse) -> int:
    return 1 << max(0, math.ceil(math.log2(ellipse.radius / _MAX_RADIUS_PX)))


@compiled
def _unwrap(image: Image, x: float, y: float, major: float, minor: float, angle: float) -> Floats:
    """Return the grey levels, a row a ray. Beyond the image its border repeats."""
    levels = np.empty((RAYS, _SAMPLES))
    last_x, last_y = image.shape[1] - 1.001, image.shape[0] - 1.001
    cos, sin = math.cos(angle) / RIM, math.sin(angle) / RIM
    for ray in range(RAYS):
        along, across = major * _COS[ray], minor * _SIN[ray]
        step_x, step_y = along * cos - across * sin, along * sin + across * cos
        for i in range(_SAMPLES):
            u = min(max(x + i * step_x, 0.0), last_x)
            v = min(max(y + i * step_y, 0.0), last_y)
            column, row = int(u), int(v)
            u, v = u - column, v - row
            upper = (1 - u) * image[row, column] + u * image[row, column + 1]
            lower = (1 - u) * image[row + 1, column] + u * image[row + 1, column + 1]
            levels[ray, i] = upper + v * (lower - upper)
    return levels


@compiled
def _first_edges(levels: Floats) -> Floats:
    """Return where each ray leaves the dark, or NaN. The ellipse need only be a rough guess.

    The first rise counts, since that from iris to sclera is often the stronger. A ray that falls
    back into the dark has only crossed a glint.
    """
    # Quantiles below the median, since glints and sclera are all on the bright side.
    core = quantile(levels[:, RIM // 3], 0.4)
    bright = core + _RISE * (quantile(levels[:, 4 * RIM // 3], 0.3) - core)
    edges = np.empty(RAYS)
    for ray in range(RAYS):
        edges[ray] = math.nan
        for i in range(3, _SAMPLES - 3):
            if levels[ray, i - 1] <= bright < min(levels[ray, i], levels[ray, i + 2]):
                edges[ray] = _steepest(levels[ray], i - 1, i + 1)
                break
    return edges


@compiled
def _nearest_edges(levels: Floats) -> Floats:
    """Return the steepest rise near the ellipse on each ray, or NaN where it is not the pupil's."""
    core = quantile(levels[:, RIM // 2], 0.5)
    contrast = quantile(levels[:, RIM + _REACH], 0.5) - core
    edges = np.empty(RAYS)
    for ray in range(RAYS):
        edge = _steepest(levels[ray], RIM - _REACH, RIM + _REACH)
        inside, outside = levels[ray, round(edge) - _REACH], levels[ray, round(edge) + _REACH]
        is_step = _MIN_STEP * contrast < outside - inside < _MAX_STEP * contrast
        edges[ray] = edge if is_step and inside - core < _MAX_INSIDE * contrast else math.nan
    return edges


@compiled
def _steepest(ray: Floats, first: int, last: int) -> float:
    """Return the top of a parabola through the greatest slope and its neighbours."""
    best = first
    for i in range(first + 1, last + 1):
        if ray[i + 1] - ray[i - 1] > ray[best + 1] - ray[best - 1]:
            best = i
    before, after = ray[best] - ray[best - 2], ray[best + 2] - ray[best]
    bend = 2 * (ray[best + 1] - ray[best - 1]) - before - after
    return float(best + (min(max((after - before) / (2 * bend), -1.0), 1.0) if bend > 0 else 0.0))
