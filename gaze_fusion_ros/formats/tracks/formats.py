"""Which kind of log a file is, and its points put in order."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.tables.table import Table
from gaze_fusion_ros.formats.text import open_text
from gaze_fusion_ros.formats.tracks.receivers import DAY_S, SENTENCE, read_gpx, read_nmea
from gaze_fusion_ros.formats.tracks.table import read_track_table
from gaze_fusion_ros.formats.tracks.track import Track
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints

_SNIFFED = 2**16
_FASTEST_MPS = 100.0
# Loggers repeat a point now and then. More rows that go back in time are several drives.
_MOST_DISORDER = 0.1
# A position that stays for longer than this many of the receiver's periods is a standstill.
_HELD_PERIODS = 1.5
# Until it has a fix, a receiver may say 1970 or 1980, or be off by a turn of the GPS week counter.
_STRAY_NS = 365 * DAY_S * 10**9


@np.errstate(all="ignore")  # What overflows is not finite, and so counts as unknown.
def read_track(path: Path) -> Track:
    """Read a log, whatever its name. The stamps that come back rise strictly."""
    try:
        with open_text(path) as file:
            start = file.read(_SNIFFED)
        if start.lstrip().startswith("<"):
            track = read_gpx(path)
        else:
            track = read_nmea(path) if SENTENCE.search(start) else read_track_table(Table(path))
    except OSError as error:
        raise GazeFusionError(
            f"Cannot read the track {path}: {error.strerror}. Give a GPX, NMEA or CSV file."
        ) from error
    return _checked(track, path)


def _checked(track: Track, path: Path) -> Track:
    latitudes_deg, longitudes_deg = track.latitudes_deg, track.longitudes_deg
    if (abs(latitudes_deg) > 90).any() or (abs(longitudes_deg) > 360).any():
        raise GazeFusionError(f"{path} has positions off the Earth. Give them in decimal degrees.")
    stamps_ns = track.stamps_ns
    if not track.is_dated and (stamps_ns < np.maximum.accumulate(stamps_ns)).sum() > (
        _MOST_DISORDER * len(stamps_ns)
    ):
        raise GazeFusionError(f"The times in {path} start again. Give a file of one drive.")
    # Without a fix, loggers write zeros, and a speed of -1.
    has_fix = abs(latitudes_deg) + abs(longitudes_deg) > 0
    is_blind = (latitudes_deg == 0) & (longitudes_deg == 0) & has_fix.any()
    has_speed = (track.speeds_mps >= 0) & (track.speeds_mps < _FASTEST_MPS) & ~is_blind
    rows, losses = (has_fix | has_speed).nonzero()[0], list(track.losses)
    is_stray = _is_stray(stamps_ns[rows])
    if strays := int(is_stray.sum()):
        losses.append(f"{strays} points of {path} are years from the others, and are left out.")
    rows = rows[~is_stray]
    rows = rows[np.unique(stamps_ns[rows], return_index=True)[1]]
    if len(rows) < 2:
        raise GazeFusionError(
            " ".join([f"{path} has no timed positions or speeds.", *losses])
            + " Give the recorded log, and not a planned route."
        )
    places_deg = np.where(has_fix, [latitudes_deg, longitudes_deg], np.nan)
    fixes = rows[has_fix[rows]]
    places_deg[:, fixes[_is_held(stamps_ns[fixes], places_deg[:, fixes])]] = np.nan
    speeds_mps = np.where(has_speed, track.speeds_mps, np.nan)[rows]
    north_deg, east_deg = places_deg[:, rows]
    return Track(stamps_ns[rows], north_deg, east_deg, speeds_mps, track.is_dated, losses)


def _is_stray(stamps_ns: Ints) -> Bools:
    middle_ns = np.sort(stamps_ns)[len(stamps_ns) // 2 :][:1].astype(float)
    return np.asarray(abs(stamps_ns - middle_ns) > _STRAY_NS)


def _is_held(stamps_ns: Ints, places_deg: Floats) -> Bools:
    """Tell which rows only repeat a fix, because the logger writes faster than its receiver."""
    is_new = (np.diff(places_deg, prepend=np.nan) != 0).any(axis=0)
    if len(new_ns := stamps_ns[is_new]) < 3:
        return np.zeros(len(stamps_ns), bool)
    period_ns = np.median(np.diff(new_ns))
    since_ns = stamps_ns - new_ns[np.cumsum(is_new) - 1]
    is_faster = _HELD_PERIODS * np.median(np.diff(stamps_ns)) < period_ns
    return np.asarray(is_faster & ~is_new & (since_ns < _HELD_PERIODS * period_ns))
