"""Sets of maps to compare, read from what the commands write: each is one map an image."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypeVar

import cv2
import numpy as np
from pydantic import BaseModel, FiniteFloat

from gaze_fusion_ros.awareness.phase_maps import PHASES, PhaseMaps
from gaze_fusion_ros.detection.attention.features import GRID
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.attention_maps import read_map
from gaze_fusion_ros.formats.replay_folder import ATTENTION, FRAMES
from gaze_fusion_ros.formats.tables.table import read_rows
from gaze_fusion_ros.formats.text import open_text
from gaze_fusion_ros.research.attention.stills import read_fixations, spelt, table_of
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.explanation_method import Method
from gaze_fusion_ros.support.feedback import Note
from gaze_fusion_ros.support.stored import read_stored

WHOLE = "all"
"""In place of a phase: the paper's full duration."""
_PEOPLE, _PREDICTED = "people", "predicted"
_METHODS = "|".join(re.escape(method.value) for method in Method)
_EXPLANATION = re.compile(rf"(.+)\.((?:{_METHODS})(?:\.object-\d+)?)")
_STUDY = "drives.csv"
_FLEETS_MARK = re.compile(r"-[0-9a-f]{10}$")
_Key = TypeVar("_Key")


class Scene(NamedTuple):
    """What a map is of."""

    name: str
    """What all groups have in common: an image, a bag's name, or a study's participant."""
    replay: str = ""
    """Its folder's name, by which a drive's gaze finds that drive's own prediction."""


Maps: TypeAlias = dict[Scene, Floats]
"""On the generator's grid."""


class Viewers(NamedTuple):
    """Whose attention a set of maps shows, and when."""

    group: str
    phase: str

    def __str__(self) -> str:
        return self.group if self.phase == WHOLE else f"{self.group}, {self.phase}"


def read_human(sources: Sequence[str], report: Note) -> dict[Viewers, Maps]:
    """Read each `[GROUP[/PHASE]=]PATH`. Where there are phases, their sum is added as `WHOLE`."""
    return _collected(each for source in sources for each in _human(*_parsed(source), report))


def read_algorithmic(sources: Sequence[str]) -> dict[str, Maps]:
    """Read each `[NAME=]PATH`. A folder of explanations gives a set for each method."""
    return _collected(each for source in sources for each in _algorithmic(*_parsed(source)))


def _parsed(source: str) -> tuple[str, Path]:
    label, _, rest = source.partition("=")
    label, path = (label, Path(rest)) if rest and not Path(source).exists() else ("", Path(source))
    if not (path := path.expanduser()).exists():
        raise GazeFusionError(f"There is nothing at {path}. Check the path.")
    return label.strip(), path


def _collected(found: Iterable[tuple[_Key, Scene, Floats]]) -> dict[_Key, Maps]:
    sets: dict[_Key, Maps] = defaultdict(dict)
    for key, scene, values in found:
        if scene in sets[key]:
            raise GazeFusionError(
                f"{key} has two maps of {scene.name}. Give each set its own name, as in NAME=PATH."
            )
        sets[key][scene] = _on_grid(values)
    return dict(sets)


def _on_grid(values: Floats) -> Floats:
    if not np.ptp(values):  # Rounding would give it a pattern.
        return np.full(GRID[::-1], values.flat[0])
    is_coarser = len(values) < GRID.height
    method = cv2.INTER_LINEAR if is_coarser else cv2.INTER_AREA
    return np.asarray(cv2.resize(values, GRID, interpolation=method))


def _human(label: str, path: Path, report: Note) -> Iterator[tuple[Viewers, Scene, Floats]]:
    group, _, phase = label.partition("/")
    phase = spelt(phase)
    if table := table_of(path):
        parts = list(_fixation_maps(table, report))
    elif replays := _replays(path, ATTENTION):
        parts = [each for replay in replays for each in _phase_maps(replay)]
    else:
        group = group or path.resolve().name
        parts = [(Viewers("", phase), Scene(f.stem), read_map(f)) for f in _map_files(path)]
    if phase not in ("", WHOLE, *(own.phase for own, _, _ in parts)):
        raise GazeFusionError(f"{path} has no gaze in the phase {phase!r}. Leave out /{phase}.")
    wholes: dict[tuple[str, Scene], Floats] = {}
    for own, scene, values in parts:
        name = f"{group} {own.group}".strip() or _PEOPLE
        if own.phase not in ("", WHOLE) and phase in ("", own.phase):
            yield Viewers(name, own.phase), scene, values
        if phase in ("", WHOLE):
            wholes[name, scene] = wholes.get((name, scene), 0) + values
    yield from ((Viewers(name, WHOLE), scene, values) for (name, scene), values in wholes.items())


