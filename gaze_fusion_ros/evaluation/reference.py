"""The true trajectories, and their values at the camera's stamps."""

from __future__ import annotations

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

    def at(self, stamps_ns: Ints) -> Trajectory:
        """Return it at these stamps, with NaN where it is not known."""
        columns = np.column_stack([self.positions_m, self.boxes, self.scored])
        values = resample(self.stamps_ns, columns, stamps_ns)
        return Trajectory(stamps_ns, values[:, :2], values[:, 2:6], values[:, 6] > 0.5)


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
