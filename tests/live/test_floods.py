"""Messages beyond the limits are counted and named, and the warnings go on."""

from itertools import count

import pytest

from benchmarks.fixtures import bag_builder as build
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.formats.ros.outputs import WARNINGS
from gaze_fusion_ros.live.inbox import Inbox, RateLimiter
from gaze_fusion_ros.live.subscriptions import TopicChoice
from gaze_fusion_ros.support import limits
from tests.live.bench import arrival, drive, working
from tests.live.test_worker import reports, settled

IMU = arrival("/imu", build.imu(0))
BOXES = arrival("/camera/detections", build.detections(0))
SCENE = arrival("/scene/image/compressed", build.compressed_image(0))


def report_on(worker, sent, now_ns):
    choice = TopicChoice(Settings())
    settled(choice, *{(each.topic.name, each.topic.type) for each in (BOXES, sent)})
    choice.by_role[sent.role.name].count(now_ns)
    return reports(choice, worker, now_ns / 1e9)[sent.role.name]


@pytest.mark.parametrize(
    ("sent", "limit"), [(IMU, limits.LIVE_SAMPLE_BYTES), (BOXES, limits.LIVE_LIST_BYTES)]
)
def test_a_message_that_is_too_large_is_named_and_is_neither_read_nor_recorded(
    tmp_path, sent, limit
):
    with working({"recording.folder": str(tmp_path)}) as (worker, serialiser):
        worker.receive(sent._replace(data=b"junk" * (limit // 4 + 1)))
        drive(worker, serialiser, build.approach())
    assert len(serialiser.sent[WARNINGS]) == 44
    assert not worker.status.skipped
    assert b"junkjunk" not in worker.status.recording.path.read_bytes()
    report = report_on(worker, sent, sent.arrived_ns)
    assert (report.level, report.values["too_large"]) == ("WARN", 1)
    assert f"{sent.topic.name} sends messages of over {limit:,} bytes" in report.message
    assert report_on(worker, sent, sent.arrived_ns + 3 * 10**9).level == "OK"


def test_a_flood_is_named_and_the_warnings_go_on():
    with working({}) as (worker, serialiser):
        for _ in range(limits.SAMPLES_PER_S + 500):
            worker.receive(IMU)
        drive(worker, serialiser, build.approach())
    assert len(serialiser.sent[WARNINGS]) == 44
    report = report_on(worker, IMU, IMU.arrived_ns)
    assert (report.level, report.values["too_fast"]) == ("WARN", 500)
    assert "/imu sends over 4,000 messages a second" in report.message


@pytest.mark.parametrize(("rate_hz", "admitted"), [(4000, 12_000), (20_000, 16_000)])
def test_three_seconds_admit_the_limit_and_one_burst(rate_hz, admitted):
    limiter, times_ns = RateLimiter(), range(0, 3 * 10**9, 10**9 // rate_hz)
    passed = sum(limiter.admits(IMU._replace(arrived_ns=time_ns)) for time_ns in times_ns)
    assert passed == pytest.approx(admitted, abs=1)
    assert limiter.admits(BOXES._replace(arrived_ns=times_ns[-1]))


def test_large_images_do_not_pile_up():
    inbox, large = Inbox(), SCENE._replace(data=bytes(limits.MESSAGE_BYTES // 2))
    for _ in range(8):
        inbox.put(large)
    assert inbox.dropped == {"scene": 6}


@pytest.mark.parametrize("flood", [IMU, SCENE], ids=["samples", "scene images"])
def test_frames_get_their_turn_behind_more_than_the_worker_can_take(flood):
    """Each message takes the worker 10 ms, in which two more come. The camera has 30 Hz."""
    inbox, taken = Inbox(), []
    turns, order = iter(inbox), count()
    for step in range(300):
        for each in (flood, flood, *[BOXES] * (step % 3 == 0)):
            inbox.put(each._replace(arrived_ns=step * 10**7 + next(order)))
        taken.append(next(turns).role.name)
    longest_wait = max(map(len, "".join(r[0] for r in taken).split("c")))
    assert longest_wait * 0.01 < Settings().live.timeout_s
    assert taken.count(flood.role.name) > 250
