"""The comparisons summed up, as in Figs. 12 and 13 of the cooperative perception paper."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from gaze_fusion_ros.evaluation.comparison import Comparison, Error

_TTC_BANDS_S = ((2.0, math.inf), (1.03, 2.0), (-math.inf, 1.03))
_BAND_NAMES = ("over 2.0 s", "1.03 to 2.0 s", "up to 1.03 s")


@dataclass(frozen=True, slots=True)
class Errors:
    """Root mean square errors over the same samples. A sample is a road user in a frame."""

    samples: int
    detector: Error | None
    gaze: Error | None
    """None unless the driver looks at the road user in every sample."""
    fused: Error | None

    @staticmethod
    def of(rows: Sequence[Comparison]) -> Errors:
        """Sum up these comparisons."""
        looks = [row.gaze for row in rows if row.gaze]
        return Errors(
            len(rows),
            _rms([row.detector for row in rows]),
            _rms(looks) if len(looks) == len(rows) else None,
            _rms([row.fused for row in rows]),
        )


@dataclass(frozen=True, slots=True)
class GazePlace:
    """Where the gaze lies on a road user's box, in one band of time to collision."""

    ttc: str
    samples: int
    looked_at: int
    on_box: int
    across: float | None
    """The median while looked at: 0 is the left edge and 1 the right."""
    down: float | None
    """0 is the top and 1 the bottom."""


def errors_by_case(rows: Sequence[Comparison]) -> dict[str, Errors]:
    """Return the errors overall, and where gaze could matter."""
    return {
        "all": Errors.of(rows),
        "looked_at": Errors.of([row for row in rows if row.gaze]),
        "missed_by_detector": Errors.of([row for row in rows if row.is_missed]),
    }


def gaze_places(rows: Sequence[Comparison]) -> list[GazePlace]:
    """Return the paper's three bands, for road users that come closer."""
    bands = []
    for name, (low_s, high_s) in zip(_BAND_NAMES, _TTC_BANDS_S, strict=True):
        band = [row for row in rows if low_s < row.ttc_s <= high_s and row.ttc_s < math.inf]
        places = np.reshape([row.place for row in band if row.place is not None], (-1, 2))
        on_box = int(((places >= 0) & (places <= 1)).all(axis=1).sum())
        across, down = np.median(places, axis=0).tolist() if len(places) else (None, None)
        bands.append(GazePlace(name, len(band), len(places), on_box, across, down))
    return bands


def _rms(errors: Sequence[Error]) -> Error | None:
    if not errors:
        return None
    return Error(*np.sqrt(np.nanmean(np.square(list(map(astuple, errors))), axis=0)).tolist())
