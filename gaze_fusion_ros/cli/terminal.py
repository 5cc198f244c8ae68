"""Notes, errors and progress, which go to stderr."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from gaze_fusion_ros.errors import GazeFusionError, plain_text
from gaze_fusion_ros.support.feedback import Progress


def note(text: str) -> None:
    """Print a line above any progress bar."""
    _tqdm().write(text, file=sys.stderr)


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


@cache
def _tqdm() -> Any:
    from threading import RLock

    from tqdm import tqdm

    tqdm.set_lock(RLock())  # Its own lock is a file in /dev/shm.
    return tqdm
