"""A pool of threads that Ctrl-C cannot jam.

An interrupt can leave a lock of `concurrent.futures` held, and the program hanging for good.
`SimpleQueue` is safe from that.
"""

from __future__ import annotations

from collections.abc import Callable
from queue import SimpleQueue
from threading import Thread
from typing import Any, Generic, TypeVar

A = TypeVar("A")
R = TypeVar("R")


class Job(Generic[R]):
    """One call, which some lane will make."""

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


class Lanes:
    """Works off jobs in the order given. Those that have not begun by the end are dropped."""

    def __init__(self, count: int) -> None:
        self._jobs: SimpleQueue[Job[Any] | None] = SimpleQueue()
        self._threads = [Thread(target=self._work, name="lane", daemon=True) for _ in range(count)]
        self._is_open = True

    def __enter__(self) -> Lanes:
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
        while (job := self._jobs.get()) and self._is_open:
            job.run()
