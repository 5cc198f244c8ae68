"""Short drives for the core's tests: a vehicle, some cuboids, and the samples that they cause."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from pymap3d import enu2geodetic
from scipy.spatial.transform import Rotation

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.geometry.camera import Camera, Intrinsics
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.samples import (
    Detections,
    Frame,
    GazePoint,
    GnssFix,
    ImuReading,
    Label,
    Odometry,
    Twist,
)

START_NS = 1_700_000_000 * 10**9
FOCAL_PX = 800.0
INTRINSICS = Intrinsics(
    1280,
    720,
    np.array([[FOCAL_PX, 0, 640], [0, FOCAL_PX, 360], [0, 0, 1]]),
    "plumb_bob",
    np.zeros(5),
)
BASE_FROM_OPTICAL = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])
CAMERA = Camera(INTRINSICS, Rigid(BASE_FROM_OPTICAL, np.array([1.5, 0, 1.4])))
ANTENNA_M = np.array([1.2, 0.5, 1.6])
FRONT_M = Settings().vehicle.front_m
CAR_M, PERSON_M = (4.1, 1.7, 1.53), (0.6, 0.6, 1.75)
DASHBOARD_PX = (900.0, 710.0)


def stamp(t):
    return START_NS + round(t * 1e9)


def seconds(result):
    return (result.stamp_ns - START_NS) / 1e9


def yawed(yaw):
    return Rotation.from_euler("z", yaw).as_matrix()


@dataclass(frozen=True)
class Body:
    """Anything that moves along a straight line or a circle, and may brake to a stop."""

    x: float = 0.0
    y: float = 0.0
    speed: float = 0.0
    heading: float = 0.0
    curvature: float = 0.0
    braking: float = 0.0
    brakes_at: float = 0.0
    label: Label = Label.CAR
    size: tuple = CAR_M
    score: Callable = lambda _: 0.95
    """The detector's score at each time, or 0 where it misses."""

    def braked_s(self, t):
        return min(max(t - self.brakes_at, 0), self.speed / self.braking) if self.braking else 0

    def speed_at(self, t):
        return self.speed - self.braking * self.braked_s(t)

    def pose(self, t):
        braked_s = self.braked_s(t)
        travel = self.speed_at(t) * t + self.braking * braked_s * (self.brakes_at + braked_s / 2)
        turn = self.curvature * travel
        chord = yawed(self.heading + turn / 2)[:, 0] * travel * np.sinc(turn / math.tau)
        return Rigid(yawed(self.heading + turn), chord + np.array([self.x, self.y, 0]))


@dataclass(frozen=True)
class Weaving(Body):
    """Drives along x, drifting from side to side in its lane."""

    amplitude: float = 0.2
    phase: float = 0.0

    def pose(self, t):
        rate = math.tau / 4
        y, slope = self.amplitude * np.sin(rate * t + self.phase + np.array([0, np.pi / 2]))
        return Rigid(yawed(slope * rate / self.speed), np.array([self.speed * t, y, 0]))


@dataclass(frozen=True)
class Pitching(Body):
    """Nods on its springs by a degree."""

    def pose(self, t):
        nod = Rotation.from_euler("y", math.sin(5 * t), degrees=True).as_matrix()
        return super().pose(t) @ Rigid(nod, np.zeros(3))


def person(x, y, **motion):
    return Body(x, y, label=Label.PERSON, size=PERSON_M, **motion)


def car_ahead(gap, **motion):
    return Body(FRONT_M + gap + CAR_M[0] / 2, **motion)


def on_bend(curvature, along, left=0.0, **motion):
    road = Body(speed=1, curvature=curvature).pose(along)
    x, y, _ = road.apply(np.array([0, left, 0]))
    return Body(x, y, heading=along * curvature, curvature=curvature, **motion)


def missed(start, end):
    return lambda t: 0 if start <= t < end else 0.95


def detections(*rows):
    """Build them from rows of (box, score, label)."""
    boxes, scores, labels = zip(*rows, strict=True) if rows else ((), (), ())
    return Detections(
        np.array(boxes, float).reshape(-1, 4), np.array(scores), np.array(labels, int)
    )


