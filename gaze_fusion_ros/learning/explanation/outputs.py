"""The files that `gaze-fusion explain` writes, and its line of JSON."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from gaze_fusion_ros.arrays import Floats, Image
from gaze_fusion_ros.display.explanation import draw_explanation
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.learning.explanation.choices import Method
from gaze_fusion_ros.samples import Detections, Label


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


def refuse_existing(pictures: Sequence[Path]) -> None:
    """Raise if `write_explanation` would replace a file."""
    for picture in pictures:
        for path in (picture, picture.with_suffix(".npy")):
            if path.exists():
                raise GazeFusionError(f"{path} exists. Give another --out, or --force.")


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


def write_explanation(
    picture: Path, image: Image, heat: Floats, found: Detections, method: Method
) -> dict[str, object]:
    """Write the picture, and the map beside it. Return what to tell of them."""
    title = f"{method.value}: {len(found)} object{'' if len(found) == 1 else 's'}"
    drawn = draw_explanation(image, heat, found.boxes, title)
    picture.parent.mkdir(parents=True, exist_ok=True)
    picture.write_bytes(cv2.imencode(".png", drawn)[1].tobytes())
    np.save(data := picture.with_suffix(".npy"), heat.astype(np.float32))
    return {
        "method": method.value,
        "objects": len(found),
        "picture": str(picture),
        "map": str(data),
    }
