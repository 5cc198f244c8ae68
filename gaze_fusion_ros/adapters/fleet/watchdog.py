"""Tells a hung replay from a long one: its worker leaves signs of progress in a file.

A file reaches the command from any node of a cluster, and stays as it is however a worker hangs.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

TIME_LIMIT_S = 600.0
"""Without a frame done or a megabyte read. The length of the drive plays no part."""
POLL_S = 0.5
_MEGABYTE = 2**20


@dataclass(frozen=True, slots=True)
class Watch:
    """Where one replay's signs go, and how long they may stand still."""

    path: Path
    limit_s: float


@dataclass(slots=True)
class Heartbeat:
    """The worker's side."""

    frames: int = 0
    may_build_engine: bool = False
    """A GPU's first engine may take any time, and comes before the first frame."""

    def progress(self, done: int, _total: int | None) -> None:
        """Take the count of frames."""
        self.frames = done

    @contextmanager
    def written_to(self, watch: Watch) -> Iterator[None]:
        """Keep the file up to date. While it is empty or absent, no time is counted."""
        is_over = threading.Event()

        def beat() -> None:
            written = None
            while True:
                if (sign := self._sign()) != written:
                    with suppress(OSError):  # The replay itself reports a full disk.
                        watch.path.write_text(sign)
                        written = sign
                if is_over.wait(POLL_S):
                    return

        thread = threading.Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            is_over.set()
            thread.join()

    def _sign(self) -> str:
        if self.may_build_engine and not self.frames:
            return ""
        # Aligning two long videos' clocks, or indexing a bag, reads much and gives no frame.
        with suppress(OSError):
            read_bytes = int(Path("/proc/self/io").read_text().split()[1])
            return f"{self.frames} {read_bytes // _MEGABYTE}"
        return f"{self.frames or ''}"


class Watchdog:
    """The command's side, for one replay. Ask it every `POLL_S`."""

    def __init__(self, watch: Watch) -> None:
        self._path, self._limit_s = watch.path, watch.limit_s
        self._sign, self._still_s, self._asked_s = "", 0.0, time.monotonic()

    def is_hung(self) -> bool:
        """Tell whether the sign has stood still for the time limit."""
        sign, now_s = "", time.monotonic()
        with suppress(OSError):
            sign = self._path.read_text()
        # While the command was suspended, as by Ctrl-Z, so were its workers.
        step_s = min(now_s - self._asked_s, 2 * POLL_S)
        self._still_s = self._still_s + step_s if sign and sign == self._sign else 0.0
        self._sign, self._asked_s = sign, now_s
        return self._still_s > self._limit_s

    @property
    def failure(self) -> str:
        """What is said of a hung replay."""
        return (
            f"it made no progress for {self._limit_s:g} s, and was stopped. Check that its files "
            "can be read, or raise --time-limit."
        )
