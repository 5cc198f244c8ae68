"""The attention phases paper's three phases, with each road user as its own area of interest."""

from __future__ import annotations

import math

from gaze_fusion_ros.geometry.bounds import angles_to
from gaze_fusion_ros.results import GazeState, Phase, Tracks

SHORTEST_FIXATION_S = 0.12
"""A gaze that has rested for less than this has taken nothing in."""

# A look begins within one sigma of the box. Ending it only beyond two keeps noise from doing so.
_LEAVE_SIGMAS = 2.0
# No track comes back after this long: it is the most that tracking.memory_s allows.
_FORGET_NS = 10 * 10**9


class Phases:
    """Scanning until the first fixation on a road user, examining until the next one elsewhere."""

    def __init__(self) -> None:
        self._phases: dict[int, Phase] = {}
        """Of those that are past scanning."""
        self._examined: list[int] = []
        self._region: str | None = None
        """The mirror in which the latest of those was found."""
        self._present: set[int] = set()
        self._present_since_ns = 0

    def update(self, stamp_ns: int, tracks: Tracks, gaze_state: GazeState) -> list[Phase] | None:
        """Return each track's phase, or None while gaze is unknown."""
        ids = tracks.ids.tolist()
        self._forget(stamp_ns, ids)
        if gaze_state.gaze is None:
            return None
        if gaze_state.steady_s >= SHORTEST_FIXATION_S:
            row = tracks.looked_at
            for id_ in self._examined[:]:
                if id_ not in ids or self._has_left(gaze_state, tracks, ids.index(id_), row):
                    self._examined.remove(id_)
                    self._phases[id_] = "re-evaluating"
            for id_ in gaze_state.mirrored if row is None else [ids[row]]:
                if id_ not in self._phases:
                    self._examined.append(id_)
                    self._phases[id_] = "examining"
                    self._region = gaze_state.gaze.region
        return [self._phases.get(id_, "scanning") for id_ in ids]

    def _forget(self, stamp_ns: int, ids: list[int]) -> None:
        self._present.update(ids)
        if stamp_ns - self._present_since_ns > _FORGET_NS:
            self._phases = {i: phase for i, phase in self._phases.items() if i in self._present}
            self._present, self._present_since_ns = set(ids), stamp_ns

    def _has_left(
        self, gaze_state: GazeState, tracks: Tracks, row: int, looked_at: int | None
    ) -> bool:
        """Tell whether the present fixation is surely not on this track."""
        gaze = gaze_state.gaze
        if row == looked_at or gaze is None:
            return False
        if gaze_state.direction is None:
            return gaze.region not in (None, self._region)  # With none, it is too vague to tell.
        leeway_rad = _LEAVE_SIGMAS * math.radians(gaze.sigma_deg) if looked_at is None else 0
        angles = angles_to(tracks.bounds[[row]], gaze_state.direction.reshape(1, 2))
        return bool(angles.item() > leeway_rad)
