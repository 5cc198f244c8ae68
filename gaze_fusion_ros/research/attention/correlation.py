"""How alike two maps of attention are: Eqs. 2 to 7 of the attention phases paper."""

from __future__ import annotations

import numpy as np
from scipy.special import betainc

from gaze_fusion_ros.support.arrays import Floats


def correlation(predicted: Floats, target: Floats) -> float:
    """Return Pearson's coefficient over the cells (Eqs. 4 to 6). An even map has none: 0."""
    if not (np.ptp(predicted) and np.ptp(target)):
        return 0.0
    return float(np.corrcoef(predicted.ravel(), target.ravel())[0, 1])


def significance(r: float, cells: int) -> float:
    """Return Eq. 7's two-sided p. It takes the cells as independent, so it flatters smooth maps."""
    return float(betainc(cells / 2 - 1, 0.5, max(1 - r * r, 0)))
