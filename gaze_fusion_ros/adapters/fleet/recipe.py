"""Each bag's folder of results, and all that they depend on: the content of `recipe.json`."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cache
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

import gaze_fusion_ros
from gaze_fusion_ros.config import BUNDLED_NAME, Settings, path_of
from gaze_fusion_ros.detection.calibration_table import table_path
from gaze_fusion_ros.detection.lookup import load_any_model
from gaze_fusion_ros.detection.onnx.exported_model import ExportedModel
from gaze_fusion_ros.detection.onnx.layouts import CONFIG, PREPROCESSOR
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.bags.files import is_bag
from gaze_fusion_ros.formats.dotted_settings import as_stored, dotted
from gaze_fusion_ros.formats.drive_files import DriveFiles
from gaze_fusion_ros.formats.eye_trackers.formats import files_beside
from gaze_fusion_ros.formats.replay_folder import EARLIER, RECIPE, SUMMARY
from gaze_fusion_ros.formats.summary import Summary
from gaze_fusion_ros.support.cache import digest

DETECTOR_MODEL = "detector.model"
_BLOCK_BYTES = 2**20
_BAG_FILE = re.compile(r"\.(mcap|db3|bag)(?!-shm)")

_MOST_CHARACTERS = 50
"""Even of four bytes each, they fit a file name."""


class Recipe(BaseModel, frozen=True):
    """Results with the same recipe need not be made again."""

    format_version: Literal[1] = 1
    software: str
    settings: dict[str, Any]
    """Those that were given, less the ones that change nothing, and the drive's options."""
    outputs: dict[str, str]
    """The name of each further file, with whatever else decides its content."""
    bag_state: str
    files: dict[str, str] = {}
    """The checksum of what each setting names. They are known only once the bag is open."""
    sizes: dict[str, int] = {}
    """Of the files that were written, in bytes, so that a missing or cut one shows."""

    @classmethod
    def of(cls, files: DriveFiles, settings: Settings, outputs: Mapping[str, str]) -> Recipe:
        """Return what is asked for now."""
        given = dotted(settings, only_given=True) | _options(files)
        state = state_of(files)
        return cls(software=software(), settings=given, outputs={**outputs}, bag_state=state)

    def has_method_of(self, other: Recipe) -> bool:
        """Tell whether the two would give the same numbers for one bag."""
        mine, theirs = ((r.software, r.settings, r.files) for r in (self, other))
        return mine == theirs

    def has_outputs_of(self, other: Recipe) -> bool:
        """Tell whether it writes all that the other does."""
        return self.outputs.items() >= other.outputs.items()


class NamedFiles:
    """Reads each file once, however many bags use it."""

    def __init__(self) -> None:
        self._checksum = cache(_named_checksum)

    def completed(self, recipe: Recipe, summary: Summary) -> Recipe:
        """Return the recipe as it applies to this replay, with its files as they are now."""
        names = {
            key: name
            for section, values in summary.settings.items()
            for field, name in values.items()
            if names_a_file(key := f"{section}.{field}", name)
        }
        model = names.pop(DETECTOR_MODEL, summary.model)
        if summary.model:  # A bag of boxes uses none.
            names[DETECTOR_MODEL] = model
        files = {key: self._checksum(key, name) for key, name in names.items()}
        # Even a default overrules the settings that a drive has recorded.
        implied = {} if summary.recorded else as_stored(Settings())
        settings = {k: value for k, value in recipe.settings.items() if value != implied.get(k)}
        return recipe.model_copy(update={"settings": settings, "files": files})


def names_a_file(key: str, value: object) -> bool:
    """Tell whether a setting's value stands for a file's content."""
    return key.endswith((".model", "_file")) and bool(value) and value != BUNDLED_NAME


@cache
def software() -> str:
    """Return the version, with a checksum that tells the commits between two releases apart."""
    # In a checkout, the bundled models lie behind links, which `Path.rglob` does not follow.
    walk = os.walk(Path(gaze_fusion_ros.__file__).parent, followlinks=True)
    paths = sorted(Path(folder, name) for folder, _, names in walk for name in names)
    sources = checksum(path for path in paths if "__pycache__" not in path.parts)
    return f"{version('gaze_fusion_ros')}+{sources}"


def checksum(paths: Iterable[Path]) -> str:
    """Return one checksum of the contents of those files that exist."""
    state = hashlib.sha256()
    for path in filter(Path.is_file, paths):
        with path.open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                state.update(block)
    return state.hexdigest()[:16]


def sizes_in(folder: Path) -> dict[str, int]:
    """Return the size of each file in and below a folder."""
    files = filter(Path.is_file, sorted(folder.rglob("*")))
    return {str(path.relative_to(folder)): path.stat().st_size for path in files}


