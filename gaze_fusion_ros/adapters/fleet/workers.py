"""Where a fleet's tasks run: in loky's process pools on this machine, or on Ray.

Unlike the standard pool and Pebble, loky sets a worker's environment before NumPy reads it, and
does not run the caller's script again in each worker.
"""

from __future__ import annotations

import logging
import os
import re
import secrets
import signal
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import cv2

from gaze_fusion_ros.adapters.fleet.task import Task, TaskOutcome, TaskOutcomes, carry_out
from gaze_fusion_ros.adapters.fleet.watchdog import POLL_S, Watch, Watchdog
from gaze_fusion_ros.detection.workers import environment_for, usable_cores
from gaze_fusion_ros.errors import GazeFusionError, first_line
from gaze_fusion_ros.support.extras import require

_MOST_BY_DEFAULT = 8
"""Each worker holds its own copy of the model."""
_GRACE_S = 2.0
"""A worker that is told to stop has this long to remove its scratch files."""

LOCAL = "local"
_QUIET = {"log_to_driver": False, "logging_level": logging.ERROR}
_STORE_BYTES = 100 * 2**20
"""Only tasks and summaries pass through Ray, which would reserve a third of the memory."""


def in_processes(tasks: Sequence[tuple[Task, Watch]], jobs: int | None) -> TaskOutcomes:
    """Yield each task's outcome as it comes. Closing the generator stops the workers."""
    cores = usable_cores()
    jobs = min(jobs or min(cores, _MOST_BY_DEFAULT), len(tasks))
    lifeline, our_end = Pipe(duplex=False)
    workers = [_Worker(max((cores + number) // jobs, 1), lifeline) for number in range(jobs)]
    waiting, idle = deque(tasks), deque(workers)
    running: dict[Future[TaskOutcome], tuple[_Worker, Task, Watchdog]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                worker, (task, watch) = idle.popleft(), waiting.popleft()
                running[worker.submit(task, watch)] = worker, task, Watchdog(watch)
            done = wait(running, POLL_S, FIRST_COMPLETED).done
            for future, (worker, task, watchdog) in list(running.items()):
                if future in done:
                    outcome = _outcome(future)
                elif watchdog.is_hung():
                    worker.kill()
                    outcome = TaskOutcome(failure=watchdog.failure)
                else:
                    continue
                del running[future]
                idle.append(worker)
                yield task, outcome
    finally:
        our_end.close()
        for worker in workers:
            worker.join()
        lifeline.close()


class _Worker:
    """A pool of one process, because a process that dies fails every task of its pool."""

    def __init__(self, cores: int, lifeline: Connection) -> None:
        self._cores, self._lifeline = cores, lifeline
        self._pool: Any = None

    def submit(self, task: Task, watch: Watch) -> Future[TaskOutcome]:
        """Start the task, in a new process if there is none yet or it has died."""
        if self._pool:
            with suppress(BrokenExecutor):
                return self._submit(task, watch)
        from loky import ProcessPoolExecutor  # A replay of one bag need not wait for it.

        with _starting_processes():
            self._pool = ProcessPoolExecutor(
                max_workers=1,
                initializer=_stop_when_closed,
                initargs=(self._lifeline,),
                env=environment_for(self._cores) | {"PYTHONFAULTHANDLER": ""},
            )
            return self._submit(task, watch)

    def _submit(self, task: Task, watch: Watch) -> Future[TaskOutcome]:
        future: Future[TaskOutcome] = self._pool.submit(_carry_out_or_exit, task, watch)
        return future

    def kill(self) -> None:
        self._pool.shutdown(wait=False, kill_workers=True)
        self._pool = None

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


def _outcome(future: Future[TaskOutcome]) -> TaskOutcome:
    try:
        return future.result()
    except BrokenExecutor as error:
        found = re.search(r"exit codes of the workers are {(.+?)}", str(error))
        cause = found[1] if found else type(error).__name__
    if "SIGKILL" in cause:
        advice = "was killed, perhaps for lack of memory. Run again with fewer --jobs."
    else:
        advice = f"ended ({cause}). Replay the bag alone to see why."
    return TaskOutcome(failure=f"its worker {advice}")


def _carry_out_or_exit(task: Task, watch: Watch) -> TaskOutcome:
    """Only a worker with a task has anything to unwind. An idle one ends at once, and silently."""
    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return carry_out(task, watch)
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
    except KeyboardInterrupt:  # loky would send it on, and so stop the whole command.
        os._exit(1)


def _stop_when_closed(lifeline: Connection) -> None:
    """Unwind and end this worker when the pipe closes, as it does however the command ends."""

    def watch() -> None:
        lifeline.poll(None)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(_GRACE_S)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def on_ray(address: str, tasks: Sequence[tuple[Task, Watch]], jobs: int | None) -> TaskOutcomes:
    """Yield each task's outcome as it comes. Closing the generator ends the job's tasks."""
    with _connected(address) as ray:
        if any(_gpus(task) for task, _ in tasks) and not ray.cluster_resources().get("GPU"):
            raise GazeFusionError("this Ray cluster has no GPU. Leave detector.device at auto.")
        # Ray keeps its worker processes from task to task. A bag that kills one would kill more.
        remote = ray.remote(num_cpus=1, max_retries=0, max_calls=0)(_on_one_core)
        waiting = deque(tasks)
        running: dict[object, tuple[Task, Watchdog]] = {}
        while waiting or running:
            while waiting and len(running) < (jobs or len(tasks)):
                task, watch = waiting.popleft()
                reference = remote.options(num_gpus=_gpus(task)).remote(task, watch)
                running[reference] = task, Watchdog(watch)
            done, _ = ray.wait(list(running), timeout=POLL_S)
            for reference, (task, watchdog) in list(running.items()):
                if reference in done:
                    try:
                        outcome = ray.get(reference)
                    except ray.exceptions.RayError as error:
                        cause = type(error).__name__
                        outcome = TaskOutcome(failure=f"its Ray worker failed ({cause}).")
                elif watchdog.is_hung():
                    ray.cancel(reference, force=True)
                    outcome = TaskOutcome(failure=watchdog.failure)
                else:
                    continue
                del running[reference]
                yield task, outcome


def _gpus(task: Task) -> int:
    return int(task.settings.detector.device == "gpu")


def _on_one_core(task: Task, watch: Watch) -> TaskOutcome:
    os.environ.update(environment_for(1))
    cv2.setNumThreads(1)
    return carry_out(task, watch)


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    require("ray", "cluster")
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, _environment(address)))
        import ray  # It reads some of the environment as it is imported.

        options = _private_instance(stack) if address == LOCAL else {}
        stack.callback(ray.shutdown)
        try:
            ray.init(address, **options, **_QUIET)
        except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
            raise GazeFusionError(
                f"cannot use Ray at {address}: {first_line(error)}. Give --ray the head node's "
                f"HOST:PORT, or {LOCAL}."
            ) from None
        yield ray


def _environment(address: str) -> dict[str, str]:
    private = {
        # Despite its name, this binds Ray to loopback on Linux too. Else it looks for its own
        # address by the route to a public name server.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        # Keeps out the machine's other users, with no token file left in the home folder.
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(),
    }
    return {"RAY_USAGE_STATS_ENABLED": "0"} | (private if address == LOCAL else {})


def _private_instance(stack: ExitStack) -> dict[str, Any]:
    """Return the options of an instance that talks to nothing but itself.

    Even with the dashboard and usage statistics off, Ray starts an API server that asks the cloud
    providers' metadata addresses where it runs. No option stops that, so it is not started. Nor is
    the autoscaler's monitor, which opens a port for metrics. If Ray renames either, this raises.
    """
    from ray._private import node, ray_constants

    for name in ("start_api_server", "start_monitor"):
        stack.enter_context(patch.object(node.Node, name))
    stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", new=False))
    scratch = TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True)
    return {
        "include_dashboard": False,
        "num_cpus": usable_cores(),
        "resources": {"TPU": 0},  # On finding one, Ray would ask the cloud for its type.
        "object_store_memory": _STORE_BYTES,
        "_temp_dir": stack.enter_context(scratch),
        "_system_config": {"enable_metrics_collection": False},
    }
