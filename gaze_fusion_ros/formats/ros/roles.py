"""Which topic feeds which input. It needs only names and types, from a bag or the ROS graph."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from posixpath import dirname

from gaze_fusion_ros.config import Settings

OUTPUT_NAMESPACE = "/gaze_fusion/"
IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
DETECTIONS_TYPE = "vision_msgs/msg/Detection2DArray"
GAZE_SAMPLE_TYPE = "gaze_fusion_msgs/msg/GazeSample"
POINT_TYPE = "geometry_msgs/msg/PointStamped"
_TWIST_TYPES = ("geometry_msgs/msg/TwistStamped", "geometry_msgs/msg/TwistWithCovarianceStamped")
_GPS_FIX_TYPES = ("gps_msgs/msg/GPSFix", "gps_common/msg/GPSFix")  # The second is ROS 1's.
_REPORT_TYPES = (
    "autoware_vehicle_msgs/msg/VelocityReport",
    "autoware_auto_vehicle_msgs/msg/VelocityReport",
)
PUPILS = f"{OUTPUT_NAMESPACE}pupils"
"""The pupil node's output, and so the only one of ours that is taken unasked."""
EYE_ROLES = ("eye0", "eye1")
GLASSES_ROLES = ("scene", "scene_info", *EYE_ROLES, "pupils")
TYPES = {
    "camera": (*IMAGE_TYPES, DETECTIONS_TYPE),
    "camera_info": ("sensor_msgs/msg/CameraInfo",),
    "gaze": (POINT_TYPE, GAZE_SAMPLE_TYPE),
    "scene": IMAGE_TYPES,
    "scene_info": ("sensor_msgs/msg/CameraInfo",),
    "eye0": IMAGE_TYPES,
    "eye1": IMAGE_TYPES,
    "pupils": ("gaze_fusion_msgs/msg/Pupil",),
    "fix": ("sensor_msgs/msg/NavSatFix", *_GPS_FIX_TYPES),
    "imu": ("sensor_msgs/msg/Imu",),
    "twist": (*_TWIST_TYPES, *_REPORT_TYPES),
    "velocity": (*_TWIST_TYPES, *_GPS_FIX_TYPES),
    "odometry": ("nav_msgs/msg/Odometry",),
}
"""The message types of each role that has a setting under `topics`."""
TRANSFORMS_TYPE = "tf2_msgs/msg/TFMessage"
INPUT_TYPES = {TRANSFORMS_TYPE, *(kind for kinds in TYPES.values() for kind in kinds)}


def _named(words: str) -> re.Pattern[str]:
    """Match whole words of a topic's name, so that `eye0` is an eye and `fisheye` is not."""
    return re.compile(rf"(?<![a-z])({words})(?![a-z])", re.IGNORECASE)


_SCENE, _EYE = _named("scene"), _named("eyes?")
_SECOND_EYE = re.compile(r"eye[_/]?1|(?<![a-z])(left|l)(?![a-z])", re.IGNORECASE)
_NO_ROAD_CAMERA = _named("scene|eyes?|depth|compresseddepth")
# Topics of the right type and the wrong meaning.
_LOOKALIKES = {
    "camera": _NO_ROAD_CAMERA,
    "camera_info": _NO_ROAD_CAMERA,
    "imu": _named("scene|eyes?|accel"),  # on the driver's head; RealSense's, without a gyro
    "velocity": _named("cmd|command|target|desired|setpoint"),
    "twist": _named("cmd|command|fix_velocity"),  # what is asked for; u-blox's, in map axes
    "odometry": _named("odom_origin"),  # NovAtel's first pose, sent once
}
_DEBUG = _named("debug|dbg|annotated|overlay|viz|visuali[sz]ation")
_GAZE = re.compile(
    r"gaze|fixation|regard|pupil|glasses|eye_?track|(?<![a-z])eyes?(?![a-z])", re.IGNORECASE
)
_NO_GAZE = _named("clicked_point|control|planning|lookahead|goal|waypoint")
# The default names of nmea_navsat_driver, u-blox and MAVROS.
_RECEIVER_VELOCITY = re.compile(r"(^|/)(vel|fix_velocity|gps_vel)$")
# An IMU's unfiltered twin, and one that is built into another sensor.
_LESSER_IMUS = (_named("camera|lidar|ouster|livox|zed|oak"), _named("raw"))
_RECTIFIED = _named("rect|rectified|undistorted")


