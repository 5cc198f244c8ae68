"""Where the driver looked around one frame, as a map over that frame's image."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.detection.attention.features import even_places
from gaze_fusion_ros.geometry.angles import unit_vector
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.results import FrameResult

WINDOW_S = 0.5
"""On each side of the frame. Together that is about three fixations."""
# The paper smooths fixations by one degree, the fovea's radius. No tracker is surer than that.
_LEAST_SIGMA_DEG = 1.0


@dataclass(frozen=True, slots=True, eq=False)
class GazeMap:
    """A sum of Gaussians. Each has its look's duration as its volume, so a vague one is low."""

    centres: Floats
    sigmas: Floats
    """Both are rows of across and down, in shares of the image."""
    durations_s: Floats

    @staticmethod
    def of(
        camera: Camera, moment: FrameResult, around: Iterable[tuple[float, FrameResult]]
    ) -> GazeMap | None:
        """Take the nearby frames, each with its duration. None if no look is within the image."""
        rows = [
            (*pixel, math.radians(max(gaze.sigma_deg, _LEAST_SIGMA_DEG)), span_s)
            for span_s, result in around
            if span_s and (gaze := result.gaze) and (pixel := _carried(camera, result, moment))
        ]
        looks, lens = np.array(rows).reshape(-1, 4), camera.lens
        size = np.array([lens.width, lens.height])
        centres = (looks[:, :2] + 0.5) / size
        inside = ((centres >= 0) & (centres < 1)).all(axis=1)
        if not inside.any():
            return None
        sigmas = looks[:, 2:3] * lens.matrix.diagonal()[:2] / size
        return GazeMap(centres[inside], sigmas[inside], looks[inside, 3])

    @property
    def seconds(self) -> float:
        """How long the gaze rested within the image."""
        return float(self.durations_s.sum())

    def heat(self, rows: int, columns: int) -> Floats:
        """Return the map at this size, with a peak of 1."""
        across, down = self._profiles(0, columns), self._profiles(1, rows)
        heat: Floats = ((down.T * self.durations_s) @ across).astype(np.float32)
        return heat / float(heat.max())

    def _profiles(self, axis: int, count: int) -> Floats:
        # Half a cell at least, or a coarse grid could miss a look altogether.
        sigmas = np.maximum(self.sigmas[:, axis, None], 0.5 / count)
        offsets = even_places(count) - self.centres[:, axis, None]
        profiles: Floats = np.exp(-0.5 * (offsets / sigmas) ** 2) / sigmas
        return profiles


def _carried(camera: Camera, then: FrameResult, now: FrameResult) -> tuple[float, float] | None:
    """Return where that which was looked at `then` is `now`. None unless the gaze was resting."""
    gaze = then.gaze
    if not (gaze and gaze.pixel and gaze.direction_deg) or gaze.event == "saccade" or gaze.region:
        return None
    if (shift_px := _shift_of_road_user(then, now)) is not None:
        x, y = (gaze.pixel + shift_px).tolist()
        return x, y
    # The depth of anything else is unknown, so only the vehicle's turning can be taken out.
    direction = unit_vector(*map(math.radians, gaze.direction_deg))
    if then.ego and now.ego:
        direction = (
            now.ego.world_from_base.rotation.T @ then.ego.world_from_base.rotation @ direction
        )
    x, y = camera.pixels(direction[None])[0].tolist()
    return (x, y) if math.isfinite(x + y) else None


def _shift_of_road_user(then: FrameResult, now: FrameResult) -> Floats | None:
    """Return how far the spot that was looked at has moved, if it is on a box in both frames."""
    before = next((user for user in then.objects if user.gaze_spot), None)
    after = next((user for user in now.objects if before and user.id == before.id), None)
    if before is None or after is None or before.box is None or after.box is None:
        return None
    moved = after.box - before.box
    shift_px: Floats = moved[:2] + np.array(before.gaze_spot) * (moved[2:] - moved[:2])
    return shift_px
