"""A camera that joins a node which an object list is already driving."""

import threading

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.networks import write_sparse_model
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.formats.ros.outputs import STATUS
from gaze_fusion_ros.live.subscriptions import TopicChoice
from tests.live.bench import arrival, until, working
from tests.live.test_worker import IMAGES, reports


def send(worker, serialiser, topic, message):
    """Return the status of the message's result."""
    results = len(serialiser.sent[STATUS])
    worker.receive(arrival(topic, message))
    until(lambda: len(serialiser.sent[STATUS]) > results)
    return serialiser.sent[STATUS][-1]


def connect_both(worker):
    for entry in ("/objects", build.tracked_objects(0)), (IMAGES, build.compressed_image(0)):
        worker.use(*arrival(*entry)[:2])
    for entry in build.rig():
        worker.receive(arrival(*entry))


def test_the_list_gives_results_while_the_detector_loads(tmp_path):
    is_loading, may_finish = threading.Event(), threading.Event()

    def hold_up(text):
        if text.startswith("detector:"):
            is_loading.set()
            may_finish.wait()

    values = {"detector.model": str(write_sparse_model(tmp_path))}
    with working(values, hold_up) as (worker, serialiser):
        connect_both(worker)
        until(is_loading.is_set)
        meanwhile = send(worker, serialiser, "/objects", build.tracked_objects(0.1))
        may_finish.set()
        after = send(worker, serialiser, IMAGES, build.compressed_image(0.2))
    assert meanwhile.camera == meanwhile.CAMERA_ABSENT != after.camera


def test_a_missing_model_is_an_error_that_does_not_end_the_lists_results():
    with working({}) as (worker, serialiser):
        connect_both(worker)
        until(lambda: worker.status.detector_fault)
        worker.receive(arrival(IMAGES, build.compressed_image(0.1)))
        send(worker, serialiser, "/objects", build.tracked_objects(0.1))
        assert worker.status.failure is None
        report = reports(TopicChoice(Settings()), worker, 0)["detector"]
    assert report.level == "ERROR"
    assert "Images are left out, as there is no model at" in report.message