@dataclass(frozen=True)
class Scene:
    ego: Body
    others: tuple = ()
    duration: float = 4.0
    frame_hz: float = 10.0
    inputs: tuple = ("twist",)
    gaze: Callable | None = None
    """From the scene and the time to a pixel, or to None for a lost eye."""
    gaze_hz: float = 60.0
    box_noise: float = 0.015
    """The standard deviation of each edge, as a share of the box's height."""
    fix_sigma: float = 0.02
    bonnet_px: float = math.inf
    """The row from which the bonnet hides the road."""
    camera: Camera = CAMERA
    seed: int = 0

    def but(self, **changes):
        return replace(self, **changes)

    def relative(self, index, t):
        """Return a road user's pose in `base_link`."""
        return self.ego.pose(t).inverse() @ self.others[index].pose(t)

    def position(self, index, t):
        return self.relative(index, t).translation[:2]

    def velocity(self, index, t):
        return self.relative(index, t).rotation[:2, 0] * self.others[index].speed_at(t)

    def box(self, index, t):
        corners = np.array(list(itertools.product((-0.5, 0.5), (-0.5, 0.5), (0, 1))))
        in_base = self.relative(index, t).apply(corners * self.others[index].size)
        pixels = self.camera.lens.pixels(self.camera.base_from_camera.inverse().apply(in_base))
        return np.concatenate([pixels.min(axis=0), pixels.max(axis=0)])

    def centre_px(self, index, t):
        return self.box(index, t).reshape(2, 2).mean(axis=0)

    def stream(self):
        """Return the samples and frames in order. Ego samples fall between the frames."""
        rng = np.random.default_rng(self.seed)
        frames = [self._frame(t, rng) for t in self._times(self.frame_hz)]
        samples = [s for t in self._times(20) - 0.013 for s in self._ego_samples(t, rng)]
        for t in self._times(self.gaze_hz) if self.gaze else ():
            pixel = self.gaze(self, t)
            noisy = None if pixel is None else tuple(pixel + rng.normal(0, 4, 2))
            samples.append(GazePoint(stamp(t), noisy))
        return sorted(samples + frames, key=lambda item: item.stamp_ns)

    def run(self, settings=None):
        return play(self.stream(), Pipeline(settings or Settings()))

    def _times(self, hz):
        return np.arange(round(self.duration * hz) + 1) / hz

    def _frame(self, t, rng):
        rows, intrinsics = [], self.camera.lens
        for index, other in enumerate(self.others):
            box = self.box(index, t)
            box += rng.normal(0, self.box_noise, 4) * (box[3] - box[1])
            box = box.clip(0, [intrinsics.width, min(intrinsics.height, self.bonnet_px)] * 2)
            if other.score(t) and (box[2:] - box[:2] > 3).all():
                rows.append((box, other.score(t), other.label))
        return Frame(stamp(t), self.camera, detections(*rows))

    def _ego_samples(self, t, rng):
        pose, speed = self.ego.pose(t), self.ego.speed_at(t)
        angular = np.array([0, 0, speed * self.ego.curvature + rng.normal(0, 0.001)])
        twist = Twist(stamp(t), np.array([speed + rng.normal(0, 0.02), 0, 0]), angular)
        antenna = pose.apply(ANTENNA_M) + rng.normal(0, self.fix_sigma, 3)
        place = (
            map(float, enu2geodetic(*antenna, 49.0, 8.4, 0)) if "fix" in self.inputs else (0, 0, 0)
        )
        samples = {
            "fix": GnssFix(stamp(t), *list(place)[:2], np.eye(2) * self.fix_sigma**2, ANTENNA_M),
            "imu": ImuReading(stamp(t), pose.rotation, angular),
            "gyro": ImuReading(stamp(t), None, angular),
            "twist": twist,
            "odometry": Odometry(stamp(t), pose, twist),
            "poses": Odometry(stamp(t), pose, None),
        }
        return [samples[name] for name in self.inputs]


def play(stream, pipeline=None):
    pipeline, results = pipeline or Pipeline(Settings()), []
    for item in stream:
        if not isinstance(item, Frame):
            pipeline.add(item)
        elif result := pipeline.process(item):
            results.append(result)
    return results


def without(stream, kinds, start, end):
    return [s for s in stream if not (isinstance(s, kinds) and start <= seconds(s) < end)]


def at(results, t):
    return min(results, key=lambda result: abs(seconds(result) - t))


def watching(index, start=0.0, end=math.inf):
    return lambda scene, t: scene.centre_px(index, t) if start <= t < end else DASHBOARD_PX


def distracted(_scene, _t):
    return DASHBOARD_PX


def numerical_jacobian(function, state, step=1e-6):
    nudges = np.eye(len(state)) * step
    return np.transpose([(function(state + d) - function(state - d)) / (2 * step) for d in nudges])
