"""One or more video files on one clock."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from gaze_fusion_ros.formats.video.reader import Video
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.support.arrays import Image, Ints


class StampedVideo:
    """Takes each file with its frames' stamps. A frame that does not move time on is left out."""

    def __init__(self, files: Iterable[tuple[Video, Ints]]) -> None:
        self.videos: list[Video] = []
        self._numbers: list[Ints] = []
        """For each file, the numbers that its kept frames have in it."""
        kept_ns, until_ns = [], -(2**63)
        for video, given_ns in files:
            stamps_ns = given_ns[: len(video.times_ns)]
            is_new = stamps_ns > np.maximum.accumulate(np.r_[until_ns, stamps_ns[:-1]])
            self.videos.append(video)
            self._numbers.append(is_new.nonzero()[0])
            kept_ns.append(stamps_ns[is_new])
            until_ns = max(until_ns, int(stamps_ns.max()) + video.period_ns // 2)
        self.stamps_ns: Ints = np.concatenate(kept_ns)

    @property
    def losses(self) -> list[str]:
        """A sentence on each damaged file, once its frames have been read."""
        return [loss for video in self.videos for loss in video.losses]

    def frames(
        self, lens: Intrinsics, wanted: range | None = None
    ) -> Iterator[tuple[int, Callable[[int], Image]]]:
        """Yield the stamp of each wanted frame, with its `CameraImage.decode` for this lens.

        Colours are converted only then, at the size that is needed.
        """
        wanted, first = range(len(self.stamps_ns)) if wanted is None else wanted, 0
        for video, numbers in zip(self.videos, self._numbers, strict=True):
            own = numbers[max(wanted.start - first, 0) : max(wanted.stop - first, 0)]
            frames = video.unconverted_frames(range(own[0], own[-1] + 1)) if len(own) else ()
            for number, convert in frames:
                if numbers[place := int(numbers.searchsorted(number))] == number:
                    yield int(self.stamps_ns[first + place]), partial(_shrunk, convert, lens)
            first += len(numbers)


def _shrunk(convert: Callable[[tuple[int, int]], Image], lens: Intrinsics, shrink: int) -> Image:
    return convert((math.ceil(lens.width / shrink), math.ceil(lens.height / shrink)))
