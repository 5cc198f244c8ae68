"""Decides which images the detector searches, and at which rows it looks for far road users.

Both depend only on stamps and on earlier images, so they are the same with any number of workers.
"""

from __future__ import annotations

import math
from queue import SimpleQueue

import numpy as np

from gaze_fusion_ros.geometry.boxes import turned_points, turned_size
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.support.arrays import Floats

_DUE_SHARE = 0.9
"""Of the period. It lets every frame of a camera at just that rate through, despite jitter."""
_BELOW_TOP = 0.2
"""A camera behind a windscreen sees the horizon about this share down a car's or a person's box."""
_LEAST_BOXES, _MOST_BOXES = 3, 300
_SLACK = 0.08
"""In heights of the band. The camera's own horizon holds while the boxes' is this close to it."""


class Schedule:
    """Picks images at about `rate_hz`, which may be infinite."""

    def __init__(self, rate_hz: float) -> None:
        self._interval_ns = _DUE_SHARE * 1e9 / rate_hz
        self._last_ns = -math.inf

    def picks(self, stamp_ns: int) -> bool:
        """Take the next image's stamp. After a step back in time, the schedule starts anew."""
        is_due = not 0 <= stamp_ns - self._last_ns < self._interval_ns
        if is_due:
            self._last_ns = stamp_ns
        return is_due


class Focus:
    """Which way is up in one image, and where its horizon is. It serves for one search.

    `horizon` is in 0 to 1 of the upright image's rows, and `quarter_turns` lead anticlockwise to
    that image. `earlier` is the focus of the image before, which another worker may still be on.
    """

    def __init__(
        self, horizon: float = 0.5, quarter_turns: int = 0, earlier: Focus | None = None
    ) -> None:
        self.horizon, self.quarter_turns = horizon, quarter_turns
        self._earlier = earlier
        self._rows: SimpleQueue[Floats] = SimpleQueue()
        self._has_passed_on = False

    def corrected_horizon(self, boxes: Floats, band_height: float) -> float:
        """Return the horizon, moved as far as the road users in this and earlier images demand.

        Tall boxes are left out: they are near, and say little of where the far ones are.
        """
        tops, heights = boxes[:, 1], boxes[:, 3] - boxes[:, 1]
        rows = self._pass_on((tops + _BELOW_TOP * heights)[heights < band_height])
        if len(rows) < _LEAST_BOXES:
            return self.horizon
        seen, slack = float(np.median(rows)), _SLACK * band_height
        return min(max(self.horizon, seen - slack), seen + slack)

    def close(self) -> None:
        """Let the next image go on, even if this one could not be searched."""
        if not self._has_passed_on:
            self._pass_on(np.empty(0))

    def _pass_on(self, rows: Floats) -> Floats:
        if self._earlier:
            rows = np.append(self._earlier._rows.get(), rows)[-_MOST_BOXES:]  # noqa: SLF001
        self._earlier, self._has_passed_on = None, True
        self._rows.put(rows)
        return rows


class Aim:
    """Gives each searched image its focus, in order. Each focus must be closed."""

    def __init__(self) -> None:
        self._last: Focus | None = None

    def focus(self, camera: Camera) -> Focus:
        """Return the focus of this camera's next image."""
        last, turns = self._last, camera.quarter_turns
        earlier = last if last and last.quarter_turns == turns else None
        self._last = Focus(_horizon_of(camera), turns, earlier)
        return self._last


def _horizon_of(camera: Camera) -> float:
    level_axis = camera.base_from_camera.rotation[:, 2] * [1, 1, 0]
    size, turns = (camera.lens.width, camera.lens.height), camera.quarter_turns
    row_px = float(turned_points(camera.pixels(level_axis[None]), size, turns)[0, 1])
    # A camera that faces away from the horizon has its middle for it.
    return 0.5 if math.isnan(row_px) else row_px / turned_size(size, turns)[1]
