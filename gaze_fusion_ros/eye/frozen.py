"""A sensor's noise never repeats for long. A stuck one would pass for a steady look or view."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

from gaze_fusion_ros.support.arrays import Image

FROZEN_GAZE = "frozen gaze"

V = TypeVar("V")


class Repeats(Generic[V]):
    """Times how long a sensor has given one value. A blink in between does not end that."""

    def __init__(self, is_same: Callable[[V, V], bool] = operator.eq) -> None:
        self.held_s = 0.0
        self._is_same = is_same
        self._value: V | None = None
        self._since_ns = 0

    def take(self, stamp_ns: int, value: V) -> float:
        """Take a sample, and return `held_s`."""
        if (
            self._value is None
            or stamp_ns < self._since_ns
            or not self._is_same(value, self._value)
        ):
            self._value, self._since_ns = value, stamp_ns
        self.held_s = (stamp_ns - self._since_ns) / 1e9
        return self.held_s


def is_same_picture(one: Image, other: Image) -> bool:
    """Compare every pixel, but the middle row first, which settles it for a working camera."""
    middle = slice(len(one) // 2, len(one) // 2 + 1)
    return np.array_equal(one[middle], other[middle]) and np.array_equal(one, other)
