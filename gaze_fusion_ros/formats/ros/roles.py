"""Which topic feeds which input. It needs only names and types, from a bag or the ROS graph."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations
from posixpath import dirname

from gaze_fusion_ros.config import CAMERAS, Settings
from gaze_fusion_ros.formats.ros.inputs import (
    CAMERA,
    CAMERA_INFO,
    EYE0,
    EYE1,
    EYE_ROLES,
    FIX,
    GAZE,
    IMU,
    INFO_ROLES,
    LIST_ROLES,
    ODOMETRY,
    PUPIL,
    ROLES,
    SCENE,
    SCENE_INFO,
    TF,
    TF_STATIC,
    TWIST,
    VELOCITY,
    Role,
)
from gaze_fusion_ros.formats.ros.topics import (
    CAMERA_INFO_TYPE,
    GAZE_SAMPLE_TYPE,
    GPS_FIX_TYPES,
    PICTURE_TYPES,
    POINT_TYPE,
    PUPILS,
    TRACKED_OBJECTS_TYPES,
    TWIST_TYPES,
    VELOCITY_REPORT_TYPES,
    VIDEO_TYPES,
    are_twins,
    is_debug,
    is_moving,
    is_ours,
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
# Autoware's last stage of tracking and of detection. Dozens of topics before them have their types.
_FINAL_LISTS = re.compile(r"object_recognition/(tracking|detection)/objects$")
_LESSER_LISTS = whole_words("validation|validated|raw|temp|removed|noise|simulation|dummy")
_CAMERA_OF_INFO = {role: camera for camera, role in INFO_ROLES.items()}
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
        if CAMERA.name not in {*self.topics, *self.problems}:
            limits.append(
                "Without a road camera, each object list gives a result, and gaze must come as a "
                "GazeSample in a frame of the vehicle."
            )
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
            problems[role.name] = _several(role, fitting)
            used = (in_use or {}).get(role.name, "")
            if kept := [name for name in fitting if are_twins(name, used)]:
                found[role.name] = kept[0]
        elif wish not in ("", "none") or (role is CAMERA and not _has_list(wishes, types)):
            problems[role.name] = _not_found(role, wish, types)
    _refuse_shared_cameras(found, problems)
    return Roles(found | _transforms(types, found), problems)


def _transforms(types: Mapping[str, str], found: Mapping[str, str]) -> dict[str, str]:
    """Only lists and a tracker's rays may come in a frame that moves."""
    topics = {}
    if static := [name for name, kind in types.items() if is_static(name, kind)]:
        topics[TF_STATIC.name] = min(static, key=len)
    has_rays = types.get(found.get(GAZE.name, "")) == GAZE_SAMPLE_TYPE
    moving = [name for name, kind in types.items() if is_moving(name, kind)]
    if moving and (has_rays or not found.keys().isdisjoint(LIST_ROLES)):
        topics[TF.name] = min(moving, key=len)
    return topics


def _has_list(wishes: Mapping[str, str], types: Mapping[str, str]) -> bool:
    """One that is named counts even while it is missing, as that is its own role's problem."""
    return any(
        wishes[role] not in ("", "none") or _fitting(ROLES[role], wishes, types, {})
        for role in LIST_ROLES
    )


def _refuse_shared_cameras(found: dict[str, str], problems: dict[str, str]) -> None:
    for first, second in combinations(CAMERAS, 2):
        if first in found and second in found and are_twins(found[first], found[second]):
            problems[second] = (
                f"topics.{first} and topics.{second} are both {found.pop(second)}. "
                "Give each camera a topic of its own."
            )
            found.pop(INFO_ROLES[second].name, None)


def _several(role: Role, names: list[str]) -> str:
    text = (
        f"Several topics could be the {role.name}: {', '.join(names)}. "
        f"Choose one with --set topics.{role.name}=TOPIC."
    )
    if role is CAMERA:
        text += " To use the others too, name them in topics.camera2, camera3 and camera4."
    return text


def lead_role(topics: Collection[str]) -> str:
    """Return the role whose messages give the results: the main camera, or else a list."""
    return next((role for role in (CAMERA.name, *LIST_ROLES) if role in topics), CAMERA.name)


def needs_frame(topic: str) -> bool:
    """Tell whether a PointStamped topic's name leaves it to its frame to say that it is gaze."""
    return not (_GAZE.search(topic) or _NO_GAZE.search(topic) or is_debug(topic))


