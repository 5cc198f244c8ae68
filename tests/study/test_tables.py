import csv
from dataclasses import replace

import pytest

from benchmarks.fixtures.scene import (
    START_NS,
    Body,
    Scene,
    car_ahead,
    distracted,
    play,
    seconds,
    watching,
    without,
)
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.samples import GazePoint
from gaze_fusion_ros.simulation.drive import simulate
from gaze_fusion_ros.study.tables import study_tables

APPROACH = Scene(Body(speed=10), (car_ahead(55),), duration=5.0)


@pytest.fixture
def tables(tmp_path):
    def of(results):
        with study_tables(tmp_path, "/drives/one") as add:
            for result in results:
                add(result)
        texts = [(tmp_path / name).read_text() for name in ("conflicts.csv", "glances.csv")]
        return [list(csv.DictReader(text.splitlines())) for text in texts]

    return of


def about(row, name, expected, within=0.25):
    return float(row[name]) == pytest.approx(expected, abs=within)


def test_a_conflict_tells_when_the_driver_looked_and_when_each_warning_began(tables):
    results = APPROACH.but(gaze=watching(0, 2.5, 3.5)).run()
    (row,), glances = tables(results)
    assert about(row, "first_look_s", 2.5)
    assert about(row, "dwell_s", 1.0)
    assert about(row, "least_ttc_s", 0.5)
    for level in ("advisory", "alert"):
        first = next(r for r in results if any(w.level == level for w in r.warnings))
        assert about(row, f"{level}_onset_s", seconds(first), 0.001)
        assert about(row, f"{level}_ttc_s", 5.5 - seconds(first), 0.4)
    assert (row["looked"], row["braked"], row["ending"]) == ("1", "0", "end")
    assert about(row, "start_stamp_s", START_NS / 1e9 + float(row["start_s"]), 0.001)

    assert [glance["target"] for glance in glances] == ["off_road", "road_user", "off_road"]
    assert [glance["ending"] for glance in glances] == ["moved", "moved", "end"]
    assert (glances[1]["road_user"], glances[1]["dwell_s"]) == (row["road_user"], row["dwell_s"])


def test_an_advisory_that_was_held_back_has_no_onset(tables):
    (row,), _ = tables(APPROACH.but(gaze=watching(0, 0.3)).run())
    assert (row["held_back"], row["advisory_onset_s"]) == ("1", "")
    assert about(row, "held_back_onset_s", 1.5, 0.4)


def test_a_driver_who_never_looked_is_told_from_one_whose_gaze_is_unknown(tables):
    away = APPROACH.but(gaze=distracted)
    cells = ("looked", "first_look_s", "dwell_s", "held_back")
    (row,), _ = tables(away.run())
    assert [row[name] for name in cells] == ["0", "", "0.000", "0"]

    (row,), glances = tables(play(without(away.stream(), GazePoint, 1.0, 3.0)))
    assert [row[name] for name in cells] == ["", "", "", "0"]
    assert about(row, "gaze_coverage", 0.6, 0.05)
    assert [glance["ending"] for glance in glances] == ["lost", "end"]

    (row,), glances = tables(APPROACH.but(inputs=()).run())
    assert {row[name] for name in (*cells, "braked", "braking_onset_s", "speed_mps")} == {""}
    assert not glances


def test_braking_that_ends_a_conflict_is_its_braking_onset(tables):
    ego = Body(speed=10, braking=5, brakes_at=3.0)
    (row,), _ = tables(APPROACH.but(ego=ego, duration=7.0).run())
    assert (row["braked"], row["ending"]) == ("1", "passed")
    assert about(row, "braking_onset_s", 3.0)
    assert about(row, "speed_mps", 10)


def hidden(results, start_s, end_s):
    nothing = {"objects": (), "warnings": (), "held_back": ()}
    return [replace(r, **nothing) if start_s <= seconds(r) < end_s else r for r in results]


def test_a_road_user_that_is_hidden_for_a_while_keeps_its_looks_and_its_conflict(tables):
    results = APPROACH.but(gaze=watching(0, 0.2, 0.8)).run()
    (whole,), _ = tables(results)
    (row,), _ = tables(hidden(hidden(results, 0.9, 1.1), 4.2, 4.6))
    assert row["looked"] == "1"
    for name in ("tracked_from_s", "first_look_s", "dwell_s", "gaze_coverage", "end_s"):
        assert row[name] == whole[name]


def test_braking_counts_in_the_second_after_the_track_is_lost(tables):
    ego = Body(speed=10, braking=5, brakes_at=3.0)
    (row,), _ = tables(hidden(APPROACH.but(ego=ego).run(), 2.9, 9))
    assert (row["braked"], row["ending"]) == ("1", "lost")


def test_a_blink_does_not_end_a_glance(tables):
    def blinking(scene, t):
        return None if 2.0 <= t < 2.3 else scene.centre_px(0, t)

    *_, glance = tables(APPROACH.but(gaze=blinking).run())[1]
    assert float(glance["start_s"]) < 1
    assert float(glance["duration_s"]) - float(glance["dwell_s"]) == pytest.approx(0.3, abs=0.15)


def test_a_region_named_like_a_formula_stays_text(tables):
    settings = settings_from({"gaze.regions": '=SUM(1,"2"): -40, -5, -40, -10'})
    (glance,) = tables(APPROACH.but(gaze=distracted).run(settings))[1]
    assert (glance["target"], glance["region"]) == ("region", '\'=SUM(1,"2")')
    assert float(glance["azimuth_deg"]) < 0


@pytest.mark.parametrize("seed", range(3))
def test_looks_and_time_to_collision_agree_with_a_simulated_drives_truth(tables, seed):
    drive = simulate("stopped-lead", seed, "attentive", detector="large")
    (row,), _ = tables(play(drive.inputs))
    times_s = drive.glances.times_s - drive.truth.times_s[0]
    looks_s = times_s[(drive.glances.attended == 0) & (times_s >= float(row["tracked_from_s"]))]
    assert float(row["first_look_s"]) <= looks_s[0] + 0.3
    assert float(row["dwell_s"]) == pytest.approx(len(looks_s) / 60, rel=0.2)
    due_s = drive.scene.impact_s - drive.truth.times_s[0]
    assert about(row, "alert_ttc_s", due_s - float(row["alert_onset_s"]), 0.4)
