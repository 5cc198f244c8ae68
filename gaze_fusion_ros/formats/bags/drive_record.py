"""What a recorded drive says about itself, so that it replays as it was driven."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from itertools import islice
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ValidationError

from gaze_fusion_ros.config import CAMERAS, Settings
from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.eye.calibration.model import Calibration
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.calibration_file import read_calibration
from gaze_fusion_ros.formats.dotted_settings import dotted, validated_settings
from gaze_fusion_ros.formats.ros.inputs import GLASSES_ROLES
from gaze_fusion_ros.formats.ros.roles import find_roles
from gaze_fusion_ros.formats.ros.topics import CAMERA_INFO_TYPE, OUTPUT_NAMESPACE
from gaze_fusion_ros.geometry.camera import Camera

DRIVE_RECORD = f"{OUTPUT_NAMESPACE}drive_record"
"""A `std_msgs/String` that holds a `DriveRecord` as JSON."""
GAZE_RAYS = f"{OUTPUT_NAMESPACE}gaze_rays"
"""The glasses' looks as the core got them, so that a replay needs no images."""
_PREDICTION = "predicted_attention.model"
_OF_GLASSES = ("gaze.calibration_file", "gaze.scene_calibration_file", "gaze.max_slip_deg")


class RecordedCamera(BaseModel):
    """The topics of one camera, as in `DriveRecord`."""

    topic: str = ""
    info: str = ""
    detections: str = ""


class DriveRecord(BaseModel):
    """The settings, the model and the calibration of a live run."""

    format_version: Literal[1] = 1
    software_version: str
    settings: dict[str, Any]
    """Every setting, under its dotted key."""
    camera_topic: str
    """Empty where the main camera gave no frame."""
    camera_info_topic: str = ""
    """Without the images, nothing else tells it from the scene camera's."""
    detections_topic: str
    """Holds the boxes of exactly those frames that were processed."""
    further_cameras: dict[str, RecordedCamera] = {}
    """Those that gave a frame, by role."""
    detector: dict[str, Any] | None
    """What ran, with `model_sha256`. None where the boxes came from the user's own detector."""
    calibration_sha256: str
    gaze_calibration: Calibration | None = None

    def settings_for_replay(self, bag: Bag, given: Settings, *, from_images: bool) -> Settings:
        """Return the drive's settings, with the changes that the user has asked for.

        Some changes, and `from_images`, run the detector again in place of reading its boxes.
        """
        if unknown := self.settings.keys() - dotted(given).keys():
            raise GazeFusionError(
                f"This drive was recorded by release {self.software_version}, with settings that "
                f"this one lacks ({', '.join(sorted(unknown))}). Upgrade gaze_fusion_ros."
            )
        asked = dotted(given, only_given=True)
        changes = {key: asked[key] for key in self.differences(asked)}
        starts_anew = from_images or any(
            key.startswith("detector.") or key in _OF_GLASSES for key in changes
        )
        # Predicting attention needs the detector, so it is repeated only on request.
        inputs = self._recorded_inputs(bag) | {_PREDICTION: asked.get(_PREDICTION, "")}
        main = self.camera_topic if starts_anew else self.detections_topic
        inputs["topics.camera"] = main or "none"
        for role in CAMERAS[1:]:
            camera = self.further_cameras.get(role, RecordedCamera())
            inputs[f"topics.{role}"] = (
                camera.topic if starts_anew else camera.detections
            ) or "none"
            inputs[f"topics.{role}_info"] = camera.info or "none"
        if not starts_anew:
            inputs |= {f"topics.{role}": "none" for role in GLASSES_ROLES}
            inputs |= {"gaze.calibration_file": "", "gaze.scene_calibration_file": ""}
            if GAZE_RAYS in bag.topics and "gaze.fixed_map" not in changes:
                inputs["topics.gaze"] = GAZE_RAYS
        settings = validated_settings(self.settings | inputs | changes)
        if starts_anew and "gaze.calibration_file" not in asked:
            self._check_calibration(settings)
        return settings

    def differences(self, values: Mapping[str, object]) -> set[str]:
        """Return the keys of those values that the drive did not begin with."""
        return {key for key, value in values.items() if value != self.settings.get(key)}

    def _check_calibration(self, settings: Settings) -> None:
        """The file may since have been written over, for another driver or another fitting."""
        if self.gaze_calibration and read_calibration(settings.gaze) != self.gaze_calibration:
            raise GazeFusionError(
                f"This drive was calibrated for {self.gaze_calibration}, and the recorded "
                f"gaze.calibration_file {settings.gaze.calibration_file!r} no longer holds that. "
                "Name the file to use with --set gaze.calibration_file=FILE."
            )

    def _recorded_inputs(self, bag: Bag) -> dict[str, str]:
        """Give each topic the role that it had live, by the drive's own settings.

        Only one topic of each role was recorded, and a calibration file as a CameraInfo.
        """
        live = validated_settings(self.settings)
        found = dict(find_roles(bag.recorded(), live).topics)
        others = {kind: name for name, kind in bag.recorded() if name not in found.values()}
        if info := self.camera_info_topic or found.get("camera_info", others.get(CAMERA_INFO_TYPE)):
            found["camera_info"] = info
        if "velocity" in found and not live.topics.velocity:
            # Naming it would say that it is east and north, and switching the twist off hides it.
            found |= {"velocity": "", "twist": found.get("twist", "")}
        inputs = {f"topics.{role}": found.get(role, "none") for role in live.topics.model_dump()}
        return inputs | {f"{role}.calibration_file": "" for role in CAMERAS}


def read_drive_record(bag: Bag) -> DriveRecord | None:
    """Return the record of the drive's start, or None for a bag that we did not make.

    The cameras and the detector are those of its end, as they may have come late.
    """
    if DRIVE_RECORD not in bag.topics:
        return None
    entries = islice(bag.records([DRIVE_RECORD]), bag.topics[DRIVE_RECORD].messages)
    try:
        records = [DriveRecord.model_validate_json(bag.message(each).data) for each in entries]
    except (BadMessageError, ValidationError):
        raise GazeFusionError(
            f"{DRIVE_RECORD} is damaged, or from a later release. Upgrade gaze_fusion_ros."
        ) from None
    # A power cut may have come between a record and the first boxes that it names.
    held = {"", *dict(bag.recorded())}
    whole = [
        record
        for record in records
        if held
        >= {record.detections_topic, *(c.detections for c in record.further_cameras.values())}
    ]
    if not whole:
        return next(iter(records), None)
    first, last = whole[0], whole[-1]
    checksum = next(filter(None, (record.calibration_sha256 for record in whole)), "")
    of_start = {"gaze_calibration": first.gaze_calibration, "calibration_sha256": checksum}
    return last.model_copy(update=of_start)


def calibration_sha256(camera: Camera) -> str:
    """Return a checksum of the intrinsics and the extrinsics, wherever they came from."""
    intrinsics, extrinsics = camera.lens, camera.base_from_camera
    numbers = [intrinsics.width, intrinsics.height, *intrinsics.matrix.flat, *intrinsics.distortion]
    numbers += [*extrinsics.rotation.flat, *extrinsics.translation]
    content = np.array(numbers, "<f8").tobytes()
    return hashlib.sha256(intrinsics.model.encode() + content).hexdigest()
