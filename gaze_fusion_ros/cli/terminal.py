"""Notes, errors and progress on stderr, and how a command ends without a traceback."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from gaze_fusion_ros.errors import GazeFusionError, plain_text
from gaze_fusion_ros.support.feedback import Progress

_STOPPED = 128 + signal.SIGINT
_INSIST_EVERY_S = 0.5


def note(text: str) -> None:
    """Print a line above any progress bar."""
    _tqdm().write(text, file=sys.stderr)


def printable(text: str) -> str:
    """Return text from a file or its name with nothing left in it that a terminal would obey."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


@contextmanager
def plain_errors() -> Iterator[None]:
    """End with one message, and no traceback, on a fault that the user can mend."""
    try:
        yield
    except (GazeFusionError, OSError) as error:
        sys.exit(f"error: {plain_text(error)}")


@contextmanager
def progress_bar(unit: str) -> Iterator[Progress]:
    """Yield a function that takes the count done and the total. It draws only on a terminal."""
    with _tqdm()(unit=f" {unit}", disable=None, leave=False, delay=0.3) as bar:

        def show(done: int, total: int | None) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield show


@contextmanager
def clean_ending() -> Iterator[None]:
    """Wrap the whole life of a command."""
    with plain_errors(), _stoppable(), _printing():
        yield


@cache
def _tqdm() -> Any:
    from threading import RLock

    from tqdm import tqdm

    tqdm.set_lock(RLock())  # Its own lock is a file in /dev/shm.
    return tqdm


@contextmanager
def _stoppable() -> Iterator[None]:
    """Treat SIGTERM and a closed terminal as Ctrl-C, so that scratch files are removed."""
    received = []

    def interrupt(number: int, _frame: object) -> None:
        received.append(number)
        signal.signal(signal.SIGALRM, _insist)
        signal.setitimer(signal.ITIMER_REAL, _INSIST_EVERY_S, _INSIST_EVERY_S)
        raise KeyboardInterrupt

    sys.unraisablehook = _report_lost
    stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    for number in stops:
        if signal.getsignal(number) != signal.SIG_IGN:  # As nohup leaves it.
            signal.signal(number, interrupt)
    try:
        yield
    except (KeyboardInterrupt, Exception):
        # A library that is stopped half-way, as in its import, may raise anything.
        if not received:
            raise
        sys.exit(_STOPPED)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        for number in stops:
            if signal.getsignal(number) is interrupt:
                signal.signal(number, signal.SIG_DFL)


def _insist(_number: int, _frame: object) -> None:
    """Raise again, unless the command is unwinding.

    Python drops what is raised in a finaliser or a callback from C, and some imports swallow it.
    """
    if sys.exc_info()[0] is None:
        raise KeyboardInterrupt


def _report_lost(lost: sys.UnraisableHookArgs) -> None:
    if lost.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(lost)


@contextmanager
def _printing() -> Iterator[None]:
    """Meet a full or closed stdout here, and not in Python's own last flush."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: PTH123, SIM115
    stdout = sys.stdout
    stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        yield
    finally:
        try:
            stdout.flush()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stdout.fileno())
            if isinstance(error, BrokenPipeError):  # As after `| head`, which is no news.
                sys.exit(1)
            sys.exit(f"error: cannot print the results: {error.strerror}.")
