"""Sets of maps to compare, read from what the commands write: each is one map an image."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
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
from gaze_fusion_ros.formats.text import open_text
from gaze_fusion_ros.research.attention.stills import read_fixations, table_of
from gaze_fusion_ros.research.explanation.parameters import Method
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.feedback import Note
from gaze_fusion_ros.support.stored import read_stored

Maps: TypeAlias = dict[str, Floats]
"""By the name of their image or replay, on the generator's grid."""
WHOLE = "all"
"""In place of a phase: the paper's full duration."""
_PEOPLE, _PREDICTED = "people", "predicted"
_METHODS = "|".join(re.escape(method.value) for method in Method)
_EXPLANATION = re.compile(rf"(.+)\.((?:{_METHODS})(?:\.object-\d+)?)")
_Key = TypeVar("_Key")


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


def _collected(found: Iterable[tuple[_Key, str, Floats]]) -> dict[_Key, Maps]:
    sets: dict[_Key, Maps] = defaultdict(dict)
    for key, image, values in found:
        if image in sets[key]:
            raise GazeFusionError(
                f"{key} has two maps of {image}. Give each set its own name, as in NAME=PATH."
            )
        sets[key][image] = np.asarray(cv2.resize(values, GRID, interpolation=cv2.INTER_AREA))
    return dict(sets)


def _human(label: str, path: Path, report: Note) -> Iterator[tuple[Viewers, str, Floats]]:
    group, _, phase = label.partition("/")
    if table := table_of(path):
        parts = [
            (
                " ".join(filter(None, [group, each.group])) or _PEOPLE,
                each.phase,
                each.picture.stem,
                each.heat() * each.weights.sum(),
            )
            for each in read_fixations(table, report)
        ]
    elif replays := _replays(path, ATTENTION):
        parts = [(group or _PEOPLE, *each) for file in replays for each in _phase_maps(file)]
    else:
        name = group or path.resolve().name
        parts = [(name, phase, file.stem, read_map(file)) for file in _map_files(path)]
    wholes: dict[tuple[str, str], Floats] = {}
    for name, own, image, values in parts:
        if own and (own == phase or not phase):
            yield Viewers(name, own), image, values
        if not phase:
            wholes[name, image] = wholes.get((name, image), 0) + values
    if phase and not any(own == phase for _, own, _, _ in parts):
        raise GazeFusionError(f"{path} has no gaze in the phase {phase!r}. Leave out /{phase}.")
    yield from ((Viewers(name, WHOLE), image, values) for (name, image), values in wholes.items())


def _algorithmic(label: str, path: Path) -> Iterator[tuple[str, str, Floats]]:
    if replays := _replays(path, FRAMES):
        yield from ((label or _PREDICTED, _name(file), _mean_predicted(file)) for file in replays)
        return
    named = [(file, _EXPLANATION.fullmatch(file.stem)) for file in _map_files(path)]
    has_several = len({match and match[2] for _, match in named}) > 1
    for file, match in named:
        if not match:
            yield label or path.resolve().name, file.stem, read_map(file)
        else:
            name = f"{label} {match[2]}".strip() if has_several else label or match[2]
            yield name, match[1], read_map(file)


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


def _replays(path: Path, name: str) -> list[Path]:
    """Return this file of the replay, or of each replay in the folder."""
    files = [path / name, *sorted(path.glob(f"*/{name}"))] if path.is_dir() else [path]
    return [file for file in files if file.name == name and file.is_file()]


def _name(file: Path) -> str:
    return file.resolve().parent.name


def _phase_maps(file: Path) -> Iterator[tuple[str, str, Floats]]:
    maps = read_stored(file, PhaseMaps, "the heat maps", "Replay the drive anew.")
    return ((phase, _name(file), maps.heat(phase)) for phase in PHASES)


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
