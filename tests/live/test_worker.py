import threading
import time
from dataclasses import replace
from itertools import islice

import pytest

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.networks import write_sparse_model
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.formats.ros.inputs import ROLES
from gaze_fusion_ros.formats.ros.outputs import STATUS, WARNINGS
from gaze_fusion_ros.live.health import Health
from gaze_fusion_ros.live.inbox import Inbox
from gaze_fusion_ros.live.subscriptions import TopicChoice
from gaze_fusion_ros.pipeline import Pipeline
from tests.formats.test_roles import IMU, INFO, RAW
from tests.live.bench import arrival, drive, until, working

IMAGES = "/camera/image/compressed"
CAMERA = (IMAGES, "sensor_msgs/msg/CompressedImage")


def settled(choice, *graph):
    return choice.update(graph, 0) + choice.update(graph, 0)


def reports(choice, worker, now_s):
    return {r.name: r for r in Health(Settings(), choice).check(worker.status, round(now_s * 1e9))}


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
    with working({}) as (worker, serialiser):
        drive(worker, serialiser, entries[:-8], frames_per_result=2)
    stamps = [message.header.stamp for topic, message in entries if topic == "/camera/detections"]
    assert [message.header.stamp for message in serialiser.sent[WARNINGS]] == stamps[1::2]
    assert {r: each.dropped for r, each in worker.status.losses.items() if each.dropped} == {
        "camera": 22
    }


def test_while_the_detector_loads_the_health_says_so_and_old_frames_are_dropped(tmp_path):
    is_loading, may_finish = threading.Event(), threading.Event()

    def hold_up(text):
        if text.startswith("detector:"):
            is_loading.set()
            may_finish.wait()

    with working({"detector.model": str(write_sparse_model(tmp_path))}, hold_up) as (
        worker,
        serialiser,
    ):
        images = [(IMAGES, build.compressed_image(n)) for n in range(3)]
        worker.use(ROLES["camera"], arrival(*images[0]).topic)
        for entry in build.rig():
            worker.receive(arrival(*entry))
        until(is_loading.is_set)
        for entry in images:
            worker.receive(arrival(*entry))
        report = reports(TopicChoice(Settings()), worker, 0)["detector"]
        may_finish.set()
        until(lambda: serialiser.sent[WARNINGS])
    assert (report.level, report.message[:20]) == ("WARN", "getting ready: small")
    assert [m.header.stamp for m in serialiser.sent[WARNINGS]] == [images[2][1].header.stamp]


def test_samples_from_before_the_camera_model_serve_the_first_frame():
    early = [("/gaze", build.gaze(0.9, 40, 100)), ("/twist", build.twist(0.9))]
    with working({}) as (worker, serialiser):
        drive(worker, serialiser, [*early, *build.rig(), ("/boxes", build.detections(1))])
    (status,) = serialiser.sent[STATUS]
    assert (status.gaze, status.ego) == (status.STATE_OK, status.STATE_OK)


def test_garbage_and_a_bug_each_cost_only_their_own_frame(monkeypatch):
    notes = []
    with working({}, notes.append) as (worker, serialiser):
        frames = [arrival("/boxes", build.detections(n / 10)) for n in range(3)]
        worker.use(ROLES["camera"], frames[0].topic)
        for each in (*(arrival(*entry) for entry in build.rig()), frames[0]._replace(data=b"junk")):
            worker.receive(each._replace(arrived_ns=time.monotonic_ns()))
        until(lambda: worker.status.skipped.get("unreadable message"))
        monkeypatch.setattr(Pipeline, "process", lambda *_: 1 / 0)
        worker.receive(frames[1])
        until(lambda: worker.status.skipped.get("internal error"))
        monkeypatch.undo()
        worker.receive(frames[2])
        until(lambda: serialiser.sent[STATUS])
    assert any("ZeroDivisionError" in note for note in notes)


def test_a_bug_in_a_later_output_is_an_error_but_costs_no_warning():
    with working({}) as (worker, healthy):
        drive(worker, healthy, build.approach())
    with working({}) as (worker, serialiser):
        serialiser.is_heard = lambda _: 1 / 0
        drive(worker, serialiser, build.approach())
    with_bug, without = (
        [[(w.road_user_id, w.level, w.ttc_s) for w in m.warnings] for m in each.sent[WARNINGS]]
        for each in (serialiser, healthy)
    )
    assert with_bug == without
    report = reports(TopicChoice(Settings()), worker, worker.status.result.sent_ns / 1e9)["results"]
    assert report.level == "ERROR"
    assert "ZeroDivisionError" in report.message


@pytest.mark.parametrize(("frames_per_jump", "level"), [(15, "WARN"), (2, "ERROR")])
def test_a_bag_that_loops_is_a_warning_and_a_restless_clock_an_error(frames_per_jump, level):
    with working({}) as (worker, serialiser):
        health = Health(Settings(), TopicChoice(Settings()))

        def results(now_ns):
            status = replace(worker.status, result=replace(worker.status.result, sent_ns=now_ns))
            return next(each for each in health.check(status, now_ns) if each.name == "results")

        worker.use(ROLES["camera"], arrival("/boxes", build.detections(0)).topic)
        for entry in build.rig():
            worker.receive(arrival(*entry))
        for n in range(4 * frames_per_jump):
            worker.receive(arrival("/boxes", build.detections(n % frames_per_jump)))
            until(lambda n=n: len(serialiser.sent[STATUS]) > n)
            results(0)
    report = results(1)
    assert report.level == level
    assert "jump" in report.message
    assert "jump" not in results(5 * 10**9).message


