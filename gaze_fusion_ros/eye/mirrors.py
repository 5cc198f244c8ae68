"""Which road users a look into a mirror takes in.

No tracker is fine enough to tell where in a mirror the driver looks, so a look that is long enough
counts for all that the mirror clearly shows. Unless the settings say more, that is only the least
field that UN Regulation 46 asks of a car: a wider guess could mute an advisory in the blind spot.
"""

from __future__ import annotations

import math
import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.config import GazeSettings, VehicleSettings
from gaze_fusion_ros.eye.gaze import VAGUEST_RAD, Regions
from gaze_fusion_ros.geometry.bounds import angles_to
from gaze_fusion_ros.results import Gaze, GazeState, Tracks
from gaze_fusion_ros.samples import LONGEST_GAZE_GAP_S
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints

# The eyes must refocus, and find what is there. Ordinary checks of a mirror rest for longer.
_SHORTEST_LOOK_S = 0.3
# A longer step between frames is not all spent on the look that ends it.
_LONGEST_STEP_S = 0.25
# From here, a car that closes at 20 m/s is 3.5 s away, and is a speck in a convex mirror.
_FARTHEST_M = 70.0
# A road user shows if this many of the lines of sight across its width reach it.
_LINES = (np.arange(10) + 0.5) / 10
_FEWEST_LINES = 2
_EYES_BEHIND_BUMPER_M, _MIRROR_HEIGHT_M = 2.2, 1.1
# Class III: beside the vehicle, 1 m wide at 4 m behind the eyes, and 4 m wide at 20 m.
_SIDE_SLOPE = (4 - 1) / (20 - 4)
_SIDE_AHEAD_OF_EYES_M = 1 / _SIDE_SLOPE - 4
# Class I: 20 m wide at 60 m behind the eyes.
_REAR_SLOPE = 10 / 60
_CORNERS = np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j]) / 2


class Field(NamedTuple):
    """The wedge that a mirror shows, in `base_link`."""

    x_m: float
    y_m: float
    axis_rad: float
    half_width_rad: float

    @staticmethod
    def of(name: str, gaze: GazeSettings, vehicle: VehicleSettings) -> Field | None:
        """Return the field of the region with this name, or None if it is no mirror."""
        if own := gaze.parsed_mirrors.get(name):
            first, second = map(math.radians, own[2:])
            return Field(own[0], own[1], (first + second) / 2, abs(second - first) / 2)
        words = set(re.findall(r"[a-z]+", name.lower()))
        if words.isdisjoint({"mirror", "rearview"}) and not words >= {"rear", "view"}:
            return None
        eyes_m = vehicle.front_m - _EYES_BEHIND_BUMPER_M
        if side := ("left" in words) - ("right" in words):
            half_rad = math.atan(_SIDE_SLOPE) / 2
            place_m = eyes_m + _SIDE_AHEAD_OF_EYES_M, side * vehicle.width_m / 2
            return Field(*place_m, side * (math.pi - half_rad), half_rad)
        if words.isdisjoint({"rear", "rearview", "interior", "inside", "centre", "center"}):
            return None
        return Field(eyes_m, 0.0, math.pi, math.atan(_REAR_SLOPE))

    def shown(self, tracks: Tracks) -> Ints:
        """Return the rows of the road users that are in it, and not hidden by nearer ones."""
        # As complex numbers from the mirror, with its axis as the real one.
        to_axis = np.exp(-1j * self.axis_rad)
        places = (tracks.positions_m @ (1, 1j) - complex(self.x_m, self.y_m)) * to_axis
        (rows,) = ((places.real > 0) & (abs(places) < _FARTHEST_M)).nonzero()
        places, (lengths_m, widths_m, heights_m) = places[rows, None], tracks.sizes_m[rows].T
        corners = lengths_m[:, None] * _CORNERS.real + 1j * widths_m[:, None] * _CORNERS.imag
        corners = places + corners * np.exp(1j * tracks.headings_rad[rows, None]) * to_axis
        angles = np.angle(places) + np.angle(corners * places.conj())
        least, most = angles.min(axis=1, keepdims=True), angles.max(axis=1, keepdims=True)
        lines = least + (most - least) * _LINES
        is_clear = abs(lines) <= self.half_width_rad
        (within,) = is_clear.any(axis=1).nonzero()
        ranges_m = abs(places[:, 0])
        is_clear = is_clear[within] & ~_hidden(lines, least, most, ranges_m, heights_m, within)
        shown: Ints = rows[within[is_clear.sum(axis=1) >= _FEWEST_LINES]]
        return shown


class Mirrors:
    """Times how long each road user has been in the mirror that the eyes rest on."""

    def __init__(self, gaze: GazeSettings, vehicle: VehicleSettings) -> None:
        regions = Regions(gaze)
        self._mirrors = {
            name: (bounds[None], field)
            for name, bounds in zip(regions.names, regions.bounds, strict=True)
            if (field := Field.of(name, gaze, vehicle))
        }
        self._stamp_ns = 0
        self._region: str | None = None
        self._dwells_s: dict[int, float] = {}

    def update(self, stamp_ns: int, gaze_state: GazeState, tracks: Tracks) -> GazeState:
        """Return the gaze with its `mirrored`."""
        step_s, self._stamp_ns = (stamp_ns - self._stamp_ns) / 1e9, stamp_ns
        gaze = gaze_state.gaze
        if gaze and gaze.event == "lost":
            return gaze_state  # A blink neither ends a look nor adds to it.
        region = gaze.region if gaze else None
        if region != self._region:
            self._region, self._dwells_s = region, {}
        field = self._surely_looked_into(gaze) if gaze else None
        if field is None or gaze_state.held_s > LONGEST_GAZE_GAP_S:  # Or the tracker has frozen.
            return gaze_state
        span_s, before = min(step_s, gaze_state.steady_s, _LONGEST_STEP_S), self._dwells_s
        ids = tracks.ids[field.shown(tracks)].tolist()
        self._dwells_s = dwells_s = {id_: before.get(id_, 0.0) + span_s for id_ in ids}
        taken_in = (id_ for id_ in ids if round(dwells_s[id_], 4) >= _SHORTEST_LOOK_S)
        return replace(gaze_state, mirrored=tuple(taken_in))

    def _surely_looked_into(self, gaze: Gaze) -> Field | None:
        """A region also takes the looks that only may be at it. Those count for nothing."""
        if gaze.region not in self._mirrors or gaze.event == "saccade" or not gaze.direction_deg:
            return None
        (bounds, field), sigma_rad = self._mirrors[gaze.region], math.radians(gaze.sigma_deg)
        off_rad = angles_to(bounds, np.radians([gaze.direction_deg])).item()
        return field if off_rad <= sigma_rad / 2 and sigma_rad <= VAGUEST_RAD else None


def _hidden(
    lines: Floats, least: Floats, most: Floats, ranges_m: Floats, heights_m: Floats, rows: Ints
) -> Bools:
    """Tell which of these rows' lines meet a nearer road user that they cannot see over."""
    tops = (heights_m - _MIRROR_HEIGHT_M) / ranges_m
    covers = (ranges_m < ranges_m[rows, None]) & (tops >= tops[rows, None])
    meets = (least <= lines[rows, None]) & (lines[rows, None] <= most)
    return np.asarray((covers[..., None] & meets).any(axis=1))
