"""The rotation between two cameras' pictures: from nothing, from a guess, or frame to frame."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import cv2
import numpy as np

from gaze_fusion_ros.geometry.camera import Intrinsics, shrink_within
from gaze_fusion_ros.geometry.rotations import best_rotation, unit
from gaze_fusion_ros.support.arrays import Bools, Floats, Image

# The two cameras are some decimetres apart, which moves a point 20 m away by about this much.
_AGREEMENT_RAD = math.radians(1.0)
# Within that, a pair counts half at this error (Cauchy's loss).
_SOFT_RAD = math.radians(0.25)
# Two pairs fix a rotation. These draws are fixed, so that a replay repeats itself.
_DRAWS = np.random.default_rng(0).random((2, 400))

_FOCAL_PX = 230.0
"""A quarter of a degree a pixel. Corners are placed to a fraction of that."""
# Further out, a pinhole picture is too stretched to be matched.
_WIDEST = np.tan(np.radians([50.0, 33.0]))
# An image is halved until interpolation skips fewer of its pixels than this.
_MOST_SKIPPING = 1.6

_WINDOW_PX = 13
_WINDOW = np.indices((_WINDOW_PX,) * 2).reshape(2, -1).T - _WINDOW_PX // 2
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.05)
# Flow stays put on a blank cabin, and so would confirm any guess. The patches must look alike.
_LEAST_CORRELATION = 0.7
# So many corners must agree. Chance and a repeating facade give a handful.
_LEAST_FOR_KEYFRAME, _LEAST_FOR_FLOW, _LEAST_FOR_GUESS = 12, 6, 6
# Weaker local contrast than this, in grey levels, is noise and is not stretched.
_NOISE_LEVELS = 3.0


class FlatView:
    """The pinhole camera that stands in for a real one. It has the same optical axes."""

    def __init__(self, intrinsics: Intrinsics) -> None:
        self._intrinsics = intrinsics
        (fx, _, cx), (_, _, cy), _ = intrinsics.matrix
        rim = intrinsics.rays(
            np.array([[0, cy], [cx, 0], [intrinsics.width - 1, cy], [cx, intrinsics.height - 1]])
        )
        low = np.maximum(rim[[0, 1], [0, 1]], -_WIDEST) * _FOCAL_PX
        high = np.minimum(rim[[2, 3], [0, 1]], _WIDEST) * _FOCAL_PX
        self.size = max(int(high[0] - low[0]), 1), max(int(high[1] - low[1]), 1)
        self.matrix = np.array([[_FOCAL_PX, 0, -low[0]], [0, _FOCAL_PX, -low[1]], [0, 0, 1]])
        self._source_width = max(intrinsics.width * _FOCAL_PX / fx, 2)  # Halving ends at one pixel.
        self._maps = lru_cache(maxsize=4)(self._build_maps)

    @staticmethod
    @lru_cache(maxsize=4)
    def of(intrinsics: Intrinsics) -> FlatView:
        """Return the view for these intrinsics, without building it again for every image."""
        return FlatView(intrinsics)

    @property
    def allowed_shrink(self) -> int:
        """By how much an image may be shrunk as it is decoded."""
        return shrink_within(self._intrinsics.width / self._source_width)

    def render(self, grey: Image, step: int) -> Image:
        """Return every `step`-th row and column of the picture of a grey image of any size."""
        shape, source, halvings = grey.shape, grey, 0
        while source.shape[1] * step >= _MOST_SKIPPING * self._source_width:
            source, halvings = np.asarray(cv2.pyrDown(source), np.uint8), halvings + 1
        whole, fractions = self._maps(shape, halvings, step)
        flat = cv2.remap(source, whole, fractions, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        return np.asarray(flat, np.uint8)

    def rays(self, points: Floats) -> Floats:
        """Return the unit direction of each row of pixels."""
        rays = np.full((len(points), 3), _FOCAL_PX)
        rays[:, :2] = points - self.matrix[:2, 2]
        return unit(rays)

    def points(self, rays: Floats) -> Floats:
        """Return the pixel of each direction. One that points backwards lies far outside."""
        points: Floats = (
            _FOCAL_PX * rays[:, :2] / np.maximum(rays[:, 2:], 1e-3) + self.matrix[:2, 2]
        )
        return points

    def _build_maps(self, shape: tuple[int, int], halvings: int, step: int) -> tuple[Any, Any]:
        rows, columns = np.mgrid[: self.size[1] : step, : self.size[0] : step]
        pixels = self._intrinsics.pixels(
            self.rays(np.column_stack([columns.ravel(), rows.ravel()]))
        )
        shrunk = (pixels + 0.5) * shape[::-1] / (
            self._intrinsics.width,
            self._intrinsics.height,
        ) - 0.5
        x, y = (
            np.nan_to_num(shrunk.T / 2**halvings, nan=-1).astype(np.float32).reshape(2, *rows.shape)
        )
        return cv2.convertMaps(x, y, cv2.CV_16SC2)


class Picture:
    """An image in its flat view. Most scene images are needed only at half size."""

    def __init__(self, image: Image, intrinsics: Intrinsics) -> None:
        self.view = FlatView.of(intrinsics)
        self._source = np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.uint8)

    @cached_property
    def grey(self) -> Image:
        """At full size."""
        return self.view.render(self._source, 1)

    @cached_property
    def halved(self) -> Image:
        """Flow needs reach more than detail."""
        return self.view.render(self._source, 2)


@dataclass(frozen=True, slots=True, eq=False)
class Consensus:
    """A rotation from the sources' axes to the targets'."""

    rotation: Floats
    agreeing: Bools
    sigma_rad: float
    """From the pairs' scatter, widened for the axis that they constrain least."""


