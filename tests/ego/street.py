"""The optical flow of a drive down a street, from points on its road and on the walls beside it."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.fixtures.scene import BASE_FROM_OPTICAL, INTRINSICS, detections
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.samples import Flow, Frame, Twist

NOISE_PX, START_NS = 0.1, 10**12
SIZE = np.array([INTRINSICS.width, INTRINSICS.height])


def mounted(pitch_deg=0.0, yaw_deg=0.0, **fields):
    turn = Rotation.from_euler("yz", [pitch_deg, yaw_deg], degrees=True).as_matrix()
    place = Rigid(turn @ BASE_FROM_OPTICAL, np.array([1.5, 0, 1.4]))
    return Camera(INTRINSICS, place, **fields)


@dataclass
class Street:
    """Speed, turn rate and nod are numbers, or functions of the time."""

    speed_mps: object = 10.0
    turn_rps: object = 0.0
    nod_rps: object = 0.0
    seconds: float = 3.0
    rate_hz: float = 20.0
    true: Camera = field(default_factory=mounted)
    declared: Camera | None = None
    road_points: int = 60
    bonnet_points: int = 0

    def frames(self):
        rng, dt_s, camera = np.random.default_rng(1), 1 / self.rate_hz, self.true
        place, frames = camera.base_from_camera.translation, []
        bonnet = rng.uniform((0, 0.8), (1, 1), (self.bonnet_points, 2)) * SIZE
        for time_s in np.arange(round(self.seconds * self.rate_hz)) * dt_s:
            speed, turn, nod = (
                (each(time_s) if callable(each) else each) * dt_s
                for each in (self.speed_mps, self.turn_rps, self.nod_rps)
            )
            road = rng.uniform((6, -3, 0), (25, 3, 0), (self.road_points, 3))
            walls = rng.uniform((12, 6, 1), (80, 20, 9), (120, 3)) * np.tile(
                [[1, 1, 1], [1, -1, 1]], (60, 1)
            )
            points = np.vstack([road, walls])
            moved = points - speed * np.array([np.cos(turn / 2), np.sin(turn / 2), 0])
            moved = Rotation.from_euler("z", -turn).apply(moved) - place
            before = camera.pixels(points - place)
            after = camera.pixels(Rotation.from_euler("y", -nod).apply(moved))
            shown = ((after > 0) & (after < SIZE)).all(axis=1)
            before, after = np.vstack([before[shown], bonnet]), np.vstack([after[shown], bonnet])
            stamp_ns = START_NS + round(time_s * 1e9)
            after += rng.normal(0, NOISE_PX, after.shape)
            flow = Flow(frames[-1].stamp_ns, before, after, NOISE_PX) if frames else None
            frames.append(Frame(stamp_ns, self.declared or camera, detections(), flow=flow))
        return frames


def played(frames, speedometer_mps=None):
    """Return the pipeline and its results."""
    pipeline, results = Pipeline(Settings()), []
    for frame in frames:
        if speedometer_mps is not None:
            pipeline.add(Twist(frame.stamp_ns, np.array([speedometer_mps, 0.0, 0]), np.zeros(3)))
        results.append(pipeline.process(frame))
    return pipeline, results


def repeated(frame):
    """The frame, had it shown the image before it once more."""
    return replace(frame, flow=replace(frame.flow, after=frame.flow.before))
