import numpy as np
import pytest

from gaze_fusion_ros.formats.tables.picture_labels import read_picture_labels
from gaze_fusion_ros.simulation.scene import VEHICLE
from gaze_fusion_ros.simulation.vehicle import PICTURE_CAMERA
from tests.in_process import in_process


def test_each_hazards_range_and_side_agree_with_its_box(tmp_path):
    in_process("simulate", "--hazard-pictures", 16, "--out", tmp_path)

    rows = read_picture_labels(tmp_path)

    assert len(rows) == 16
    assert len({row.group for row in rows}) == 8
    assert {row.affordance for row in rows} == {row.anomaly for row in rows} == {True, False}
    camera_m = PICTURE_CAMERA.base_from_camera.translation
    for row in rows:
        x1, _, x2, y2 = row.hazard_box
        ray = PICTURE_CAMERA.lens.rays(np.array([[(x1 + x2) / 2, y2]]))[0]
        right_m, _, ahead_m = ray * camera_m[2] / ray[1]
        range_m = np.hypot(ahead_m + camera_m[0] - VEHICLE.front_m, right_m)
        assert range_m == pytest.approx(row.hazard_range_m, abs=3)  # To its middle, not its foot.
        assert row.hazard_side != ("left" if right_m > 0 else "right")
        assert (row.anomaly_box is not None) == row.anomaly
