"""A table with named columns of time and gaze, such as D-Lab exports for Dikablis glasses."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.eye_trackers.recording import Clip, NominalIntrinsics, Recording
from gaze_fusion_ros.formats.tables.column import Column
from gaze_fusion_ros.formats.tables.table import Table, plain_name
from gaze_fusion_ros.formats.video.reader import Video
from gaze_fusion_ros.support.arrays import Floats, Ints

_UNKNOWN_INTRINSICS = NominalIntrinsics(
    "a typical scene camera", (1920, 1080), 82, is_fisheye=False
)
_UNITS_NS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_TIME = ("rec_time", r"(gaze_)?(t|time|time_?stamp|stamp)(_(s|sec|seconds|ms|us|ns))?", "utc")
# For each axis, the first pattern that fits any column decides.
_X, _Y = (
    (
        rf".*_original_gaze_gaze_{axis}",
        rf"(.*_)?gaze_?(point_|pos_|position_)?{axis}(_px|_pixels?|_deg)?",
        rf"(gaze_)?{angle}(_deg)?",
        rf"{axis}(_px|_pixels?|_deg)?",
    )
    for axis, angle in (("x", "azimuth"), ("y", "elevation"))
)
_IN_DEGREES = re.compile(r".*_deg(rees)?|.*(azimuth|elevation)")
_RATES_HZ = 2, 600  # Less than a factor of 1000 apart, so that at most one unit fits.
_UNIX_FROM_NS = 10**18  # 2001. No recording's own clock has run that long.
_SHARES_WITHIN = 3.0
_JUMP_NS = 10**9  # Trackers deliver samples out of order by far less.
_NAME_THEM = "Name the columns with --columns TIME,X,Y."


def read_plain_table(table: Table, titles: Sequence[str], scene_video: Path | None) -> Recording:
    """Read the columns with these titles, or without any, those whose names say what they hold."""
    names = [plain_name(title) for title in titles] or [
        _find(table, what, patterns)
        for what, patterns in (("the time", _TIME), ("gaze x", _X), ("gaze y", _Y))
    ]
    is_dlab = "rec_time" in table.names
    # Only D-Lab's UTC is known to hold milliseconds.
    optional = ("confidence", "utc") if is_dlab else ("confidence",)
    extras = [name for name in optional if name in table.names]
    times, x, y, *rest = table.columns(*names, *extras)
    extra = {name: column.numbers() for name, column in zip(extras, rest, strict=True)}
    if "utc" in extra:
        rest[-1].check_not_rounded(_UNITS_NS["ms"])
    if (highest := np.nanmax(np.append(extra.get("confidence", []), 0))) > 1:
        raise GazeFusionError(
            f"The confidence in {table.path} reaches {highest:g}. Scale it to run from 0 to 1, or "
            "rename the column to leave it out."
        )
    unit = _time_unit(times)
    stamps_ns, gaze = times.stamps_ns(_UNITS_NS[unit]), np.column_stack([x.numbers(), y.numbers()])
    _check_one_run(stamps_ns, times)
    in_degrees = bool(_IN_DEGREES.fullmatch(names[1]))
    if not in_degrees:
        _check_pixels(gaze[:, 0], x)
        _check_pixels(gaze[:, 1], y)
        gaze[(gaze == 0).all(axis=1)] = np.nan

    zero_ns, to_unix_ns = 0, None
    if len(stamps_ns) and stamps_ns.min() > _UNIX_FROM_NS:
        zero_ns, to_unix_ns = int(stamps_ns.min()), 0
    elif "utc" in extra and np.isfinite(extra["utc"]).any():
        to_unix_ns = round(float(np.nanmedian(extra["utc"] * 1e6 - stamps_ns)))
    # D-Lab has a row for each sample of any sensor, so an empty cell is no loss of gaze.
    rows = x.is_filled() if is_dlab else slice(None)
    meaning = "degrees to the right and up" if in_degrees else "pixels from the top left"
    return Recording(
        "Table",
        stamps_ns[rows],
        gaze[rows],
        "degree" if in_degrees else "pixel",
        [_UNKNOWN_INTRINSICS],
        confidence=extra["confidence"][rows] if "confidence" in extra else None,
        clips=[Clip.starting(Video(scene_video), zero_ns)] if scene_video else [],
        zero_ns=zero_ns,
        to_unix_ns=to_unix_ns,
        notes=[
            f"Time is {times.title}, in {unit}. Gaze is {x.title} and {y.title}, in {meaning}.",
            *table.notes,
        ],
    )


def _find(table: Table, what: str, patterns: Sequence[str]) -> str:
    for pattern in patterns:
        fitting = [name for name in table.names if re.fullmatch(pattern, name)]
        if len(fitting) == 1:
            return fitting[0]
        if fitting:
            raise GazeFusionError(
                f"Several columns of {table.path} could be {what}: {', '.join(fitting)}. "
                + _NAME_THEM
            )
    if any(name.endswith("pupil_x") for name in table.names) and what != "the time":
        raise GazeFusionError(
            f"{table.path} has the pupils' places in the eye cameras, but no gaze. In D-Lab, "
            "export the scene camera's Gaze X and Gaze Y as well."
        )
    found = ", ".join(table.titles)
    if not found.isprintable() or len(table.titles) < 3:
        raise GazeFusionError(
            f"{table.path} is no tracker's recording, and no table of time and gaze. Give the "
            "recording's folder, or a CSV file with a header such as time_s,gaze_x,gaze_y."
        )
    raise GazeFusionError(f"No column of {table.path} is named as {what}: {found}. {_NAME_THEM}")


def _time_unit(times: Column) -> str:
    """Return the unit that the title names, or the one in which the rate is an eye tracker's."""
    named = plain_name(times.title).rpartition("_")[2]
    if named in _UNITS_NS:
        return named
    if len(times) < 2 or named in ("sec", "seconds") or ":" in next(iter(times)):
        return "s"
    times.check_not_rounded(1)
    steps = np.diff(np.unique(times.numbers()))
    step = float(np.median(steps)) if len(steps) else 0.0
    for unit, unit_ns in _UNITS_NS.items():
        if 1 / _RATES_HZ[1] <= step * unit_ns / 1e9 <= 1 / _RATES_HZ[0]:
            return unit
    raise GazeFusionError(
        f"{times.title} in {times.path} rises in steps of {step:g}, which does not tell its unit. "
        "Rename the column to time_s, time_ms, time_us or time_ns."
    )


def _check_one_run(stamps_ns: Ints, times: Column) -> None:
    """Refuse trials that each start their clock again. Sorting would shuffle them together."""
    (jumps,) = (np.diff(stamps_ns) < -_JUMP_NS).nonzero()
    # With many jumps, the table has only been sorted by something else.
    if 0 < len(jumps) < len(stamps_ns) / 20:
        spans_ns = [int(np.ptp(run)) for run in np.split(stamps_ns, jumps + 1)]
        if sum(spans_ns) > int(np.ptp(stamps_ns)) + _JUMP_NS:
            raise times.fault(
                int(jumps[0]) + 1,
                "goes back to a time that the table has covered. Give each recording its own "
                "file, or if this is one, sort it by time.",
            )


def _check_pixels(values: Floats, column: Column) -> None:
    reach = np.abs(values[np.isfinite(values) & (values != 0)])
    if len(reach) and np.median(reach) < _SHARES_WITHIN:
        raise GazeFusionError(
            f"{column.title} in {column.path} is about {np.median(reach):g}, which is too small "
            "for pixels, and looks like shares of the image's size. Give pixels from the top left "
            "without separators of thousands, or azimuth_deg and elevation_deg."
        )
