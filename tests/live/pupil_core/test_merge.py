import numpy as np
import pytest

from gaze_fusion_ros.formats.eye_trackers.pupil_messages import GazeRecord
from gaze_fusion_ros.live.pupil_core.bridge import GazeMerger, TimedGaze

BOTH, RIGHT, LEFT = b"gaze.3d.01.", b"gaze.3d.0.", b"gaze.3d.1."


def samples(topic, start_s, end_s, *, is_lost=False, late_s=0.0, hz=120):
    record = GazeRecord(0, topic, None if is_lost else (0.5, 0.5))
    return [TimedGaze(record, t, t + late_s) for t in np.arange(start_s, end_s, 1 / hz)]


def merged(*streams):
    """Deliver thirty bursts a second, each backwards, and check the order of what comes out."""
    waiting, merger, released = [g for stream in streams for g in stream], GazeMerger(), []
    for tick in range(400):
        now_s = tick / 120
        if tick % 4 == 0:
            for gaze in reversed([g for g in waiting if g.arrived_s <= now_s]):
                merger.add(TimedGaze(gaze.record, gaze.seen_s, now_s))
            waiting = [g for g in waiting if g.arrived_s > now_s]
        released += merger.release(now_s)
    assert (np.diff([gaze.seen_s for gaze in released]) > 0).all()
    return released


def sources(released, start_s=0.2, end_s=1.9):
    return {(g.record.topic, g.eyes) for g in released if start_s < g.seen_s < end_s}


def test_shuffled_bursts_come_out_whole_and_once():
    assert len(merged(samples(BOTH, 0, 2), samples(BOTH, 0, 2))) == 240


def test_binocular_gaze_hides_monocular_gaze():
    assert sources(merged(samples(RIGHT, 0, 2), samples(BOTH, 0.004, 2))) == {(BOTH, 2)}


def test_two_monocular_streams_do_not_alternate():
    assert sources(merged(samples(RIGHT, 0, 2), samples(LEFT, 0.004, 2))) == {(RIGHT, 1)}


@pytest.mark.parametrize("hz", [120, 200])
def test_one_good_eye_is_kept_though_it_comes_ten_samples_after_the_lost_one(hz):
    good = samples(LEFT, 0.002, 2, late_s=10 / hz, hz=hz)
    released = merged(samples(RIGHT, 0, 2, is_lost=True, hz=hz), good)
    assert sources(released) == {(LEFT, 1)}
    assert sum(gaze.eyes for gaze in released) == len(good)


def test_a_blink_is_lost_and_gaze_resumes_with_its_first_good_sample():
    closed = (samples(eye, 1, 1.2, is_lost=True) for eye in (RIGHT, LEFT))
    released = merged(samples(BOTH, 0, 1), *closed, samples(BOTH, 1.2, 2))
    assert {eyes for _, eyes in sources(released, 1, 1.19)} == {0}
    assert sum(gaze.eyes == 2 for gaze in released) == 216


def test_one_eye_takes_over_when_the_other_is_lost():
    released = merged(samples(BOTH, 0, 1), samples(LEFT, 1, 2))
    assert sources(released, 1, 1.06) == {(LEFT, 1)}
