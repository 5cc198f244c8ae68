"""How long each stage takes, in memory that does not grow."""

import math
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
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

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        """Time the block as one run of this stage."""
        started_ns = time.perf_counter_ns()
        yield
        self.add(stage, time.perf_counter_ns() - started_ns)

    def add(self, stage: str, duration_ns: int) -> None:
        """Count one run of this stage."""
        with self._lock:
            self._bins[stage][round(math.log(max(duration_ns, 1)) * _BINS_PER_E)] += 1

    def latencies(self) -> dict[str, Latency]:
        """Return each stage's percentiles, in the order in which the stages first ran."""
        with self._lock:
            return {stage: _latency(bins) for stage, bins in self._bins.items()}


def _latency(bins: Counter[int]) -> Latency:
    values, counts = np.transpose(sorted(bins.items()))
    reached = np.searchsorted(counts.cumsum(), np.array([0.5, 0.99]) * counts.sum())
    return Latency(*(np.exp(values[reached] / _BINS_PER_E) / 1e6).round(3).tolist())
