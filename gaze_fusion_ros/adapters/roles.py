"""Which topic feeds which input. It needs only names and types, from a bag or the ROS graph."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from posixpath import dirname

from gaze_fusion_ros.config import Settings

OUTPUT_NAMESPACE = "/gaze_fusion/"
IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
DETECTIONS_TYPE = "vision_msgs/msg/Detection2DArray"
GAZE_SAMPLE_TYPE = "gaze_fusion_msgs/msg/GazeSample"
PUPILS = f"{OUTPUT_NAMESPACE}pupils"
"""The pupil node's output, and so the only one of ours that is taken unasked."""
EYE_ROLES = ("eye0", "eye1")
GLASSES_ROLES = ("scene", "scene_info", *EYE_ROLES, "pupils")
TYPES = {
    "camera": (*IMAGE_TYPES, DETECTIONS_TYPE),
    "camera_info": ("sensor_msgs/msg/CameraInfo",),
    "gaze": ("geometry_msgs/msg/PointStamped", GAZE_SAMPLE_TYPE),
    "scene": IMAGE_TYPES,
    "scene_info": ("sensor_msgs/msg/CameraInfo",),
    "eye0": IMAGE_TYPES,
    "eye1": IMAGE_TYPES,
    "pupils": ("gaze_fusion_msgs/msg/Pupil",),
    "fix": ("sensor_msgs/msg/NavSatFix",),
    "imu": ("sensor_msgs/msg/Imu",),
    "twist": ("geometry_msgs/msg/TwistStamped", "geometry_msgs/msg/TwistWithCovarianceStamped"),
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
    "gaze": _named("clicked_point"),  # RViz's
    "imu": _named("scene|eyes?"),  # on the driver's head
    "twist": _named("cmd|command|fix_velocity"),  # what is asked for; u-blox's, in map axes
}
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
        if self.topics.keys().isdisjoint(("fix", "twist", "odometry")):
            limits.append("Without a fix, twist or odometry, velocities are relative.")
        return limits

    def of(self, topic: str) -> str | None:
        """Return a topic's role, if it has one."""
        role = {name: role for role, name in self.topics.items()}.get(topic)
        return "eye" if role in EYE_ROLES else role


def find_roles(topics: Iterable[tuple[str, str]], settings: Settings) -> Roles:
    """Give each role the topic that the settings name, or else the only one that fits."""
    types = dict(sorted(topics))
    wishes = settings.topics.model_dump()
    if settings.camera.calibration_file:
        wishes["camera_info"] = "none"
    if settings.gaze.scene_calibration_file:
        wishes["scene_info"] = "none"
    found: dict[str, str] = {}
    problems = {}
    for role in TYPES:
        fitting = _fitting(role, wishes[role], types, found)
        if len(fitting) == 1:
            found[role] = fitting[0]
        elif fitting and role in GLASSES_ROLES and not _may_have_glasses(wishes, types):
            continue  # Such as the views of /bird_eye. They must not stand in the way.
        elif fitting:
            problems[role] = (
                f"Several topics could be the {role}: {', '.join(fitting)}. "
                f"Choose one with --set topics.{role}=TOPIC."
            )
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


def _fitting(role: str, wish: str, types: Mapping[str, str], found: Mapping[str, str]) -> list[str]:
    names = [name for name, kind in types.items() if kind in TYPES[role]]
    if wish == "none":
        return []
    if wish:
        wanted = wish.strip("/")
        names = [name for name in names if name.lstrip("/") in (wanted, f"{wanted}/compressed")]
    else:
        names = [name for name in names if _sounds_like(role, name)]
        if role == "camera_info":
            return _infos_of(found["camera"], names, types) if "camera" in found else []
        if role == "scene_info":
            return [name for name in names if "scene" in found and _is_beside(name, found["scene"])]
    # Of a raw topic and its twin, the raw one is lossless and needs no decoding.
    return [name for name in names if _raw(name) == name or _raw(name) not in names]


def _may_have_glasses(wishes: Mapping[str, str], types: Mapping[str, str]) -> bool:
    def fits(role: str) -> bool:
        return bool(_fitting(role, wishes[role], types, {}))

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
    kinds = " or ".join(kind.rpartition("/")[2] for kind in TYPES[role])
    present = ", ".join(name for name, kind in types.items() if kind in TYPES[role])
    cause = (
        f"topics.{role} is {wish}, but no {kinds} topic of that name has messages."
        if wish
        else "There is no road camera."
    )
    if present:
        return f"{cause} Choose among {present} with --set topics.{role}=TOPIC."
    return f"{cause} It needs a topic of type {kinds}."
