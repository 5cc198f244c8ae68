"""The table of inputs: each role's message types, converters, limits and QoS.

To accept another message type, add it with its converter to a role below. Bags, the live node,
`play` and the recorder all follow the table. A type that a base install of ROS lacks also needs
its definition in `formats/bags/layouts.py`. A new role also needs a place in `ROLES`,
and a field in `config.TopicSettings`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, Literal, TypeAlias

from gaze_fusion_ros.config import CAMERAS, TopicSettings
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.formats.images import decode_image
from gaze_fusion_ros.formats.ros.detections import DetectionReader
from gaze_fusion_ros.formats.ros.ego_messages import steering_of, turn_signal_of
from gaze_fusion_ros.formats.ros.ego_reader import EgoReader
from gaze_fusion_ros.formats.ros.gaze import EyeCamera, GazeReader, pupil_of
from gaze_fusion_ros.formats.ros.objects import UNKNOWN_FRAME, ObjectReader
from gaze_fusion_ros.formats.ros.pictures import Picture, Pictures
from gaze_fusion_ros.formats.ros.recorded_frames import RECORDED_IMAGE, RecordedImages
from gaze_fusion_ros.formats.ros.rig import MountedCamera, Rig
from gaze_fusion_ros.formats.ros.topics import (
    CAMERA_INFO_TYPE,
    DETECTED_OBJECTS_TYPES,
    DETECTIONS_3D_TYPE,
    DETECTIONS_TYPE,
    GAZE_SAMPLE_TYPE,
    GPS_FIX_TYPES,
    IMAGE_TYPES,
    PICTURE_TYPES,
    POINT_TYPE,
    PUPIL_TYPE,
    RADAR_TRACKS_TYPE,
    STEERING_TYPES,
    TRACKED_OBJECTS_TYPES,
    TRANSFORMS_TYPE,
    TURN_SIGNAL_TYPES,
    TWIST_TYPES,
    VELOCITY_REPORT_TYPES,
)
from gaze_fusion_ros.formats.ros.transform_wait import TransformWait
from gaze_fusion_ros.formats.ros.transforms import frame_name, frame_of_message, stamp_of_message
from gaze_fusion_ros.samples import (
    CameraImage,
    Frame,
    GazeRay,
    Input,
    SceneImage,
    Skipped,
)
from gaze_fusion_ros.support import limits

Converter: TypeAlias = Callable[["_Readers", Any, int], Sequence[Input] | None]
"""Takes a message and its stamp. It may raise `BadMessageError`."""

# Seconds of samples. It bounds memory while the detector's engine is being built.
SAMPLE_BACKLOG = 4096
PACKET_BACKLOG = 64
"""In place of a camera's `backlog` and `qos_depth`, where it sends video. Two seconds at 30 Hz."""


@dataclass(frozen=True, slots=True, eq=False)
class Role:
    """What one topic can be to us. Settings, summaries and diagnostics know it by its name."""

    name: str
    informs: Literal["camera", "objects", "gaze", "ego", "path", "rig", "display"]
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
        return not self.types.keys().isdisjoint(PICTURE_TYPES)


class _CameraReader:
    """One camera's images, video or boxes."""

    def __init__(self, role: str, rig: Rig) -> None:
        self.mounted: MountedCamera = rig.cameras[role]
        self.recorded = RecordedImages()
        self._role, self._pictures = role, Pictures()
        self._boxes = DetectionReader(rig.settings.tracking)

    def pictures(self, message: Any, stamp_ns: int) -> list[Input]:
        self.mounted.add_image_frame(frame_of_message(message))
        # A video is decoded even while the camera is not placed, so that it need not wait then.
        return self._images(self._pictures.read(message, stamp_ns))

    def flush(self) -> list[Input]:
        return self._images(self._pictures.flush())

    def _images(self, ready: Sequence[Picture | Skipped]) -> list[Input]:
        try:
            camera = self.mounted.camera()
        except BadMessageError as error:
            return [Skipped(error.cause, error.detail)] * len(ready)
        return [
            each
            if isinstance(each, Skipped)
            else CameraImage(
                each.stamp_ns, camera, partial(each.decode, camera.lens), source=self._role
            )
            for each in ready
        ]

    def boxes(self, message: Any, stamp_ns: int) -> list[Input]:
        self.mounted.add_image_frame(message.header.frame_id)
        camera = self.mounted.camera()
        detections, fault = self._boxes.read(message, camera)
        frame = Frame(stamp_ns, camera, detections, source=self._role)
        try:
            frame = self.recorded.shown_in(frame)
        except BadMessageError as error:
            fault = fault or error
        return [Skipped(fault.cause, fault.detail), frame] if fault else [frame]


