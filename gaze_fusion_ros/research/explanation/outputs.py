"""The files that `gaze-fusion explain` writes, and its line of JSON."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.research.explanation.parameters import Method
from gaze_fusion_ros.samples import Detections, Label
from gaze_fusion_ros.support.arrays import Floats, Image
from gaze_fusion_ros.support.staging import check_files, staged_files


def picture_paths(
    out: Path, stems: Iterable[str], method: Method, number: int | None = None
) -> list[Path]:
    """Return a different path for each input, even where their names are the same."""
    ending = f".{method.value}{'' if number is None else f'.object-{number}'}.png"
    paths: dict[str, Path] = {}
    for stem in stems:
        names = (f"{stem}{f'-{copy}' if copy > 1 else ''}{ending}" for copy in count(1))
        name = next(name for name in names if name.casefold() not in paths)
        paths[name.casefold()] = out / name
    return list(paths.values())


def check_outputs(
    out: Path, pictures: Iterable[Path], inputs: Sequence[Path], *, force: bool
) -> None:
    """Raise if `write_explanation` would replace what it must not."""
    check_files(out, (), inputs, force=force)
    for picture in pictures:
        check_files(out, _names(picture), inputs, force=force)


def chosen(found: Detections, number: int | None, name: object) -> Detections:
    """Return all objects or one, counted from 0 in the order that `gaze-fusion detect` prints."""
    found = found[np.argsort(found.labels == Label.TRAFFIC_LIGHT, kind="stable")]
    if number is None:
        return found
    if number >= len(found):
        raise GazeFusionError(
            f"{name} has no object {number}: the detector finds {len(found)}, counted from 0."
        )
    return found[np.array([number])]


def write_explanation(picture: Path, drawn: Image, heat: Floats) -> dict[str, object]:
    """Write the picture, and the map beside it. Return their names for the line of JSON."""
    with staged_files(picture.parent, _names(picture)) as scratch:
        np.save(data := io.BytesIO(), heat.astype(np.float32))
        (scratch / _map_path(picture).name).write_bytes(data.getvalue())
        (scratch / picture.name).write_bytes(cv2.imencode(".png", drawn)[1].tobytes())
    return {"picture": str(picture), "map": str(_map_path(picture))}


def _names(picture: Path) -> list[str]:
    return [_map_path(picture).name, picture.name]


def _map_path(picture: Path) -> Path:
    return picture.with_suffix(".npy")
