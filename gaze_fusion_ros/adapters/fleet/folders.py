"""Each bag's folder of results, and the earlier ones that were made another way."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from pydantic import ValidationError

from gaze_fusion_ros.adapters.fleet.recipe import NamedFiles, Recipe, sizes_in
from gaze_fusion_ros.adapters.replay_folder import RECIPE, SUMMARY
from gaze_fusion_ros.adapters.summary import Summary
from gaze_fusion_ros.cache import digest

EARLIER = "earlier"
_MOST_CHARACTERS = 50
"""Even of four bytes each, they fit a file name."""


def folder_of(bag: Path, out: Path) -> Path:
    """Return a folder that depends on this bag's real path alone, so no other bag moves it."""
    name = re.sub(r"[^\w.-]+", "_", f"{bag.parent.name}_{bag.name}")[-_MOST_CHARACTERS:]
    return out / f"{name.lstrip('.-')}-{digest(os.fsencode(bag))[:10]}"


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
