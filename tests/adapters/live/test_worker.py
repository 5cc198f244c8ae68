import threading
import time

import pytest

from gaze_fusion_ros.adapters.live.feeds import Feeds
from gaze_fusion_ros.adapters.live.health import Health
from gaze_fusion_ros.adapters.live.inbox import Inbox
from gaze_fusion_ros.adapters.outputs import STATUS, WARNINGS
from gaze_fusion_ros.config import Settings
from tests import bag_builder as build
from tests.adapters.live.bench import arrival, drive, until, working
from tests.detection.networks import write_small_model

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
    assert [each.arrived_ns for _, each in zip(range(5), inbox, strict=False)] == [
        0,
        10,
        20,
        21,
        30,
    ]
    assert inbox.dropped == {"camera": 2}


def test_a_flood_of_samples_is_bounded_and_spares_the_transforms():
    inbox = Inbox()
    inbox.put(arrival("/tf_static", build.tf_static()))
    sample = arrival("/imu", build.imu(0))
    for _ in range(10_000):
        inbox.put(sample)
    assert next(iter(inbox)).role == "tf_static"
    assert inbox.dropped["imu"] > 5000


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
        report = reports(Feeds(Settings()), worker, 0)["detector"]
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


def test_garbage_and_a_bug_each_cost_only_their_own_frame():
    notes = []
    with working({}, notes.append) as (worker, wire):
        frames = [arrival("/boxes", build.detections(n / 10)) for n in range(3)]
        worker.use_camera(frames[0].topic)
        for each in (*(arrival(*entry) for entry in build.rig()), frames[0]._replace(data=b"junk")):
            worker.receive(each._replace(arrived_ns=time.monotonic_ns()))
        until(lambda: worker.run.tally.skipped["unreadable message"])
        wire.on_warnings = lambda: 1 / 0
        worker.receive(frames[1])
        until(lambda: worker.run.tally.skipped["internal error"])
        wire.on_warnings = lambda: None
        worker.receive(frames[2])
        until(lambda: wire.sent[STATUS])
    assert any("ZeroDivisionError" in note for note in notes)


def test_a_dead_camera_is_an_error_in_time_and_a_dead_tracker_a_warning():
    feeds = Feeds(Settings())
    for feed in settled(feeds, CAMERA, ("/gaze", "geometry_msgs/msg/PointStamped")):
        for tenth in range(11):
            feed.count(tenth * 10**8)
    with working({}) as (worker, _):
        alive, dead, later = (reports(feeds, worker, now_s) for now_s in (1.1, 1.4, 3))
    assert (alive["camera"].level, alive["camera"].values["rate_hz"]) == ("OK", pytest.approx(10))
    assert (dead["camera"].level, dead["gaze"].level) == ("ERROR", "OK")
    assert (later["gaze"].level, later["gaze"].values["age_s"]) == ("WARN", 2)


def test_the_first_of_two_cameras_to_be_discovered_does_not_win():
    feeds = Feeds(Settings())
    assert feeds.update([CAMERA], 0) == []
    assert settled(feeds, CAMERA, ("/rear/image", "sensor_msgs/msg/Image")) == []
    assert "topics.camera" in feeds.problems["camera"]


def test_a_camera_in_use_is_never_swapped_and_only_its_twin_is_no_rival():
    feeds = Feeds(Settings())
    settled(feeds, CAMERA)
    assert settled(feeds, CAMERA, ("/camera/image", "sensor_msgs/msg/Image")) == []
    assert feeds.problems == {}
    assert settled(feeds, ("/rear/image", "sensor_msgs/msg/Image")) == []
    assert feeds.by_role["camera"].topic.name == IMAGES
    assert "topics.camera" in feeds.problems["camera"]
