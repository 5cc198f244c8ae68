"""A look ahead into a bag: its roles, its rig, and the inputs that a replay would drop."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from gaze_fusion_ros.config import CAMERAS, Settings
from gaze_fusion_ros.detection.box_check import BOXES_OF_ANOTHER_SIZE
from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.eye.glasses import Glasses
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.bags.camera import pictures_of
from gaze_fusion_ros.formats.bags.drive_record import read_drive_record
from gaze_fusion_ros.formats.bags.storage import Record
from gaze_fusion_ros.formats.calibration_file import read_calibration
from gaze_fusion_ros.formats.images import WRONG_SIZE
from gaze_fusion_ros.formats.intrinsics import (
    OFF_CENTRE_INTRINSICS,
    SCALED_INTRINSICS,
    STATE_A_CROP,
)
from gaze_fusion_ros.formats.ros.detections import CLASSES_FROM_1, NORMALISED_BOXES
from gaze_fusion_ros.formats.ros.gaze import UNKNOWN_GAZE_FRAME
from gaze_fusion_ros.formats.ros.inputs import (
    INFO_ROLES,
    LIST_ROLES,
    ROLES,
    TF,
    InputConverter,
    role_of,
)
from gaze_fusion_ros.formats.ros.objects import UNKNOWN_FRAME
from gaze_fusion_ros.formats.ros.pictures import Picture
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.formats.ros.roles import Roles, find_roles, lead_role, needs_frame
from gaze_fusion_ros.formats.ros.topics import PICTURE_TYPES, POINT_TYPE, is_rectified
from gaze_fusion_ros.formats.ros.transforms import frame_name, frame_of_message
from gaze_fusion_ros.formats.video.packets import WAITING
from gaze_fusion_ros.samples import (
    CameraImage,
    Frame,
    GazePoint,
    HeadGaze,
    Input,
    ObjectList,
    PupilSample,
    SceneImage,
    SettingsChange,
    Skipped,
)
from gaze_fusion_ros.screening import admits
from gaze_fusion_ros.timeline import Timeline

_SUPPLY_INTRINSICS = "Give a calibration of these images with --set {0}.calibration_file=FILE."
_SUPPLY_EXTRINSICS = (
    "Supply that transform, name the vehicle's frame in vehicle.base_frame, or give the mounting "
    "with --set {0}.height_m=METRES and {0}.forward_m, left_m, roll_deg, pitch_deg, yaw_deg."
)
_SUPPLY_TRANSFORM = "Supply that transform, or name the vehicle's frame in vehicle.base_frame."
NOTICES = {
    SCALED_INTRINSICS: (
        "A camera's CameraInfo holds the intrinsics of another resolution, so they are scaled to "
        f"its width and height. Calibrate at the resolution in use. {STATE_A_CROP}"
    ),
    OFF_CENTRE_INTRINSICS: (
        "A camera's intrinsics seem to be of another resolution than its images, which makes "
        f"ranges and directions wrong. Calibrate at the resolution in use. {STATE_A_CROP}"
    ),
    NORMALISED_BOXES: (
        "The detector's boxes are in shares of the image, so they are scaled to the camera model's "
        "size. Publish them in pixels."
    ),
    BOXES_OF_ANOTHER_SIZE: (
        "The detector's boxes seem to be of another resolution than the camera model, which makes "
        "every range wrong. Publish them in pixels of the image that CameraInfo describes. If they "
        "are, the camera's pitch is wrong: check it with `gaze-fusion calibrate BAG --camera`."
    ),
    CLASSES_FROM_1: (
        "The detector's class numbers seem to be counted from 1, with 1 for a person and 3 for a "
        "car, and are read so. Publish class names, or COCO numbers counted from 0."
    ),
}
"""The advice for faults that are counted like skips, although the messages are used."""
REMEDIES = {
    **NOTICES,
    **{f"no {camera} model": _SUPPLY_INTRINSICS.format(camera) for camera in CAMERAS},
    **{f"no {camera} mounting": _SUPPLY_EXTRINSICS.format(camera) for camera in CAMERAS},
    WRONG_SIZE: _SUPPLY_INTRINSICS.format("camera"),
    UNKNOWN_FRAME: _SUPPLY_TRANSFORM,
    UNKNOWN_GAZE_FRAME: _SUPPLY_TRANSFORM,
    WAITING.cause: "Have the encoder send a key frame, with its parameter sets, every second.",
    "no scene camera model": "Set topics.scene_info or gaze.scene_calibration_file.",
    "gaze in another camera": "Send that camera's images as topics.scene, or set gaze.fixed_map.",
    "pupils without a calibration": "Run `gaze-fusion calibrate`, and set gaze.calibration_file.",
}
"""For the causes of skipping under which a whole input cannot be used."""

# An input's first message passes checks that the later ones fail, such as that of a stamp of zero.
_ENOUGH_USED, _DROPPED_PER_USED = 3, 10
_OTHER_CLOCK = Skipped("on another clock", "the stamps are far from those of the camera's frames")
_REMEDIES = {**REMEDIES, _OTHER_CLOCK.cause: "Stamp it by the camera's clock."}
_SMALLEST_DECODING = 8
_LONGEST_GROUP = 600  # Packets from one key frame to the next. Encoders default to 250.


def skip_sentence(cause: str, example: str | None) -> str:
    """Say why messages are skipped, with the remedy where one is known."""
    heading = "Note" if cause in NOTICES else "Skipping"
    sentence = f"{heading}: {cause} ({example})." if example else f"{heading}: {cause}."
    return f"{sentence} {REMEDIES[cause]}" if cause in REMEDIES else sentence


class Survey:
    """Fills the rig from wherever in the bag it is described, so that no early frame is lost."""

    def __init__(self, bag: Bag, settings: Settings, *, from_images: bool = False) -> None:
        self._bag = bag
        self.record = read_drive_record(bag)
        if self.record:
            settings = self.record.settings_for_replay(bag, settings, from_images=from_images)
        self.settings = settings
        """Those given, on top of the drive's own if the live node recorded it."""
        self.roles = find_roles(bag.recorded(), settings)
        topics = self.roles.topics
        self.rig = Rig(settings, rectified=is_rectified(topics.get("camera", "")))
        find_scene(bag, topics, self.rig)
        for transforms in self._messages("tf_static"):
            with suppress(BadMessageError):
                self.rig.add_transforms(transforms)
        cameras = [role for role in CAMERAS if role in topics]
        self.has_images = any(bag.topics[topics[role]].type in PICTURE_TYPES for role in cameras)
        self.problems: list[str] = []
        """What stands in the way of a replay, each with its remedy."""
        self.notes: list[str] = []
        """What is wrong with the rig, but does not stand in the way."""
        self.left_out: list[str] = []
        """Why an object list is not used. Unless it was asked for, a replay can do without."""
        for role in cameras:
            self._find_camera(role, topics[role])
        has_camera_faults = bool(self.problems) and cameras == ["camera"]
        # The cameras' frames are known only now, and they tell gaze from other points.
        roles = find_roles(bag.recorded(), settings, in_camera_frame=self._camera_points())
        self.roles = self._without_doubtful_lists(roles)
        self.problems[:0] = self.roles.problems.values()
        lacks_camera = "camera" in self.roles.problems or has_camera_faults
        if lacks_camera and not self.roles.topics.keys().isdisjoint(LIST_ROLES):
            self.problems.append("To replay the object list alone, set topics.camera to none.")

    def _without_doubtful_lists(self, roles: Roles) -> Roles:
        topics, problems = dict(roles.topics), dict(roles.problems)
        for role in LIST_ROLES:
            if role in topics and (fault := _unreadable(self._bag, role, topics[role])):
                problems[role] = fault
                del topics[role]
        if not topics.keys().isdisjoint((*CAMERAS, *LIST_ROLES)):
            for role in LIST_ROLES:
                if role in problems and not getattr(self.settings.topics, role):
                    self.left_out.append(f"The {role} input is left out. {problems.pop(role)}")
        return Roles(topics, problems)

    def _camera_points(self) -> set[str]:
        """Return the PointStamped topics whose first message is in a camera's frame."""
        cameras = {*self.rig.camera_frames, *self.rig.scene.frames}
        return {
            name
            for name, kind in self._bag.recorded()
            if kind == POINT_TYPE and needs_frame(name)
            for first in islice(self._bag.messages(name), 1)
            if frame_name(first.header.frame_id) in cameras
        }

    def _find_camera(self, role: str, topic: str) -> None:
        if fault := _unreadable(self._bag, role, topic):
            self.problems.append(fault)
            return
        camera = self.rig.cameras[role]
        camera.add_image_frame(frame_of_message(next(self._bag.messages(topic))))
        if INFO_ROLES[role].name not in self.roles.problems:
            self._find_intrinsics(role, topic)
        try:
            camera.extrinsics()
        except BadMessageError as error:
            self.problems.append(
                f"The {role}'s mounting is unknown: {error.detail}. {REMEDIES[error.cause]}"
            )

    def _find_intrinsics(self, role: str, topic: str) -> None:
        camera, info_role, fault = self.rig.cameras[role], INFO_ROLES[role].name, None
        remedy = _SUPPLY_INTRINSICS.format(role)
        for info in self._messages(info_role):
            try:
                camera.add_info(info)
                break
            except BadMessageError as error:
                if error.cause in NOTICES:
                    self.notes.append(NOTICES[error.cause])
                    break
                fault = f"{self.roles.topics[info_role]} is unusable, as {error.detail}"
        try:
            intrinsics = camera.intrinsics()
        except BadMessageError as error:
            self.problems.append(
                f"There is no camera model for {topic}: {fault or error.detail}. {remedy}"
            )
            return
        pictures = islice(pictures_of(self._bag, topic), _LONGEST_GROUP)
        if first := next((each for each in pictures if isinstance(each, Picture)), None):
            try:
                first.decode(intrinsics, 1)
            except BadMessageError as error:
                # Any other fault may be this one image's, and is counted when its turn comes.
                if error.cause == WRONG_SIZE:
                    self.problems.append(f"On {topic}, {error.detail}. {remedy}")

    def _messages(self, role: str) -> Iterator[Any]:
        return self._bag.messages(self.roles.topics.get(role))


