import threading
import time
from itertools import islice

import pytest

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.formats.ros.outputs import STATUS, WARNINGS
from gaze_fusion_ros.live.health import Health
from gaze_fusion_ros.live.inbox import Inbox
from gaze_fusion_ros.live.subscriptions import TopicChoice
from tests import bag_builder as build
from tests.detection.networks import write_small_model
from tests.live.bench import arrival, drive, until, working

IMAGES = "/camera/image/compressed"
CAMERA = (IMAGES, "sensor_msgs/msg/CompressedImage")


def settled(feeds, *graph):
    return feeds.update(graph, 0) + feeds.update(graph, 0)


def reports(feeds, worker, now_s):
    return {r.name: r for r in Health(Settings(), feeds, worker).check(round(now_s * 1e9))}


def test_only_the_newest_frame_waits_and_every_sample_keeps_its_place():
    inbox = Inbox()
    for n in range(3):
        inbox.put(arrival("/gaze", build.gaze(n, 0, 0))._replace(arrived_ns=10 * n))
        inbox.put(arrival("/boxes", build.detections(n))._replace(arrived_ns=10 * n + 1))
    inbox.put(arrival("/gaze", build.gaze(3, 0, 0))._replace(arrived_ns=30))
    assert [each.arrived_ns for each in islice(inbox, 5)] == [0, 10, 20, 21, 30]
    assert inbox.dropped == {"camera": 2}


@pytest.mark.parametrize("latched", build.rig(), ids=lambda entry: entry[0])
def test_a_flood_of_samples_is_bounded_and_spares_what_is_sent_once(latched):
    inbox = Inbox()
    inbox.put(arrival(*latched))
    sample = arrival("/imu", build.imu(0))
    for _ in range(10_000):
        inbox.put(sample)
    assert next(iter(inbox)).topic.name == latched[0]
    assert inbox.dropped["imu"] > 5000


def test_a_detector_slower_than_the_camera_gets_the_newest_frame_and_each_stamp_once():
    entries = build.approach()
    with working({}) as (worker, wire):
        drive(worker, wire, entries[:-8], frames_per_result=2)
    stamps = [message.header.stamp for topic, message in entries if topic == "/camera/detections"]
    assert [message.header.stamp for message in wire.sent[WARNINGS]] == stamps[1::2]
    assert worker.inbox.dropped == {"camera": 22}


def test_while_the_detector_loads_the_health_says_so_and_old_frames_are_dropped(tmp_path):
    is_loading, may_finish = threading.Event(), threading.Event()

    def hold_up(text):
        if text.startswith("detector:"):
            is_loading.set()
            may_finish.wait()

    with working({"detector.model": str(write_small_model(tmp_path))}, hold_up) as (worker, wire):
        images = [(IMAGES, build.compressed_image(n)) for n in range(3)]
        worker.use_camera(arrival(*images[0]).topic)
        for entry in build.rig():
            worker.receive(arrival(*entry))
        until(is_loading.is_set)
        for entry in images:
            worker.receive(arrival(*entry))
        report = reports(TopicChoice(Settings()), worker, 0)["detector"]
        may_finish.set()
        until(lambda: wire.sent[WARNINGS])
    assert (report.level, report.message[:20]) == ("WARN", "getting ready: small")
    assert [m.header.stamp for m in wire.sent[WARNINGS]] == [images[2][1].header.stamp]


def test_samples_from_before_the_camera_model_serve_the_first_frame():
    early = [("/gaze", build.gaze(0.9, 40, 100)), ("/twist", build.twist(0.9))]
    with working({}) as (worker, wire):
        drive(worker, wire, [*early, *build.rig(), ("/boxes", build.detections(1))])
    (status,) = wire.sent[STATUS]
    assert (status.gaze, status.ego) == (status.STATE_OK, status.STATE_OK)


