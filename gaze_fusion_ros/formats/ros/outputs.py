"""From a frame's result to the messages of `gaze_fusion_msgs`, for bags and the live node."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.formats.bags.codec import standard_types
from gaze_fusion_ros.formats.ros.packing import doubles, packed
from gaze_fusion_ros.formats.ros.topics import OUTPUT_NAMESPACE
from gaze_fusion_ros.geometry.rotations import quaternion_of
from gaze_fusion_ros.results import (
    CameraState,
    DriverWarning,
    EgoState,
    FrameResult,
    Gaze,
    RoadUser,
    Status,
)
from gaze_fusion_ros.support.arrays import Floats

_UNKNOWN_VARIANCE = 1e6
"""For what is not estimated. A zero would tell a filter that the value is exact."""

_CAMERA_STATES = get_args(CameraState)
_NO_BOX, _NO_SPOT = doubles([0] * 4), doubles([0] * 2)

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
AWARENESS = f"{OUTPUT_NAMESPACE}awareness"
AWARENESS_TYPE = f"{PACKAGE}/msg/ObjectAwarenessArray"
"""For planners. Bags leave it out, as `ROAD_USERS` holds all that it says."""
PREDICTED_ATTENTION = f"{OUTPUT_NAMESPACE}predicted_attention"
OPTIONAL_TYPES = {PREDICTED_ATTENTION: "sensor_msgs/msg/Image"}
"""Topics that have messages only where a setting asks for them."""


class Parts:
    """Builds messages from whichever classes it is given, by keyword and with exact Python types.

    `classes` has each message class under a name such as `std_msgs/msg/Header`. `sequence` turns a
    flat array into a `float64[]` or `uint8[]` field: rosbags takes it as it is, and rclpy wants
    `array.array`.
    """

    def __init__(self, classes: Mapping[str, Any], sequence: Callable[[NDArray[Any]], Any]) -> None:
        self._classes = classes
        self.sequence = sequence

    def __getitem__(self, name: str) -> Any:
        """Return the class with a name such as `std_msgs/Header`."""
        return self._classes[name.replace("/", "/msg/")]

    def time(self, time_ns: int, kind: str = "Time") -> Any:
        """Return a `Time` or a `Duration`."""
        sec, nanosec = divmod(time_ns, 10**9)
        return self[f"builtin_interfaces/{kind}"](sec=sec, nanosec=nanosec)

    def header(self, stamp_ns: int, frame: str) -> Any:
        """Return a `Header`."""
        return self["std_msgs/Header"](stamp=self.time(stamp_ns), frame_id=frame)

    def uuid(self, value: bytes) -> Any:
        """Return a `UUID`."""
        return self["unique_identifier_msgs/UUID"](uuid=np.frombuffer(value, np.uint8))

    def point(self, x: float = 0, y: float = 0, z: float = 0) -> Any:
        """Return a `Point`."""
        return self["geometry_msgs/Point"](x=float(x), y=float(y), z=float(z))

    def vector(self, x: float = 0, y: float = 0, z: float = 0) -> Any:
        """Return a `Vector3`."""
        return self["geometry_msgs/Vector3"](x=float(x), y=float(y), z=float(z))

    def quaternion(self, rotation: Floats | float) -> Any:
        """Return the `Quaternion` of a rotation matrix, or of a yaw in radians."""
        if isinstance(rotation, np.ndarray):
            x, y, z, w = quaternion_of(rotation)
        else:
            x, y, z, w = 0.0, 0.0, math.sin(rotation / 2), math.cos(rotation / 2)
        return self["geometry_msgs/Quaternion"](x=x, y=y, z=z, w=w)

    def pose(self, position: Any = (), rotation: Floats | float = 0.0) -> Any:
        """Return a `Pose`."""
        return self["geometry_msgs/Pose"](
            position=self.point(*position), orientation=self.quaternion(rotation)
        )

    def uncertain_pose(self, pose: Any, covariance: Floats) -> Any:
        """Return a `PoseWithCovariance`. See `spatial_covariance`."""
        return self["geometry_msgs/PoseWithCovariance"](
            pose=pose, covariance=spatial_covariance(covariance)
        )

    def uncertain_twist(self, velocity: Floats, yaw_rate: float, covariance: Floats) -> Any:
        """Return a `TwistWithCovariance` in the plane. See `spatial_covariance`."""
        twist = self["geometry_msgs/Twist"](
            linear=self.vector(*velocity), angular=self.vector(z=yaw_rate)
        )
        return self["geometry_msgs/TwistWithCovariance"](
            twist=twist, covariance=spatial_covariance(covariance)
        )


@cache
def bag_parts() -> Parts:
    """Return the parts that are made of rosbags' classes."""
    return Parts(standard_types().types, np.asarray)


