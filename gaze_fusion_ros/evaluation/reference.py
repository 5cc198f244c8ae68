"""The true trajectories, and their values at the camera's stamps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.arrays import Bools, Floats, Ints

# A stamp this close is the same one, rounded. A longer gap than the second is not bridged.
_SAME_NS, _LONGEST_GAP_NS = 2 * 10**6, 300 * 10**6


@dataclass(frozen=True, slots=True, eq=False)
class Trajectory:
    """One road user's truth, in order of time."""

    stamps_ns: Ints
    positions_m: Floats
    """Its centre in `base_link`."""
    boxes: Floats
    """NaN where the truth has none."""
    scored: Bools
    """Where this is false it may claim a track, but its error does not count."""


@dataclass(frozen=True, slots=True, eq=False)
class TrueState:
    """One road user's truth in one frame."""

    position_m: Floats
    box: Floats
    is_scored: bool
    closing_mps: float
    """How fast it comes nearer along our vehicle's axis, between the frames on either side."""


class Truth:
    """All true road users. A frame costs only as much as those that are there at its time."""

    def __init__(self, trajectories: Sequence[Trajectory]) -> None:
        self._known = [
            (each.stamps_ns, np.column_stack([each.positions_m, each.boxes, each.scored]))
            for each in trajectories
        ]
        self._first_ns, self._last_ns = np.array(
            [each.stamps_ns[[0, -1]] for each in trajectories]
        ).T

    def at(self, before_ns: int, stamp_ns: int, after_ns: int) -> dict[int, TrueState]:
        """Return those that are known in the middle one of three frames, by their index."""
        stamps_ns, states = np.array([before_ns, stamp_ns, after_ns]), {}
        is_there = (self._first_ns <= stamp_ns + _SAME_NS) & (stamp_ns - _SAME_NS <= self._last_ns)
        for index in np.flatnonzero(is_there).tolist():
            rows = resample(*self._known[index], stamps_ns)
            if (is_known := np.isfinite(rows[:, 0]))[1]:
                first, last = np.flatnonzero(is_known)[[0, -1]]
                elapsed_s = (stamps_ns[last] - stamps_ns[first]) / 1e9
                rate = (rows[first, 0] - rows[last, 0]) / elapsed_s if elapsed_s > 0 else 0.0
                states[index] = TrueState(rows[1, :2], rows[1, 2:6], bool(rows[1, 6] > 0.5), rate)
        return states


def resample(known_ns: Ints, values: Floats, wanted_ns: Ints) -> Floats:
    """Interpolate rows with rising stamps. A row is NaN outside them, and within a long gap."""
    after = known_ns.searchsorted(wanted_ns - _SAME_NS).clip(max=len(known_ns) - 1)
    is_same = np.abs(known_ns[after] - wanted_ns) <= _SAME_NS
    before = np.where(is_same, after, np.maximum(after - 1, 0))
    gap_ns = known_ns[after] - known_ns[before]
    share = (wanted_ns - known_ns[before]) / np.maximum(gap_ns, 1)
    rows: Floats = values[before] + share[:, None] * (values[after] - values[before])
    rows[~(is_same | ((share >= 0) & (share <= 1) & (gap_ns <= _LONGEST_GAP_NS)))] = np.nan
    return rows
