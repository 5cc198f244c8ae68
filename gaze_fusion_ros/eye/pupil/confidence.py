"""The probability that an outline is the pupil's, by logistic regression on what its rays show."""

import math
import operator
from typing import NamedTuple

from gaze_fusion_ros.arrays import Image
from gaze_fusion_ros.compiled import compiled
from gaze_fusion_ros.eye.pupil.outline import Outline
from gaze_fusion_ros.eye.pupil.rays import share_on_rim, telling_levels

_ON_RIM, _EXACTLY_ON_RIM = 1.0, 0.4
"""In samples."""
_USUAL_RADIUS = 0.07
"""As a share of the image's side."""
_EYE_RADII = 4
"""How far round a pupil the eye reaches, at the least."""
_BLACK = 10
"""Grey levels added to a divisor, since a ratio of levels near black is noise."""


class Evidence(NamedTuple):
    """What tells a pupil from an iris, mascara, a shadow or the slit of a closing eye."""

    support: float
    """The share of rays with an edge on the ellipse."""
    exact_support: float
    darker_inside: float
    """An iris has a darker spot inside it."""
    enclosed: float
    """How far the darkest thing round it is above it. A lash line runs on."""
    darker_nearby: float
    """Nothing in an eye is darker than its pupil, though the background may be."""
    roundness: float
    small: float
    large: float


_WEIGHTS = Evidence(
    support=4.36,
    exact_support=5.45,
    darker_inside=-7.82,
    enclosed=3.61,
    darker_nearby=-6.1,
    roundness=2.88,
    small=-2.62,
    large=-3.0,
)
_BIAS = -6.57
"""Both are printed by `python -m benchmarks.pupil fit`."""


def confidence(outline: Outline, grey: Image) -> float:
    """Return the probability that this is a pupil, with its centre in the right place."""
    log_odds = _BIAS + sum(map(operator.mul, _WEIGHTS, evidence(outline, grey)))
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def evidence(outline: Outline, grey: Image) -> Evidence:
    """Measure an outline."""
    core, outside, darkest_inside, darkest_outside = telling_levels(outline.levels)
    x, y, radius = outline.ellipse.x, outline.ellipse.y, outline.ellipse.radius
    size = math.log(radius / math.sqrt(grey.size) / _USUAL_RADIUS)
    return Evidence(
        support=share_on_rim(outline.edges, _ON_RIM),
        exact_support=share_on_rim(outline.edges, _EXACTLY_ON_RIM),
        darker_inside=(core - darkest_inside) / (core + _BLACK),
        enclosed=min(max((darkest_outside - core) / max(outside - core, 1.0), 0.0), 1.0),
        darker_nearby=math.sqrt(_share_darker(grey, int(x), int(y), radius, int(core))),
        roundness=outline.ellipse.semi_minor / outline.ellipse.semi_major,
        small=min(size, 0.0) ** 2,
        large=max(size, 0.0) ** 2,
    )


@compiled
def _share_darker(grey: Image, x: int, y: int, radius: float, level: int) -> float:
    reach, stride = round(_EYE_RADII * radius), math.ceil(radius / 3)
    darker = total = 0
    for row in range(max(y - reach, 0), min(y + reach, grey.shape[0]), stride):
        for column in range(max(x - reach, 0), min(x + reach, grey.shape[1]), stride):
            darker += grey[row, column] < level
            total += 1
    return darker / total
