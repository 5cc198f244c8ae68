import io
import wave
from dataclasses import replace

import numpy as np
import pytest

from gaze_fusion_ros.live.tones import ADVISORY, ALERT, FAULT, ToneChooser


def story(frames, until_s=0, is_shadow=False, timeout_s=0.35):
    """Tell a chooser of each frame's alerts and advisories, at 10 Hz. Return times and tones."""
    chooser, heard = ToneChooser(0, timeout_s, is_shadow=is_shadow), []
    for tick in range(max(len(frames), round(until_s * 10))):
        now_s = tick / 10
        if tick < len(frames):
            ahead = (dict.fromkeys(ids, 0.0) for ids in frames[tick])
            heard.append((now_s, chooser.hear(now_s, *ahead, is_shadow=is_shadow)))
        heard.append((now_s, chooser.wait(now_s + 0.01)))
    return [(now_s, tone) for now_s, tone in heard if tone]


def channels(tone, volume=1):
    """Return the left and the right samples, in -1 to 1, and their rate."""
    with wave.open(io.BytesIO(tone.wav(volume))) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32767
        return *samples.reshape(-1, file.getnchannels()).T, file.getframerate()


def level_db(samples):
    return 10 * np.log10(np.mean(np.square(samples)))


def test_an_advisory_sounds_once_for_each_road_user():
    assert story([([], [1])] * 10 + [([], [1, 2])] * 10) == [(0, ADVISORY), (1, ADVISORY)]


def test_an_alert_cuts_in_at_once_and_repeats():
    assert story([([], [1])] + [([1], [])] * 8) == [(0, ADVISORY), (0.1, ALERT), (0.6, ALERT)]


def test_an_advisory_waits_for_the_end_of_an_alert():
    assert story([([1], [2])] + [([], [2])] * 8) == [(0, ALERT), (0.5, ADVISORY)]


def test_silence_is_a_fault_that_is_repeated_now_and_then():
    tones = story([([], [])] * 11, until_s=15)
    assert [(round(now_s), tone) for now_s, tone in tones] == [(2, FAULT), (12, FAULT)]


def test_a_slow_camera_is_no_fault_within_the_timeout_that_was_set_for_it():
    assert story([([], [])], until_s=3, timeout_s=2) == [(2, FAULT)]


def test_warnings_that_never_begin_are_a_fault_too():
    assert story([], until_s=25) == [(20, FAULT)]


def test_shadow_mode_makes_no_sound_at_all():
    assert story([([1], [2])] * 5, until_s=30, is_shadow=True) == []


def test_the_tones_differ_in_pitch_and_fit_a_pipes_buffer():
    pitches_hz = []
    for tone in (FAULT, ADVISORY, ALERT):
        assert len(tone.wav(volume=1)) < 2**16
        left, _, rate_hz = channels(tone)
        pitches_hz.append(np.abs(np.fft.rfft(left)).argmax() * rate_hz / len(left))
    assert (np.diff(np.log2(pitches_hz)) > 0.5).all()


def test_a_tone_points_at_the_new_advisory_or_the_most_urgent_alert():
    chooser = ToneChooser(0, 0.5, is_shadow=False)
    assert chooser.hear(0, {}, {1: 0.3}, is_shadow=False).bearing_rad == 0.3
    assert chooser.hear(1, {}, {1: 0.3, 2: -0.2}, is_shadow=False).bearing_rad == -0.2
    assert chooser.hear(2, {2: -0.4, 1: 0.3}, {}, is_shadow=False).bearing_rad == -0.4


@pytest.mark.parametrize(
    ("bearing_deg", "least_db", "most_db"),
    [(0, 0, 0), (6, 3, 6), (20, 10, 13), (120, 10, 13), (-20, -13, -10), (180, -0.01, 0.01)],
)
def test_a_tone_is_louder_on_its_side(bearing_deg, least_db, most_db):
    left, right, _ = channels(replace(ALERT, bearing_rad=np.radians(bearing_deg)), volume=0.8)
    assert least_db <= level_db(left) - level_db(right) <= most_db


@pytest.mark.parametrize(("tone", "loss_db"), [(ADVISORY, 0.01), (ALERT, 1)])
def test_a_tone_from_one_side_is_as_loud_as_one_from_ahead_in_stereo_and_in_mono(tone, loss_db):
    ahead_db = level_db(channels(tone, volume=0.8)[0])
    left, right, _ = channels(replace(tone, bearing_rad=1), volume=0.8)
    assert 0 <= level_db([left, right]) - ahead_db < 1.5
    assert level_db((left + right) / 2) > ahead_db - loss_db


def test_a_faulty_camera_sounds_the_fault_now_and_then_but_never_over_an_alert():
    chooser, faults_s = ToneChooser(0, 0.5, is_shadow=False), []
    for tick in range(400):
        now_s = tick / 10
        chooser.hear(now_s, {1: 0.0} if 14 <= now_s < 17 else {}, {}, is_shadow=False)
        chooser.see_camera(now_s, is_ok=not 5 <= now_s < 25)
        if chooser.wait(now_s) is FAULT:
            faults_s.append(round(now_s))
    assert faults_s == [5, 18]


@pytest.mark.parametrize(
    ("missing", "first_fault_s"), [(range(50, 53), []), (range(50, 99), [5.4]), (range(250), [20])]
)
def test_beside_other_results_a_camera_may_be_silent_as_long_as_alone(missing, first_fault_s):
    chooser, faults_s = ToneChooser(0, 0.5, is_shadow=False), []
    for tick in range(250):
        now_s = tick / 10
        chooser.hear(now_s, {}, {}, is_shadow=False)
        if tick in missing:
            chooser.miss_camera()
        else:
            chooser.see_camera(now_s, is_ok=True)
        if chooser.wait(now_s) is FAULT:
            faults_s.append(now_s)
    assert faults_s == first_fault_s