def _unreadable(bag: Bag, role: str, topic: str) -> str | None:
    """Say why no message of a topic can be read, unless one can."""
    why = ""
    try:
        if next(bag.messages(topic), None):
            return None
        for record in islice(bag.records([topic]), 1):
            bag.message(record)
    except BadMessageError as error:
        why = f" ({error.detail})"
    except GazeFusionError as error:
        return str(error)
    other = "camera" if role in CAMERAS else "list"
    return (
        f"No message on {topic} can be read as {bag.topics[topic].type}{why}. "
        f"Choose another {other} with --set topics.{role}=TOPIC."
    )


def find_scene(bag: Bag, topics: Mapping[str, str], rig: Rig) -> None:
    """Give the rig the scene camera's name and intrinsics, as far as the bag has them."""
    rig.scene.set_topic(topics.get("scene", ""))
    if first := next(bag.messages(topics.get("scene")), None):
        rig.scene.image_frame = frame_name(first.header.frame_id)
    if info := next(bag.messages(topics.get("scene_info")), None):
        with suppress(BadMessageError):
            rig.scene.add_info(info)


class _Fate:
    """What becomes of one input's messages."""

    def __init__(self) -> None:
        self.used = self.empty_frames = 0
        self.skips: Counter[str] = Counter()
        self.examples: dict[str, str] = {}
        self.off_clock: Counter[str] = Counter()
        self.timeline = Timeline(self.off_clock)

    def skip(self, skipped: Skipped, count: int = 1) -> None:
        self.skips[skipped.cause] += count
        self.examples.setdefault(skipped.cause, skipped.detail)

    def sentence(self, role: str, topic: str) -> str | None:
        """Say why the input is lost, unless it is not."""
        tolerated = _DROPPED_PER_USED * self.used + self.empty_frames / _DROPPED_PER_USED
        if self.used >= _ENOUGH_USED or self.skips.total() <= tolerated:
            return None
        ((cause, _),) = self.skips.most_common(1)
        remedy = _REMEDIES.get(
            cause, f"Mend that, or choose another with --set topics.{role}=TOPIC."
        )
        share = "Next to nothing" if self.used else "Nothing"
        return f"{share} on {topic} can be used: {cause} ({self.examples[cause]}). {remedy}"


