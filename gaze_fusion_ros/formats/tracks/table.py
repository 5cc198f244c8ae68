"""A table of speed or position, from a logger, a phone, an OBD reader or a simulator."""

from __future__ import annotations

import re
from dataclasses import replace
from datetime import datetime

import numpy as np
from pydantic import TypeAdapter

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.tables.column import Column
from gaze_fusion_ros.formats.tables.table import Table
from gaze_fusion_ros.formats.tracks.receivers import DAY_S, KNOT_MPS, as_stamps_ns, unix_s
from gaze_fusion_ros.formats.tracks.track import Track
from gaze_fusion_ros.support.arrays import Ints

_TIME_UNITS_NS = {"s": 10**9, "sec": 10**9, "seconds": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_SPEED_UNITS_MPS = {
    **dict.fromkeys(("mps", "m_s", "ms", "m_per_s"), 1.0),
    **dict.fromkeys(("kmh", "km_h", "kph", "kmph", "km_per_h"), 1 / 3.6),
    **dict.fromkeys(("mph", "mi_h"), 0.44704),
    **dict.fromkeys(("kn", "kt", "kts", "knots"), KNOT_MPS),
}
_TIME = (
    r"(?:(?:gps|unix|utc|elapsed|date)_?)?(?:time_?stamp|time|stamp|t|utc|seconds|date)(?:_(\w+))?"
)
_SPEED = r"(?:(?:gps|vehicle|ground|ego|obd)_)?(?:speed|velocity|v)(?:_(?:gps|obd))?(?:_(\w+))?"
_LATITUDE = r"(?:gps_)?(?:lat|latitude)(?:_(deg|degrees))?"
_LONGITUDE = r"(?:gps_)?(?:lon|lng|long|longitude)(?:_(deg|degrees))?"
_DATE = re.compile(r"(\d{4})[-/:](\d\d)[-/:](\d\d)[ T]+(.+?)(?: ?(?:UTC|GMT))?")
_TIME_OF_DAY = re.compile(
    r"(?<![\d:])(\d\d?):(\d\d):(\d\d(?:[.,]\d+)?)(?: ?([AP])M)?", re.IGNORECASE
)
# From 2001 to 2096. No logger counts so far from its own start.
_UNIX_NS = range(10**18, 4 * 10**18)
# A logged speed is in a unit if it is this near to the positions' in it. Knots are 15% from mph.
_SAME_UNIT, _FAST_MPS = 0.06, 3.0
_FASTEST_STEP_S, _SLOWEST_STEP_S = 5e-4, 6.0
_DATES = TypeAdapter(datetime)


def read_track_table(table: Table) -> Track:
    """Read the times, and the speed or the positions or both."""
    time, speed, *place = (_named(table, each) for each in (_TIME, _SPEED, _LATITUDE, _LONGITUDE))
    if not (time and (speed or all(place))):
        raise GazeFusionError(
            f"{table.path} is no GPX or NMEA file. As a table it needs a column such as time_s, "
            "with speed_kmh, speed_mph or speed_mps, or with latitude and longitude. Its columns "
            f"are {', '.join(table.titles)[:1000] or 'none'}."
        )
    names = [each[0] for each in (time, speed, *place) if each]
    names += ["date"] * ("date" in table.names and "date" not in names)
    columns = dict(zip(names, table.columns(*names), strict=True))
    stamps_ns = _stamps_ns(columns[time[0]], time[1], columns.get("date"))
    speeds, latitudes_deg, longitudes_deg = (
        columns[each[0]].numbers() if each else np.full(len(stamps_ns), np.nan)
        for each in (speed, *place)
    )
    is_placed = np.isfinite(latitudes_deg + longitudes_deg)
    latitudes_deg[~is_placed] = longitudes_deg[~is_placed] = np.nan
    is_dated = bool(len(stamps_ns)) and int(stamps_ns[len(stamps_ns) // 2]) in _UNIX_NS
    track = Track(stamps_ns, latitudes_deg, longitudes_deg, speeds, is_dated, table.notes)
    if not speed:
        return track
    unit_mps = _SPEED_UNITS_MPS.get(speed[1]) or _unit_by_positions(track, columns[speed[0]])
    return replace(track, speeds_mps=speeds * unit_mps)


def _named(table: Table, pattern: str) -> re.Match[str] | None:
    """Return the first name that fits, and rather one with a unit, and a time before a date."""
    found = [match for name in table.names if (match := re.fullmatch(pattern, name))]
    units = {None, *_TIME_UNITS_NS, *_SPEED_UNITS_MPS, "deg", "degrees", "utc", "local"}
    known = [match for match in found if match[1] in units]
    return min(known, key=lambda match: (not match[1], match[0] == "date"), default=None)


def _stamps_ns(column: Column, unit: str | None, dates: Column | None) -> Ints:
    first = next(iter(column), "0")
    if _DATE.fullmatch(first):
        return as_stamps_ns([_date_s(column, *each) for each in enumerate(column)])
    if ":" in first:
        stamps_ns, day_ns = _clock_ns(column, first), DAY_S * 10**9
        midnights = np.cumsum(np.diff(stamps_ns, prepend=stamps_ns[0]) < -day_ns // 2)
        # Whether 05/01 is in May or in January, nothing says.
        day = f"{next(iter(dates or ()), '')} 00:00:00"
        start_ns = as_stamps_ns(_date_s(dates, 0, day) if dates and _DATE.fullmatch(day) else 0)
        return np.asarray(start_ns + stamps_ns + midnights * day_ns)
    return column.stamps_ns(_TIME_UNITS_NS.get(unit or "") or _time_unit_ns(column))


def _clock_ns(column: Column, first: str) -> Ints:
    """Of cells such as `05/01/2024 2:15:00 PM`, only the time of day is beyond doubt."""
    if " " not in first:
        return column.stamps_ns(10**9)
    times_s = []
    for row, cell in enumerate(column):
        if not (found := _TIME_OF_DAY.search(cell)):
            raise column.fault(row, "has no time with seconds. Write it as 2024-05-01T10:15:00.5Z.")
        hours, minutes, seconds, half = found.groups("")
        hour = int(hours) % 12 + 12 * (half in "Pp") if half else int(hours)
        times_s.append(3600 * hour + 60 * int(minutes) + float(seconds.replace(",", ".")))
    return np.asarray(np.rint(np.array(times_s) * 1e9), np.int64)


def _date_s(column: Column, row: int, cell: str) -> float:
    try:
        found = _DATE.fullmatch(cell)
        date = _DATES.validate_python(found and found.expand(r"\1-\2-\3T\4"))
    except ValueError:
        raise column.fault(row, "is no date. Write it as 2024-05-01T10:15:00.5Z.") from None
    return unix_s(date)


def _time_unit_ns(column: Column) -> int:
    """Return the unit of a Unix time, or seconds where those give a logger's rate."""
    values = column.numbers()
    if len(values) < 2:
        return 10**9
    for unit_ns in _TIME_UNITS_NS.values():
        if _UNIX_NS.start <= values[0] * unit_ns < _UNIX_NS.stop:
            return unit_ns
    steps = np.diff(np.unique(values))  # A spreadsheet's dates are in days.
    if len(steps) and not _FASTEST_STEP_S < np.median(steps) < _SLOWEST_STEP_S:
        raise GazeFusionError(
            f"{column.path} does not give the unit of {column.title}. Call the column time_s, "
            "time_ms, time_us or time_ns."
        )
    return 10**9


def _unit_by_positions(track: Track, column: Column) -> float:
    """Return the unit in which the logged speeds are those of the positions."""
    if track.has_positions and (np.diff(track.stamps_ns) >= 0).all():
        moved_mps = replace(track, speeds_mps=track.speeds_mps * np.nan).speed_mps(track.times_s)
        if (is_fast := (moved_mps > _FAST_MPS) & (track.speeds_mps > 0)).any():
            ratio = np.median(moved_mps[is_fast] / track.speeds_mps[is_fast])
            for unit_mps in _SPEED_UNITS_MPS.values():
                if abs(ratio / unit_mps - 1) < _SAME_UNIT:
                    return unit_mps
    raise GazeFusionError(
        f"{column.path} does not give the unit of {column.title}. Call the column speed_kmh, "
        "speed_mph, speed_mps or speed_knots."
    )