@dataclass(frozen=True, slots=True)
class Roles:
    """The topics that were found, and what stands in the way of using them."""

    topics: Mapping[str, str]
    """The topic of each role: the keys of `TYPES`, and `tf_static`."""
    problems: Mapping[str, str]
    """The cause and the remedy, for each role that could not be settled."""

    @property
    def limits(self) -> list[str]:
        """A sentence for each input that is absent and can be done without."""
        limits = []
        if self.topics.keys().isdisjoint(("gaze", "pupils", *EYE_ROLES)):
            limits.append("Without gaze, awareness is unknown and no advisory is muted.")
        if self.topics.keys().isdisjoint(("fix", "velocity", "twist", "odometry")):
            limits.append("Without a fix, twist or odometry, velocities are relative.")
        return limits

    def of(self, topic: str) -> str | None:
        """Return a topic's role, if it has one."""
        role = {name: role for role, name in self.topics.items()}.get(topic)
        return "eye" if role in EYE_ROLES else role


def find_roles(
    topics: Iterable[tuple[str, str]],
    settings: Settings,
    *,
    in_camera_frame: Collection[str] | None = None,
    in_use: Mapping[str, str] | None = None,
) -> Roles:
    """Give each role the topic that the settings name, or else the only one that fits.

    `in_camera_frame` names the PointStamped topics whose frame is a camera's. Without it, a point
    that could be gaze is taken, and its messages' frames are checked when they are converted.
    Where several topics fit, the one `in_use` keeps its role, and the problem is still stated.
    """
    types = dict(sorted(topics))
    wishes = _wishes(settings, types)
    if not wishes["gaze"]:
        # A fixed map takes the pixels of a camera that we do not know.
        types = _without_stray_points(types, None if settings.gaze.fixed_map else in_camera_frame)
    found: dict[str, str] = {}
    problems = {}
    # The twist comes last, as it takes only what is not the receiver's velocity.
    for role in sorted(TYPES, key=lambda role: role == "twist"):
        fitting = _fitting(role, wishes, types, found)
        if len(fitting) == 1:
            found[role] = fitting[0]
        elif fitting and role in GLASSES_ROLES and not _may_have_glasses(wishes, types):
            continue  # Such as the views of /bird_eye. They must not stand in the way.
        elif fitting:
            problems[role] = (
                f"Several topics could be the {role}: {', '.join(fitting)}. "
                f"Choose one with --set topics.{role}=TOPIC."
            )
            if kept := [name for name in fitting if are_twins(name, (in_use or {}).get(role, ""))]:
                found[role] = kept[0]
        elif role == "camera" or wishes[role] not in ("", "none"):
            problems[role] = _not_found(role, wishes[role], types)
    if static := [name for name, kind in types.items() if is_static(name, kind)]:
        found["tf_static"] = min(static, key=len)
    return Roles(found, problems)


def is_static(topic: str, kind: str) -> bool:
    """Tell whether a topic holds static transforms."""
    return kind == TRANSFORMS_TYPE and topic.endswith("tf_static")


def are_twins(topic: str, other: str) -> bool:
    """Tell whether two topics are the same but for compression."""
    return _raw(topic) == _raw(other)


def is_rectified(topic: str) -> bool:
    """Tell from a camera topic's name whether the lens's distortion is already taken out."""
    return bool(_RECTIFIED.search(topic))


def is_debug(topic: str) -> bool:
    """Tell from its name whether a topic is there for people to look at."""
    return bool(_DEBUG.search(topic))


def needs_frame(topic: str) -> bool:
    """Tell whether a PointStamped topic's name leaves it to its frame to say that it is gaze."""
    return not (_GAZE.search(topic) or _NO_GAZE.search(topic) or is_debug(topic))


def _wishes(settings: Settings, types: Mapping[str, str]) -> dict[str, str]:
    wishes = settings.topics.model_dump()
    if settings.camera.calibration_file:
        wishes["camera_info"] = "none"
    if settings.gaze.scene_calibration_file:
        wishes["scene_info"] = "none"
    # A recorded drive names its topics by type, and the velocity shares each of its types.
    velocity = wishes["velocity"]
    if velocity not in ("", "none") and velocity in (wishes["fix"], wishes["twist"]):
        wishes["velocity"] = ""
        if velocity == wishes["twist"] and any(map(_RECEIVER_VELOCITY.search, types)):
            wishes["twist"] = ""
    return wishes


def _without_stray_points(
    types: Mapping[str, str], in_camera_frame: Collection[str] | None
) -> dict[str, str]:
    points = {name for name, kind in types.items() if kind == POINT_TYPE}
    gaze = {name for name in points if _GAZE.search(name)}
    if not any(_sounds_like("gaze", n) for n in types if n in gaze or types[n] == GAZE_SAMPLE_TYPE):
        gaze = set(filter(needs_frame, points if in_camera_frame is None else in_camera_frame))
    return {name: kind for name, kind in types.items() if name not in points or name in gaze}


