"""The table of inputs: each role's message types, converters, limits and QoS.

To accept another message type, add it with its converter to a role below. Bags, the live node,
`play` and the recorder all follow the table. A type that a base install of ROS lacks also needs
its definition in `_PACKAGES` of `formats/bags/codec.py`. A new role also needs a place in `ROLES`,
and a field in `config.TopicSettings`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, Literal, TypeAlias

from gaze_fusion_ros.config import TopicSettings
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.formats.images import decode_image
from gaze_fusion_ros.formats.ros.detections import DetectionReader
from gaze_fusion_ros.formats.ros.ego_messages import steering_of, turn_signal_of
from gaze_fusion_ros.formats.ros.ego_reader import EgoReader
from gaze_fusion_ros.formats.ros.gaze import EyeCamera, gaze_of, pupil_of
from gaze_fusion_ros.formats.ros.recorded_frames import RECORDED_IMAGE, RecordedImages
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.formats.ros.topics import (
    CAMERA_INFO_TYPE,
    DETECTIONS_TYPE,
    GAZE_SAMPLE_TYPE,
    GPS_FIX_TYPES,
    IMAGE_TYPES,
    POINT_TYPE,
    PUPIL_TYPE,
    STEERING_TYPES,
    TRANSFORMS_TYPE,
    TURN_SIGNAL_TYPES,
    TWIST_TYPES,
    VELOCITY_REPORT_TYPES,
)
from gaze_fusion_ros.formats.ros.transforms import frame_name, nanoseconds
from gaze_fusion_ros.samples import CameraImage, Frame, Input, SceneImage, Skipped
from gaze_fusion_ros.support import limits

Converter: TypeAlias = Callable[["_Readers", Any, int], Sequence[Input] | None]
"""Takes a message and its stamp. It may raise `BadMessageError`."""

# Seconds of samples. It bounds memory while the detector's engine is being built.
SAMPLE_BACKLOG = 4096


@dataclass(frozen=True, slots=True, eq=False)
class Role:
    """What one topic can be to us. Settings, summaries and diagnostics know it by its name."""

    name: str
    informs: Literal["camera", "gaze", "ego", "path", "rig", "display"]
    types: Mapping[str, Converter] = field(repr=False)
    """The converter of each message type."""
    is_required: bool = False
    """Whether no result can come while its topic is missing or ambiguous."""
    is_on_glasses: bool = False
    most_bytes: Mapping[str, int] = field(default_factory=dict, repr=False)
    """The live node's limit for each type whose messages exceed `limits.LIVE_SAMPLE_BYTES`."""
    qos_depth: int = 200
    """It only bridges a hiccup. Messages are dropped in the inbox, where that is counted."""
    latching: Literal["never", "as offered", "always"] = "never"
    """When the subscription's durability is transient local."""
    backlog: int | None = None
    """How many messages may wait for the live worker. None shares one queue with other samples.

    What is sent only once needs a queue of its own, so that no flood of samples pushes it out.
    """

    @property
    def has_setting(self) -> bool:
        """Whether the user can choose its topic."""
        return self.name in TopicSettings.model_fields

    @property
    def describes_rig(self) -> bool:
        """Whether it holds intrinsics or extrinsics, which may be sent only once."""
        return self.informs == "rig"

    @property
    def is_sensor(self) -> bool:
        """Whether it is a stream of stamped measurements, whose silence is an outage."""
        return self.informs not in ("rig", "display")

    @property
    def takes_images(self) -> bool:
        """Whether its messages may be images."""
        return not self.types.keys().isdisjoint(IMAGE_TYPES)


