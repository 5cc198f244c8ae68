"""Where the gaze of some replays rested, and the areas that its clusters suggest.

Directions are azimuth and elevation in degrees, to the left and upwards, as in `gaze.regions`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
from scipy import ndimage

from gaze_fusion_ros.awareness.eyes_off_road import road_bounds_deg
from gaze_fusion_ros.awareness.slots import FrameSpans
from gaze_fusion_ros.config import GazeSettings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.eye.gaze import MARGIN_SIGMAS
from gaze_fusion_ros.formats.replay_folder import FRAMES
from gaze_fusion_ros.geometry.angles import angle_to_bounds
from gaze_fusion_ros.support.arrays import Bools, Floats

CELL_DEG = 0.5
CELLS_DEG: Floats = np.mgrid[-180:180.1:CELL_DEG, -90:90.1:CELL_DEG].transpose(1, 2, 0)
"""The direction of each cell of a density."""

# Looks at one mirror scatter by about this much.
_SMOOTHING_DEG = 2.5
# A peak is a cluster of its own if the density falls to this share on every way to a higher one.
_SADDLE = 0.6
# The cluster reaches down to the lowest of these shares at which it holds no other.
_FEET = (0.1, 0.2, 0.3, 0.4, 0.5)
# A jump of this size starts another look. Fewer looks, or less of the time, may be chance.
_NEW_LOOK_DEG, _FEWEST_LOOKS, _LEAST_SHARE = 8.0, 3, 0.001
_SPREADS, _LEAST_HALF_DEG = 2.0, 3.0  # An area spans this many standard deviations each way.
_MOST_AREAS = 8


class Area(NamedTuple):
    """A rectangle of directions."""

    name: str
    bounds_deg: Floats
    """The least azimuth and elevation, then the greatest."""

    @property
    def text(self) -> str:
        """As `gaze.regions` holds it."""
        return f"{self.name}: {', '.join(f'{each:g}' for each in self.bounds_deg[[0, 2, 1, 3]])}"

    @property
    def cells(self) -> Bools:
        """Which cells of a density lie in it."""
        return np.asarray(angle_to_bounds(CELLS_DEG, self.bounds_deg) == 0)


def areas_of(settings: GazeSettings) -> list[Area]:
    """Return the areas that the settings name."""
    regions = settings.parsed_regions
    return [Area(name, np.sort(np.reshape(a, (2, 2))).T.ravel()) for name, a in regions]


class GazeDensity:
    """Sums over a grid of directions, so its memory is the same for any number of hours."""

    def __init__(self) -> None:
        self.seconds: Floats = np.zeros(CELLS_DEG.shape[:2])
        self._free_s, self._looks = np.zeros_like(self.seconds), np.zeros_like(self.seconds)
        """Both leave out the gaze on road users."""

    def add(self, folder: Path) -> None:
        """Take the fixations and pursuits of a replay."""
        spans, before = FrameSpans(), (math.inf, math.inf)
        for stamp_ns, gaze, is_on_road_user in frames_gaze(folder):
            span_s = spans.span_ns(stamp_ns) / 1e9
            if gaze and gaze["event"] in ("fixation", "pursuit"):
                azimuth, elevation = gaze["direction_deg"]
                cell = round((azimuth + 180) / CELL_DEG), round((elevation + 90) / CELL_DEG)
                self.seconds[cell] += span_s
                if not is_on_road_user:
                    self._free_s[cell] += span_s
                    self._looks[cell] += math.dist(before, (azimuth, elevation)) > _NEW_LOOK_DEG
                before = azimuth, elevation

    def share(self, area: Area) -> float:
        """Return the share of the resting gaze that lies within an area's bounds."""
        return float(self.seconds[area.cells].sum() / self.seconds.sum())

    def propose(self, settings: GazeSettings) -> list[Area]:
        """Return an area for each cluster that is neither on the road ahead nor in a region yet.

        A look into a region counts for no road user, so the road ahead must never become one.
        """
        known, margin_deg = areas_of(settings), MARGIN_SIGMAS * settings.sigma_deg
        road = np.array(road_bounds_deg(None))
        names = (n for k in count(1) if (n := f"area {k}") not in {area.name for area in known})
        least_s, areas = _LEAST_SHARE * self.seconds.sum(), []
        for peak, cells in self._clusters():
            is_known = any(angle_to_bounds(peak, each.bounds_deg) <= margin_deg for each in known)
            if is_known or not (angle_to_bounds(peak, road) and self._free_s[cells].any()):
                continue
            bounds = _clear_of(road, _bounds(CELLS_DEG[cells], self._free_s[cells]), peak)
            near = angle_to_bounds(CELLS_DEG, bounds) <= margin_deg
            if self._looks[near].sum() >= _FEWEST_LOOKS and self._free_s[near].sum() >= least_s:
                areas.append(Area(next(names), bounds))
        return areas[:_MOST_AREAS]

    def _clusters(self) -> Iterator[tuple[Floats, Bools]]:
        """Yield each peak's direction and cells, the highest first."""
        smooth = ndimage.gaussian_filter(self._free_s, _SMOOTHING_DEG / CELL_DEG)
        is_top = (smooth == ndimage.maximum_filter(smooth, 3)) & (smooth > 0)
        tops = sorted(map(tuple, np.argwhere(is_top)), key=lambda cell: -smooth[cell])

        def around(cell: tuple[int, ...], share: float) -> Bools:
            parts, _ = ndimage.label(smooth >= share * smooth[cell])
            return np.asarray(parts == parts[cell])

        peaks: list[tuple[int, ...]] = []
        is_higher = np.zeros_like(is_top)
        for top in tops[: 10 * _MOST_AREAS]:
            if not is_higher[around(top, _SADDLE)].any():
                peaks.append(top)
            is_higher[top] = True
        for peak in peaks:
            parts = (around(peak, share) for share in _FEET)
            alone = (part for part in parts if sum(part[each] for each in peaks) == 1)
            yield CELLS_DEG[peak], next(alone, around(peak, _SADDLE))


def frames_gaze(folder: Path) -> Iterator[tuple[int, dict[str, Any] | None, bool]]:
    """Yield each frame's stamp and gaze, and whether that is on a road user."""
    with (folder / FRAMES).open("rb") as lines:
        try:
            for line in lines:
                # The road users follow the gaze, and parsing them would take ten times as long.
                start, found, users = line.partition(b',"objects":')
                frame = orjson.loads(start + b"}" if found else line)
                yield frame["stamp_ns"], frame["gaze"], b'"gaze_spot":[' in users
        except (ValueError, KeyError, TypeError):
            raise GazeFusionError(
                f"{folder / FRAMES} is not as a replay writes it. Replay the drive again."
            ) from None


def regions_text(areas: Sequence[Area]) -> str:
    """Return the value of `gaze.regions`."""
    return "; ".join(area.text for area in areas)


def _bounds(directions: Floats, seconds: Floats) -> Floats:
    middle = np.average(directions, axis=0, weights=seconds)
    spread = np.sqrt(np.average((directions - middle) ** 2, axis=0, weights=seconds))
    half = np.maximum(_SPREADS * spread, _LEAST_HALF_DEG)
    return np.concatenate([np.floor(middle - half), np.ceil(middle + half)])


def _clear_of(road: Floats, bounds: Floats, peak: Floats) -> Floats:
    """Cut bounds back to the side of the road beyond which their peak lies furthest."""
    side = int(np.concatenate([road[:2] - peak, peak - road[2:]]).argmax())
    facing = (side + 2) % 4
    bounds[facing] = (min if side < 2 else max)(bounds[facing], road[side])
    return bounds
