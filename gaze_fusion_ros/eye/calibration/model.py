"""A calibration, as it is stored and used.

Directions in the scene camera are two angles in degrees: to the right, and down.
"""

from __future__ import annotations

import math
from typing import Annotated, Literal, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from gaze_fusion_ros.support.arrays import Floats

Source: TypeAlias = Literal["eye0", "eye1", "tracker"]
"""A pupil's centre in pixels, or the angles that the vendor's software gives."""
EYES: tuple[Source, Source] = ("eye0", "eye1")
Pair: TypeAlias = tuple[float, float]
_Reach: TypeAlias = Annotated[float, Field(ge=1e-6)]

# Beyond where the marker has been, the error grows by this share of the angle.
_EXTRAPOLATION_SHARE = 0.15


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Mapping(_Stored):
    """A second-order polynomial within the range that was calibrated, and a plane beyond it."""

    middle: Pair
    half_range: tuple[_Reach, _Reach]
    coefficients: tuple[Pair, Pair, Pair, Pair, Pair, Pair]
    """Of 1, u, v, uv, u^2 and v^2, where u and v run from -1 to 1 over the range."""
    error_deg: float = Field(ge=0)
    """The median, at places that were left out of the fit."""
    image_size: tuple[int, int] | None = None
    """Of the eye camera."""

    def apply(self, reading: Pair) -> tuple[Floats, float]:
        """Return the two angles, and their standard deviation."""
        scaled = np.subtract(reading, self.middle) / self.half_range
        coefficients = np.array(self.coefficients)
        beyond_deg = math.hypot(*(scaled - scaled.clip(-1, 1)) @ coefficients[1:3])
        # The median distance of a round Gaussian is 1.177 standard deviations.
        sigma_deg = math.hypot(self.error_deg / 1.177, _EXTRAPOLATION_SHARE * beyond_deg)
        return terms(scaled) @ coefficients, sigma_deg


class Calibration(_Stored):
    """It belongs to one driver and one fitting of the glasses."""

    format_version: Literal[1] = 1
    driver: str
    recorded_ns: int
    mappings: dict[Source, Mapping] = Field(min_length=1)

    @property
    def uses_pupils(self) -> bool:
        """Whether gaze comes from the eye images, and not from the vendor's software."""
        return "tracker" not in self.mappings

    def __str__(self) -> str:
        errors = ", ".join(f"{name} {m.error_deg:.2f}" for name, m in self.mappings.items())
        return f"{self.driver or 'unnamed driver'} (error in degrees: {errors})"


def terms(scaled: Floats) -> Floats:
    """Return the polynomial's terms along the last axis."""
    u, v = scaled.clip(-1, 1).T
    return np.array([np.ones_like(u), *scaled.T, u * v, u * u, v * v]).T


def angles_of(directions: Floats) -> Floats:
    """Return the two angles of a direction in optical axes, or of one in each row."""
    x, y, z = directions.T
    return np.degrees([np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))]).T


def direction_of(angles_deg: Floats) -> Floats:
    """Return the unit direction in optical axes."""
    right, down = map(math.radians, angles_deg)
    level = math.cos(down)
    return np.array([level * math.sin(right), math.sin(down), level * math.cos(right)])
