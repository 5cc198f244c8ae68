"""The tables of Tobii Pro Lab and SMI, whose rows of gaze lie between rows of other things."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gaze_fusion_ros.formats.eye_trackers.recording import NominalIntrinsics
from gaze_fusion_ros.formats.eye_trackers.tobii import GLASSES_2, GLASSES_3
from gaze_fusion_ros.formats.tables.column import MISSING
from gaze_fusion_ros.formats.tables.table import Table
from gaze_fusion_ros.formats.video.reader import is_video

_SMI = [NominalIntrinsics("SMI's glasses", (1280, 960), 60, is_fisheye=False)]
_DREYEVE = [NominalIntrinsics("SMI's glasses", (960, 720), 60, is_fisheye=False)]
_DREYEVE_COLUMNS = {"frame_etg", "x", "y", "event_type", "code"}
_NOT_GAZE_IN_BEGAZE = ("annotation", "separator", "user event", "left click", "right click", "key")
_EYES = ("left", "right")


@dataclass(frozen=True, slots=True, kw_only=True)
class Layout:
    """Which rows and columns of a table hold what. Columns go by their `plain_name`."""

    tracker: str
    nominal_intrinsics: Sequence[NominalIntrinsics]
    samples: Table
    time: str
    points: Sequence[Sequence[str]]
    """The columns of x and y, or those of each eye, which are then averaged."""
    time_unit: str | None = None
    vectors: Sequence[Sequence[str]] = ()
    """In the same way: leftwards, upwards and forwards."""
    movements: Sequence[str] = ()
    """Columns that say `Blink` while the eye is closed."""
    markers: Table | None = None
    marker_names: Sequence[str] = ()
    marker_name: Callable[..., str] = field(default=lambda *cells: " ".join(filter(None, cells)))
    """Of the cells under `marker_names`."""
    scene_size: tuple[int, int] | None = None
    video: Path | None = None
    starts_with_gaze: bool = False
    """The clock is the computer's, and the video begins at the first sample."""


def vendor_layout(table: Table) -> Layout | None:
    """Recognise an export by its columns."""
    return _pro_lab(table) or _idf(table) or _begaze(table) or _dreyeve(table)


def _pro_lab(table: Table) -> Layout | None:
    time = _named(table, r"recording_timestamp(_[mu]?s)?")
    points = _groups(table, [r"gaze_point_{}(_[md]a?cs_px|_px)?"], "xy")
    if not (time and points):
        return None
    if "sensor" in table.names:
        samples = table.where([points[0][0], "sensor"], _is_gaze_or_of_the_eye)
    else:
        others = _named(table, r"(gyro|accelerometer|magnetometer)_[xyz].*|event")
        samples = table.where([points[0][0], *others], _is_gaze_or_nothing_else)
    first = table.first_row()
    media = first.get("recording_media_name", "")
    sides = _named(table, "recording_media_width.*") + _named(table, "recording_media_height.*")
    is_second = media.startswith("fullstream")
    return Layout(
        tracker="Tobii Pro Lab",
        nominal_intrinsics=[GLASSES_2 if is_second else GLASSES_3],
        samples=samples,
        time=time[0],
        points=points[:1],
        vectors=_groups(table, [r"gaze_point_3d_{}(_hucs_mm|_mm)?"], "xyz")
        or _groups(table, [rf"gaze_direction_{eye}_{{}}(_\w*norm)?" for eye in _EYES], "xyz"),
        markers=table.where(["event"], _is_event) if "event" in table.names else None,
        marker_names=_named(table, "event") + _named(table, "event_value"),
        scene_size=_size(" ".join(first.get(name, "") for name in sides)),
        video=_beside(table, media),
    )