def dropped_inputs(bag: Bag, topics: Mapping[str, str], rig: Rig) -> dict[str, str]:
    """Return a cause and a remedy for each role whose messages would all be dropped.

    The bag is read only until some of each input has been used, so a sound bag takes a moment.
    """
    run = _DryRun(bag, topics, rig)
    for record in bag.records(run.roles):
        run.take(record)
        if all(fate.used >= _ENOUGH_USED for fate in run.fates.values()):
            break
    else:
        run.finish()
    for fate in run.fates.values():
        if fate.off_clock:
            fate.skip(_OTHER_CLOCK, fate.off_clock.total())
    lost = {r: text for r, fate in run.fates.items() if (text := fate.sentence(r, topics[r]))}
    # Without frames, no other input's clock can be judged.
    lead = lead_role(topics)
    return {lead: lost[lead]} if lead in lost else lost


class _DryRun:
    """Puts messages through a replay's own conversion, screening and time line."""

    def __init__(self, bag: Bag, topics: Mapping[str, str], rig: Rig) -> None:
        self.fates = {role: _Fate() for role in topics if ROLES[role].is_sensor}
        self.roles = {
            t: role for role, t in topics.items() if role in self.fates or role == TF.name
        }
        self._lead = lead_role(topics)
        self._bag, self._converter = bag, InputConverter(rig)
        self._glasses = Glasses(rig.settings.gaze, read_calibration(rig.settings.gaze))

    def take(self, record: Record) -> None:
        role = self.roles[record.topic]
        fate = self.fates.get(role, _Fate())
        if fate.used >= _ENOUGH_USED and ROLES[role].is_on_glasses and ROLES[role].takes_images:
            return
        try:
            self._add_all(self._converter.convert(role, self._bag.message(record)), role)
        except BadMessageError as error:
            fate.skip(Skipped(error.cause, error.detail))

    def finish(self) -> None:
        for role in self.fates:
            self._add_all(self._converter.flush(role), role)

    def _add_all(self, items: list[Input], role: str) -> None:
        for item in items:
            fate = self.fates.get(role_of(item, role), _Fate())
            try:
                self._add(item, fate)
            except BadMessageError as error:
                fate.skip(Skipped(error.cause, error.detail))

    def _add(self, item: Input, fate: _Fate) -> None:
        if isinstance(item, Skipped | SettingsChange):
            if isinstance(item, Skipped) and item.cause not in NOTICES:
                fate.skip(item)
            return
        if isinstance(item, CameraImage | SceneImage) and fate.used < _ENOUGH_USED:
            item.decode(_SMALLEST_DECODING)
        if isinstance(item, HeadGaze | PupilSample):
            self._glasses.add(item)
        absurd = Counter[str]()
        if not (isinstance(item, CameraImage) or admits(item, absurd)):
            raise BadMessageError(next(iter(absurd)), "nothing can be computed from them")
        if isinstance(item, CameraImage | Frame | ObjectList) and item.source == self._lead:
            self._advance(item, fate)
        else:
            fate.timeline.add(GazePoint(item.stamp_ns, None))  # Only its stamp matters there.

    def _advance(self, frame: CameraImage | Frame | ObjectList, camera: _Fate) -> None:
        if not camera.timeline.advance(frame.stamp_ns):
            camera.off_clock.clear()
            raise BadMessageError("repeated frame", "its stamp is no later than the last one")
        # An empty frame does not show that this detector's boxes can be read.
        is_empty = isinstance(frame, Frame) and not len(frame.detections)
        camera.used += not is_empty
        camera.empty_frames += is_empty
        for fate in self.fates.values():
            if fate is not camera and (moment := fate.timeline.advance(frame.stamp_ns)):
                fate.used += len(moment.gaze.samples)
