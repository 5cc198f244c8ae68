"""The rotation between two flat pictures: from nothing, from a guess, or from frame to frame."""

from __future__ import annotations

from functools import cached_property

import cv2
import numpy as np

from gaze_fusion_ros.arrays import Bools, Floats, Image
from gaze_fusion_ros.eye.head.consensus import Consensus, find_consensus
from gaze_fusion_ros.eye.head.flat_view import FlatView
from gaze_fusion_ros.geometry.camera import Lens

_WINDOW_PX = 13
_WINDOW = np.indices((_WINDOW_PX,) * 2).reshape(2, -1).T - _WINDOW_PX // 2
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.05)
# Flow stays put on a blank cabin, and so would confirm any guess. The patches must look alike.
_LEAST_CORRELATION = 0.7
# So many corners must agree. Chance and a repeating facade give a handful.
_LEAST_FOR_KEY, _LEAST_FOR_FLOW, _LEAST_FOR_GUESS = 12, 6, 6
# Weaker local contrast than this, in grey levels, is noise and is not stretched.
_NOISE_LEVELS = 3.0


class Picture:
    """An image in its flat view. Most scene images are needed only at half size."""

    def __init__(self, image: Image, lens: Lens) -> None:
        self.view = FlatView.of(lens)
        self._source = np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.uint8)

    @cached_property
    def grey(self) -> Image:
        """At full size."""
        return self.view.render(self._source, 1)

    @cached_property
    def halved(self) -> Image:
        """Flow needs reach more than detail."""
        return self.view.render(self._source, 2)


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
    agreed = find_consensus(rays[0][in_road], rays[1][in_scene], _LEAST_FOR_GUESS, draws=400)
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
    agreed = find_consensus(rays, view.rays(moved) @ guess, _LEAST_FOR_KEY, draws=16)
    return (agreed, rays[agreed.agreeing]) if agreed else None


def flow(earlier: Picture, later: Picture, guess: Floats, preferred: Floats) -> Floats | None:
    """Return `earlier_from_later`. It follows the `preferred` rays if it can, else any corners."""
    view = earlier.view
    points = view.points(preferred)
    points = points[_is_inside(points, view.size)][:24] / 2

    def turn(points: Floats, guess: Floats) -> Floats | None:
        expected = view.points(view.rays(2 * points) @ guess) / 2
        points, moved = _follow(earlier.halved, later.halved, points, expected, levels=3)
        agreed = find_consensus(view.rays(2 * points), view.rays(2 * moved), _LEAST_FOR_FLOW, 12)
        return agreed.rotation if agreed else None

    found = turn(points, guess)
    return turn(_corners(earlier.halved, 40, apart_px=12), guess) if found is None else found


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
