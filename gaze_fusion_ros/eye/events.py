"""Tells fixation, pursuit and saccade apart from past samples alone, at any sampling rate."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.arrays import Bools, Floats
from gaze_fusion_ros.results import GazeEvent

# Speed is judged over at least this long, because from one fast sample to the next it is all noise.
_BASELINE_S = 0.015
# A step is a saccade if it exceeds the tracker's jitter plus what the fastest pursuit covers.
_JITTER_RAD = math.radians(1.8)
_FASTEST_PURSUIT_RPS = math.radians(30)
# Fixations drift more slowly than this.
_SLOWEST_PURSUIT_RPS = math.radians(3)
# Over a shorter time, a slope cannot be told from noise.
_SHORTEST_PURSUIT_S = 0.1


@dataclass(frozen=True, slots=True, eq=False)
class EyeMovement:
    """What the eye is doing at time 0."""

    event: GazeEvent
    direction: Floats
    landed_s: float | None
    """When the last saccade ended, if that was among the samples."""


@dataclass(frozen=True, slots=True)
class Event:
    """A run of samples of one kind, from its first sample's time to its last one's."""

    kind: GazeEvent
    start_s: float
    end_s: float


def find_events(times_s: Floats, directions_rad: Floats) -> list[Event]:
    """Return a recording's events. Times rise strictly, and directions are NaN where lost."""
    if not len(times_s):
        return []
    kinds: tuple[GazeEvent, ...] = ("fixation", "saccade", "lost")
    codes = np.where(np.isnan(directions_rad).any(axis=1), 2, _is_saccade(times_s, directions_rad))
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    ends = np.append(starts[1:], len(codes)) - 1
    return [
        Event(kinds[codes[start]], float(times_s[start]), float(times_s[end]))
        for start, end in zip(starts, ends, strict=True)
    ]


def classify(times_s: Floats, directions: Floats) -> EyeMovement:
    """Fit a straight line to the samples since the last saccade. Times rise, and end by 0."""
    landed = _last_landing(times_s, directions)
    landed_s = None if landed is None else float(times_s[landed])
    if landed == len(times_s) - 1:
        return EyeMovement("saccade", directions[-1], landed_s)
    times_s, directions = times_s[landed:], directions[landed:]
    mean_s, mean = times_s.mean(), directions.mean(axis=0)
    if times_s[-1] - times_s[0] >= _SHORTEST_PURSUIT_S:
        offsets_s = times_s - mean_s
        spread = offsets_s @ offsets_s
        rate = offsets_s @ directions / spread
        residuals = directions - mean - offsets_s[:, None] * rate
        rate_sigma = math.sqrt(
            np.vdot(residuals, residuals) / max(2 * len(times_s) - 4, 1) / spread
        )
        if math.hypot(*rate) > max(_SLOWEST_PURSUIT_RPS, 3 * rate_sigma):
            return EyeMovement("pursuit", mean - mean_s * rate, landed_s)
    return EyeMovement("fixation", mean, landed_s)


def _is_saccade(times_s: Floats, directions: Floats) -> Bools:
    earlier = np.maximum(times_s.searchsorted(times_s - _BASELINE_S, side="right") - 1, 0)
    steps = np.hypot(*(directions - directions[earlier]).T)
    limits = _JITTER_RAD + _FASTEST_PURSUIT_RPS * (times_s - times_s[earlier])
    return np.greater(steps, limits)


def _last_landing(times_s: Floats, directions: Floats) -> int | None:
    (saccades,) = _is_saccade(times_s, directions).nonzero()
    return int(saccades[-1]) if len(saccades) else None
