"""Which topic feeds which input. It needs only names and types, from a bag or the ROS graph."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from posixpath import dirname

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.formats.ros.inputs import (
    CAMERA,
    CAMERA_INFO,
    EYE0,
    EYE1,
    EYE_ROLES,
    FIX,
    GAZE,
    IMU,
    ODOMETRY,
    PUPIL,
    ROLES,
    SCENE,
    SCENE_INFO,
    TF_STATIC,
    TWIST,
    VELOCITY,
    Role,
)
from gaze_fusion_ros.formats.ros.topics import (
    GAZE_SAMPLE_TYPE,
    GPS_FIX_TYPES,
    IMAGE_TYPES,
    OUTPUT_NAMESPACE,
    POINT_TYPE,
    PUPILS,
    TWIST_TYPES,
    VELOCITY_REPORT_TYPES,
    are_twins,
    is_debug,
    is_static,
    raw_topic,
    whole_words,
)

_SCENE, _EYE = whole_words("scene"), whole_words("eyes?")
_SECOND_EYE = re.compile(r"eye[_/]?1|(?<![a-z])(left|l)(?![a-z])", re.IGNORECASE)
_NO_ROAD_CAMERA = whole_words("scene|eyes?|depth|compresseddepth")
# Topics of the right type and the wrong meaning.
_LOOKALIKES = {
    CAMERA: _NO_ROAD_CAMERA,
    CAMERA_INFO: _NO_ROAD_CAMERA,
    IMU: whole_words("scene|eyes?|accel"),  # on the driver's head; RealSense's, without a gyro
    VELOCITY: whole_words("cmd|command|target|desired|setpoint"),
    TWIST: whole_words("cmd|command|fix_velocity"),  # what is asked for; u-blox's, in map axes
    ODOMETRY: whole_words("odom_origin"),  # NovAtel's first pose, sent once
}
_GAZE = re.compile(
    r"gaze|fixation|regard|pupil|glasses|eye_?track|(?<![a-z])eyes?(?![a-z])", re.IGNORECASE
)
_NO_GAZE = whole_words("clicked_point|control|planning|lookahead|goal|waypoint")
# The default names of nmea_navsat_driver, u-blox and MAVROS.
_RECEIVER_VELOCITY = re.compile(r"(^|/)(vel|fix_velocity|gps_vel)$")
# An IMU's unfiltered twin, and one that is built into another sensor.
_LESSER_IMUS = (whole_words("camera|lidar|ouster|livox|zed|oak"), whole_words("raw"))
_VEHICLE_STATUS = "vehicle/status/"  # Where Autoware's vehicle interface publishes.
_GAZE_SOURCES = (GAZE, PUPIL, EYE0, EYE1)
_SPEED_SOURCES = (FIX, VELOCITY, TWIST, ODOMETRY)


@dataclass(frozen=True, slots=True)
class Roles:
    """The topics that were found, and what stands in the way of using them."""

    topics: Mapping[str, str]
    """The topic of each role, by the role's name."""
    problems: Mapping[str, str]
    """The cause and the remedy, for each role that could not be settled."""

    @property
    def limits(self) -> list[str]:
        """A sentence for each input that is absent and can be done without."""
        limits = []
        if not any(role.name in self.topics for role in _GAZE_SOURCES):
            limits.append("Without gaze, awareness is unknown and no advisory is muted.")
        if not any(role.name in self.topics for role in _SPEED_SOURCES):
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
    wishes = _wishes(settings)
    if not wishes["gaze"]:
        # A fixed map takes the pixels of a camera that we do not know.
        types = _without_stray_points(types, None if settings.gaze.fixed_map else in_camera_frame)
    found: dict[str, str] = {}
    problems = {}
    # The twist comes last, as it takes only what is not the receiver's velocity.
    for role in sorted(ROLES.values(), key=lambda role: role is TWIST):
        if not role.has_setting:
            continue
        fitting, wish = _fitting(role, wishes, types, found), wishes[role.name]
        if len(fitting) == 1:
            found[role.name] = fitting[0]
        elif fitting and role.is_on_glasses and not _may_have_glasses(wishes, types):
            continue  # Such as the views of /bird_eye. They must not stand in the way.
        elif fitting:
            problems[role.name] = (
                f"Several topics could be the {role.name}: {', '.join(fitting)}. "
                f"Choose one with --set topics.{role.name}=TOPIC."
            )
            used = (in_use or {}).get(role.name, "")
            if kept := [name for name in fitting if are_twins(name, used)]:
                found[role.name] = kept[0]
        elif role is CAMERA or wish not in ("", "none"):
            problems[role.name] = _not_found(role, wish, types)
    if static := [name for name, kind in types.items() if is_static(name, kind)]:
        found[TF_STATIC.name] = min(static, key=len)
    return Roles(found, problems)


def needs_frame(topic: str) -> bool:
    """Tell whether a PointStamped topic's name leaves it to its frame to say that it is gaze."""
    return not (_GAZE.search(topic) or _NO_GAZE.search(topic) or is_debug(topic))


def _wishes(settings: Settings) -> dict[str, str]:
    wishes = settings.topics.model_dump()
    if settings.camera.calibration_file:
        wishes["camera_info"] = "none"
    if settings.gaze.scene_calibration_file:
        wishes["scene_info"] = "none"
    if wishes["velocity"] != "none" and wishes["velocity"] in (wishes["fix"], wishes["twist"]):
        wishes["velocity"] = ""  # A topic has only one role.
    return wishes


