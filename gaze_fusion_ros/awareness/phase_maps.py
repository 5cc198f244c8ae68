"""Where the gaze rested in each attention phase: the paper's duration-weighted heat maps."""

from __future__ import annotations

import math
from collections import Counter, deque
from typing import Literal, NamedTuple, get_args

import cv2
import numpy as np
from pydantic import BaseModel

from gaze_fusion_ros.awareness.phases import SHORTEST_FIXATION_S
from gaze_fusion_ros.awareness.slots import FrameSpans
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.results import FrameResult, Gaze, Phase
from gaze_fusion_ros.support.arrays import Floats

PHASES: tuple[Phase, ...] = get_args(Phase)
# A cell is then about half a degree wide, which is well within a tracker's error.
_COLUMNS = 160


class PhaseMaps(BaseModel):
    """The content of `attention.json`: seconds in a grid over the road camera's image."""

    format_version: Literal[1] = 1
    image_size: tuple[int, int]
    grid_size: tuple[int, int]
    """Both are width, then height."""
    sigma_px: float
    """The gaze's mean uncertainty."""
    cells: dict[Phase, list[tuple[int, int, float]]]
    """Column, row and seconds, of each cell that was looked at."""

    def seconds(self, phase: Phase) -> float:
        """Return how long the gaze rested within the image in this phase."""
        return sum(seconds for _, _, seconds in self.cells[phase])

    def heat(self, phase: Phase) -> Floats:
        """Return rows x columns of seconds, spread by a Gaussian of the gaze's uncertainty."""
        grid = np.zeros(self.grid_size[::-1])
        for column, row, seconds in self.cells[phase]:
            grid[row, column] = seconds
        sigma = self.sigma_px * self.grid_size[0] / self.image_size[0]
        # Mirrored at the border, so that no time is lost there.
        blurred = cv2.GaussianBlur(grid, (0, 0), sigma, borderType=cv2.BORDER_REFLECT)
        return np.asarray(blurred, float)


def resting_place(intrinsics: Intrinsics, gaze: Gaze) -> tuple[float, float] | None:
    """Return where the gaze rests, in 0 to 1, if in the image and on no mirror or instrument."""
    if not gaze.pixel or gaze.event == "saccade" or gaze.region:
        return None
    across, down = gaze.pixel[0] / intrinsics.width, gaze.pixel[1] / intrinsics.height
    return (across, down) if 0 <= across < 1 and 0 <= down < 1 else None


def phase_of_look(result: FrameResult) -> Phase | None:
    """Return the phase of the road user that the gaze rests on, or scanning if there is none."""
    return next((user.phase for user in result.objects if user.gaze_spot), "scanning")


class _Rest(NamedTuple):
    stamp_ns: int
    pixel: tuple[float, float]
    cell: tuple[int, int]
    span_ns: int


class PhaseMapper:
    """Takes frame after frame. Its memory is bounded by the grid, however long the drive.

    A fixation has the phase of the road user that it rests on, and is scanning if there is none.
    Given a road user's id, every fixation has that one's phase, as in the paper's trials.
    """

    def __init__(self, road_user: int | None = None) -> None:
        self._road_user = road_user
        self._spans = FrameSpans()
        self._sizes: tuple[tuple[int, int], tuple[int, int]] | None = None
        self._cells_ns: dict[Phase, Counter[tuple[int, int]]] = {p: Counter() for p in PHASES}
        self._sigma_px_ns, self._total_ns = 0.0, 0
        self._phase: Phase = "scanning"
        self._latest: deque[_Rest] = deque()

    def add(self, intrinsics: Intrinsics, result: FrameResult) -> None:
        """Count a frame, if the gaze rests within the image and on no mirror or instrument."""
        span_ns, gaze = self._spans.span_ns(result.stamp_ns), result.gaze
        if not (span_ns and gaze and gaze.pixel and (place := resting_place(intrinsics, gaze))):
            return
        if not (phase := self._phase_of(result)):
            return
        across, down = place
        if self._sizes is None:
            rows = math.ceil(_COLUMNS * intrinsics.height / intrinsics.width)
            self._sizes = (intrinsics.width, intrinsics.height), (_COLUMNS, rows)
        columns, rows = self._sizes[1]
        rest = _Rest(
            result.stamp_ns, gaze.pixel, (int(across * columns), int(down * rows)), span_ns
        )
        sigma_px = float(intrinsics.matrix[0, 0]) * math.radians(gaze.sigma_deg)
        self._backdate(rest, phase, sigma_px)
        self._cells_ns[phase][rest.cell] += span_ns
        self._sigma_px_ns += sigma_px * span_ns
        self._total_ns += span_ns

    def maps(self) -> PhaseMaps | None:
        """Return the maps so far, or None if the gaze has never rested within the image."""
        if self._sizes is None:
            return None
        return PhaseMaps(
            image_size=self._sizes[0],
            grid_size=self._sizes[1],
            sigma_px=self._sigma_px_ns / self._total_ns,
            cells={
                phase: [(*cell, round(ns / 1e9, 4)) for cell, ns in sorted(cells.items()) if ns]
                for phase, cells in self._cells_ns.items()
            },
        )

    def _phase_of(self, result: FrameResult) -> Phase | None:
        if self._road_user is None:
            return phase_of_look(result)
        return next((user.phase for user in result.objects if user.id == self._road_user), None)

    def _backdate(self, rest: _Rest, phase: Phase, sigma_px: float) -> None:
        """A phase begins with its fixation, but shows only once that has lasted long enough."""
        latest, longest_ns = self._latest, SHORTEST_FIXATION_S * 1e9 + rest.span_ns
        while latest and not 0 < rest.stamp_ns - latest[0].stamp_ns < longest_ns:
            latest.popleft()
        if phase != self._phase:
            for earlier in latest:
                if math.dist(earlier.pixel, rest.pixel) < sigma_px:
                    self._cells_ns[self._phase][earlier.cell] -= earlier.span_ns
                    self._cells_ns[phase][earlier.cell] += earlier.span_ns
            latest.clear()
            self._phase = phase
        latest.append(rest)