def _fixation_maps(table: Path, report: Note) -> Iterator[tuple[Viewers, Scene, Floats]]:
    called: dict[str, Path] = {}
    for each in read_fixations(table, report):
        if (first := called.setdefault(each.picture.stem, each.picture)) != each.picture:
            raise GazeFusionError(
                f"Maps go by their image's name, which {first} and {each.picture} share. "
                "Rename one."
            )
        yield Viewers(each.group, each.phase), Scene(first.stem), each.heat() * each.weights.sum()


def _algorithmic(label: str, path: Path) -> Iterator[tuple[str, Scene, Floats]]:
    if replays := _replays(path, FRAMES):
        yield from (
            (label or _PREDICTED, each.scene, _mean_predicted(each.file)) for each in replays
        )
        return
    named = [(file, _EXPLANATION.fullmatch(file.stem)) for file in _map_files(path)]
    has_several = len({match and match[2] for _, match in named}) > 1
    for file, match in named:
        if not match:
            yield label or path.resolve().name, Scene(file.stem), read_map(file)
        else:
            name = f"{label} {match[2]}".strip() if has_several else label or match[2]
            yield name, Scene(match[1]), read_map(file)


def _map_files(folder: Path) -> list[Path]:
    """A picture with an array beside it only illustrates that."""
    files = sorted(folder.iterdir()) if folder.is_dir() else [folder]
    arrays = {file.stem for file in files if file.suffix.lower() == ".npy"}
    maps = [
        file
        for file in files
        if not file.name.startswith(".")
        and file.suffix.lower() in ((".npy",) if file.stem in arrays else (".png", ".jpg", ".jpeg"))
    ]
    if not maps:
        raise GazeFusionError(
            f"{folder} holds no maps. Give a folder of grey pictures or .npy files, of replays, or "
            "of stills with their fixations.csv."
        )
    return maps


class _Replay(NamedTuple):
    file: Path
    scene: Scene
    condition: str


@dataclass(frozen=True, slots=True)
class _StudyRow:
    participant: str
    condition: str
    folder: str | None


def _replays(path: Path, name: str) -> list[_Replay]:
    """Return this file of the replay, or of each replay in a folder, a fleet or a study."""
    if (path / _STUDY).is_file():
        found = [
            _Replay(path / row.folder / name, Scene(row.participant, row.folder), row.condition)
            for row in dict.fromkeys(read_rows(path / _STUDY, _StudyRow))
            if row.folder
        ]
    else:
        files = [path / name, *sorted(path.glob(f"*/{name}"))] if path.is_dir() else [path]
        folders = {file: file.resolve().parent.name for file in files if file.name == name}
        found = [
            _Replay(file, Scene(_FLEETS_MARK.sub("", folder), folder), "")
            for file, folder in folders.items()
        ]
    return [each for each in found if each.file.is_file()]


def _phase_maps(replay: _Replay) -> Iterator[tuple[Viewers, Scene, Floats]]:
    maps = read_stored(replay.file, PhaseMaps, "the heat maps", "Replay the drive anew.")
    return ((Viewers(replay.condition, phase), replay.scene, maps.heat(phase)) for phase in PHASES)


class _Predicted(BaseModel):
    map: list[list[FiniteFloat]]


class _Line(BaseModel):
    predicted_attention: _Predicted | None = None


def _mean_predicted(file: Path) -> Floats:
    total = np.zeros(GRID[::-1])
    try:
        with open_text(file) as lines:
            for line in lines:
                if predicted := _Line.model_validate_json(line).predicted_attention:
                    total += predicted.map
    except ValueError:
        raise GazeFusionError(f"{file} is not as a replay writes it. Replay anew.") from None
    if not total.any():
        raise GazeFusionError(
            f"{file} has no predicted attention. Replay with "
            "--set predicted_attention.model=bundled."
        )
    return np.asarray(total / total.sum())
