"""Tells fixation, pursuit, saccade and loss apart, live or in a recording, at any sampling rate."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, pairwise

import numpy as np

from gaze_fusion_ros.eye import saccades
from gaze_fusion_ros.eye.saccades import Points
from gaze_fusion_ros.results import GazeEvent
from gaze_fusion_ros.samples import LONGEST_GAZE_GAP_S
from gaze_fusion_ros.support.arrays import Floats, Ints
from gaze_fusion_ros.support.compiled import compiled

# Fixations drift more slowly than this, and less far.
_SLOWEST_PURSUIT_RPS = math.radians(3)
_LEAST_PURSUIT_RAD = math.radians(0.7)
# A slope counts from this many standard errors, and from enough samples to know that error.
_SLOPE_SIGMAS = 3
_FEWEST_FOR_SLOPE = 3
# A line that misses the newest sample by this much, plus the jitter, has been left by the eye.
_OFF_LINE_RAD = math.radians(0.3)
_OFF_LINE_JITTERS = 1.5
WINDOW_S = 0.4
"""About one fixation: long enough to average noise, short enough for a pursuit to be straight."""
# A recording is looked at as the live pipeline would: that much, once a frame.
_FRAME_S = 0.1
# A long recording is labelled in parts. Each needs the samples round it: ahead 50 ms, and behind
# two windows with their frames, and before those the samples that a step across a silence reaches.
_PART_SAMPLES = 2**16
_AHEAD_S, _BEHIND_S, _BEHIND_SAMPLES = 0.5, 3.0, 512

_KINDS: tuple[GazeEvent, ...] = ("fixation", "pursuit", "saccade", "lost")


@dataclass(frozen=True, slots=True, eq=False)
class EyeMovement:
    """What the eye is doing at time 0."""

    event: GazeEvent
    direction: Floats
    landed_s: float | None
    """When the last saccade ended, if that was among the samples."""
    in_flight: Ints
    """The rows of the samples that are part of a saccade."""


@dataclass(frozen=True, slots=True)
class Event:
    """A run of samples of one kind, from its first sample's time to its last one's."""

    kind: GazeEvent
    start_s: float
    end_s: float


def classify(times_s: Floats, directions: Floats) -> EyeMovement:
    """Judge the newest of some open-eyed samples. Times rise, and end by 0."""
    points = saccades.as_points(directions)
    jitter_rad = _jitter(times_s, points, saccades.bends(times_s, points))
    points = saccades.without_spikes(times_s, points)
    (unsteady,) = saccades.is_unsteady(times_s, points, np.full(len(points), jitter_rad)).nonzero()
    landed = unsteady[-1] if len(unsteady) else 0
    landed_s = float(times_s[landed]) if len(unsteady) else None
    if landed_s == times_s[-1]:
        return EyeMovement("saccade", directions[-1], landed_s, unsteady)
    first = landed + bool(len(unsteady))
    event, point = _follow(times_s[first:], points[first:], jitter_rad)
    return EyeMovement(event, np.array([point.real, point.imag]), landed_s, unsteady)


@cache
def load_compiled_code() -> None:
    """Judge a resting eye, so that the first real frame does not wait for numba."""
    classify(np.linspace(-WINDOW_S, 0, 9), np.zeros((9, 2)))


def find_events(times_s: Floats, directions_rad: Floats) -> list[Event]:
    """Return a recording's events. Times rise strictly, and directions are NaN where lost.

    A sample's kind depends on nothing that comes more than 50 ms after it.
    """
    return list(stream_events([(times_s, directions_rad)]))


def stream_events(parts: Iterable[tuple[Floats, Floats]]) -> Iterator[Event]:
    """Yield the same events from consecutive parts of any length, in constant memory."""
    last: Event | None = None
    for event in _runs(_labelled(parts)):
        if last and last.kind == event.kind:
            last = Event(last.kind, last.start_s, event.end_s)
        else:
            yield from [last] if last else []
            last = event
    yield from [last] if last else []


def _labelled(parts: Iterable[tuple[Floats, Floats]]) -> Iterator[tuple[Floats, Ints]]:
    """Yield each sample's time and its index in `_KINDS`, in parts."""
    held: list[tuple[Floats, Floats]] = []
    done, origin_s = 0, None
    for part in chain(parts, [None]):
        held += [part] if part and len(part[0]) else []
        if not held or (part and sum(len(times_s) for times_s, _ in held) < done + _PART_SAMPLES):
            continue
        times_s, directions = (np.concatenate(each) for each in zip(*held, strict=True))
        origin_s = times_s[0] if origin_s is None else origin_s
        is_open = np.isfinite(directions).all(axis=1)
        kinds = np.full(len(times_s), _KINDS.index("lost"))
        if is_open.any():
            kinds[is_open] = _label(times_s[is_open] - origin_s, directions[is_open])
        stop = max(int(times_s.searchsorted(times_s[-1] - _AHEAD_S)), done) if part else None
        yield times_s[done:stop], kinds[done:stop]
        if stop is not None:
            (behind,) = is_open[:stop].nonzero()
            first = times_s[behind].searchsorted(times_s[stop] - _BEHIND_S) - _BEHIND_SAMPLES
            behind = behind[max(first, 0) :]
            kept = np.append(behind, np.arange(stop, len(times_s)))
            held, done = [(times_s[kept], directions[kept])], len(behind)


