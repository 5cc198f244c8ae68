"""Ego motion and extrinsics from the camera alone, on the real drives that have a GNSS/INS."""

import time
from collections import Counter
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.figures import figure
from benchmarks.fixtures.reference_data import MODELS
from benchmarks.reference import DRIVES
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.adapters.settings_file import load_settings
from gaze_fusion_ros.ego.cross_check import CrossCheck
from gaze_fusion_ros.ego.extrinsics import Extrinsics
from gaze_fusion_ros.ego.motion import EgoMotion
from gaze_fusion_ros.ego.mounting import angles_of
from gaze_fusion_ros.ego.visual_odometry import VisualOdometry
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.results import Due
from gaze_fusion_ros.samples import CameraImage, Frame, Twist

SLOWEST_MPS, CONVERGED_NS = 2.0, 3_000_000_000


def main() -> None:
    """Print every figure."""
    settings = load_settings(None, [f"detector.model={MODELS / 'yolov4-tiny.weights'}"])
    for name in ("town", "junction"):
        with Drive(DRIVES / name / "bag", settings) as drive:
            inputs = list(drive)
            images = [each for each in inputs if isinstance(each, CameraImage)]
            frames = [replace(frame, image=None) for frame, _ in Run(drive.settings).frames(images)]
        motion(name, frames, [each for each in inputs if isinstance(each, Twist)])
        angles(name, frames)


def motion(name: str, frames: list[Frame], twists: list[Twist]) -> None:
    """Compare with the twist that was left out. A frame without a speed counts as wrong."""
    extrinsics, odometry, ego = Extrinsics(), VisualOdometry(), EgoMotion(CrossCheck(), Counter())
    started_s = time.process_time()
    seen = [extrinsics.correct(frame, odometry)[1] for frame in frames]
    spent_ms = (time.process_time() - started_s) * 1e3 / len(frames)
    errors = []
    for frame, each in zip(frames, seen, strict=True):
        state = ego.update(frame.stamp_ns, Due([], unsynchronised=False), each).state
        twist = min(twists, key=lambda twist: abs(twist.stamp_ns - frame.stamp_ns))
        if (speed_mps := twist.linear_mps[0]) > SLOWEST_MPS:
            found = (state.velocity_mps[0], state.yaw_rate_rps) if state else (np.inf, np.inf)
            errors.append((found[0] / speed_mps - 1, found[1] - twist.angular_rps[2]))
    speed_share, turn_rps = np.median(np.abs(errors), axis=0)
    figure(f"Camera odometry, {name}: median speed error, %", 100 * speed_share, most=7)
    figure(f"Camera odometry, {name}: median turn rate error, rad/s", turn_rps, most=0.005)
    figure(f"Camera odometry, {name}: CPU time a frame, ms", spent_ms, most=1)


def angles(name: str, frames: list[Frame]) -> None:
    """Start from a pitch that is wrong by 10 degrees and a yaw by 3, each in either direction."""
    true, errors = frames[0].camera, []
    for wrong_deg in ((10, 3), (10, -3), (-10, 3), (-10, -3)):
        turn = Rotation.from_euler("yz", wrong_deg, degrees=True).as_matrix()
        place = Rigid(turn @ true.base_from_camera.rotation, true.base_from_camera.translation)
        wrong, extrinsics, odometry = (
            replace(true, base_from_camera=place),
            Extrinsics(),
            VisualOdometry(),
        )
        first = [each for each in frames if each.stamp_ns - frames[0].stamp_ns <= CONVERGED_NS]
        used = [extrinsics.correct(replace(each, camera=wrong), odometry)[0] for each in first]
        errors.append(np.degrees(np.subtract(angles_of(used[-1].camera), angles_of(true))))
    for angle, error_deg in zip(("pitch", "yaw"), np.abs(errors).max(axis=0), strict=True):
        figure(f"Extrinsics, {name}: worst {angle} error after 3 s, degrees", error_deg, most=0.5)


if __name__ == "__main__":
    main()
