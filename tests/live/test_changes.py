"""Settings that change while driving, and markers, in the drive and in its replay."""

from itertools import groupby

import pytest

from benchmarks.fixtures import bag_builder as build
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.adapters.settings_file import load_settings, settings_from
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.ros.outputs import ROAD_USERS, WARNINGS
from tests.live.bench import drive, until, working
from tests.live.test_recording import outcome, replayed

AWARE, BLIND = 0, 1
CHANGED = {"warnings.mode": "gaze-blind", "warnings.reaction_s": 1.5, "tones.volume": 0.3}


@pytest.fixture(scope="module")
def driven(tmp_path_factory):
    """The driver watches the car ahead. After 2 s, the operator has the gaze ignored."""
    folder = tmp_path_factory.mktemp("drives")
    with working({"recording.folder": str(folder)}) as (worker, serialiser):

        def operate():
            if len(serialiser.sent[WARNINGS]) == 21:
                worker.change(settings_from(CHANGED))
            if len(serialiser.sent[WARNINGS]) == 31:
                worker.mark("radio start")

        drive(worker, serialiser, build.approach(looks_at_it=True), meanwhile=operate)
    return folder, serialiser.sent


def test_a_change_holds_from_the_next_frame_with_no_gap_and_no_new_track(driven):
    _, sent = driven
    assert [message.mode for message in sent[WARNINGS]] == [AWARE] * 21 + [BLIND] * 23
    assert not sent[WARNINGS][20].warnings
    assert all(message.warnings for message in sent[WARNINGS][22:])
    assert {user.id for message in sent[ROAD_USERS] for user in message.road_users} == {1}


def test_the_replay_repeats_the_change_and_lists_it_with_the_marker(driven, tmp_path):
    folder, sent = driven
    summary, results = replayed(folder, tmp_path / "out")
    assert results == outcome(sent)
    assert [(c.time_s, c.key, c.value) for c in summary.changes] == [
        (2.0, *each) for each in CHANGED.items()
    ]
    ((name, time_s),) = ((marker.name, marker.time_s) for marker in summary.markers)
    assert (name, time_s) == ("radio start", pytest.approx(3, abs=0.11))


@pytest.mark.parametrize(
    ("in_file", "overrides", "modes"),
    [
        ("gaze-aware", [], ["gaze-aware", "gaze-blind"]),
        ("gaze-aware", ["warnings.mode=gaze-aware"], ["gaze-aware"]),
        ("shadow", [], ["shadow"]),
    ],
)
def test_what_is_asked_of_the_replay_overrules_a_change_but_the_drives_own_file_does_not(
    driven, tmp_path, in_file, overrides, modes
):
    (file := tmp_path / "car.yaml").write_text(f"warnings: {{mode: {in_file}}}")
    with Drive(driven[0], load_settings(file, overrides)) as again:
        run = Run(again.settings)
        assert [mode for mode, _ in groupby(each.mode for each in run.results(again))] == modes
        assert [change.overruled for change in again.changes] == [len(modes) == 1, False, False]
    assert run.pipeline.settings.warnings.reaction_s == 1.5


def test_a_marker_keeps_its_frame_in_a_replay_that_begins_with_frames_the_node_dropped(tmp_path):
    with working({"recording.folder": str(tmp_path)}) as (worker, serialiser):
        drive(worker, serialiser, build.approach()[:40], frames_per_result=2)
        until(lambda: worker.status.frames == 2)
        worker.mark("stop")
    for values, time_s in ({}, 0.2), ({"detector.min_score": 0.2}, 0.3):
        with Drive(tmp_path, settings_from(values)) as again:
            assert [marker.time_s for marker in again.markers] == [time_s]


@pytest.mark.parametrize(
    ("name", "words"), [("task", "Nothing is being recorded"), (" ", "1 to 200"), ("a\nb", "1 to")]
)
def test_a_marker_that_cannot_be_kept_is_refused(name, words):
    with working({}) as (worker, _), pytest.raises(GazeFusionError, match=words):
        worker.mark(name)