def search(road: Picture, scene: Picture) -> Floats | None:
    """Guess `road_from_scene` from ORB features. It is to be trusted only once refined."""
    orb = cv2.ORB.create(nlevels=1, edgeThreshold=12, patchSize=21)
    rays, descriptors = [], []
    for picture in (road, scene):
        evened = _evened(cv2.GaussianBlur(picture.grey, (5, 5), 1))  # type: ignore[arg-type]
        corners = _corners(evened, count=500, apart_px=5)
        # A driver's head stays about upright, and a fixed angle makes the features more distinct.
        points, found = orb.compute(
            evened, [cv2.KeyPoint(x, y, 21, 0) for x, y in corners.tolist()]
        )
        if not points:
            return None
        rays.append(picture.view.rays(np.array([point.pt for point in points])))
        descriptors.append(found)
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(*descriptors)
    best = sorted(matches, key=lambda match: match.distance)[:80]
    in_road, in_scene = [m.queryIdx for m in best], [m.trainIdx for m in best]
    agreed = _find_consensus(rays[0][in_road], rays[1][in_scene], _LEAST_FOR_GUESS, draws=400)
    return agreed.rotation if agreed else None


def refine(road: Picture, scene: Picture, guess: Floats) -> tuple[Consensus, Floats] | None:
    """Return `road_from_scene` from a guess within a few degrees, and the shared corners' rays."""
    view = road.view
    homography = scene.view.matrix @ guess.T @ np.linalg.inv(view.matrix)
    flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    turned = cv2.warpPerspective(scene.grey, homography, view.size, flags=flags, borderMode=border)
    corners = 2 * _corners(road.halved, count=150, apart_px=5)
    in_scene = scene.view.points(view.rays(corners) @ guess)
    corners = corners[_is_inside(in_scene, scene.view.size)][:70]
    evened = _evened(road.grey), _evened(np.asarray(turned, np.uint8))
    corners, moved = _follow(*evened, corners, corners, levels=2)
    rays = view.rays(corners)
    agreed = _find_consensus(rays, view.rays(moved) @ guess, _LEAST_FOR_KEYFRAME, draws=16)
    return (agreed, rays[agreed.agreeing]) if agreed else None


def flow(earlier: Picture, later: Picture, guess: Floats, preferred: Floats) -> Floats | None:
    """Return `earlier_from_later`. It follows the `preferred` rays if it can, else any corners."""
    view = earlier.view
    points = view.points(preferred)
    points = points[_is_inside(points, view.size)][:24] / 2

    def turn(points: Floats, guess: Floats) -> Floats | None:
        expected = view.points(view.rays(2 * points) @ guess) / 2
        points, moved = _follow(earlier.halved, later.halved, points, expected, levels=3)
        agreed = _find_consensus(view.rays(2 * points), view.rays(2 * moved), _LEAST_FOR_FLOW, 12)
        return agreed.rotation if agreed else None

    found = turn(points, guess)
    return turn(_corners(earlier.halved, 40, apart_px=12), guess) if found is None else found


