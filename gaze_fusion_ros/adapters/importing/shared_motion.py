"""The time between two videos from one vehicle, found from the jolts and the light they share.

The head turns on its own, and by far more than the vehicle does. But it turns smoothly and now and
then, while bumps, steering and braking jolt both cameras all the time. So the videos are compared
by the acceleration of their pictures, in which the steady flow of driving forward cancels too.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import correlate, correlation_lags

from gaze_fusion_ros.arrays import Floats, Image, Ints

IMAGE_WIDTH_PX = 400
"""Tracking resolves a hundredth of a degree at this width."""

_CORNERS, _FEWEST_CORNERS = 120, 12
_KEPT_SHARE = 0.8  # The other corners are taken to be mistracked, or on other road users.
_STEP_NS = 5 * 10**6
_SMOOTH_S = 0.025  # Above 6 Hz there is more tracking noise than vehicle motion.
_TREND_S = 0.2  # Below 1 Hz the head's own motion prevails.
_LOUDNESS_S = 0.25  # About the length of a head turn.
_LEAST_OVERLAP_S = 1.0
_PEAK_S = 0.15  # A rival offset must be further away than this.
_LEAST_SCORE = 6.0
_LEAST_CONFIDENCE = 1.5


@dataclass(frozen=True, slots=True, eq=False)
class Motion:
    """What changes in a video."""

    stamps_ns: Ints
    signals: Floats
    """A row a frame: acceleration across, down and in roll, and the change of brightness."""


@dataclass(frozen=True, slots=True)
class Alignment:
    """The best fit of two videos."""

    shift_ns: int
    """Added to a stamp of the scene video, this gives the road's."""
    score: float
    """The correlation there, in standard deviations of chance."""
    confidence: float
    """The score divided by that of the best other offset."""

    @property
    def is_sure(self) -> bool:
        """Whether the fit is beyond chance, and no other offset comes near it."""
        return self.score >= _LEAST_SCORE and self.confidence >= _LEAST_CONFIDENCE


class _Frame(NamedTuple):
    stamp_ns: int
    grey: Image
    light: float


def measure_motion(images: Iterable[tuple[int, Image]]) -> Motion:
    """Follow corners through images with rising stamps."""
    stamps_ns, signals = [], []
    for before, now, after in _threes(images):
        stamps_ns.append(now.stamp_ns)
        signals.append([*_acceleration(before, now, after), after.light - before.light])
    return Motion(np.array(stamps_ns, np.int64), np.array(signals).reshape(-1, 4))


def align(road: Motion, scene: Motion) -> Alignment | None:
    """Return the shift at which the two agree best, or None if either is too short to say."""
    spans_s = [np.ptp(each.stamps_ns) / 1e9 if len(each.stamps_ns) else 0 for each in (road, scene)]
    if min(spans_s) <= _LEAST_OVERLAP_S:
        return None
    ours, theirs = _levelled(road), _levelled(scene)
    lags = correlation_lags(len(ours), len(theirs))
    overlap = np.minimum(len(ours), lags + len(theirs)) - np.maximum(lags, 0)
    evidence = np.zeros(len(lags))
    for one, other in zip(ours.T, theirs.T, strict=True):
        variance = overlap * _chance(one, other)
        evidence += np.maximum(correlate(one, other), 0) ** 2 / np.maximum(variance, 1e-9)
    scores = np.sqrt(evidence) * (overlap >= _steps(_LEAST_OVERLAP_S))
    best = int(scores.argmax())
    rival = scores[np.abs(lags - lags[best]) > _steps(_PEAK_S)].max()
    shift_ns = int(road.stamps_ns[0]) - int(scene.stamps_ns[0]) + int(lags[best]) * _STEP_NS
    return Alignment(shift_ns, float(scores[best]), float(scores[best] / max(rival, 1)))


def _threes(images: Iterable[tuple[int, Image]]) -> Iterator[list[_Frame]]:
    frames: list[_Frame] = []
    for stamp_ns, image in images:
        grey = np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.uint8)
        frames = [*frames[-2:], _Frame(stamp_ns, grey, float(np.log1p(grey.mean())))]
        if len(frames) == 3:
            yield frames


def _acceleration(before: _Frame, now: _Frame, after: _Frame) -> tuple[float, float, float]:
    """Fit a shift, a roll and a zoom to the corners' accelerations, as complex numbers."""
    corners = cv2.goodFeaturesToTrack(now.grey, _CORNERS, 0.01, 10)
    if corners is None:
        return 0, 0, 0
    places = corners.reshape(-1, 2) @ np.array([1, 1j])
    is_tracked, change = np.ones(len(places), bool), np.zeros_like(places)
    for other in (before, after):
        found, status, _ = cv2.calcOpticalFlowPyrLK(
            now.grey, other.grey, corners, corners.copy(), winSize=(15, 15)
        )
        is_tracked &= status.ravel() == 1
        moved = found.reshape(-1, 2) @ np.array([1, 1j]) - places
        change += moved / abs(other.stamp_ns - now.stamp_ns) * 1e9
    if is_tracked.sum() < _FEWEST_CORNERS:
        return 0, 0, 0
    places, change = places[is_tracked], change[is_tracked]
    # A consensus fit would follow the cabin wherever it has most corners. This one mixes them.
    misfit = np.abs(change - np.median(change.real) - 1j * np.median(change.imag))
    kept = misfit <= np.quantile(misfit, _KEPT_SHARE)
    arms, change = places[kept] - places[kept].mean(), change[kept]
    shift, spin = change.mean(), np.vdot(arms, change) / np.vdot(arms, arms)
    return shift.real, shift.imag, spin.imag


def _levelled(motion: Motion) -> Floats:
    """Return the signals at even steps and an even loudness, so that no head turn outweighs."""
    since_ns = motion.stamps_ns - motion.stamps_ns[0]
    grid_ns = np.arange(0, since_ns[-1], _STEP_NS)
    signals = np.column_stack([np.interp(grid_ns, since_ns, each) for each in motion.signals.T])
    signals = _blurred(signals, _SMOOTH_S) - _blurred(signals, _TREND_S)
    power = _blurred(signals**2, _LOUDNESS_S)
    # Quiet stretches, as at a standstill, hold only noise and are not raised.
    levelled: Floats = signals / np.sqrt(power + np.quantile(power, 0.25, axis=0) + 1e-18)
    return levelled


def _chance(one: Floats, other: Floats) -> float:
    """Return the variance that each step of overlap adds to the sum of unrelated signals' products.

    This is Bartlett's formula: the product of their autocovariances, summed over the lags.
    """
    reach = _steps(_LEAST_OVERLAP_S) // 2
    ours, theirs = (
        correlate(np.pad(each, reach), each, "valid") / len(each) for each in (one, other)
    )
    return float(ours @ theirs)


def _blurred(signals: Floats, sigma_s: float) -> Floats:
    blurred: Floats = gaussian_filter1d(signals, sigma_s * 1e9 / _STEP_NS, axis=0)
    return blurred


def _steps(duration_s: float) -> int:
    return round(duration_s * 1e9 / _STEP_NS)
