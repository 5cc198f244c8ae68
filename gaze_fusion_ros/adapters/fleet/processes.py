"""Workers on this machine.

The standard library's pools cannot tell which task a dead worker had, nor stop a running one.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait

from gaze_fusion_ros.adapters.fleet.task import Outcome, Outcomes, Task, carry_out
from gaze_fusion_ros.detection.workers import environment_for, usable_cores

_MAIN = f"from {__name__} import serve; serve()"
_MOST_BY_DEFAULT = 8
"""Each worker holds its own copy of the model."""
_GRACE_S = 2.0
"""A worker that is told to stop has this long to remove its scratch files."""


def in_processes(tasks: Sequence[Task], jobs: int | None) -> Outcomes:
    """Yield each task's outcome as it comes. Closing the generator stops the workers."""
    cores = usable_cores()
    jobs = min(jobs or min(cores, _MOST_BY_DEFAULT), len(tasks))
    workers = [_Worker(max((cores + number) // jobs, 1)) for number in range(jobs)]
    waiting = deque(tasks)
    try:
        while True:
            for worker in workers:
                if waiting and not worker.task:
                    worker.give(waiting.popleft())
            if not (busy := {worker.line: worker for worker in workers if worker.task}):
                return
            ready = wait(list(busy))
            yield from [worker.take() for line, worker in busy.items() if line in ready]
    finally:
        _stop([worker.process for worker in workers if worker.process])


class _Worker:
    """Starts its process when it is first needed, and again after that has died."""

    line: Connection

    def __init__(self, cores: int) -> None:
        self._cores = cores
        self.process: subprocess.Popen[bytes] | None = None
        self.task: Task | None = None

    def give(self, task: Task) -> None:
        if not self.process or self.process.poll() is not None:
            self._start()
        self.task = task
        with suppress(ConnectionError):  # It has just died, which `take` will find.
            self.line.send(task)

    def take(self) -> tuple[Task, Outcome]:
        task, self.task = self.task, None
        assert task and self.process  # noqa: PT018
        try:
            return task, self.line.recv()
        except (EOFError, OSError):
            return task, Outcome(failure=_death(self.process.wait()))

    def _start(self) -> None:
        self.line, theirs = Pipe()
        import_path = os.pathsep.join(map(os.path.abspath, sys.path))
        # The worker inherits the block, so Ctrl-C is ours alone, even while the worker starts.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            with theirs:
                self.process = subprocess.Popen(
                    [sys.executable, "-c", _MAIN, str(theirs.fileno())],
                    stdin=subprocess.PIPE,
                    pass_fds=[theirs.fileno()],
                    env=os.environ | environment_for(self._cores) | {"PYTHONPATH": import_path},
                    cwd="/",  # Or Python would import from the user's folder.
                )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _death(code: int) -> str:
    if code == -signal.SIGKILL:
        return "its worker was killed, perhaps for lack of memory. Run again with fewer --jobs."
    cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
    return f"its worker ended ({cause}). Replay the bag alone to see why."


def _stop(processes: Sequence[subprocess.Popen[bytes]]) -> None:
    deadline_s = time.monotonic() + _GRACE_S
    try:
        for process in processes:
            process.terminate()
        with suppress(subprocess.TimeoutExpired):
            for process in processes:
                process.wait(deadline_s - time.monotonic())
    finally:
        for process in processes:
            process.kill()
            process.communicate()


def serve() -> None:
    """Carry out tasks until told to stop, or until the command is gone."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_stop_with_command, daemon=True).start()
    with (
        suppress(KeyboardInterrupt, EOFError, ConnectionError),
        Connection(int(sys.argv[1])) as line,
    ):
        while True:
            line.send(carry_out(line.recv()))
    os._exit(1)  # Nothing is left to save, and unloading the libraries takes a while.


def _stop_with_command() -> None:
    """The kernel closes this pipe however the command ends."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
