"""One image's labels, in YOLO's format or in KITTI's. Each line tells which it is."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from gaze_fusion_ros.adapters.text_files import open_text
from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.errors import GazeFusionError

_YOLO = "a class and then centre x, centre y, width and height, each in 0 to 1"
_KITTI_NUMBERS = (14, 15)
"""After the class. Results have a score at the end."""
_LARGEST = 1e15
_OVERHANG = 0.5
"""In image sides. Tools let a box reach over the border; farther out, the unit must be wrong."""


def read_labels(path: Path, size: Size, names: Sequence[str]) -> Iterator[tuple[str, Floats]]:
    """Yield each class's name and its box in pixels, cut to the image. `names` are by number."""
    with open_text(path) as file:
        lines = file.read().splitlines()
    for number, line in enumerate(lines, start=1):
        if fields := _fields(line):
            try:
                name, box = _parse(fields, size, names)
            except ValueError as error:
                raise GazeFusionError(f"{path}, line {number}: {error}") from None
            yield name, box.clip(0, [*size, *size])


def _fields(line: str) -> list[str]:
    text = line.partition("#")[0].replace('"', "").strip(" \t,;\x1a")
    fields = re.sub(r",\s|;", " ", text).split()
    # Between other separators, a comma is a decimal one.
    if len(fields) >= 5:
        return [field.replace(",", ".") for field in fields]
    return text.replace(",", " ").split()


def _parse(fields: list[str], size: Size, names: Sequence[str]) -> tuple[str, Floats]:
    # A name may be several words long, as in "traffic light".
    words = next((i for i, field in enumerate(fields) if _is_number(field)), len(fields))
    name = " ".join(fields[:words]) if words else fields[0]
    values = fields[max(words, 1) :]
    if bad := [value for value in values if not _is_number(value)]:
        raise ValueError(f"{bad[0][:40]!r} is not a number")
    numbers = np.array(values, float)
    # YOLO's outlines can be as long as KITTI's lines, but hold only shares.
    if len(numbers) in _KITTI_NUMBERS and (words or numbers.max() > 1 + _OVERHANG):
        box, remedy = numbers[3:7], "KITTI has left, top, right and bottom in pixels"
    else:
        box, remedy = _yolo_box(numbers) * [*size, *size], f"YOLO has {_YOLO}"
    if (box[2:] < box[:2]).any():
        raise ValueError(f"the box has a negative width or height. {remedy}.")
    if (abs((box[:2] + box[2:]) / 2 / size - 0.5) > 0.5 + _OVERHANG).any():
        raise ValueError(f"the box is outside the image of {size.width}x{size.height}. {remedy}.")
    return (name if words else _named(float(name), names)), box


def _yolo_box(numbers: Floats) -> Floats:
    is_outline = len(numbers) >= 6 and len(numbers) % 2 == 0
    # A fifth number is the confidence of a model that made the label.
    if len(numbers) not in (4, 5) and not is_outline:
        raise ValueError(
            f"there are {len(numbers)} numbers after the class. YOLO has {_YOLO}, and KITTI has "
            "14 numbers."
        )
    if numbers.max() > 1 + 2 * _OVERHANG:
        raise ValueError(f"{numbers.max():g} is too large. YOLO has {_YOLO}, not in pixels.")
    if is_outline:
        points = numbers.reshape(-1, 2)
        return np.hstack([points.min(axis=0), points.max(axis=0)])
    return np.hstack([numbers[:2] - numbers[2:4] / 2, numbers[:2] + numbers[2:4] / 2])


def _named(number: float, names: Sequence[str]) -> str:
    if not names:
        raise ValueError(
            f"nothing says what class {number:g} is. Put a classes.txt or data.yaml beside the "
            "images, or give --classes coco, --classes FILE or --classes car,person."
        )
    if not (number.is_integer() and 0 <= number < len(names)):
        raise ValueError(f"there is no class {number:g}: the names are of 0 to {len(names) - 1}")
    return names[int(number)]


def _is_number(text: str) -> bool:
    try:
        return abs(float(text)) < _LARGEST
    except ValueError:
        return False
