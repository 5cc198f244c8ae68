"""Another resolution, or other class numbers, are never used in silence."""

import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.reference_data import DATA, needs_reference_data
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.box_check import BoxCheck
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.intrinsics import Calibration, read_intrinsics
from gaze_fusion_ros.formats.ros.inputs import InputConverter
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.samples import Frame, Label


def scaled_info(across, down):
    info = build.camera_info()
    return replace(info, k=(info.k.reshape(3, 3) * [[across], [down], [1]]).ravel())


def approach(folder, info=None, name="car", scale=(1, 1)):
    """Return the stamps of the alerts, and the advice."""
    entries = [build.rig()[0], ("/camera/camera_info", info or build.camera_info())]
    for time_s in (tick / 10 for tick in range(44)):
        box = np.multiply(build.box_at(55 - 10 * time_s, 0), scale * 2).tolist()
        entries.append(("/camera/detections", build.detections(time_s, [(name, box)])))
    summary = replay(build.write_bag(folder / "bag", entries), folder / "out")
    frames = map(json.loads, (folder / "out/frames.jsonl").read_text().splitlines())
    alerts = [f["stamp_ns"] for f in frames if any(w["level"] == "alert" for w in f["warnings"])]
    return alerts, summary.advice


@pytest.fixture(scope="module")
def sound_alerts(tmp_path_factory):
    alerts, advice = approach(tmp_path_factory.mktemp("sound"))
    assert alerts
    assert advice == []
    return alerts


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        *(
            ({"info": scaled_info(scale, scale)}, "intrinsics of another resolution")
            for scale in (0.5, 2 / 3, 1.5, 3)
        ),
        ({"scale": (1 / build.WIDTH, 1 / build.HEIGHT)}, "in shares of the image"),
        ({"name": "3"}, "counted from 1"),
    ],
)
def test_what_is_unambiguous_is_corrected_and_told(tmp_path, sound_alerts, fault, words):
    alerts, (advice,) = approach(tmp_path, **fault)
    assert abs(alerts[0] - sound_alerts[0]) <= 10**8
    assert words in advice


@pytest.mark.parametrize(
    "fault",
    [{"info": scaled_info(0.5, 2 / 3)}, *({"scale": (s, s)} for s in (0.5, 2 / 3, 1.5, 2.5))],
)
def test_what_is_ambiguous_is_told(tmp_path, fault):
    assert "seem to be of another resolution" in approach(tmp_path, **fault)[1][0]


def test_a_crop_is_not_taken_for_another_resolution():
    without_sky = Calibration.of(scaled_info(1, 0.3))
    corner = replace(Calibration.of(build.camera_info()), roi=(213, 120, 427, 240))
    for calibration in without_sky, corner:
        assert calibration.mismatch(rectified=False) is None
        assert calibration.intrinsics(rectified=False).matrix[0, 0] == build.FOCAL_PX


def test_a_calibration_file_of_another_resolution_is_refused(tmp_path):
    fields = {"width": 640, "height": 360, "d": [], "k": scaled_info(0.5, 0.5).k.tolist()}
    (tmp_path / "camera.yaml").write_text(json.dumps(fields))
    with pytest.raises(GazeFusionError, match=r"another resolution, .* scaled by 2\. If .* roi"):
        read_intrinsics(tmp_path / "camera.yaml", rectified=False)


def labels_after(earlier, last):
    inputs = InputConverter(Rig(Settings(), rectified=False))
    for role, (_, message) in zip(("tf_static", "camera_info"), build.rig(), strict=True):
        inputs.convert(role, message)
    for tick in range(20):
        inputs.convert("camera", build.detections(tick, earlier))
    return inputs.convert("camera", build.detections(20, last))[-1].detections.labels.tolist()


RIDER, MACHINE, ELSEWHERE = [100, 100, 130, 180], [95, 140, 135, 200], [300, 150, 400, 220]


def test_classes_counted_from_1_give_people_cyclists_and_trucks():
    last = [("1", RIDER), ("2", MACHINE), ("8", ELSEWHERE)]
    assert labels_after([("1", RIDER)], last) == [Label.CYCLIST, Label.TRUCK]


def test_a_start_before_parked_bicycles_hides_no_car_and_ends_with_the_first_person():
    parked = [("1", MACHINE)]
    assert Label.CAR in labels_after(parked, [*parked, ("2", ELSEWHERE)])
    assert labels_after(parked, [*parked, ("0", ELSEWHERE)]) == [Label.BICYCLE, Label.PERSON]


@needs_reference_data
@pytest.mark.parametrize("name", ["boxes-0002", "boxes-0014"])
def test_real_boxes_fit_wherever_the_drive_starts_and_do_not_at_half_size(name):
    with Drive(DATA / "drives" / name / "bag", Settings()) as drive:
        frames = [item for item in drive if isinstance(item, Frame)]
    assert_allclose(drive.camera.lens.matrix[0, 0], 715, atol=10)
    for start in range(0, len(frames), 20):
        assert not any(map(BoxCheck().fault, frames[start:]))
    halved = (
        replace(f, detections=replace(f.detections, boxes=f.detections.boxes / 2)) for f in frames
    )
    assert any(map(BoxCheck().fault, halved))