def _wishes(settings: Settings) -> dict[str, str]:
    wishes = settings.topics.model_dump()
    for camera in CAMERAS[1:]:
        wishes[camera] = wishes[camera] or "none"
    for camera, info in INFO_ROLES.items():
        if getattr(settings, camera).calibration_file or wishes[camera] == "none":
            wishes[info.name] = "none"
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
    if all(is_ours(n, types) for n in types if n in gaze or types[n] == GAZE_SAMPLE_TYPE):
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
        return _without_twins(names)
    # A topic that the user has given to one role takes no other, whatever it sounds like.
    given = {
        raw_topic(f"/{each.strip('/')}") for each in wishes.values() if each not in ("", "none")
    }
    names = [name for name in names if raw_topic(f"/{name.lstrip('/')}") not in given]
    names = [
        n for n in names if _sounds_like(role, n) and (n.endswith(PUPILS) or not is_ours(n, types))
    ]
    if role.informs == "objects":
        return _best_lists([name for name in names if not is_debug(name)], types)
    names = [name for name in names if not is_debug(name)] or names
    if role is VELOCITY:
        return _velocities(names, wishes, types, found.get("fix"))
    if role in (FIX, IMU, TWIST):
        return _preferred(role, [name for name in names if name not in found.values()], types)
    if role.informs == "path":
        # Of several, one may be another vehicle's, and the warnings can do without.
        own = [name for name in names if _VEHICLE_STATUS in name] or names
        return own if len(own) == 1 else []
    if role in _CAMERA_OF_INFO:
        camera = _CAMERA_OF_INFO[role]
        return _infos_of(camera, found[camera], names, wishes, types) if camera in found else []
    if role is SCENE_INFO:
        return [name for name in names if "scene" in found and _is_beside(name, found["scene"])]
    return _without_twins(_without_previews(names, types))


def _without_previews(names: list[str], types: Mapping[str, str]) -> list[str]:
    """Video beside images is the same view for a remote viewer, unless each has its CameraInfo."""
    infos = [name for name, kind in types.items() if kind == CAMERA_INFO_TYPE]
    images = [name for name in names if types[name] not in VIDEO_TYPES]
    others = [info for info in infos if not any(_is_beside(info, name) for name in images)]
    cameras = [name for name in names if any(_is_beside(info, name) for info in others)]
    return (images + cameras if others != infos else images) or names


def _without_twins(names: list[str]) -> list[str]:
    """A raw topic is lossless and needs no decoding. It sorts first, then JPEG, then video."""
    return sorted({raw_topic(name): name for name in sorted(names, reverse=True)}.values())


def _best_lists(names: list[str], types: Mapping[str, str]) -> list[str]:
    names = [name for name in names if _FINAL_LISTS.search(name)] or names
    names = [name for name in names if not _LESSER_LISTS.search(name)] or names
    return [name for name in names if types[name] in TRACKED_OBJECTS_TYPES] or names


def _is_named(topic: str, wish: str) -> bool:
    return wish.strip("/") in (topic.lstrip("/"), raw_topic(topic).lstrip("/"))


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
    if role is SCENE:
        return bool(_SCENE.search(name))
    if role in (EYE0, EYE1):
        is_eye = _EYE.search(name) and not _SCENE.search(name)  # /eye_tracker/scene is the scene.
        return bool(is_eye) and bool(_SECOND_EYE.search(name)) == (role is EYE1)
    return not (role in _LOOKALIKES and _LOOKALIKES[role].search(name))


def _is_beside(info: str, camera: str) -> bool:
    return dirname(info) in (dirname(raw_topic(camera)), raw_topic(camera))


def _infos_of(
    role: str, camera: str, infos: list[str], wishes: Mapping[str, str], types: Mapping[str, str]
) -> list[str]:
    """Prefer the CameraInfo beside the camera's topic, and never take another camera's."""
    if beside := [name for name in infos if _is_beside(name, camera)]:
        return beside
    named = [
        f"/{wishes[other].strip('/')}" for other in CAMERAS if wishes[other] not in ("", "none")
    ]
    infos = [name for name in infos if not any(_is_beside(name, other) for other in named)]
    if types[camera] in PICTURE_TYPES:
        others = {dirname(raw_topic(name)) for name, kind in types.items() if kind in PICTURE_TYPES}
        infos = [name for name in infos if dirname(name) not in others]
    if above := [name for name in infos if camera.startswith(f"{dirname(name)}/")]:
        return [max(above, key=len)]
    return infos if role == CAMERA.name else []


def _not_found(role: Role, wish: str, types: Mapping[str, str]) -> str:
    kinds = " or ".join(dict.fromkeys(kind.rpartition("/")[2] for kind in role.types))
    present = ", ".join(name for name, kind in types.items() if kind in role.types)
    if wish == "none":
        return f"topics.{role.name} is none, and there is no object list to take its place."
    cause = (
        f"topics.{role.name} is {wish}, but no {kinds} topic of that name has messages."
        if wish
        else "There is no road camera."
    )
    if present:
        return f"{cause} Choose among {present} with --set topics.{role.name}=TOPIC."
    if role is not CAMERA:
        return f"{cause} Provide it, or set topics.{role.name} to none."
    return f"{cause} It needs a topic of type {kinds}."
