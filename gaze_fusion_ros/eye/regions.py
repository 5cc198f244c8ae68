"""Mirrors and instruments. A glance at one is no look at what lies behind it."""

from __future__ import annotations

import numpy as np

from gaze_fusion_ros.arrays import Floats, Ints
from gaze_fusion_ros.config import GazeSettings
from gaze_fusion_ros.geometry.angles import angle_to_bounds

# A look that may be at a region counts as one, since the other mistake would mute an advisory.
_MARGIN_SIGMAS = 2.0


class Regions:
    """Directions are azimuth and elevation in the vehicle's axes, in radians."""

    def __init__(self, settings: GazeSettings) -> None:
        regions = settings.parsed_regions
        self._names = [name for name, _ in regions]
        ranges = np.sort(np.radians([angles for _, angles in regions]).reshape(-1, 2, 2))
        self._bounds = ranges.swapaxes(1, 2).reshape(-1, 4)

    def __len__(self) -> int:
        return len(self._names)

    def find(self, directions: Floats, sigmas_rad: Floats) -> Ints:
        """Return the number of the region that each row looks at, or -1. There must be regions."""
        angles = angle_to_bounds(directions[:, None], self._bounds)
        return np.where(
            angles.min(axis=1) <= _MARGIN_SIGMAS * sigmas_rad, angles.argmin(axis=1), -1
        )

    def name_at(self, direction: Floats, sigma_rad: float) -> str | None:
        """Return the name of the region in one direction, if there is one."""
        (number,) = self.find(direction[None], np.array([sigma_rad])).tolist()
        return None if number < 0 else self._names[number]