class _Readers:
    """What the converters share and remember, and those converters that need several steps."""

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.ego, self.gaze = EgoReader(rig), GazeReader(rig)
        self.eye = cache(EyeCamera)
        self.cameras = {role: _CameraReader(role, rig) for role in rig.cameras}
        self.lists = {
            role: TransformWait(rig.tree, ObjectReader(role, rig.tree).read, UNKNOWN_FRAME)
            for role in LIST_ROLES
        }
        self.waits = {**self.lists, GAZE.name: self.gaze.wait}

    def transforms(self, message: Any, add: Callable[[Any], None]) -> list[Input]:
        """Return what has waited for them."""
        faults: list[Input] = []
        try:
            add(message)
        except BadMessageError as error:
            faults.append(Skipped(error.cause, error.detail))
        return faults + [item for wait in self.waits.values() for item in wait.ready()]

    def scene_image(self, message: Any, stamp_ns: int) -> list[Input]:
        self.rig.scene.image_frame = frame_name(message.header.frame_id)
        intrinsics = self.rig.scene.intrinsics()
        return [SceneImage(stamp_ns, intrinsics, partial(decode_image, message, intrinsics))]


def _each(types: Sequence[str], convert: Converter) -> dict[str, Converter]:
    return dict.fromkeys(types, convert)


_IMAGE_BYTES = dict.fromkeys(PICTURE_TYPES, limits.MESSAGE_BYTES)


# In the lambdas, r is the `_Readers`, m the message and ns its stamp.
def _camera(name: str) -> Role:
    return Role(
        name,
        informs="camera",
        types={
            **_each(PICTURE_TYPES, lambda r, m, ns: r.cameras[name].pictures(m, ns)),
            DETECTIONS_TYPE: lambda r, m, ns: r.cameras[name].boxes(m, ns),
        },
        is_required=name == CAMERAS[0],  # Unless an object list takes its place.
        most_bytes={**_IMAGE_BYTES, DETECTIONS_TYPE: limits.LIVE_LIST_BYTES},
        qos_depth=5,
        backlog=1,  # Only the newest frame is worth the time.
    )


def _camera_info(camera: str) -> Role:
    return Role(
        f"{camera}_info",
        informs="rig",
        types={CAMERA_INFO_TYPE: lambda r, m, _: r.rig.cameras[camera].add_info(m)},
        is_required=camera == CAMERAS[0],  # A calibration file switches the role off.
        latching="as offered",  # Some drivers latch it, and never send it again.
        backlog=SAMPLE_BACKLOG,
    )


def _object_list(name: str, types: Sequence[str]) -> Role:
    return Role(
        name,
        informs="objects",
        types=_each(types, lambda r, m, ns: r.lists[name].add(m, ns)),
        most_bytes=dict.fromkeys(types, limits.LIVE_LIST_BYTES),
        qos_depth=5,
        backlog=3,  # At 10 Hz, more in a row would look like a pause of the camera.
    )


