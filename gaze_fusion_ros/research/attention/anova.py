"""A repeated-measures ANOVA with any number of factors, corrected by Greenhouse and Geisser."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np
from scipy.linalg import helmert
from scipy.stats import f as fisher

from gaze_fusion_ros.support.arrays import Floats


@dataclass(frozen=True, slots=True)
class Effect:
    """A factor or an interaction. The degrees of freedom and `p` are the corrected ones."""

    source: str
    images: int
    f: float
    df: float
    df_error: float
    epsilon: float
    p: float
    partial_eta_squared: float


def repeated_measures(values: Floats, factors: Sequence[str]) -> list[Effect]:
    """Test each effect that varies. The first axis is the subjects', and each other a factor's.

    pingouin takes at most two factors. But each effect is a one-way design in its own orthonormal
    contrasts, with the same F and epsilon, so it is given them one at a time.
    """
    import pandas as pd
    import pingouin

    levels, effects = values.shape[1:], []
    varied = [axis for axis, count in enumerate(levels) if count > 1]
    for axes in (each for n in range(len(varied)) for each in combinations(varied, n + 1)):
        parts = [helmert(n) if axis in axes else np.ones((1, n)) for axis, n in enumerate(levels)]
        contrasts = values.reshape(len(values), -1) @ reduce(np.kron, parts).T
        if np.ptp(contrasts, axis=0).max() < 1e-9:  # As with one set given twice: F is 0 / 0.
            continue
        one_way = pd.DataFrame(contrasts @ helmert(contrasts.shape[1] + 1))
        row = pingouin.rm_anova(one_way, correction=False, effsize="np2").iloc[0]
        f, epsilon = float(row["F"]), float(row["eps"])
        df, df_error = epsilon * float(row["ddof1"]), epsilon * float(row["ddof2"])
        source, p = " x ".join(factors[axis] for axis in axes), float(fisher.sf(f, df, df_error))
        effects.append(Effect(source, len(values), f, df, df_error, epsilon, p, float(row["np2"])))
    return effects
