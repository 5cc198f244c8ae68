"""How much time a frame stands for."""

# Nobody knows where the eye was in a longer gap between frames.
_LONGEST_NS = 500_000_000


class FrameSpans:
    """Each frame stands for the time since the one before."""

    def __init__(self) -> None:
        self._stamp_ns: int | None = None

    def span_ns(self, stamp_ns: int) -> int:
        """Return that time, or 0 for the first frame and after a gap or a jump."""
        span_ns = 0 if self._stamp_ns is None else stamp_ns - self._stamp_ns
        self._stamp_ns = stamp_ns
        return span_ns if 0 < span_ns <= _LONGEST_NS else 0
