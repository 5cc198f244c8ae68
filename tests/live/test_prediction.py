"""Predicted attention never stands between the camera and the warnings."""

import pytest

from benchmarks.fixtures import bag_builder as build
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.detection.agreement import drawn_street
from gaze_fusion_ros.detection.attention.prediction import Prediction
from gaze_fusion_ros.detection.attention.predictor import AttentionPredictor
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.formats.ros.outputs import PREDICTED_ATTENTION, ROAD_USERS, WARNINGS
from gaze_fusion_ros.live.health import Health
from gaze_fusion_ros.live.subscriptions import TopicChoice
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.simulation.drive import simulate
from gaze_fusion_ros.support.stopwatch import Stopwatch
from tests.attention_drives import DEMO, IMAGES, write_generator
from tests.live.bench import drive, until, working

FRAMES = 8


@pytest.fixture(scope="module")
def predicting(tmp_path_factory):
    file = write_generator(tmp_path_factory.mktemp("attention") / "random.onnx")
    return DEMO | {"predicted_attention.model": str(file)}


def street():
    picture = drawn_street(Size(build.WIDTH, build.HEIGHT))
    images = [(IMAGES, build.compressed_image(1 + tick / 10, picture)) for tick in range(FRAMES)]
    return [*build.rig(), *images]


def report_after(values, worker, serialiser, entries):
    drive(worker, serialiser, entries)
    until(lambda: len(serialiser.sent[ROAD_USERS]) == len(serialiser.sent[WARNINGS]))
    settings = settings_from(values)
    reports = Health(settings, TopicChoice(settings)).check(worker.status, 0)
    return next(report for report in reports if report.name == "predicted_attention")


def test_a_frames_warnings_are_out_before_its_attention_is_predicted(predicting, monkeypatch):
    predict, published = AttentionPredictor.predict, []

    def watched(*arguments):
        published.append(len(serialiser.sent[WARNINGS]))
        return predict(*arguments)

    monkeypatch.setattr(AttentionPredictor, "predict", watched)
    with working(predicting) as (worker, serialiser):
        assert report_after(predicting, worker, serialiser, street()).level == "OK"
    assert published == list(range(1, FRAMES + 1))
    assert len(serialiser.sent[PREDICTED_ATTENTION]) == FRAMES


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"predicted_attention.model": __file__}, "is damaged"),
        ({"detector.focus": False}, "was trained for"),
        ({}, "out of order"),
    ],
    ids=["damaged file", "another detector", "error in the generator"],
)
def test_a_fault_ends_only_the_prediction(predicting, monkeypatch, change, words):
    def broken(*_):
        raise RuntimeError("out of order")

    monkeypatch.setattr(AttentionPredictor, "predict", broken)
    with working(predicting | change) as (worker, serialiser):
        report = report_after(predicting | change, worker, serialiser, street())
    assert report.level == "ERROR"
    assert words in report.message
    assert len(serialiser.sent[WARNINGS]) == FRAMES
    assert serialiser.sent[ROAD_USERS][-1].road_users
    assert not serialiser.sent[PREDICTED_ATTENTION]


def test_a_generator_for_another_detector_is_reported_before_any_message(predicting):
    with working(predicting | {"detector.focus": False}) as (worker, _):
        until(lambda: worker.status.prediction_fault)
        assert "was trained for" in worker.status.prediction_fault


@pytest.mark.parametrize("entries", [street, build.approach], ids=["images", "boxes"])
def test_one_setting_turns_the_bundled_generator_on(entries):
    values = DEMO | {"predicted_attention.model": "bundled"}
    with working(values) as (worker, serialiser):
        assert report_after(values, worker, serialiser, entries()).level == "OK"
    assert len(serialiser.sent[PREDICTED_ATTENTION]) == len(serialiser.sent[WARNINGS]) > 0
    assert any(user.predicted_attention > 0 for user in serialiser.sent[ROAD_USERS][-1].road_users)


def test_boxes_in_place_of_images_are_still_warned_of(predicting):
    with working(predicting) as (worker, serialiser):
        report = report_after(predicting, worker, serialiser, build.approach())
    assert "the camera's topic holds boxes" in report.message
    assert any(message.warnings for message in serialiser.sent[WARNINGS])


@pytest.mark.parametrize("focus", [True, False], ids=["its detector", "another detector"])
def test_a_fault_while_the_detector_loads_is_the_one_reported(predicting, focus):
    settings = settings_from(predicting | {"detector.focus": focus})
    prediction = Prediction(settings.predicted_attention, Stopwatch(), "live")
    boxes = next(item for item in simulate("straight", 0).inputs if isinstance(item, Frame))

    def load_while_boxes_arrive():
        prediction.added_to(boxes, Pipeline(settings).process(boxes))
        return Detector(settings.detector, with_features=True)

    prediction.detector(load_while_boxes_arrive)
    assert "the camera's topic holds boxes" in prediction.fault
