import csv

import numpy as np
import pytest

from benchmarks.fixtures.reference_data import DATA, needs_reference_data
from gaze_fusion_ros.eye.events import Event, classify, find_events, stream_events

STEADY = ["fixation", "pursuit"]
TRACKERS = [(30, 0.1), (60, 0.3), (200, 0.1), (500, 0.02), (500, 0.3)]
"""Rates, each with its white noise in degrees."""
fast_trackers = pytest.mark.parametrize(("hz", "noise_deg"), TRACKERS)
every_tracker = pytest.mark.parametrize(("hz", "noise_deg"), [(8.5, 0.3), *TRACKERS])


def move(t, start_s, duration_s, degrees):
    """A movement of least jerk, as eyes and heads make."""
    u = np.clip((t - start_s) / duration_s, 0, 1)
    return degrees * u**3 * (10 - 15 * u + 6 * u**2)


def saccade(t, start_s, degrees):
    return move(t, start_s, 0.021 + 0.0022 * abs(degrees), degrees)


def record(azimuth_deg, hz, noise_deg, duration_s=3):
    times_s = np.arange(round(duration_s * hz)) / hz
    degrees = np.random.default_rng(0).normal(0, noise_deg, (len(times_s), 2))
    degrees[:, 0] += azimuth_deg(times_s)
    return times_s, np.radians(degrees)


def kinds(times_s, directions):
    found = np.full(len(times_s), "", dtype="U8")
    for event in find_events(times_s, directions):
        found[(times_s >= event.start_s) & (times_s <= event.end_s)] = event.kind
    return found


def saccades(times_s, directions):
    return [event for event in find_events(times_s, directions) if event.kind == "saccade"]


def live(times_s, directions, now_s):
    window = (times_s <= now_s) & (times_s >= now_s - 0.4)
    return classify(times_s[window] - now_s, directions[window])


@every_tracker
def test_a_resting_eye_is_a_fixation(hz, noise_deg):
    assert np.mean(kinds(*record(np.zeros_like, hz, noise_deg, 30)) == "fixation") > 0.98


@every_tracker
@pytest.mark.parametrize("speed_dps", [10, 60])
def test_a_following_eye_is_a_pursuit(hz, noise_deg, speed_dps):
    times_s, directions = record(lambda t: speed_dps * t, hz, noise_deg)
    assert np.mean(kinds(times_s, directions)[times_s > 0.5] == "pursuit") > 0.95


@every_tracker
@pytest.mark.parametrize("degrees", [10, 40])
def test_a_jump_is_one_saccade_at_the_right_time(hz, noise_deg, degrees):
    (found,) = saccades(*record(lambda t: saccade(t, 1.5, degrees), hz, noise_deg))
    assert 1.49 <= found.start_s <= 1.53 + 1 / hz
    assert found.end_s == pytest.approx(1.521 + 0.0022 * degrees, abs=0.035 + 1 / hz)


def test_a_precise_tracker_shows_a_saccade_of_one_degree():
    assert len(saccades(*record(lambda t: saccade(t, 1.5, 1), 500, 0.02))) == 1


@fast_trackers
def test_an_eye_that_holds_an_object_through_a_head_turn_is_looking_at_it(hz, noise_deg):
    # 50 degrees in 0.65 s, which peaks at 144 degrees a second.
    times_s, directions = record(lambda t: move(t, 1, 0.65, 50), hz, noise_deg)
    assert not saccades(times_s, directions)
    for now_s in times_s[times_s.searchsorted(np.arange(1, 2, 0.05))]:
        movement = live(times_s, directions, now_s)
        assert movement.event in STEADY
        assert np.degrees(movement.direction[0]) == pytest.approx(move(now_s, 1, 0.65, 50), abs=2)


@fast_trackers
def test_a_saccade_against_a_head_turn_ends_when_the_eye_lands(hz, noise_deg):
    found = saccades(*record(lambda t: 100 * t + saccade(t, 1.5, -20), hz, noise_deg))
    assert 1.48 <= found[0].start_s < found[-1].end_s <= 1.64
    # The eye turns round at either end, and a slow tracker shows that as a rest.
    assert len(found) == 1 or hz < 60


def test_a_lone_outlier_does_not_break_a_fixation():
    times_s, directions = record(np.zeros_like, 60, 0.1)
    directions[90] += np.radians(6)
    assert set(kinds(times_s, directions)) == {"fixation"}
    assert live(times_s, directions, times_s[95]).landed_s is None


