import math

import numpy as np
import pytest

from benchmarks.fixtures.drawn_eye import draw_eye
from gaze_fusion_ros.eye.pupil import tracker as tracking
from gaze_fusion_ros.eye.pupil.tracker import PupilTracker, find_pupil

FRAME_NS = 16_666_667
SECOND_NS = 1_000_000_000


def follow(frames):
    tracker = PupilTracker()
    return [tracker.update(index * FRAME_NS, grey) for index, grey in enumerate(frames)]


def test_pursuit_and_saccades_are_followed_without_lag():
    path = [(60 + 1.5 * i, 90.0) for i in range(10)] + [(140, 60), (141, 60), (40, 150)]
    pupils = follow(draw_eye(center, seed=seed) for seed, center in enumerate(path))
    assert np.array([pupil.center_px for pupil in pupils]) == pytest.approx(np.array(path), abs=0.5)


def test_a_blink_gives_no_pupil_and_the_first_open_frame_has_it_again():
    closed = [draw_eye((90, 90), closed=True, seed=seed) for seed in range(6)]
    before, *during, after = follow([draw_eye((90, 90)), *closed, draw_eye((130, 110))])
    assert before is not None
    assert during == [None] * 6
    assert after.center_px == pytest.approx((130, 110), abs=0.5)


def test_a_pupil_under_a_low_lid_keeps_its_true_centre():
    pupils = follow(draw_eye((90, 90), lid=0.25, seed=seed) for seed in range(5))
    assert max(math.dist(pupil.center_px, (90, 90)) for pupil in pupils) < 1


def test_a_closing_lid_ends_the_pupil_once_most_of_it_is_hidden():
    lids = np.array([0, 0.1, 0.2, 0.3, 0.6, 0.7, 0.8, 0.7, 0.6, 0.2, 0])
    blinks = [
        follow(draw_eye((90, 90), axes_px=(size, size), lid=lid, iris=iris) for lid in lids)
        for size in range(20, 52, 4)
        for iris in (70, 95)
    ]
    is_found = np.array([[pupil is not None for pupil in blink] for blink in blinks])
    assert is_found[:, lids < 0.5].mean() > 0.95
    assert is_found[:, lids > 0.5].mean() < 0.1  # A sliver can pass for a pupil seen from aside.


@pytest.mark.parametrize("closed", [False, True])
def test_a_steady_eye_is_searched_only_twice_a_second(monkeypatch, closed):
    tracker, searches, search = PupilTracker(), [], tracking.dark_circles
    monkeypatch.setattr(tracking, "dark_circles", lambda grey: searches.append(1) or search(grey))
    grey = draw_eye((90, 90), closed=closed)
    assert all((tracker.update(index * FRAME_NS, grey) is None) == closed for index in range(60))
    assert len(searches) == 2


def test_a_look_alike_is_given_up_within_half_a_second():
    decoy = draw_eye((48, 48), axes_px=(24, 14))
    both = np.minimum(decoy, 150)
    both[96:] = draw_eye((140, 144))[96:]
    pupils = follow([decoy, *[both] * 31])
    assert pupils[1].center_px == pytest.approx((48, 48), abs=1)
    assert pupils[-1].center_px == pytest.approx((140, 144), abs=1)


@pytest.mark.parametrize(
    ("stamp_ns", "size"),
    [(20 * SECOND_NS, (640, 480)), (-SECOND_NS, (640, 480)), (10 * SECOND_NS + 1, (128, 128))],
    ids=["a gap", "time goes back", "another size"],
)
def test_after_a_break_the_frame_is_taken_on_its_own(stamp_ns, size):
    tracker, grey = PupilTracker(), draw_eye((100, 100), size)
    assert tracker.update(10 * SECOND_NS, draw_eye((102, 99), (640, 480)))
    assert tracker.update(stamp_ns, grey) == find_pupil(grey)


def test_the_same_frames_give_the_same_pupils():
    frames = [draw_eye((60 + 3 * i, 90), closed=i == 4, seed=i) for i in range(8)]
    assert follow(frames) == follow(frames)
