"""The numbers of the study page: each measure by condition, with a value for each participant."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean, stdev

from scipy.special import stdtrit

from gaze_fusion_ros.experiment.tables import TaskResult, mean
from gaze_fusion_ros.study.measures import OFF_ROAD, ROAD, AreaRow

_Measure = Callable[[TaskResult], "float | None"]


@dataclass(frozen=True, slots=True)
class Group:
    """One condition. A participant counts once, with the mean of their trials and repetitions."""

    condition: str
    values: dict[str, float]

    @property
    def mean(self) -> float:
        """Over the participants."""
        return fmean(self.values.values())

    @property
    def sd(self) -> float | None:
        """The sample's standard deviation."""
        return stdev(self.values.values()) if len(self.values) > 1 else None

    @property
    def margin(self) -> float:
        """Half the mean's 95% confidence interval, by Student's t. One participant gives none."""
        count = len(self.values)
        return float(stdtrit(count - 1, 0.975)) * self.sd / math.sqrt(count) if self.sd else 0.0


@dataclass(frozen=True, slots=True)
class Chart:
    """One measure."""

    title: str
    unit: str
    groups: list[Group]

    @property
    def ticks(self) -> list[float]:
        """Round values from 0 that cover every participant and interval."""
        groups = [group for group in self.groups if group.values]
        most = max(max(*each.values.values(), each.mean + each.margin) for each in groups) or 1.0
        most = min(most, 100) if self.unit == "%" else most
        power = 10 ** math.floor(math.log10(most / 5))
        step = next(each * power for each in (1, 2, 5, 10) if 5 * each * power >= most)
        return [step * number for number in range(math.ceil(most / step - 1e-9) + 1)]


def overview(results: Sequence[TaskResult]) -> list[Chart]:
    """Return the measures that most studies report."""
    limits = {each.drive.settings.study.long_glance_s for each in results}
    long = f"Glances away over {min(limits):g} s" if len(limits) == 1 else "Long glances away"
    measures: list[tuple[str, str, _Measure]] = [
        ("Eyes off the road", "%", lambda r: r.row.off_road_share),
        (long, "per minute", lambda r: _rate(r, sum(a.long_glances or 0 for a in _away(r)))),
        (
            "Longest glance away",
            "s",
            lambda r: max((a.longest_s for a in _away(r) if a.longest_s), default=None),
        ),
        ("Road users looked at", "%", lambda r: r.row.looked_share),
        ("Time to the first look", "s", lambda r: r.row.mean_time_to_first_look_s),
        (
            "Serious conflicts",
            "per minute",
            lambda r: _per_minute(r.row.serious_conflicts, r.row.duration_s),
        ),
        ("Alerts", "per minute", lambda r: _per_minute(r.row.alerts, r.row.duration_s)),
        ("Gaze known", "%", lambda r: r.row.gaze_coverage),
    ]
    return list(_charts(results, measures))


def by_area(results: Sequence[TaskResult]) -> dict[str, list[Chart]]:
    """Return the glance measures of each area that anyone looked at."""
    rows = (area for each in results if each.measures for area in each.measures.areas)
    names = dict.fromkeys(row.area for row in rows if row.total_s)
    measures: list[tuple[str, str, Callable[[AreaRow], float | None]]] = [
        ("Share of time", "%", lambda area: area.share),
        ("Glances", "per minute", lambda area: _per_minute(area.glances, area.known_s)),
        ("Mean glance", "s", lambda area: area.mean_s),
        ("Longest glance", "s", lambda area: area.longest_s),
    ]
    return {
        name: list(_charts(results, [(t, u, partial(_of_area, name, of)) for t, u, of in measures]))
        for name in sorted(names, key=lambda name: name == OFF_ROAD)
    }


def _charts(
    results: Sequence[TaskResult], measures: Sequence[tuple[str, str, _Measure]]
) -> Iterator[Chart]:
    cells: dict[str, dict[str, list[TaskResult]]] = {}
    for result in results:
        participant, condition, _ = result.drive.label
        cells.setdefault(condition, {}).setdefault(participant, []).append(result)
    for title, unit, of in measures:
        groups, scale = [], 100 if unit == "%" else 1
        for condition, participants in cells.items():
            means = {name: mean(map(of, own)) for name, own in participants.items()}
            known = {name: value * scale for name, value in means.items() if value is not None}
            groups.append(Group(condition, known))
        if any(group.values for group in groups):
            yield Chart(title, unit, groups)


def _of_area(name: str, of: Callable[[AreaRow], float | None], result: TaskResult) -> float | None:
    areas = result.measures.areas if result.measures else []
    return next((of(area) for area in areas if area.area == name), None)


def _away(result: TaskResult) -> list[AreaRow]:
    return [area for area in result.measures.areas if area.area != ROAD] if result.measures else []


def _rate(result: TaskResult, glances: int) -> float | None:
    """Glances can be counted only while the gaze is known."""
    return _per_minute(glances, result.measures.areas[0].known_s if result.measures else None)


def _per_minute(count: int | None, time_s: float | None) -> float | None:
    return count * 60 / time_s if count is not None and time_s else None
