import numpy as np
import pytest

from gaze_fusion_ros.config import VehicleSettings
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.geometry.rigid import Rigid
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.tracking.measurement import azimuth, outline
from gaze_fusion_ros.tracking.view import View
from tests.scene import (
    BASE_FROM_OPTICAL,
    CAMERA,
    CAR_M,
    LENS,
    Body,
    Scene,
    detections,
    numerical_jacobian,
    yawed,
)

TURNED = Camera(LENS, Rigid(yawed(0.3) @ BASE_FROM_OPTICAL, np.array([2.0, 0.4, 1.6])))


@pytest.mark.parametrize("model", [outline, azimuth])
def test_jacobians_agree_with_numerical_ones(model):
    rng, view = np.random.default_rng(0), View(TURNED, VehicleSettings())
    low, high = (
        [8, -9, -5, -5, -1, -1, -3, 0.5, 0.5, 1, -0.02],
        [50, 9, 5, 5, 1, 1, 3, 6, 2, 3, 0.02],
    )
    for state in rng.uniform(low, high, (30, 11)):
        numerical = numerical_jacobian(lambda x: model(x, view).value, state)
        np.testing.assert_allclose(model(state, view).jacobian, numerical, atol=1e-7)


@pytest.mark.parametrize("camera", [CAMERA, TURNED])
@pytest.mark.parametrize("heading", [0, 0.7, -1.5])
def test_the_outline_is_the_box_round_the_projected_corners(camera, heading):
    view = View(camera, VehicleSettings())
    box = Scene(Body(), (Body(15, 3, heading=heading),), camera=camera).box(0, 0)
    edges = outline(np.array([[15, 3, 0, 0, 0, 0, heading, *CAR_M, 0]]), view).value
    np.testing.assert_allclose(view.boxes(edges), [box])
    np.testing.assert_allclose(view.sight(detections((box, 0.9, Label.CAR))).edges, edges)