def test_garbage_and_a_bug_each_cost_only_their_own_frame(monkeypatch):
    notes = []
    with working({}, notes.append) as (worker, wire):
        frames = [arrival("/boxes", build.detections(n / 10)) for n in range(3)]
        worker.use_camera(frames[0].topic)
        for each in (*(arrival(*entry) for entry in build.rig()), frames[0]._replace(data=b"junk")):
            worker.receive(each._replace(arrived_ns=time.monotonic_ns()))
        until(lambda: worker.run.skipped["unreadable message"])
        monkeypatch.setattr(worker.run.pipeline, "process", lambda _: 1 / 0)
        worker.receive(frames[1])
        until(lambda: worker.run.skipped["internal error"])
        monkeypatch.undo()
        worker.receive(frames[2])
        until(lambda: wire.sent[STATUS])
    assert any("ZeroDivisionError" in note for note in notes)


def test_a_bug_in_a_later_output_is_an_error_but_costs_no_warning():
    with working({}) as (worker, healthy):
        drive(worker, healthy, build.approach())
    with working({}) as (worker, wire):
        wire.is_heard = lambda _: 1 / 0
        drive(worker, wire, build.approach())
    assert [m.warnings for m in wire.sent[WARNINGS]] == [m.warnings for m in healthy.sent[WARNINGS]]
    report = reports(TopicChoice(Settings()), worker, worker.last_result_ns / 1e9)["results"]
    assert report.level == "ERROR"
    assert "ZeroDivisionError" in report.message


@pytest.mark.parametrize(("frames_per_jump", "level"), [(15, "WARN"), (2, "ERROR")])
def test_a_bag_that_loops_is_a_warning_and_a_restless_clock_an_error(frames_per_jump, level):
    with working({}) as (worker, wire):
        health = Health(Settings(), TopicChoice(Settings()), worker)

        def results(now_ns):
            return next(report for report in health.check(now_ns) if report.name == "results")

        worker.use_camera(arrival("/boxes", build.detections(0)).topic)
        for entry in build.rig():
            worker.receive(arrival(*entry))
        for n in range(4 * frames_per_jump):
            worker.receive(arrival("/boxes", build.detections(n % frames_per_jump)))
            until(lambda n=n: len(wire.sent[STATUS]) > n)
            results(0)
    worker.last_result_ns = 1
    report = results(1)
    assert report.level == level
    assert "jump" in report.message
    worker.last_result_ns = 5 * 10**9
    assert "jump" not in results(worker.last_result_ns).message


def test_a_dead_camera_is_an_error_in_time_and_a_dead_tracker_a_warning():
    feeds = TopicChoice(Settings())
    for feed in settled(feeds, CAMERA, ("/gaze", "geometry_msgs/msg/PointStamped")):
        for tenth in range(11):
            feed.count(tenth * 10**8)
    with working({}) as (worker, _):
        alive, dead, later = (reports(feeds, worker, now_s) for now_s in (1.1, 1.4, 3))
    assert (alive["camera"].level, alive["camera"].values["rate_hz"]) == ("OK", pytest.approx(10))
    assert (dead["camera"].level, dead["gaze"].level) == ("ERROR", "OK")
    assert (later["gaze"].level, later["gaze"].values["age_s"]) == ("WARN", 2)


def test_the_first_of_two_cameras_to_be_discovered_does_not_win():
    feeds = TopicChoice(Settings())
    assert feeds.update([CAMERA], 0) == []
    assert settled(feeds, CAMERA, ("/rear/image", "sensor_msgs/msg/Image")) == []
    assert "topics.camera" in feeds.problems["camera"]


def test_a_camera_in_use_is_never_swapped_and_only_its_twin_is_no_rival():
    feeds = TopicChoice(Settings())
    settled(feeds, CAMERA)
    assert settled(feeds, CAMERA, ("/camera/image", "sensor_msgs/msg/Image")) == []
    assert feeds.problems == {}
    assert settled(feeds, ("/rear/image", "sensor_msgs/msg/Image")) == []
    assert feeds.by_role["camera"].topic.name == IMAGES
    assert "topics.camera" in feeds.problems["camera"]


def test_a_later_tf_static_names_no_setting_that_does_not_exist():
    feeds = TopicChoice(Settings())
    settled(feeds, ("/trailer/tf_static", "tf2_msgs/msg/TFMessage"))
    settled(feeds, ("/tf_static", "tf2_msgs/msg/TFMessage"))
    assert feeds.problems["tf_static"].endswith("Restart the node to use it.")
