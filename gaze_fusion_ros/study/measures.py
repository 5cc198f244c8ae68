"""Glance measures for each area within a time window, after ISO 15007."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, permutations

from gaze_fusion_ros.config import StudySettings
from gaze_fusion_ros.study.glances import GlanceRow

ROAD, OFF_ROAD = "road", "off_road"
"""The road with its users, and whatever is neither that nor a region."""
_ROUNDING_S = 0.002
"""The tables hold milliseconds, so glances that touch may seem this far apart."""


@dataclass(frozen=True, slots=True, kw_only=True)
class AreaRow:
    """`docs/replay.md` describes each column. Without any known gaze, the measures are None."""

    area: str
    glances: int | None = None
    total_s: float | None = None
    mean_s: float | None = None
    longest_s: float | None = None
    share: float | None = None
    """Of `known_s`."""
    long_glances: int | None = None
    cut_glances: int | None = None
    """How many of the glances reach beyond the window."""
    known_s: float
    lost_s: float


@dataclass(frozen=True, slots=True, kw_only=True)
class TransitionRow:
    """How often the gaze went straight from one area to another."""

    from_area: str
    to_area: str
    transitions: int | None


@dataclass(frozen=True, slots=True)
class Measures:
    """A row for every area, and for every ordered pair of them."""

    areas: list[AreaRow]
    transitions: list[TransitionRow]


@dataclass(slots=True)
class _Glance:
    area: str
    start_s: float
    end_s: float


def measure(
    glances: Iterable[GlanceRow],
    start_s: float,
    end_s: float,
    settings: StudySettings,
    regions: Iterable[str] = (),
) -> Measures:
    """Measure one drive's glances, which are in order. `regions` get rows even if never looked at.

    A glance across an edge counts with its part inside. If that part is too short to be a glance,
    it adds only to the total and the share.
    """
    whole = [each for each in _by_area(glances) if each.end_s > start_s and each.start_s < end_s]
    names = [ROAD, *map(_region_area, regions), *(each.area for each in whole), OFF_ROAD]
    areas = sorted(dict.fromkeys(names), key=lambda name: name == OFF_ROAD)
    inside_s = [min(each.end_s, end_s) - max(each.start_s, start_s) for each in whole]
    lost_s = end_s - start_s - sum(inside_s)
    lost_s = lost_s if lost_s > _ROUNDING_S else 0.0
    known_s = end_s - start_s - lost_s
    counted = [
        (glance, part_s)
        for glance, part_s in zip(whole, inside_s, strict=True)
        if part_s >= min(settings.shortest_glance_s, glance.end_s - glance.start_s)
    ]

    def row(area: str) -> AreaRow:
        if not whole:
            return AreaRow(area=area, known_s=0.0, lost_s=lost_s)
        own = [(glance, part_s) for glance, part_s in counted if glance.area == area]
        parts_s = [part_s for _, part_s in own]
        total_s = sum((s for g, s in zip(whole, inside_s, strict=True) if g.area == area), 0.0)
        return AreaRow(
            area=area,
            glances=len(own),
            total_s=total_s,
            mean_s=sum(parts_s) / len(own) if own else None,
            longest_s=max(parts_s, default=None),
            share=total_s / sum(inside_s),
            long_glances=sum(round(part_s, 3) > settings.long_glance_s for part_s in parts_s),
            cut_glances=sum(
                max(start_s - glance.start_s, glance.end_s - end_s) > _ROUNDING_S
                for glance, _ in own
            ),
            known_s=known_s,
            lost_s=lost_s,
        )

    moves = _moves([glance for glance, _ in counted])
    transitions = [
        TransitionRow(from_area=a, to_area=b, transitions=moves[a, b] if whole else None)
        for a, b in permutations(areas, 2)
    ]
    return Measures(list(map(row, areas)), transitions)


def _moves(glances: Sequence[_Glance]) -> Counter[tuple[str, str]]:
    """Nobody knows where the gaze went while it was lost, so that is no transition."""
    pairs = pairwise(glances)
    return Counter((a.area, b.area) for a, b in pairs if b.start_s - a.end_s <= _ROUNDING_S)


def _by_area(rows: Iterable[GlanceRow]) -> Iterator[_Glance]:
    """Join the glances at the road and at its users, between which the eyes stay on the road."""
    glance, ending = None, "lost"
    for row in rows:
        area, end_s = _area(row), row.start_s + row.duration_s
        if glance and ending == "moved":
            # Version 1 of the table left the transition out of either glance.
            glance.end_s = end_s if glance.area == area else row.start_s
        if not (glance and ending == "moved" and glance.area == area):
            if glance:
                yield glance
            glance = _Glance(area, row.start_s, end_s)
        ending = row.ending
    if glance:
        yield glance


def _area(row: GlanceRow) -> str:
    if row.target == "region":
        return _region_area(row.region or "")
    return OFF_ROAD if row.target == "off_road" else ROAD


def _region_area(name: str) -> str:
    return f"{name} (region)" if name in (ROAD, OFF_ROAD) else name
