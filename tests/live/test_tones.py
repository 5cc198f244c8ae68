import io
import wave

import numpy as np

from gaze_fusion_ros.live.tones import ADVISORY, ALERT, FAULT, ToneChooser


def story(frames, until_s=0, is_shadow=False, timeout_s=0.35):
    """Tell a chooser of each frame's alerts and advisories, at 10 Hz. Return times and tones."""
    chooser, heard = ToneChooser(0, timeout_s, is_shadow=is_shadow), []
    for tick in range(max(len(frames), round(until_s * 10))):
        now_s = tick / 10
        if tick < len(frames):
            heard.append((now_s, chooser.hear(now_s, *frames[tick], is_shadow=is_shadow)))
        heard.append((now_s, chooser.wait(now_s + 0.01)))
    return [(now_s, tone) for now_s, tone in heard if tone]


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
        content = tone.wav(volume=1)
        assert len(content) < 2**16
        with wave.open(io.BytesIO(content)) as file:
            samples = np.frombuffer(file.readframes(file.getnframes()), np.int16)
            spectrum = np.abs(np.fft.rfft(samples))
            pitches_hz.append(spectrum.argmax() * file.getframerate() / len(samples))
    assert (np.diff(np.log2(pitches_hz)) > 0.5).all()


def test_a_faulty_camera_sounds_the_fault_now_and_then_but_never_over_an_alert():
    chooser, faults_s = ToneChooser(0, 0.5, is_shadow=False), []
    for tick in range(400):
        now_s = tick / 10
        chooser.hear(now_s, [1] if 14 <= now_s < 17 else [], [], is_shadow=False)
        chooser.see_camera(is_ok=not 5 <= now_s < 25)
        if chooser.wait(now_s) is FAULT:
            faults_s.append(round(now_s))
    assert faults_s == [5, 18]
