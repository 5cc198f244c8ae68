"""The pupil in one image, and from frame to frame."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.eye.pupil.confidence import confidence, is_blink
from gaze_fusion_ros.eye.pupil.ellipse import Ellipse
from gaze_fusion_ros.eye.pupil.hough import dark_circles
from gaze_fusion_ros.eye.pupil.outline import Outline, trace
from gaze_fusion_ros.samples import Pupil
from gaze_fusion_ros.support.arrays import Image

MIN_CONFIDENCE = 0.6
"""Less sure outlines are mostly of closing eyes. Pupil Core draws the line at the same value."""
_SURE = 0.95
"""No other candidate is tried after one as good as this."""
_MIN_SIDE_PX = 32
_MAX_ASPECT = 3
"""A longer image is a strip, or several cameras side by side."""
_MEMORY_NS = 500_000_000
"""Longer than a blink, after which the pupil is usually where it was."""
_SEARCH_PERIOD_NS = 500_000_000
"""The whole image is searched this often, so that no look-alike is followed for longer."""
_THUMBNAIL, _CHANGE = (32, 32), 12
"""A failed search is not repeated until a pixel at this size has changed by so many grey levels."""
_IRIS_RATIO = 1.5
"""An outline that holds a pupil, and is this much larger, is its iris."""


@dataclass(frozen=True, slots=True)
class _Candidate:
    outline: Outline
    confidence: float

    @property
    def ellipse(self) -> Ellipse:
        return self.outline.ellipse

    def is_iris_of(self, other: "_Candidate") -> bool:
        return (
            self.ellipse.radius > _IRIS_RATIO * other.ellipse.radius
            and math.dist(self.ellipse[:2], other.ellipse[:2]) < self.ellipse.semi_minor
        )

    def as_pupil(self) -> Pupil:
        x, y, major, minor, angle = self.ellipse
        return Pupil((x, y), (2 * major, 2 * minor), math.degrees(angle) % 180, self.confidence)


def find_pupil(grey: Image) -> Pupil | None:
    """Return the pupil in a grey infrared image of one eye, or None if most of it is hidden.

    Raises:
        BadMessageError: The image's shape is not that of an eye camera's.
    """
    found = _search(_checked(grey), None)
    return found.as_pupil() if found and not is_blink(found.outline) else None


class PupilTracker:
    """Follows one eye's pupil. Every answer is measured in its own frame, so none lags."""

    def __init__(self) -> None:
        self._last: Ellipse | None = None
        self._searched_in_vain: Image | None = None
        self._shape: tuple[int, ...] = ()
        self._seen_ns = self._searched_ns = 0
        load_compiled_code()

    def update(self, stamp_ns: int, grey: Image) -> Pupil | None:
        """Return the pupil in the next frame, or None if most of it is hidden.

        Raises:
            BadMessageError: The image's shape is not that of an eye camera's.
        """
        grey = _checked(grey)
        if grey.shape != self._shape or not 0 <= stamp_ns - self._seen_ns <= _MEMORY_NS:
            self._last, self._shape = None, grey.shape
        found = _measure(grey, self._last) if self._last else None
        is_due = not 0 <= stamp_ns - self._searched_ns < _SEARCH_PERIOD_NS
        if is_due or (found.confidence < _SURE if found else not self._is_still_closed(grey)):
            found, self._searched_ns = _search(grey, found), stamp_ns
            self._searched_in_vain = None if found else _thumbnail(grey)
        if found is None or is_blink(found.outline):
            return None
        self._last, self._seen_ns = found.ellipse, stamp_ns
        return found.as_pupil()

    def _is_still_closed(self, grey: Image) -> bool:
        before = self._searched_in_vain
        return before is not None and cv2.norm(before, _thumbnail(grey), cv2.NORM_INF) < _CHANGE


def _thumbnail(grey: Image) -> Image:
    return np.asarray(cv2.resize(grey, _THUMBNAIL, interpolation=cv2.INTER_AREA), np.uint8)


def _search(grey: Image, followed: _Candidate | None) -> _Candidate | None:
    candidates = [followed] if followed else []
    for guess in dark_circles(grey):
        if candidate := _measure(grey, guess):
            candidates.append(candidate)
            if candidate.confidence >= _SURE:
                break
    pupils = [one for one in candidates if not any(map(one.is_iris_of, candidates))]
    return max(pupils, key=lambda one: one.confidence, default=None)


def _measure(grey: Image, guess: Ellipse) -> _Candidate | None:
    outline = trace(grey, guess)
    if outline is None:
        return None
    probability = confidence(outline, grey)
    return _Candidate(outline, probability) if probability >= MIN_CONFIDENCE else None


def _checked(grey: Image) -> Image:
    height, width = grey.shape
    if min(width, height) < max(_MIN_SIDE_PX, max(width, height) / _MAX_ASPECT):
        raise BadMessageError(
            "not an image of one eye",
            f"it is {width}x{height} pixels. Crop it to one eye, with sides of at least "
            f"{_MIN_SIDE_PX} pixels that differ by a factor of {_MAX_ASPECT} at most.",
        )
    # One kind of array, so that numba compiles once.
    return np.array(grey, order="C")


def load_compiled_code() -> None:
    """Find a drawn spot, so that the first real frame does not wait for numba."""
    spot = np.full((64, 64), 128, np.uint8)
    cv2.circle(spot, (32, 32), 6, (0,), cv2.FILLED)
    find_pupil(spot)
    trace(spot, Ellipse(32.0, 32.0, 12.0, 12.0, 0.0))  # A poor guess takes other code.
