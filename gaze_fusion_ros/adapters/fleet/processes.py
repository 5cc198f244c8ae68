"""Workers on this machine, in loky's process pools.

Unlike the standard pool and Pebble, loky sets a worker's environment before NumPy reads it, and
does not run the caller's script again in each worker.
"""

from __future__ import annotations

import os
import re
import signal
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

from gaze_fusion_ros.adapters.fleet.task import Outcome, Outcomes, Task, carry_out
from gaze_fusion_ros.detection.workers import environment_for, usable_cores

_MOST_BY_DEFAULT = 8
"""Each worker holds its own copy of the model."""
_GRACE_S = 2.0
"""A worker that is told to stop has this long to remove its scratch files."""


def in_processes(tasks: Sequence[Task], jobs: int | None) -> Outcomes:
    """Yield each task's outcome as it comes. Closing the generator stops the workers."""
    cores = usable_cores()
    jobs = min(jobs or min(cores, _MOST_BY_DEFAULT), len(tasks))
    lifeline, our_end = Pipe(duplex=False)
    workers = [_Worker(max((cores + number) // jobs, 1), lifeline) for number in range(jobs)]
    waiting, idle = deque(tasks), deque(workers)
    running: dict[Future[Outcome], tuple[_Worker, Task]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                worker, task = idle.popleft(), waiting.popleft()
                running[worker.submit(task)] = worker, task
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                worker, task = running.pop(future)
                idle.append(worker)
                yield task, _outcome(future)
    finally:
        our_end.close()
        for worker in workers:
            worker.join()
        lifeline.close()


class _Worker:
    """A pool of one process, because a process that dies fails every task of its pool."""

    def __init__(self, cores: int, lifeline: Connection) -> None:
        self._cores, self._lifeline = cores, lifeline
        self._pool: Executor | None = None

    def submit(self, task: Task) -> Future[Outcome]:
        """Start the task, in a new process if there is none yet or it has died."""
        if self._pool:
            with suppress(BrokenExecutor):
                return self._pool.submit(_carry_out_or_exit, task)
        from loky import ProcessPoolExecutor  # A replay of one bag need not wait for it.

        with _starting_processes():
            self._pool = ProcessPoolExecutor(
                max_workers=1,
                initializer=_stop_when_closed,
                initargs=(self._lifeline,),
                env=environment_for(self._cores) | {"PYTHONFAULTHANDLER": ""},
            )
            return self._pool.submit(_carry_out_or_exit, task)

    def join(self) -> None:
        if self._pool:
            self._pool.shutdown()


@contextmanager
def _starting_processes() -> Iterator[None]:
    """New processes leave Ctrl-C to us, and import nothing from the user's working folder."""
    folder = Path.cwd()
    os.chdir("/")
    try:
        resource_tracker.ensure_running()  # Starting it later would lift the block below.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
    finally:
        os.chdir(folder)


def _outcome(future: Future[Outcome]) -> Outcome:
    try:
        return future.result()
    except BrokenExecutor as error:
        found = re.search(r"exit codes of the workers are {(.+?)}", str(error))
        cause = found[1] if found else type(error).__name__
    if "SIGKILL" in cause:
        advice = "was killed, perhaps for lack of memory. Run again with fewer --jobs."
    else:
        advice = f"ended ({cause}). Replay the bag alone to see why."
    return Outcome(failure=f"its worker {advice}")


def _carry_out_or_exit(task: Task) -> Outcome:
    try:
        return carry_out(task)
    except KeyboardInterrupt:  # loky would send it on, and so stop the whole command.
        os._exit(1)


def _stop_when_closed(lifeline: Connection) -> None:
    """Unwind and end this worker when the pipe closes, as it does however the command ends."""

    def watch() -> None:
        lifeline.poll(None)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(_GRACE_S)
        os._exit(1)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=watch, daemon=True).start()
