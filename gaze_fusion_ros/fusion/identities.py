"""One id for each road user, whichever sources see it, and the UUID that a list has given it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.fusion.association import NO_KEY, associate
from gaze_fusion_ros.fusion.estimates import Estimates
from gaze_fusion_ros.fusion.merging import GATE, Merged, Source
from gaze_fusion_ros.fusion.poses import Pose
from gaze_fusion_ros.support.arrays import Ints

# Long enough to pass from a front camera's view to a rear one's at a walking pace's difference.
_HANDOVER_NS = 4 * 10**9
# The longest that tracking.memory_s lets a source keep a track hidden.
_MEMORY_NS = 10 * 10**9
_MOST_DEPARTED = 64


class _Published(NamedTuple):
    """Road users as they were at a result."""

    stamp_ns: int
    pose: Pose
    estimates: Estimates
    holders: Ints
    """A bit for each source that had it."""


class Identities:
    """All sources draw their tracks' ids from `ids`, so a road user takes that of its first."""

    def __init__(self, ids: Iterator[int]) -> None:
        self._ids = ids
        self._published_as: dict[int, int] = {}
        """For each source's track."""
        self._first_ns: dict[int, int] = {}
        self._last_ns: dict[int, int] = {}
        self._uuids: dict[int, tuple[str, bytes]] = {}
        """With the role of the list that gave it."""
        self._bits: dict[str, int] = {}
        self._last: _Published | None = None
        self._departed: list[_Published] = []
        self._pruned_ns = 0

    @property
    def has_begun(self) -> bool:
        """Whether it has assigned ids."""
        return self._last is not None

    def keys(self, source: Source) -> Ints:
        """Return the id under which each of its tracks was last published, or `NO_KEY`."""
        known = self._published_as
        return np.array([known.get(each, NO_KEY) for each in source.estimates.ids.tolist()], int)

    def assign(self, stamp_ns: int, pose: Pose, sources: list[Source], merged: Merged) -> Ints:
        """Return the road users' ids. Where two have a claim to one, the earlier source's holds."""
        tracks = np.column_stack(
            [
                np.append(source.estimates.ids, NO_KEY)[rows]
                for source, rows in zip(sources, merged.members.T, strict=True)
            ]
        ).tolist()
        bits = [self._bits.setdefault(each.role, 1 << len(self._bits)) for each in sources]
        holders = (merged.members >= 0) @ np.array(bits)
        ids = self._inherited(tracks)
        if NO_KEY in ids:
            self._hand_over(stamp_ns, pose, ids, merged.estimates, holders)
        for row, own in enumerate(tracks):
            if ids[row] == NO_KEY:
                unused = (each for each in own if each != NO_KEY and each not in self._published_as)
                ids[row] = next(unused, None) or next(self._ids)
            for each in own:
                self._published_as[each] = ids[row]
        self._published_as.pop(NO_KEY, None)
        self._last_ns.update(dict.fromkeys(ids, stamp_ns))
        estimates = merged.estimates._replace(ids=np.array(ids, int))
        self._remember(_Published(stamp_ns, pose, estimates, holders))
        return estimates.ids

    def note_shown(self, ids: Ints, stamp_ns: int) -> None:
        """Take those that are published. Of two ids, a road user keeps the one that was first."""
        self._first_ns = dict.fromkeys(ids.tolist(), stamp_ns) | self._first_ns

    def uuids(
        self, ids: Ints, given: Mapping[str, Mapping[int, bytes]]
    ) -> tuple[bytes | None, ...]:
        """Return each road user's UUID, from each list's by its own track ids.

        That of the first list stays when only a later one still has the road user.
        """
        roles, owners = list(given), {}
        for role, by_track in given.items():
            for track, uuid in by_track.items():
                if (road_user := self._published_as.get(track)) is None:
                    continue
                held = self._uuids.get(road_user)
                if not held or held[0] not in roles or roles.index(role) <= roles.index(held[0]):
                    self._uuids[road_user] = role, uuid
                    owners.setdefault(uuid, road_user)
        uuids = []
        for road_user in ids.tolist():
            _, uuid = self._uuids.get(road_user, ("", b""))
            uuids.append(uuid if uuid and owners.setdefault(uuid, road_user) == road_user else None)
        return tuple(uuids)

    def _inherited(self, tracks: list[list[int]]) -> list[int]:
        """Return the longest published id among each road user's tracks that is still free."""
        known, first_ns = self._published_as, self._first_ns
        claims = [[known[each] for each in own if each in known] for own in tracks]
        owners: dict[int, int] = {}
        for row, own in enumerate(claims):
            if own:
                owners.setdefault(own[0], row)
        ids = []
        for row, own in enumerate(claims):
            free = [each for each in own if owners.setdefault(each, row) == row]
            ids.append(min(free, key=lambda i: first_ns.get(i, math.inf), default=NO_KEY))
        return ids

    def _hand_over(
        self, stamp_ns: int, pose: Pose, ids: list[int], estimates: Estimates, holders: Ints
    ) -> None:
        """Give a new road user the id of one that other sources have lost where it could be now.

        Whether a source's new track continues one of its own is for that source to say.
        """
        for gone in [*filter(None, [self._last]), *reversed(self._departed)]:
            (new,) = np.equal(ids, NO_KEY).nonzero()
            is_free = ~np.isin(gone.estimates.ids, ids)
            is_free &= (gone.holders[:, None] & holders[new] == 0).any(axis=1)
            if not is_free.any():
                continue
            place, ahead_s = gone.pose.seen_from(pose), (stamp_ns - gone.stamp_ns) / 1e9
            expected = gone.estimates.take(is_free).carried(place, ahead_s)
            sides = (
                each.candidates(np.full(len(each.ids), NO_KEY))
                for each in (expected, estimates.take(new))
            )
            partners = associate(*sides, GATE, math.inf).partners
            for row, partner in zip(new.tolist(), partners.tolist(), strict=True):
                if partner >= 0 and not gone.holders[is_free][partner] & holders[row]:
                    ids[row] = int(expected.ids[partner])

    def _remember(self, published: _Published) -> None:
        last, self._last, now_ns = self._last, published, published.stamp_ns
        if last:
            has_left = np.array([self._last_ns[i] != now_ns for i in last.estimates.ids.tolist()])
            if has_left.any():
                estimates, holders = last.estimates.take(has_left), last.holders[has_left]
                self._departed.append(last._replace(estimates=estimates, holders=holders))
        recent = (each for each in self._departed if now_ns - each.stamp_ns <= _HANDOVER_NS)
        self._departed = list(recent)[-_MOST_DEPARTED:]
        if now_ns - self._pruned_ns > _MEMORY_NS:
            self._pruned_ns = now_ns
            kept = {i: ns for i, ns in self._last_ns.items() if now_ns - ns <= _MEMORY_NS}
            self._last_ns = kept
            self._first_ns = {i: ns for i, ns in self._first_ns.items() if i in kept}
            self._uuids = {i: each for i, each in self._uuids.items() if i in kept}
            self._published_as = {own: i for own, i in self._published_as.items() if i in kept}
