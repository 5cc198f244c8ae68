"""How real drivers glance and blink: what `benchmarks/glance_statistics.py` prints.

It fits six five-minute drives of DR(eye)VE (Palazzi et al., corrected by Kotseruba and Tsotsos).
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, slots=True)
class LogNormal:
    """The distribution of a duration."""

    median: float
    log_sigma: float

    def draw(self, rng: np.random.Generator) -> float:
        """Return one duration."""
        return self.median * math.exp(rng.normal(0, self.log_sigma))


FIXATION_S = LogNormal(0.25, 0.63)
GLANCE_S = LogNormal(0.40, 0.90)
"""A run of fixations more than 5 degrees to one side of the road ahead."""
BLINK_S = LogNormal(0.26, 0.38)
BETWEEN_BLINKS_S = LogNormal(2.79, 1.21)
IN_VEHICLE_SHARE = 0.029
"""Of all fixations, those on a mirror or an instrument."""
GLANCE_SHARE = 0.18
"""Of the looks at the scene, those that are such a glance. The others are fixations ahead."""
AHEAD_SPREAD_DEG = (2.5, 2.1)
"""The standard deviations of the fixations ahead, in azimuth and elevation."""
