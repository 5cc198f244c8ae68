"""Gives a person or a rider who was lost and is found again the id that they had.

While the detector misses them, their box follows the background or a passer-by, so their next
detection starts a new track. Where they were last detected is then the better guide.
"""

from __future__ import annotations

import numpy as np

from gaze_fusion_ros.geometry.angles import turn
from gaze_fusion_ros.geometry.view import Viewpoint
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.tracking.motion import Step
from gaze_fusion_ros.tracking.state import CAR, PERSON, SIZES_M
from gaze_fusion_ros.tracking.table import TrackTable


class Revival:
    """Remembers where on the ground each published person and rider was last detected."""

    def __init__(self, memory_s: float) -> None:
        self._memory_s = memory_s
        self._ids: Ints = np.empty(0, int)
        self._places_m: Floats = np.empty((0, 2))
        self._unseen_s: Floats = np.empty(0)

    def update(self, table: TrackTable, is_threat: Bools, viewpoint: Viewpoint, step: Step) -> None:
        """Take each frame, before its tracks are published. Without flow, no box strays."""
        if not (step.has_flow or len(self._ids)):
            return
        self._places_m = (self._places_m - (step.ahead_m, step.aside_m)) @ turn(step.turn_rad)
        self._unseen_s += step.dt_s
        is_known = (table.ids[:, None] == self._ids).any(axis=1)
        is_new = table.reported & (table.labels < CAR) & ~is_known
        places_m = _places_m(table.edges, viewpoint)
        is_fresh = is_new | (is_known & table.seen)
        fresh_ids = table.ids[is_fresh]
        self._unseen_s[(self._ids[:, None] == fresh_ids).any(axis=1)] = np.inf
        # The looks go with the id, and one at someone else must not mute an advisory.
        for row in (is_new & ~is_threat).nonzero()[0]:
            self._revive(table, row, places_m[row], viewpoint)
        stays = self._unseen_s <= self._memory_s
        self._ids = np.concatenate([self._ids[stays], table.ids[is_fresh]])
        self._places_m = np.concatenate([self._places_m[stays], places_m[is_fresh]])
        self._unseen_s = np.concatenate([self._unseen_s[stays], np.zeros(len(fresh_ids))])

    def _revive(self, table: TrackTable, row: int, place_m: Floats, viewpoint: Viewpoint) -> None:
        """Give this track the nearest lost id within a walk, if there is one."""
        parameters, camera_m = table.parameters, viewpoint[:2]
        # Two tracks that were detected at the same time are two road users.
        is_lost = self._unseen_s > max(table.ages_s[row], parameters.revival_after_s)
        is_lost &= self._unseen_s <= self._memory_s
        (lost,) = (is_lost & ~np.isin(self._ids, table.ids[table.reported])).nonzero()
        own, others = (place_m - camera_m) @ (1, 1j), (self._places_m[lost] - camera_m) @ (1, 1j)
        reaches_m = parameters.revival_reach_m + parameters.revival_mps * self._unseen_s[lost]
        distances = np.hypot(
            np.angle(others / own) * abs(own) / reaches_m,
            np.log(abs(others / own)) / parameters.revival_range_share,
        )
        if distances.min(initial=np.inf) < 1:
            nearest = lost[distances.argmin()]
            # The track that has strayed may be on someone else by now, so it goes on.
            table.ids[table.ids == self._ids[nearest]] = table.ids[row]
            table.ids[row], self._unseen_s[nearest] = self._ids[nearest], np.inf


def _places_m(edges: Floats, viewpoint: Viewpoint) -> Floats:
    """Return where someone of the usual height has each box. Two filters may disagree on that."""
    left, top, right, bottom = edges.T
    depths_m = SIZES_M[PERSON, 2] / np.maximum(bottom - top, 1e-6)
    in_view_m = np.column_stack([depths_m, -depths_m * (left + right) / 2])
    return np.asarray(in_view_m @ turn(viewpoint.yaw_rad).T + viewpoint[:2])
