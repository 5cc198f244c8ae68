"""A drive's time as the report and the tables show it, and as commands take it."""

# A longer step, or one backwards, is a clock that jumps. It gets this little room.
LONGEST_GAP_S, _JUMP_S = 60.0, 1.0


class DriveClock:
    """Counts from the first frame, and never goes back."""

    def __init__(self) -> None:
        self._time_s = 0.0
        self._stamp_ns: int | None = None

    def time_s(self, stamp_ns: int) -> float:
        """Take the next frame's stamp, and return its time."""
        if self._stamp_ns is not None:
            step_s = (stamp_ns - self._stamp_ns) / 1e9
            self._time_s += step_s if 0 < step_s <= LONGEST_GAP_S else _JUMP_S
        self._stamp_ns = stamp_ns
        return self._time_s
