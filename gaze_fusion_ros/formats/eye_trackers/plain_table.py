"""A table with named columns of time and gaze: a vendor's export, D-Lab's, or anyone's."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.eye_trackers.recording import (
    Description,
    NominalIntrinsics,
    SceneFile,
    TrackerMarker,
)
from gaze_fusion_ros.formats.eye_trackers.samples import PART_ROWS, GazeStore, angles_of
from gaze_fusion_ros.formats.eye_trackers.table_layouts import Layout, vendor_layout
from gaze_fusion_ros.formats.tables.column import Column, in_parts
from gaze_fusion_ros.formats.tables.table import Table, plain_name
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
_ANGLES = ("azimuth_deg", "elevation_deg")
_RATES_HZ = 2, 600  # Less than a factor of 1000 apart, so that at most one unit fits.
_UNIX_FROM_NS = 10**18  # 2001. No recording's own clock has run that long.
_SHARES_WITHIN = 3.0
_JUMP_NS = 10**9  # Trackers deliver samples out of order by far less.
_NAME_THEM = "Name the columns with --columns TIME,X,Y."


def holds_gaze(table: Table) -> bool:
    """Tell whether a table can be read without being told its columns."""
    try:
        return bool(_layout(table, ()))
    except GazeFusionError:
        return False


def read_plain_table(table: Table, titles: Sequence[str], store: GazeStore) -> Description:
    """Read the columns with these titles, or without any, those whose names say what they hold."""
    layout, is_dlab = _layout(table, titles), "rec_time" in table.names
    x_name, y_name = layout.points[0]
    in_degrees = bool(_IN_DEGREES.fullmatch(x_name))
    # Only D-Lab's UTC is known to hold milliseconds.
    optional = ["confidence", *(["utc"] if is_dlab else []), *([] if titles else _ANGLES)]
    names = [layout.time, *(name for group in (*layout.points, *layout.vectors) for name in group)]
    names += [*layout.movements, *(name for name in optional if name in table.names)]
    columns = dict(zip(names, layout.samples.columns(*names), strict=True))
    times, x, y = columns[layout.time], columns[x_name], columns[y_name]
    unit = layout.time_unit or _time_unit(times)

    runs, to_unix_ns, small = _Runs(), [], np.zeros(2)
    for part in in_parts(list(columns.values())):
        cells = dict(zip(columns, part, strict=True))
        stamps_ns = cells[layout.time].stamps_ns(_UNITS_NS[unit])
        gaze = _mean(cells, layout.points, zero_is_lost=not in_degrees)
        runs.add(stamps_ns)
        small += np.nansum(np.sign(_SHARES_WITHIN - np.abs(gaze)) * (gaze != 0), axis=0)
        if layout.movements:
            blinks = [[word == "blink" for word in cells[n].words()] for n in layout.movements]
            gaze[np.all(blinks, axis=0)] = np.nan
        if is_dlab and "utc" in cells:
            cells["utc"].check_not_rounded(_UNITS_NS["ms"])
            ahead_ns = cells["utc"].numbers() * 1e6 - stamps_ns
            to_unix_ns += [np.nanmedian(ahead_ns)] if np.isfinite(ahead_ns).any() else []
        # D-Lab has a row for each sample of any sensor, so an empty cell is no loss of gaze.
        rows = cells[x_name].is_filled() if is_dlab else slice(None)
        confidence, angles_deg = _confidence(cells), _angles_deg(cells, layout)
        store.add(
            stamps_ns[rows],
            gaze[rows],
            confidence=None if confidence is None else confidence[rows],
            angles_deg=None if angles_deg is None else angles_deg[rows],
        )
    runs.check(times)
    for column, most_are_small in zip((x, y), small > 0, strict=True):
        if most_are_small and not in_degrees:
            raise _not_pixels(column)

    is_unix = store.span_ns[0] > _UNIX_FROM_NS
    zero_ns = store.span_ns[0] if is_unix or layout.starts_with_gaze else 0
    meaning = "degrees to the right and up" if in_degrees else "pixels from the top left"
    eyes = ", averaged with the other eye" if len(layout.points) > 1 else ""
    gaze_is = f"Gaze is {x.title} and {y.title}{eyes}, in {meaning}."
    video = layout.video or table.path.parent  # No file, so only --scene-video gives one.
    return Description(
        tracker=layout.tracker,
        unit="degree" if in_degrees else "pixel",
        nominal_intrinsics=layout.nominal_intrinsics,
        scene_files=[SceneFile(video, start_ns=zero_ns, may_be_renamed=bool(layout.video))],
        scene_size=layout.scene_size,
        zero_ns=zero_ns,
        to_unix_ns=0 if is_unix else round(float(np.median(to_unix_ns))) if to_unix_ns else None,
        markers=_markers(layout, _UNITS_NS[unit]),
        notes=[f"Time is {times.title}, in {unit}. {gaze_is}", *layout.samples.notes],
    )


def _layout(table: Table, titles: Sequence[str]) -> Layout:
    layout = vendor_layout(table)
    if layout and not titles:
        return layout
    time, *point = [plain_name(title) for title in titles] or [
        _find(table, what, patterns)
        for what, patterns in (("the time", _TIME), ("gaze x", _X), ("gaze y", _Y))
    ]
    if layout and time == layout.time:
        is_same = [point] == [list(each) for each in layout.points]
        # Other columns, such as gaze mapped to a picture, are not of the scene camera.
        others = replace(layout, points=[point], vectors=(), video=None, scene_size=None)
        return layout if is_same else others
    return Layout(
        tracker="Table",
        nominal_intrinsics=[_UNKNOWN_INTRINSICS],
        samples=layout.samples if layout else table,
        time=time,
        points=[point],
    )


def _mean(
    cells: Mapping[str, Column], eyes: Iterable[Sequence[str]], *, zero_is_lost: bool = True
) -> Floats:
    """Return the mean of the eyes that are tracked, NaN if none is."""
    values = np.array([np.column_stack([cells[name].numbers() for name in eye]) for eye in eyes])
    is_seen = np.isfinite(values).all(axis=2, keepdims=True)
    if zero_is_lost:
        is_seen &= values.any(axis=2, keepdims=True)
    mean: Floats = np.where(is_seen, values, 0).sum(axis=0) / is_seen.sum(axis=0)
    return mean


def _angles_deg(cells: Mapping[str, Column], layout: Layout) -> Floats | None:
    if layout.vectors:
        left, up, forward = _mean(cells, layout.vectors).T
        return angles_of(-left, -up, forward)
    if cells.keys() >= set(_ANGLES) and _ANGLES[0] not in layout.points[0]:
        return _mean(cells, [_ANGLES], zero_is_lost=False)
    return None


def _confidence(cells: Mapping[str, Column]) -> Floats | None:
    if "confidence" not in cells:
        return None
    confidence = cells["confidence"].numbers()
    if (highest := np.nanmax(np.append(confidence, 0))) > 1:
        raise GazeFusionError(
            f"The confidence in {cells['confidence'].path} reaches {highest:g}. Scale it to run "
            "from 0 to 1, or rename the column to leave it out."
        )
    return confidence


def _markers(layout: Layout, unit_ns: int) -> list[TrackerMarker]:
    if not (layout.markers and layout.marker_names):
        return []
    times, *texts = layout.markers.columns(layout.time, *layout.marker_names)
    names = map(layout.marker_name, *([" ".join(cell.split()) for cell in each] for each in texts))
    markers = map(TrackerMarker, names, times.stamps_ns(unit_ns).tolist())
    return [marker for marker in markers if marker.name]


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
    earliest: Floats = np.empty(0)  # The table may be sorted by something else.
    for part in times.parts():
        earliest = np.union1d(earliest, part.numbers())[:PART_ROWS]
    steps = np.diff(earliest)
    step = float(np.median(steps)) if len(steps) else 0.0
    for unit, unit_ns in _UNITS_NS.items():
        if 1 / _RATES_HZ[1] <= step * unit_ns / 1e9 <= 1 / _RATES_HZ[0]:
            return unit
    raise GazeFusionError(
        f"{times.title} in {times.path} rises in steps of {step:g}, which does not tell its unit. "
        "Rename the column to time_s, time_ms, time_us or time_ns."
    )


@dataclass(slots=True)
class _Runs:
    """The stretches of a table between which its clock goes back."""

    rows: int = 0
    first_jump: int = 0
    count: int = 0
    covered_ns: int = 0
    """By the runs before the last one."""
    last_ns: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """The last run's earliest, latest and final stamp."""
    ends_ns: list[int] = field(default_factory=list)
    """The earliest and the latest of all."""

    def add(self, stamps_ns: Ints) -> None:
        before_ns = self.last_ns[-1] if self.rows else stamps_ns[0]
        (jumps,) = (np.diff(stamps_ns, prepend=before_ns) < -_JUMP_NS).nonzero()
        if len(jumps) and not self.count:
            self.first_jump = self.rows + int(jumps[0])
        joined = np.append(self.last_ns, stamps_ns)
        *closed, last = np.split(joined, jumps + len(self.last_ns))
        self.covered_ns += sum(int(np.ptp(run)) for run in closed)
        self.last_ns = np.array([last.min(), last.max(), last[-1]])
        ends_ns = [*self.ends_ns, int(stamps_ns.min()), int(stamps_ns.max())]
        self.ends_ns = [min(ends_ns), max(ends_ns)]
        self.rows, self.count = self.rows + len(stamps_ns), self.count + len(jumps)

    def check(self, times: Column) -> None:
        """Refuse trials that each start their clock again. Sorting would shuffle them together."""
        # With many jumps, the table has only been sorted by something else.
        if 0 < self.count < self.rows / 20:
            covered_ns = self.covered_ns + int(np.ptp(self.last_ns))
            if covered_ns > self.ends_ns[1] - self.ends_ns[0] + _JUMP_NS:
                raise times.fault(
                    self.first_jump,
                    "goes back to a time that the table has covered. Give each recording its own "
                    "file, or if this is one, sort it by time.",
                )


def _not_pixels(column: Column) -> GazeFusionError:
    reach = np.abs(column.numbers())
    return GazeFusionError(
        f"{column.title} in {column.path} is about {np.median(reach[reach > 0]):g}, which is too "
        "small for pixels, and looks like shares of the image's size. Give pixels from the top "
        "left without separators of thousands, or azimuth_deg and elevation_deg."
    )
