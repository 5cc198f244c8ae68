from dataclasses import replace

import numpy as np
import pytest

from benchmarks.fixtures.scene import FOCAL_PX, Body, Scene, at, distracted, play, seconds
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.samples import GazePoint

every_rate = pytest.mark.parametrize("hz", [8.5, 30, 60, 200, 500])


def run(pixel_at, hz=60):
    return Scene(Body(), gaze=lambda _, t: pixel_at(t), gaze_hz=hz, duration=3).run()


def share(results, event):
    return np.mean([result.gaze.event == event for result in results])


@every_rate
def test_a_resting_eye_is_a_fixation(hz):
    results = run(lambda _: (700, 300), hz)
    assert share(results[5:], "fixation") > 0.9
    assert results[-1].gaze.pixel == pytest.approx((700, 300), abs=6)


@every_rate
def test_a_following_eye_is_a_pursuit_and_is_extrapolated_to_the_frame(hz):
    px_per_s = FOCAL_PX * np.radians(10)
    results = run(lambda t: (400 + px_per_s * t, 300), hz)
    errors = [r.gaze.pixel[0] - (400 + px_per_s * i / 10) for i, r in enumerate(results)][5:]
    assert share(results[5:], "pursuit") > 0.9
    assert abs(np.mean(errors)) < 3


@every_rate
def test_a_jump_is_a_saccade_that_lands_in_a_fixation(hz):
    results = run(lambda t: (np.interp(t, [1.97, 2.01], [400, 700]), 300), hz)
    assert [at(results, t).gaze.event for t in (1.9, 2, 2.5)] == ["fixation", "saccade", "fixation"]
    assert at(results, 2.2).gaze.pixel == pytest.approx((700, 300), abs=12)


@pytest.mark.parametrize("own_hz", [10, 30, 60])
def test_a_slow_tracker_whose_values_are_held_at_200_hz_shows_the_same_events(own_hz):
    noise = np.random.default_rng(0).normal(0, 4, (3 * own_hz + 1, 2))

    def held(sample):
        tick = int(seconds(sample) * own_hz)
        return replace(sample, pixel=tuple(noise[tick] + (400 if tick < 2 * own_hz else 700, 300)))

    stream = Scene(Body(), gaze=distracted, gaze_hz=200, duration=3).stream()
    results = play(held(s) if isinstance(s, GazePoint) else s for s in stream)
    assert share(results[5:20], "fixation") > 0.9
    assert [at(results, t).gaze.event for t in (2, 2.5)] == ["saccade", "fixation"]


def test_a_blink_leaves_the_gaze_ok_and_half_a_second_loses_it():
    results = run(lambda t: None if 1 <= t < 2 else (700, 300))
    blink, lost, back = (at(results, t) for t in (1.4, 1.6, 2.1))
    assert (blink.status.gaze, blink.gaze.pixel, blink.gaze.event) == ("ok", None, "lost")
    assert (lost.status.gaze, lost.gaze) == ("lost", None)
    assert back.status.gaze == "ok"


@every_rate
def test_a_tracker_that_repeats_one_value_is_lost_until_it_moves_again(hz):
    pipeline = Pipeline(Settings())
    stream = [
        replace(s, pixel=(700, 300)) if isinstance(s, GazePoint) and 1 <= seconds(s) < 2.5 else s
        for s in Scene(Body(), gaze=distracted, gaze_hz=hz, duration=3).stream()
    ]
    results = play(stream, pipeline)
    assert [at(results, t).status.gaze for t in (1.4, 1.7, 2.4, 2.7)] == [
        "ok",
        "lost",
        "lost",
        "ok",
    ]
    assert list(pipeline.skipped) == ["frozen gaze"]


def test_a_tracker_that_has_never_found_the_eye_is_absent():
    assert {result.status.gaze for result in run(lambda _: None)} == {"absent"}


def test_a_look_outside_the_image_is_still_a_direction():
    assert run(lambda _: (-300, 900))[-1].gaze.pixel == pytest.approx((-300, 900), abs=6)