def _label(times_s: Floats, directions: Floats) -> Ints:
    """Return each open-eyed sample's index in `_KINDS`."""
    oldest = times_s.searchsorted(times_s - WINDOW_S)
    starts_frame = np.diff(times_s // _FRAME_S, prepend=-1) > 0
    points = saccades.as_points(directions)
    bends = saccades.bends(times_s, points)
    windows = [slice(oldest[n], n + 1) for n in np.flatnonzero(starts_frame)]
    jitters = [_jitter(times_s[each], points[each], bends[each]) for each in windows]
    jitters_rad = np.array(jitters)[starts_frame.cumsum() - 1]
    points = saccades.without_spikes(times_s, points)
    unsteady = saccades.is_unsteady(times_s, points, jitters_rad)

    landed = np.maximum.accumulate(np.where(unsteady, np.arange(len(times_s)) + 1, 0))
    is_judged = ~unsteady & (starts_frame | np.append(False, unsteady[:-1]))
    verdicts = [_KINDS.index("fixation")]
    for n in np.flatnonzero(is_judged):
        look = slice(max(oldest[n], landed[n]), n + 1)
        event, _ = _follow(times_s[look] - times_s[n], points[look], jitters_rad[n])
        verdicts.append(_KINDS.index(event))
    kinds: Ints = np.array(verdicts)[is_judged.cumsum()]
    kinds[unsteady] = _KINDS.index("saccade")
    kinds[unsteady & saccades.is_reopening(times_s)] = _KINDS.index("lost")
    return kinds


def _jitter(times_s: Floats, points: Points, bends: Floats) -> float:
    """Return the noise, at the tracker's own rate if each value is held until the next.

    Such a stream would seem to have none, and every new value would be a saccade.
    """
    is_new = points[1:] != points[:-1]
    if 0 < 2 * np.count_nonzero(is_new) < len(is_new):
        new_s, new = times_s[1:][is_new], points[1:][is_new]
        if np.diff(new_s, prepend=times_s[0], append=times_s[-1]).max() <= LONGEST_GAZE_GAP_S:
            bends = saccades.bends(new_s, new)
    return saccades.jitter(bends)


def _follow(times_s: Floats, points: Points, jitter_rad: float) -> tuple[GazeEvent, complex]:
    """Fit a line to a look's samples, and return its kind and where the eye is at time 0."""
    count = len(times_s)
    if count < _FEWEST_FOR_SLOPE:
        return "fixation", complex(points.sum()) / count
    mean_s, mean, rate, rate_sigma = _line(times_s, points)
    first_s, last_s = float(times_s[0]), float(times_s[-1])
    miss_rad = abs(complex(points[-1]) - mean - (last_s - mean_s) * rate)
    if miss_rad > _OFF_LINE_RAD + _OFF_LINE_JITTERS * jitter_rad and count >= 2 * _FEWEST_FOR_SLOPE:
        return _follow(times_s[count // 2 :], points[count // 2 :], jitter_rad)
    least_rps = (_LEAST_PURSUIT_RAD + jitter_rad) / (last_s - first_s)
    if abs(rate) > max(_SLOWEST_PURSUIT_RPS, least_rps, _SLOPE_SIGMAS * rate_sigma):
        return "pursuit", mean - mean_s * rate
    return "fixation", mean


@compiled
def _line(times_s: Floats, points: Points) -> tuple[float, complex, complex, float]:
    """Return the mean time and point, and the least-squares slope with its standard error."""
    count = len(times_s)
    mean_s, mean = 0.0, 0j
    for n in range(count):
        mean_s += times_s[n] / count
        mean += points[n] / count
    spread, moment = 0.0, 0j
    for n in range(count):
        spread += (times_s[n] - mean_s) ** 2
        moment += (times_s[n] - mean_s) * points[n]
    rate, squares = moment * (1 / spread), 0.0
    for n in range(count):
        squares += abs(points[n] - mean - (times_s[n] - mean_s) * rate) ** 2
    return mean_s, mean, rate, math.sqrt(squares / (2 * count - 4) / spread)


def _runs(parts: Iterable[tuple[Floats, Ints]]) -> Iterator[Event]:
    """Join samples of a kind. A silence is lost from the sample before it to the one after."""
    before_s = math.nan
    for times_s, kinds in parts:
        befores_s = np.append(before_s, times_s)
        is_silent = np.diff(befores_s) > LONGEST_GAZE_GAP_S
        (starts,) = ((np.diff(kinds, prepend=-1) != 0) | is_silent).nonzero()
        for start, stop in pairwise([*starts.tolist(), len(kinds)]):
            if is_silent[start]:
                yield Event("lost", float(befores_s[start]), float(times_s[start]))
            yield Event(_KINDS[kinds[start]], float(times_s[start]), float(times_s[stop - 1]))
        before_s = befores_s[-1]
