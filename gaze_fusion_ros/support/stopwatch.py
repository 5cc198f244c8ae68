"""How long each stage takes, in memory that does not grow."""

import math
import threading
import time
from collections import Counter, defaultdict
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

_BINS_PER_E = 100
"""Durations are counted in bins 1% wide."""


@dataclass(frozen=True, slots=True)
class Latency:
    """The median and the 99th percentile of a stage's durations."""

    p50_ms: float
    p99_ms: float


class Stopwatch:
    """Collects durations by stage, from any thread."""

    def __init__(self) -> None:
        self._bins: dict[str, Counter[int]] = defaultdict(Counter)
        self._lock = threading.Lock()

    def timing(self, stage: str) -> AbstractContextManager[None]:
        """Time the block as one run of this stage, unless it raises."""
        return _Lap(self, stage)

    def add(self, stage: str, duration_ns: int) -> None:
        """Count one run of this stage."""
        with self._lock:
            self._bins[stage][round(math.log(max(duration_ns, 1)) * _BINS_PER_E)] += 1

    def latencies(self) -> dict[str, Latency]:
        """Return each stage's percentiles, in the order in which the stages first ran."""
        with self._lock:
            return {stage: _latency(bins) for stage, bins in self._bins.items()}


class _Lap:
    def __init__(self, stopwatch: Stopwatch, stage: str) -> None:
        self._stopwatch, self._stage = stopwatch, stage

    def __enter__(self) -> None:
        self._started_ns = time.perf_counter_ns()

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self._stopwatch.add(self._stage, time.perf_counter_ns() - self._started_ns)


def _latency(bins: Counter[int]) -> Latency:
    values, counts = np.transpose(sorted(bins.items()))
    reached = np.searchsorted(counts.cumsum(), np.array([0.5, 0.99]) * counts.sum())
    return Latency(*(np.exp(values[reached] / _BINS_PER_E) / 1e6).round(3).tolist())