def _fitting(
    role: str, wishes: Mapping[str, str], types: Mapping[str, str], found: Mapping[str, str]
) -> list[str]:
    wish = wishes[role]
    names = [name for name, kind in types.items() if kind in TYPES[role]]
    if wish == "none":
        return []
    if wish:
        wanted = wish.strip("/")
        names = [name for name in names if name.lstrip("/") in (wanted, f"{wanted}/compressed")]
    else:
        names = [name for name in names if _sounds_like(role, name)]
        names = [name for name in names if not is_debug(name)] or names
        if role == "velocity":
            return _velocities(names, wishes, types, found.get("fix"))
        if role in ("fix", "imu", "twist"):
            return _preferred(role, [name for name in names if name not in found.values()], types)
        if role == "camera_info":
            return _infos_of(found["camera"], names, types) if "camera" in found else []
        if role == "scene_info":
            return [name for name in names if "scene" in found and _is_beside(name, found["scene"])]
    # Of a raw topic and its twin, the raw one is lossless and needs no decoding.
    return [name for name in names if _raw(name) == name or _raw(name) not in names]


def _velocities(
    names: list[str], wishes: Mapping[str, str], types: Mapping[str, str], fix: str | None
) -> list[str]:
    """Return the velocity of our own receiver. Another's may be on a target vehicle."""
    chosen = wishes["twist"].strip("/")
    twists = [
        name
        for name in names
        if types[name] in _TWIST_TYPES and _RECEIVER_VELOCITY.search(name)
        if chosen not in ("none", name.strip("/"))
    ]
    if fix:
        twins = [name for name in names if types[name] in _GPS_FIX_TYPES and name != fix]
        for group in twists, twins:
            if beside := [name for name in group if dirname(name) == dirname(fix)]:
                return beside[:1]
    return [name for name in twists if wishes["fix"] == "none" or not _is_beside_a_fix(name, types)]


def _is_beside_a_fix(topic: str, types: Mapping[str, str]) -> bool:
    return any(dirname(n) == dirname(topic) for n, kind in types.items() if kind in TYPES["fix"])


def _preferred(role: str, names: list[str], types: Mapping[str, str]) -> list[str]:
    """Settle the ties that one driver's default topics make."""
    if role == "fix":
        return [name for name in names if types[name] not in _GPS_FIX_TYPES] or names
    if role == "imu":
        for lesser in _LESSER_IMUS:
            names = [name for name in names if not lesser.search(name)] or names
        return names
    names = [n for n in names if not (_RECEIVER_VELOCITY.search(n) and _is_beside_a_fix(n, types))]
    # Autoware derives several twists from the vehicle's one report.
    reports = [name for name in names if types[name] in _REPORT_TYPES]
    twists = [name for name in names if name not in reports]
    return twists if len(twists) == 1 else reports or twists


def _may_have_glasses(wishes: Mapping[str, str], types: Mapping[str, str]) -> bool:
    def fits(role: str) -> bool:
        return bool(_fitting(role, wishes, types, {}))

    return fits("scene") and any(map(fits, ("gaze", "pupils", *EYE_ROLES)))


def _sounds_like(role: str, name: str) -> bool:
    if name.startswith(OUTPUT_NAMESPACE):
        return name == PUPILS
    if role == "scene":
        return bool(_SCENE.search(name))
    if role in EYE_ROLES:
        is_eye = _EYE.search(name) and not _SCENE.search(name)  # /eye_tracker/scene is the scene.
        return bool(is_eye) and bool(_SECOND_EYE.search(name)) == (role == "eye1")
    return not (role in _LOOKALIKES and _LOOKALIKES[role].search(name))


def _is_beside(info: str, camera: str) -> bool:
    return dirname(info) in (dirname(_raw(camera)), _raw(camera))


def _infos_of(camera: str, infos: list[str], types: Mapping[str, str]) -> list[str]:
    """Prefer the CameraInfo beside the camera's topic, and never take another camera's."""
    if beside := [name for name in infos if _is_beside(name, camera)]:
        return beside
    if types[camera] in IMAGE_TYPES:
        others = {dirname(_raw(name)) for name, kind in types.items() if kind in IMAGE_TYPES}
        infos = [name for name in infos if dirname(name) not in others]
    above = [name for name in infos if camera.startswith(f"{dirname(name)}/")]
    return [max(above, key=len)] if above else infos


def _raw(topic: str) -> str:
    return topic.removesuffix("/compressed")


def _not_found(role: str, wish: str, types: Mapping[str, str]) -> str:
    kinds = " or ".join(dict.fromkeys(kind.rpartition("/")[2] for kind in TYPES[role]))
    present = ", ".join(name for name, kind in types.items() if kind in TYPES[role])
    cause = (
        f"topics.{role} is {wish}, but no {kinds} topic of that name has messages."
        if wish
        else "There is no road camera."
    )
    if present:
        return f"{cause} Choose among {present} with --set topics.{role}=TOPIC."
    return f"{cause} It needs a topic of type {kinds}."
