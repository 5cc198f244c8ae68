import json
import time

import numpy as np
import pytest
from mcap.reader import make_reader

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.networks import write_sparse_model
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.display.report.output import REPORT_PAGE
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.camera_delay import CameraDelay
from gaze_fusion_ros.formats.replay_folder import RESULT_BAG
from gaze_fusion_ros.formats.ros.outputs import STATUS, WARNINGS
from gaze_fusion_ros.formats.ros.recorded_frames import IMAGE_QUALITY
from gaze_fusion_ros.live.health import Health
from gaze_fusion_ros.live.recorder import Recorder
from gaze_fusion_ros.live.subscriptions import TopicChoice
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.samples import CameraImage, GazePoint
from tests.live.bench import drive, working
from tests.live.test_worker import CAMERA, IMAGES, reports, settled
from tests.vision.views import view

SIZE = build.HEIGHT, build.WIDTH, 3


def pictures(story):
    """Return a camera at 2 Hz. A digit is a view, and a dash is darkness."""
    entries = build.rig()
    for number, sign in enumerate(story):
        pixels = np.zeros(SIZE, np.uint8) if sign == "-" else view(int(sign))
        entries.append((IMAGES, build.compressed_image(number / 2, pixels)))
    return entries


def states(out):
    lines = (out / "frames.jsonl").read_text().splitlines()
    return [json.loads(line)["status"]["camera"] for line in lines]


@pytest.fixture(scope="module")
def values(tmp_path_factory):
    return {"detector.model": str(write_sparse_model(tmp_path_factory.mktemp("model")))}


@pytest.mark.parametrize(
    ("story", "advice"),
    [
        ("001122", []),
        ("012-34", []),
        ("0111123", ["The road camera was frozen on one picture for 1.5 s from 1.5 s"]),
        ("01----", ["The road camera was dark for 1.0 s from 1.5 s"]),
    ],
)
def test_a_replay_names_a_faulty_camera_and_uses_its_frames(tmp_path, values, story, advice):
    bag = build.write_bag(tmp_path / "bag", pictures(story))
    summary = replay(bag, tmp_path / "out", settings_from(values), outputs=[REPORT_PAGE])
    assert summary.frames == len(story)
    assert [text.split(",")[0] for text in summary.advice] == advice
    page = (tmp_path / "out/report.html").read_text()
    assert ("The camera was out or faulty" in page) == bool(advice)
    with Bag(tmp_path / "out" / RESULT_BAG) as results:
        are_ok = [status.camera == status.CAMERA_OK for status in results.messages(STATUS)]
    assert are_ok == [state == "ok" for state in states(tmp_path / "out")]


@pytest.mark.parametrize(("story", "fault"), [("000", "frozen"), ("0--", "dark"), ("0--12", None)])
def test_the_node_names_a_faulty_camera_while_that_lasts(values, story, fault):
    with working(values) as (worker, wire):
        drive(worker, wire, pictures(story))
    feeds = TopicChoice(Settings())
    settled(feeds, CAMERA)
    report = reports(feeds, worker, 0)["camera"]
    assert len(wire.sent[WARNINGS]) == len(story)
    assert report.level == ("ERROR" if fault else "OK")
    assert (fault or "listening") in report.message


def test_a_recording_without_images_replays_the_camera_status_of_the_vehicle(tmp_path, values):
    recording = {"recording.folder": str(tmp_path / "drives"), "recording.images": False}
    with working(values | recording) as (worker, wire):
        drive(worker, wire, pictures("01--2333"))
    replay(next((tmp_path / "drives").iterdir()), tmp_path / "out")
    replayed = states(tmp_path / "out")
    assert replayed == ["ok", "ok", "ok", "dark", "dark", "ok", "ok", "frozen"]
    assert [status.camera for status in wire.sent[STATUS]] == [
        getattr(build.ROS.InputStatus, f"CAMERA_{state.upper()}") for state in replayed
    ]


