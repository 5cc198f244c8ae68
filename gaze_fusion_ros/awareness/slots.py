"""The bookkeeping of the arrays that remember road users: their rows, and each frame's time."""

from __future__ import annotations

from collections import OrderedDict

import numpy as np

from gaze_fusion_ros.support.arrays import Floats, Ints
from gaze_fusion_ros.support.limits import OBJECTS_PER_FRAME

_FIRST_ROWS = 32

# Nobody knows where the eye was in a longer gap between frames.
_LONGEST_NS = 500_000_000


class Slots:
    """Keeps a copy of `blank` for each id, until the id has been missing for `keep_ns`.

    Of more than a full frame's missing ids, the longest missing go first.
    """

    def __init__(self, blank: Floats, keep_ns: int) -> None:
        self.memory: Floats = np.empty((_FIRST_ROWS, *blank.shape))
        """Replaced by a longer array when it is full."""
        self._blank, self._keep_ns = blank, keep_ns
        self._free = list(range(_FIRST_ROWS))
        self._row_of: dict[int, int] = {}
        self._missing_since_ns: OrderedDict[int, int] = OrderedDict()
        self._ids: list[int] = []
        self._rows: Ints = np.empty(0, np.int64)

    def rows(self, stamp_ns: int, ids: Ints) -> Ints:
        """Return the row of `memory` for each of this frame's ids."""
        if (present := ids.tolist()) != self._ids:
            self._forget(stamp_ns, set(present))
            self._ids, self._rows = present, np.array(list(map(self._row, present)), np.int64)
        return self._rows

    def _forget(self, stamp_ns: int, present: set[int]) -> None:
        missing = self._missing_since_ns
        while missing and stamp_ns - next(iter(missing.values())) > self._keep_ns:
            self._free_longest_missing()
        for id_ in present & missing.keys():
            del missing[id_]
        missing.update((id_, stamp_ns) for id_ in self._ids if id_ not in present)
        while len(missing) > OBJECTS_PER_FRAME:
            self._free_longest_missing()

    def _free_longest_missing(self) -> None:
        id_, _ = self._missing_since_ns.popitem(last=False)
        self._free.append(self._row_of.pop(id_))

    def _row(self, id_: int) -> int:
        if id_ not in self._row_of:
            if not self._free:
                self._free = list(range(len(self.memory), 2 * len(self.memory)))
                self.memory = np.concatenate([self.memory, self.memory])
            self._row_of[id_] = self._free.pop()
            self.memory[self._row_of[id_]] = self._blank
        return self._row_of[id_]


class FrameSpans:
    """Each frame stands for the time since the one before."""

    def __init__(self) -> None:
        self._stamp_ns: int | None = None

    def span_ns(self, stamp_ns: int) -> int:
        """Return that time, or 0 for the first frame and after a gap or a jump."""
        span_ns = 0 if self._stamp_ns is None else stamp_ns - self._stamp_ns
        self._stamp_ns = stamp_ns
        return span_ns if 0 < span_ns <= _LONGEST_NS else 0
