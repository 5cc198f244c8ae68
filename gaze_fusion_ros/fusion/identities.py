"""One id for each road user, whichever sources see it, and the UUID that a list has given it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import repeat
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.fusion.association import NO_KEY
from gaze_fusion_ros.fusion.estimates import Estimates
from gaze_fusion_ros.fusion.measurements import OBJECTS, RADAR
from gaze_fusion_ros.fusion.merging import Merged, SourceTracks, partners_in
from gaze_fusion_ros.fusion.poses import Pose
from gaze_fusion_ros.support.arrays import Bools, Ints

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
        self._uuids: dict[str, dict[int | None, bytes]] = defaultdict(dict)
        """By the role of the list that gave them."""
        self._bits: dict[str, int] = {}
        self._heard: set[str] = set()
        """The sources that have had a road user."""
        self._last: _Published | None = None
        self._departed: list[_Published] = []
        self._pruned_ns = 0

    @property
    def has_begun(self) -> bool:
        """Whether it has assigned ids."""
        return self._last is not None

    def keys(self, source: SourceTracks) -> Ints:
        """Return the id under which each of its tracks was last published, or `NO_KEY`."""
        own = source.estimates.ids.tolist()
        return np.fromiter(map(self._published_as.get, own, repeat(NO_KEY)), int, len(own))

    def assign(
        self,
        stamp_ns: int,
        pose: Pose,
        sources: list[SourceTracks],
        keys: list[Ints],
        merged: Merged,
    ) -> Ints:
        """Return the road users' ids. Where two have a claim to one, the earlier source's holds.

        A camera's track that coasts yields to any other, and gets `NO_KEY`: it is not published.
        """
        bits = [self._bits.setdefault(each.role, 1 << len(self._bits)) for each in sources]
        self._heard.update(each.role for each in sources if len(each.estimates.ids))
        is_member, claims = merged.members >= 0, merged.of_members(keys, NO_KEY)
        ids: Ints = claims.max(axis=1)
        holders = is_member @ np.array(bits)
        # Nearly all are made of the same tracks as before.
        is_changed = (ids == NO_KEY) | (is_member & (claims != ids[:, None])).any(axis=1)
        in_order = np.sort(ids)
        contested = np.append(claims[is_changed], in_order[1:][in_order[1:] == in_order[:-1]])
        if len(contested):
            (rows,) = (ids[:, None] == np.unique(contested)).any(axis=1).nonzero()
            yields = ~(merged.estimates.seen | merged.is_ranged) & (ids != NO_KEY)
            rows = rows[yields[rows].argsort(kind="stable")]
            ids[rows] = self._inherited(claims[rows].tolist())
            self._hand_over(stamp_ns, pose, ids, yields, merged.estimates, holders)
            tracks = merged.of_members([each.estimates.ids for each in sources], NO_KEY)
            for row in rows[~(yields & (ids == NO_KEY))[rows]].tolist():
                own = [each for each in tracks[row].tolist() if each != NO_KEY]
                if ids[row] == NO_KEY:
                    unused = (each for each in own if each not in self._published_as)
                    ids[row] = next(unused, None) or next(self._ids)
                self._published_as.update(dict.fromkeys(own, int(ids[row])))
        estimates = merged.estimates._replace(ids=ids)
        if not (stays := ids != NO_KEY).all():
            estimates, holders = estimates.take(stays), holders[stays]
        self._remember(_Published(stamp_ns, pose, estimates, holders))
        return ids

    def note_shown(self, ids: Ints, stamp_ns: int) -> None:
        """Take those that are published. Of two ids, a road user keeps the one that was first."""
        self._first_ns |= dict.fromkeys(set(ids.tolist()).difference(self._first_ns), stamp_ns)

    def uuids(
        self, ids: Ints, given: Mapping[str, Mapping[int, bytes]]
    ) -> tuple[bytes | None, ...]:
        """Return each road user's UUID, given each trusted list's by its own track ids.

        That of the `objects` list stays when only the radar still has the road user.
        """
        owners: dict[bytes, int | None] = {}
        for role, by_track in given.items():
            road_users = list(map(self._published_as.get, by_track))
            self._uuids[role].update(zip(road_users, by_track.values(), strict=True))
            owners.update(zip(by_track.values(), road_users, strict=True))
        own = ids.tolist()
        uuids = list(map(self._uuids[OBJECTS].get, own, map(self._uuids[RADAR].get, own)))
        if len(set(uuids) - {None}) < len(uuids) - uuids.count(None):  # A list has reused one.
            pairs = zip(own, uuids, strict=True)
            return tuple(u if u and owners.setdefault(u, i) == i else None for i, u in pairs)
        return tuple(uuids)

    def _inherited(self, keys: list[list[int]]) -> list[int]:
        """Return the longest published id among each road user's tracks that is still free."""
        claims, first_ns = [[key for key in own if key != NO_KEY] for own in keys], self._first_ns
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
        self,
        stamp_ns: int,
        pose: Pose,
        ids: Ints,
        yields: Bools,
        estimates: Estimates,
        holders: Ints,
    ) -> None:
        """Give a new road user the id of one that other sources have lost where it could be now.

        Whether a source's new track continues one of its own is for that source to say.
        """
        earlier = [*filter(None, [self._last]), *reversed(self._departed)]
        for gone in earlier if len(self._heard) > 1 else ():
            (new,) = ((ids == NO_KEY) & ~yields).nonzero()
            is_free = (gone.holders[:, None] & holders[new] == 0).any(axis=1)
            if not (
                is_free.any()
                and (is_free := is_free & ~np.isin(gone.estimates.ids, ids[~yields])).any()
            ):
                continue
            place, ahead_s = gone.pose.seen_from(pose), (stamp_ns - gone.stamp_ns) / 1e9
            expected = gone.estimates.take(is_free).carried(place, ahead_s)
            partners = partners_in(expected, estimates.take(new))
            for row, partner in zip(new.tolist(), partners.tolist(), strict=True):
                if partner >= 0 and not gone.holders[is_free][partner] & holders[row]:
                    ids[ids == expected.ids[partner]] = NO_KEY
                    ids[row] = expected.ids[partner]

    def _remember(self, published: _Published) -> None:
        last, self._last, now_ns = self._last, published, published.stamp_ns
        self._last_ns.update(dict.fromkeys(published.estimates.ids.tolist(), now_ns))
        if last and not np.array_equal(last.estimates.ids, published.estimates.ids):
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
            for role, uuids in self._uuids.items():
                self._uuids[role] = {i: uuid for i, uuid in uuids.items() if i in kept}
            self._published_as = {own: i for own, i in self._published_as.items() if i in kept}
