import numpy as np
import pytest

from benchmarks.fixtures import bag_builder as build
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.adapters.settings_file import load_settings
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.formats.dotted_settings import dotted
from gaze_fusion_ros.live.health import Health
from gaze_fusion_ros.live.subscriptions import TopicChoice
from tests.cli.command import fails, succeeds
from tests.live.bench import drive, working

WRONG = ["camera.height_m=1.9", "camera.forward_m=1", "camera.pitch_deg=2", "camera.yaw_deg=-3"]


def between_parked_cars():
    """Twenty seconds at 10 m/s between parked cars of several heights."""
    rng, entries = np.random.default_rng(0), build.rig()
    cars = [(20 + 8 * n, 3.5 * (-1) ** n, 1.7, rng.normal(1.53, 0.1)) for n in range(26)]
    for time_s in np.arange(200) / 10:
        ahead = [(x - 10 * time_s, *rest) for x, *rest in cars if 9 < x - 10 * time_s < 38]
        boxes = [("car", build.box_at(*car) + rng.normal(0, 0.4, 4)) for car in ahead]
        entries.append(("/twist", build.twist(time_s, (10, 0, 0))))
        entries.append(("/camera/detections", build.detections(time_s, boxes)))
    return entries


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    return build.write_bag(tmp_path_factory.mktemp("street") / "bag", between_parked_cars())


def test_a_wrong_mounting_is_reported_and_then_mended_from_the_drive(street, tmp_path):
    advice = replay(street, tmp_path / "wrong", load_settings(None, WRONG)).advice
    assert [sentence.split()[2] for sentence in advice] == ["pitch_deg", "yaw_deg", "height_m"]

    options = [part for each in WRONG for part in ("--set", each)]
    succeeds("calibrate", street, "--camera", "--out", tmp_path / "car.yaml", *options)
    settings = load_settings(tmp_path / "car.yaml", None)
    assert (settings.camera.pitch_deg, settings.camera.yaw_deg) == pytest.approx((0, 0), abs=0.3)
    assert (settings.camera.height_m, settings.camera.forward_m) == pytest.approx((1.5, 1), abs=0.1)
    assert replay(street, tmp_path / "mended", settings).advice == []


def test_a_drive_with_too_few_cars_is_refused(tmp_path):
    bag = build.write_bag(tmp_path / "bag", build.approach())
    assert "too few whole cars" in fails("calibrate", bag, "--camera", "--out", tmp_path / "a.yaml")


def test_the_node_reports_it_too_and_stores_what_it_finds(tmp_path):
    store = f"recording.extrinsics_file={tmp_path / 'found.yaml'}"
    with working(dotted(load_settings(None, [*WRONG, store]))) as (worker, wire):
        drive(worker, wire, between_parked_cars())
        reports = Health(Settings(), TopicChoice(Settings())).check(worker.status, 0)
    (report,) = (report for report in reports if report.name == "mounting")
    assert report.level == "WARN"
    assert "pitch_deg is given as 2.00" in report.message
    assert abs(load_settings(tmp_path / "found.yaml", None).camera.pitch_deg) < 0.3