class _Readers:
    """What the converters share and remember, and those converters that need several steps."""

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.ego = EgoReader(rig)
        self.eye = cache(EyeCamera)
        self.recorded = RecordedImages()
        self._boxes = DetectionReader(rig.settings.tracking)

    def road_image(self, message: Any, stamp_ns: int) -> list[Input]:
        self.rig.add_image_frame(message.header.frame_id)
        camera = self.rig.camera()
        return [CameraImage(stamp_ns, camera, partial(decode_image, message, camera.lens))]

    def boxes(self, message: Any, stamp_ns: int) -> list[Input]:
        self.rig.add_image_frame(message.header.frame_id)
        camera = self.rig.camera()
        detections, fault = self._boxes.read(message, camera)
        frame = Frame(stamp_ns, camera, detections)
        try:
            frame = self.recorded.shown_in(frame)
        except BadMessageError as error:
            fault = fault or error
        return [Skipped(fault.cause, fault.detail), frame] if fault else [frame]

    def scene_image(self, message: Any, stamp_ns: int) -> list[Input]:
        self.rig.scene.image_frame = frame_name(message.header.frame_id)
        intrinsics = self.rig.scene.intrinsics()
        return [SceneImage(stamp_ns, intrinsics, partial(decode_image, message, intrinsics))]


def _each(types: Sequence[str], convert: Converter) -> dict[str, Converter]:
    return dict.fromkeys(types, convert)


_IMAGE_BYTES = dict.fromkeys(IMAGE_TYPES, limits.MESSAGE_BYTES)

# In the lambdas, r is the `_Readers`, m the message and ns its stamp.
CAMERA = Role(
    "camera",
    informs="camera",
    types={**_each(IMAGE_TYPES, _Readers.road_image), DETECTIONS_TYPE: _Readers.boxes},
    is_required=True,
    most_bytes={**_IMAGE_BYTES, DETECTIONS_TYPE: limits.LIVE_LIST_BYTES},
    qos_depth=5,
    backlog=1,  # Only the newest frame is worth the time.
)
CAMERA_INFO = Role(
    "camera_info",
    informs="rig",
    types={CAMERA_INFO_TYPE: lambda r, m, _: r.rig.add_camera_info(m)},
    is_required=True,  # A calibration file switches the role off.
    latching="as offered",  # Some drivers latch it, and never send it again.
    backlog=SAMPLE_BACKLOG,
)
GAZE = Role(
    "gaze",
    informs="gaze",
    types=_each((POINT_TYPE, GAZE_SAMPLE_TYPE), lambda r, m, ns: [gaze_of(m, ns, r.rig)]),
)
SCENE = Role(
    "scene",
    informs="gaze",
    types=_each(IMAGE_TYPES, _Readers.scene_image),
    is_on_glasses=True,
    most_bytes=_IMAGE_BYTES,
    qos_depth=5,
    backlog=8,  # The head is followed from each image to the next, so they wait out a slow frame.
)
SCENE_INFO = Role(
    "scene_info",
    informs="rig",
    types={CAMERA_INFO_TYPE: lambda r, m, _: r.rig.scene.add_info(m)},
    is_on_glasses=True,
    latching="as offered",
    backlog=SAMPLE_BACKLOG,
)
EYE0 = Role(
    "eye0",
    informs="gaze",
    types=_each(IMAGE_TYPES, lambda r, m, ns: [r.eye(0).read(m, ns)]),
    is_on_glasses=True,
    qos_depth=5,
)
EYE1 = Role(
    "eye1",
    informs="gaze",
    types=_each(IMAGE_TYPES, lambda r, m, ns: [r.eye(1).read(m, ns)]),
    is_on_glasses=True,
    qos_depth=5,
)
PUPIL = Role(
    "pupils",
    informs="gaze",
    types={PUPIL_TYPE: lambda _, m, ns: [pupil_of(m, ns)]},
    is_on_glasses=True,
)
FIX = Role(
    "fix",
    informs="ego",
    types={
        "sensor_msgs/msg/NavSatFix": lambda r, m, ns: [r.ego.fix(m, ns)],
        **_each(GPS_FIX_TYPES, lambda r, m, ns: [r.ego.fix(m, ns), *r.ego.track(m, ns)]),
    },
)
IMU = Role(
    "imu",
    informs="ego",
    types={"sensor_msgs/msg/Imu": lambda r, m, ns: [r.ego.imu(m, ns)]},
)
TWIST = Role(
    "twist",
    informs="ego",
    types={
        **_each(TWIST_TYPES, lambda r, m, ns: r.ego.twist(m, ns, of_receiver=False)),
        **_each(VELOCITY_REPORT_TYPES, lambda r, m, ns: [r.ego.velocity_report(m, ns)]),
    },
)
VELOCITY = Role(
    "velocity",
    informs="ego",
    types={
        **_each(TWIST_TYPES, lambda r, m, ns: r.ego.twist(m, ns, of_receiver=True)),
        **_each(GPS_FIX_TYPES, lambda r, m, ns: r.ego.track(m, ns)),
    },
)
ODOMETRY = Role(
    "odometry",
    informs="ego",
    types={"nav_msgs/msg/Odometry": lambda r, m, ns: [r.ego.odometry(m, ns)]},
)
TURN_SIGNAL = Role(
    "turn_signal",
    informs="path",
    types=_each(TURN_SIGNAL_TYPES, lambda _, m, ns: [turn_signal_of(m, ns)]),
)
STEERING = Role(
    "steering",
    informs="path",
    types=_each(
        STEERING_TYPES, lambda r, m, ns: [steering_of(m, ns, r.rig.settings.vehicle.front_axle_m)]
    ),
)
TF_STATIC = Role(
    "tf_static",
    informs="rig",
    types={TRANSFORMS_TYPE: lambda r, m, _: r.rig.add_transforms(m)},
    most_bytes={TRANSFORMS_TYPE: limits.LIVE_LIST_BYTES},
    latching="always",
    backlog=SAMPLE_BACKLOG,
)
_RECORDED_IMAGE = Role(
    RECORDED_IMAGE,
    informs="display",
    types=_each(IMAGE_TYPES, lambda r, m, _: r.recorded.add(nanoseconds(m.header.stamp), m)),
)

