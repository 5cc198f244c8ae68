"""Label files in YOLO's or KITTI's format, and which of our classes theirs are."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gaze_fusion_ros.config import path_of
from gaze_fusion_ros.detection.classes import COCO_CLASSES, Kind, kind_of
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.tables.table import plain_name
from gaze_fusion_ros.formats.text import open_text, parse_yaml
from gaze_fusion_ros.support.arrays import Floats

_NAME_FILES = ("classes.txt", "*.names", "*.yaml", "*.yml")
_UNJUDGED = ("dontcare", "misc", "ignore")
_SYNONYMS = {
    "bike": Kind.BICYCLE,
    "motor": Kind.MOTORCYCLE,
    "person_sitting": Kind.PERSON,
    "rider": Kind.PERSON,
}
"""Those of KITTI and BDD100K that `kind_of` lacks."""
_MOST_CLASSES = 100_000
_NO_USE = "other COCO classes"

_YOLO = "a class and then centre x, centre y, width and height, each in 0 to 1"
_KITTI_NUMBERS = (14, 15)
"""After the class. Results have a score at the end."""
_LARGEST = 1e15
_OVERHANG = 0.5
"""In image sides. Tools let a box reach over the border; farther out, the unit must be wrong."""


@dataclass(frozen=True, slots=True)
class ClassMap:
    """Takes any number of classes, of the labels or of a model, to one of ours."""

    targets: dict[str, Kind | None] = field(default_factory=dict)
    """By plain name. None marks regions in which nothing is right or wrong."""

    @staticmethod
    def parse(rules: Sequence[str]) -> ClassMap:
        """Read rules such as `tram=bus`, `truck,bus=car` and `crowd=ignore`."""
        targets: dict[str, Kind | None] = {}
        for rule in rules:
            sources, _, target = rule.rpartition("=")
            kind = kind_of(target)
            if not sources.strip() or (kind is None and plain_name(target) != "ignore"):
                raise GazeFusionError(
                    f"--map {rule} is not like tram=bus. After the = comes ignore, or one of "
                    f"{', '.join(each.name.lower() for each in Kind)}."
                )
            targets |= {plain_name(source): kind for source in sources.split(",")}
        return ClassMap(targets)

    def is_unjudged(self, name: str) -> bool:
        """Tell whether a box of this class marks a region that neither training nor scoring use."""
        plain = plain_name(name)
        return self.targets[plain] is None if plain in self.targets else plain in _UNJUDGED

    def kind(self, name: str) -> Kind | None:
        """Return what a class counts as, or None for one that we have no use for."""
        plain = plain_name(name)
        if plain in self.targets:
            return self.targets[plain]
        # `kind_of` would take a class that is called 2 for COCO's.
        known = None if plain.isdigit() else _SYNONYMS.get(plain, kind_of(plain))
        return None if known is None else self.targets.get(known.name.lower(), known)


def given_names(classes: str) -> list[str]:
    """Return the names by number from `coco`, a file's path, or names between commas."""
    if classes.lower() == "coco":
        kinds = (kind_of(str(number)) for number in range(COCO_CLASSES))
        return [_NO_USE if kind is None else kind.name.lower() for kind in kinds]
    path = path_of(classes)
    if "," in classes or not (path.suffix or path.exists()):
        return [name.strip() for name in classes.split(",")]
    if not (names := _read_names(path)):
        raise GazeFusionError(f"{path} names no classes. Give one a line, or YAML with `names:`.")
    return names


def found_names(folders: Sequence[Path]) -> list[str]:
    """Return the names by number from the first of these folders that has any."""
    for folder in folders:
        paths = [path for pattern in _NAME_FILES for path in sorted(folder.glob(pattern))]
        # A model that we trained has its own order of classes, which is not the labels'.
        paths = [path for path in paths if not _is_of_a_model(path)]
        found = {path: names for path in paths if (names := _read_names(path))}
        if len({tuple(map(plain_name, names)) for names in found.values()}) > 1:
            raise GazeFusionError(
                f"{' and '.join(map(str, found))} name different classes. "
                "Choose one with --classes FILE."
            )
        if found:
            return next(iter(found.values()))
    return []


def _is_of_a_model(path: Path) -> bool:
    return path.suffix == ".names" and path.with_suffix(".training.json").exists()


def _read_names(path: Path) -> list[str]:
    with open_text(path) as file:
        text = file.read()
    if path.suffix.lower() not in (".yaml", ".yml"):
        return [name for line in text.splitlines() if (name := line.strip()) and name[0] != "#"]
    if not re.search(r"\bnames\W*:", text):
        return []
    try:
        content = next(iter(parse_yaml(text, "base")), None)
        names = content.get("names", []) if isinstance(content, dict) else []
        if isinstance(names, dict):
            by_number = {int(number): name for number, name in names.items()}
            if not all(0 <= number < _MOST_CLASSES for number in by_number):
                raise GazeFusionError(
                    f"{path} must number its classes from 0, below {_MOST_CLASSES}."
                )
            names = [by_number.get(n, n) for n in range(max(by_number, default=-1) + 1)]
    except (TypeError, ValueError) as error:
        raise GazeFusionError(f"{path} cannot be read: {' '.join(str(error).split())}") from None
    return [str(name) for name in names] if isinstance(names, list) else []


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
