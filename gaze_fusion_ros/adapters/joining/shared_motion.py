"""The time between two videos from one vehicle, found from the scenery that moves past both.

The head turns on its own, and it cushions the bumps, so the two pictures' own motions have little
in common. But at one moment they differ by just a rotation, and a moment later the vehicle and the
traffic have moved. So each of some *key* frames of one video looks for the frame of the other that
fits it best, and the keys must agree on the offset.
"""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from gaze_fusion_ros.eye.head.matching import FlatView
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.support.arrays import Floats, Image, Ints

_MS = 10**6
_KEYS, _KEYS_APART_NS = 24, 300 * _MS
# The whole video is searched in steps, and then every frame near the offset that this gives.
_STEP_NS, _REACH_NS = 300 * _MS, 700 * _MS
_MATCHES, _LEAST_MATCHES = 150, 12
_INLIER_PX, _HALF_WEIGHT_PX = 1.5, 1.0
# The head passes each place after the road camera: by this long, if 1 m behind it at 10 m/s.
_AGREEMENT_NS = 100 * _MS
# Keys at a standstill or in a look aside say nothing.
_LEAST_AGREEING, _LEAST_SHARE = 5, 0.45


@dataclass(frozen=True, slots=True, eq=False)
class Footage:
    """A camera's frames."""

    intrinsics: Intrinsics
    stamps_ns: Ints
    images: Callable[[], Iterator[tuple[int, Image]]]
    """Yield the frames from the start, at any size, each with its stamp."""


@dataclass(frozen=True, slots=True)
class Alignment:
    """The offset on which most keys agree."""

    shift_ns: int
    """Added to a stamp of the scene video, this gives the road's."""
    keys: int
    """How many lie within the other video at this shift."""
    agreeing: int
    scatter_ns: int
    """The standard deviation of those that agree."""

    @property
    def is_sure(self) -> bool:
        """Whether more keys agree than chance explains."""
        return self.agreeing >= max(_LEAST_AGREEING, _LEAST_SHARE * self.keys)


@dataclass(frozen=True, slots=True, eq=False)
class _Features:
    stamp_ns: int
    points: Floats
    descriptors: Image


class _Key:
    """A frame of one video, and how well each frame of the other fits it."""

    def __init__(self, features: _Features) -> None:
        self.stamp_ns, self._features = features.stamp_ns, features
        self._fits: dict[int, float] = {}

    def compare(self, frame: _Features) -> None:
        self._fits[frame.stamp_ns - self.stamp_ns] = _fit(self._features, frame)

    def shift_ns(self) -> int | None:
        """Return the time to the best fit of all. Lane markings give a lesser peak each dash."""
        shifts_ns = sorted(self._fits)
        fits = [self._fits[shift_ns] for shift_ns in shifts_ns]
        top = fits.index(max(fits)) if fits else 0
        if top in (0, len(fits) - 1):  # The true peak may lie beyond the video's end.
            return None
        # The fit falls off at once on either side, so the peak is the tip of a triangle.
        before, best, after = fits[top - 1 : top + 2]
        share = (after - before) / (best - min(before, after)) / 4
        return shifts_ns[top] + round(share * (shifts_ns[top + 1] - shifts_ns[top - 1]))


def align(road: Footage, scene: Footage) -> Alignment | None:
    """Return the best alignment, or None if the videos show nothing in common."""
    # Keys from the longer video might all miss the shorter one.
    if np.ptp(scene.stamps_ns) <= np.ptp(road.stamps_ns):
        return _align(scene, road)
    found = _align(road, scene)
    return replace(found, shift_ns=-found.shift_ns) if found else None


def _align(short: Footage, long: Footage) -> Alignment | None:
    apart_ns = max(int(np.ptp(short.stamps_ns)) // _KEYS, _KEYS_APART_NS)
    keys = [_Key(features) for features in _every(apart_ns, short)]
    for frame in _every(_STEP_NS, long):
        for key in keys:
            key.compare(frame)
    if not (rough := _densest(keys, _STEP_NS)):
        return None
    rough_ns = statistics.median_low(rough)
    keys = [k for k in keys if long.stamps_ns[0] <= k.stamp_ns + rough_ns <= long.stamps_ns[-1]]

    def near(stamp_ns: int) -> list[_Key]:
        return [key for key in keys if abs(stamp_ns - key.stamp_ns - rough_ns) <= _REACH_NS]

    for frame in _features(long, lambda stamp_ns: bool(near(stamp_ns))):
        for key in near(frame.stamp_ns):
            key.compare(frame)
    if not (agreeing := _densest(keys, _AGREEMENT_NS)):
        return None
    shift_ns = sum(agreeing) // len(agreeing)
    return Alignment(shift_ns, len(keys), len(agreeing), round(statistics.pstdev(agreeing)))


def _densest(keys: Sequence[_Key], radius_ns: int) -> list[int]:
    """Return the largest group of the keys' shifts that lie close together."""
    shifts_ns = [shift_ns for key in keys if (shift_ns := key.shift_ns()) is not None]
    groups = ([s for s in shifts_ns if abs(s - middle) <= radius_ns] for middle in shifts_ns)
    return max(groups, key=len, default=[])


def _fit(key: _Features, frame: _Features) -> float:
    """Count the features that one homography takes onto their match, each by how closely.

    A pure rotation would mistake an error in a focal length for driving forward: 5% is 0.2 s.
    """
    matcher = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True)
    matches = sorted(matcher.match(key.descriptors, frame.descriptors), key=lambda m: m.distance)
    sources = key.points[[match.queryIdx for match in matches[:_MATCHES]]]
    targets = frame.points[[match.trainIdx for match in matches[:_MATCHES]]]
    if len(sources) < _LEAST_MATCHES:
        return 0.0
    homography, _ = cv2.findHomography(sources, targets, cv2.USAC_FAST, _INLIER_PX, maxIters=200)
    if homography is None:
        return 0.0
    misses = cv2.perspectiveTransform(sources[None], homography)[0] - targets
    fit = float((1 / (1 + (misses**2).sum(axis=1) / _HALF_WEIGHT_PX**2)).sum())
    return fit if fit >= _LEAST_MATCHES else 0.0


def _every(step_ns: int, footage: Footage) -> Iterator[_Features]:
    stamps_ns = footage.stamps_ns
    firsts = np.unique((stamps_ns - stamps_ns[0]) // step_ns, return_index=True)[1]
    return _features(footage, set(stamps_ns[firsts].tolist()).__contains__)


def _features(footage: Footage, is_wanted: Callable[[int], bool]) -> Iterator[_Features]:
    view = FlatView.of(footage.intrinsics)
    orb = cv2.ORB.create(400, 1.3, nlevels=2, edgeThreshold=12, patchSize=21, fastThreshold=5)
    for stamp_ns, image in footage.images():
        if is_wanted(stamp_ns):
            grey = np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.uint8)
            corners, descriptors = orb.detectAndCompute(view.render(grey, step=1), None)
            if corners:
                points = np.array([corner.pt for corner in corners])
                yield _Features(stamp_ns, points, np.asarray(descriptors, np.uint8))
