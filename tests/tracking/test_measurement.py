import numpy as np
import pytest

from benchmarks.fixtures.scene import (
    BASE_FROM_OPTICAL,
    CAMERA,
    CAR_M,
    INTRINSICS,
    Body,
    Scene,
    detections,
    numerical_jacobian,
    yawed,
)
from gaze_fusion_ros.config import VehicleSettings
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.geometry.view import View
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.tracking.measurement import azimuth, outline
from gaze_fusion_ros.tracking.state import STATES

TURNED = Camera(INTRINSICS, Rigid(yawed(0.3) @ BASE_FROM_OPTICAL, np.array([2.0, 0.4, 1.6])))
VIEWPOINT = View(TURNED, VehicleSettings()).point


def box_model(state, viewpoint=VIEWPOINT):
    edges, jacobian = np.zeros(4), np.zeros((4, STATES))
    outline(state, viewpoint, edges, jacobian)
    return edges, jacobian


def gaze_model(state):
    return azimuth(state, VIEWPOINT)


@pytest.mark.parametrize("model", [box_model, gaze_model])
def test_jacobians_agree_with_numerical_ones(model):
    low = [8, -9, -5, -5, -1, -1, -3, 0.5, 0.5, 1, -0.02, *[-0.1] * 4]
    high = [50, 9, 5, 5, 1, 1, 3, 6, 2, 3, 0.02, *[0.1] * 4]
    for state in np.random.default_rng(0).uniform(low, high, (30, STATES)):
        numerical = numerical_jacobian(lambda x: model(x)[0], state)
        np.testing.assert_allclose(model(state)[1], numerical, atol=1e-7)


@pytest.mark.parametrize("camera", [CAMERA, TURNED])
@pytest.mark.parametrize("heading", [0, 0.7, -1.5])
def test_the_outline_is_the_box_round_the_projected_corners(camera, heading):
    view = View(camera, VehicleSettings())
    box = Scene(Body(), (Body(15, 3, heading=heading),), camera=camera).box(0, 0)
    edges = box_model(np.array([15, 3, 0, 0, 0, 0, heading, *CAR_M, *[0] * 5]), view.point)[0][None]
    np.testing.assert_allclose(view.boxes(edges), [box])
    np.testing.assert_allclose(view.measurements_of(detections((box, 0.9, Label.CAR))).edges, edges)
