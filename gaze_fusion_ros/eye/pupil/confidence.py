"""The probability that an outline is the pupil's, by logistic regression on what its rays show."""

import math
import operator
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.arrays import Image
from gaze_fusion_ros.eye.pupil.ellipse import Ellipse
from gaze_fusion_ros.eye.pupil.outline import Outline
from gaze_fusion_ros.eye.pupil.rays import RAYS, RIM

_QUANTILES = np.array([0, 1, RAYS // 2])
_INSIDE, _OUTSIDE, _IRIS = RIM - 4, RIM + 4, RIM + 9
"""Samples clear of the rim's blur on either side, and one well into the iris."""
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
    support=4.3,
    exact_support=5.41,
    darker_inside=-7.81,
    enclosed=3.56,
    darker_nearby=-6.45,
    roundness=2.9,
    small=-2.64,
    large=-2.98,
)
_BIAS = -6.43
"""Both are printed by `python -m benchmarks.pupil fit`."""


def confidence(outline: Outline, grey: Image) -> float:
    """Return the probability that this is a pupil, with its centre in the right place."""
    log_odds = _BIAS + sum(map(operator.mul, _WEIGHTS, evidence(outline, grey)))
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def evidence(outline: Outline, grey: Image) -> Evidence:
    """Measure an outline."""
    lowest, second, median = np.sort(outline.levels, axis=0)[_QUANTILES].tolist()
    core = median[RIM // 2]
    contrast = max(median[_OUTSIDE] - core, 1.0)
    off_rim = np.abs(outline.edges - RIM)
    size = math.log(outline.ellipse.radius / math.sqrt(grey.size) / _USUAL_RADIUS)
    darkest_outside = min(lowest[_OUTSIDE : _IRIS + 1])
    return Evidence(
        support=int(np.count_nonzero(off_rim < _ON_RIM)) / RAYS,
        exact_support=int(np.count_nonzero(off_rim < _EXACTLY_ON_RIM)) / RAYS,
        darker_inside=(core - min(second[: _INSIDE + 1])) / (core + _BLACK),
        enclosed=min(max((darkest_outside - core) / contrast, 0.0), 1.0),
        darker_nearby=math.sqrt(_share_darker(grey, outline.ellipse, core)),
        roundness=outline.ellipse.semi_minor / outline.ellipse.semi_major,
        small=min(size, 0.0) ** 2,
        large=max(size, 0.0) ** 2,
    )


def _share_darker(grey: Image, ellipse: Ellipse, level: float) -> float:
    reach, stride = round(_EYE_RADII * ellipse.radius), math.ceil(ellipse.radius / 4)
    x, y = int(ellipse.x), int(ellipse.y)
    nearby = grey[max(y - reach, 0) : y + reach : stride, max(x - reach, 0) : x + reach : stride]
    return int(np.count_nonzero(nearby < int(level))) / nearby.size
