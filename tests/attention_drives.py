"""Drives with pictures of cars, and a generator that needs no training."""

import numpy as np
import pytest

from benchmarks.fixtures import bag_builder as build
from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.detection.attention.predictor import Card
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.samples import Frame, GazePoint
from gaze_fusion_ros.simulation.drive import simulate
from gaze_fusion_ros.simulation.pictures.film import Film
from gaze_fusion_ros.simulation.vehicle import CAMERA, PICTURE_CAMERA

IMAGES = "/camera/image/compressed"
DEMO = {"detector.model": "demo", "detector.device": "cpu"}


def filmed(scenario, seed, driver="attentive"):
    """Return a simulated drive's entries: the rig, road pictures, gaze and speed."""
    drive, intrinsics = simulate(scenario, seed, driver), PICTURE_CAMERA.lens
    shots, scale = Film(drive, seed).road_shots(), intrinsics.width / CAMERA.lens.width
    place = PICTURE_CAMERA.base_from_camera.translation
    extrinsics = build.transform("base_link", build.CAMERA_FRAME, place, build.OPTICAL_RPY_DEG)
    info = build.camera_info(0, intrinsics.width, intrinsics.height, k=intrinsics.matrix.ravel())
    entries = [("/tf_static", build.tf_static(extrinsics)), ("/camera/camera_info", info)]
    for item in drive.inputs:
        time_s = (item.stamp_ns - drive.inputs[0].stamp_ns) / 1e9
        if isinstance(item, Frame):
            entries.append((IMAGES, build.compressed_image(time_s, next(shots).image)))
        elif isinstance(item, GazePoint):
            pixel = np.multiply(item.pixel or (np.nan, np.nan), scale)
            entries.append(("/gaze", build.gaze(time_s, *pixel)))
        elif hasattr(item, "linear_mps"):
            entries.append(("/twist", build.twist(time_s, item.linear_mps, item.angular_rps)))
    return entries


def random_generator(channels=64):
    torch = pytest.importorskip("torch")
    from gaze_fusion_ros.research.attention.generator import Generator

    torch.manual_seed(0)
    return Generator(np.full(channels, 0.1), np.full(channels, 0.3)).eval()


def write_generator(path):
    """Write one with random weights, for the demo's detector."""
    generator = random_generator()
    from gaze_fusion_ros.research.attention.generator import export

    source = Detector(DetectorSettings(model="demo", device="cpu"), with_features=True)
    card = Card(phase="examining", features=source.feature_source, channels=64, step_s=0.1)
    path.write_bytes(export(generator, card))
    return path
