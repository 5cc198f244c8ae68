import pytest

from benchmarks.fixtures.scene import at, play, seconds, watching
from gaze_fusion_ros.config import Settings, WarningSettings
from gaze_fusion_ros.formats.frames_jsonl import frame_line
from gaze_fusion_ros.samples import SettingsChange
from tests.hazards.test_warnings import STOPPED_CAR, first, levels


def changed(scene, t, **values):
    stream = scene.stream()
    change = SettingsChange({f"warnings.{name}": value for name, value in values.items()})
    stream.insert(sum(seconds(item) < t for item in stream), change)
    return play(stream)


def test_a_change_of_mode_keeps_the_track_and_the_running_warning():
    results = changed(STOPPED_CAR, 3, mode="shadow")
    assert [at(results, t).mode for t in (2.9, 3)] == ["gaze-aware", "shadow"]
    assert [r.warnings for r in results] == [r.warnings for r in STOPPED_CAR.run()]


def test_gaze_blind_brings_a_muted_advisory_at_the_next_frame():
    results = changed(STOPPED_CAR.but(gaze=watching(0, 0.3)), 3, mode="gaze-blind")
    assert levels(results) == [None, "advisory", "alert"]
    assert first(results, "advisory") == 3


def test_gaze_blind_by_a_change_is_gaze_blind_by_the_settings():
    scene = STOPPED_CAR.but(gaze=watching(0, 0.3), duration=3)
    expected = scene.run(Settings(warnings=WarningSettings(mode="gaze-blind")))
    results = changed(scene, 0, mode="gaze-blind")
    assert list(map(frame_line, results)) == list(map(frame_line, expected))


def test_a_longer_reaction_time_brings_the_alert_sooner():
    sooner_s = first(STOPPED_CAR.run(), "alert") - first(
        changed(STOPPED_CAR, 1, reaction_s=2.0), "alert"
    )
    assert sooner_s == pytest.approx(0.8, abs=0.2)
