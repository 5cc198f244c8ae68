"""Recordings of a driver who wears glasses: at the marker, and on the road."""

import math
from dataclasses import replace

import cv2
import numpy as np

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.drawn_eye import draw_eye
from benchmarks.fixtures.headset import Headset, head, patchwork, pinhole, pupil_px, sweep_deg
from benchmarks.fixtures.scene import BASE_FROM_OPTICAL
from gaze_fusion_ros.eye.calibration.fit import marker_picture
from gaze_fusion_ros.eye.calibration.model import angles_of, direction_of
from gaze_fusion_ros.geometry.angles import unit_vector
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.geometry.rotations import Rigid

SCENE, EYE, GAZE, ROAD = (
    "/glasses/scene/image",
    "/glasses/eye0/image",
    "/glasses/gaze",
    "/camera/image",
)
INTRINSICS = pinhole(640, 360, build.FOCAL_PX)
VENDOR_BIAS_DEG = (2.5, -1.5)
TARGET_DEG = (9.0, -3.0)


def framed(message, frame):
    return replace(message, header=replace(message.header, frame_id=frame))


def gaze_sample(time_s, direction, frame="scene", origin=(0, 0, 0), sigma_deg=0.0):
    vector = build.ROS.Vector3(*map(float, (0, 0, 0) if direction is None else direction))
    place = build.ROS.Point(*map(float, origin))
    return build.ROS.GazeSample(
        build.header(time_s, frame), direction is not None, place, vector, sigma_deg
    )


def _glasses(time_s, scene_image, look_deg, source):
    entries = [(SCENE, framed(build.compressed_image(time_s, scene_image), "scene"))]
    if source == "eye":
        eye = build.raw_image(time_s, draw_eye(pupil_px(look_deg)), "mono8")
        return [(EYE, framed(eye, "eye0")), *entries]
    biased = direction_of(look_deg + VENDOR_BIAS_DEG)
    if source == "pixels":
        return [
            (GAZE, build.gaze(time_s, *INTRINSICS.pixels(biased[None])[0], frame="scene")),
            *entries,
        ]
    return [(GAZE, gaze_sample(time_s, biased)), *entries]


def _scene_info():
    return "/glasses/scene/camera_info", framed(build.camera_info(), "scene")


def at_the_marker(source, images=100):
    """The source is the `eye`'s images, or a vendor's `direction` or `pixels`."""
    sheet = cv2.resize(marker_picture(), (80, 80), interpolation=cv2.INTER_AREA)
    entries = [_scene_info()]
    for index in range(images):
        look_deg = sweep_deg(index / images)
        x, y = INTRINSICS.pixels(direction_of(look_deg)[None])[0] - 39.5
        shift = np.array([[1, 0, x], [0, 1, y]])
        image = cv2.warpAffine(sheet, shift, (640, 360), borderValue=(140, 140, 140))
        entries += _glasses(index / 10, image, look_deg, source)
    return entries


def on_the_road(source, duration=1.2):
    """The driver holds `TARGET_DEG`, and turns the head from side to side."""
    road, headset = patchwork(0, (640, 360), 300), Headset(intrinsics=INTRINSICS)
    camera = Camera(INTRINSICS, Rigid(BASE_FROM_OPTICAL, np.array(build.CAMERA_PLACE)))

    def pose_at(time_s):
        return head(8 + 12 * math.sin(4 * time_s), 3)

    entries = [*build.rig(), _scene_info()]
    for index in range(round(30 * duration)):
        time_s = index / 30
        look_deg = angles_of(unit_vector(*np.radians(TARGET_DEG)) @ pose_at(time_s))
        entries += _glasses(time_s, headset.see(road, camera, pose_at, time_s), look_deg, source)
        if index % 3 == 2:
            road[:8, :8] = 7 * index % 256  # One picture throughout would be a frozen camera.
            entries.append((ROAD, build.compressed_image(time_s, road)))
    return entries
