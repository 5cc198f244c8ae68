"""The bridge against a server on loopback. Tests wait for conditions, never for a fixed time."""

import math
import time
from contextlib import closing, contextmanager

import msgpack
import numpy as np
import pytest

from benchmarks.fixtures.reference_data import DATA, needs_reference_data
from gaze_fusion_ros.config import PupilCoreSettings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.live.pupil_core.bridge import Bridge, StampedGaze, StampedImage
from tests.live.pupil_core.capture import HEIGHT, JPEG, WIDTH, Capture, frame, gaze, headset

PATIENCE_S = 30
EPOCH_NS = 1_700_000_000 * 10**9


class Listener:
    def __init__(self, endpoint, **settings):
        self.epoch_ns = EPOCH_NS
        self.bridge = Bridge(PupilCoreSettings(endpoint=endpoint, **settings), self.now_ns)
        self.gaze, self.images = [], []

    def now_ns(self):
        return self.epoch_ns + time.monotonic_ns()

    def until(self, condition):
        give_up_s = time.monotonic() + PATIENCE_S
        while not condition():
            assert time.monotonic() < give_up_s, self.bridge.report()
            for sample in self.bridge.step():
                {StampedGaze: self.gaze, StampedImage: self.images}[type(sample)].append(sample)

    def until_more_gaze(self, count=10):
        enough = len(self.gaze) + count
        self.until(lambda: len(self.gaze) >= enough)

    def until_says(self, level, words):
        self.until(lambda: (r := self.bridge.report()).level == level and words in r.message)

    def value(self, key):
        return self.bridge.report().values.get(key, 0)

    def is_in_order(self):
        return all(
            (np.diff([s.stamp_ns for s in each]) > 0).all() for each in (self.gaze, self.images)
        )


@contextmanager
def connected(script=headset, **settings):
    with Capture(script) as capture:
        listener = Listener(capture.endpoint, **settings)
        with closing(listener.bridge):
            yield capture, listener
        assert capture.requests <= {b"SUB_PORT", b"t"}


def test_gaze_comes_in_pixels_of_the_scene_image():
    with connected() as (_, listener):
        listener.until_says("OK", "receiving")
        assert {sample.pixel for sample in listener.gaze} == {(WIDTH / 4, HEIGHT / 4)}
        assert {(image.stream, image.jpeg) for image in listener.images} == {("scene", JPEG)}


def test_eye_images_come_in_place_of_the_gaze():
    with connected(eye_images=True) as (_, listener):
        listener.until_says("OK", "receiving")
        assert {image.stream for image in listener.images} == {"scene", "eye0", "eye1"}
        assert not listener.gaze


def test_stamps_are_the_moment_of_seeing_through_steps_of_either_clock():
    def script(seconds):
        # The gaze's x tells when it was seen, on the steady clock.
        seen_s = time.monotonic() - 0.1
        tracker_s = seen_s + capture.offset_s
        return [frame(seconds), gaze(tracker_s, ((seen_s - start_s) / 1000, 0.5))]

    def is_on_time():
        sample = listener.gaze[-1]
        seen_s = start_s + 1000 * sample.pixel[0] / WIDTH
        return abs((sample.stamp_ns - listener.epoch_ns) / 1e9 - seen_s) < 0.002

    start_s = time.monotonic()
    with connected() as (capture, listener):
        capture.script = script
        for steps, clock_s in enumerate([1.7e9, -50.0], start=1):
            listener.until_more_gaze()
            capture.set_clock(clock_s)
            listener.until(lambda steps=steps: listener.value("clock_steps") >= steps)
            listener.until_more_gaze()
            listener.until(is_on_time)
        assert listener.is_in_order()
        listener.epoch_ns -= 3600 * 10**9
        listener.until(is_on_time)


def test_a_quick_restart_is_followed_to_its_new_data_port():
    with connected() as (capture, listener):
        listener.until_more_gaze()
        capture.restart()
        listener.until(lambda: listener.value("connections") == 2)
        listener.until_more_gaze()
        assert listener.is_in_order()


def test_a_tracker_that_stops_answering_is_reported_and_found_again():
    with connected() as (capture, listener):
        listener.until_more_gaze()
        capture.answers = {b"SUB_PORT": None, b"t": None}
        listener.until_says("ERROR", f"no answer from {capture.endpoint}. Start Pupil Capture")
        capture.restart()
        capture.answers = {}
        listener.until(lambda: listener.value("connections") == 2)
        listener.until_more_gaze()
        listener.until_says("OK", "receiving")