def _find_consensus(targets: Floats, sources: Floats, least: int, draws: int) -> Consensus | None:
    """Run RANSAC on unit directions. Return None unless `least` pairs agree."""
    if len(targets) < least:
        return None
    first, second = (_DRAWS[:, :draws] * len(targets)).astype(int)
    second = np.where(first == second, first - 1, second)
    guesses = _axes(targets[first], targets[second]).swapaxes(1, 2) @ _axes(
        sources[first], sources[second]
    )
    cosines = guesses.reshape(-1, 9) @ np.einsum("ni,nj->ijn", targets, sources).reshape(9, -1)
    votes = np.maximum(cosines - math.cos(_AGREEMENT_RAD), 0).sum(axis=1)
    rotation = guesses[votes.argmax()]
    for _ in range(2):
        squares = ((targets - sources @ rotation.T) ** 2).sum(axis=1)
        agreeing = squares < _AGREEMENT_RAD**2
        if np.count_nonzero(agreeing) < least:
            return None
        rotation = best_rotation(targets, sources, agreeing / (1 + squares / _SOFT_RAD**2))
    used = targets[agreeing]
    weakest = len(used) - np.linalg.eigvalsh(used.T @ used)[-1]
    variance = squares[agreeing].mean() / 2 * (1 + 1 / max(weakest, 1e-9))
    return Consensus(rotation, agreeing, math.sqrt(variance))


def _axes(a: Floats, b: Floats) -> Floats:
    """Return three perpendicular rows that each two directions span."""
    middle, apart = unit(a + b), unit(a - b + 1e-12)
    normal = middle[:, [1, 2, 0]] * apart[:, [2, 0, 1]] - middle[:, [2, 0, 1]] * apart[:, [1, 2, 0]]
    return np.stack([middle, apart, normal], axis=1)


def _corners(grey: Image, count: int, apart_px: int) -> Floats:
    found = cv2.goodFeaturesToTrack(grey, count, 0.005, apart_px)
    return np.empty((0, 2)) if found is None else found.reshape(-1, 2).astype(float)


def _evened(grey: Image) -> Image:
    """Give every neighbourhood one mean and contrast, whatever the camera's exposure."""
    detail = cv2.subtract(grey, cv2.blur(grey, (15, 15)), dtype=cv2.CV_16S)
    contrast = cv2.blur(cv2.convertScaleAbs(detail, beta=0), (15, 15)) + np.float32(_NOISE_LEVELS)
    stretched = cv2.divide(detail, contrast, scale=45, dtype=cv2.CV_16S)
    return np.asarray(cv2.convertScaleAbs(cv2.max(stretched, -128), beta=128), np.uint8)


def _follow(
    first: Image, second: Image, points: Floats, expected: Floats, levels: int
) -> tuple[Floats, Floats]:
    """Return the points that Lucas-Kanade flow finds again, and where."""
    size = first.shape[1], first.shape[0]
    usable = _is_inside(points, size) & _is_inside(expected, size)
    if np.count_nonzero(usable) < _LEAST_FOR_FLOW:
        return points[:0], points[:0]
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        first,
        second,
        points[usable].astype(np.float32),
        expected[usable].astype(np.float32),
        winSize=(_WINDOW_PX, _WINDOW_PX),
        maxLevel=levels,
        criteria=_STOP,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    kept = (found.ravel() > 0) & _is_inside(moved, size)  # type: ignore[arg-type]
    points, ends = points[usable][kept], moved[kept].astype(float)
    alike = (_patches(first, points) * _patches(second, ends)).sum(axis=1) > _LEAST_CORRELATION
    return points[alike], ends[alike]


def _patches(grey: Image, points: Floats) -> Floats:
    """Return the window round each point as a row with a mean of 0 and a length of 1."""
    strides = 1, grey.shape[1]
    rows = grey.take((points.round().astype(int) @ strides)[:, None] + _WINDOW @ strides)
    rows = rows - rows.sum(axis=1, keepdims=True) / len(_WINDOW)
    scaled: Floats = rows / np.sqrt((rows * rows).sum(axis=1, keepdims=True) + 1)
    return scaled


def _is_inside(points: Floats, size: tuple[int, int]) -> Bools:
    margin = _WINDOW_PX // 2 + 1
    x, y = points.T
    inside: Bools = (np.minimum(x, y) >= margin) & (x < size[0] - margin) & (y < size[1] - margin)
    return inside