def test_a_recording_from_before_the_camera_check_still_replays(tmp_path, values):
    with working(values | {"recording.folder": str(tmp_path / "drives")}) as (worker, wire):
        drive(worker, wire, pictures("0123"))
    with next((tmp_path / "drives").iterdir()).open("rb") as file:
        messages = list(make_reader(file).iter_messages())
    earlier = Recorder(tmp_path / "earlier")
    for schema, channel, message in messages:
        # The status then ended ahead of the camera's byte.
        data = message.data[:-1] if channel.topic == STATUS else message.data
        if channel.topic != IMAGE_QUALITY:
            earlier.add(channel.topic, schema.name, data)
    earlier.close()
    summary = replay(earlier.path, tmp_path / "out", outputs=[REPORT_PAGE])
    assert (summary.status["camera"], summary.losses) == ({"ok": 4}, [])
    assert "unreadable message" not in summary.skipped


def test_frames_that_reach_the_node_late_are_an_error_and_replay_as_late(tmp_path):
    now_s = (time.time_ns() - build.START_NS) / 1e9
    frames = [("/camera/detections", build.detections(now_s - 2.5 + n / 10)) for n in range(10)]
    with working({"recording.folder": str(tmp_path / "drives")}) as (worker, wire):
        drive(worker, wire, build.rig() + frames)
    feeds = TopicChoice(Settings())
    settled(feeds, CAMERA)
    report = reports(feeds, worker, 0)["camera"]
    assert (report.level, "late" in report.message) == ("ERROR", True)
    summary = replay(next((tmp_path / "drives").iterdir()), tmp_path / "out")
    assert [outage.cause for outage in summary.outages] == ["late"]


def test_an_ego_fault_is_in_the_diagnostics_while_it_lasts_and_once_in_the_advice(
    tmp_path, monkeypatch
):
    perceive = Pipeline.perceive
    monkeypatch.setattr(
        Pipeline, "perceive", lambda *given: perceive(*given)._replace(input_faults=("Stuck.",))
    )
    with working({}) as (worker, wire):
        drive(worker, wire, build.approach()[:30])
    checked = Health(Settings(), TopicChoice(Settings())).check(
        worker.status, worker.status.result.sent_ns
    )
    report = next(each for each in checked if each.name == "results")
    assert (report.level, "Stuck." in report.message) == ("WARN", True)
    summary = replay(build.write_bag(tmp_path / "bag", build.approach()[:30]), tmp_path / "out")
    assert sum("Stuck." in sentence for sentence in summary.advice) == 1


@pytest.mark.parametrize(
    ("camera_age_s", "other_ages_s", "delay_s"),
    [
        pytest.param(0.05, [0.0], 0.05, id="sound"),
        pytest.param(1.5, [], 1.5, id="late, and alone"),
        pytest.param(1.5, [0.0, 1.5], 1.5, id="late, like the gaze that is found in it"),
        pytest.param(1e6, [], 0, id="played, and alone"),
        pytest.param(1e6, [1e6], 0, id="played"),
        pytest.param(1e6 + 1.5, [1e6], 1.5, id="played, and late"),
        pytest.param(1e6, [1e6, 1e6 - 3], 0, id="played, with one other clock ahead"),
        pytest.param(3, [3], 0, id="the host's clock is ahead"),
        pytest.param(0, [-3], 0, id="the other clock is ahead"),
        pytest.param(37, [0], 0, id="the camera has its own clock"),
    ],
)
def test_a_late_camera_is_told_from_another_clock(camera_age_s, other_ages_s, delay_s):
    delay, now_ns = CameraDelay(), build.START_NS
    for role, age_s in enumerate(other_ages_s):
        delay.noted_in(GazePoint(now_ns - round(age_s * 1e9), None), str(role), now_ns)
    image = CameraImage(now_ns - round(camera_age_s * 1e9), None, None)
    assert delay.noted_in(image, "camera", now_ns).delay_s == pytest.approx(delay_s)


def test_a_backlog_that_keeps_growing_stays_late():
    delay = CameraDelay()
    for second in range(60):
        image = CameraImage(build.stamp_ns(second / 2), None, None)
        image = delay.noted_in(image, "camera", build.stamp_ns(second))
    assert image.delay_s == pytest.approx(29.5)
