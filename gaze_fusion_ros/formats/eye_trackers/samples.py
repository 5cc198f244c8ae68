"""A recording's samples, taken in as the file has them and given back in order, part by part."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.limits import LATEST_NS, SAMPLES_PER_S
from gaze_fusion_ros.support.spool import Spool

Rows: TypeAlias = NDArray[Any]
PART_ROWS = 2048

_ROW = np.dtype([("stamp_ns", "i8"), ("gaze", "f8", 2), ("angles_deg", "f8", 2)])
_FARTHEST = 1e6  # In any unit. Some programs mark lost gaze with the largest number they have.
_OTHER_EYE_WITHIN_NS = 10**7  # One frame of the slowest eye cameras, at 120 Hz.
_WITH_ANGLES = 0.99  # Of the gaze. With fewer, the angles would lose what the pixels have.


class GazeStore:
    """Memory holds only parts that overlap in time, and the rest wait in a temporary file."""

    def __init__(self, min_confidence: float) -> None:
        self.count = 0
        self._min_confidence = min_confidence
        self._parts = Spool()
        self._firsts_us: list[int] = []
        self._first_ns, self._last_ns = LATEST_NS, -LATEST_NS
        self._seen = self._with_angles = 0
        self._has_confidence = False

    @property
    def span_ns(self) -> tuple[int, int]:
        """The earliest stamp and the latest."""
        return self._first_ns, self._last_ns

    @property
    def has_angles(self) -> bool:
        """Whether the file gives the gaze's angles beside its place in the image."""
        return self._with_angles > _WITH_ANGLES * self._seen

    def add(
        self,
        stamps_ns: Ints,
        gaze: Floats,
        *,
        confidence: Floats | None = None,
        angles_deg: Floats | None = None,
    ) -> None:
        """Take in some samples, in any order. See `Recording` for their meaning."""
        if not len(stamps_ns):
            return
        rows = np.empty(len(stamps_ns), _ROW)
        rows["stamp_ns"], rows["gaze"] = stamps_ns, gaze
        rows["angles_deg"] = np.nan if angles_deg is None else angles_deg
        is_lost = ~(np.abs(gaze).max(axis=1) < _FARTHEST)
        if confidence is not None:
            is_lost |= ~(confidence >= self._min_confidence)
            self._has_confidence = True
        rows["gaze"][is_lost] = rows["angles_deg"][is_lost] = np.nan
        self._parts.append(rows.tobytes())
        self._firsts_us.append(int(stamps_ns.min()) // 1000)
        self._first_ns = min(self._first_ns, int(stamps_ns.min()))
        self._last_ns = max(self._last_ns, int(stamps_ns.max()))
        self.count += len(rows)
        self._seen += int(np.count_nonzero(~is_lost))
        self._with_angles += int(np.isfinite(rows["angles_deg"]).all(axis=1).sum())

    def check_times(self, path: Path) -> None:
        """Refuse times that are rounded, or in another unit than they claim."""
        different = sum(map(len, self._sorted()))
        if different < self.count / 3:
            raise GazeFusionError(
                f"The {self.count} samples of {path} have only {different} different times. A "
                "spreadsheet may have rounded them: use the file as the tracker exported it."
            )
        span_s = (self._last_ns - self._first_ns) / 1e9
        if different > SAMPLES_PER_S * (span_s + 0.01):
            raise GazeFusionError(
                f"{path} has {different} samples in {span_s:g} s, and the limit is "
                f"{SAMPLES_PER_S} a second. Check the unit of its times."
            )

    def in_order(self) -> Iterator[Rows]:
        """Yield `stamp_ns`, `gaze` and `angles_deg`. The stamps rise strictly."""
        parts = _without_one_eyed_losses(self._sorted()) if self._has_confidence else self._sorted()
        return filter(len, parts)

    def whole(self) -> Rows:
        """Return the same at once, without ever holding it twice."""
        names = ["stamp_ns", "gaze", *["angles_deg"] * self.has_angles]
        rows, filled = np.empty(self.count, [(name, _ROW[name]) for name in names]), 0
        for part in self.in_order():
            rows[filled : filled + len(part)] = part[names]
            filled += len(part)
        return rows[:filled]

    def _sorted(self) -> Iterator[Rows]:
        starts = sorted((first_us, n) for n, first_us in enumerate(self._firsts_us))
        waiting: list[Rows] = []
        for (_, n), (next_us, _) in pairwise([*starts, (LATEST_NS, 0)]):
            waiting.append(np.frombuffer(self._parts[n], _ROW))
            dues = [part["stamp_ns"] // 1000 < next_us for part in waiting]
            pairs = list(zip(waiting, dues, strict=True))
            rows = np.concatenate([part[due] for part, due in pairs if due.any()] or [_none()])
            waiting = [part[~due] if due.any() else part for part, due in pairs if not due.all()]
            # Of samples within one microsecond, a valid one stays. Floats could not part them.
            rows = rows[np.lexsort((_is_lost(rows), rows["stamp_ns"] // 1000))]
            yield rows[np.unique(rows["stamp_ns"] // 1000, return_index=True)[1]]


def angles_of(right: Floats, down: Floats, forward: Floats) -> Floats:
    """Return the azimuth to the right and the elevation of vectors in degrees, NaN if zero."""
    # Pupil's 3D point lies behind the camera, on the same line, when the eyes diverge.
    sign = np.where(forward == 0, np.nan, np.sign(forward))
    azimuth = np.arctan2(sign * right, sign * forward)
    elevation = np.arctan2(-sign * down, np.hypot(right, forward))
    angles_deg: Floats = np.degrees(np.column_stack([azimuth, elevation]))
    return angles_deg


def _none() -> Rows:
    return np.empty(0, _ROW)


def _is_lost(rows: Rows) -> Bools:
    is_lost: Bools = np.isnan(rows["gaze"][:, 0])
    return is_lost


def _without_one_eyed_losses(parts: Iterable[Rows]) -> Iterator[Rows]:
    """Leave out the lost samples that Pupil puts between good ones while it tracks only one eye."""
    tail = _none()
    for part in parts:
        rows = np.concatenate([tail, part])
        is_lost, is_covered = _is_lost(rows), np.zeros(len(rows), bool)
        is_brief = rows["stamp_ns"][2:] - rows["stamp_ns"][:-2] <= _OTHER_EYE_WITHIN_NS
        is_covered[1:-1] = is_lost[1:-1] & ~is_lost[:-2] & ~is_lost[2:] & is_brief
        judged = slice(max(len(tail) - 1, 0), -1)
        yield rows[judged][~is_covered[judged]]
        tail = rows[-2:]
    yield tail[-1:]