@pytest.mark.parametrize("answers", [{b"SUB_PORT": b"99999"}, {b"t": b"nan"}, {b"t": b"\xff"}])
def test_strange_answers_are_reported_and_outlived(answers):
    with connected() as (capture, listener):
        listener.until_more_gaze(1)
        capture.answers = answers
        listener.until_says("ERROR", "is not Pupil Capture")
        capture.answers = {}
        listener.until_says("OK", "receiving")


def test_a_reader_that_has_stalled_drops_what_is_stale():
    with connected() as (_, listener):
        listener.until_more_gaze()
        time.sleep(1)
        resumed_ns, listener.images = listener.now_ns(), []
        listener.until_says("WARN", "too late")
        listener.until_more_gaze()
        assert resumed_ns - listener.images[0].stamp_ns < 0.55e9


def test_bad_messages_are_counted_and_the_good_ones_go_on():
    def script(seconds):
        bad = [[b"gaze"], [b"frame.world", b"\xc1"], frame(seconds, data=b""), gaze(seconds + 60)]
        return [*bad, *headset(seconds), frame(seconds - 0.01)]

    with connected(script) as (_, listener):
        listener.until_more_gaze()
        listener.until_says("WARN", "cannot be read")
        assert listener.is_in_order()
        for cause in ("malformed", "from the future", "out of order"):
            assert listener.value(f"dropped: {cause}")


@pytest.mark.parametrize(
    ("script", "settings", "level", "words"),
    [
        (lambda s: [gaze(s)], {}, "ERROR", "no scene images"),
        (lambda s: [frame(s)], {}, "ERROR", "calibrate there"),
        (lambda s: [frame(s), gaze(s, confidence=0.1)], {}, "WARN", "does not find the eyes"),
        (lambda s: headset(s)[:3], {"eye_images": True}, "WARN", "no images of eye 1"),
    ],
)
def test_a_missing_stream_is_named_with_its_remedy(script, settings, level, words):
    with connected(script, **settings) as (_, listener):
        listener.until_says(level, words)
        assert all(math.isnan(sample.pixel[0]) for sample in listener.gaze)


@pytest.mark.parametrize(
    "endpoint", ["127.0.0.1", "tcp://127.0.0.1", "tcp://127.0.0.1:0", "tcp://*:1"]
)
def test_an_endpoint_of_the_wrong_form_is_refused_before_any_socket_opens(endpoint):
    with pytest.raises(GazeFusionError, match="not of the form tcp://HOST:PORT"):
        Listener(endpoint)


@needs_reference_data
def test_a_real_recording_arrives_in_order_and_in_place():
    def load(name):
        with (DATA / "trackers/pupil-core" / name).open("rb") as file:
            payloads = [payload for _, payload in msgpack.Unpacker(file)]
        return [(msgpack.unpackb(p, strict_map_key=False), p) for p in payloads]

    records, pupils = load("binocular_only_gaze.pldata"), load("pupil.pldata")
    waiting = []

    def script(seconds):
        due = []
        while waiting and waiting[0][0]["timestamp"] <= seconds:
            due += [waiting.pop(0), pupils[len(waiting)]]
        return [frame(seconds), *([fields["topic"].encode(), raw] for fields, raw in due)]

    with connected(script) as (capture, listener):
        listener.until(lambda: listener.images)
        # A machine that stalls makes samples stale, and then the recording is played again.
        for _ in range(5):
            capture.set_clock(records[0][0]["timestamp"] - 0.5)
            listener.until(lambda: capture.now() > records[0][0]["timestamp"] - 0.2)
            listener.gaze, waiting[:] = [], records
            listener.until(lambda: capture.now() > records[-1][0]["timestamp"] + 0.2)
            if len(listener.gaze) > 0.95 * len(records):
                break

    times_s = {
        (fields["norm_pos"][0] * WIDTH, (1 - fields["norm_pos"][1]) * HEIGHT): fields["timestamp"]
        for fields, _ in records
    }
    offsets_s = [(s.stamp_ns - EPOCH_NS) / 1e9 - times_s[s.pixel] for s in listener.gaze]
    assert len(listener.gaze) > 0.95 * len(records)
    assert listener.is_in_order()
    assert np.median(np.abs(np.diff(offsets_s))) < 1e-5
    assert not listener.value("dropped: malformed")
