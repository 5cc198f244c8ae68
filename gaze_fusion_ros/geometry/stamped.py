"""A bounded buffer of stamped samples, for every stage that aligns an input with the camera."""

from __future__ import annotations

from collections import deque
from operator import attrgetter
from typing import Generic, Protocol, TypeVar

stamp_of = attrgetter("stamp_ns")
"""The key that sorts samples by time."""


class Stamped(Protocol):
    """Any sample."""

    @property
    def stamp_ns(self) -> int:
        """When it was measured."""


S = TypeVar("S", bound=Stamped)


class StampedBuffer(Generic[S]):
    """Keeps samples in their order of arrival, which need not be that of their stamps.

    When it is full, a new sample pushes out the first to have arrived. That bounds memory while
    the camera is silent.
    """

    def __init__(self, capacity: int) -> None:
        self._samples: deque[S] = deque(maxlen=capacity)

    def __len__(self) -> int:
        return len(self._samples)

    @property
    def is_full(self) -> bool:
        """Whether the next sample will push one out."""
        return len(self._samples) == self._samples.maxlen

    def add(self, sample: S) -> None:
        """Take a sample as it arrives."""
        self._samples.append(sample)

    def replace_last(self, sample: S) -> None:
        """Put a sample in the place of the last to have arrived."""
        self._samples[-1] = sample

    def keep_between(self, first_ns: int, last_ns: int) -> list[S]:
        """Keep the samples in this closed interval. Return the others, in order of arrival."""
        samples = self._samples
        others = [s for s in samples if not first_ns <= s.stamp_ns <= last_ns]
        if others:
            kept = (s for s in samples if first_ns <= s.stamp_ns <= last_ns)
            self._samples = deque(kept, samples.maxlen)
        return others