def test_the_glide_of_a_reopening_eye_belongs_to_the_blink():
    times_s, directions = record(lambda t: -10 * np.exp(-abs(t - 1.2) / 0.04) * (t > 1), 500, 0.02)
    directions[(times_s > 1) & (times_s < 1.2)] = np.nan
    found = kinds(times_s, directions)
    assert set(found[(times_s > 1) & (times_s < 1.29)]) == {"lost"}
    assert np.isin(found[times_s > 1.4], STEADY).all()


def test_no_fixation_spans_missing_rows():
    assert find_events(np.array([0, 0.1, 5, 5.1]), np.zeros((4, 2))) == [
        Event("fixation", 0, 0.1),
        Event("lost", 0.1, 5),
        Event("fixation", 5, 5.1),
    ]


@pytest.mark.parametrize("count", [0, 1, 2, 3])
@pytest.mark.parametrize(("value", "kind"), [(0.0, "fixation"), (np.nan, "lost"), (np.inf, "lost")])
def test_the_shortest_recordings_have_events(count, value, kind):
    events = find_events(np.arange(count) / 60, np.full((count, 2), value))
    assert events == ([Event(kind, 0, (count - 1) / 60)] if count else [])


def busy(hz, noise_deg):
    def azimuth_deg(t):
        jumps = sum(saccade(t, 0.3 * n, degrees) for n, degrees in enumerate([0, 8, -2, 25, -12]))
        return jumps + move(t, 1.3, 0.6, 30)

    times_s, directions = record(azimuth_deg, hz, noise_deg, 2)
    directions[(times_s > 0.7) & (times_s < 0.83)] = np.nan
    directions[:: len(times_s) // 3] += 0.1
    return times_s, directions


@pytest.mark.parametrize(("hz", "noise_deg"), [(8.5, 0.3), (19, 0.1), *TRACKERS])
def test_cutting_a_recording_changes_no_label_older_than_50_ms(hz, noise_deg):
    times_s, directions = busy(hz, noise_deg)
    whole = kinds(times_s, directions)
    for cut in range(1, len(times_s), 1 + len(times_s) // 400):
        # Whatever the first missing sample is, only the 50 ms before it may depend on it.
        settled = times_s.searchsorted(times_s[cut] - 0.05)
        cut_short = kinds(times_s[:cut], directions[:cut])
        np.testing.assert_array_equal(cut_short[:settled], whole[:settled])


@fast_trackers
def test_the_live_call_finds_the_landing_that_the_recording_shows(hz, noise_deg):
    times_s, directions = record(lambda t: saccade(t, 1.5, 15), hz, noise_deg)
    (found,) = saccades(times_s, directions)
    movement = live(times_s, directions, 1.75)
    assert movement.event == "fixation"
    assert 1.75 + movement.landed_s == pytest.approx(found.end_s, abs=0.02)
    assert np.degrees(movement.direction) == pytest.approx([15, 0], abs=0.3)


@needs_reference_data
def test_looking_agrees_with_human_coders():
    coded, found = [], []
    for path in (DATA / "gaze-events").glob("*.csv"):
        _, *rows = csv.reader(path.read_text().splitlines())
        numbers = np.array([[float(cell or "nan") for cell in row[:3]] for row in rows])
        coded += [row[3] in STEADY for row in rows]
        found += np.isin(kinds(numbers[:, 0], np.radians(numbers[:, 1:])), STEADY).tolist()
    chance = np.mean(coded) * np.mean(found) + (1 - np.mean(coded)) * (1 - np.mean(found))
    assert (np.mean(np.equal(coded, found)) - chance) / (1 - chance) >= 0.82


@pytest.mark.parametrize("rate_hz", [30, 500])
def test_a_recording_in_parts_has_the_events_of_the_whole(monkeypatch, rate_hz):
    rng, count = np.random.default_rng(rate_hz), 6000
    times_s = 1000 + np.cumsum(1 / rate_hz + (rng.random(count) < 0.002) * rng.uniform(0, 5, count))
    steps = rng.normal(0, 0.05, (count, 2)) * (rng.random((count, 1)) < 3 / rate_hz)
    drift = np.repeat(rng.normal(0, 0.1, (count // 200, 2)), 200, axis=0) / rate_hz
    directions = np.cumsum(steps + drift, axis=0) + rng.normal(0, 0.001, (count, 2))
    directions[np.repeat(rng.random(count // 20) < 0.1, 20)] = np.nan
    whole = find_events(times_s, directions)

    monkeypatch.setattr("gaze_fusion_ros.eye.events._PART_SAMPLES", 300)
    parts = zip(np.array_split(times_s, 77), np.array_split(directions, 77), strict=True)
    assert list(stream_events(parts)) == whole
    assert len({event.kind for event in whole}) == 4
