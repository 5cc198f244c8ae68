"""A simulated drive on disk: its messages as a bag, and its truth as a table."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.eye.calibration.fit import Outcome
from gaze_fusion_ros.formats.bags.codec import standard_types
from gaze_fusion_ros.formats.bags.input_records import (
    camera_records,
    camera_schemas,
    gaze_record,
    jpeg_record,
    message_record,
    schema,
    transform_record,
)
from gaze_fusion_ros.formats.bags.storage import Record
from gaze_fusion_ros.formats.bags.writer import Schema, write_bag
from gaze_fusion_ros.formats.ros.outputs import Parts
from gaze_fusion_ros.formats.ros.standard_outputs import camera_info_message, detections_message
from gaze_fusion_ros.formats.ros.topics import OUTPUT_NAMESPACE
from gaze_fusion_ros.formats.ros.transforms import nanoseconds
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.samples import Frame, GazePoint, GnssFix, ImuReading, Twist
from gaze_fusion_ros.simulation.drive import SimulatedDrive
from gaze_fusion_ros.simulation.driver import GAZE_STEP_S
from gaze_fusion_ros.simulation.pictures.film import Film, Shot
from gaze_fusion_ros.simulation.pictures.headset import SCENE_INTRINSICS
from gaze_fusion_ros.simulation.scene import VEHICLE
from gaze_fusion_ros.simulation.vehicle import ANTENNA_M, CAMERA, PICTURE_CAMERA, stamps_ns
from gaze_fusion_ros.support.feedback import Progress, silent
from gaze_fusion_ros.support.staging import check_files, staged_files

TARGET_TOPIC = f"{OUTPUT_NAMESPACE}target/fix"
"""In our own namespace, where a replay never takes it for the vehicle's."""
_STATIC, _INFO, _BOXES = "/tf_static", "/camera/camera_info", "/camera/detections"
_GAZE, _FIX, _IMU, _TWIST = "/gaze/point", "/gnss/fix", "/gnss/imu", "/gnss/twist"
_ROAD, _SCENE, _EYE = "/camera", "/glasses/scene", "/glasses/eye0/image/compressed"
_BOX_TYPES = {
    _INFO: "sensor_msgs/CameraInfo",
    _BOXES: "vision_msgs/Detection2DArray",
    _GAZE: "geometry_msgs/PointStamped",
}
_VEHICLE_TYPES = {
    _STATIC: "tf2_msgs/TFMessage",
    _FIX: "sensor_msgs/NavSatFix",
    _IMU: "sensor_msgs/Imu",
    _TWIST: "geometry_msgs/TwistStamped",
    TARGET_TOPIC: "sensor_msgs/NavSatFix",
}
_CAMERA_FRAME, _ANTENNA_FRAME = "camera_optical", "gnss_antenna"
_RTK_STATUS, _GPS_SERVICE, _KNOWN_COVARIANCE = 2, 1, 3
_PARTS = Parts(standard_types().types, np.asarray)

BAG, TRUTH = "bag", "truth.csv"
MARKER_BAG, CALIBRATION = "marker_bag", "calibration.json"
FILES = (BAG, MARKER_BAG, CALIBRATION, TRUTH)
"""All go with an earlier drive, also those that the new one lacks."""
_HEADER = "stamp_ns,id,class,scored,x1,y1,x2,y2,x,y,vx,vy,x_in_2s,y_in_2s,gaze"
_LOOK_S, _LOOK_COUNTS_S = 0.25, 3.0


def write_folder(drive: SimulatedDrive, out: Path, *, force: bool) -> None:
    """Write a bag of boxes and gaze."""
    check_folder(out, force=force)
    with staged_files(out, FILES, force=force) as scratch:
        write_drive_bag(drive, scratch / BAG)
        _write_truth(drive, scratch / TRUTH, CAMERA)


def write_picture_folder(
    film: Film,
    out: Path,
    *,
    calibrate: Callable[[Path, Settings, str], Outcome],
    force: bool,
    progress: Progress = silent,
) -> None:
    """Write a bag of images, another of the marker, and what `calibrate` fits to that."""

    def shots() -> Iterator[Shot]:
        done = 0
        for shot in film.shots():
            done += shot.camera == "road"
            progress(done, len(film.drive.truth.times_s))
            yield shot

    check_folder(out, force=force)
    with staged_files(out, FILES, force=force) as scratch:
        write_drive_bag(film.drive, scratch / BAG, shots())
        write_glasses_bag(film.marker_shots(), scratch / MARKER_BAG)
        calibration = calibrate(scratch / MARKER_BAG, Settings(), "simulated").calibration
        (scratch / CALIBRATION).write_text(calibration.model_dump_json(indent=2) + "\n", "utf-8")
        _write_truth(film.drive, scratch / TRUTH, PICTURE_CAMERA)


def check_folder(out: Path, *, force: bool) -> None:
    """Refuse a folder where a new drive would destroy something."""
    check_files(out, FILES, (), force=force)


def write_drive_bag(drive: SimulatedDrive, out: Path, shots: Iterable[Shot] | None = None) -> None:
    """Write the bag, in the place of any that is at `out`. Images replace the boxes and gaze."""
    if shots is None:
        seen, schemas = _boxes_and_gaze(drive), _schemas(_BOX_TYPES)
    else:
        seen, schemas = _images(shots), camera_schemas(_ROAD) | _glasses_schemas()
    target = (_record(TARGET_TOPIC, _fix(fix, "target_antenna")) for fix in drive.target_fixes)
    records = heapq.merge(_vehicle(drive), seen, target, key=attrgetter("recorded_ns"))
    write_bag(out, schemas | _schemas(_VEHICLE_TYPES), records)


