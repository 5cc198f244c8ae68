"""When the generator's memory moves on, so that it keeps its pace at any frame rate."""

from __future__ import annotations

from typing import Literal

LONGEST_STEP_S = 0.5
"""After a longer gap, the memory is of another scene."""
# Below 1, so that a camera at the rate of the steps takes each, however its stamps jitter.
_DUE_SHARE = 0.75


class Cadence:
    """Picks frames about `step_s` apart, in training and in use alike."""

    def __init__(self, step_s: float) -> None:
        self._due_ns = _DUE_SHARE * step_s * 1e9
        self._frame_ns: int | None = None
        self._step_ns = 0

    def advance(self, stamp_ns: int) -> Literal["start", "step", "between"]:
        """Say what a frame is. After a gap or a jump in time, it is a new start."""
        last_ns, self._frame_ns = self._frame_ns, stamp_ns
        is_start = last_ns is None or not 0 < stamp_ns - last_ns <= LONGEST_STEP_S * 1e9
        if not is_start and stamp_ns - self._step_ns < self._due_ns:
            return "between"
        self._step_ns = stamp_ns
        return "start" if is_start else "step"