def test_a_dead_camera_is_an_error_in_time_and_a_dead_tracker_a_warning():
    choice = TopicChoice(Settings())
    for source in settled(choice, CAMERA, ("/gaze", "geometry_msgs/msg/PointStamped")):
        for tenth in range(11):
            source.count(tenth * 10**8)
    with working({}) as (worker, _):
        alive, dead, later = (reports(choice, worker, now_s) for now_s in (1.1, 1.4, 3))
    assert (alive["camera"].level, alive["camera"].values["rate_hz"]) == ("OK", pytest.approx(10))
    assert (dead["camera"].level, dead["gaze"].level) == ("ERROR", "OK")
    assert (later["gaze"].level, later["gaze"].values["age_s"]) == ("WARN", 2)


def test_a_status_stays_as_it_was_while_the_worker_goes_on():
    with working({}) as (worker, serialiser):
        before = worker.status
        worker.receive(arrival("/imu", build.imu(0))._replace(data=b"junk"))
        drive(worker, serialiser, build.approach())
    assert (before.frames, before.result, before.skipped) == (0, None, {})
    assert (worker.status.frames, worker.status.skipped) == (44, {"unreadable message": 1})


def test_an_ambiguous_optional_input_is_a_warning_and_an_ambiguous_camera_model_an_error():
    choice = TopicChoice(Settings())
    settled(choice, CAMERA, ("/a", IMU), ("/b", IMU), ("/c/info", INFO), ("/d/info", INFO))
    with working({}) as (worker, _):
        found = reports(choice, worker, 0)
    assert (found["imu"].level, found["camera_info"].level) == ("WARN", "ERROR")
    assert "topics.imu" in found["imu"].message


def test_a_rival_to_a_topic_in_use_is_a_warning_and_hides_no_fault_of_the_camera():
    choice = TopicChoice(Settings())
    settled(choice, CAMERA, ("/a", IMU))
    settled(choice, ("/rear/image", RAW), ("/b", IMU))
    with working({}) as (worker, serialiser):
        drive(worker, serialiser, build.approach()[:30])
    sound, silent = reports(choice, worker, 0), reports(choice, worker, 3)
    assert (sound["camera"].level, sound["imu"].level) == ("WARN", "WARN")
    assert (silent["camera"].level, silent["imu"].level) == ("ERROR", "WARN")
    result = worker.status.result
    late = replace(result, status=replace(result.status, camera="late"))
    camera = Health(Settings(), choice).check(replace(worker.status, result=late), 0)[0]
    assert (camera.name, camera.level) == ("camera", "ERROR")


def test_the_first_of_two_cameras_to_be_discovered_does_not_win():
    choice = TopicChoice(Settings())
    assert choice.update([CAMERA], 0) == []
    assert settled(choice, CAMERA, ("/rear/image", "sensor_msgs/msg/Image")) == []
    assert "topics.camera" in choice.problems["camera"]


def test_a_camera_in_use_is_never_swapped_and_only_its_twin_is_no_rival():
    choice = TopicChoice(Settings())
    settled(choice, CAMERA)
    assert settled(choice, CAMERA, ("/camera/image", "sensor_msgs/msg/Image")) == []
    assert choice.problems == {}
    assert settled(choice, ("/rear/image", "sensor_msgs/msg/Image")) == []
    assert choice.by_role["camera"].topic.name == IMAGES
    assert "topics.camera" in choice.problems["camera"]


def test_a_later_tf_static_names_no_setting_that_does_not_exist():
    choice = TopicChoice(Settings())
    settled(choice, ("/trailer/tf_static", "tf2_msgs/msg/TFMessage"))
    settled(choice, ("/tf_static", "tf2_msgs/msg/TFMessage"))
    assert choice.problems["tf_static"].endswith("Restart the node to use it.")


def test_the_lists_behind_a_slow_frame_do_not_take_the_camera_for_lost():
    def step(number):
        boxes = build.detections(number / 10, [("car", build.box_at(20, 0))])
        cars = build.tracked_objects(number / 10, [build.Thing(22.2 + number / 100, 0)])
        return [("/objects", cars), ("/boxes", boxes)]

    with working({}) as (worker, serialiser):
        drive(worker, serialiser, [*build.rig(), step(1)[1]])
        during_it = [each for number in range(3, 7) for each in step(number)]

        def take_long():
            while during_it:
                worker.receive(arrival(*during_it.pop(0)))

        serialiser.on_warnings = take_long
        worker.receive(arrival(*step(2)[1]))
        until(lambda: len(serialiser.sent[STATUS]) >= 3)
    assert [status.camera for status in serialiser.sent[STATUS]] == [1, 1, 1]
