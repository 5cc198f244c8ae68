import numpy as np
import pytest

from benchmarks.fixtures.scene import CAMERA
from gaze_fusion_ros.config import VehicleSettings
from gaze_fusion_ros.fusion.boxes import Boxes
from gaze_fusion_ros.geometry.view import View


def test_two_people_whose_camera_tracks_are_swapped_keep_their_own_boxes():
    view = View.of(CAMERA, VehicleSettings())
    true = np.array([[700.0, 340, 724, 410], [720, 340, 744, 410]])
    boxes, is_swapped = Boxes().update(
        view, view.edges(true), true[::-1], np.ones(2, bool), true, 0.1
    )
    assert boxes == pytest.approx(true, abs=0.5)
    assert is_swapped.all()