def write_glasses_bag(shots: Iterable[Shot], out: Path) -> None:
    """Write a bag of the glasses' images alone."""
    write_bag(out, _glasses_schemas(), _images(shots))


def _schemas(types: dict[str, str]) -> dict[str, Schema]:
    return {topic: schema(kind) for topic, kind in types.items()}


def _glasses_schemas() -> dict[str, Schema]:
    return camera_schemas(_SCENE) | _schemas({_EYE: "sensor_msgs/CompressedImage"})


def _vehicle(drive: SimulatedDrive) -> Iterator[Record]:
    places = {_CAMERA_FRAME: CAMERA.base_from_camera, _ANTENNA_FRAME: Rigid(np.eye(3), ANTENNA_M)}
    for frame, place in places.items():
        yield transform_record(_STATIC, VEHICLE.base_frame, frame, drive.inputs[0].stamp_ns, place)
    for item in drive.inputs:
        if isinstance(item, GnssFix):
            yield _record(_FIX, _fix(item, _ANTENNA_FRAME))
        elif isinstance(item, ImuReading):
            yield _record(_IMU, _imu(item))
        elif isinstance(item, Twist):
            yield _record(_TWIST, _twist(item))


def _boxes_and_gaze(drive: SimulatedDrive) -> Iterator[Record]:
    info = camera_info_message(_PARTS, CAMERA.lens)
    for item in drive.inputs:
        if isinstance(item, Frame):
            boxes = detections_message(_PARTS, item, _CAMERA_FRAME)
            yield _record(_INFO, replace(info, header=boxes.header))
            yield _record(_BOXES, boxes)
        elif isinstance(item, GazePoint):
            pixel = np.array(item.pixel or (np.nan, np.nan))
            yield gaze_record(_GAZE, _CAMERA_FRAME, item.stamp_ns, pixel)


def _images(shots: Iterable[Shot]) -> Iterator[Record]:
    for shot in shots:
        stamp_ns = stamps_ns(np.array([shot.time_s]))[0]
        if shot.camera == "road":
            yield from camera_records(
                _ROAD, _CAMERA_FRAME, PICTURE_CAMERA.lens, stamp_ns, shot.image
            )
        elif shot.camera == "scene":
            yield from camera_records(
                _SCENE, "scene_optical", SCENE_INTRINSICS, stamp_ns, shot.image
            )
        else:
            yield jpeg_record(_EYE, "eye0_optical", stamp_ns, shot.image)


def _fix(fix: GnssFix, frame: str) -> Any:
    assert fix.covariance is not None
    covariance = np.eye(3) * fix.covariance.trace()
    covariance[:2, :2] = fix.covariance
    return _PARTS["sensor_msgs/NavSatFix"](
        header=_PARTS.header(fix.stamp_ns, frame),
        status=_PARTS["sensor_msgs/NavSatStatus"](status=_RTK_STATUS, service=_GPS_SERVICE),
        latitude=fix.latitude_deg,
        longitude=fix.longitude_deg,
        altitude=float(fix.antenna_m[2]),
        position_covariance=covariance.ravel(),
        position_covariance_type=_KNOWN_COVARIANCE,
    )


def _imu(reading: ImuReading) -> Any:
    assert reading.enu_from_base is not None
    assert reading.angular_velocity_rps is not None
    return _PARTS["sensor_msgs/Imu"](
        header=_PARTS.header(reading.stamp_ns, VEHICLE.base_frame),
        orientation=_PARTS.quaternion(reading.enu_from_base),
        orientation_covariance=np.zeros(9),
        angular_velocity=_PARTS.vector(*reading.angular_velocity_rps),
        angular_velocity_covariance=np.zeros(9),
        linear_acceleration=_PARTS.vector(),
        linear_acceleration_covariance=np.array([-1.0, *[0] * 8]),  # Not measured.
    )


def _twist(twist: Twist) -> Any:
    return _PARTS["geometry_msgs/TwistStamped"](
        header=_PARTS.header(twist.stamp_ns, VEHICLE.base_frame),
        twist=_PARTS["geometry_msgs/Twist"](
            linear=_PARTS.vector(*twist.linear_mps), angular=_PARTS.vector(*twist.angular_rps)
        ),
    )


def _record(topic: str, message: Any) -> Record:
    return message_record(topic, nanoseconds(message.header.stamp), message)


def _write_truth(drive: SimulatedDrive, path: Path, camera: Camera) -> None:
    rows = _rows(drive, camera.lens.width / CAMERA.lens.width)
    path.write_text("\n".join([_HEADER, *rows, ""]), encoding="utf-8")


def _rows(drive: SimulatedDrive, box_scale: float) -> Iterator[str]:
    """Yield a row for each road user in the image."""
    truth, stamps = drive.truth, stamps_ns(drive.truth.times_s)
    columns = (truth.boxes * box_scale, truth.positions_m, truth.velocities_mps, truth.forecasts_m)
    numbers = np.concatenate(columns, axis=2)
    for frame, actor in np.argwhere(np.isfinite(truth.boxes[..., 0])).tolist():
        cells = (
            *(stamps[frame], actor, drive.scene.actors[actor].label.text),
            int(truth.scored[frame, actor]),
            *(f"{number:.3f}" for number in numbers[frame, actor]),
            _gaze(drive, actor, truth.times_s[frame]),
        )
        yield ",".join(map(str, cells))


def _gaze(drive: SimulatedDrive, actor: int, time_s: float) -> str:
    ages_s = time_s - drive.glances.times_s[drive.glances.attended == actor]
    if not (ages_s >= 0).any():
        return "never"
    looked_s = ((ages_s >= 0) & (ages_s <= _LOOK_COUNTS_S)).sum() * GAZE_STEP_S
    return "looked" if looked_s >= _LOOK_S else ""
