"""The study table: a row a drive, with whose it is, its files and its own settings."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from gaze_fusion_ros.adapters.fleet.drives import drives_among
from gaze_fusion_ros.adapters.fleet.recipe import names_a_file
from gaze_fusion_ros.adapters.fleet.replay import find_bags
from gaze_fusion_ros.adapters.fleet.schedule import check_settings
from gaze_fusion_ros.adapters.settings_file import is_foreign, load_settings, settings_from
from gaze_fusion_ros.config import Settings, path_of
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.dotted_settings import dotted
from gaze_fusion_ros.formats.drive_files import DriveFiles
from gaze_fusion_ros.formats.tables.sheet import Sheet


class DriveLabel(NamedTuple):
    """What tells one drive of a study from the others."""

    participant: str
    condition: str
    trial: str


ROAD_COLUMNS, CONFIG = ("video", "bag"), "config"
_OPTIONS = {each.name: str(each.type) for each in fields(DriveFiles) if each.name != "road"}
FILE_COLUMNS = (*ROAD_COLUMNS, *_OPTIONS, CONFIG)
_FIRST_TRIAL = "1"
_TRACK_FILE = re.compile(r"\.(gpx|nmea)$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class StudyDrive:
    """A row of the table."""

    label: DriveLabel
    key: DriveLabel
    """The label in one spelling, so that `P1` is `p1`, and `01` is a spreadsheet's `1`."""
    files: DriveFiles
    settings: Settings
    carried: Mapping[str, str | Decimal | None]
    """The other columns, such as age."""

    @property
    def title(self) -> str:
        """What a message calls it."""
        participant, condition, trial = self.label
        return f"{participant}, {condition}" + (f", trial {trial}" * (trial != _FIRST_TRIAL))


def read_design(path: Path, settings: Settings, out: Path) -> list[StudyDrive]:
    """Return the drives, each with its own settings over these, or raise the table's faults."""
    sheet = Sheet(path, (*DriveLabel._fields, *FILE_COLUMNS), needed=("participant", "condition"))
    own_keys, others = _sorted_columns(sheet)
    if not sheet.lines:
        raise GazeFusionError(f"{path} has no drives. Add a row for each.")
    sheet.check()
    defaults, folder = dotted(Settings()), path.absolute().parent
    kinds = {**_OPTIONS, **{name: type(defaults[key]).__name__ for name, key in own_keys.items()}}
    cells = {name: _values(sheet, name, kind) for name, kind in kinds.items()}
    cells |= {name: sheet.texts(name) for name in (*ROAD_COLUMNS, CONFIG)}
    carried = {name: _carried(sheet, name) for name in others}
    labels, drives, checked = dict(_labels(sheet)), [], set()
    for line in sheet.lines:
        row = {name: column[line] for name, column in cells.items() if line in column}
        files = own = None
        with sheet.noting(line):
            files = _files(row, folder, out)
        with sheet.noting(line):
            own = _settings(row, own_keys, folder, settings)
            if own not in checked:
                checked.add(own)
                check_settings(own)
        if files and own and line in labels:
            values = {name: column.get(line) for name, column in carried.items()}
            drives.append(StudyDrive(*labels[line], files, own, values))
    sheet.check()
    return drives


def _sorted_columns(sheet: Sheet) -> tuple[dict[str, str], list[str]]:
    """Return the key of each column that is a setting, and the columns that are only carried."""
    settings = {key.replace(".", "_"): key for key in dotted(Settings())}
    # Beside a condition, a `condition_2` is no slip. Beside a video, a `video_2` is.
    known = [*FILE_COLUMNS, *(name for name in DriveLabel._fields if name not in sheet.names)]
    own_keys, others = {}, []
    for name, title in zip(sheet.names, sheet.titles, strict=True):
        section, dot, _ = (key := title.lower()).partition(".")
        if name in settings:
            own_keys[name] = settings[name]
        elif name in ("fov", "fov_deg"):
            sheet.title_fault(name, "is not known. Write camera.fov_deg.")
        elif name and name not in (*DriveLabel._fields, *FILE_COLUMNS):
            others.append(name)
            sheet.refuse_near_miss(name, known)
            if "track" not in sheet.names and any(map(_TRACK_FILE.search, sheet.column(name))):
                sheet.title_fault(name, "names tracks, which would not be read. Call it track.")
            if dot and (section in Settings.model_fields or not is_foreign(key)):
                try:
                    settings_from({key: None})
                except GazeFusionError as error:
                    sheet.title_fault(name, f"is not known: {error}")
    return own_keys, others


