"""The values that a fit may give to one stage's parameters."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import fields
from difflib import get_close_matches
from typing import Literal

import numpy as np
from pydantic import ValidationError
from scipy.stats import qmc

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.parameters import StageParameters
from gaze_fusion_ros.support.arrays import Floats

_OTHER_FACTOR = 1.5


class SearchSpace:
    """Each axis scales one parameter, with all its numbers, by its limit to a power of -1 to 1."""

    def __init__(
        self,
        start: StageParameters,
        stage: Literal["tracking", "hazards"],
        usual: Mapping[str, float],
        free: Sequence[str],
        trials: int,
    ) -> None:
        """`usual` gives the limits of the parameters that are fitted unless `free` names others."""
        self.start, self.trials, self._stage = start, trials, stage
        self.limits = {name: usual.get(name, _OTHER_FACTOR) for name in free or usual}
        known = [field.name for field in fields(getattr(start, stage))]
        for name in self.limits:
            if name not in known and hasattr(start.hazards, name):
                raise GazeFusionError(f"{name} is a parameter of the warnings. Add --warnings.")
            if name not in known:
                like = " or ".join(get_close_matches(name, known)) or f"one such as {known[0]}"
                raise GazeFusionError(f"{stage} has no parameter {name!r}. Give --free {like}.")
        try:
            for end in (-1.0, 1.0):
                self.at(np.full(len(self.limits), end))
        except ValidationError as error:
            fault = error.errors()[0]
            raise GazeFusionError(
                f"{fault['loc'][1]} is too near its limit to be fitted: {fault['msg']}. "
                "Name other parameters with --free."
            ) from None
        if trials < (fewest := 2 * len(self.limits)):
            raise GazeFusionError(f"Give --trials {fewest} or more: two for each free parameter.")

    def design(self) -> Floats:
        """Return the start, and a point for each trial, spread evenly round it."""
        axes, trials = len(self.limits), self.trials
        points = qmc.Sobol(axes, seed=0).random_base2(math.ceil(math.log2(trials)))[:trials]
        return np.vstack([np.zeros(axes), 2 * points - 1])

    def factors(self, point: Floats) -> dict[str, float]:
        """Return the factor on each free parameter."""
        powers = zip(self.limits.items(), point.tolist(), strict=True)
        return {name: limit**power for (name, limit), power in powers}

    def at(self, point: Floats) -> StageParameters:
        """Return the parameters at a point, as short as they are written to the file."""
        values = self.start.model_dump()
        for name, factor in self.factors(point).items():
            if factor != 1:
                scaled = np.multiply(values[self._stage][name], factor)
                values[self._stage][name] = np.vectorize(lambda x: float(f"{x:.3g}"))(
                    scaled
                ).tolist()
        return StageParameters.model_validate(values)
