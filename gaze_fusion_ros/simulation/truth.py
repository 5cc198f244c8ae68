"""What is true at each camera frame."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.geometry.boxes import area, intersection
from gaze_fusion_ros.simulation.scene import UNIT_CUBOID, Scene
from gaze_fusion_ros.simulation.vehicle import CAMERA, SimulatedVehicle
from gaze_fusion_ros.support.arrays import Bools, Floats

FRAME_S = 0.1
_FORECAST_S = 2.0
_SCORED_WITHIN_M, _SCORED_FROM_PX, _SCORED_VISIBLE = 50.0, 25.0, 0.7


@dataclass(frozen=True, slots=True, eq=False)
class FrameTruth:
    """Arrays by frame and by actor, in the axes of `base_link` at each frame."""

    times_s: Floats
    positions_m: Floats
    velocities_mps: Floats
    forecasts_m: Floats
    """Where each will be two seconds later."""
    boxes: Floats
    """Cut to the image, and NaN outside it."""
    outlines: Floats
    """The same before they are cut, and NaN for what reaches behind the camera."""
    visible: Floats
    """The share of each whole box that is in the image and not behind a nearer one."""
    scored: Bools
    """Near, large, whole and hardly hidden."""

    @staticmethod
    def of(scene: Scene, vehicle: SimulatedVehicle) -> FrameTruth:
        """Look at the scene through the vehicle's camera."""
        times_s = np.arange(1, scene.duration_s / FRAME_S) * FRAME_S
        states = [actor.motion.at(times_s) for actor in scene.actors]
        later = [actor.motion.at(times_s + _FORECAST_S) for actor in scene.actors]
        positions_m, forecasts_m = (
            vehicle.in_base(times_s, np.hstack([each.points(np.zeros((1, 3))) for each in motions]))
            for motions in (states, later)
        )
        velocities_mps = np.stack([each.velocities_mps for each in states], axis=1)
        velocities_mps = velocities_mps @ vehicle.rotations(times_s)[:, :2, :2]
        corners_m = [
            vehicle.in_base(times_s, state.points(UNIT_CUBOID * actor.size_m))
            for state, actor in zip(states, scene.actors, strict=True)
        ]
        whole = _outlines(np.stack(corners_m, axis=1))
        boxes = whole.clip(0, [CAMERA.lens.width, CAMERA.lens.height] * 2)
        boxes[~(boxes[..., 2:] > boxes[..., :2]).all(axis=2)] = np.nan
        ranges_m = np.linalg.norm(positions_m, axis=2)
        visible = np.array(list(map(_visible, whole, boxes, ranges_m)))
        scored = (boxes == whole).all(axis=2) & (whole[..., 3] - whole[..., 1] >= _SCORED_FROM_PX)
        scored &= (ranges_m <= _SCORED_WITHIN_M) & (visible >= _SCORED_VISIBLE)
        return FrameTruth(
            times_s,
            positions_m[..., :2],
            velocities_mps,
            forecasts_m[..., :2],
            boxes,
            whole,
            visible,
            scored,
        )


def _outlines(corners_m: Floats) -> Floats:
    """Return the box round each cuboid, or NaN for one that reaches behind the camera."""
    directions = corners_m.reshape(-1, 3) - CAMERA.base_from_camera.translation
    pixels = CAMERA.pixels(directions).reshape(*corners_m.shape[:3], 2)
    return np.concatenate([pixels.min(axis=2), pixels.max(axis=2)], axis=2)


def _visible(whole: Floats, boxes: Floats, ranges_m: Floats) -> Floats:
    covered = np.nan_to_num(intersection(boxes, boxes)) * (ranges_m < ranges_m[:, None])
    shares: Floats = np.nan_to_num((area(boxes) - covered.max(axis=1)) / area(whole))
    return shares
