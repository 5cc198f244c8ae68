"""A small view from above, for the road users that the picture cannot show."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gaze_fusion_ros.display.canvas import INK, WHITE, Canvas, Colour
from gaze_fusion_ros.results import RoadUser
from gaze_fusion_ros.support.arrays import Floats

_RANGE_M = 40
_SIDE_SHARE = 0.3  # Of the picture's shorter side.
_RINGS_M = (20, 40)
_RING: Colour = (110, 104, 100)
_AROUND = np.linspace(0, 2 * np.pi, 49)
_OWN_VEHICLE_M = np.array([[-1, 1.3], [3.7, 0], [-1, -1.3], [-1, 1.3]])


class ViewFromAbove:
    """The vehicle heads up. Making one keeps its place free of the labels that follow."""

    def __init__(self, canvas: Canvas, right: float, bottom: float) -> None:
        side = round(_SIDE_SHARE * min(canvas.width, canvas.height))
        left, top = max(round(right) - side, 0), max(round(bottom) - side, 0)
        canvas.reserve(left, top, left + side, top + side)
        self._canvas, self._window = canvas, (slice(top, top + side), slice(left, left + side))
        self._middle = np.array([left, top]) + side / 2
        self._px_per_m = 0.45 * side / _RANGE_M

    def draw(self, users: Sequence[tuple[RoadUser, Colour, bool]]) -> None:
        """Draw each in its colour, the first on top. One that is warned of shows at any range."""
        canvas = self._canvas
        canvas.picture[self._window] = canvas.picture[self._window] // 8 + INK
        circle = np.column_stack([np.cos(_AROUND), np.sin(_AROUND)])
        canvas.strokes([self._pixels(ring_m * circle) for ring_m in _RINGS_M], _RING, 1, halo=False)
        canvas.strokes([self._pixels(_OWN_VEHICLE_M)], WHITE, 2, halo=False)
        for user, colour, is_warned_of in reversed(users):
            if is_warned_of or np.hypot(*user.position_m) <= _RANGE_M:
                # The tail is its way in the last second.
                place, earlier = self._pixels(user.position_m - np.outer([0, 1], user.velocity_mps))
                canvas.strokes([np.array([earlier, place])], colour, 1.5, halo=False)
                canvas.dot(place, colour, 13 if is_warned_of else 6)

    def _pixels(self, places_m: Floats) -> Floats:
        """What is out of range is brought to the outer ring."""
        reach = np.maximum(np.hypot(*places_m.T) / _RANGE_M, 1)
        pixels: Floats = self._middle - self._px_per_m * places_m[:, ::-1] / reach[:, None]
        return pixels
