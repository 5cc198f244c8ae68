"""A camera on its side or upside down, and declared so, gives what an upright one does."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.reference_data import DATA, MODELS, needs_reference_data
from benchmarks.fixtures.scene import CAMERA, INTRINSICS, stamp
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.config import DetectorSettings, Settings, TrackingSettings, VehicleSettings
from gaze_fusion_ros.formats.images import read_image
from gaze_fusion_ros.formats.ros.detections import DetectionReader
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.geometry.boxes import turned_boxes, turned_points, turned_size
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.geometry.view import View
from gaze_fusion_ros.samples import CameraImage, Detections, GazePoint, Label
from tests.attention_drives import DEMO

SIZE = INTRINSICS.width, INTRINSICS.height
TURNS = pytest.mark.parametrize("turns", [1, 2, 3])


def rolled(turns):
    """Return the camera whose images are the upright one's, turned anticlockwise so often."""
    width, height = turned_size(SIZE, turns)
    matrix = INTRINSICS.matrix.copy()
    matrix[:2, 2] = width / 2, height / 2
    roll = Rigid(Rotation.from_euler("z", 90 * turns, degrees=True).as_matrix(), np.zeros(3))
    intrinsics = replace(INTRINSICS, width=width, height=height, matrix=matrix)
    return Camera(intrinsics, CAMERA.base_from_camera @ roll)


@TURNS
def test_a_turned_point_is_the_same_pixel_and_the_same_direction(turns):
    image, point = np.zeros(SIZE[::-1], bool), np.array([[100.5, 30.5]])
    image[30, 100] = True
    turned = turned_points(point, SIZE, turns)
    assert_allclose(turned, np.argwhere(np.rot90(image, turns))[:, ::-1] + 0.5)
    assert_allclose(rolled(turns).directions(turned), CAMERA.directions(point), atol=1e-9)


@TURNS
def test_the_tracker_measures_the_same_edges_and_reports_boxes_as_published(turns):
    # Whole, then cut by the left border, by the top, and by the bonnet.
    boxes = np.array([[500.0, 340, 600, 420], [0, 300, 90, 500], [900, 0, 1100, 500]])
    boxes = np.vstack([boxes, [500, 300, 800, 680]])
    found = Detections(boxes, np.ones(4), np.full(4, Label.CAR))
    expected = View(CAMERA, VehicleSettings()).measurements_of(found)
    view, published = View(rolled(turns), VehicleSettings()), turned_boxes(boxes, SIZE, turns)
    seen = view.measurements_of(replace(found, boxes=published))
    assert np.argwhere(expected.cut).tolist() == [[1, 0], [2, 1], [3, 3]]
    assert seen.cut.tolist() == expected.cut.tolist()
    assert_allclose(seen.edges, expected.edges, atol=1e-9)
    assert_allclose(view.boxes(seen.edges), published, atol=1e-6)


@TURNS
def test_another_detectors_rider_is_joined_to_the_bicycle(turns):
    rider, bicycle, both = turned_boxes(
        np.array([[520.0, 300, 560, 400], [500, 360, 580, 430], [500, 300, 580, 430]]), SIZE, turns
    )
    message = build.detections(0, [("person", rider), ("bicycle", bicycle)])
    found, fault = DetectionReader(TrackingSettings()).read(message, rolled(turns))
    assert (found.labels.tolist(), fault) == ([Label.CYCLIST], None)
    assert_allclose(found.boxes, [both])


@needs_reference_data
@pytest.mark.parametrize("focus", [True, False])
def test_the_detector_finds_the_same_road_users(focus):
    image = read_image(sorted((DATA / "stills/images").iterdir())[1])
    detector = DetectorSettings(model=str(MODELS / "yolo-fastest-1.1"), focus=focus)
    run = Run(Settings(detector=detector), attention="features")

    def frame(turns):
        look = tuple(turned_points(np.array([[300.0, 370]]), SIZE, turns)[0])
        pixels = np.ascontiguousarray(np.rot90(image, turns))
        shot = CameraImage(stamp(turns), rolled(turns), lambda _: pixels)
        return next(run.frames([GazePoint(stamp(turns), look), shot]))[0]

    upright = frame(0)
    assert len(upright.detections)
    for turns in 1, 2, 3:
        turned = frame(turns)
        expected = turned_boxes(upright.detections.boxes, SIZE, turns)
        assert_allclose(turned.detections.boxes, expected, atol=0.5)
        # The lowest row of cells is never squeezed.
        cells = np.rot90(turned.features, -turns)
        assert_allclose(cells[-1], upright.features[-1], atol=0.05)


@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_a_prepared_run_loads_nothing_more_for_the_first_image(turns):
    loaded = []
    run = Run(settings_from(DEMO), report=loaded.append)
    run.prepare(camera := rolled(turns))
    assert loaded
    loaded.clear()
    pixels = np.zeros((camera.lens.height, camera.lens.width, 3), np.uint8)
    assert list(run.results([CameraImage(stamp(0), camera, lambda _: pixels)]))
    assert not loaded


def test_a_body_frame_that_hangs_upside_down_is_recognised():
    rig = Rig(Settings(), rectified=False)
    hanging = build.transform("base_link", build.CAMERA_FRAME, build.CAMERA_PLACE, (180, 5, 0))
    rig.add_transforms(build.tf_static(hanging))
    rig.cameras["camera"].add_info(build.camera_info())
    assert rig.camera().quarter_turns == 2
    assert rig.extrinsics().rotation[0, 2] > 0.99
