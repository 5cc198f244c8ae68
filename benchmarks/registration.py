"""Head registration on real road frames, seen by a simulated headset: error, time and refusals."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import av
import cv2
import numpy as np

from benchmarks.figures import figure
from benchmarks.fixtures.headset import Headset, head, pinhole
from benchmarks.fixtures.reference_data import DATA
from benchmarks.fixtures.scene import CAMERA, detections
from benchmarks.reference import DRIVES
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.eye.head.registration import HeadRegistration
from gaze_fusion_ros.formats.images import read_image
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.geometry.rotations import angle_between
from gaze_fusion_ros.samples import CameraImage, Frame
from gaze_fusion_ros.support.arrays import Floats, Image


@dataclass(frozen=True)
class Footage:
    """Road images, and how many scene images are taken for each."""

    camera: Camera
    images: list[Image]
    road_hz: float
    repeats: int

    def between(self, index: int, share: float) -> Image:
        """Return the road a share of the way to the next image, by dense optical flow."""
        if not share:
            return self.images[index]
        first, second = (
            cv2.cvtColor(i, cv2.COLOR_BGR2GRAY) for i in self.images[index : index + 2]
        )
        back = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST).calc(second, first, None)
        sources = np.indices(first.shape, np.float32)[::-1].transpose(1, 2, 0) + share * back
        return cv2.remap(self.images[index], sources, None, cv2.INTER_LINEAR)


def glances(seed: int) -> Callable[[float], Floats]:
    """Return a head that turns to a new place within 30 degrees every 1.2 s, in 0.45 s."""
    places = np.random.default_rng(seed).uniform(-1, 1, (200, 3)) * (30, 8, 5)

    def pose_at(time_s: float) -> Floats:
        index, since_s = divmod(max(time_s, 0), 1.2)
        share = (1 - math.cos(math.pi * min(since_s / 0.45, 1))) / 2
        start, end = places[int(index) : int(index) + 2]
        return head(*(start + share * (end - start) + 0.4 * np.sin(time_s * np.array([5, 9, 7]))))

    return pose_at


def footage() -> Iterator[tuple[str, Footage]]:
    """Yield the drives. The motorway has no calibration, so it gets a likely one."""
    for name in ("town", "closing"):
        with Drive(DRIVES / name / "bag", Settings()) as drive:
            images = [item.decode(1) for item in drive if isinstance(item, CameraImage)]
            kitti = drive.camera
        yield name, Footage(kitti, images, 10, 3)
    street = [read_image(path) for path in sorted((DATA / "street/images").iterdir())]
    intrinsics = pinhole(
        *street[0].shape[1::-1], kitti.lens.matrix[0, 0] * street[0].shape[1] / 1242
    )
    yield "street", Footage(Camera(intrinsics, CAMERA.base_from_camera), street, 10, 3)
    with av.open(str(DATA / "dashcam/highway.mp4")) as video:
        images = [frame.to_ndarray(format="bgr24") for frame in video.decode(video=0)]
    intrinsics = pinhole(*images[0].shape[1::-1], 0.85 * images[0].shape[1])
    yield "motorway", Footage(Camera(intrinsics, CAMERA.base_from_camera), images, 25, 1)


def follow(road: Footage, seen: Footage, seed: int, ahead: int = 0) -> tuple[Floats, float]:
    """Return each pose's error in degrees, NaN where unsure, and the mean time a scene image."""
    pose_at, registration = glances(seed), HeadRegistration()
    headset = Headset(seed, gamma=(0.6, 1.5)[seed % 2])
    errors_deg, spent_s, pending = [], 0.0, []
    for tick in range((min(len(road.images), len(seen.images)) - ahead - 1) * road.repeats):
        time_s, (shown, part) = tick / road.road_hz / road.repeats, divmod(tick, road.repeats)
        outside = seen.between(shown + ahead, part / road.repeats)
        stamp_ns, image = round(time_s * 1e9), headset.see(outside, seen.camera, pose_at, time_s)
        started_s = time.thread_time()
        registration.add_scene(stamp_ns, image, headset.intrinsics)
        pending.append(stamp_ns)
        if not part:
            registration.add_road(Frame(stamp_ns, road.camera, detections(), road.images[shown]))
            poses = list(map(registration.pose, pending))
        spent_s += time.thread_time() - started_s
        if not part:
            for at_ns, pose in zip(pending, poses, strict=True):
                error = partial(angle_between, pose_at(at_ns / 1e9))
                errors_deg.append(error(pose.base_from_scene) if pose and pose.is_sure else np.nan)
            pending = []
    return np.degrees(errors_deg), 1e3 * spent_s / (tick + 1)


def report(name: str, errors_deg: Floats, mean_ms: float) -> None:
    """Print one row."""
    sure = errors_deg[~np.isnan(errors_deg)]
    spread = np.percentile(sure, [50, 95, 100]).round(2) if len(sure) else "none"
    print(
        f"{name:28} sure in {len(sure)} of {len(errors_deg)}; p50, p95, most {spread} degrees; "
        f"{mean_ms:.2f} ms a scene image",
        flush=True,
    )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    drives, runs, sure = dict(footage()), [], 0
    for seed, (name, each) in enumerate(drives.items()):
        runs.append(follow(each, each, seed))
        report(name, *runs[-1])
    errors_deg, times_ms = zip(*runs, strict=True)
    worst_deg = max(np.nanpercentile(each, 95) for each in errors_deg)
    figure("Head motion: p95 on the worst drive, degrees", worst_deg, most=0.5)
    figure("Head motion: ms a scene image", np.mean(times_ms), most=3)
    slow = replace(drives["town"], repeats=1)
    report("town, scene camera at 10 Hz", *follow(slow, slow, 4))
    report("street, one frame further on", *follow(drives["street"], drives["street"], 5, ahead=1))
    for name, other in ("town", "street"), ("street", "closing"), ("closing", "motorway"):
        errors_deg, mean_ms = follow(drives[name], drives[other], 6)
        report(f"{name} against {other}", errors_deg, mean_ms)
        sure += np.isfinite(errors_deg).sum()
    figure("Head motion: sure poses without overlap", sure, most=0)