def drive_stats(files: DriveFiles) -> list[tuple[str, os.stat_result]]:
    """Return the name and status of each file of a drive. What cannot be read has none."""
    stats = []
    for path in files.paths():
        with suppress(OSError):
            stats += [(part.name, part.stat()) for part in _parts(path)]
    return stats


def state_of(drive: DriveFiles) -> str:
    """Sizes and times stand for the content, which would take as long to read as to replay."""
    files = [(name, file.st_size, file.st_mtime_ns) for name, file in drive_stats(drive)]
    return digest(ascii(files).encode())


def folder_of(bag: Path, out: Path) -> Path:
    """Return a folder that depends on this bag's real path alone, so no other bag moves it."""
    return folder_for(f"{bag.parent.name}_{bag.name}", os.fsencode(bag), out)


def folder_for(name: str, identity: bytes, out: Path) -> Path:
    """Return a folder that reads like the name, and that no other identity has."""
    name = re.sub(r"[^\w.-]+", "_", name)[-_MOST_CHARACTERS:]
    return out / f"{name.lstrip('.-')}-{digest(identity)[:10]}"


@dataclass(frozen=True, slots=True)
class _Made:
    summary: Summary
    recipe: Recipe


class Folders:
    """Decides from what a folder holds whether its bag is done."""

    def __init__(self) -> None:
        self._files = NamedFiles()

    def done(self, folder: Path, wanted: Recipe) -> Summary | None:
        """Return the summary of results that serve. Ones that were set aside are brought back."""
        for place in (folder, *sorted(_shelf(folder).glob("*"))):
            made = _read(place, wanted)
            if made and self._serves(made, wanted):
                if place != folder:
                    _set_aside(folder)
                    place.rename(folder)
                return made.summary
        return None

    def protect(self, folder: Path, wanted: Recipe) -> bool:
        """Set aside results that the wanted ones would not replace in full, and tell if so."""
        made = _read(folder, wanted)
        is_replaced = made and self._has_method(made, wanted) and wanted.has_outputs_of(made.recipe)
        if is_replaced or not (folder / SUMMARY).exists():
            return False
        _set_aside(folder)
        return True

    def _serves(self, made: _Made, wanted: Recipe) -> bool:
        is_current = made.recipe.bag_state == wanted.bag_state
        return is_current and made.recipe.has_outputs_of(wanted) and self._has_method(made, wanted)

    def _has_method(self, made: _Made, wanted: Recipe) -> bool:
        return made.recipe.has_method_of(self._files.completed(wanted, made.summary))


def _parts(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path, *filter(_may_hold_messages, [Path(f"{path}-wal")]), *files_beside(path)]
    if is_bag(path):
        return sorted(filter(_may_hold_messages, path.iterdir()))
    # An eye tracker's recording. File managers leave hidden files in it.
    return sorted(filter(Path.is_file, path.rglob("[!.]*")))


def _may_hold_messages(path: Path) -> bool:
    """Notes beside a bag do not, nor what any reader of an SQLite file leaves behind."""
    is_bag_file = _BAG_FILE.search(path.name)
    return bool(is_bag_file) and path.is_file() and path.stat().st_size > 0


def _options(files: DriveFiles) -> dict[str, object]:
    values = ((f.name, getattr(files, f.name), f.default) for f in fields(files))
    return {
        name: value
        for name, value, default in values
        if value != default and not isinstance(value, tuple | Path)
    }


def _named_checksum(key: str, name: str) -> str:
    try:
        return checksum(_model_files(name) if key == DETECTOR_MODEL else [path_of(name)])
    except (GazeFusionError, OSError):
        return "unreadable"


def _model_files(name: str) -> list[Path]:
    model = load_any_model(name)
    if isinstance(model, ExportedModel):
        folders = model.path.parent, model.path.parent.parent
        return [model.path, *(each / file for each in folders for file in (CONFIG, PREPROCESSOR))]
    return [*map(model.weights.with_suffix, (".weights", ".cfg", ".names")), table_path(model)]


def _read(folder: Path, wanted: Recipe) -> _Made | None:
    """Return how results were made, if they are intact. A video that is not wanted may be gone."""
    try:
        summary = Summary.model_validate_json((folder / SUMMARY).read_bytes())
        recipe = Recipe.model_validate_json((folder / RECIPE).read_bytes())
        sizes = sizes_in(folder)
    except (OSError, ValidationError):
        return None
    needed = recipe.sizes.keys() - (recipe.outputs.keys() - wanted.outputs.keys())
    is_intact = all(sizes.get(name) == recipe.sizes[name] for name in needed)
    return _Made(summary, recipe) if is_intact else None


def _shelf(folder: Path) -> Path:
    return folder.parent / EARLIER / folder.name


def _set_aside(folder: Path) -> None:
    if folder.exists():
        _shelf(folder).mkdir(parents=True, exist_ok=True)
        places = (_shelf(folder) / str(number) for number in count(1))
        folder.rename(next(place for place in places if not place.exists()))
