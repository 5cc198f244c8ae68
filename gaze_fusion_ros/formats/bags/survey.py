"""A look ahead into a bag: its roles, its rig, and the inputs that a replay would drop."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.box_check import BOXES_OF_ANOTHER_SIZE
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.eye.glasses import Glasses
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.bags.drive_record import read_drive_record
from gaze_fusion_ros.formats.bags.storage import Record
from gaze_fusion_ros.formats.calibration_file import read_calibration
from gaze_fusion_ros.formats.images import WRONG_SIZE, decode_image
from gaze_fusion_ros.formats.intrinsics import (
    OFF_CENTRE_INTRINSICS,
    SCALED_INTRINSICS,
    STATE_A_CROP,
)
from gaze_fusion_ros.formats.ros.detections import CLASSES_FROM_1, NORMALISED_BOXES
from gaze_fusion_ros.formats.ros.inputs import ROLES, InputConverter
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.formats.ros.roles import find_roles, needs_frame
from gaze_fusion_ros.formats.ros.topics import IMAGE_TYPES, POINT_TYPE, is_rectified
from gaze_fusion_ros.formats.ros.transforms import frame_name
from gaze_fusion_ros.samples import (
    CameraImage,
    Frame,
    GazePoint,
    HeadGaze,
    Input,
    PupilSample,
    SceneImage,
    Skipped,
)
from gaze_fusion_ros.screening import admits
from gaze_fusion_ros.timeline import Timeline

_SUPPLY_INTRINSICS = "Give a calibration of these images with --set camera.calibration_file=FILE."
_SUPPLY_EXTRINSICS = (
    "Supply that transform, name the vehicle's frame in vehicle.base_frame, or give the mounting "
    "with --set camera.height_m=METRES and camera.forward_m, left_m, roll_deg, pitch_deg, yaw_deg."
)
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
    "no camera model": _SUPPLY_INTRINSICS,
    WRONG_SIZE: _SUPPLY_INTRINSICS,
    "no camera mounting": _SUPPLY_EXTRINSICS,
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
        camera = self.roles.topics.get("camera", "")
        self.rig = Rig(settings, rectified=is_rectified(camera))
        find_scene(bag, self.roles.topics, self.rig)
        self.has_images = bool(camera) and bag.topics[camera].type in IMAGE_TYPES
        self.problems: list[str] = []
        """What stands in the way of a replay, each with its remedy."""
        self.notes: list[str] = []
        """What is wrong with the rig, but does not stand in the way."""
        if camera:
            first = next(self._messages("camera"), None)
            if first is None:
                self.problems.append(
                    f"No message on {camera} can be read as {bag.topics[camera].type}"
                    f"{_why_unreadable(bag, camera)}. "
                    "Choose another camera with --set topics.camera=TOPIC."
                )
            else:
                self.rig.add_image_frame(first.header.frame_id)
                if "camera_info" not in self.roles.problems:
                    self._find_intrinsics(camera, first)
                self._find_extrinsics()
        # The cameras' frames are known only now, and they tell gaze from other points.
        self.roles = find_roles(bag.recorded(), settings, in_camera_frame=self._camera_points())
        self.problems[:0] = self.roles.problems.values()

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

    def _find_intrinsics(self, camera: str, first: Any) -> None:
        fault = None
        for info in self._messages("camera_info"):
            try:
                self.rig.add_camera_info(info)
                break
            except BadMessageError as error:
                if error.cause in NOTICES:
                    self.notes.append(NOTICES[error.cause])
                    break
                fault = f"{self.roles.topics['camera_info']} is unusable, as {error.detail}"
        try:
            intrinsics = self.rig.intrinsics()
        except BadMessageError as error:
            self.problems.append(
                f"There is no camera model for {camera}: {fault or error.detail}. "
                f"{_SUPPLY_INTRINSICS}"
            )
            return
        if self.has_images:
            try:
                decode_image(first, intrinsics, 1)
            except BadMessageError as error:
                # Any other fault may be this one image's, and is counted when its turn comes.
                if error.cause == WRONG_SIZE:
                    self.problems.append(f"On {camera}, {error.detail}. {_SUPPLY_INTRINSICS}")

    def _find_extrinsics(self) -> None:
        for transforms in self._messages("tf_static"):
            with suppress(BadMessageError):
                self.rig.add_transforms(transforms)
        try:
            self.rig.extrinsics()
        except BadMessageError as error:
            self.problems.append(
                f"The camera's mounting is unknown: {error.detail}. {_SUPPLY_EXTRINSICS}"
            )

    def _messages(self, role: str) -> Iterator[Any]:
        return self._bag.messages(self.roles.topics.get(role))


def _why_unreadable(bag: Bag, topic: str) -> str:
    try:
        for record in islice(bag.records([topic]), 1):
            bag.message(record)
    except BadMessageError as error:
        return f" ({error.detail})"
    return ""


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
    run = _DryRun(bag, {r: t for r, t in topics.items() if ROLES[r].is_sensor}, rig)
    for record in bag.records(run.roles):
        run.take(record)
        if all(fate.used >= _ENOUGH_USED for fate in run.fates.values()):
            break
    for fate in run.fates.values():
        if fate.off_clock:
            fate.skip(_OTHER_CLOCK, fate.off_clock.total())
    lost = {r: text for r, fate in run.fates.items() if (text := fate.sentence(r, topics[r]))}
    # Without frames, no other input's clock can be judged.
    return {"camera": lost["camera"]} if "camera" in lost else lost


class _DryRun:
    """Puts messages through a replay's own conversion, screening and time line."""

    def __init__(self, bag: Bag, topics: Mapping[str, str], rig: Rig) -> None:
        self.roles = {topic: role for role, topic in topics.items()}
        self.fates = {role: _Fate() for role in topics}
        self._bag, self._converter = bag, InputConverter(rig)
        self._glasses = Glasses(rig.settings.gaze, read_calibration(rig.settings.gaze))

    def take(self, record: Record) -> None:
        role = self.roles[record.topic]
        fate = self.fates[role]
        if fate.used >= _ENOUGH_USED and ROLES[role].is_on_glasses and ROLES[role].takes_images:
            return
        try:
            for item in self._converter.convert(role, self._bag.message(record)):
                self._add(item, fate)
        except BadMessageError as error:
            fate.skip(Skipped(error.cause, error.detail))

    def _add(self, item: Input, fate: _Fate) -> None:
        if isinstance(item, Skipped):
            if item.cause not in NOTICES:
                fate.skip(item)
            return
        if isinstance(item, CameraImage | SceneImage) and fate.used < _ENOUGH_USED:
            item.decode(_SMALLEST_DECODING)
        if isinstance(item, HeadGaze | PupilSample):
            self._glasses.add(item)
        absurd = Counter[str]()
        if not (isinstance(item, CameraImage) or admits(item, absurd)):
            raise BadMessageError(next(iter(absurd)), "nothing can be computed from them")
        if isinstance(item, CameraImage | Frame):
            self._advance(item, fate)
        else:
            fate.timeline.add(GazePoint(item.stamp_ns, None))  # Only its stamp matters there.

    def _advance(self, frame: CameraImage | Frame, camera: _Fate) -> None:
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
