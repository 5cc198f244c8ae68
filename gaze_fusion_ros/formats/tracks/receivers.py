"""GPX and NMEA, as GPS loggers, phones and dash cameras write them."""

from __future__ import annotations

import math
import re
from array import array
from collections.abc import Iterable, Iterator
from datetime import date, datetime, timezone
from functools import partial
from itertools import chain
from pathlib import Path

import gpxpy
import numpy as np
import pynmea2
from gpxpy.gpx import GPXException, GPXTrackPoint
from numpy.typing import ArrayLike

from gaze_fusion_ros.errors import GazeFusionError, first_line
from gaze_fusion_ros.formats.text import open_text
from gaze_fusion_ros.formats.tracks.track import Track
from gaze_fusion_ros.support.arrays import Floats, Ints
from gaze_fusion_ros.support.limits import GPX_BYTES, LATEST_NS

KNOT_MPS = 1852 / 3600
DAY_S = 86_400
_LONGEST_LINE = 2**20  # A dash camera's log may have no line ends at all.
SENTENCE = re.compile(r"\$G[A-Z](?:RMC|GGA),[^$*\s]*(?:\*[0-9A-Fa-f]{2})?")
"""Loggers put their own times and names round each."""


def read_gpx(path: Path) -> Track:
    """Read the points of every track and segment."""
    if path.stat().st_size > GPX_BYTES:
        raise GazeFusionError(
            f"{path} is over {GPX_BYTES // 2**20} MiB. Export only this drive, or give it as NMEA "
            "or CSV, which may have any length."
        )
    try:
        with open_text(path) as file:
            points = list(gpxpy.parse(file.read().lstrip()).walk(only_points=True))
        rows = [(unix_s(p.time), p.latitude, p.longitude, _speed_mps(p)) for p in points if p.time]
    except (GPXException, ValueError) as error:
        raise GazeFusionError(
            f"{path} is damaged, or no GPX file ({first_line(error)}). Export the track again."
        ) from error
    untimed = sum(not point.time for point in points)
    losses = [f"{untimed} points of {path} have no time, and are left out."] if untimed else []
    return _track(_columns(rows), losses, is_dated=True)


def read_nmea(path: Path) -> Track:
    """Read the RMC sentences, or the GGA ones of a log without those, which then has no date."""
    damaged: list[str] = []
    columns = _columns(_fixes(path, "RMC", damaged))
    is_dated = bool(columns.size)
    if not is_dated:
        columns = _columns(_fixes(path, "GGA", damaged))
        columns[0] = np.unwrap(columns[0], period=DAY_S)
    losses = [f"{len(damaged)} sentences of {path} are damaged, and are left out."] * bool(damaged)
    return _track(columns, losses, is_dated=is_dated)


def unix_s(moment: datetime) -> float:
    """Return the Unix time. Without a zone the date is taken for UTC, never for this machine's."""
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()


def as_stamps_ns(times_s: ArrayLike) -> Ints:
    """Round to milliseconds. A date that no stamp can hold becomes the nearest that one can."""
    times_ms = np.clip(np.multiply(times_s, 1e3), -LATEST_NS // 10**6, LATEST_NS // 10**6)
    return np.asarray(np.rint(times_ms).astype(np.int64) * 10**6)


def _speed_mps(point: GPXTrackPoint) -> float:
    """GPX 1.1 has it only in extensions, whose unit differs between programs."""
    return math.nan if point.speed is None else point.speed


def _fixes(path: Path, kind: str, damaged: list[str]) -> Iterator[tuple[float, ...]]:
    with open_text(path) as file:
        lines = iter(partial(file.readline, _LONGEST_LINE), "")
        sentences = chain.from_iterable(map(SENTENCE.findall, lines))
        for text in (each for each in sentences if each[3:6] == kind):
            try:
                fix = pynmea2.parse(text)
                if kind == "RMC" and fix.status == "A":
                    knots = math.nan if fix.spd_over_grnd is None else float(fix.spd_over_grnd)
                    yield unix_s(fix.datetime), fix.latitude, fix.longitude, knots * KNOT_MPS
                elif kind == "GGA" and fix.is_valid:
                    time_s = unix_s(datetime.combine(date(1970, 1, 1), fix.timestamp))
                    yield time_s, fix.latitude, fix.longitude, math.nan
            except (ValueError, TypeError, AttributeError):  # noqa: PERF203
                damaged.append(kind)


def _columns(rows: Iterable[tuple[float, ...]]) -> Floats:
    return np.array(array("d", chain.from_iterable(rows))).reshape(-1, 4).T


def _track(columns: Floats, losses: list[str], *, is_dated: bool) -> Track:
    return Track(as_stamps_ns(columns[0]), columns[1], columns[2], columns[3], is_dated, losses)