def _without_stray_points(
    types: Mapping[str, str], in_camera_frame: Collection[str] | None
) -> dict[str, str]:
    points = {name for name, kind in types.items() if kind == POINT_TYPE}
    gaze = {name for name in points if _GAZE.search(name)}
    if not any(_sounds_like(GAZE, n) for n in types if n in gaze or types[n] == GAZE_SAMPLE_TYPE):
        gaze = set(filter(needs_frame, points if in_camera_frame is None else in_camera_frame))
    return {name: kind for name, kind in types.items() if name not in points or name in gaze}


def _fitting(
    role: Role, wishes: Mapping[str, str], types: Mapping[str, str], found: Mapping[str, str]
) -> list[str]:
    wish = wishes[role.name]
    names = [name for name, kind in types.items() if kind in role.types]
    if wish == "none":
        return []
    if wish:
        names = [name for name in names if _is_named(name, wish)]
    else:
        # A topic that the user has given to one role takes no other, whatever it sounds like.
        names = [n for n in names if not any(_is_named(n, each) for each in wishes.values())]
        names = [name for name in names if _sounds_like(role, name)]
        names = [name for name in names if not is_debug(name)] or names
        if role is VELOCITY:
            return _velocities(names, wishes, types, found.get("fix"))
        if role in (FIX, IMU, TWIST):
            return _preferred(role, [name for name in names if name not in found.values()], types)
        if role.informs == "path":
            # Of several, one may be another vehicle's, and the warnings can do without.
            own = [name for name in names if _VEHICLE_STATUS in name] or names
            return own if len(own) == 1 else []
        if role is CAMERA_INFO:
            return _infos_of(found["camera"], names, types) if "camera" in found else []
        if role is SCENE_INFO:
            return [name for name in names if "scene" in found and _is_beside(name, found["scene"])]
    # Of a raw topic and its twin, the raw one is lossless and needs no decoding.
    return [name for name in names if raw_topic(name) == name or raw_topic(name) not in names]


def _is_named(topic: str, wish: str) -> bool:
    wanted = wish.strip("/")
    return wish not in ("", "none") and topic.lstrip("/") in (wanted, f"{wanted}/compressed")


def _velocities(
    names: list[str], wishes: Mapping[str, str], types: Mapping[str, str], fix: str | None
) -> list[str]:
    """Return the velocity of our own receiver. Another's may be on a target vehicle."""
    twists = [
        name
        for name in names
        if types[name] in TWIST_TYPES and _RECEIVER_VELOCITY.search(name)
        if wishes["twist"] != "none"
    ]
    if fix:
        twins = [name for name in names if types[name] in GPS_FIX_TYPES and name != fix]
        for group in twists, twins:
            if beside := [name for name in group if dirname(name) == dirname(fix)]:
                return beside[:1]
    return [name for name in twists if wishes["fix"] == "none" or not _is_beside_a_fix(name, types)]


def _is_beside_a_fix(topic: str, types: Mapping[str, str]) -> bool:
    return any(dirname(n) == dirname(topic) for n, kind in types.items() if kind in FIX.types)


def _preferred(role: Role, names: list[str], types: Mapping[str, str]) -> list[str]:
    """Settle the ties that one driver's default topics make."""
    if role is FIX:
        return [name for name in names if types[name] not in GPS_FIX_TYPES] or names
    if role is IMU:
        for lesser in _LESSER_IMUS:
            names = [name for name in names if not lesser.search(name)] or names
        return names
    names = [n for n in names if not (_RECEIVER_VELOCITY.search(n) and _is_beside_a_fix(n, types))]
    # Autoware derives several twists from the vehicle's one report.
    reports = [name for name in names if types[name] in VELOCITY_REPORT_TYPES]
    twists = [name for name in names if name not in reports]
    return twists if len(twists) == 1 else reports or twists


def _may_have_glasses(wishes: Mapping[str, str], types: Mapping[str, str]) -> bool:
    def fits(role: Role) -> bool:
        return bool(_fitting(role, wishes, types, {}))

    return fits(SCENE) and any(map(fits, _GAZE_SOURCES))


def _sounds_like(role: Role, name: str) -> bool:
    if name.startswith(OUTPUT_NAMESPACE):
        return name == PUPILS
    if role is SCENE:
        return bool(_SCENE.search(name))
    if role in (EYE0, EYE1):
        is_eye = _EYE.search(name) and not _SCENE.search(name)  # /eye_tracker/scene is the scene.
        return bool(is_eye) and bool(_SECOND_EYE.search(name)) == (role is EYE1)
    return not (role in _LOOKALIKES and _LOOKALIKES[role].search(name))


def _is_beside(info: str, camera: str) -> bool:
    return dirname(info) in (dirname(raw_topic(camera)), raw_topic(camera))


def _infos_of(camera: str, infos: list[str], types: Mapping[str, str]) -> list[str]:
    """Prefer the CameraInfo beside the camera's topic, and never take another camera's."""
    if beside := [name for name in infos if _is_beside(name, camera)]:
        return beside
    if types[camera] in IMAGE_TYPES:
        others = {dirname(raw_topic(name)) for name, kind in types.items() if kind in IMAGE_TYPES}
        infos = [name for name in infos if dirname(name) not in others]
    above = [name for name in infos if camera.startswith(f"{dirname(name)}/")]
    return [max(above, key=len)] if above else infos


def _not_found(role: Role, wish: str, types: Mapping[str, str]) -> str:
    kinds = " or ".join(dict.fromkeys(kind.rpartition("/")[2] for kind in role.types))
    present = ", ".join(name for name, kind in types.items() if kind in role.types)
    cause = (
        f"topics.{role.name} is {wish}, but no {kinds} topic of that name has messages."
        if wish
        else "There is no road camera."
    )
    if present:
        return f"{cause} Choose among {present} with --set topics.{role.name}=TOPIC."
    return f"{cause} It needs a topic of type {kinds}."