def spatial_covariance(planar: Floats) -> Floats:
    """Return ROS's 36 numbers for each covariance of x, y and yaw, of x and y, or of nothing."""
    axes, stack = np.array([0, 1, 5])[: planar.shape[-1]], planar.shape[:-2]
    covariance = np.tile(np.eye(6) * _UNKNOWN_VARIANCE, (*stack, 1, 1))
    covariance[..., axes[:, None], axes] = planar
    return covariance.reshape(*stack, 36)


def uuid_of(user: RoadUser, prefix: bytes) -> bytes:
    """Return its source's UUID, or else one that is made up of these 8 bytes and its id.

    When a list finds a road user that only a camera saw, the list's UUID takes over at once. The
    vehicle's other nodes know no other, and would otherwise find no awareness for their object.
    """
    return user.uuid or prefix + int(user.id).to_bytes(8, "big")


class OutputConverter:
    """Builds the messages of our own types. `uuid_prefix` is that of `uuid_of`.

    Those with an entry for each road user come serialised, as `bytes`.
    """

    def __init__(self, parts: Parts, settings: Settings, uuid_prefix: bytes = bytes(8)) -> None:
        self._parts, self._uuid_prefix = parts, uuid_prefix
        self._base_frame = settings.vehicle.base_frame

    def convert(self, result: FrameResult, camera_frame: str) -> Iterator[tuple[str, Any]]:
        """Yield each topic and its message. The warnings come before anything else is built."""
        yield WARNINGS, self.warnings(result)
        yield from self.others(result, camera_frame)

    def others(self, result: FrameResult, camera_frame: str) -> Iterator[tuple[str, Any]]:
        """Yield all but the warnings."""
        parts = self._parts
        header = parts.header(result.stamp_ns, self._base_frame)
        yield ROAD_USERS, self._road_users(result)
        yield GAZE, self._gaze(parts.header(result.stamp_ns, camera_frame), result.gaze)
        yield STATUS, self._status(header, result.status)
        if result.ego:
            yield EGO, self._ego(header, result.ego)
        if predicted := result.predicted_attention:
            in_camera = parts.header(result.stamp_ns, camera_frame)
            yield PREDICTED_ATTENTION, self._float_image(in_camera, predicted.map)

    def warnings(self, result: FrameResult) -> Any:
        """Return the message of `WARNINGS`."""
        array = self._parts[f"{PACKAGE}/DriverWarningArray"]
        users = {user.id: user for user in result.objects} if result.warnings else {}
        return array(
            header=self._parts.header(result.stamp_ns, self._base_frame),
            mode=constant(array, "MODE", result.mode),
            warnings=[self._warning(warning, users[warning.id]) for warning in result.warnings],
        )

    def awareness(self, result: FrameResult) -> bytes:
        """Return the message of `AWARENESS`, serialised."""
        parts = bag_parts()
        message = parts[f"{PACKAGE}/ObjectAwareness"]
        empty = parts[f"{PACKAGE}/ObjectAwarenessArray"](
            header=parts.header(result.stamp_ns, self._base_frame), objects=[]
        )
        entries = (
            {
                "road_user_id": user.id,
                "object_id": uuid_of(user, self._uuid_prefix),
                "object_id_is_from_source": user.uuid is not None,
                "has_awareness": user.awareness is not None,
                "awareness": user.awareness or 0,
                "phase": constant(message, "PHASE", user.phase or "none"),
                "collision_probability": user.collision_probability,
                "has_ttc": user.ttc_s is not None,
                "ttc_s": user.ttc_s or 0,
            }
            for user in result.objects
        )
        return packed(empty, entries)

    def _warning(self, warning: DriverWarning, user: RoadUser) -> Any:
        message = self._parts[f"{PACKAGE}/DriverWarning"]
        return message(
            road_user_id=int(warning.id),
            level=constant(message, "LEVEL", warning.level),
            ttc_s=float(warning.ttc_s),
            reason=warning.reason,
            uuid=self._parts.uuid(uuid_of(user, self._uuid_prefix)),
            label=_label(self._parts[f"{PACKAGE}/RoadUser"], user),
            bearing_rad=float(warning.bearing_rad),
            side=constant(message, "SIDE", warning.side),
            range_m=float(warning.range_m),
        )

    def _road_users(self, result: FrameResult) -> bytes:
        parts = bag_parts()
        empty = parts[f"{PACKAGE}/RoadUserArray"](
            header=parts.header(result.stamp_ns, self._base_frame),
            velocities_are_relative=result.status.ego != "ok",
            road_users=[],
        )
        message = parts[f"{PACKAGE}/RoadUser"]
        return packed(empty, [self._road_user(message, user) for user in result.objects])

    def _road_user(self, message: Any, user: RoadUser) -> dict[str, Any]:
        return {
            "id": user.id,
            "label": _label(message, user),
            "score": user.score,
            "seen": user.seen,
            "has_box": user.box is not None,
            "box_px": _NO_BOX if user.box is None else doubles(user.box),
            "position_m": doubles(user.position_m),
            "velocity_mps": doubles(user.velocity_mps),
            "covariance": doubles(user.covariance),
            "size_m": doubles(user.size_m),
            "heading_rad": user.heading_rad,
            "path_step_s": user.path[1, 0],
            "path_m": doubles(user.path[:, 1:]),
            "path_covariance_m2": doubles(user.path_covariance),
            "has_ttc": user.ttc_s is not None,
            "ttc_s": user.ttc_s or 0,
            "has_awareness": user.awareness is not None,
            "awareness": user.awareness or 0,
            "phase": constant(message, "PHASE", user.phase or "none"),
            "has_gaze_spot": user.gaze_spot is not None,
            "gaze_spot": _NO_SPOT if user.gaze_spot is None else doubles(user.gaze_spot),
            "has_predicted_attention": user.predicted_attention is not None,
            "predicted_attention": user.predicted_attention or 0,
            "collision_probability": user.collision_probability,
            "uuid": uuid_of(user, self._uuid_prefix),
            "uuid_is_from_source": user.uuid is not None,
            "sources": _source_bits(message, user.sources),
        }

    def _float_image(self, header: Any, values: Floats) -> Any:
        rows = np.ascontiguousarray(values, "<f4").view(np.uint8)
        return self._parts["sensor_msgs/Image"](
            header=header,
            height=values.shape[0],
            width=values.shape[1],
            encoding="32FC1",
            is_bigendian=0,
            step=rows.shape[1],
            data=self._parts.sequence(rows.ravel()),
        )

    def _gaze(self, header: Any, gaze: Gaze | None) -> Any:
        message = self._parts[f"{PACKAGE}/Gaze"]
        gaze = gaze or Gaze(pixel=None, sigma_deg=0.0, event="lost")
        return message(
            header=header,
            has_pixel=gaze.pixel is not None,
            pixel=np.array(gaze.pixel or (0, 0), dtype=float),
            direction_deg=np.array(gaze.direction_deg or (0, 0), dtype=float),
            sigma_deg=float(gaze.sigma_deg),
            region=gaze.region or "",
            slip_deg=float(gaze.slip_deg),
            event=constant(message, "EVENT", gaze.event),
            off_road=bool(gaze.off_road.now),
            look_away_s=gaze.off_road.look_s,
            off_road_in_30_s=gaze.off_road.in_30_s,
            distraction=constant(message, "DISTRACTION", gaze.off_road.distraction or "none"),
        )

    def _status(self, header: Any, status: Status) -> Any:
        message = self._parts[f"{PACKAGE}/InputStatus"]
        return message(
            header=header,
            gaze=constant(message, "STATE", status.gaze),
            ego=constant(message, "STATE", status.ego),
            camera=constant(message, "CAMERA", status.camera),
            sources=[
                self._parts[f"{PACKAGE}/SourceStatus"](
                    role=role,
                    state=constant(
                        message, "CAMERA" if state in _CAMERA_STATES else "STATE", state
                    ),
                )
                for role, state in status.sources
            ],
        )

    def _ego(self, header: Any, ego: EgoState) -> Any:
        message = self._parts[f"{PACKAGE}/EgoState"]
        return message(
            header=header,
            pose=self._parts.pose(ego.world_from_base.translation, ego.world_from_base.rotation),
            velocity_mps=np.array(ego.velocity_mps, float),
            yaw_rate_rps=float(ego.yaw_rate_rps),
            acceleration_mps2=float(ego.acceleration_mps2),
            source=constant(message, "SOURCE", ego.source),
        )


@cache
def constant(message_class: Any, group: str, value: str) -> int:
    """Look a number up in the message's definition: `re-evaluating` is `PHASE_RE_EVALUATING`."""
    number: int = getattr(message_class, f"{group}_{value.upper().replace('-', '_')}")
    return number


def _label(message_class: Any, user: RoadUser) -> int:
    return constant(message_class, "LABEL", user.label.text if user.is_classified else "unknown")


@cache
def _source_bits(message_class: Any, roles: tuple[str, ...]) -> int:
    return sum(constant(message_class, "SOURCE", role) for role in roles)
