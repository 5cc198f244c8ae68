"""What the classes in label files are called, and which of ours they are."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gaze_fusion_ros.adapters.tables.table import plain_name
from gaze_fusion_ros.adapters.text_files import open_text, parse_yaml
from gaze_fusion_ros.config import path_of
from gaze_fusion_ros.detection.classes import COCO_CLASSES, Kind, kind_of
from gaze_fusion_ros.errors import GazeFusionError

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
