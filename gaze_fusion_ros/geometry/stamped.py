"""A bounded buffer of stamped samples, for every stage that aligns an input with the camera."""

from __future__ import annotations

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable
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

    def latest_at(self, moments_ns: Iterable[int], hold_ns: int) -> list[S | None]:
        """Return the sample in force at each moment: a zero-order hold of at most `hold_ns`."""
        samples = sorted(self._samples, key=stamp_of)

        def latest(moment_ns: int) -> S | None:
            after = bisect_right(samples, moment_ns, key=stamp_of)
            is_fresh = after and moment_ns - samples[after - 1].stamp_ns <= hold_ns
            return samples[after - 1] if is_fresh else None

        return [latest(moment_ns) for moment_ns in moments_ns]
