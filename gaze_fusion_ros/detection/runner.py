"""Runs the detector ahead of the pipeline, and delivers in order."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from gaze_fusion_ros.detection.lanes import Job, Lanes
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.samples import CameraImage, Frame, Skipped

T = TypeVar("T")

_MAX_WAITING = 10_000
"""Samples that may queue behind an image, which bounds memory where the camera falls silent."""


def run_ahead(
    inputs: Iterable[T | CameraImage],
    detect: Callable[[CameraImage], Frame],
    lanes: int,
) -> Iterator[T | Frame | Skipped]:
    """Yield the inputs in their order, with each image replaced by what was detected in it.

    With one lane, an image is finished before the next input is asked for, as a live source
    needs. With more, that many images are worked on while the caller handles earlier ones.
    """

    def attempt(image: CameraImage) -> Frame | Skipped:
        try:
            return detect(image)
        except BadMessageError as error:
            return Skipped(error.cause, error.detail)

    if lanes == 1:
        yield from (attempt(item) if isinstance(item, CameraImage) else item for item in inputs)
        return

    waiting: deque[T | Job[Frame | Skipped]] = deque()
    images = 0
    with Lanes(lanes) as pool:
        for item in inputs:
            images += isinstance(item, CameraImage)
            waiting.append(pool.submit(attempt, item) if isinstance(item, CameraImage) else item)
            # Twice as many images as lanes keep every lane busy while the caller takes its turn.
            while waiting and (not images or images > 2 * lanes or len(waiting) > _MAX_WAITING):
                first = waiting.popleft()
                images -= isinstance(first, Job)
                yield first.result() if isinstance(first, Job) else first
        yield from (item.result() if isinstance(item, Job) else item for item in waiting)
