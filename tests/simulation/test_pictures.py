import itertools

import cv2
import numpy as np
import pytest

from benchmarks.fixtures.reference_data import needs_reference_data
from benchmarks.pictures import recalls
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.simulation.pictures.painter import Light, Sensor, View
from gaze_fusion_ros.simulation.pictures.roads import Layout
from gaze_fusion_ros.simulation.pictures.street import Figure, Street
from gaze_fusion_ros.simulation.pictures.training import labelled_images
from gaze_fusion_ros.simulation.scenarios import SCENARIOS
from gaze_fusion_ros.simulation.vehicle import PICTURE_CAMERA
from gaze_fusion_ros.tracking.state import SIZES_M

AHEAD = View(
    PICTURE_CAMERA.lens, Rigid(PICTURE_CAMERA.base_from_camera.rotation, np.array([0, 0, 1.5]))
)


@pytest.fixture(scope="module")
def street():
    rng = np.random.default_rng(0)
    layout = Layout.of(SCENARIOS["straight"](rng))
    light = Light(np.array([0, 0, 1.0]), 0.0, np.ones(3), 1e4, np.zeros((8, 8), np.float32))
    return Street(rng, layout, light, np.empty((0, 2, 2)))


@pytest.mark.parametrize("label", [Label.PERSON, Label.CYCLIST, Label.CAR])
@pytest.mark.parametrize("heading_rad", [0, 1.2, 3])
def test_a_label_is_the_box_of_the_pixels_that_its_road_user_changes(street, label, heading_rad):
    figure = Figure(np.random.default_rng(1), label, SIZES_M[label])
    shape = figure.after(0.4).placed(12, 1, heading_rad)

    changed = (street.picture(AHEAD, [shape]) != street.picture(AHEAD, [])).any(axis=2)

    x, y, width, height = cv2.boundingRect(changed.astype(np.uint8))
    box = AHEAD.box(shape)
    assert box == pytest.approx([x, y, x + width - 1, y + height - 1], abs=1.5)
    if label == Label.PERSON:
        assert box[3] - box[1] == pytest.approx(557.5 * SIZES_M[label][2] / 12, rel=0.04)


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_vehicle_stays_on_asphalt(name):
    scene = SCENARIOS[name](np.random.default_rng(3))
    layout = Layout.of(scene)
    for motion in (scene.ego, *(a.motion for a in scene.actors if a.label != Label.PERSON)):
        places_m = motion.at(np.linspace(0, scene.duration_s, 20)).positions_m
        offsets = [(road, road.locate(places_m)[0]) for road in layout.roads + layout.corners]
        assert np.any([(r.right_m < at) & (at < r.left_m) for r, at in offsets], axis=0).all()


def test_two_exposures_of_one_picture_differ(street):
    sensor, picture = Sensor(np.random.default_rng(0), 2), street.picture(AHEAD, [])
    assert (sensor.expose(picture) != sensor.expose(picture)).mean() > 0.5


def test_training_images_follow_their_seed_and_show_every_class():
    first, again = (list(itertools.islice(labelled_images(5), 4)) for _ in range(2))
    assert [image.jpeg for image in first] == [image.jpeg for image in again]
    assert next(labelled_images(6)).jpeg != first[0].jpeg
    labels = {label for image in first for label in image.labels}
    assert labels == {Label.PERSON, Label.CYCLIST, Label.CAR}


@needs_reference_data
def test_a_detector_of_photographs_finds_most_near_cars():
    found, total = recalls(24)["car"]
    assert total >= 10
    assert found > 0.7 * total