def _labels(sheet: Sheet) -> Iterator[tuple[int, tuple[DriveLabel, DriveLabel]]]:
    """Yield each row's label, spelt as where it first occurs, and its key."""
    texts, words = (
        [read(name) for name in DriveLabel._fields] for read in (sheet.texts, sheet.words)
    )
    spellings: list[dict[str, str]] = [{}, {}, {}]
    lines: dict[DriveLabel, int] = {}
    for line in sheet.lines:
        key = DriveLabel(
            words[0].get(line, ""), words[1].get(line, ""), words[2].get(line, _FIRST_TRIAL)
        )
        if not all(key):
            sheet.fault(line, f"the {DriveLabel._fields[key.index('')]} is empty. Fill it in.")
        elif (first := lines.setdefault(key, line)) != line:
            sheet.fault(
                line,
                f"the participant and the condition are those of line {first}. If both drives are "
                "meant, number them in a column called trial.",
            )
        else:
            parts = zip(spellings, key, texts, strict=True)
            names = (seen.setdefault(word, text.get(line, word)) for seen, word, text in parts)
            # pandas would take a condition called None for a missing value.
            yield line, (DriveLabel(*("none" if name == "None" else name for name in names)), key)


def _values(sheet: Sheet, name: str, kind: str) -> Mapping[int, object]:
    """Return a column as the type that `kind` names."""
    column = sheet.column(name)
    with sheet.noting():
        if "bool" in kind:
            return dict(zip(column.lines, column.flags(["on"], ["off"]), strict=True))
        if "float" in kind and name.endswith("_s"):
            return sheet.seconds(name)
        if "float" in kind or "int" in kind:
            numbers = (int(n) if n.is_integer() else n for n in column.numbers().tolist())
            return dict(zip(column.lines, numbers, strict=True))
        return sheet.texts(name)
    return {}


def _carried(sheet: Sheet, name: str) -> Mapping[int, str | Decimal]:
    """Keep the text, but let R read `1,75` and `-2` as the numbers that they are."""
    column = sheet.column(name)
    if any("," in cell or not cell[0].isalnum() for cell in column):
        with suppress(GazeFusionError):
            numbers = (Decimal(f"{number:.15g}") for number in column.numbers())
            return dict(zip(column.lines, numbers, strict=True))
    return sheet.texts(name)


def _files(row: Mapping[str, Any], folder: Path, out: Path) -> DriveFiles:
    roads = [row[name] for name in ROAD_COLUMNS if name in row]
    if len(roads) != 1:
        raise GazeFusionError("a drive needs either a video or a bag. Name one of the two.")
    options = {name: row[name] for name in _OPTIONS if name in row}
    options |= {n: _existing(folder, row[n]) for n in options if "Path" in _OPTIONS[n]}
    road = _road(roads[0], folder, out)
    try:
        return DriveFiles(road, **options)
    except GazeFusionError as error:
        raise GazeFusionError(in_columns(str(error))) from None


def in_columns(message: str) -> str:
    """Return a message about `replay`'s options as one about the table's columns."""

    def column(option: re.Match[str]) -> str:
        name = option[1].replace("-", "_")
        return next((n for n in (name, f"{name}_s", f"{name}_deg") if n in _OPTIONS), option[0])

    return re.sub(r"(?<!\S)--([a-z-]+)", column, message)


def _road(cell: str, folder: Path, out: Path) -> tuple[Path, ...]:
    """A list is taken at its word. A folder or a pattern must hold just one drive."""
    path = _path(folder, cell)
    if path.is_file() or DriveFiles.of(path).is_recording:
        return (path.resolve(),)
    if not path.exists() and "*" not in cell:
        parts = filter(str.strip, re.split(r"[;|\n]", cell))
        return tuple(_existing(folder, part.strip()) for part in parts)
    pattern = glob.escape(str(path)).replace("[*]", "*")
    places = [Path(each) for each in glob.glob(pattern)] or [_existing(folder, cell)]  # noqa: PTH207
    first, *others = drives_among(find_bags(places, out))
    if others:
        raise GazeFusionError(
            f"{cell} holds {len(others) + 1} drives or cameras, such as {first.name.name} and "
            f"{others[0].name.name}. Name this drive's files, with ; between them, or a pattern "
            "such as *F.mp4."
        )
    return first.road


def _settings(
    row: Mapping[str, Any], keys: Mapping[str, str], folder: Path, general: Settings
) -> Settings:
    own = {}
    if CONFIG in row:
        own = dotted(load_settings(_existing(folder, row[CONFIG]), None), only_given=True)
    own |= {key: row[name] for name, key in keys.items() if name in row}
    for key, name in own.items():  # A model may also go by its name.
        if names_a_file(key, name) and _path(folder, name).exists():
            own[key] = str(_path(folder, name))
    return settings_from(dotted(general, only_given=True) | own)


def _path(folder: Path, cell: str) -> Path:
    """The table may have been typed on Windows."""
    return folder / path_of(cell.replace("\\", "/"))


def _existing(folder: Path, cell: str) -> Path:
    if not (path := _path(folder, cell)).exists():
        raise GazeFusionError(f"there is no {path}. Paths start from the table's folder.")
    return path.resolve()
