"""A camera's consecutive files: which belong together, and the one video that they make.

Dash cameras begin a new file every few minutes, and many repeat the last second or two in it.
Their dates are good to a second at best, so the pictures themselves say where one goes on.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby, islice, pairwise
from pathlib import Path

import numpy as np

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.video.reader import Video, VideoError
from gaze_fusion_ros.support.arrays import Floats, Image, Ints

_MOST_OVERLAP_NS, _MOST_GAP_NS = 5_200_000_000, 3 * 10**9
_DATE_ERROR_NS = 2 * 10**9
_DATE_IN_NAME = re.compile(r"(?<!\d)(20\d\d)" + r"\D?(\d\d)" * 5)
_THUMBNAIL = 48, 27
# Differences between thumbnails, in grey levels. Coding one picture twice makes about this much.
_CODING_NOISE = 1.0
# Of the change from one frame to the next: a repeated frame differs by less, and the next by less.
_REPEAT_SHARE, _NEXT_SHARE = 0.5, 2.0
# A file's start is this much more like the end of the file before than like that file's start.
# That keeps copies apart, and rounds of one course.
_NEARER_SHARE = 0.7


class SplitVideo:
    """One or more files as one video. Frames are numbered through, without those that repeat."""

    def __init__(self, videos: Sequence[Video]) -> None:
        first = videos[0]
        self.path, self.size, self.shown_size = first.path, first.size, first.shown_size
        self.created_ns = first.created_ns
        self.assumptions: list[str] = []
        self._parts = [_Part(first, 0, 0)]
        times_ns, start_ns = [first.times_ns], 0
        for before, video in pairwise(videos):
            start_ns += self._time_between(before, video)
            last = self._parts[-1]
            shown_until_ns = int(times_ns[-1][-1]) + _period_ns(before) // 2
            repeats = int(np.searchsorted(video.times_ns, shown_until_ns - start_ns))
            if repeats < len(video.times_ns):
                self._parts.append(_Part(video, last.number + len(times_ns[-1]), repeats))
                times_ns.append(video.times_ns[repeats:] + start_ns)
        self.times_ns: Ints = np.concatenate(times_ns)
        """Of each frame, counted from the first."""

    @property
    def losses(self) -> list[str]:
        """A sentence on each damaged file, once its frames have been read."""
        return [loss for part in self._parts for loss in part.video.losses]

    def unconverted_frames(
        self, numbers: range | None = None
    ) -> Iterator[tuple[int, Callable[[tuple[int, int]], Image]]]:
        """See `Video`. A file with none of these frames is not read."""
        wanted = range(len(self.times_ns)) if numbers is None else numbers
        for part in self._parts:
            shift = part.number - part.repeats
            stop = min(wanted.stop - shift, len(part.video.times_ns))
            if own := range(max(wanted.start - shift, part.repeats), stop):
                for number, convert in part.video.unconverted_frames(own):
                    yield number + shift, convert

    def _time_between(self, before: Video, video: Video) -> int:
        if video.shown_size != self.shown_size:
            raise GazeFusionError(
                f"{video.path} has another size than {self.path}, so they are not one camera's "
                "files. Replay them one by one."
            )
        if (found_ns := _start_after(before, video)) is not None:
            return found_ns
        gap_ns = min(_gaps_by_date(before, video), key=abs, default=0)
        if gap_ns < -_MOST_OVERLAP_NS - _DATE_ERROR_NS:
            raise GazeFusionError(
                f"By their dates, {video.path} begins before {before.path} ends. Name one "
                "camera's files, in their order."
            )
        how = f"after {gap_ns / 1e9:.0f} s, by their dates" if gap_ns > 0 else "without a gap"
        self.assumptions.append(
            f"The pictures do not show that {video.path.name} goes on from {before.path.name}. "
            f"It is taken to follow {how}."
        )
        return _length_ns(before) + max(gap_ns, 0)


@dataclass(frozen=True, slots=True)
class _Part:
    video: Video
    number: int
    """Of its first new frame, in the whole."""
    repeats: int
    """How many of its frames the file before has shown."""


def consecutive(paths: Iterable[Path]) -> Iterator[tuple[Path, ...]]:
    """Yield each run of files that go on from one another, and each other video on its own."""
    for _, named_alike in groupby(sorted(paths, key=_series_and_numbers), key=_series):
        run, *others = ([path] for path in named_alike)
        before = _opened(run[0]) if others else None
        for (path,) in others:
            video = _opened(path)
            if not (before and video and _start_after(before, video) is not None):
                yield tuple(run)
                run = []
            run.append(path)
            before = video
        yield tuple(run)


def _series(path: Path) -> tuple[Path, str]:
    """A camera's names differ only in their digits, and a rear camera's also in a letter."""
    return path.parent, re.sub(r"\d+", "0", path.name.lower())


def _series_and_numbers(path: Path) -> tuple[tuple[Path, str], list[int]]:
    numbers = list(map(int, re.findall(r"\d+", path.stem)))
    is_gopro = re.fullmatch(r"G[HXP]\d{6}", path.stem)  # The chapter, and then the recording.
    return _series(path), list(divmod(numbers[0], 10**4))[::-1] if is_gopro else numbers


def _opened(path: Path) -> Video | None:
    with suppress(VideoError):  # Alone, it fails with its cause.
        return Video(path) if path.is_file() else None
    return None


def _start_after(before: Video, video: Video) -> int | None:
    """Return the time from one file's start to the next one's, or None if it does not go on."""
    gaps_ns = _gaps_by_date(before, video)
    gap_ns = min(gaps_ns, key=abs, default=0)
    is_near = -_MOST_OVERLAP_NS - _DATE_ERROR_NS <= gap_ns <= _MOST_GAP_NS
    if before.shown_size != video.shown_size or not is_near:
        return None
    since_ns = max(before.times_ns[-1] - _MOST_OVERLAP_NS, before.times_ns[-1] // 3)
    try:
        numbers, tail = _thumbnails(before, int(np.searchsorted(before.times_ns, since_ns)))
        (opening,), head = _thumbnails(before, 0, 1)[1], _thumbnails(video, 0, 3)[1]
    except VideoError:
        return None
    if min(len(tail), len(head)) < 2:
        return None
    misses, steps = _difference(tail, head[0]), _difference(tail[1:], tail[:-1])
    best = int(misses.argmin())
    is_nearer = misses[best] < _NEARER_SHARE * _difference(opening, head[0])
    if is_nearer and misses[best] < _REPEAT_SHARE * steps[max(best - 1, 0) : best + 1].min():
        return int(before.times_ns[numbers[best]])
    step = max(steps[-2:].mean(), _difference(head[1:], head[:-1]).mean())
    if is_nearer and misses[-1] < _NEXT_SHARE * step + _CODING_NOISE:
        return _length_ns(before)
    # A camera that loses a second between its files, or a vehicle that stood all through one.
    if gaps_ns and (is_nearer or misses[best] < _CODING_NOISE):
        return _length_ns(before) + gap_ns
    return None


def _gaps_by_date(before: Video, video: Video) -> list[int]:
    """Return the gap if dates are those of the files' starts, and if they are of their ends."""
    for first_ns, second_ns in (
        (_date_in_name_ns(before.path), _date_in_name_ns(video.path)),
        (before.created_ns, video.created_ns),
    ):
        if first_ns and second_ns and first_ns != second_ns:  # Chapters may share one date.
            return [second_ns - first_ns - _length_ns(each) for each in (before, video)]
    return []


def _date_in_name_ns(path: Path) -> int | None:
    """Only differences are used, so the time zone does not matter."""
    with suppress(ValueError):
        if found := _DATE_IN_NAME.search(path.stem):
            date = datetime.strptime("".join(found.groups()) + "Z", "%Y%m%d%H%M%S%z")
            return round(date.timestamp()) * 10**9
    return None


def _thumbnails(video: Video, first: int, count: int | None = None) -> tuple[list[int], Floats]:
    frames = islice(video.unconverted_frames(range(first, len(video.times_ns))), count)
    small = {number: convert(_THUMBNAIL).mean(axis=2) for number, convert in frames}
    return list(small), np.array(list(small.values()))


def _difference(one: Floats, other: Floats) -> Floats:
    return np.asarray(np.abs(one - other).mean(axis=(-2, -1)))


def _period_ns(video: Video) -> int:
    return int(np.median(np.diff(video.times_ns))) if len(video.times_ns) > 1 else 2


def _length_ns(video: Video) -> int:
    return int(video.times_ns[-1]) + _period_ns(video)
