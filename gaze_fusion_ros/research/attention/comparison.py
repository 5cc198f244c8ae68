"""People's attention beside algorithms', as the attention phases paper compares them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations, product
from statistics import fmean
from typing import TypeVar

import numpy as np

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.research.attention.anova import Effect, repeated_measures
from gaze_fusion_ros.research.attention.correlation import correlation
from gaze_fusion_ros.research.attention.map_sets import WHOLE, Maps, Viewers
from gaze_fusion_ros.support.feedback import Note

_LEAST_IMAGES = 3
_Key = TypeVar("_Key")


@dataclass(frozen=True, slots=True)
class Pair:
    """Two sets of maps, over the images that both have."""

    first: str
    second: str
    images: int
    mean_r: float
    mean_absolute_r: float
    """Eq. 2."""


@dataclass(frozen=True, slots=True)
class Comparison:
    """All that `gaze-fusion compare` reports."""

    correlations: dict[tuple[Viewers, str], dict[str, float]]
    """Eq. 4, for each set of people and model, by `Scene.name`."""
    between_people: list[Pair]
    with_models: list[Pair]
    between_models: list[Pair]
    effects: list[Effect]
    """Of group, phase and model on `correlations`, with the images as subjects."""


def compare(human: dict[Viewers, Maps], models: dict[str, Maps], report: Note) -> Comparison:
    """As in the paper, an empty map of people's is left out. A model's empty map scores 0."""
    human = {
        viewers: seen
        for viewers, maps in human.items()
        if (seen := {scene: values for scene, values in maps.items() if values.any()})
    }
    if not human or len(human) + len(models) < 2:
        raise GazeFusionError("Give a --human with some gaze, and another or an --algorithm.")
    correlations = {
        (viewers, model): _correlations(human[viewers], models[model])
        for viewers, model in product(human, models)
    }
    for model, maps in models.items():
        if not any(correlations[viewers, model] for viewers in human):
            example = next(iter(next(iter(human.values())))).name
            raise GazeFusionError(
                f"{model} has maps such as {next(iter(maps)).name}, and the people such as "
                f"{example}, with no name in common. Call each map after its image."
            )
        if empty := sum(not np.ptp(values) for values in maps.values()):
            report(f"{model}: {empty} of {len(maps)} maps are even, and count as r = 0.")
    between_people = list(_pairs(human, filter(_are_comparable, combinations(human, 2))))
    if not (models or between_people):
        raise GazeFusionError("The sets have no name in common. Call each map after its image.")
    correlations = {key: values for key, values in correlations.items() if values}
    return Comparison(
        correlations,
        between_people,
        [_pair(str(viewers), model, values) for (viewers, model), values in correlations.items()],
        list(_pairs(models, combinations(models, 2))),
        _effects(correlations, report) if len(correlations) > 1 else [],
    )


def _correlations(first: Maps, second: Maps) -> dict[str, float]:
    """A drive goes with its own map, or else with its namesakes. Trials are averaged."""
    namesakes, found = defaultdict(list), defaultdict(list)
    for scene in second:
        namesakes[scene.name].append(scene)
    for scene, values in first.items():
        for other in [scene] if scene in second else namesakes[scene.name]:
            found[scene.name].append(correlation(second[other], values))
    return {name: fmean(each) for name, each in found.items()}


def _pair(first: str, second: str, by_image: dict[str, float]) -> Pair:
    values = by_image.values()
    return Pair(first, second, len(values), fmean(values), fmean(map(abs, values)))


def _are_comparable(pair: tuple[Viewers, Viewers]) -> bool:
    """Tell two groups in one phase, and two phases of one group, from all other pairs."""
    first, second = pair
    are_parts = WHOLE not in (first.phase, second.phase)
    return first.phase == second.phase or (first.group == second.group and are_parts)


def _pairs(sets: dict[_Key, Maps], keys: Iterable[tuple[_Key, _Key]]) -> Iterator[Pair]:
    for first, second in keys:
        if values := _correlations(sets[first], sets[second]):
            yield _pair(str(first), str(second), values)


def _effects(
    correlations: dict[tuple[Viewers, str], dict[str, float]], report: Note
) -> list[Effect]:
    keys = [(*viewers, model) for viewers, model in correlations]
    levels = [list(dict.fromkeys(column)) for column in zip(*keys, strict=True)]
    design = [(Viewers(group, phase), model) for group, phase, model in product(*levels)]
    cells = [correlations.get(key, {}) for key in design]
    everywhere = sorted(set.intersection(*map(set, cells)))
    anywhere = set().union(*cells)
    if len(everywhere) < _LEAST_IMAGES:
        fewest, (viewers, model) = min(zip(map(len, cells), design, strict=True))
        report(
            f"There is no ANOVA: it needs {_LEAST_IMAGES} images with a map of every group, phase "
            f"and model, and there are {len(everywhere)}. The fewest, {fewest}, are of {viewers} "
            f"with {model}. /PHASE=PATH takes one phase only, and /{WHOLE}=PATH their sum."
        )
        return []
    if len(everywhere) < len(anywhere):
        report(f"The ANOVA takes the {len(everywhere)} of {len(anywhere)} images that all have.")
    values = np.array([[cell[image] for cell in cells] for image in everywhere])
    return repeated_measures(values.reshape(-1, *map(len, levels)), ("group", "phase", "model"))
