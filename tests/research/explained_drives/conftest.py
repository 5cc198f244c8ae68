"""A drawn drive towards a standing car, which the model `demo` detects."""

import numpy as np
import pytest

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.scene import BASE_FROM_OPTICAL
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.simulation.pictures.painter import Light, View
from gaze_fusion_ros.simulation.pictures.roads import Layout
from gaze_fusion_ros.simulation.pictures.street import Figure, Street
from gaze_fusion_ros.simulation.scene import Actor, Motion, Scene
from gaze_fusion_ros.tracking.state import SIZES_M

TICKS = 170
"""At 50 Hz, with an image at every fifth."""


def car_box(time_s):
    return np.array(build.box_at(45 - 10 * time_s, 0))


@pytest.fixture(scope="session")
def images():
    rng, size_m = np.random.default_rng(0), SIZES_M[Label.CAR]
    scene = Scene(Motion.of(10), (Actor(Label.CAR, size_m, Motion.of(0).through(47, 0)),))
    street = Street(rng, Layout.of(scene), Light.fair(rng), np.array([[[0.0, 0], [47, 0]]]))
    cars = [Figure(rng, Label.CAR, size_m).after(0).placed(x, y, 0) for x, y in ((47, 0), (52, -4))]
    matrix = build.camera_info().k.reshape(3, 3)
    intrinsics = Intrinsics(build.WIDTH, build.HEIGHT, matrix, "plumb_bob", np.zeros(5))
    places_m = [np.add(build.CAMERA_PLACE, (x, 0, 0)) for x in range(TICKS // 5)]
    return [street.picture(View(intrinsics, Rigid(BASE_FROM_OPTICAL, m)), cars) for m in places_m]


@pytest.fixture(scope="session")
def bags(images, tmp_path_factory):
    """Return a function from the kind of driver to a new bag."""

    def write(driver, ticks=TICKS):
        entries = build.rig()
        for tick in range(ticks):
            time_s = tick / 50
            middle = car_box(time_s).reshape(2, 2).mean(axis=0).tolist()
            if pixel := {"attentive": middle, "distracted": (40, 100), None: None}[driver]:
                entries.append(("/gaze", build.gaze(time_s, *pixel)))
            moved = build.odometry(time_s, (10 * time_s, 0, 0), linear=(10, 0, 0))
            entries.append(("/odometry", moved))
            if tick % 5 == 0:
                image = build.compressed_image(time_s, images[tick // 5])
                entries.append(("/camera/image/compressed", image))
        return build.write_bag(tmp_path_factory.mktemp("drive") / "bag", entries)

    return write
