"""From what a head-worn tracker sees to gaze in the vehicle's axes. It runs ahead of the core."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from gaze_fusion_ros.config import GazeSettings
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.eye.calibration.model import Calibration, angles_of, direction_of
from gaze_fusion_ros.eye.frozen import FROZEN_GAZE, Repeats, is_same_picture
from gaze_fusion_ros.eye.head.matching import FlatView
from gaze_fusion_ros.eye.head.registration import REACH_NS, HeadPose, HeadRegistration
from gaze_fusion_ros.eye.line_of_sight import LineOfSight, SlipEstimator
from gaze_fusion_ros.geometry.angles import azimuth_elevation
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.geometry.stamped import StampedBuffer
from gaze_fusion_ros.results import EgoState
from gaze_fusion_ros.samples import (
    DISORDER_NS,
    LEAD_NS,
    Frame,
    GazeRay,
    GlassesSample,
    HeadGaze,
    SceneImage,
)
from gaze_fusion_ros.support.arrays import Floats

# A look waits this long for a scene image that is late.
_LATE_SCENE_NS = 300_000_000
# No head needs more than 60 scene images a second. More would push out those that the road
# camera's next frame needs, since only so many are kept.
_SCENE_EVERY_NS = 14_000_000
# Looks closer together than this are one, as when both eye cameras share a trigger.
_SAME_LOOK_NS = 500_000
# With a head less sure than this, not even a look away is known.
_VAGUEST_RAD = math.radians(8)
# A look over the shoulder ends sooner than this.
_LONG_LOST_NS = 3_000_000_000
_CAPACITY = 4096


class Glasses:
    """Give it the glasses' samples as they arrive, and each road frame."""

    def __init__(self, settings: GazeSettings, calibration: Calibration | None) -> None:
        self._settings = settings
        self._registration = HeadRegistration()
        self._waiting = StampedBuffer[HeadGaze](_CAPACITY)
        self._look_ns = 0
        """When the last of them began."""
        self._repeats = Repeats[list[float]]()
        self.is_worn = False
        """Until a look has come, scene images are not worth decoding."""
        self._scene_ns = self._frame_ns = -DISORDER_NS - 1
        self._placed_ns: int | None = None
        self._scene_repeats = Repeats(is_same_picture)
        self._obstacle: str | None = None
        self.use(calibration)

    def use(self, calibration: Calibration | None) -> None:
        """Change the calibration, as for a new driver or a new fitting."""
        self.calibration = calibration
        self._line_of_sight = LineOfSight(calibration)
        self._slip = SlipEstimator(self._settings.max_slip_deg)

    @property
    def advice(self) -> list[str]:
        """A cause and a remedy for each thing that spoils the gaze just now."""
        advice = [self._obstacle] if self._obstacle else []
        if self._slip.is_past_bound:
            advice.append("The glasses have slipped too far to be corrected. Calibrate again.")
        return advice

    @property
    def follows_pupils(self) -> bool:
        """Whether gaze comes from calibrated pupils, which overrule any other."""
        return self.is_worn and self.calibration is not None and self.calibration.uses_pupils

    @property
    def why_head_is_lost(self) -> str | None:
        """A cause and a remedy, once the head has been unknown for some seconds."""
        return self._obstacle if self._is_long_lost() else None

    def add(self, sample: GlassesSample) -> None:
        """Take a sample, or raise `BadMessageError`."""
        if isinstance(sample, SceneImage):
            self._add_scene(sample)
        elif look := self._line_of_sight.of(sample):
            self.is_worn = True
            self._add_look(look)

    def complete(self, frame: Frame, ego: EgoState | None) -> Frame:
        """Return the frame with the looks that are due. `ego` is from the frame before."""
        if frame.stamp_ns < self._frame_ns - DISORDER_NS:
            self._registration, self._scene_ns = HeadRegistration(), -DISORDER_NS - 1
        elif frame.stamp_ns <= self._frame_ns:
            return frame
        self._frame_ns = frame.stamp_ns
        self._registration.add_road(frame)
        scene = self._registration.view()
        if scene or self._placed_ns is None or self._placed_ns > frame.stamp_ns:
            self._placed_ns = frame.stamp_ns
        self._obstacle = self._find_obstacle(frame)
        rays = tuple(self._ray(look, frame.camera, ego) for look in self._due())
        return replace(frame, rays=rays, scene=scene)

    def _add_look(self, look: HeadGaze) -> None:
        # A repeat is no new look. Once the head's motion is added, the core could no longer tell.
        if look.direction is not None:
            held_s = self._repeats.take(look.stamp_ns, look.direction.tolist())
            if held_s > self._settings.lost_after_s:
                raise BadMessageError(FROZEN_GAZE, "the tracker repeats one value; restart it")
            if held_s:
                return
        if self._waiting and abs(look.stamp_ns - self._look_ns) < _SAME_LOOK_NS:
            self._waiting.replace_last(look)
        else:
            self._look_ns = look.stamp_ns
            self._waiting.add(look)

    def _add_scene(self, scene: SceneImage) -> None:
        if not self.is_worn:
            return
        if scene.stamp_ns < self._scene_ns - DISORDER_NS:
            self._registration = HeadRegistration()
        elif scene.stamp_ns <= self._scene_ns:
            raise BadMessageError("scene image out of order", "it is not later than the last")
        elif scene.stamp_ns - self._scene_ns < _SCENE_EVERY_NS:
            return
        image = scene.decode(FlatView.of(scene.intrinsics).allowed_shrink)
        # A frozen picture would pass for a head that keeps still.
        if self._scene_repeats.take(scene.stamp_ns, image):
            raise BadMessageError(
                "frozen scene image", "it is the last one again; if that lasts, restart the camera"
            )
        self._scene_ns = scene.stamp_ns
        self._registration.add_scene(scene.stamp_ns, image, scene.intrinsics)

    def _due(self) -> list[HeadGaze]:
        """Take out the looks that a scene image covers, and those for which none will come."""
        now_ns, latest_ns = self._frame_ns, self._registration.latest_ns
        since_ns = now_ns
        if latest_ns is not None and now_ns - latest_ns <= _LATE_SCENE_NS:
            since_ns = min(latest_ns + REACH_NS, now_ns)
        return self._waiting.keep_between(since_ns + 1, now_ns + LEAD_NS)

    def _ray(self, look: HeadGaze, camera: Camera, ego: EgoState | None) -> GazeRay:
        pose = None if look.direction is None else self._registration.pose(look.stamp_ns)
        if pose is None or look.direction is None:
            return GazeRay(look.stamp_ns, None)
        slip, in_scene = self._slip, look.direction
        if pose.is_sure:
            measured = azimuth_elevation((pose.base_from_scene @ in_scene)[None])[0]
            slip.observe(look.stamp_ns, np.degrees(measured), ego)
        if slip.slip_deg:
            # Left and up in the vehicle are against right and down in the camera.
            in_scene = direction_of(angles_of(in_scene) - slip.correction_deg)
        direction = pose.base_from_scene @ in_scene
        if not (pose.is_sure or _is_surely_away(direction, pose, camera)):
            return GazeRay(look.stamp_ns, None)
        eye_deg = look.sigma_deg or self._settings.sigma_deg
        sigma_deg = math.hypot(eye_deg, math.degrees(pose.sigma_rad), slip.slip_deg / 2)
        return GazeRay(look.stamp_ns, direction, sigma_deg, slip.slip_deg)

    def _find_obstacle(self, frame: Frame) -> str | None:
        remedy = "or set gaze.fixed_map for a head that stays still."
        if frame.image is None:
            return f"Gaze from glasses needs the road camera's images. Choose them, {remedy}"
        if abs(frame.stamp_ns - self._scene_ns) > LEAD_NS:
            return f"The glasses need fresh scene images on the camera's clock. Send them, {remedy}"
        if self._is_long_lost():
            return (
                "The scene images do not match the road camera's. Check that both show a lit road, "
                "that both lenses are calibrated, and that their stamps agree to some 50 ms."
            )
        return None

    def _is_long_lost(self) -> bool:
        return self._placed_ns is not None and self._frame_ns - self._placed_ns > _LONG_LOST_NS


def _is_surely_away(direction: Floats, pose: HeadPose, camera: Camera) -> bool:
    """Tell whether a look lies outside the road camera's view, however the head may be off."""
    intrinsics = camera.lens
    corners = intrinsics.rays(np.array([[0.0, 0.0], [intrinsics.width, intrinsics.height]]))
    low_deg, high_deg = np.degrees(np.arctan(corners[:, :2]))
    angles_deg = angles_of(direction @ camera.base_from_camera.rotation)
    outside_deg = np.maximum(low_deg - angles_deg, angles_deg - high_deg).max()
    return bool(pose.sigma_rad <= _VAGUEST_RAD and math.radians(outside_deg) > 2 * pose.sigma_rad)
