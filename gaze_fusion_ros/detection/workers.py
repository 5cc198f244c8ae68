"""Runs the detector on worker threads ahead of the core, and delivers in order.

`concurrent.futures.ThreadPoolExecutor` would do, but for Ctrl-C: an interrupt inside `submit` can
leave a lock held, and the program then hangs as it joins the threads at exit. `SimpleQueue` and
daemon threads are safe from that.
"""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from queue import SimpleQueue
from threading import Thread
from typing import Any, Generic, TypeVar

from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.samples import CameraImage, Skipped

_LIMIT = "GAZE_FUSION_CORES"
_LIBRARIES_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
_MAX_WAITING = 10_000
"""Samples that may queue behind an image, which bounds memory where the camera falls silent."""

A = TypeVar("A")
R = TypeVar("R")
T = TypeVar("T")


def run_ahead(
    inputs: Iterable[T | CameraImage],
    job_for: Callable[[CameraImage], Callable[[], R]],
    workers: int,
) -> Iterator[T | R | Skipped]:
    """Yield the inputs in their order, with each image replaced by what its job returned.

    `job_for` is called in order on this thread, and returns what a worker is to do for the image.
    With one worker, an image is finished before the next input is asked for, as a live source
    needs. With more, that many images are worked on while the caller handles earlier ones.
    """

    def attempt(job: Callable[[], R]) -> R | Skipped:
        try:
            return job()
        except BadMessageError as error:
            return Skipped(error.cause, error.detail)

    if workers == 1:
        for item in inputs:
            yield attempt(job_for(item)) if isinstance(item, CameraImage) else item
        return

    waiting: deque[T | Job[R | Skipped]] = deque()
    images = 0
    with WorkerPool(workers) as pool:
        for item in inputs:
            if isinstance(item, CameraImage):
                images += 1
                waiting.append(pool.submit(attempt, job_for(item)))
            else:
                waiting.append(item)
            # Twice as many images as workers keep them all busy while the caller takes its turn.
            while waiting and (not images or images > 2 * workers or len(waiting) > _MAX_WAITING):
                first = waiting.popleft()
                images -= isinstance(first, Job)
                yield first.result() if isinstance(first, Job) else first
        yield from (item.result() if isinstance(item, Job) else item for item in waiting)


class WorkerPool:
    """Works off jobs in the order given. Those that have not begun by the end are dropped."""

    def __init__(self, count: int) -> None:
        self._jobs: SimpleQueue[Job[Any] | None] = SimpleQueue()
        self._threads = [Thread(target=self._work, name="pool", daemon=True) for _ in range(count)]
        self._is_open = True

    def __enter__(self) -> WorkerPool:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_open = False
        for _thread in self._threads:
            self._jobs.put(None)
        for thread in self._threads:
            thread.join()

    def submit(self, function: Callable[[A], R], argument: A) -> Job[R]:
        """Queue a call."""
        self._jobs.put(job := Job(lambda: function(argument)))
        return job

    def _work(self) -> None:
        # A job that has been taken is always run, as a later one may be waiting for it.
        while self._is_open and (job := self._jobs.get()):
            job.run()


class Job(Generic[R]):
    """One call, which some worker will make."""

    def __init__(self, call: Callable[[], R]) -> None:
        self._call = call
        self._outcome: SimpleQueue[R | Exception] = SimpleQueue()

    def run(self) -> None:
        """Make the call."""
        try:
            self._outcome.put(self._call())
        except Exception as error:  # noqa: BLE001
            self._outcome.put(error)

    def result(self) -> R:
        """Wait, and return what the call returned or raise what it raised. Ask only once."""
        if isinstance(outcome := self._outcome.get(), Exception):
            raise outcome
        return outcome


def core_limit() -> int:
    """Return this process's share of the cores, or 0 where it has the machine to itself."""
    text = os.environ.get(_LIMIT, "")
    return int(text) if text.isdecimal() else 0


def usable_cores() -> int:
    """Return the share, or else all that the process may run on."""
    cores = len(os.sched_getaffinity(0))
    return min(core_limit() or cores, cores)


def environment_for(cores: int) -> dict[str, str]:
    """Return the variables that keep a new process to this share."""
    return dict.fromkeys((_LIMIT, *_LIBRARIES_LIMITS), str(cores))
