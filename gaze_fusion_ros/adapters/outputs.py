"""From a frame's result to the messages of `gaze_fusion_msgs`, for bags and the live node alike."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias

import cv2
import numpy as np

from gaze_fusion_ros.adapters.roles import OUTPUT_NAMESPACE
from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.results import DriverWarning, EgoState, FrameResult, Gaze, RoadUser, Status

StudyMode: TypeAlias = Literal["gaze-aware", "gaze-blind", "shadow"]

PACKAGE = "gaze_fusion_msgs"
WARNINGS = f"{OUTPUT_NAMESPACE}warnings"
ROAD_USERS = f"{OUTPUT_NAMESPACE}road_users"
GAZE = f"{OUTPUT_NAMESPACE}gaze"
STATUS = f"{OUTPUT_NAMESPACE}status"
EGO = f"{OUTPUT_NAMESPACE}ego"
OUTPUT_TYPES = {
    WARNINGS: f"{PACKAGE}/msg/DriverWarningArray",
    ROAD_USERS: f"{PACKAGE}/msg/RoadUserArray",
    GAZE: f"{PACKAGE}/msg/Gaze",
    STATUS: f"{PACKAGE}/msg/InputStatus",
    EGO: f"{PACKAGE}/msg/EgoState",
}


class OutputConverter:
    """Builds messages from whichever classes it is given, by keyword and with exact Python types.

    `classes` has each message class under a name such as `std_msgs/msg/Header`. `sequence` turns a
    flat array into a `float64[]` field: rosbags takes it as it is, and rclpy wants `array.array`.
    """

    def __init__(
        self,
        classes: Mapping[str, Any],
        sequence: Callable[[Floats], Any],
        *,
        base_frame: str,
        camera_frame: str,
        mode: StudyMode = "gaze-aware",
    ) -> None:
        self._classes = classes
        self._sequence = sequence
        self._base_frame = base_frame
        self._camera_frame = camera_frame
        self._mode = mode

    def convert(self, result: FrameResult) -> dict[str, Any]:
        """Return the message of each topic, warnings first."""
        header = self._header(result.stamp_ns, self._base_frame)
        messages = {
            WARNINGS: self._warnings(header, result.warnings),
            ROAD_USERS: self._classes[OUTPUT_TYPES[ROAD_USERS]](
                header=header,
                velocities_are_relative=result.status.ego != "ok",
                road_users=[self._road_user(user) for user in result.objects],
            ),
            GAZE: self._gaze(self._header(result.stamp_ns, self._camera_frame), result.gaze),
            STATUS: self._status(header, result.status),
        }
        if result.ego:
            messages[EGO] = self._ego(header, result.ego)
        return messages

    def _header(self, stamp_ns: int, frame: str) -> Any:
        sec, nanosec = divmod(stamp_ns, 10**9)
        stamp = self._classes["builtin_interfaces/msg/Time"](sec=sec, nanosec=nanosec)
        return self._classes["std_msgs/msg/Header"](stamp=stamp, frame_id=frame)

    def _warnings(self, header: Any, warnings: tuple[DriverWarning, ...]) -> Any:
        array = self._classes[OUTPUT_TYPES[WARNINGS]]
        message = self._classes[f"{PACKAGE}/msg/DriverWarning"]
        return array(
            header=header,
            mode=_constant(array, "MODE", self._mode),
            warnings=[
                message(
                    road_user_id=int(warning.id),
                    level=_constant(message, "LEVEL", warning.level),
                    ttc_s=float(warning.ttc_s),
                    reason=warning.reason,
                )
                for warning in warnings
            ],
        )

    def _road_user(self, user: RoadUser) -> Any:
        message = self._classes[f"{PACKAGE}/msg/RoadUser"]
        return message(
            id=int(user.id),
            label=_constant(message, "LABEL", user.label.name),
            score=float(user.score),
            seen=bool(user.seen),
            has_box=user.box is not None,
            box_px=np.zeros(4) if user.box is None else _flat(user.box),
            position_m=_flat(user.position_m),
            velocity_mps=_flat(user.velocity_mps),
            covariance=_flat(user.covariance),
            size_m=_flat(user.size_m),
            heading_rad=float(user.heading_rad),
            path_step_s=float(user.path[1, 0]),
            path_m=self._sequence(_flat(user.path[:, 1:])),
            path_covariance_m2=self._sequence(_flat(user.path_covariance)),
            has_ttc=user.ttc_s is not None,
            ttc_s=float(user.ttc_s or 0),
            has_awareness=user.awareness is not None,
            awareness=float(user.awareness or 0),
            phase=_constant(message, "PHASE", user.phase or "none"),
        )

    def _gaze(self, header: Any, gaze: Gaze | None) -> Any:
        message = self._classes[OUTPUT_TYPES[GAZE]]
        gaze = gaze or Gaze(pixel=None, sigma_deg=0.0, event="lost")
        return message(
            header=header,
            has_pixel=gaze.pixel is not None,
            pixel=np.array(gaze.pixel or (0, 0), dtype=float),
            sigma_deg=float(gaze.sigma_deg),
            event=_constant(message, "EVENT", gaze.event),
        )

    def _status(self, header: Any, status: Status) -> Any:
        message = self._classes[OUTPUT_TYPES[STATUS]]
        return message(
            header=header,
            gaze=_constant(message, "STATE", status.gaze),
            ego=_constant(message, "STATE", status.ego),
        )

    def _ego(self, header: Any, ego: EgoState) -> Any:
        place = dict(zip("xyz", _flat(ego.world_from_base.translation).tolist(), strict=True))
        turn = dict(zip("xyzw", _quaternion(ego.world_from_base.rotation), strict=True))
        return self._classes[OUTPUT_TYPES[EGO]](
            header=header,
            pose=self._classes["geometry_msgs/msg/Pose"](
                position=self._classes["geometry_msgs/msg/Point"](**place),
                orientation=self._classes["geometry_msgs/msg/Quaternion"](**turn),
            ),
            velocity_mps=_flat(ego.velocity_mps),
            yaw_rate_rps=float(ego.yaw_rate_rps),
            acceleration_mps2=float(ego.acceleration_mps2),
        )


def _constant(message_class: Any, group: str, value: str) -> int:
    """Look a number up in the message's definition: `re-evaluating` is `PHASE_RE_EVALUATING`."""
    number: int = getattr(message_class, f"{group}_{value.upper().replace('-', '_')}")
    return number


def _flat(values: Floats) -> Floats:
    return np.asarray(values, dtype=np.float64).ravel()


def _quaternion(rotation: Floats) -> list[float]:
    """Return x, y, z and w, by way of the rotation vector."""
    vector = cv2.Rodrigues(rotation)[0].ravel().tolist()
    angle = math.hypot(*vector)
    scale = math.sin(angle / 2) / angle if angle else 0.0
    return [*(scale * part for part in vector), math.cos(angle / 2)]