def _idf(table: Table) -> Layout | None:
    """The samples of IDF Converter, and of BeGaze's legacy export."""
    points = _groups(table, ["b_por_{}_px"], "xy") or _groups(
        table, ["l_por_{}_px", "r_por_{}_px"], "xy"
    )
    if not (points and "time" in table.names):
        return None
    has_types = "type" in table.names
    area = re.search(r"## Calibration Area:(.*)", table.preamble)
    # A message takes the place of the first value.
    values = [name for name in table.names if name and name not in ("time", "type", "trial")]
    return Layout(
        tracker="SMI",
        nominal_intrinsics=_SMI,
        samples=table.where(["type"], lambda kind: kind.upper() != "MSG") if has_types else table,
        time="time",
        time_unit="us",
        points=points,
        vectors=_groups(table, ["l_gvec_{}", "r_gvec_{}"], "xyz"),
        movements=_named(table, "b_event_info") or _named(table, "[lr]_event_info"),
        markers=table.where(["type"], lambda kind: kind.upper() == "MSG") if has_types else None,
        marker_names=values,
        marker_name=lambda *cells: "".join(cells).removeprefix("# Message:").strip(),
        scene_size=_size(area[1] if area else ""),
        video=_beside(table, table.first_row().get("stimulus", "")),
        starts_with_gaze=True,
    )


def _begaze(table: Table) -> Layout | None:
    """BeGaze's raw data."""
    points = _groups(table, ["point_of_regard_binocular_{}_px"], "xy") or _groups(
        table, [f"point_of_regard_{eye}_{{}}_px" for eye in _EYES], "xy"
    )
    if not (points and (time := _named(table, "recording_?time_ms"))):
        return None
    kinds = _named(table, "category_binocular") or _named(table, "category(_left|_right)?")
    groups, texts = _named(table, "category_group"), _named(table, "annotation_name|content")
    telling = [points[0][0], *(groups or kinds)]

    def is_sample(x: str, *cells: str) -> bool:
        if groups:
            return _is_gaze_or_of_the_eye(x, *cells)
        return not any(cell.casefold().startswith(_NOT_GAZE_IN_BEGAZE) for cell in cells)

    def marker_name(*cells: str) -> str:
        text = next((cell for cell in cells[: len(texts)] if cell.lower() not in MISSING), "")
        edge = re.search(r"Interval (Start|End)", " ".join(cells[len(texts) :]))
        return f"{text} {edge[1].lower()}" if text and edge else text

    return Layout(
        tracker="SMI",
        nominal_intrinsics=_SMI,
        samples=table.where(telling, is_sample),
        time=time[0],
        points=points,
        vectors=_groups(table, [f"gaze_vector_{eye}_{{}}" for eye in _EYES], "xyz"),
        movements=kinds,
        markers=table.where(telling, lambda *cells: not is_sample(*cells)),
        marker_names=texts + kinds,
        marker_name=marker_name,
        video=_beside(table, table.first_row().get("stimulus", "")),
        starts_with_gaze=True,
    )


def _dreyeve(table: Table) -> Layout | None:
    """SMI's samples as the DR(eye)VE data set keeps them."""
    if not set(table.names) >= _DREYEVE_COLUMNS:
        return None
    return Layout(
        tracker="SMI",
        nominal_intrinsics=_DREYEVE,
        samples=table,
        time="code",
        time_unit="us",
        points=[("x", "y")],
        movements=["event_type"],
        video=_beside(table, "video_etg.avi"),
        starts_with_gaze=True,
    )


def _named(table: Table, pattern: str) -> list[str]:
    return [name for name in table.names if re.fullmatch(pattern, name)]


def _groups(table: Table, patterns: Sequence[str], axes: str) -> list[list[str]]:
    """Return a column for each axis, for each pattern that has them all."""
    found = ([_named(table, pattern.format(axis))[:1] for axis in axes] for pattern in patterns)
    return [[name for (name,) in group] for group in found if all(group)]


def _is_gaze_or_of_the_eye(x: str, sensor: str) -> bool:
    return sensor.casefold().startswith("eye") or bool(x.strip("0.,") and x.lower() not in MISSING)


def _is_gaze_or_nothing_else(x: str, *others: str) -> bool:
    return x.lower() not in MISSING or all(cell.lower() in MISSING for cell in others)


def _is_event(name: str) -> bool:
    """The glasses send a pulse out every second, which marks nothing."""
    return name.lower() not in MISSING and not name.startswith("SyncPortOut")


def _size(text: str) -> tuple[int, int] | None:
    found = re.match(r"\W*([1-9]\d{1,3})(?:[.,]0+)?\W+([1-9]\d{1,3})\b", text)
    return (int(found[1]), int(found[2])) if found else None


def _beside(table: Table, name: str) -> Path | None:
    path = table.path.parent / re.split(r"[/\\]", name)[-1]
    return path if is_video(path) else None
