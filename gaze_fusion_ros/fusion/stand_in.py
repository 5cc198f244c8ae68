"""The frame that stands in for the main camera's, where a list or another camera gives a result."""

from __future__ import annotations

import numpy as np

from gaze_fusion_ros.config import VehicleSettings
from gaze_fusion_ros.geometry.camera import BASE_FROM_OPTICAL, Camera, Intrinsics
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.results import CameraState
from gaze_fusion_ros.samples import Detections, Frame
from gaze_fusion_ros.support.arrays import Floats

# A pinhole that sees 90 degrees across, straight ahead.
_LENS = Intrinsics(
    1280, 720, np.array([[640.0, 0, 640], [0, 640, 360], [0, 0, 1]]), "plumb_bob", np.zeros(5)
)
# Where a car's driver has their eyes, until a tracker says: behind the front bumper, and how high.
_EYES_M = 2.2, 1.25
# The eyes may move this far before the virtual camera follows. At 10 m that is 0.3 degrees.
_PLAY_M = 0.05


class StandIn:
    """Its camera is the main one as that was last, or else a virtual one at the driver's eyes."""

    def __init__(self, vehicle: VehicleSettings) -> None:
        self.real: Camera | None = None
        self._virtual = _camera_at(np.array([vehicle.front_m - _EYES_M[0], 0, _EYES_M[1]]))

    @property
    def state(self) -> CameraState:
        """The main camera's, at such a frame."""
        return "lost" if self.real else "absent"

    def follow_eyes(self, origin_m: Floats) -> None:
        """Take the start of a gaze ray, so that near road users have no parallax against it."""
        if (
            not self.real
            and abs(origin_m - self._virtual.base_from_camera.translation).max() > _PLAY_M
        ):
            self._virtual = _camera_at(origin_m.astype(float))

    def frame(self, stamp_ns: int, source: str) -> Frame:
        """Return a frame in which nothing is seen."""
        camera = self.real or self._virtual
        return Frame(stamp_ns, camera, Detections.none(), source=source, is_stand_in=True)


def _camera_at(place_m: Floats) -> Camera:
    return Camera(_LENS, Rigid(BASE_FROM_OPTICAL, place_m))
