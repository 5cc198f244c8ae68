import pytest

from gaze_fusion_ros.config import ToneSettings
from gaze_fusion_ros.live import tones as speaker
from gaze_fusion_ros.live.tones import SOUND_CHECK, Speaker
from tests.live.bench import install_aplay, until


@pytest.mark.parametrize(
    ("shell", "script", "words"),
    [("/bin/sh", "exec sleep 100", "never ends"), ("/no/shell", "", "aplay does not start")],
)
def test_a_tone_that_is_not_played_is_an_error_until_one_is(
    tmp_path, monkeypatch, shell, script, words
):
    install_aplay(monkeypatch, tmp_path, script, shell)
    if not script:
        monkeypatch.setenv("PATH", str(tmp_path))
    playing = Speaker(ToneSettings())
    with monkeypatch.context() as impatient:
        impatient.setattr(speaker, "_STUCK_S", 0)
        playing.play(SOUND_CHECK)
        until(lambda: playing.report().level == "ERROR")
    assert words in playing.report().message
    install_aplay(monkeypatch, tmp_path, "exit 0")
    playing.play(SOUND_CHECK)
    until(lambda: playing.report().level == "OK")


def test_a_bare_card_is_given_stereo_through_the_layer_that_mixes_it_down(tmp_path, monkeypatch):
    install_aplay(monkeypatch, tmp_path, 'test "$2" = --device=plughw:1,0')
    assert Speaker(ToneSettings(device="hw:1,0")).sound_check().level == "OK"