CAMERA_ROLES = {name: _camera(name) for name in CAMERAS}
INFO_ROLES = {name: _camera_info(name) for name in CAMERAS}
"""Both by the camera's name."""
CAMERA, CAMERA_INFO = CAMERA_ROLES["camera"], INFO_ROLES["camera"]
OBJECTS = _object_list(
    "objects", (*TRACKED_OBJECTS_TYPES, *DETECTED_OBJECTS_TYPES, DETECTIONS_3D_TYPE)
)
RADAR = _object_list("radar", (RADAR_TRACKS_TYPE,))
LIST_ROLES = (OBJECTS.name, RADAR.name)
GAZE = Role(
    "gaze",
    informs="gaze",
    types=_each((POINT_TYPE, GAZE_SAMPLE_TYPE), lambda r, m, ns: r.gaze.read(m, ns)),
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
    types={TRANSFORMS_TYPE: lambda r, m, _: r.transforms(m, r.rig.add_transforms)},
    most_bytes={TRANSFORMS_TYPE: limits.LIVE_LIST_BYTES},
    latching="always",
    backlog=SAMPLE_BACKLOG,
)
TF = Role(
    "tf",
    informs="rig",
    types={TRANSFORMS_TYPE: lambda r, m, _: r.transforms(m, r.rig.add_moving_transforms)},
    most_bytes={TRANSFORMS_TYPE: limits.LIVE_LIST_BYTES},
    backlog=SAMPLE_BACKLOG,
)
_RECORDED_IMAGE = Role(
    RECORDED_IMAGE,
    informs="display",
    types=_each(PICTURE_TYPES, lambda r, m, _: r.cameras[CAMERA.name].recorded.add(m)),
)

ROLES = {
    role.name: role
    for role in (
        *(CAMERA, CAMERA_INFO, GAZE, SCENE, SCENE_INFO, EYE0, EYE1, PUPIL),
        *(FIX, IMU, TWIST, VELOCITY, ODOMETRY, TURN_SIGNAL, STEERING, OBJECTS, RADAR),
        *(roles[name] for name in CAMERAS[1:] for roles in (CAMERA_ROLES, INFO_ROLES)),
        *(TF_STATIC, TF, _RECORDED_IMAGE),
    )
}
INPUT_TYPES = {kind for role in ROLES.values() for kind in role.types}
EYE_ROLES = (EYE0.name, EYE1.name)
GLASSES_ROLES = tuple(name for name, role in ROLES.items() if role.is_on_glasses)


def role_of(item: Input, arrived_as: str) -> str:
    """Return the role that an item is of. It may have waited for a message of another role."""
    return GAZE.name if isinstance(item, GazeRay) else getattr(item, "source", arrived_as)


class InputConverter:
    """Checks each message once, and turns it into the vehicle's axes, live and in a replay."""

    def __init__(self, rig: Rig) -> None:
        self._readers = _Readers(rig)
        self._heard: set[str] = set()

    def convert(self, role_name: str, message: Any) -> list[Input]:
        """Return what a decoded message gives, and what has waited for it. That may be nothing."""
        role = ROLES[role_name]
        try:
            stamp_ns = self._stamp_ns(role_name, message) if role.is_sensor else 0
            return list(role.types[message.__msgtype__](self._readers, message, stamp_ns) or ())
        except BadMessageError as error:
            return [Skipped(error.cause, error.detail)]

    def interrupt(self, camera: str) -> list[Input]:
        """Say that packets of a camera's video are missing. Return the pictures before them."""
        return self._readers.cameras[camera].flush()

    def flush(self, role: str) -> list[Input]:
        """Return what still waits of a role's messages, after the last."""
        if wait := self._readers.waits.get(role):
            return wait.ready(is_last_call=True)
        return self.interrupt(role) if role in self._readers.cameras else []

    def _stamp_ns(self, role: str, message: Any) -> int:
        stamp_ns = stamp_of_message(message)
        # Simulated time may start at zero. Any later zero is a header that was never filled in.
        if stamp_ns < 0 or (stamp_ns == 0 and role in self._heard):
            raise BadMessageError("no stamp", f"a {role} message is stamped {stamp_ns} ns")
        self._heard.add(role)
        return stamp_ns
