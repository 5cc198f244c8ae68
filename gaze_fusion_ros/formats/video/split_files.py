"""A camera's consecutive files: which belong together, and the one video that they make.

Dash cameras begin a new file every few minutes, and many repeat the last second or two in it.
Their dates are good to a second at best, so the pictures themselves say where one goes on.
"""

from __future__ import annotations

import filecmp
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import groupby, islice, pairwise
from pathlib import Path

import numpy as np

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.outages import LONGEST_GAP_S
from gaze_fusion_ros.formats.video.reader import Video, VideoError
from gaze_fusion_ros.formats.video.stamped import StampedVideo
from gaze_fusion_ros.support.arrays import Floats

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


def as_one(videos: Sequence[Video], start_ns: int) -> tuple[StampedVideo, list[str]]:
    """Return the files as one video from this stamp, and a sentence for each assumed joint."""
    starts_ns, assumptions = [start_ns], []
    for before, video in pairwise(videos):
        if video.shown_size != before.shown_size:
            raise GazeFusionError(
                f"{video.path} has another size than {before.path}, so they are not one camera's "
                "files. Replay them one by one."
            )
        if (step_ns := _start_after(before, video)) is None:
            gap_ns = _assumed_gap_ns(before, video)
            how = f"after {gap_ns / 1e9:.0f} s, by their dates" if gap_ns else "without a gap"
            assumptions.append(
                f"The pictures do not show that {video.path.name} goes on from "
                f"{before.path.name}. It is taken to follow {how}."
            )
            step_ns = _length_ns(before) + gap_ns
        starts_ns.append(starts_ns[-1] + step_ns)
    stamps_ns = (video.times_ns + ns for video, ns in zip(videos, starts_ns, strict=True))
    return StampedVideo(zip(videos, stamps_ns, strict=True)), assumptions


def _assumed_gap_ns(before: Video, video: Video) -> int:
    gap_ns = min(_gaps_by_date(before, video), key=abs, default=0)
    if not -_MOST_OVERLAP_NS - _DATE_ERROR_NS <= gap_ns <= LONGEST_GAP_S * 1e9:
        raise GazeFusionError(
            f"By their dates, {video.path} begins {gap_ns / 1e9:+.0f} s from the end of "
            f"{before.path}. Name the consecutive files of one drive, in their order."
        )
    return max(gap_ns, 0)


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
    is_nearer = misses[best] < _NEARER_SHARE * _difference(opening, head[0]) - _CODING_NOISE / 2
    if is_nearer and misses[best] < _REPEAT_SHARE * steps[max(best - 1, 0) : best + 1].min():
        return int(before.times_ns[numbers[best]])
    step = max(steps[-2:].mean(), _difference(head[1:], head[:-1]).mean())
    if is_nearer and misses[-1] < _NEXT_SHARE * step + _CODING_NOISE:
        return _length_ns(before)
    # A camera that loses a second between its files, or a vehicle that stood all through one.
    has_stood = _difference(np.array([*tail, *head]), opening).max() < _CODING_NOISE < opening.std()
    if (gaps_ns and is_nearer) or (
        has_stood and not filecmp.cmp(before.path, video.path, shallow=False)
    ):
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


def _length_ns(video: Video) -> int:
    return int(video.times_ns[-1]) + video.period_ns