ROLES = {
    role.name: role
    for role in (
        *(CAMERA, CAMERA_INFO, GAZE, SCENE, SCENE_INFO, EYE0, EYE1, PUPIL),
        *(FIX, IMU, TWIST, VELOCITY, ODOMETRY, TURN_SIGNAL, STEERING, TF_STATIC, _RECORDED_IMAGE),
    )
}
INPUT_TYPES = {kind for role in ROLES.values() for kind in role.types}
EYE_ROLES = (EYE0.name, EYE1.name)
GLASSES_ROLES = tuple(name for name, role in ROLES.items() if role.is_on_glasses)


class InputConverter:
    """Checks each message once, and turns it into the vehicle's axes, live and in a replay."""

    def __init__(self, rig: Rig) -> None:
        self._readers = _Readers(rig)
        self._heard: set[str] = set()

    def convert(self, role_name: str, message: Any) -> list[Input]:
        """Return what a message decoded by rosbags gives: nothing, if it only describes the rig."""
        role = ROLES[role_name]
        try:
            stamp_ns = self._stamp_ns(role_name, message) if role.is_sensor else 0
            return list(role.types[message.__msgtype__](self._readers, message, stamp_ns) or ())
        except BadMessageError as error:
            return [Skipped(error.cause, error.detail)]

    def _stamp_ns(self, role: str, message: Any) -> int:
        # Some of Autoware's reports have a stamp and no header.
        stamp_ns = nanoseconds(getattr(message, "header", message).stamp)
        # Simulated time may start at zero. Any later zero is a header that was never filled in.
        if stamp_ns < 0 or (stamp_ns == 0 and role in self._heard):
            raise BadMessageError("no stamp", f"a {role} message is stamped {stamp_ns} ns")
        self._heard.add(role)
        return stamp_ns
